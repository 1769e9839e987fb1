//! What is lowered, and what is refused by name.

use rspirv::spirv::GlslStd450Op as Glsl;

use super::{FIXED, UNOPTIMISED, assembly};
use crate::ir::{Def, Type};
use crate::lower::lower;
use crate::{FormKind, Options, Source, compile, testing};

/// The error for the GLES form, from a compiler that has its own stack.
fn refusal<'a>(source: impl Into<Source<'a>>) -> crate::Error {
    compile(source, &Options::new().forms(&[FormKind::Glsl])).map(drop).unwrap_err()
}

fn main_with(declarations: &str, body: &str) -> String {
    format!(
        "{declarations} @group(0) @binding(0) var<storage, read_write> d: array<u32>;
        @compute @workgroup_size(1) fn main() {{\n{body} }}"
    )
}

/// A result type and operands for each instruction that compute shaders without doubles may use.
fn signature(op: Glsl, operands: usize) -> Option<(&'static str, String)> {
    use Glsl::*;
    let all = |operand: &str| format!(" {operand}").repeat(operands);
    Some(match op {
        IMix | PackDouble2x32 | UnpackDouble2x32 => return None,
        InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset => return None,
        SAbs | SSign | UMin | UMax | SMin | SMax | UClamp | SClamp | FindILsb | FindSMsb | FindUMsb => {
            ("%u", all("%x"))
        }
        Length | Distance => ("%f", all("%y3")),
        Determinant => ("%f", all("%m")),
        MatrixInverse => ("%mat", all("%m")),
        Refract => ("%f3", "%y3 %y3 %y".into()),
        Modf => ("%f", "%y %floatVariable".into()),
        Frexp => ("%f", "%y %first".into()),
        ModfStruct => ("%TwoFloats", all("%y")),
        FrexpStruct => ("%FloatWord", all("%y")),
        Ldexp => ("%f", "%y %x".into()),
        PackSnorm4x8 | PackUnorm4x8 => ("%u", all("%y4")),
        PackSnorm2x16 | PackUnorm2x16 | PackHalf2x16 => ("%u", all("%y2")),
        UnpackSnorm4x8 | UnpackUnorm4x8 => ("%f4", all("%x")),
        UnpackSnorm2x16 | UnpackUnorm2x16 | UnpackHalf2x16 => ("%f2", all("%x")),
        _ => ("%f3", all("%y3")),
    })
}

#[test]
fn all_75_extended_instructions_lower_with_constants_that_fit_every_split() {
    let declarations = "%f2 = OpTypeVector %f 2\n %f3 = OpTypeVector %f 3\n %f4 = OpTypeVector %f 4
        %mat = OpTypeMatrix %f3 3\n %TwoFloats = OpTypeStruct %f %f\n %FloatWord = OpTypeStruct %f %u
        %PFloat = OpTypePointer Private %f\n %floatVariable = OpVariable %PFloat Private";
    let mut body =
        "%y = OpBitcast %f %x\n %y2 = OpCompositeConstruct %f2 %y %y\n %y3 = OpCompositeConstruct %f3 %y2 %y
        %y4 = OpCompositeConstruct %f4 %y3 %y\n %m = OpCompositeConstruct %mat %y3 %y3 %y3\n"
            .to_owned();
    for grammar in rspirv::grammar::GLSL_STD_450_INSTRUCTION_TABLE.iter() {
        let op = (1..).map_while(Glsl::from_u32).find(|op| format!("{op:?}") == grammar.opname).unwrap();
        if let Some((ty, operands)) = signature(op, grammar.operands.len()) {
            body += &format!("%r{op:?} = OpExtInst {ty} %glsl {op:?} {operands}\n");
        }
    }
    assert_eq!(body.matches("OpExtInst").count(), 75);
    let Some(module) = testing::assemble(&assembly("", declarations, &(body + "OpReturn")), "vulkan1.0")
    else {
        return;
    };
    let shader = testing::spirv(&module);
    lower(&shader, UNOPTIMISED).unwrap();
    for info in lower(&shader, crate::lower::Options { optimise: false, ..FIXED }).unwrap().values {
        if let (Type::Float, Def::Const(bits)) = (info.ty, info.def) {
            assert!(f32::from_bits(bits).abs() < 128.0, "{}", f32::from_bits(bits));
        }
    }
}

#[test]
fn what_only_vulkan_runs_is_refused_by_name_and_line() {
    for (globals, body, name) in [
        ("enable wgpu_f64;", "d[0] = u32(sqrt(f64(d[1])));", "64-bit"),
        ("var<workgroup> w: atomic<u64>;", "atomicMax(&w, u64(d[0]));", "OpAtomicUMax"),
    ] {
        let error = refusal(&*main_with(globals, body));
        assert!(error.message().contains(name) && error.location().is_some(), "{error}");
        assert!(error.to_string().contains(body), "{error}");
    }
}

#[test]
fn nesting_stops_at_the_limit() {
    let level =
        |n| format!("OpSelectionMerge %m{n} None\n OpBranchConditional %c %t{n} %m{n}\n %t{n} = OpLabel\n");
    let unwind = |n| format!("OpBranch %m{n}\n %m{n} = OpLabel\n");
    let body: String = (0..1300).map(level).chain((0..1300).rev().map(unwind)).collect();
    let text = assembly("", "", &format!("%c = OpIEqual %bool %x %one\n {body} OpReturn"));
    let Some(module) = testing::assemble(&text, "vulkan1.0") else { return };
    assert!(refusal(Source::spirv(&module)).message().contains("nest deeper than the limit"));
}

#[test]
fn unstructured_branches_are_an_error() {
    let back = "OpBranch %a\n %a = OpLabel\n OpBranch %a";
    let joined = "%c = OpIEqual %bool %x %one\n OpBranchConditional %c %a %b
        %a = OpLabel\n OpBranch %b\n %b = OpLabel\n OpReturn";
    for body in [back, joined] {
        let Some(module) = testing::assemble(&assembly("", "", body), "vulkan1.0") else { return };
        assert!(refusal(Source::spirv(&module)).message().contains("not structured"));
    }
}
