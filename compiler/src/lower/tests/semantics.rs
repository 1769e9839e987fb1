//! Control flow, layouts and integer instructions, against values worked out by hand or in Rust.

use super::{assembly, run};
use crate::testing;

/// Checks the last binding, for the module as glslang writes it and as `spirv-opt -O` leaves it.
#[track_caller]
fn check_glsl(text: &str, bindings: &[Vec<u32>], expected: &[u32]) {
    let Some(module) = testing::glsl(&format!("#version 450\n{text}"), &["--target-env", "vulkan1.1"]) else {
        return;
    };
    for module in [testing::optimise(&module), Some(module)].into_iter().flatten() {
        assert_eq!(run(&testing::spirv(&module), bindings).last().unwrap(), expected);
    }
}

#[test]
fn switch_cases_fall_through_in_source_order() {
    check_glsl(
        "layout(local_size_x = 8) in; layout(binding = 0) buffer B { uint o[]; };
        void main() {
            uint i = gl_LocalInvocationIndex, r = 0;
            for (int turn = 0; turn < 2; turn++) {
                switch (i) {
                    case 5: r += 1;
                    default: r += 10;
                    case 0: case 6: r += 100; if (i == 6) break;
                    case 3: r += 1000; continue;
                    case 2: if (turn == 1) { o[i] = r + 7; return; }
                    case 1: for (int k = 0; k < 3; k++) r += 2;
                }
                r += 10000;
            }
            o[i] = r;
        }",
        &[vec![0; 8]],
        &[2200, 20012, 10013, 2000, 2220, 2222, 20200, 2220],
    );
}

#[test]
fn phis_that_swap_see_the_old_values() {
    check_glsl(
        "layout(binding = 0) buffer B { uint n, a, b, last; };
        void main() {
            uint x = a, y = b, i = 0, before;
            do { before = x; x = y; y = before; } while (++i < n);
            a = x; b = y; last = before;
        }",
        &[vec![3, 10, 20, 0]],
        &[3, 20, 10, 10],
    );
}

#[test]
fn matrices_follow_their_layout_decorations() {
    check_glsl(
        "layout(std140, binding = 0) uniform U { float pad; layout(row_major) mat2x3 r[2]; mat2 c; };
        layout(binding = 1) buffer B { uint i; float o[7]; };
        void main() {
            vec3 column = r[i][i], product = r[0] * c[1];
            o = float[](column.x, column.y, column.z, product.x, product.z, transpose(r[1])[2][0], determinant(c));
        }",
        &[(0..36).map(|n| (n as f32).to_bits()).collect(), vec![1, 0, 0, 0, 0, 0, 0, 0]],
        &[&[1][..], &[17.0_f32, 21.0, 25.0, 293.0, 813.0, 24.0, -4.0].map(f32::to_bits)].concat(),
    );
}

#[test]
fn narrow_integers_wrap_and_extend() {
    check_glsl(
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(binding = 0) buffer B { i8vec4 b; int16_t s[2]; int wide; uint packed; };
        void main() {
            wide = int(b.y) * int(s[1]);
            b.x = b.y / b.z; b.w = b.y >> 2;
            s[0] = s[1] * s[1];
            packed = pack32(u8vec4(b).wzyx);
        }",
        &[vec![0x0003_f000, 0xfe00_0000, 0, 0]],
        &[0xfc03_f0fb, 0xfe00_0000, 8192, 0xfbf0_03fc],
    );
}

#[test]
fn double_word_arithmetic_matches_wide_integers() {
    for (x, y) in [(u32::MAX, 2_u32), (1 << 31, 1 << 31), (7, u32::MAX), (0x1234_5678, 0x9abc_def0)] {
        let (unsigned, signed) = (u64::from(x) * u64::from(y), i64::from(x as i32) * i64::from(y as i32));
        let ((sum, carry), (difference, borrow)) = (x.overflowing_add(y), x.overflowing_sub(y));
        check_glsl(
            "layout(binding = 0) buffer B { uint x, y, o[6]; int s[2]; };
            void main() {
                o[0] = uaddCarry(x, y, o[1]); o[2] = usubBorrow(x, y, o[3]);
                umulExtended(x, y, o[4], o[5]); imulExtended(int(x), int(y), s[0], s[1]);
            }",
            &[[&[x, y][..], &[0; 8]].concat()],
            &[
                x,
                y,
                sum,
                carry.into(),
                difference,
                borrow.into(),
                (unsigned >> 32) as u32,
                unsigned as u32,
                (signed >> 32) as u32,
                signed as u32,
            ],
        );
    }
}

