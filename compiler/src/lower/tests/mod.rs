//! Lowering and the passes, run on a small reference machine. Float functions are tested on the backends.
//!
//! `KERNLET_PROGRAMS=1000` runs more random kernels.

mod machine;
mod passes;
mod random;
mod refusals;
mod semantics;

use super::{Options, lower};
use crate::ir::Arithmetic;
use crate::shader::Shader;

const FLOAT: Options = Options::new(Arithmetic::Float, true);
const FIXED: Options = Options::new(Arithmetic::Fixed, true);
const UNOPTIMISED: Options = Options::new(Arithmetic::Float, false);

/// The bindings after one workgroup, which must be the same with and without optimisation.
fn run(shader: &Shader, bindings: &[Vec<u32>]) -> Vec<Vec<u32>> {
    let [plain, optimised] =
        [UNOPTIMISED, FLOAT].map(|options| machine::run(&lower(shader, options).unwrap(), bindings));
    assert_eq!(optimised, plain);
    plain
}

/// A module whose `main` has this body, after these declarations.
fn assembly(annotations: &str, declarations: &str, body: &str) -> String {
    format!(
        "OpCapability Shader
        %glsl = OpExtInstImport \"GLSL.std.450\"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %Words ArrayStride 4
        OpMemberDecorate %Block 0 Offset 0
        OpDecorate %Block BufferBlock
        OpDecorate %data DescriptorSet 0
        OpDecorate %data Binding 0
        {annotations}
        %void = OpTypeVoid
        %Main = OpTypeFunction %void
        %bool = OpTypeBool
        %u = OpTypeInt 32 0
        %f = OpTypeFloat 32
        %zero = OpConstant %u 0
        %one = OpConstant %u 1
        %Words = OpTypeRuntimeArray %u
        %Block = OpTypeStruct %Words
        %PBlock = OpTypePointer Uniform %Block
        %PWord = OpTypePointer Uniform %u
        %data = OpVariable %PBlock Uniform
        {declarations}
        %main = OpFunction %void None %Main
        %entry = OpLabel
        %first = OpAccessChain %PWord %data %zero %zero
        %x = OpLoad %u %first
        {body}
        OpFunctionEnd"
    )
}
