//! The flags, exit statuses and files of each command.

use crate::harness::{BACKENDS, Folder, INCREMENT, npy};

const SCALE: &str = "override gain = 2.0;
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<storage> spare: array<f32>;
@compute @workgroup_size(4) fn scale(@builtin(global_invocation_id) id: vec3u) { output[id.x] = input[id.x] * gain; }
@compute @workgroup_size(1) fn grid(@builtin(num_workgroups) n: vec3u) { output[0] = f32(100 * n.x + 10 * n.y + n.z); }";

const DATA: &str = "--in input=in.npy --new output=f32:2x3 --out output=out.npy";

fn folder() -> Folder {
    Folder::new().with("k.wgsl", SCALE).with("in.npy", npy("<f8", &[1f64, 2.0, 3.0, 4.0, 5.0, 6.0]))
}

#[test]
fn a_panic_in_naga_prints_only_an_error() {
    let folder = Folder::new().with("k.wgsl", "enable f16; const C = vec2i(vec2h(99999));");
    let output = folder.command("compile k.wgsl -o k.knl").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.starts_with("error: naga") && message.contains("`C`"), "{message}");
    assert!(output.status.code() == Some(1) && !message.contains("panic"), "{message}");
}

#[test]
fn a_source_and_its_package_run_alike_on_every_backend() {
    let folder = folder();
    folder.succeeds("compile k.wgsl --entry scale --set gain=-0.5 -o K.KNL");
    for backend in BACKENDS.iter().chain(&["auto", "fixed"]) {
        for kernel in ["k.wgsl --entry scale --set gain=-0.5", "K.KNL"] {
            folder.succeeds(&format!("run {kernel} --backend {backend} {DATA}"));
            let (header, values) = folder.array::<f32>("out.npy");
            assert!(header.contains("'<f4'") && header.contains("(2,3"), "{header}");
            assert_eq!(values, [-0.5, -1.0, -1.5, -2.0, -2.5, -3.0], "{kernel} on {backend}");
        }
    }
    folder.fails(&format!("run K.KNL --set gain=1 {DATA}"), 1, &["K.KNL", "fixed when it was compiled"]);
    folder.fails(&format!("run K.KNL --entry grid {DATA}"), 1, &["only entry point is `scale`"]);
    let mut damaged = folder.read("K.KNL");
    damaged[100] ^= 1;
    folder.with("bad.knl", damaged).fails(&format!("run bad.knl {DATA}"), 1, &["bad.knl", "damaged"]);
}

#[test]
fn the_grid_is_given_or_covers_the_first_output() {
    let folder = folder();
    for (groups, expected) in
        [("", 611.0), ("--groups 2", 211.0), ("--groups 2,3,4", 234.0), ("--groups 0", 0.0)]
    {
        folder
            .succeeds(&format!("run k.wgsl --entry grid {groups} {DATA} --new spare=u8:1 --out 2=spare.npy"));
        assert_eq!(folder.array::<f32>("out.npy").1[0], expected);
    }
    assert_eq!(folder.array::<u8>("spare.npy").1, [0]);
}

#[test]
fn a_failed_run_names_the_cause_and_writes_nothing() {
    let folder = folder().with("wrong.wgsl", INCREMENT.replace("T(1)", "one"));
    let scale = |rest: &str| format!("run k.wgsl --entry scale {rest}");
    for (line, words) in [
        (format!("run wrong.wgsl {DATA}"), &["error: ", "wrong.wgsl:4:", "4 │ "][..]),
        (format!("run missing.wgsl {DATA}"), &["cannot read missing.wgsl"]),
        (format!("run in.npy {DATA}"), &["`.knl`"]),
        (format!("run k.wgsl {DATA}"), &["`scale`, `grid`"]),
        (scale("--new output=f32:6 --out output=out.npy"), &["`input` has no data"]),
        (scale(&format!("{DATA} --out spare=b.npy")), &["`spare` has no data"]),
        (scale(&format!("{DATA} --in inptu=in.npy")), &["no binding `inptu`", "`input`"]),
        (scale(&format!("{DATA} --new 0=f32:6")), &["`input` is filled twice"]),
        (scale(&format!("{DATA} --out input=out.npy")), &["two outputs"]),
        (scale(&format!("{DATA} --out input=no/such/folder.npy")), &["cannot write no/such/folder.npy"]),
        (scale(&format!("{DATA} --out input=.")), &["cannot write ."]),
        (scale(&format!("{DATA} --set gian=1")), &["no override `gian`"]),
        (scale(&format!("{DATA} --groups 70000 --board portable")), &["70000", "65535"]),
        (scale("--in input=in.npy --new output=i32:6 --out output=out.npy"), &["`output`", "f32", "i32"]),
        (
            scale("--in input=in.npy --new output=f32:9999 --out output=out.npy --pool 4K"),
            &["`output`", "`pool`", "free"],
        ),
        (scale("--in input=in.npy --new output=f32:99999999x99999999 --out output=out.npy"), &["`output`"]),
    ] {
        folder.fails(&line, 1, words);
    }
}

#[test]
fn an_endless_kernel_meets_its_step_budget_and_an_old_output_survives() {
    let endless = INCREMENT.replace("if id.x <", "while id.x <");
    let folder = Folder::new().with("k.wgsl", endless).with("out.npy", "old");
    folder.fails(
        "run k.wgsl --backend soft --max-steps 5000 --new data=f32:4 --out data=out.npy",
        1,
        &["5000", "k.wgsl:4"],
    );
    assert_eq!(folder.read("out.npy"), b"old");
}

