//! SPIR-V from glslang, which guards nothing, gives the defined results on every backend.

use crate::harness::{BACKENDS, Folder, npy};
use crate::tools;

/// Runs `body` once for each pair `a`, `b`, and compares the `result` that it leaves with `expected`.
#[track_caller]
fn check(declarations: &str, body: &str, pairs: &[[i32; 2]], expected: impl Fn(i32, i32) -> i32) {
    let text = format!(
        "#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Pairs {{ ivec2 pairs[]; }};
        layout(binding = 1) buffer Results {{ int results[]; }};
        {declarations}
        void main() {{
            int a = pairs[gl_WorkGroupID.x].x, b = pairs[gl_WorkGroupID.x].y, result;
            {body}
            results[gl_WorkGroupID.x] = result;
        }}"
    );
    let Some(plain) = tools::glsl(&text, &["--target-env", "vulkan1.3"]) else { return };
    let expected: Vec<i32> = pairs.iter().map(|&[a, b]| expected(a, b)).collect();
    for module in [tools::optimise(&plain), Some(plain)].into_iter().flatten() {
        let folder = Folder::new().with("k.spv", module).with("in.npy", npy("<i4", pairs.as_flattened()));
        for backend in BACKENDS.iter() {
            let len = pairs.len();
            folder.succeeds(&format!(
                "run k.spv --backend {backend} --in pairs=in.npy --new 1=i32:{len} --out 1=out.npy"
            ));
            assert_eq!(folder.array::<i32>("out.npy").1, expected, "{body} on {backend}");
        }
    }
}

fn all_pairs(values: &[i32]) -> Vec<[i32; 2]> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect()
}

/// Folds several results into one that a change in any of them changes.
const MIX: &str = "int mixed(ivec4 v) { return v.x + 3 * v.y + 5 * v.z + 7 * v.w; }";

fn mixed(values: [i32; 4]) -> i32 {
    values
        .into_iter()
        .zip([1, 3, 5, 7])
        .fold(0, |sum, (value, weight)| value.wrapping_mul(weight).wrapping_add(sum))
}

#[test]
fn division_and_remainder_are_total() {
    let body =
        "result = mixed(ivec4(a / b, (ivec2(a) % ivec2(1, b)).y, uint(a) / uint(b), uint(a) % uint(b)));";
    check(MIX, body, &all_pairs(&[0, 1, -1, 2, 7, -7, 3, -3, i32::MIN, i32::MAX]), |a, b| {
        let rest = a.checked_rem(b).unwrap_or(0);
        let floored = if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest };
        let (x, y) = (a as u32, b as u32);
        mixed([
            a.checked_div(b).unwrap_or(a),
            floored,
            x.checked_div(y).unwrap_or(x) as i32,
            x.checked_rem(y).unwrap_or(0) as i32,
        ])
    });
}

#[test]
fn shift_counts_wrap_and_crossed_clamps_take_the_upper_bound() {
    let body = "result = mixed(ivec4(a << b, a >> b, uint(a) >> b, clamp(5, a, b)));";
    check(MIX, body, &all_pairs(&[0, 1, 31, 32, 33, 64, -1, -77777]), |a, b| {
        mixed([
            a.wrapping_shl(b as u32),
            a.wrapping_shr(b as u32),
            (a as u32).wrapping_shr(b as u32) as i32,
            a.max(5).min(b),
        ])
    });
}

#[test]
fn bit_fields_stop_at_the_top_bit() {
    const BITS: u32 = 0x9abc_def5;
    let body =
        "result = mixed(ivec4(bitfieldExtract(0x9abcdef5u, a, b), bitfieldExtract(int(0x9abcdef5u), a, b),
                                     bitfieldInsert(0u, 0x9abcdef5u, a, b), 0));";
    check(MIX, body, &all_pairs(&[0, 1, 4, 28, 31, 32, 33, 100, -1]), |a, b| {
        let offset = (a as u32).min(32);
        let count = (b as u32).min(32 - offset);
        let mask = u32::MAX.unbounded_shr(32 - count);
        let field = BITS.unbounded_shr(offset) & mask;
        let signed = (field.unbounded_shl(32 - count) as i32).unbounded_shr(32 - count);
        mixed([field as i32, signed, (BITS & mask).unbounded_shl(offset) as i32, 0])
    });
}

