//! Subgroup operations, in software at every size, and on each driver at its own.
//!
//! A kernel reports where each invocation lies, so the expected values assume nothing of how a driver forms subgroups.

use kernlet::compiler::Options;
use kernlet::{BackendKind, Device, Features, Grid, Kernel};

use crate::common::{Target, skip};
use crate::form::Form;
use crate::run::{compile, devices};
use crate::starved::starved;

/// The invocations of a workgroup: more than the largest subgroup, and no multiple of most.
const GROUP: usize = 168;
/// The subgroup, the lane, the size and the number of subgroups come before an invocation's results.
const HEAD: usize = 4;

/// What one invocation sees.
struct Seen {
    lane: usize,
    /// The value `v` of each lane that is active.
    lanes: Vec<Option<u32>>,
}

impl Seen {
    fn among(&self, lanes: std::ops::Range<usize>) -> impl Iterator<Item = u32> {
        self.lanes[lanes].iter().flatten().copied()
    }

    fn all(&self) -> impl Iterator<Item = u32> {
        self.among(0..self.lanes.len())
    }

    fn at(&self, lane: usize) -> Option<u32> {
        *self.lanes.get(lane)?
    }

    fn ballot(&self, test: fn(u32) -> bool) -> u128 {
        self.lanes.iter().rfold(0, |mask, value| mask << 1 | u128::from(value.is_some_and(test)))
    }
}

/// An expression of `v`, and its value where that is defined.
type Row = (&'static str, fn(&Seen) -> Option<u32>);

fn value(index: usize) -> u32 {
    (index as u32 + 1).wrapping_mul(2_654_435_761) >> 7
}

fn fold(mask: u128) -> u32 {
    (0..4).fold(0u32, |sum, n| sum.wrapping_add(((mask >> (32 * n)) as u32).wrapping_mul(2 * n + 1)))
}

fn verify(device: &Device, kernel: Kernel, rows: &[Row], label: &str) {
    let width = HEAD + 2 * rows.len();
    let sink = device.tensor::<u32>([2 * GROUP * width]).unwrap();
    device.run(kernel, sink, Grid::groups(2)).unwrap();
    let words = device.to_vec(sink).unwrap();
    let invocations: Vec<_> = words.chunks(width).enumerate().collect();
    for &(index, own) in &invocations {
        let size = own[2] as usize;
        assert_eq!(own[3] as usize, GROUP.div_ceil(size), "{label}");
        // Each row runs in all invocations, and then in a branch that only some take.
        for (pass, results) in own[HEAD..].chunks(rows.len()).enumerate() {
            let is_active = |index| pass == 0 || !value(index).is_multiple_of(3);
            let mut seen = Seen { lane: own[1] as usize, lanes: vec![None; size] };
            for &(other, theirs) in
                invocations[index / GROUP * GROUP..][..GROUP].iter().filter(|other| other.1[0] == own[0])
            {
                seen.lanes[theirs[1] as usize] = is_active(other).then(|| value(other));
            }
            for (&found, (text, reference)) in results.iter().zip(rows).filter(|_| is_active(index)) {
                let expected = reference(&seen).unwrap_or(found);
                assert_eq!(
                    found, expected,
                    "{text} in pass {pass} of invocation {index}, on {label} with subgroups of {size}"
                );
            }
        }
    }
}

fn expect(form: Option<Form>, needs: Features, rows: &[Row]) {
    let Some(form) = form else { return };
    for device in devices().filter(|device| !device.is_software()) {
        let (kind, needs) =
            (device.kind(), if device.kind() == BackendKind::Gles { Features::empty() } else { needs });
        if device.features().contains(needs | Features::SUBGROUPS) {
            verify(&device, compile(&device, &form, &Options::new()).unwrap(), rows, &kind.to_string());
        } else {
            skip(&format!("{:?} on {kind}", needs | Features::SUBGROUPS), "the driver lacks it");
        }
    }
    for (n, size) in [4, 8, 16, 32, 64, 128].into_iter().enumerate() {
        let target = Target::named(["soft", "fixed"][n % 2]);
        let device = target.open_with(|options| options.subgroup_size = Some(size));
        verify(&device, compile(&device, &form, &Options::new()).unwrap(), rows, target.name);
    }
    let (device, kernel) = starved(BackendKind::Soft, &form.source, &Options::new(), 1).unwrap();
    verify(&device, kernel, rows, "the least scratch");
}

fn passes(rows: &[Row]) -> String {
    let pass = |pass: usize| -> String {
        rows.iter()
            .enumerate()
            .map(|(n, row)| format!("sink[row + {}u] = {};\n", HEAD + pass * rows.len() + n, row.0))
            .collect()
    };
    format!(
        "sink[row] = subgroup; sink[row + 1u] = lane; sink[row + 2u] = size; sink[row + 3u] = count;\n{} if (v % 3u != 0u) {{ {} }}",
        pass(0),
        pass(1)
    )
}

fn wgsl(rows: &[Row]) -> Option<Form> {
    Some(Form::wgsl(&format!(
        "enable subgroups; @group(0) @binding(0) var<storage, read_write> sink: array<u32>;
        fn fold(mask: vec4u) -> u32 {{ return dot(mask, vec4u(1u, 3u, 5u, 7u)); }}
        @compute @workgroup_size({GROUP}) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(subgroup_id) subgroup: u32,
            @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32, @builtin(num_subgroups) count: u32) {{
            let v = ((id.x + 1u) * 2654435761u) >> 7u; let row = id.x * {}u; {}
        }}",
        HEAD + 2 * rows.len(),
        passes(rows)
    )))
}