#[test]
fn bit_fields_are_cut_to_the_word() {
    let shader = testing::wgsl(
        "@group(0) @binding(0) var<storage, read_write> d: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let x = 0x9abcdef1u; let offset = d[0]; let count = d[1];
            d[0] = extractBits(x, offset, count);
            d[1] = u32(extractBits(bitcast<i32>(x), offset, count));
            d[2] = insertBits(x, 0x35u, offset, count);
        }",
    );
    for (field, expected) in [
        ([4, 8], [0xef, 0xffff_ffef, 0x9abc_d351]),
        ([0, 32], [0x9abc_def1, 0x9abc_def1, 0x35]),
        ([28, 9], [9, 0xffff_fff9, 0x5abc_def1]),
        ([5, 0], [0, 0, 0x9abc_def1]),
        ([40, 3], [0, 0, 0x9abc_def1]),
    ] {
        assert_eq!(run(&shader, &[vec![field[0], field[1], 0]])[0], expected, "{field:?}");
    }
}

#[test]
fn each_level_of_an_index_is_clamped_by_itself() {
    let shader = testing::wgsl(
        "struct Row { cells: array<u32, 3>, guard: u32 }
        struct Table { wild: i32, rows: array<Row> }
        @group(0) @binding(0) var<storage, read_write> t: Table;
        @compute @workgroup_size(1) fn main() {
            t.rows[0].cells[t.wild] = 1u;
            t.rows[t.wild].cells[0] = arrayLength(&t.rows);
            t.rows[7].cells[1] = 3u;
        }",
    );
    let start = [&[u32::MAX][..], &[0; 10]].concat();
    assert_eq!(run(&shader, &[start])[0], [u32::MAX, 0, 0, 1, 0, 2, 3, 0, 0, 0, 0]);
}

#[test]
fn locals_start_as_zeros_and_pointers_cross_calls() {
    let shader = testing::wgsl(
        "@group(0) @binding(0) var<storage, read_write> d: array<u32, 2>;
        var<private> seen: array<bool, 3>;
        fn bump(p: ptr<function, array<u32, 500>>) { p[d[0]] += 5u; }
        @compute @workgroup_size(1) fn main() {
            for (var turn = 0; turn < 2; turn++) {
                var large: array<u32, 500>;
                bump(&large);
                d[1] += large[499] + large[0] + u32(seen[d[0]]);
                seen[2] = true;
            }
        }",
    );
    assert_eq!(run(&shader, &[vec![499, 0]])[0], [499, 11]);
}

#[test]
fn signedness_comes_from_the_opcode() {
    for (op, expected) in [("SMod", 2), ("SRem", -1), ("UMod", 0), ("SDiv", -2), ("ShiftRightArithmetic", -1)]
    {
        let body = format!("%r = Op{op} %u %x %three\n OpStore %first %r\n OpReturn");
        let Some(module) = testing::assemble(&assembly("", "%three = OpConstant %u 3", &body), "vulkan1.0")
        else {
            return;
        };
        assert_eq!(run(&testing::spirv(&module), &[vec![-7_i32 as u32]])[0], [expected as u32], "{op}");
    }
}

#[test]
fn only_unordered_comparisons_hold_for_nan() {
    for relation in ["Equal", "NotEqual", "LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual"] {
        for order in ["Ord", "Unord"] {
            let body = format!(
                "%y = OpBitcast %f %x\n %c = OpF{order}{relation} %bool %y %two
                %r = OpSelect %u %c %one %zero\n OpStore %first %r\n OpReturn"
            );
            let Some(module) = testing::assemble(&assembly("", "%two = OpConstant %f 2", &body), "vulkan1.0")
            else {
                return;
            };
            let results = [1.0, 2.0, 3.0, f32::NAN]
                .map(|x| run(&testing::spirv(&module), &[vec![x.to_bits()]])[0] == [1]);
            let (differs, has) = (relation == "NotEqual", |word| relation.contains(word));
            assert_eq!(
                results,
                [
                    has("Less") || differs,
                    has("Equal") && !differs,
                    has("Greater") || differs,
                    order == "Unord"
                ]
            );
        }
    }
}