#[test]
fn floats_saturate_into_integers_and_nan_is_zero() {
    let floats = [
        0.0,
        -0.9,
        3.9,
        -3.9,
        2147483520.0,
        2147483648.0,
        3e9,
        5e9,
        -3e9,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
    ];
    let pairs: Vec<_> =
        floats.iter().flat_map(|float| [0, 1].map(|unsigned| [float.to_bits() as i32, unsigned])).collect();
    check(
        "",
        "float x = intBitsToFloat(a); result = b == 0 ? int(x) : int(uvec2(vec2(x)).y);",
        &pairs,
        |a, b| {
            let x = f32::from_bits(a as u32);
            if b == 0 { (x as i32).min(2_147_483_520) } else { (x as u32).min(4_294_967_040) as i32 }
        },
    );
}

const STRAY: [i32; 7] = [0, 2, 3, 4, 1 << 28, -1, i32::MIN];

fn last(index: i32, len: u32) -> i32 {
    (index as u32).min(len - 1) as i32
}

#[test]
fn stray_indices_reach_the_last_element_in_every_kind_of_memory() {
    let declarations = format!("{MIX} shared int common_cells[3]; int own_cells[3];");
    let body = "int local_cells[3];
        for (int i = 0; i < 3; i++) { common_cells[i] = i; own_cells[i] = i; local_cells[i] = i; }
        common_cells[a] = own_cells[a] = local_cells[a] = 10;
        result = mixed(ivec4(common_cells[b], own_cells[b], local_cells[b], 0));";
    check(&declarations, body, &all_pairs(&STRAY), |a, b| {
        let value = if last(a, 3) == last(b, 3) { 10 } else { last(b, 3) };
        mixed([value, value, value, 0])
    });
}

#[test]
fn stray_indices_stay_inside_vectors_matrices_and_buffers() {
    let body = "mat3x4 m = mat3x4(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
        ivec4 v = ivec4(0);
        v[a] = 1;
        result = mixed(ivec4(m[a][b], (ivec3(0, 1, 2) + v.w)[b], pairs[a][b], 0));";
    let pairs = all_pairs(&STRAY);
    check(MIX, body, &pairs, |a, b| {
        let stored = pairs[last(a, pairs.len() as u32) as usize][last(b, 2) as usize];
        mixed([4 * last(a, 3) + last(b, 4), last(b, 3) + i32::from(last(a, 4) == 3), stored, 0])
    });
}

#[test]
fn a_stray_write_never_reaches_the_next_tensor() {
    let text = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer First { uint first[]; };
        layout(binding = 1) buffer Second { uint second[]; };
        void main() { atomicAdd(first[gl_GlobalInvocationID.x], 1 + second[0]); }";
    let Some(module) = tools::glsl(text, &[]) else { return };
    let folder = Folder::new().with("k.spv", module);
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!("run k.spv --backend {backend} --groups 8 --new 0=u32:3 --new 1=u32:500 --out 0=a.npy --out 1=b.npy"));
        assert_eq!(
            (folder.array::<u32>("a.npy").1, folder.array::<u32>("b.npy").1),
            (vec![1, 1, 510], vec![0; 500])
        );
    }
}

#[test]
fn wgsl_workgroup_memory_starts_as_zeros_in_every_workgroup() {
    let kernel = "struct Cell { flag: u32, row: array<vec2u, 5> }
        var<workgroup> cells: array<Cell, 7>;
        var<workgroup> even: array<u32, 16>;
        var<workgroup> total: atomic<u32>;
        @group(0) @binding(0) var<storage, read_write> sums: array<u32>;
        @compute @workgroup_size(4, 2) fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
            for (var i = t; i < 35; i += 8) { atomicAdd(&total, 1 + cells[i / 5].flag + cells[i / 5].row[i % 5].y + even[i % 16]); }
            workgroupBarrier();
            for (var i = t; i < 35; i += 8) { cells[i / 5].flag = 9; cells[i / 5].row[i % 5] = vec2(9); even[i % 16] = 9; }
            if t == 0 { sums[group.x] = atomicLoad(&total); }
        }";
    let folder = Folder::new().with("k.wgsl", kernel);
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!(
            "run k.wgsl --backend {backend} --groups 64 --new sums=u32:64 --out sums=out.npy"
        ));
        assert_eq!(folder.array::<u32>("out.npy").1, [35; 64], "{backend}");
    }
}

