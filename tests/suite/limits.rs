//! Limits and features, enforced when a kernel is compiled and again when a package is loaded.

use kernlet::compiler::{FormKind, Options, Source, compile};
use kernlet::package::{Form, PackageWriter};
use kernlet::{BackendKind, Board, DeviceError, Features, Grid, Limit, Package, f16};

use crate::common::{Target, on_every_backend, on_every_target};
use crate::kernels::{AFFINE, CENSUS, affine_immediate, precompiled, zeros};

on_every_backend!(
    each_limit_refuses_a_package,
    a_board_is_named_with_the_source_line,
    commands_need_their_features
);
on_every_target!(types_and_subgroups_run_or_are_refused_by_name);

fn each_limit_refuses_a_package(target: &Target) {
    let compiled = precompiled(
        "@group(0) @binding(0) var<storage, read_write> a: array<u32, 8>;
        @group(0) @binding(1) var<uniform> b: vec4u;
        var<immediate> c: vec2u;
        var<workgroup> tile: array<u32, 16>;
        @compute @workgroup_size(2, 3, 4) fn main(@builtin(local_invocation_index) i: u32) {
            tile[i % 16u] = b.x + c.y; workgroupBarrier(); a[i % 8u] = tile[3];
        }",
    );
    type Field = fn(&mut kernlet::Limits) -> &mut u32;
    let cases: [(Limit, u32, Field); 10] = [
        (Limit::WorkgroupSizeX, 2, |limits| &mut limits.workgroup_size[0]),
        (Limit::WorkgroupSizeY, 3, |limits| &mut limits.workgroup_size[1]),
        (Limit::WorkgroupSizeZ, 4, |limits| &mut limits.workgroup_size[2]),
        (Limit::Invocations, 24, |limits| &mut limits.invocations),
        (Limit::WorkgroupMemory, 64, |limits| &mut limits.workgroup_memory),
        (Limit::StorageBindings, 1, |limits| &mut limits.storage_bindings),
        (Limit::UniformBindings, 1, |limits| &mut limits.uniform_bindings),
        (Limit::StorageRange, 32, |limits| &mut limits.storage_range),
        (Limit::UniformRange, 16, |limits| &mut limits.uniform_range),
        (Limit::ImmediateSize, 8, |limits| &mut limits.immediate_size),
    ];
    let mut exact = Board::PORTABLE;
    for (limit, value, field) in cases {
        let mut board = Board::PORTABLE;
        (*field(&mut board.limits), *field(&mut exact.limits)) = (value - 1, value);
        let device = target.open_with(|options| options.board = Some(board));
        let kernel = kernlet::Label::new("main");
        assert_eq!(
            device.load(&compiled.package()),
            Err(DeviceError::KernelOverLimit { kernel, limit, value, max: value - 1 })
        );
    }
    target.open_with(|options| options.board = Some(exact)).load(&compiled.package()).unwrap();
}

fn a_board_is_named_with_the_source_line(target: &Target) {
    let device = target.open_with(|options| options.board = Board::named("raspberry-pi-5"));
    let message = device.compile("\n@compute @workgroup_size(32, 16) fn blur() {}").unwrap_err().to_string();
    assert!(
        message.contains("kernel `blur` needs 512 invocations per workgroup, but raspberry-pi-5 allows 256"),
        "{message}"
    );
    assert!(message.contains("@workgroup_size(32, 16)"), "{message}");
}

fn commands_need_their_features(target: &Target) {
    let mut bare = Board::PORTABLE;
    bare.features = Features::empty();
    let device = target.open_with(|options| options.board = Some(bare));
    let missing = |features| Some(DeviceError::MissingFeature(features));
    let (census, x) = (device.compile(CENSUS).unwrap(), zeros(&device, 4));
    assert_eq!(device.run(census, x, Grid::indirect(zeros(&device, 3))).err(), missing(Features::INDIRECT));
    assert_eq!(device.query_set(2).err(), missing(Features::TIMESTAMPS));
    assert_eq!(device.lease(x).err(), missing(Features::LEASES));
    assert_eq!(device.load(&precompiled(&affine_immediate()).package()).err(), missing(Features::IMMEDIATES));
    device.load(&precompiled(AFFINE).package()).unwrap();
}

