//! Explicit layouts, whole-value copies and indexing. Word `n` of each input holds the number `n`,
//! so a result names the place that it came from.

use rspirv::spirv::Op;

use crate::form::glsl_main;
use crate::run::{Forms, each, floats};

fn counting(words: u32) -> Vec<u32> {
    (0..words).collect()
}

fn counting_floats(words: u16) -> Vec<u32> {
    floats((0..words).map(f32::from))
}

#[test]
fn wgsl_size_and_align_attributes_move_members() {
    let source = "
        struct Inner { @size(12) a: u32, b: u32, @align(32) c: vec3u, d: u32 }
        struct Outer { head: u32, inner: array<Inner, 2>, @size(20) tail: vec2u, rest: array<vec3u> }
        @group(0) @binding(0) var<storage> source: Outer;
        @group(0) @binding(1) var<storage, read_write> sink: array<u32>;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            let inner = source.inner[i];
            var found = array(inner.a, inner.b, inner.c.z, source.inner[i].d, source.tail[i],
                source.rest[i + 1u].y, arrayLength(&source.rest));
            for (var k = 0u; k < 7u; k++) { sink[i * 7u + k] = found[k]; }
        }";
    Forms::wgsl(source)
        .groups(1)
        .expect(&[counting(64)], &[8, 11, 18, 19, 40, 53, 4, 24, 27, 34, 35, 41, 57, 4]);
}

#[test]
fn storing_a_struct_leaves_its_padding_alone() {
    let source = "
        struct Padded { @size(8) a: u32, b: vec3u, c: array<vec3u, 2> }
        @group(0) @binding(0) var<storage, read_write> sink: Padded;
        @compute @workgroup_size(1) fn main() { sink = Padded(100u, vec3u(101u), array(vec3u(102u), sink.b)); }";
    let expected = [100, 1, 2, 3, 101, 101, 101, 7, 102, 102, 102, 11, 4, 5, 6, 15];
    Forms::wgsl(source).groups(1).expect_in_place(&[counting(16)], &expected);
}

#[test]
fn wgsl_uniform_matrices_keep_their_natural_stride() {
    let source = "
        struct Block { narrow: mat3x2f, @align(16) square: mat3x3f, list: array<mat2x2f, 2> }
        @group(0) @binding(0) var<uniform> source: Block;
        @group(0) @binding(1) var<storage, read_write> sink: array<vec4f>;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            let whole = source;
            sink[i] = vec4f(source.narrow[i + 1u].y, source.square[2][i], source.list[i][1].x, whole.narrow[2][i]);
        }";
    Forms::wgsl(source)
        .groups(1)
        .expect(&[counting_floats(28)], &floats([3., 16., 22., 4., 5., 17., 26., 5.]));
}

