//! Stray indices, divergent barriers and undefined values, and how findings are shown.

use kernlet::check::{Checker, Problem};
use kernlet::compiler::{self, Source};
use kernlet::{BackendKind, DeviceError, Error, Grid};

use crate::harness::*;

#[test]
fn a_stray_index_is_reported_once_with_its_length() {
    for report in both("y[i] = x[i + 2]; // a", &["error out_of_bounds x a"]) {
        let finding = &report.findings[0];
        assert!(matches!(finding.problem, Problem::OutOfBounds { index: 64, length: 64, .. }));
        let who = finding.invocation;
        assert_eq!((who.global[0], who.local[0], who.workgroup[0], finding.count), (62, 30, 1, 2));
    }
    // The clamped writes meet on the last element, and that is not a second finding.
    both("y[i * 2] = x[i]; // a", &["error out_of_bounds y a"]);
    assert_says(&both("y[i] = x[i - 1]; // a", &["error out_of_bounds x a"])[0], &["index 4294967295 (-1)"]);
    both("tile[l + 1] = 1.0; // a", &["error out_of_bounds tile a"]);
    both("if (i < 60) { y[i] = x[i + 4]; }", &[]);
}

#[test]
fn each_level_of_an_index_has_its_own_bound() {
    let nested = wgsl("var grid: array<array<f32, 3>, 4>; y[i] = grid[0][l % 4]; // a");
    assert_says(
        expect(&nested, &["error out_of_bounds grid a"]),
        &["index 3 is out of bounds for length 3 of `grid`"],
    );
    let component = wgsl("let v = vec3(x[i], 1, 2); y[i] = v[l % 4]; // a");
    assert_says(expect(&component, &["error out_of_bounds - a"]), &["index 3 is out of bounds for length 3"]);
    let local = glsl("float a[4] = float[](1, 2, 3, 4); y[i] = a[l % 5]; // a");
    local.inspect(|source| _ = expect(source, &["error out_of_bounds a a"]));
}

#[test]
fn a_barrier_that_only_some_reach_names_one_of_each() {
    let early = "if (i >= 40) { return; }\n workgroupBarrier(); // a\n y[i] = 1.0;";
    for report in both(early, &["error divergent_barrier - a"]) {
        assert_says(
            report,
            &["(32, 0, 0) in workgroup (1, 0, 0) waits here", "(40, 0, 0) in workgroup (1, 0, 0) does not"],
        );
    }
    both(
        "for (var k = 0u; k < 1 + l / 16; k++) {\n workgroupBarrier(); // a\n }",
        &["error divergent_barrier - a"],
    );
    both("if (g == 1) { workgroupBarrier(); } y[i] = 1.0;", &[]);
}

#[test]
fn spirv_leaves_workgroup_memory_and_locals_undefined() {
    let half_set = "if (l < 16) { tile[l] = x[i]; } barrier();\n float v = tile[l]; // a\n y[i] = v * 2.0;";
    let cases = [
        (half_set, "tile", "`tile[16]`"),
        ("float sum; for (uint k = 0; k < 4; k++) {\n sum += x[k]; // a\n } y[i] = sum;", "sum", "`sum`"),
        ("vec2 v; v.x = 1.0; if (l > 3) v.y = 2.0;\n if (v.y > 0.0) y[i] = v.x; // a", "v", "`v.y`"),
        ("float a[4]; a[l % 2] = 1.0;\n y[i] = a[l % 4]; // a", "a", "`a[2]`"),
        ("atomicAdd(tally, 1u); // a", "tally", "`tally`"),
        ("if (i == 0) tally = 0; barrier();\n y[i] = x[tally % 4]; // a", "tally", "workgroup (1, 0, 0)"),
    ];
    for (body, variable, words) in cases {
        let Some(source) = glsl(body) else { return };
        assert_says(expect(&source, &[&format!("error uninitialised {variable} a")]), &[words]);
    }
    expect(&wgsl("var sum: f32; var a: array<f32, 4>; y[i] = sum + tile[l] + a[l % 4];"), &[]);
}

