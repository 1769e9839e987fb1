//! Overrides and specialisation constants, and arithmetic on them.

use kernlet::compiler::Options;
use rspirv::spirv::Op;

use crate::form::{INVOCATIONS, glsl_main};
use crate::run::Forms;

#[test]
fn every_operation_on_specialisation_constants_is_folded() {
    type Operation = (&'static str, fn(u32, u32) -> u32);
    fn remainder(a: u32, b: u32) -> i32 {
        (a as i32).checked_rem(b as i32).unwrap_or(0)
    }
    let operations: &[Operation] = &[
        ("%u32 IAdd %a %b", u32::wrapping_add),
        ("%u32 ISub %a %b", u32::wrapping_sub),
        ("%u32 IMul %a %b", u32::wrapping_mul),
        ("%u32 UDiv %a %b", |a, b| a.checked_div(b).unwrap_or(a)),
        ("%u32 SDiv %a %b", |a, b| (a as i32).checked_div(b as i32).map_or(a, |q| q as u32)),
        ("%u32 UMod %a %b", |a, b| a.checked_rem(b).unwrap_or(0)),
        ("%u32 SRem %a %b", |a, b| remainder(a, b) as u32),
        ("%u32 SMod %a %b", |a, b| remainder((remainder(a, b) as u32).wrapping_add(b), b) as u32),
        ("%u32 SNegate %a", |a, _| a.wrapping_neg()),
        ("%u32 Not %a", |a, _| !a),
        ("%u32 ShiftLeftLogical %a %b", u32::wrapping_shl),
        ("%u32 ShiftRightLogical %a %b", u32::wrapping_shr),
        ("%u32 ShiftRightArithmetic %a %b", |a, b| (a as i32).wrapping_shr(b) as u32),
        ("%u32 BitwiseAnd %a %b", |a, b| a & b),
        ("%u32 BitwiseOr %a %b", |a, b| a | b),
        ("%u32 BitwiseXor %a %b", |a, b| a ^ b),
        ("%u32 CompositeExtract %shuffled 0", |_, b| b),
        ("%u32 CompositeExtract %shuffled 1", |_, _| 7),
        ("%u32 CompositeExtract %doubled 2", |_, b| b.wrapping_mul(2)),
        ("%bool IEqual %a %b", |a, b| (a == b).into()),
        ("%bool INotEqual %a %b", |a, b| (a != b).into()),
        ("%bool ULessThan %a %b", |a, b| (a < b).into()),
        ("%bool SLessThan %a %b", |a, b| ((a as i32) < b as i32).into()),
        ("%bool UGreaterThan %a %b", |a, b| (a > b).into()),
        ("%bool SGreaterThan %a %b", |a, b| (a as i32 > b as i32).into()),
        ("%bool ULessThanEqual %a %b", |a, b| (a <= b).into()),
        ("%bool SLessThanEqual %a %b", |a, b| (a as i32 <= b as i32).into()),
        ("%bool UGreaterThanEqual %a %b", |a, b| (a >= b).into()),
        ("%bool SGreaterThanEqual %a %b", |a, b| (a as i32 >= b as i32).into()),
        ("%bool LogicalAnd %p %q", |a, b| (a > 9 && b > 9).into()),
        ("%bool LogicalOr %p %q", |a, b| (a > 9 || b > 9).into()),
        ("%bool LogicalEqual %p %q", |a, b| ((a > 9) == (b > 9)).into()),
        ("%bool LogicalNotEqual %p %q", |a, b| ((a > 9) != (b > 9)).into()),
        ("%bool LogicalNot %p", |a, _| (a <= 9).into()),
    ];
    let mut globals = String::from(
        "%a = OpSpecConstant %u32 1
        %b = OpSpecConstant %u32 1
        %p = OpSpecConstantTrue %bool
        %q = OpSpecConstantFalse %bool
        %vector = OpSpecConstantComposite %u32x3 %a %n2 %b
        %inserted = OpSpecConstantOp %u32x3 CompositeInsert %n7 %vector 1
        %shuffled = OpSpecConstantOp %u32x3 VectorShuffle %vector %inserted 2 4 0
        %doubled = OpSpecConstantOp %u32x3 IAdd %vector %vector\n",
    );
    let mut body = String::from("%chosen0 = OpCopyObject %u32 %n0\n");
    for (k, (operation, _)) in operations.iter().enumerate() {
        globals += &format!("%k{k} = OpConstant %u32 {k}\n%value{k} = OpSpecConstantOp {operation}\n");
        globals += &match operation.starts_with("%bool") {
            true => format!("%word{k} = OpSpecConstantOp %u32 Select %value{k} %n1 %n0\n"),
            false => format!("%word{k} = OpSpecConstantOp %u32 IAdd %value{k} %n0\n"),
        };
        body += &format!(
            "%is{k} = OpIEqual %bool %i %k{k}\n%chosen{} = OpSelect %u32 %is{k} %word{k} %chosen{k}\n",
            k + 1
        );
    }
    body += &format!("%result = OpCopyObject %u32 %chosen{}", operations.len());
    let ids =
        "OpDecorate %a SpecId 0\nOpDecorate %b SpecId 1\nOpDecorate %p SpecId 2\nOpDecorate %q SpecId 3";
    assert!(operations.len() <= INVOCATIONS as usize);
    let mut forms = Forms::assembly_main(ids, &globals, &body, "1.3");
    for (a, b) in [(-100i32 as u32, 7), (45, -7i32 as u32), (5, 5), (77, 0), (1 << 31, u32::MAX)] {
        forms = forms.with(Options::new().set(0, a).set(1, b).set(2, a > 9).set(3, b > 9));
        forms.expect_each(|i| operations.get(i as usize).map_or(0, |(_, reference)| reference(a, b)));
    }
}

#[test]
fn specialisation_sizes_arrays_and_keeps_the_defaults_it_is_not_given() {
    let source = glsl_main(
        "layout(constant_id = 4) const int LENGTH = 2;
        layout(constant_id = 5) const float SCALE = 1.5;
        layout(constant_id = 9) const uint BIAS = 1000;
        shared uint cells[LENGTH * 2 + 1];",
        "uint local[LENGTH];
        for (int k = 0; k < LENGTH; k++) local[k] = k * k;
        if (gl_LocalInvocationIndex < cells.length()) cells[gl_LocalInvocationIndex] = local[gl_LocalInvocationIndex % LENGTH];
        barrier();
        sink[i] = uint(float(cells[i % cells.length()]) * SCALE) + BIAS;",
    );
    Forms::glsl_of_every_version(&source)
        .containing(&[Op::SpecConstantOp])
        .with(Options::new().set(4, 5).set("SCALE", 2.25))
        .expect_each(|i| (i % 11 % 5).pow(2) * 9 / 4 + 1000);
}

#[test]
fn specialisation_sets_the_workgroup_size() {
    let source = "#version 450
        layout(local_size_x_id = 0, local_size_y = 2) in;
        layout(binding = 0) buffer Sink { uint sink[]; };
        void main() { sink[gl_LocalInvocationIndex] = gl_LocalInvocationID.x * 10 + gl_LocalInvocationID.y; }";
    let forms = Forms::glsl_of_every_version(source).with(Options::new().set(0, 3));
    forms.groups(1).expect(&[], &[0, 10, 20, 1, 11, 21, 0]);
}

#[test]
fn overrides_follow_those_they_are_defined_by() {
    Forms::wgsl_main(
        "override width: u32;
        @id(3) override flip = false;
        override area = width * width + 1u;
        override gain = f32(width) / 4.0;
        var<private> start: u32 = area * 2u;",
        "sink[i] = select(i, area - i, flip) + start * 1000u + u32(gain * 100.0) * 1000000u;",
    )
    .with(Options::new().set("width", 7).set(3, true))
    .expect_each(|i| 50 - i + 100_000 + 175_000_000);
}