fn types_and_subgroups_run_or_are_refused_by_name(target: &Target) {
    let device = target.open();
    let portable = target.open_with(|options| options.board = Some(Board::PORTABLE));
    let half = u32::from(f16::from_f32(4.5).to_bits());
    for (feature, enable, value, expected) in [
        (Features::F16, "enable f16;", "pack2x16float(vec2f(f32(f16(x[0]) * 1.5h), 0.0))", half),
        (Features::F64, "enable wgpu_f64;", "u32((f64(x[0]) + 1e12lf) - 1e12lf)", 3),
        (Features::INT64, "", "u32((u64(x[0]) << 40u) >> 39u)", 6),
        (Features::SUBGROUPS, "", "subgroupAdd(x[0])", 3),
    ] {
        let wgsl = format!(
            "{enable} @group(0) @binding(0) var<storage, read_write> x: array<u32>;
            @compute @workgroup_size(1) fn main() {{ x[0] = {value}; }}"
        );
        match device.compile(&wgsl) {
            Ok(kernel) => {
                let x = device.tensor_from(&[3u32]).unwrap();
                device.run(kernel, x, Grid::groups(1)).unwrap();
                assert_eq!(device.to_vec(x).unwrap(), [expected], "{feature}");
            }
            Err(error) => assert!(!device.features().contains(feature), "{error}"),
        }
        assert!(portable.compile(&wgsl).is_err(), "{feature} passed the portable profile");
        if target.kind == BackendKind::Vulkan {
            let compiled = compile(Source::wgsl(&wgsl), &Options::new().forms(&[FormKind::Spirv])).unwrap();
            let refused = portable.load(&compiled.package());
            assert!(
                matches!(refused, Err(DeviceError::MissingFeature(missing)) if missing.contains(feature)),
                "{refused:?}"
            );
        }
    }
}

#[test]
#[allow(unsafe_code, reason = "trusts a package that is refused before the driver sees it")]
fn a_newer_spirv_than_the_driver_takes_is_refused() {
    Target::named("vulkan_1_0").check(|target| {
        let compiled = precompiled("@compute @workgroup_size(1) fn main() {}");
        let mut spirv = compiled.form(FormKind::Spirv).unwrap().bytes.to_vec();
        spirv[4..8].copy_from_slice(&0x0001_0300u32.to_le_bytes());
        let form = Form::new(FormKind::Spirv, Features::empty(), &spirv);
        let bytes = PackageWriter::new("main", [1; 3], 0, &[]).form(form).finish();
        // SAFETY: it is the compiler's module, which is valid SPIR-V 1.3 too.
        let package = unsafe { Package::parse(&bytes).unwrap().assume_trusted() };
        assert_eq!(target.open().load(&package), Err(DeviceError::SpirvVersion { minor: 3, max_minor: 0 }));
    });
}

/// The ops' tests hold their own kernels to the same profile.
#[test]
fn every_kernel_of_the_examples_and_the_self_test_fits_the_portable_limits() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut paths, mut kernels) = (vec![root.join("examples"), root.join("cli/src")], 0);
    let mut board = Board::PORTABLE;
    // The example of f16 asks for these before it compiles.
    board.features |= Features::F16 | Features::STORAGE_16BIT;
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "wgsl") {
            let source = std::fs::read_to_string(&path).unwrap();
            for after in source.split("@compute").skip(1) {
                let entry = after.split_once("fn ").unwrap().1.split('(').next().unwrap();
                let mut options = Options::new().entry(entry).board(board).forms(&[FormKind::Spirv]);
                if source.contains("override n:") {
                    options = options.set("n", 256u32);
                }
                compile(Source::wgsl(&source), &options).unwrap_or_else(|error| panic!("{path:?}: {error}"));
                kernels += 1;
            }
        }
    }
    assert!(kernels > 20, "{kernels}");
}
