//! A forged package, whose checksum is right, is refused or stays inside its memory.

use std::ops::Range;

use fastrand::Rng;
use kernlet::Package;
use kernlet::compiler::{FormKind, Location, Options, Source, bytecode, compile};
use kernlet_core::bytecode::map::Map;
use kernlet_core::bytecode::{Access, Header, Instruction, Opcode, Program};

use crate::driver::{change_field, damage, fuzz, pick};
use crate::exercise::{assert_inert, exercise};
use crate::{corpus, generator, tools};

const FORMS: [FormKind; 2] = [FormKind::Bytecode, FormKind::FixedBytecode];
/// Short enough that most changes to them are reached.
const SMALL: [&str; 2] = [
    "@group(0) @binding(0) var<storage> input: array<vec2u>;
    @group(0) @binding(1) var<storage, read_write> output: array<atomic<u32>>;
    var<workgroup> tile: array<u32, 20>;
    const PRIMES = array(2u, 3u, 5u, 7u, 11u, 13u);
    @compute @workgroup_size(20) fn main(@builtin(local_invocation_index) me: u32) {
        var own: array<u32, 4>;
        for (var i = 0u; i < 3; i++) {
            own[(me + i) % 4] = input[me + i].y + PRIMES[me % 6];
            if me % 2 == 0 { tile[me] += own[i]; }
            workgroupBarrier();
        }
        atomicCompareExchangeWeak(&output[me], 0, tile[19 - me] + u32(sin(f32(me)) + 2));
    }",
    "enable f16;
    @group(0) @binding(0) var<storage> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f16>;
    @group(0) @binding(2) var<storage, read_write> z: array<f32>;
    @group(0) @binding(3) var<uniform> scale: vec2f;
    @compute @workgroup_size(16, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
        z[id.x + 3] = x[id.x];
        if id.x < arrayLength(&y) { y[id.x] += f16(x[id.y * 7 + id.x] * scale.x + scale[id.y]); }
    }",
];

#[test]
fn a_forged_package_is_refused_or_stays_inside_its_memory() {
    let mut sources: Vec<Source<'_>> = SMALL.iter().chain(&SMALL).map(|&text| text.into()).collect();
    sources.extend([corpus::WGSL.into(), Source::wgsl(generator::generate(1).source)]);
    sources.extend(tools::glsl(corpus::GLSL, &["-g"]).map(Source::spirv));
    let originals: Vec<_> = (sources.iter().zip([true, true, false, false, true, false, true]))
        .map(|(source, debug)| compile(source, &Options::new().forms(&FORMS).debug(debug)).unwrap())
        .collect();
    fuzz("packages", 600, |rng| {
        let (original, form) = (originals[rng.usize(..originals.len())].package(), pick(rng, &FORMS));
        let mut bytes = original.bytes().to_vec();
        for _ in 0..=rng.usize(..8) >> rng.u32(..3) {
            forge(rng, &mut bytes, &original, form);
        }
        let len = Package::stored_len(&bytes).map_or(bytes.len(), |len| len.min(bytes.len()));
        let sum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&bytes[8..len]);
        bytes[4..8].copy_from_slice(&sum.to_le_bytes());
        let Ok(package) = Package::parse(&bytes) else { return false };
        assert_inert(&format!("{package:?}"));
        Location::in_package(&package, rng.u32(..20)).inspect(|line| assert_inert(&format!("{line:#}")));
        if rng.u8(..32) == 0 {
            _ = package.form(form).map(|form| bytecode::listing(form.bytes));
        }
        exercise(rng, &package, form).inspect_err(|error| assert_inert(&error.to_string())).is_ok()
    });
}

/// Where `part` lies in `whole`.
fn place(part: &[u8], whole: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// Changes one thing in `bytes`, which are laid out like `original`.
fn forge(rng: &mut Rng, bytes: &mut [u8], original: &Package<'_>, form: FormKind) {
    let (whole, code) = (original.bytes(), original.form(form).unwrap().bytes);
    let (interface, map) =
        (original.interface().bytes(), original.debug().and_then(|all| Map::find(all, form)));
    match (rng.u8(..16), map) {
        (0, _) => damage(rng, &mut bytes[8..place(interface, whole).start]),
        (1 | 2, _) => damage(rng, &mut bytes[place(interface, whole)]),
        (3, Some(_)) => damage(rng, &mut bytes[place(original.debug().unwrap(), whole)]),
        (4..7, Some(map)) => damage(rng, &mut bytes[place(map, whole)]),
        // A map starts with its own program.
        (7..10, Some(map)) => {
            let code = &map[4..][..u32::from_le_bytes(*map.first_chunk().unwrap()) as usize];
            forge_program(rng, &mut bytes[place(code, whole)], code);
        }
        _ => forge_program(rng, &mut bytes[place(code, whole)], code),
    }
}

fn forge_program(rng: &mut Rng, bytes: &mut [u8], original: &[u8]) {
    let program = Program::parse(original).unwrap();
    let mut instruction = || place(&program.code[rng.usize(..program.code.len())], original).start;
    let (at, other) = (instruction(), instruction());
    let register = 2 * rng.usize(1..5);
    match rng.u8(..16) {
        0 => damage(rng, bytes),
        1 => change_field(rng, bytes, [0, 4, 6, 8][register / 2 - 1], 2),
        2 => damage(rng, &mut bytes[..Header::BYTES]),
        3 => damage(rng, &mut bytes[place(program.constants.as_flattened(), original)]),
        4..7 if !program.accesses.is_empty() => {
            let record = place(&program.accesses[rng.usize(..program.accesses.len())], original).start;
            let (field, width) =
                pick(rng, &[(0, 1), (1, 1), (2, 2), (4, 2), (6, 2), (8, 4), (Access::BYTES - 4, 4)]);
            change_field(rng, bytes, record + field, width);
        }
        7 | 8 => {
            let sources = Opcode::new(bytes[at]).map(Opcode::sources);
            let alike: Vec<_> =
                Opcode::ALL.iter().filter(|op| sources.is_none_or(|n| op.sources() == n)).collect();
            bytes[at] = *pick(rng, &alike) as u8;
        }
        9 => bytes[at + 1] ^= pick(rng, &[Instruction::MASKED, Instruction::MASKED, 1, 2, 4]),
        10 | 11 => bytes.copy_within(other..other + Instruction::BYTES, at),
        12 => {
            let target = (rng.usize(..=program.code.len()) as u16).to_le_bytes();
            bytes[at..at + 8].fill(0);
            bytes[at + 8..at + 10].copy_from_slice(&target);
        }
        13 => change_field(rng, bytes, at + register, 2),
        _ => bytes.copy_within(other + register..other + register + 2, at + 2 * rng.usize(1..5)),
    }
}