#[test]
fn undefined_values_may_be_copied_and_dropped() {
    let globals = "struct P { float a, b; }; void set(out P p) { p.a = 1.0; }";
    let bodies = [
        "P p; set(p); P q = p; y[i] = q.a;",
        "vec4 v; v.xy = vec2(x[i]); vec4 w = v * 2.0; y[i] = w.x + w.y;",
        "if (l < 16) tile[l] = 1.0; barrier(); y[i] = mix(0.0, tile[l], l < 16);",
        "float v; if (l < 5) v = 1.0; else v = 2.0; y[i] = v;",
        "if (l == 0) atomicExchange(tally, 0u); barrier(); atomicAdd(tally, 1u); barrier(); n[i] = tally;",
    ];
    bodies
        .iter()
        .filter_map(|body| glsl_with(globals, body, &["-g"]))
        .for_each(|source| _ = expect(&source, &[]));
}

#[test]
fn without_lines_a_finding_shows_the_instruction() {
    for flags in [&[][..], &["-g0"]] {
        let Some(source) = glsl_with("", "float v; y[i + 1] = v;", flags) else { return };
        let device = Checker::open_with(&options(BackendKind::Soft)).unwrap();
        let kernel = device.compile_with(&source, &Default::default()).unwrap();
        device.run(kernel, device.tensor::<f32>([32]).unwrap(), Grid::groups(1)).unwrap();
        assert_says(device.report().unwrap(), &["┌─ instruction ", "│ OpStore %", "= OpLoad %", "2 errors"]);
    }
}

#[test]
fn findings_come_as_json() {
    let report = check(&wgsl("y[i] = x[i + 1]; // \"\u{1b}\\").named("odd \"name\".wgsl"));
    let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    let expected = serde_json::json!({
        "severity": "error", "kind": "out_of_bounds", "index": 64, "length": 64, "kernel": "main", "variable": "x",
        "invocation": { "global": [63, 0, 0], "local": [31, 0, 0], "workgroup": [1, 0, 0] }, "count": 1,
        "site": {
            "position": report.findings[0].site.position, "file": "odd \"name\".wgsl", "line": 2,
            "text": "y[i] = x[i + 1]; // \"\u{1b}\\", "spirv": null,
        },
    });
    assert_eq!(json, serde_json::json!({ "findings": [expected], "ranges": [] }));
    assert!(!report.to_string().contains('\u{1b}'));
}

#[test]
fn a_package_without_debug_data_is_checked_in_part_and_says_so() {
    let source = wgsl("tile[l] = x[i]; y[i + 1] = tile[31 - l];");
    let device = Checker::open_with(&options(BackendKind::Soft)).unwrap();
    let compiled = compiler::compile(&source, &compiler::Options::new()).unwrap();
    device.run(device.load(&compiled.package()).unwrap(), arguments(&device), Grid::groups(2)).unwrap();
    let expected = ["error race workgroup ? ?", "error out_of_bounds y ?", "warning no_debug_data - ?"];
    assert_eq!(outline(&device.report().unwrap()), expected);
}

#[test]
fn findings_outlast_failed_work_and_the_device_goes_on() {
    let mut options = options(BackendKind::Soft);
    options.max_steps = Some(1000);
    let device = Checker::open_with(&options).unwrap();
    let run = |source: Source<'_>| {
        let kernel = device.compile_with(&source, &Default::default()).unwrap();
        device.run(kernel, arguments(&device), Grid::groups(2)).unwrap();
    };
    run(wgsl("while x[i] >= 0 { y[i + 64] = 1; } // a"));
    assert!(matches!(device.report(), Err(Error::Device(DeviceError::StepBudget { line: 2, .. }))));
    assert_eq!(outline(&device.report().unwrap()), ["error out_of_bounds y a"]);
    run(wgsl("y[i] = x[i];"));
    device.assert_clean();
    run(wgsl("y[0] = x[i];"));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| device.assert_clean())).is_err());
    options.backend = Some(BackendKind::Vulkan);
    assert_says(Checker::open_with(&options).unwrap_err(), &["soft or fixed"]);
}
