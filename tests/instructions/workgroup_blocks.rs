//! Workgroup blocks with explicit layouts, which are all views of the same bytes.

use kernlet::compiler::Options;
use kernlet::{BackendKind, Features, Grid};

use crate::form::{Form, INVOCATIONS, assembly_main, glsl_main};
use crate::run::{Forms, compile, devices};

const GROUP: u32 = INVOCATIONS / 2;

fn form(blocks: &str, body: &str) -> Option<Form> {
    let extensions = ["shared_memory_block", "shader_explicit_arithmetic_types"];
    let extensions: String = extensions.map(|name| format!("\n#extension GL_EXT_{name} : require")).concat();
    let source = glsl_main(blocks, &format!("uint t = gl_LocalInvocationIndex; {body}"));
    Form::glsl(&source.replacen('\n', &(extensions + "\n"), 1), "1.4")
}

fn kernel(blocks: &str, body: &str) -> Forms {
    let plain = form(blocks, body);
    Forms::of(plain.as_ref().and_then(Form::optimised).into_iter().chain(plain))
}

#[test]
fn one_block_reads_what_another_wrote() {
    kernel(
        "shared Reals { float reals[22]; }; shared Words { uint words[22]; };",
        "words[t] = 7; reals[t] = float(t) + 0.5; barrier(); sink[i] = words[21 - t];",
    )
    .expect_each(|i| ((GROUP - 1 - i % GROUP) as f32 + 0.5).to_bits());
}

#[test]
fn offsets_strides_and_row_major_matrices_are_honoured_and_indices_clamped() {
    let blocks = "shared Flat { float cells[32]; };
        struct Pair { float first; vec2 rest; };
        shared Shaped { layout(offset = 16, row_major) mat2x3 turn; Pair pairs[2]; };";
    let body = "cells[t] = float(t); barrier();
        Pair pair = pairs[t]; mat2x3 whole = turn; barrier();
        if (t == 0) turn[0] = vec3(40, 41, 42);
        barrier();
        sink[i] = uint(pair.first) | uint(pair.rest.y) << 8 | uint(whole[1][t % 3]) << 16 | uint(cells[4 + t % 6]) << 24;";
    kernel(blocks, body).expect_each(|i| {
        let (t, pair) = (i % GROUP, 10 + 4 * (i % GROUP).min(1));
        pair | (pair + 3) << 8 | (5 + 2 * (t % 3)) << 16 | [40, 5, 41, 7, 42, 9][t as usize % 6] << 24
    });
}

#[test]
fn atomics_reach_every_view() {
    kernel(
        "shared Signed { int low; int spare; } first; shared Unsigned { uvec2 both; };",
        "if (t == 0) both = uvec2(0); barrier();
        atomicMin(first.low, -int(t)); atomicAdd(both.y, t); barrier(); sink[i] = both.x * 1000 + first.spare;",
    )
    .expect_each(|_| (-21_000 + 231) as u32);
}

#[test]
fn narrow_scalars_share_words() {
    let blocks = "shared Bytes { uint8_t bytes[24]; }; shared Shorts { int16_t shorts[12]; };
        shared Halves { float16_t halves[12]; }; shared Words { uint words[6]; };";
    let body = "bytes[t] = uint8_t(t + 120); barrier();
        uint seen = words[t % 5] + uint(int(shorts[t / 2])); barrier();
        if (t < 2) halves[t] = float16_t(t + 1);
        barrier(); sink[i] = seen + words[0] + bytes[4 + t % 8];";
    kernel(blocks, body).needing(Features::INT8 | Features::INT16 | Features::F16).expect_each(|i| {
        let (t, byte) = (i % GROUP, |n: u32| (n + 120) as u8);
        let word = u32::from_le_bytes([0, 1, 2, 3].map(|n| byte(t % 5 * 4 + n)));
        let short = i16::from_le_bytes([0, 1].map(|n| byte(t / 2 * 2 + n)));
        word.wrapping_add(short as u32).wrapping_add(0x4000_3c00 + 124 + t % 8)
    });
}

#[test]
fn wide_scalars_span_two_words() {
    let blocks = "shared Longs { uint64_t longs[22]; }; shared Pairs { uvec2 pairs[22]; };";
    let body = "longs[t] = uint64_t(t) << 32 | 5; pairs[t].x += pairs[t].y; sink[i] = uint(longs[t] >> 24) + uint(longs[t]);";
    let Some(form) = form(blocks, body) else { return };
    for device in devices()
        .filter(|device| device.kind() != BackendKind::Vulkan || device.features().contains(Features::INT64))
    {
        let sink = device.tensor::<u32>([GROUP as usize]).unwrap();
        device.run(compile(&device, &form, &Options::new()).unwrap(), sink, Grid::groups(1)).unwrap();
        assert_eq!(device.to_vec(sink).unwrap(), (0..GROUP).map(|t| 257 * t + 5).collect::<Vec<_>>());
    }
}

#[test]
fn the_largest_block_is_all_the_memory_that_they_take() {
    let blocks = "shared Small { uint few[4]; }; shared Large { layout(offset = 64) uint many[100]; };";
    let Some(form) = form(blocks, "sink[i] = few[t] + many[t];") else { return };
    let compiled = kernlet::compiler::compile(&form.source, &Options::new().debug(true)).unwrap();
    assert_eq!(compiled.package().interface().workgroup_memory(), 464);
}

#[test]
fn a_null_initialiser_zeroes_a_block() {
    let decorations = "OpDecorate %Cell Block\nOpMemberDecorate %Cell 0 Offset 8";
    let globals = "%Cell = OpTypeStruct %u32
        %cell_pointer = OpTypePointer Workgroup %Cell
        %count_pointer = OpTypePointer Workgroup %u32
        %zeros = OpConstantNull %Cell
        %meet = OpConstant %u32 264
        %cell = OpVariable %cell_pointer Workgroup %zeros";
    let body = "%count = OpAccessChain %count_pointer %cell %n0
        %before = OpAtomicIIncrement %u32 %count %n2 %n0
        OpControlBarrier %n2 %n2 %meet
        %result = OpLoad %u32 %count";
    let head = "OpCapability WorkgroupMemoryExplicitLayoutKHR
        OpExtension \"SPV_KHR_workgroup_memory_explicit_layout\"
        OpMemoryModel";
    let text = assembly_main(decorations, globals, body, "1.4").replace("OpMemoryModel", head);
    Forms::of(Form::assembly(&text.replace("%id %sink", "%id %sink %cell"), "1.4")).expect_each(|_| GROUP);
}
