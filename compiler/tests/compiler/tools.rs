//! Runs glslang and the SPIR-V tools. Each function gives `None` if its tool is missing.

use std::io::{ErrorKind, Write};
use std::process::Command;

/// Runs `tool` on a file with this `input`, and returns what it wrote, or what it printed if it failed.
pub(crate) fn run(
    tool: &str,
    arguments: &[&str],
    file: &str,
    input: &[u8],
) -> Option<Result<Vec<u8>, String>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), input).unwrap();
    let output = match Command::new(tool).args(arguments).arg(file).current_dir(&folder).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let required = std::env::var("KERNLET_REQUIRE").is_ok_and(|words| words.contains("tools"));
            assert!(!required, "{tool} is required, but is not installed");
            // Written past the test harness, which would hide it.
            let _ = writeln!(std::io::stderr(), "SKIPPED: {tool} is not installed");
            return None;
        }
        output => output.unwrap(),
    };
    Some(match output.status.success() {
        true => Ok(std::fs::read(folder.path().join("out")).unwrap_or(output.stdout)),
        false => Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()),
    })
}

fn make(tool: &str, arguments: &[&str], file: &str, input: &[u8]) -> Option<Vec<u8>> {
    let made = run(tool, &[arguments, &["-o", "out"]].concat(), file, input)?;
    Some(made.unwrap_or_else(|printed| panic!("{tool} failed: {printed}")))
}

/// Compiles a GLSL compute shader to SPIR-V.
pub(crate) fn glsl(text: &str, arguments: &[&str]) -> Option<Vec<u8>> {
    make("glslangValidator", &[&["-V"], arguments].concat(), "kernel.comp", text.as_bytes())
}

/// Assembles SPIR-V for a target such as `vulkan1.0`.
pub(crate) fn assemble(text: &str, target: &str) -> Option<Vec<u8>> {
    make("spirv-as", &["--target-env", target], "kernel.spvasm", text.as_bytes())
}

/// Runs `spirv-opt -O`.
pub(crate) fn optimise(module: &[u8]) -> Option<Vec<u8>> {
    make("spirv-opt", &["-O"], "kernel.spv", module)
}
