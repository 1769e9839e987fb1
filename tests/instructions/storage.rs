//! Buffers of 8- and 16-bit elements, whose neighbours share a word.

use kernlet::{Features, f16};
use rspirv::spirv::Op;

use crate::form::INVOCATIONS;
use crate::run::{Forms, each};

fn words(bytes: impl IntoIterator<Item = u8>) -> Vec<u32> {
    bytes.into_iter().collect::<Vec<_>>().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn narrow_kernel(from: &str, to: &str, value: &str) -> Forms {
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_8bit_storage : require
        #extension GL_EXT_shader_16bit_storage : require
        layout(local_size_x = {}) in;
        layout(binding = 0) readonly buffer Source {{ {from} source[]; }};
        layout(binding = 1) buffer Sink {{ {to} sink[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; sink[i] = {to}({value}); }}",
        INVOCATIONS / 2
    );
    let mut needs = Features::empty();
    needs.set(Features::STORAGE_8BIT, from.contains('8') || to.contains('8'));
    needs.set(Features::STORAGE_16BIT, from.contains("16") || to.contains("16"));
    Forms::glsl(&source).needing(needs)
}

fn byte(n: u32) -> u8 {
    (n * 37 + 5) as u8
}

#[test]
fn narrow_integers_widen_by_their_sign() {
    let input = [words((0..2 * INVOCATIONS).map(byte))];
    let short = |i| u16::from_le_bytes([byte(2 * i), byte(2 * i + 1)]);
    let widen = |from, to| narrow_kernel(from, to, "source[i]");
    widen("uint8_t", "uint").containing(&[Op::UConvert]).expect(&input, &each(|i| byte(i).into()));
    widen("int8_t", "int").containing(&[Op::SConvert]).expect(&input, &each(|i| byte(i) as i8 as u32));
    widen("uint16_t", "uint").expect(&input, &each(|i| short(i).into()));
    widen("int16_t", "int").expect(&input, &each(|i| short(i) as i16 as u32));
}

#[test]
fn narrow_stores_truncate_and_spare_their_neighbours() {
    let value = |i: u32| i.wrapping_mul(0x9e37_79b9);
    let (input, all) = ([each(value)], || (0..INVOCATIONS).map(value));
    narrow_kernel("uint", "uint8_t", "source[i]").expect(&input, &words(all().map(|x| x as u8)));
    narrow_kernel("int", "int16_t", "source[i]")
        .expect(&input, &words(all().flat_map(|x| (x as u16).to_le_bytes())));
    let reversed = all().flat_map(|x| x.to_be_bytes());
    narrow_kernel("u8vec4", "u8vec4", "uvec4(source[i]).wzyx").expect(&input, &words(reversed));
}

#[test]
fn half_storage_converts_to_and_from_floats() {
    let halves = |scale: f32| {
        words((0..INVOCATIONS).flat_map(|i| f16::from_f32((i as f32 - 20.5) * scale).to_le_bytes()))
    };
    narrow_kernel("float16_t", "float16_t", "float(source[i]) * -1.5")
        .expect(&[halves(0.25)], &halves(-0.375));
}

#[test]
fn half_vectors_and_matrices_have_their_own_layout() {
    let source = "enable f16;
        struct Mixed { a: f16, v: vec3h, b: f16, m: mat2x3h, c: f32 }
        @group(0) @binding(0) var<storage, read_write> both: Mixed;
        var<workgroup> staged: array<f16, 3>;
        @compute @workgroup_size(1) fn main() {
            staged[u32(both.v.x) - 3u] = both.b;
            both.v = both.m * vec2h(both.a, 2.0);
            both.m[1].y = staged[1] + staged[2];
        }";
    let halves = |values: [u8; 20]| words(values.into_iter().flat_map(|x| f16::from(x).to_le_bytes()));
    let before = [3, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19];
    let after = [3, 1, 2, 3, 48, 53, 58, 7, 8, 9, 10, 11, 12, 7, 14, 15, 16, 17, 18, 19];
    Forms::wgsl(source)
        .needing(Features::F16 | Features::STORAGE_16BIT)
        .groups(1)
        .expect_in_place(&[halves(before)], &halves(after));
}
