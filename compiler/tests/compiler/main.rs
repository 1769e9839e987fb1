//! The compiler, through its public API.

mod corpus;
mod errors;
mod malformed;
mod options;
mod reflection;
mod tools;
mod vulkan;

use kernlet_compiler::{Compiled, FormKind, Options, Source, compile};
use rspirv::binary::Disassemble;

/// Options for the one form that these tests look at.
fn for_vulkan() -> Options {
    Options::new().forms(&[FormKind::Spirv])
}

#[track_caller]
fn compiled<'a>(source: impl Into<Source<'a>>) -> Compiled {
    compile(source, &for_vulkan()).unwrap()
}

/// The kernel's Vulkan form, as text.
fn listing(kernel: &Compiled) -> String {
    rspirv::dr::load_bytes(kernel.form(FormKind::Spirv).unwrap().bytes).unwrap().disassemble()
}

/// Asserts that compiling fails with a report that has every one of `words`.
#[track_caller]
fn assert_refused<'a>(source: impl Into<Source<'a>>, options: &Options, words: &[&str]) {
    let report = compile(source, options).unwrap_err().to_string();
    assert!(words.iter().all(|word| report.contains(word)), "{words:?} are not all in: {report}");
}

/// A WGSL kernel with these declarations and this body, and a buffer `data` of `u32`. The body is line 4.
fn wgsl(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}\n@group(0) @binding(0) var<storage, read_write> data: array<u32>;\n\
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32) {{\n{body}\n}}"
    )
}

/// The same in GLSL, as SPIR-V.
fn glsl(declarations: &str, body: &str, arguments: &[&str]) -> Option<Source<'static>> {
    let text = format!(
        "#version 450\n{declarations}\nlayout(local_size_x = 64) in;\n\
         layout(binding = 0) buffer Data {{ uint data[]; }};\n\
         void main() {{ uint t = gl_LocalInvocationIndex;\n{body}\n}}"
    );
    tools::glsl(&text, arguments).map(Source::spirv)
}
