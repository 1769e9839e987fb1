//! Turns a test's source into kernels: as WGSL, or through the Khronos tools.

use std::io::ErrorKind;
use std::process::Command;

use kernlet::compiler::Source;
use rspirv::spirv::Op;

use crate::common::skip;

/// The invocations that run `*_main` kernels, in two workgroups. Neither is a whole number of SIMD lanes.
pub const INVOCATIONS: u32 = 2 * 22;

/// One kernel, and how it was made.
#[derive(Clone)]
pub struct Form {
    pub label: String,
    pub source: Source<'static>,
    /// Empty for WGSL.
    spirv: Vec<u8>,
    environment: &'static str,
}

/// Runs a tool on `input`, and returns the file that it writes if it is given `-o`.
fn tool(name: &str, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.comp"), input).unwrap();
    match Command::new(name).current_dir(&folder).args(arguments).arg("in.comp").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            skip("tools", &format!("{name} is not installed"));
            None
        }
        output => {
            let output = output.unwrap();
            let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{name}: {said}");
            Some(std::fs::read(folder.path().join("out")).unwrap_or_default())
        }
    }
}

impl Form {
    pub fn wgsl(text: &str) -> Self {
        Self {
            label: "WGSL".into(),
            source: Source::wgsl(text.to_owned()),
            spirv: Vec::new(),
            environment: "",
        }
    }

    /// Every module is validated, since a driver may do anything with one that is not valid.
    fn validated(label: String, spirv: Vec<u8>, version: &str) -> Option<Self> {
        let environment = match version {
            "1.0" => "vulkan1.0",
            "1.1" | "1.2" | "1.3" => "vulkan1.1",
            "1.4" | "1.5" => "vulkan1.2",
            _ => "vulkan1.3",
        };
        tool("spirv-val", &["--target-env", environment], &spirv)?;
        Some(Self { label, source: Source::spirv(spirv.clone()), spirv, environment })
    }

    /// GLSL, compiled to a version of SPIR-V.
    pub fn glsl(text: &str, version: &str) -> Option<Self> {
        let arguments = ["-V", "--target-env", &format!("spirv{version}"), "-o", "out"];
        let spirv = tool("glslangValidator", &arguments, text.as_bytes())?;
        Self::validated(format!("GLSL as SPIR-V {version}"), spirv, version)
    }

    pub fn assembly(text: &str, version: &str) -> Option<Self> {
        let spirv =
            tool("spirv-as", &["--target-env", &format!("spv{version}"), "-o", "out"], text.as_bytes())?;
        Self::validated(format!("SPIR-V {version} assembly"), spirv, version)
    }

    pub fn contains(&self, opcode: Op) -> bool {
        const HEADER_WORDS: usize = 5;
        let words: Vec<_> = self.spirv.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let next = |&at: &usize| Some(at + (words[at] >> 16) as usize).filter(|&next| next < words.len());
        std::iter::successors(Some(HEADER_WORDS), next).any(|at| words[at] & 0xffff == opcode as u32)
    }

    /// The same module after `spirv-opt -O`.
    pub fn optimised(&self) -> Option<Self> {
        let arguments = ["-O", &format!("--target-env={}", self.environment), "-o", "out"];
        let spirv = tool("spirv-opt", &arguments, &self.spirv)?;
        Self::validated(format!("{}, optimised", self.label), spirv, &format!("1.{}", self.spirv[5]))
    }
}

/// A WGSL kernel around `body`, where invocation `i` writes `sink[i]`.
pub fn wgsl_main(globals: &str, body: &str) -> String {
    format!(
        "{globals}
        @group(0) @binding(7) var<storage, read_write> sink: array<u32>;
        @compute @workgroup_size({}) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {body} }}",
        INVOCATIONS / 2
    )
}

/// A GLSL kernel around `body`, where invocation `i` writes `sink[i]`.
pub fn glsl_main(globals: &str, body: &str) -> String {
    format!(
        "#version 450
        layout(local_size_x = {}) in;
        {globals}
        layout(binding = 7) buffer Sink {{ uint sink[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}",
        INVOCATIONS / 2
    )
}

/// A SPIR-V kernel around `body`, which continues the block `%start` and defines `%result`.
/// Invocation `%i` stores that at `%slot`.
pub fn assembly_main(decorations: &str, globals: &str, body: &str, version: &str) -> String {
    let numbers: String = (0..=8).map(|n| format!("%n{n} = OpConstant %u32 {n}\n")).collect();
    format!(
        "OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" %id {}
        OpExecutionMode %main LocalSize {} 1 1
        {decorations}
        OpDecorate %id BuiltIn GlobalInvocationId
        OpDecorate %words ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %sink DescriptorSet 0
        OpDecorate %sink Binding 7
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %bool = OpTypeBool
        %u32 = OpTypeInt 32 0
        %u32x3 = OpTypeVector %u32 3
        %words = OpTypeRuntimeArray %u32
        %block = OpTypeStruct %words
        %block_pointer = OpTypePointer StorageBuffer %block
        %word_pointer = OpTypePointer StorageBuffer %u32
        %id_pointer = OpTypePointer Input %u32x3
        %id = OpVariable %id_pointer Input
        %sink = OpVariable %block_pointer StorageBuffer
        {numbers}{globals}
        %main = OpFunction %void None %signature
        %start = OpLabel
        %position = OpLoad %u32x3 %id
        %i = OpCompositeExtract %u32 %position 0
        %slot = OpAccessChain %word_pointer %sink %n0 %i
        {body}
        OpStore %slot %result
        OpReturn
        OpFunctionEnd",
        // From 1.4 on, the interface lists every global.
        if version >= "1.4" { "%sink" } else { "" },
        INVOCATIONS / 2
    )
}
