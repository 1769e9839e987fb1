//! Fixed point changes a kernel's arithmetic, and nothing about the bytes that it moves.

use kernlet::compiler::{Options, Source};
use kernlet::package::FormKind;
use kernlet::{BackendKind, Device, Fixed, Grid, Params};

use crate::common::Target;
use crate::form::{INVOCATIONS, glsl_main};
use crate::run::{Forms, devices, each};

/// Floats that would not survive a conversion to Q16.16 and back.
const FRAGILE: [f32; 7] = [1e30, -1e-30, 0.1, -0.0, f32::INFINITY, 40_000.25, -core::f32::consts::PI];

fn fragile(i: u32) -> u32 {
    FRAGILE[i as usize % FRAGILE.len()].to_bits()
}

fn fixed_device() -> Device {
    Target::named("fixed").open()
}

/// A kernel that writes `y[i]` from `x[i]`.
fn map(globals: &str, value: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>; {globals}
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x;
            y[i] = {value};
        }}"
    )
}

fn mapped<const N: usize>(device: &Device, value: &str, input: [f32; N]) -> Vec<f32> {
    let (x, y) = (device.tensor_from(&input).unwrap(), device.tensor::<f32>([N]).unwrap());
    device.run(device.compile(&map("", value)).unwrap(), (x, y), Grid::cover(N)).unwrap();
    device.to_vec(y).unwrap()
}

#[test]
fn a_value_that_is_only_moved_keeps_its_bits() {
    let globals = "@group(0) @binding(0) var<storage> x: array<f32>;
        struct Parcel { tag: u32, load: array<vec2f, 2> }
        var<workgroup> cells: array<f32, 44>;
        var<private> held: f32;
        fn second(a: f32, b: f32) -> f32 { return b; }";
    let routes = [
        "let v = x[i];",
        "let v = second(0.0, select(x[0], x[i], i > 0u));",
        "cells[i] = x[i]; workgroupBarrier(); let v = cells[i];",
        "held = x[i]; var p: Parcel; p.load[i % 2u].y = held; let copy = p; let v = copy.load[i % 2u].yx.x;",
        "var v = 1.0; for (var k = 0u; k <= i; k++) { v = x[k]; }",
        "let v = transpose(mat2x2f(0.0, x[i], 0.0, 0.0))[1][0];",
        // A second use that computes does not disturb the one that moves.
        "let v = x[i]; if v * 2.0 == 7.0 { return; }",
        // Nor does a computed value that reaches the same variable by another path.
        "var v = x[i]; if i == 1000u { v = v + 1.0; }",
    ];
    for route in routes {
        Forms::wgsl_main(globals, &format!("{route} sink[i] = bitcast<u32>(v);"))
            .expect(&[each(fragile)], &each(fragile));
    }
}

#[test]
fn moved_and_computed_values_share_a_variable_and_an_array() {
    let source = glsl_main(
        "layout(binding = 0) readonly buffer X { float x[]; }; shared float cells[gl_WorkGroupSize.x];",
        "float v = x[i];
        if (i % 3 == 0) v = float(i) * 0.5;
        cells[gl_LocalInvocationIndex] = v;
        barrier();
        sink[i] = floatBitsToUint(cells[gl_LocalInvocationIndex ^ 1]);",
    );
    assert_eq!(INVOCATIONS % 4, 0, "neighbours are in one workgroup");
    let value = |i: u32| if i.is_multiple_of(3) { (i as f32 * 0.5).to_bits() } else { fragile(i) };
    Forms::glsl(&source).expect(&[each(fragile)], &each(|i| value(i ^ 1)));
}

#[test]
fn a_moved_constant_or_nan_keeps_its_bits() {
    let device = fixed_device();
    assert_eq!(mapped(&device, "select(x[i], -3e38, i == 0u)", [0.0, 1e-20]), [-3e38, 1e-20]);
    assert_eq!(mapped(&device, "x[i]", [f32::from_bits(0x7fc1_2345)])[0].to_bits(), 0x7fc1_2345);
}