#[test]
fn wgsl_remainders_and_packed_dot_products_keep_their_signs() {
    let kernel = "@group(0) @binding(0) var<storage, read_write> x: array<i32>;
        @compute @workgroup_size(1) fn main() {
            let words = bitcast<vec2u>(vec2(x[2], x[3]));
            x[2] = dot4I8Packed(words.x, words.y);
            x[3] = i32(dot4U8Packed(words.x, words.y));
            x[0] %= x[1];
        }";
    let packed =
        [[-128i8, 2, -3, 127], [-1, 5, 7, 100]].map(|bytes| i32::from_le_bytes(bytes.map(|byte| byte as u8)));
    let folder =
        Folder::new().with("k.wgsl", kernel).with("in.npy", npy("<i4", &[-7, 3, packed[0], packed[1]]));
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!("run k.wgsl --backend {backend} --groups 1 --in x=in.npy --out x=out.npy"));
        let expected = [-1, 3, 128 + 10 - 21 + 12700, 128 * 255 + 10 + 253 * 7 + 12700];
        assert_eq!(folder.array::<i32>("out.npy").1, expected, "{backend}");
    }
}

#[test]
fn wgsl_passes_pointers_to_parts_of_variables() {
    let kernel = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        struct Pair { a: u32, b: array<u32, 3> }
        var<private> pair: Pair;
        fn bump(local: ptr<function, u32>, own: ptr<private, u32>) -> u32 { *local += 10; *own += *local; return 7; }
        @compute @workgroup_size(1) fn main() {
            var cells = array(1u, 2u, 3u);
            for (var i = 0; i < 2; i++) { x[3] += bump(&cells[x[0]], &pair.b[x[0]]); }
            x[0] = cells[1]; x[1] = cells[2]; x[2] = pair.b[2];
        }";
    let folder = Folder::new().with("k.wgsl", kernel).with("in.npy", npy("<u4", &[99u32, 0, 0, 0]));
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!("run k.wgsl --backend {backend} --groups 1 --in x=in.npy --out x=out.npy"));
        assert_eq!(folder.array::<u32>("out.npy").1, [2, 23, 13 + 23, 14], "{backend}");
    }
}

#[test]
fn a_struct_moves_whole_between_a_buffer_and_workgroup_memory() {
    let kernel = "struct Row { id: u32, @size(12) cells: array<u32, 2> }
        @group(0) @binding(0) var<storage, read_write> rows: array<Row>;
        var<workgroup> held: array<Row, 2>;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) t: u32) {
            held[t] = rows[t];
            held[t].cells[t] += 10;
            workgroupBarrier();
            rows[t] = held[1 - t];
        }";
    let folder =
        Folder::new().with("k.wgsl", kernel).with("in.npy", npy("<u4", &[1u32, 2, 3, 0, 4, 5, 6, 0]));
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!("run k.wgsl --backend {backend} --groups 1 --in 0=in.npy --out 0=out.npy"));
        assert_eq!(folder.array::<u32>("out.npy").1, [4, 5, 16, 0, 1, 12, 3, 0], "{backend}");
    }
}

#[test]
fn tanh_of_a_large_number_is_one() {
    let kernel = "@group(0) @binding(0) var<storage, read_write> x: vec4f;
        @compute @workgroup_size(1) fn main() { x = tanh(x); }";
    let folder = Folder::new().with("k.wgsl", kernel).with("in.npy", npy("<f4", &[45f32, -100.0, 3e38, 0.0]));
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!("run k.wgsl --backend {backend} --groups 1 --in x=in.npy --out x=out.npy"));
        let found = folder.array::<f32>("out.npy").1;
        let near =
            found.iter().zip([1.0, -1.0, 1.0, 0.0]).all(|(found, wanted)| (found - wanted).abs() < 1e-6);
        assert!(near, "{found:?} on {backend}");
    }
}