#[test]
fn row_major_matrices_are_read_by_element_column_and_whole() {
    for (block, rows) in
        [("std430, binding = 0) readonly buffer", 2.0), ("std140, binding = 0) uniform", 4.0)]
    {
        let source = format!(
            "#version 450
            layout(local_size_x = 2) in;
            struct Inner {{ mat2x3 m[2]; }};
            layout(row_major, {block} Source {{ Inner inner; layout(column_major) mat2x3 plain; }};
            layout(binding = 1) buffer Sink {{ vec4 sink[]; }};
            void main() {{
                uint i = gl_LocalInvocationIndex;
                Inner whole = inner;
                sink[3 * i] = vec4(inner.m[1][i], inner.m[i][1][i + 1]);
                sink[3 * i + 1] = vec4(inner.m[i] * vec2(1, 100), whole.m[1][0][2]);
                sink[3 * i + 2] = vec4(plain[i], plain[1][2]);
            }}"
        );
        let at = |matrix: f32, column: f32, row: f32| (3.0 * matrix + row) * rows + column;
        let expected = [0.0, 1.0].map(|i| {
            let product = |row| at(i, 0.0, row) + 100.0 * at(i, 1.0, row);
            let plain = 6.0 * rows + 4.0 * i;
            [
                [at(1.0, i, 0.0), at(1.0, i, 1.0), at(1.0, i, 2.0), at(i, 1.0, i + 1.0)],
                [product(0.0), product(1.0), product(2.0), at(1.0, 0.0, 2.0)],
                [plain, plain + 1.0, plain + 2.0, 6.0 * rows + 6.0],
            ]
        });
        let expected = floats(expected.into_iter().flatten().flatten());
        Forms::glsl(&source).groups(1).expect(&[counting_floats(32)], &expected);
    }
}

#[test]
fn row_major_matrices_are_written_by_element_column_and_whole() {
    let source = "#version 450
        layout(local_size_x = 1) in;
        layout(std430, row_major, binding = 0) buffer Sink { mat3x2 m[]; };
        void main() {
            m[0] = mat3x2(50, 51, 52, 53, 54, 55);
            m[1][m.length() - 1] = vec2(60, 61);
            m[1][2][0] = 70;
        }";
    let expected = [50, 52, 54, 3, 51, 53, 55, 7, 8, 60, 70, 11, 12, 61, 14, 15].map(|n: u8| f32::from(n));
    Forms::glsl(source).groups(1).expect_in_place(&[counting_floats(16)], &floats(expected));
}

#[test]
fn a_struct_is_copied_between_blocks_of_different_layouts() {
    let source = "#version 450
        layout(local_size_x = 1) in;
        struct Item { uint a[2]; uvec2 b; };
        layout(std140, binding = 0) uniform Source { layout(offset = 32) Item loose[2]; };
        layout(std430, binding = 1) buffer Sink { Item tight[2]; };
        void main() { tight = loose; }";
    Forms::glsl_of_every_version(source)
        .containing(&[Op::CopyLogical])
        .groups(1)
        .expect(&[counting(32)], &[8, 12, 16, 17, 20, 24, 28, 29]);
}

#[test]
fn odd_strides_unordered_offsets_and_memory_copies_are_honoured() {
    let forms = Forms::assembly_main(
        "OpDecorate %source DescriptorSet 0
        OpDecorate %source Binding 0
        OpDecorate %outer Block
        OpMemberDecorate %outer 0 Offset 12
        OpDecorate %items ArrayStride 44
        OpMemberDecorate %item 0 Offset 36
        OpMemberDecorate %item 1 Offset 4
        OpDecorate %three ArrayStride 8",
        "%three = OpTypeArray %u32 %n3
        %item = OpTypeStruct %u32 %three
        %items = OpTypeRuntimeArray %item
        %outer = OpTypeStruct %items
        %outer_pointer = OpTypePointer StorageBuffer %outer
        %item_pointer = OpTypePointer StorageBuffer %item
        %source = OpVariable %outer_pointer StorageBuffer",
        "%length = OpArrayLength %u32 %source 0
        %which = OpUMod %u32 %i %length
        %found = OpInBoundsAccessChain %item_pointer %source %n0 %which
        %same = OpCopyObject %item_pointer %found
        %first = OpAccessChain %word_pointer %same %n0
        OpCopyMemory %slot %first
        %inner = OpAccessChain %word_pointer %same %n1 %i
        %a = OpLoad %u32 %slot Volatile
        %b = OpLoad %u32 %inner Aligned 4
        %high = OpShiftLeftLogical %u32 %a %n8
        %result = OpBitwiseOr %u32 %high %b",
        "1.3",
    );
    let expected = |i: u32| (12 + 11 * (i % 5)) << 8 | (4 + 11 * (i % 5) + 2 * i.min(2));
    forms.expect(&[counting(58)], &each(expected));
}

#[test]
fn stray_indices_are_clamped_at_every_level_of_every_space() {
    let source = glsl_main(
        "layout(binding = 0) readonly buffer Source { uint grid[2][3]; uvec2 rest[]; };
        const uint table[4] = uint[](3, 1, 4, 2);
        shared uint cells[5];",
        "int k = int(i) - 2;
        uint local[3] = uint[](1, 2, 3), guard = 7;
        if (gl_LocalInvocationIndex < 5) cells[gl_LocalInvocationIndex] = gl_LocalInvocationIndex;
        barrier();
        local[k] = 9;
        sink[i] = grid[k][k - 1] + 10 * rest[k][k] + 1000 * table[k] + 10000 * cells[k]
            + 100000 * (local[0] + local[1] + local[2] + guard);",
    );
    let expected = |i: u32| {
        let at = |shift: u32, length: u32| i.wrapping_sub(2 + shift).min(length - 1);
        let (grid, rest) = (3 * at(0, 2) + at(1, 3), 6 + 2 * at(0, 4) + at(0, 2));
        grid + 10 * rest
            + 1000 * [3, 1, 4, 2][at(0, 4) as usize]
            + 10_000 * at(0, 5)
            + 100_000 * (21 - at(0, 3))
    };
    Forms::glsl(&source).expect(&[counting(14)], &each(expected));
}

#[test]
fn a_loaded_value_outlives_a_store_to_its_variable() {
    Forms::wgsl_main(
        "",
        "var list = array(i, i + 1u, i + 2u);
        let before = list;
        list[i % 3u] = 1000u;
        list = array(list[2], list[0], list[1]);
        sink[i] = before[i % 3u] + list[(i + 1u) % 3u] + list[i % 3u] * 10000u;",
    )
    .expect_each(|i| i + i % 3 + 1000 + (i + (i + 2) % 3) * 10_000);
}
