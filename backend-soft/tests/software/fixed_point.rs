//! Fixed point changes arithmetic, and not layout.

use kernlet_core::package::PackageError;
use kernlet_core::{Element, Error, Fixed};
use kernlet_soft::FixedPoint;
use kernlet_soft::fixed::Format;

use super::*;

/// Applies `y = formula` of `x` to each element, at the narrowest and the widest batch.
fn map<X: Element, Y: Element + PartialEq + std::fmt::Debug>(formula: &str, input: &[X]) -> Vec<Y> {
    let kernel = compile(&format!(
        "@group(0) @binding(0) var<storage> xs: array<f32>;
        @group(0) @binding(1) var<storage, read_write> ys: array<f32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let x = xs[id.x]; ys[id.x] = {formula};
        }}"
    ));
    let [narrow, wide] = [kernel.form(FormKind::FixedBytecode).unwrap().scratch, 1 << 16].map(|scratch| {
        let device = borrowing(FixedPoint::default(), scratch, Options::new());
        let (x, y) = (device.tensor_from(input).unwrap(), device.tensor::<Y>([input.len()]).unwrap());
        device.run(device.load(&kernel.package()).unwrap(), (x, y), Grid::cover(input.len())).unwrap();
        device.to_vec(y).unwrap()
    });
    assert_eq!(narrow, wide);
    wide
}

#[test]
fn float_tensors_convert_where_they_are_computed_with() {
    let input = [1.5, -0.25, 1e-9, 300.0, f32::INFINITY, f32::NAN];
    assert_eq!(map::<f32, f32>("x * x - 1", &input), [1.25, -0.9375, -1.0, 32767.0, 32767.0, -1.0]);
    assert_eq!(map::<f32, f32>("x", &[1e-9, 1e30]), [1e-9, 1e30]);
}

#[test]
fn fixed_point_tensors_bind_unconverted() {
    let raw = |bits: [i32; 2]| bits.map(Fixed::<16>::from_bits);
    assert_eq!(map::<_, Fixed<16>>("x + 1", &raw([0x4000_0001, -1])), raw([0x4001_0001, 0xffff]));
    assert_eq!(map::<_, Fixed<16>>("x", &raw([0x7fff_fffe, 3])), raw([0x7fff_fffe, 3]));
    assert_eq!(map::<_, f32>("x", &raw([0x18000, -0x4000])), [1.5, -0.25]);
    assert_eq!(map::<f32, Fixed<16>>("x", &[1.5, -0.25]), raw([0x18000, -0x4000]));
}

#[test]
fn constants_that_do_not_fit_are_warned_of_with_their_line() {
    let kernel = compile(
        "@group(0) @binding(0) var<storage, read_write> x: array<f32, 3>;
        @compute @workgroup_size(1) fn main() {
            x[0] *= 40000.0;
            x[1] *= 0.001;
            x[2] += 1e-7;
        }",
    );
    let found: Vec<_> = kernel.warnings().iter().map(|w| (w.location().unwrap().line, w.message())).collect();
    let expected = [
        (3, "the constant 40000.0 does not fit Q16.16 fixed point, and becomes 32767.99998"),
        (5, "the constant 1e-7 does not fit Q16.16 fixed point, and becomes 0.00000"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_package_for_another_split_is_refused() {
    let device = borrowing(FixedPoint(Format::new(24).unwrap()), 256, Options::new());
    let error = device.load(&compile("@compute @workgroup_size(1) fn main() {}").package()).unwrap_err();
    assert_eq!(error, Error::Package(PackageError::FractionBits { package: 16, device: 24 }));
}