#[test]
fn computing_saturates_infinity_and_zeroes_nan() {
    let input = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1e9, 1e-9, 0.1];
    let expected = [32_768.0, -32_767.0, 1.0, 32_768.0, 1.0, 1.0 + 6554.0 / 65_536.0];
    assert_eq!(mapped(&fixed_device(), "x[i] + 1.0", input), expected);
}

#[test]
fn sums_and_products_saturate_instead_of_wrapping() {
    let device = fixed_device();
    assert_eq!(
        mapped(&device, "x[i] + x[i] - 10000.0", [30_000.0, -30_000.0, 4.0]),
        [22_768.0, -32_768.0, -9992.0]
    );
    assert_eq!(mapped(&device, "x[i] * 300.0 / 4.0", [200.0, -200.0, 2.0]), [8192.0, -8192.0, 150.0]);
    assert_eq!(mapped(&device, "x[i] / x[0]", [0.0, 2.0, -2.0]), [0.0, 32_768.0, -32_768.0]);
}

#[test]
fn results_round_to_the_nearest_unit() {
    let (device, unit) = (fixed_device(), 1.0 / 65_536.0);
    let input = [1.0, 3.0, -1.0, -3.0].map(|n| n * unit);
    assert_eq!(mapped(&device, "x[i] * 0.25", input), [0.0, unit, 0.0, -unit]);
    assert_eq!(mapped(&device, "x[i] / 4.0", input), [0.0, unit, 0.0, -unit]);
}

#[test]
fn integers_stay_32_bits_wide() {
    assert_eq!(mapped(&fixed_device(), "f32((u32(x[i]) * 1000003u) >> 20u)", [4000.0]), [3814.0]);
}

#[test]
fn parameters_keep_their_ieee_bytes() {
    let device = fixed_device();
    let kernel = device
        .compile(&map("@group(0) @binding(2) var<uniform> p: vec2f;", "select(x[i] * p.x, p.y, i == 1u)"));
    let (x, y) = (device.tensor_from(&[3.0f32, 0.0]).unwrap(), device.tensor::<f32>([2]).unwrap());
    device.run(kernel.unwrap(), (x, y, Params([-1.5f32, 1e20])), Grid::cover(2)).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), [-4.5, 1e20]);
}

#[test]
fn a_fixed_point_tensor_binds_to_floats_without_conversion() {
    let device = fixed_device();
    // These need 31 bits, so a detour through f32 would show.
    let raw = [0x4000_0001, -0x3fff_ffff, 0x18_000];
    let exact = device.tensor_from(&raw.map(Fixed::<16>::from_bits)).unwrap();
    let ieee = device.tensor_from(&[2.5f32, -1e9, 0.1]).unwrap();
    let (to_fixed, to_ieee) = (device.tensor::<Fixed>([3]).unwrap(), device.tensor::<f32>([3]).unwrap());
    let bits = || device.to_vec(to_fixed).unwrap().into_iter().map(Fixed::to_bits).collect::<Vec<_>>();
    for (value, added) in [("x[i]", 0), ("x[i] + 1.0", 0x1_0000)] {
        let kernel = device.compile(&map("", value)).unwrap();
        device.run(kernel, (exact, to_fixed), Grid::cover(3)).unwrap();
        assert_eq!(bits(), raw.map(|x| x + added), "{value}");
        device.run(kernel, (ieee, to_fixed), Grid::cover(3)).unwrap();
        assert_eq!(bits(), [0x2_8000, i32::MIN, 6554].map(|x| x + added), "{value}");
        device.run(kernel, (exact, to_ieee), Grid::cover(3)).unwrap();
        assert_eq!(device.to_vec(to_ieee).unwrap(), raw.map(|x| (x + added) as f32 / 65_536.0), "{value}");
    }
    let encoding = device.compile(&map("", "f32(bitcast<u32>(x[i]) >> 23u)")).unwrap();
    device.run(encoding, (exact, to_ieee), Grid::cover(3)).unwrap();
    assert_eq!(device.to_vec(to_ieee).unwrap(), [141.0, 256.0 + 141.0, 127.0]);
}

