//! Packages of format 1 open whole, and run on every backend.
//!
//! The files in `format-1` are never made again. Between them they use every opcode, and their
//! sources lie beside them.
#![allow(unsafe_code, reason = "vouches for packages that our compiler made")]

use kernlet::check::{Checker, Problem};
use kernlet::package::{BindingKind, FormKind};
use kernlet::testing::{Backends, Tolerance, assert_close};
use kernlet::{Access, Device, ElementType, Grid, Kernel, Named, Package, Params, Result};

/// From `kernlet compile --debug --set shift=0.25`.
const NUMBERS: &[u8] = include_bytes!("format-1/numbers.knl");
/// From `kernlet compile --debug`.
const WORDS: &[u8] = include_bytes!("format-1/words.knl");
/// From glslang, and then `kernlet compile`.
const GLSL: &[u8] = include_bytes!("format-1/glsl.knl");

fn load(device: &Device, bytes: &[u8]) -> Result<Kernel> {
    // SAFETY: our compiler made these, from WGSL and from valid SPIR-V.
    Ok(device.load(&unsafe { Package::parse(bytes)?.assume_trusted() })?)
}

#[test]
fn the_interface_and_every_form_are_read() -> Result<()> {
    let package = Package::parse(NUMBERS)?;
    let interface = package.interface();
    assert_eq!((package.version(), interface.name(), interface.workgroup_size()), (1, "numbers", [2, 1, 1]));
    let used: Vec<_> =
        interface.bindings().map(|b| (b.name(), b.kind, b.access, b.min_size, b.stride)).collect();
    assert_eq!(
        used,
        [
            ("x", BindingKind::Storage, Access::READ, 8, 8),
            ("y", BindingKind::Storage, Access::WRITE, 148, 148),
            ("scale", BindingKind::Uniform, Access::READ, 8, 0),
            ("bias", BindingKind::Immediate, Access::READ, 4, 0),
        ]
    );
    let unused = interface.declarations().find(|binding| binding.name() == "unused").unwrap();
    assert_eq!((unused.group, unused.binding, unused.access), (0, 5, Access::empty()));
    assert_eq!(interface.bindings().next().unwrap().element, Some(ElementType::F32));
    for kind in [FormKind::Spirv, FormKind::Glsl, FormKind::Bytecode] {
        assert!(package.form(kind).is_some(), "{kind}");
    }
    assert_eq!(package.form(FormKind::FixedBytecode).unwrap().fraction_bits, 16);
    assert_eq!(Package::parse(WORDS)?.interface().workgroup_memory(), 8);
    Ok(())
}

fn numbers(device: &Device) -> Result<()> {
    let pairs = [[0.25f32, 1.375], [0.75, 0.75], [0.625, 2.75], [0.5, 0.125]];
    let mut expected = Vec::new();
    for (i, [a, b]) in pairs.into_iter().enumerate() {
        let order = u8::from(a == b) + 2 * u8::from(a != b) + 4 * u8::from(a < b) + 8 * u8::from(a <= b);
        expected.extend([a + b, a - b, a * b, a / b, b % a, a * 3.0 - 1.5, a.min(b), a.max(b), -a]);
        expected.extend([(a - 0.5).abs(), b.floor(), b.ceil(), (-b).trunc(), b.round_ties_even(), b.sqrt()]);
        expected.extend([1.0 / b.sqrt(), a.powf(b), a.atan2(b), a.hypot(b), a.exp(), a.exp2(), b.ln()]);
        expected.extend([b.log2(), b.sin(), b.cos(), a.tan(), a.asin(), a.acos(), b.atan(), a.sinh()]);
        expected.extend([a.cosh(), a.tanh(), b.asinh(), (b + 1.0).acosh(), a.atanh()]);
        expected
            .extend([(-3.0 * b).trunc() + b.trunc() + f32::from(order) + 0.25, if i > 1 { b } else { a }]);
    }
    let (x, y) = (device.tensor_from(pairs.as_flattened())?, device.tensor::<f32>([expected.len()])?);
    let arguments = (x, y, Named("bias", Params(-1.5f32)), Params([0.0f32, 3.0]));
    device.run(load(device, NUMBERS)?, arguments, Grid::groups(2))?;
    assert_close(device, y, &expected, Tolerance::absolute(2e-3));
    Ok(())
}