#[test]
fn bad_usage_is_status_2() {
    let folder = folder();
    for (line, word) in [
        ("", "Usage"),
        ("run", "KERNEL"),
        ("run k.wgsl --new output=f32:4", "--groups"),
        ("run k.wgsl --groups 1 --in input", "`=`"),
        ("run k.wgsl --groups 1 --new output=float:4", "f32 f16"),
        ("run k.wgsl --groups 1 --new output=f32:4x", "not a count"),
        ("run k.wgsl --groups 1,2,3,4", "three axes"),
        ("run k.wgsl --groups 1 --pool lots", "64K"),
        ("run k.wgsl --groups 1 --backend metal", "vulkan"),
        ("compile k.wgsl --board pi", "raspberry-pi-5"),
        ("compile k.wgsl --emit dxil", "spirv"),
    ] {
        folder.fails(line, 2, &[word]);
    }
}

#[test]
fn the_environment_sets_the_default_backend() {
    let folder = Folder::new().with("k.wgsl", INCREMENT).with("in.npy", npy("<f4", &[1e6f32]));
    for (flag, expected) in [("", 32768.0), ("--backend soft", 1e6 + 1.0), ("--fraction-bits 8", 1e6 + 1.0)] {
        let line = format!("run k.wgsl --in data=in.npy --out data=out.npy {flag}");
        assert!(folder.command(&line).env("KERNLET_BACKEND", "fixed").status().unwrap().success());
        assert_eq!(folder.array::<f32>("out.npy").1, [expected], "{flag}");
    }
}

#[test]
fn the_pool_grows_with_the_data() {
    let folder = Folder::new().with("k.wgsl", INCREMENT);
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!("run k.wgsl --backend {backend} --groups 1 --new data=f32:25000001"));
    }
}

#[test]
fn the_cache_folder_is_filled() {
    if BACKENDS.contains(&"vulkan") {
        let folder = folder();
        folder.succeeds(&format!("run k.wgsl --entry scale --backend vulkan --cache cache {DATA}"));
        assert!(!folder.files("cache").is_empty());
    }
}

#[test]
fn compile_writes_a_package_or_one_form() {
    let folder =
        Folder::new().with("k.wgsl", INCREMENT).with("wide.wgsl", INCREMENT.replace("size(4)", "size(512)"));
    let package = folder.succeeds("compile k.wgsl").stdout;
    let folder = folder.with("k.knl", &package);
    let package = kernlet::Package::parse(&package).unwrap();
    for (name, &kind) in
        ["spirv", "glsl", "bytecode", "fixed-bytecode"].iter().zip(kernlet::package::FormKind::ALL)
    {
        let form = package.form(kind).unwrap().bytes;
        assert!(folder.succeeds(&format!("compile k.wgsl --emit {name}")).stdout == form);
        folder.succeeds(&format!("compile k.knl --emit {name} -o form"));
        assert!(folder.read("form") == form);
    }
    let listing =
        String::from_utf8(folder.succeeds("compile k.knl --emit bytecode --listing").stdout).unwrap();
    assert!(listing.to_lowercase().contains("store"), "{listing}");
    let rust = String::from_utf8(folder.succeeds("compile k.wgsl --emit rust").stdout).unwrap();
    assert!(rust.contains("pub static NATIVE") && rust.contains("work.storage(0)"), "{rust}");
    folder.fails("compile k.knl --emit rust", 1, &["this is a package"]);
    folder.fails("compile k.wgsl --forms rust -o out", 1, &["cannot hold Rust"]);
    folder.succeeds("compile k.wgsl --forms bytecode -o small.knl");
    folder.fails("compile small.knl --emit spirv -o out", 1, &["holds no SPIR-V"]);
    folder.fails("compile wide.wgsl --board raspberry-pi-5 -o out", 1, &["512", "256", "wide.wgsl:3:"]);
}

#[test]
fn devices_are_listed_for_people_and_for_scripts() {
    let folder = Folder::new();
    let text = String::from_utf8(folder.succeeds("devices").stdout).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&folder.succeeds("devices --json").stdout).unwrap();
    assert!(json.as_array().unwrap().iter().any(|device| device["backend"] == "soft"));
    for device in json.as_array().unwrap() {
        assert!(text.contains(device["name"].as_str().unwrap()));
        assert!(device["limits"]["invocations"].as_u64().unwrap() >= 128 && device["features"].is_array());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn without_drivers_a_gpu_backend_says_so_and_auto_runs_in_software() {
    let folder = Folder::new().with("k.wgsl", INCREMENT);
    let run = |backend: &str| {
        let mut command =
            folder.command(&format!("run k.wgsl --new 0=f32:2 --out 0=out.npy --backend {backend}"));
        for variable in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"] {
            command.env(variable, "absent.json");
        }
        command.output().unwrap()
    };
    for (backend, cause) in [("vulkan", "Vulkan loader"), ("gles", "EGL")] {
        let output = run(backend);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    }
    assert!(run("auto").status.success());
    assert_eq!(folder.array::<f32>("out.npy").1, [1.0; 2]);
}