fn glsl(rows: &[Row]) -> Option<Form> {
    let parts = ["vote", "arithmetic", "ballot", "shuffle", "clustered", "quad"]
        .map(|part| format!("KHR_shader_subgroup_{part}"));
    let types =
        ["int8", "int16", "int64", "float16"].map(|ty| format!("EXT_shader_subgroup_extended_types_{ty}"));
    let names = parts.into_iter().chain(types).chain(["EXT_shader_explicit_arithmetic_types".into()]);
    let text = format!(
        "#version 450\n{}
        layout(local_size_x = {GROUP}) in; layout(binding = 0) buffer Sink {{ uint sink[]; }};
        uint fold(uvec4 mask) {{ return mask.x + 3u * mask.y + 5u * mask.z + 7u * mask.w; }}
        void main() {{
            uint subgroup = gl_SubgroupID, lane = gl_SubgroupInvocationID, size = gl_SubgroupSize, count = gl_NumSubgroups;
            uint v = (gl_GlobalInvocationID.x + 1u) * 2654435761u >> 7u, row = gl_GlobalInvocationID.x * {}u; {}
        }}",
        names.map(|name| format!("#extension GL_{name} : require\n")).collect::<String>(),
        HEAD + 2 * rows.len(),
        passes(rows)
    );
    Form::glsl(&text, "1.3")
}

#[test]
fn reductions_and_scans_combine_the_active_lanes() {
    let rows: &[Row] = &[
        ("subgroupAdd(v)", |s| s.all().reduce(u32::wrapping_add)),
        ("subgroupMul(v | 1u)", |s| s.all().map(|v| v | 1).reduce(u32::wrapping_mul)),
        ("subgroupMin(v)", |s| s.all().min()),
        ("u32(subgroupMax(i32(v << 7u)))", |s| s.all().map(|v| (v << 7) as i32).max().map(|v| v as u32)),
        ("subgroupAnd(v | 0xfffu)", |s| s.all().map(|v| v | 0xfff).reduce(|a, b| a & b)),
        ("subgroupOr(v & 0x1111u) + subgroupXor(vec2(1u, v)).y", |s| {
            Some(s.all().fold(0, |a, v| a | v & 0x1111) + s.all().fold(0, |a, v| a ^ v))
        }),
        ("subgroupInclusiveAdd(v)", |s| s.among(0..s.lane + 1).reduce(u32::wrapping_add)),
        ("subgroupExclusiveAdd(v)", |s| Some(s.among(0..s.lane).fold(0, u32::wrapping_add))),
        ("subgroupExclusiveMul(v | 1u)", |s| Some(s.among(0..s.lane).fold(1, |a, v| a.wrapping_mul(v | 1)))),
        ("u32(subgroupAdd(f32(v % 64u) * 0.25) * 4.0)", |s| Some(s.all().map(|v| v % 64).sum())),
        ("u32(subgroupMax(f32(v % 999u)) - subgroupMin(f32(v % 999u)))", |s| {
            Some(s.all().map(|v| v % 999).max()? - s.all().map(|v| v % 999).min()?)
        }),
    ];
    expect(wgsl(rows), Features::empty(), rows);
}

#[test]
fn votes_and_shuffles_see_the_active_lanes() {
    let rows: &[Row] = &[
        ("fold(subgroupBallot(v % 2u == 1u))", |s| Some(fold(s.ballot(|v| v % 2 == 1)))),
        ("u32(subgroupAll(v % 3u != 0u)) + 2u * u32(subgroupAny(v % 7u == 0u))", |s| {
            Some(u32::from(s.all().all(|v| v % 3 != 0)) + 2 * u32::from(s.all().any(|v| v % 7 == 0)))
        }),
        ("subgroupBroadcastFirst(v)", |s| s.all().next()),
        ("subgroupBroadcast(v, 2u)", |s| s.at(2)),
        ("subgroupShuffle(v, v % size)", |s| s.at(s.at(s.lane)? as usize % s.lanes.len())),
        ("u32(subgroupShuffleXor(f32(v % 99u), 3u))", |s| Some(s.at(s.lane ^ 3)? % 99)),
        ("subgroupShuffleUp(v, 1u)", |s| s.at(s.lane.checked_sub(1)?)),
        ("subgroupShuffleDown(vec2(0u, v), 2u).y", |s| s.at(s.lane + 2)),
    ];
    expect(wgsl(rows), Features::empty(), rows);
}