#[test]
fn a_fixed_point_tensor_is_refused_in_floats_and_in_another_split() {
    for device in devices() {
        let (kernel, y) =
            (device.compile(&map("", "x[i] + 1.0")).unwrap(), device.tensor::<f32>([1]).unwrap());
        let error = match device.kind() {
            BackendKind::Fixed => {
                device.tensor::<Fixed<8>>([1]).and_then(|x| device.run(kernel, (x, y), Grid::cover(1)))
            }
            _ => device.tensor::<Fixed>([1]).and_then(|x| device.run(kernel, (x, y), Grid::cover(1))),
        };
        let message = error.unwrap_err().to_string();
        assert!(message.contains("Q24.8") || message.contains("Q16.16"), "{message}");
    }
}

#[test]
fn the_split_trades_range_for_precision() {
    for (bits, expected) in [
        (8, [0.0, 85.0 / 256.0, 1000.0]),
        (24, [5592.0 / 16_777_216.0, 5_592_405.0 / 16_777_216.0, 128.0 / 3.0]),
    ] {
        let device = Target::named("fixed").open_with(|options| options.fraction_bits = bits);
        assert_eq!(mapped(&device, "x[i] / 3.0", [0.001, 1.0, 3000.0]), expected, "{bits} bits");
    }
}

#[test]
fn formulas_need_no_constant_that_a_split_cannot_hold() {
    type Formula = (&'static str, fn(f64) -> f64);
    let formulas: [Formula; 9] = [
        ("degrees(x[i])", f64::to_degrees),
        ("radians(x[i] * 100.0)", |x| (x * 100.0).to_radians()),
        ("unpack2x16unorm(pack2x16unorm(vec2f(x[i]))).y", |x| (x.max(0.0) * 65_535.0).round() / 65_535.0),
        ("unpack2x16snorm(pack2x16snorm(vec2f(x[i]))).y", |x| (x * 32_767.0).round() / 32_767.0),
        ("unpack4x8unorm(pack4x8unorm(vec4f(x[i]))).z", |x| (x.max(0.0) * 255.0).round() / 255.0),
        ("unpack4x8snorm(pack4x8snorm(vec4f(x[i]))).z", |x| (x * 127.0).round() / 127.0),
        ("ldexp(frexp(x[i]).fract, frexp(x[i]).exp + 6)", |x| x * 64.0),
        ("normalize(vec2f(x[i], 0.125)).x", |x| x / x.hypot(0.125)),
        ("smoothstep(-1.0, 3.0, x[i])", |x| (x + 1.0).powi(2) * (5.0 - x) / 32.0),
    ];
    let input = [-1.0, -0.390_625, 0.0, 0.003_906_25, 0.703_125, 1.0];
    for bits in [8, 12, 20, 24] {
        let device = Target::named("fixed").open_with(|options| options.fraction_bits = bits);
        for (value, reference) in formulas {
            for (x, got) in input.into_iter().zip(mapped(&device, value, input)) {
                let truth = reference(x.into());
                let relative = if truth.abs() > 1.0 { truth.abs() / 16_384.0 } else { 0.0 };
                let tolerance = (4.0 / f64::from(1 << bits)).max(relative);
                assert!(
                    (f64::from(got) - truth).abs() <= tolerance,
                    "{value} of {x} with {bits} bits is {got}, not {truth}"
                );
            }
        }
    }
}

#[test]
fn a_constant_that_does_not_fit_warns_with_its_line() {
    let warnings = |value: &str, bits| {
        let options = Options::new().forms(&[FormKind::FixedBytecode]).fraction_bits(bits);
        let compiled = kernlet::compiler::compile(Source::wgsl(map("", value)), &options).unwrap();
        compiled.warnings().iter().map(|warning| warning.location().map(|at| at.line)).collect::<Vec<_>>()
    };
    assert_eq!(warnings("x[i] * 40000.0", 16), [Some(4)]);
    assert_eq!(warnings("x[i] + 1e-6", 16), [Some(4)]);
    assert_eq!(warnings("x[i] * 200.0", 24), [Some(4)]);
    for (value, bits) in
        [("x[i] * 40000.0", 8), ("x[i] + 1e-6", 24), ("x[i] * 0.1", 16), ("select(x[i], 1e30, i == 0u)", 16)]
    {
        assert_eq!(warnings(value, bits), [], "{value} with {bits} bits");
    }
}
