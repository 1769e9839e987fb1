//! Runs the body of a kernel under the checker, in batches of several widths.
//!
//! A kernel has two workgroups of 32. `x` holds 0 to 63, `y` 64 zeros and `n` 64 atomic zeros; `tile` is 32 floats
//! of workgroup memory, and `tally` an atomic there. `i` is the global id, `l` the local one and `g` the workgroup.

use std::any::Any;
use std::process::Command;

use kernlet::check::{Checker, Finding, Problem, Report, Site};
use kernlet::compiler::{self, FormKind, Source};
use kernlet::soft::check::Check;
use kernlet::soft::fixed::Format;
use kernlet::soft::watch::Watched;
use kernlet::{Args, BackendKind, Device, DeviceError, Grid, Kernel, Named, Options};

pub(crate) fn wgsl(body: &str) -> Source<'static> {
    wgsl_with("", body)
}

/// The body starts on line 2.
pub(crate) fn wgsl_with(globals: &str, body: &str) -> Source<'static> {
    Source::wgsl(format!(
        "enable f16; @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {{ \
             let i = id.x; let l = i % 32; let g = i / 32;
{body}
}}
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> n: array<atomic<u32>>;
var<workgroup> tile: array<f32, 32>;
var<workgroup> tally: atomic<u32>;
{globals}"
    ))
}

pub(crate) fn glsl(body: &str) -> Option<Source<'static>> {
    glsl_with("", body, &["-g"])
}

pub(crate) fn glsl_with(globals: &str, body: &str, flags: &[&str]) -> Option<Source<'static>> {
    let text = format!(
        "#version 450
#extension GL_EXT_shader_8bit_storage : enable
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X {{ float x[]; }};
layout(binding = 1) coherent buffer Y {{ float y[]; }};
layout(binding = 2) buffer N {{ uint n[]; }};
shared float tile[32];
shared uint tally;
{globals}
void main() {{
uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x, g = gl_WorkGroupID.x;
{body}
}}"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.comp"), text).unwrap();
    let mut command = Command::new("glslangValidator");
    command.args(["-V", "kernel.comp", "-o", "kernel.spv"]).args(flags).current_dir(&folder);
    let output =
        command.output().map_err(|_| crate::common::skip("tools", "glslangValidator is missing")).ok()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    Some(Source::spirv(std::fs::read(folder.path().join("kernel.spv")).unwrap()))
}

pub(crate) fn options(kind: BackendKind) -> Options {
    let mut options = Options::default();
    (options.backend, options.pool) = (Some(kind), 1 << 20);
    options
}

pub(crate) fn arguments(device: &Device) -> impl Args + use<> {
    let x = device.tensor_from(&(0..64).map(|n| n as f32).collect::<Vec<_>>()).unwrap();
    let (y, n) = (device.tensor::<f32>([64]).unwrap(), device.tensor::<u32>([64]).unwrap());
    (Named("x", x), Named("y", y), Named("n", n))
}

fn dispatch(device: &Device, kernel: Kernel) {
    device.run(kernel, arguments(device), Grid::groups(2)).unwrap();
}

pub(crate) fn check_once(kind: BackendKind, source: &Source<'_>) -> Report {
    let checker = Checker::open_with(&options(kind)).unwrap();
    dispatch(&checker, checker.compile_with(source, &compiler::Options::new()).unwrap());
    checker.report().unwrap()
}

/// The report of a checked device, which those of batches of one lane and of a few must equal.
#[track_caller]
pub(crate) fn check_on(kind: BackendKind, source: &Source<'_>) -> Report {
    let report = check_once(kind, source);
    let form = if kind == BackendKind::Fixed { FormKind::FixedBytecode } else { FormKind::Bytecode };
    let compiled = compiler::compile(source, &compiler::Options::new().forms(&[form]).debug(true)).unwrap();
    let mut soft = kernlet::soft::Options::new();
    (soft.scratch, soft.slice) = (4, 300);
    for _ in 0..5 {
        let backend =
            Watched::new((kind == BackendKind::Fixed).then_some(Format::Q16_16), 1 << 12, soft).unwrap();
        backend.watchers(|all| all.push(Box::<Check>::default()));
        let device = Device::new(backend, &options(kind)).unwrap();
        match device.load(&compiled.package()) {
            Err(DeviceError::KernelOverLimit { value, .. }) => soft.scratch = value as usize,
            kernel => {
                dispatch(&device, kernel.unwrap());
                _ = device.finish();
                let narrow = device.backend().downcast::<Watched>().unwrap().watchers(|all| {
                    (all[0].as_mut() as &mut dyn Any).downcast_mut::<Check>().unwrap().take_report()
                });
                assert_eq!(narrow, report, "with {} bytes of scratch", soft.scratch);
                soft.scratch += soft.scratch / 2;
            }
        }
    }
    report
}

#[track_caller]
pub(crate) fn check(source: &Source<'_>) -> Report {
    check_on(BackendKind::Soft, source)
}

/// The comment on a site's line.
fn mark(site: &Site) -> &str {
    site.text.as_deref().and_then(|text| text.split_once("// ")).map_or("?", |(_, mark)| mark.trim())
}

/// Severity, kind, variable, and the comment on each line.
pub(crate) fn outline(report: &Report) -> Vec<String> {
    let outline = |Finding { severity, problem, variable, site, .. }: &Finding| {
        let marks = match problem {
            Problem::Race { accesses, .. } => {
                format!("{} {}", mark(&accesses[0].site), mark(&accesses[1].site))
            }
            _ => mark(site).into(),
        };
        format!("{severity} {} {} {marks}", problem.kind(), variable.as_deref().unwrap_or("-"))
    };
    report.findings.iter().map(outline).collect()
}

/// Expects these outlines of a body in WGSL and, with its words respelt, in GLSL. Gives the reports.
#[track_caller]
pub(crate) fn both_on(kind: BackendKind, body: &str, expected: &[&str]) -> Vec<Report> {
    let words = [
        ("workgroupBarrier()", "barrier()"),
        ("storageBarrier()", "memoryBarrierBuffer(); barrier()"),
        ("f32(", "float("),
        ("u32(", "uint("),
        ("&", ""),
        ("var k", "uint k"),
        ("var v", "float v"),
    ];
    let respelt = words.iter().fold(body.to_owned(), |text, (from, to)| text.replace(from, to));
    let mut reports = Vec::new();
    for source in [Some(wgsl(body)), glsl(&respelt)].iter().flatten() {
        reports.push(expect_on(kind, source, expected));
    }
    reports
}

#[track_caller]
pub(crate) fn both(body: &str, expected: &[&str]) -> Vec<Report> {
    both_on(BackendKind::Soft, body, expected)
}

#[track_caller]
pub(crate) fn expect_on(kind: BackendKind, source: &Source<'_>, expected: &[&str]) -> Report {
    let report = check_on(kind, source);
    assert_eq!(outline(&report), expected, "\n{report}");
    report
}

#[track_caller]
pub(crate) fn expect(source: &Source<'_>, expected: &[&str]) -> Report {
    expect_on(BackendKind::Soft, source, expected)
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    words.iter().for_each(|word| assert!(text.contains(word), "`{word}` is not in:\n{text}"));
}
