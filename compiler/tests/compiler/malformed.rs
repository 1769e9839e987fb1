//! Damaged SPIR-V is an error, never a panic.

use kernlet_compiler::Source;

use crate::{assert_refused, corpus, for_vulkan, tools};

#[test]
fn every_truncation_is_an_error() {
    let Some(module) = tools::assemble(corpus::ASSEMBLY, "vulkan1.3") else { return };
    for len in 0..module.len() {
        assert_refused(Source::spirv(&module[..len]), &for_vulkan(), &[]);
    }
}

#[test]
fn each_kind_of_fault_is_named() {
    for (sound, faulty, cause) in [
        ("OpLoad %u32 %first", "OpLoad %u32 %missing", "OpLoad cannot use"),
        ("OpLoad %u32 %first", "OpLoad %u32 %by_wide", "OpLoad cannot use"),
        ("OpLoad %u32 %first", "OpLoad %pair %first", "OpLoad"),
        ("OpUConvert %u64 %x", "OpUConvert %u64 %u32", "OpUConvert cannot use"),
        ("%data %zero", "%data %one", "OpAccessChain"),
        ("OpTypeVector %u32 2", "OpTypeVector %u32 7", "OpTypeVector"),
        ("OpDecorate %words ArrayStride 4", "", "no valid layout"),
        ("ArrayStride 4", "ArrayStride 2", "no valid layout"),
        ("ArrayStride 4", "ArrayStride 6", "misaligned"),
        ("OpDecorate %block Block", "", "not decorated as a block"),
        ("OpDecorate %data Binding 0", "", "no binding number"),
        ("OpExecutionModeId %main LocalSizeId %size %one %one", "", "workgroup size is missing"),
        ("%part %part 3 0", "%part %part 4 0", "OpSpecConstantOp"),
        ("OpReturn\n", "%again = OpFunctionCall %void %main\nOpReturn\n", "recursion"),
        ("OpReturn\n", "OpBranch %start\n", "out of place"),
        ("OpCopyObject %words_pointer %array", "OpUndef %words_pointer", "variable pointers"),
    ] {
        assert!(corpus::ASSEMBLY.contains(sound));
        let Some(module) = tools::assemble(&corpus::ASSEMBLY.replace(sound, faulty), "vulkan1.3") else {
            return;
        };
        assert_refused(Source::spirv(module), &for_vulkan(), &[cause]);
    }
}
