//! A stored program with a little of everything, put together by hand.
//!
//! Its state is four totals, which start at 100. A run adds `x` times `WEIGHTS` to them and gives them as `totals`,
//! and gives half of `level` as `half`.
#![allow(dead_code, reason = "each test program uses a part of this")]
#![allow(unsafe_code, reason = "trusts a program that the test has just written")]

use kernlet::ElementType;
use kernlet::compiler::{Options, Source, compile};
use kernlet::ops::int8::Quantisation;
use kernlet::ops::program::Program;
use kernlet::ops::program::writer::{Buffer, Parts, PortParts, StepParts};

pub(crate) const WEIGHTS: [i32; 4] = [1, -2, 3, -4];
const ARENA: usize = 524;

const START: &str = "
@group(0) @binding(0) var<storage, read_write> totals: array<i32>;
@compute @workgroup_size(4) fn start(@builtin(local_invocation_index) i: u32) { totals[i] += 100; }";

const ADD: &str = "
@group(0) @binding(0) var<storage, read_write> arena: array<u32>;
@group(0) @binding(1) var<storage> constants: array<u32>;
struct Places { x: u32, state: u32, totals: u32 }
var<immediate> at: Places;
@compute @workgroup_size(4) fn add(@builtin(local_invocation_index) i: u32) {
    arena[at.state + i] += arena[at.x + i] * constants[i];
    arena[at.totals + i] = arena[at.state + i];
}";

const HALVE: &str = "
@group(0) @binding(0) var<storage> level: array<f32>;
@group(0) @binding(1) var<storage, read_write> halved: array<f32>;
@compute @workgroup_size(3) fn halve(@builtin(local_invocation_index) i: u32) { halved[i] = level[i] / 2; }";

pub(crate) fn parts() -> Parts {
    let port = |name: &str, element, shape: &[usize], offset| PortParts {
        name: name.into(),
        element,
        shape: shape.into(),
        quantisation: Quantisation::new(0.5, -3),
        offset: Some(offset),
    };
    let step = |name: &str, kernel, buffers: &[Buffer], params: &[u32]| StepParts {
        name: name.into(),
        macs: (kernel as u64) << 33 | 4,
        shape: vec![2, 2],
        kernel,
        groups: [1; 3],
        buffers: buffers.into(),
        params: params.into(),
        reads: vec![16, 0],
        writes: vec![32],
    };
    let package = |wgsl| compile(Source::wgsl(wgsl), &Options::new()).unwrap().bytes().to_vec();
    Parts {
        inputs: vec![port("x", ElementType::I32, &[2, 2], 16), port("level", ElementType::F32, &[3], 256)],
        outputs: vec![port("totals", ElementType::I32, &[4], 32), port("half", ElementType::F32, &[3], 512)],
        kernels: [START, ADD, HALVE].map(package).into(),
        constants: bytemuck::cast_slice(&WEIGHTS).into(),
        arena_bytes: ARENA,
        scratch_bytes: 0,
        alignment: 256,
        resets: vec![step("start", 0, &[Buffer::Arena(0..16)], &[])],
        steps: vec![
            step("add", 1, &[Buffer::Arena(0..ARENA), Buffer::Constants(0..16)], &[4, 0, 8]),
            step("halve", 2, &[Buffer::Arena(256..268), Buffer::Arena(512..ARENA)], &[]),
        ],
    }
}

pub(crate) fn bytes() -> Vec<u8> {
    kernlet::ops::program::writer::write(&parts()).unwrap()
}

/// Only for bytes that the writer gave.
pub(crate) fn trusted(bytes: &[u8]) -> Program<'_> {
    // SAFETY: its kernels are the compiler's bytes.
    unsafe { Program::parse(bytes).unwrap().assume_trusted() }
}

/// Gives changed bytes the checksum that fits them.
pub(crate) fn reseal(bytes: &mut [u8]) {
    let sum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&bytes[8..]);
    bytes[4..8].copy_from_slice(&sum.to_le_bytes());
}