#[test]
fn elections_and_masks_count_lanes() {
    let rows: &[Row] = &[
        ("uint(subgroupElect())", |s| Some((s.among(0..s.lane).count() == 0).into())),
        ("uint(subgroupAllEqual(v % 3u == 0u)) + 2u * uint(subgroupAllEqual(vec2(1, v % 2u)))", |s| {
            let own = s.at(s.lane)?;
            Some(
                u32::from(s.all().all(|v| (v % 3 == 0) == (own % 3 == 0)))
                    + 2 * u32::from(s.all().all(|v| v % 2 == own % 2)),
            )
        }),
        ("uint(subgroupInclusiveXor(v % 2u == 1u))", |s| {
            Some(s.among(0..s.lane + 1).fold(0, |a, v| a ^ (v % 2)))
        }),
        ("uint(subgroupExclusiveMin(int(v)))", |s| Some(s.among(0..s.lane).min().unwrap_or(i32::MAX as u32))),
        ("subgroupBallotBitCount(subgroupBallot(true))", |s| Some(s.all().count() as u32)),
        (
            "subgroupBallotExclusiveBitCount(subgroupBallot(true))",
            |s| Some(s.among(0..s.lane).count() as u32),
        ),
        ("subgroupBallotFindLSB(subgroupBallot(true))", |s| Some(s.ballot(|_| true).trailing_zeros())),
        ("subgroupBallotFindMSB(subgroupBallot(true))", |s| Some(s.ballot(|_| true).ilog2())),
        ("uint(subgroupBallotBitExtract(subgroupBallot(v % 2u == 1u), size - 1u))", |s| {
            Some(s.at(s.lanes.len() - 1).map_or(0, |v| v % 2))
        }),
        ("uint(subgroupInverseBallot(uvec4(0x44444444u)))", |s| Some((s.lane % 4 == 2).into())),
        ("fold(gl_SubgroupLtMask) + 3u * fold(gl_SubgroupEqMask)", |s| {
            Some(fold((1 << s.lane) - 1).wrapping_add(fold(1 << s.lane).wrapping_mul(3)))
        }),
        ("fold(gl_SubgroupGtMask ^ gl_SubgroupLeMask)", |s| Some(fold(u128::MAX >> (128 - s.lanes.len())))),
    ];
    expect(glsl(rows), Features::empty(), rows);
}

#[test]
fn clusters_are_reduced_apart() {
    let rows: &[Row] = &[
        ("subgroupClusteredAdd(v, 4)", |s| s.among(s.lane & !3..(s.lane | 3) + 1).reduce(u32::wrapping_add)),
        ("subgroupClusteredMax(v, 2)", |s| s.among(s.lane & !1..(s.lane | 1) + 1).max()),
        ("subgroupClusteredXor(v, 1)", |s| s.at(s.lane)),
    ];
    expect(glsl(rows), Features::SUBGROUP_CLUSTERS, rows);
}

#[test]
fn quads_swap_and_broadcast() {
    let rows: &[Row] = &[
        ("quadBroadcast(v, 2u)", |s| s.at(s.lane & !3 | 2)),
        ("quadSwapX(v)", |s| s.at(s.lane ^ 1)),
        ("quadSwapY(v)", |s| s.at(s.lane ^ 2)),
        ("quadSwapDiagonal(v)", |s| s.at(s.lane ^ 3)),
    ];
    expect(wgsl(rows), Features::SUBGROUP_QUADS, rows);
}

#[test]
fn narrow_and_wide_values_keep_their_width() {
    let rows: &[Row] = &[
        ("uint(subgroupAdd(uint16_t(v)))", |s| s.all().reduce(u32::wrapping_add).map(|sum| sum & 0xffff)),
        ("uint(int(subgroupInclusiveMin(int8_t(v))))", |s| {
            s.among(0..s.lane + 1).map(|v| v as i8).min().map(|v| v as u32)
        }),
        ("uint(subgroupAdd(float16_t(v % 8u)))", |s| Some(s.all().map(|v| v % 8).sum())),
        ("uint(subgroupShuffleXor(float16_t(v % 99u), 1u))", |s| Some(s.at(s.lane ^ 1)? % 99)),
        ("uint(subgroupAdd(uint64_t(v) << 20) >> 24)", |s| {
            Some((s.all().map(u64::from).sum::<u64>() >> 4) as u32)
        }),
        ("uint(subgroupBroadcastFirst(uint64_t(v) << 20) >> 24)", |s| Some(s.all().next()? >> 4)),
    ];
    let needs = Features::SUBGROUP_TYPES | Features::INT8 | Features::INT16 | Features::INT64 | Features::F16;
    expect(glsl(rows), needs, rows);
}

#[test]
fn a_size_that_no_subgroup_has_is_refused() {
    for size in [0, 2, 24, 256] {
        let error =
            Target::named("soft").try_open_with(|options| options.subgroup_size = Some(size)).unwrap_err();
        assert!(error.to_string().contains("power of two from 4 to 128"), "{error}");
    }
}