fn words(device: &Device) -> Result<()> {
    let pairs = [[0xF234_5678u32, 26], [3, 3], [0x7F80_01FF, 0x80FF_7F05], [1, 0]];
    let total = pairs.iter().map(|[_, b]| b).sum::<u32>();
    let mut expected = Vec::new();
    for (i, [a, b]) in pairs.into_iter().enumerate() {
        let (s, t, me) = (a as i32, b as i32, i as u32 % 2);
        let bytes = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        let order = [a == b, a != b, a < b, a <= b, s < t, s <= t];
        let mut local = [a, b, 9];
        local[b as usize % 3] += 1;
        let collatz = |&n: &u32| (n != 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        expected.extend([
            a.wrapping_sub(b),
            a.wrapping_mul(b) + me,
            a.checked_div(b).unwrap_or(a),
            a.checked_rem(b).unwrap_or(0),
            s.checked_div(t).unwrap_or(s) as u32,
            s.checked_rem(t).unwrap_or(0) as u32,
            (a & b).wrapping_add((a | b).wrapping_mul(a ^ !b)),
            a.wrapping_shl(b),
            a.wrapping_shr(b),
            s.wrapping_shr(b) as u32,
            a.min(b),
            a.max(b),
            s.min(t) as u32,
            s.max(t) as u32,
            a.leading_zeros(),
            a.count_ones(),
            a.reverse_bits(),
            bytes.clone().map(|(p, q)| u32::from(p) * u32::from(q)).sum(),
            bytes.map(|(p, q)| i32::from(p as i8) * i32::from(q as i8)).sum::<i32>() as u32,
            a / 7,
            (0..).zip(order).map(|(bit, holds)| u32::from(holds) << bit).sum(),
            pairs[i ^ 1][0],
            local[a as usize % 3],
            [2, 3, 5, 7, 11][b.min(4) as usize],
            std::iter::successors(Some(b % 64 + 1), collatz).count() as u32 - 1,
            total,
            2,
            pairs[a.min(3) as usize][1],
        ]);
    }
    let (x, y) = (device.tensor_from(pairs.as_flattened())?, device.tensor::<u32>([expected.len()])?);
    let sum = device.tensor::<u32>([1])?;
    device.run(load(device, WORDS)?, (x, y, sum), Grid::groups(2))?;
    assert_eq!(device.to_vec(y)?, expected);
    assert_eq!(device.to_vec(sum)?, [total]);
    Ok(())
}

fn glsl(device: &Device) -> Result<()> {
    let head = [0x8000_0001, 6, 1.5f32.to_bits(), (-2.5f32).to_bits()];
    let x = device.tensor_from(&head.into_iter().chain(10..22).collect::<Vec<u32>>())?;
    let y = device.tensor::<u32>([5])?;
    device.run(load(device, GLSL)?, (x, y), Grid::groups(1))?;
    assert_eq!(device.to_vec(y)?, [3, 6, (-3.75f32).to_bits(), 1, 15]);
    Ok(())
}

#[test]
fn every_form_computes_what_its_source_says() {
    Backends::all().run(|device| [numbers, words, glsl].iter().try_for_each(|check| check(device)));
}

#[test]
fn the_debug_data_still_gives_names_and_lines() -> Result<()> {
    let checker = Checker::open()?;
    numbers(&checker)?;
    checker.assert_clean();
    words(&checker)?;
    let report = checker.report()?;
    assert!(report.findings.iter().any(|finding| matches!(finding.problem, Problem::OutOfBounds { .. })));
    let text = report.to_string();
    assert!(text.contains("of `x`") && text.contains("words.wgsl:") && text.contains("x[a].y"), "{text}");
    Ok(())
}

#[test]
fn a_package_with_textures_runs_everywhere() {
    Backends::all().run(|device| {
        let (kernel, grey) =
            (load(device, include_bytes!("format-1/textures.knl"))?, kernlet::TextureFormat::R8Unorm);
        let picture = device.tensor_from(&[0u8, 40, 80, 120])?.reshape([2, 2, 1])?;
        let mixed = device.tensor::<u8>([1, 1, 1])?;
        device.run(
            kernel,
            (picture.texture(grey)?, kernlet::Sampler::LINEAR, mixed.texture(grey)?),
            Grid::groups(1),
        )?;
        assert_eq!(device.to_vec(mixed)?, [60]);
        Result::Ok(())
    });
}

#[test]
fn a_package_with_subgroups_and_wide_integers_runs_in_software() -> Result<()> {
    let mut options = kernlet::Options::default();
    options.backend = Some(kernlet::BackendKind::Soft);
    let device = kernlet::open_with(&options)?;
    let sums = device.tensor::<u64>([4])?;
    device.run(load(&device, include_bytes!("format-1/subgroups.knl"))?, (sums,), Grid::groups(1))?;
    assert_eq!(device.to_vec(sums)?, [1 << 40, 3 << 40, 6 << 40, 10 << 40]);
    Ok(())
}
