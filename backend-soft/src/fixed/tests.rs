//! Sweeps every fixed-point operation against `f64`.

extern crate std;

use std::vec::Vec;
use std::{format, println};

use super::{Binary, Format, Loss, Unary};

fn formats() -> impl Iterator<Item = Format> {
    (0..40).filter_map(Format::new)
}

fn real(q: Format, raw: i32) -> f64 {
    f64::from(raw) / f64::from(q.one())
}

/// A real number in units of the last place, within the format's range.
fn units(q: Format, x: f64) -> f64 {
    (x * f64::from(q.one())).clamp(i32::MIN.into(), i32::MAX.into())
}

/// The ends of the range and the neighbours of 0, 1/2, 1 and 2.
fn edges(q: Format) -> Vec<i32> {
    let centres = [0, q.one() / 2, q.one(), 2 * q.one(), i32::MAX - 1];
    let near = centres.into_iter().flat_map(|x| [x - 1, x, x + 1]);
    near.flat_map(|x| [x, -x]).chain([i32::MIN]).collect()
}

/// A value of any magnitude, or one close to ±1 or to a multiple of π/2.
fn draw(q: Format, random: &mut fastrand::Rng) -> i32 {
    let any = random.i32(..) >> random.u32(..32);
    let offset = random.i32(..) >> random.u32(14..32);
    let quarter = core::f64::consts::FRAC_PI_2;
    match random.u8(..8) {
        0 => q.one() * any.signum() + offset,
        1 => (units(q, (real(q, any) / quarter).round() * quarter) as i32).saturating_add(offset >> 12),
        _ => any,
    }
}

/// The true result, which is NaN outside the domain.
fn true_unary(q: Format, operation: Unary, a: i32) -> f64 {
    let x = real(q, a);
    match operation {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Floor => x.floor(),
        Unary::Trunc => x.trunc(),
        Unary::Fract => x - x.floor(),
        Unary::FromI32 => a.into(),
        Unary::Ceil => x.ceil(),
        Unary::RoundEven => x.round_ties_even(),
        Unary::Sqrt => x.sqrt(),
        Unary::InverseSqrt => x.sqrt().recip(),
        Unary::Exp => x.exp(),
        Unary::Exp2 => x.exp2(),
        Unary::Log => x.ln(),
        Unary::Log2 => x.log2(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Tan => x.tan(),
        Unary::Asin => x.asin(),
        Unary::Acos => x.acos(),
        Unary::Atan => x.atan(),
        Unary::Sinh => x.sinh(),
        Unary::Cosh => x.cosh(),
        Unary::Tanh => x.tanh(),
        Unary::Asinh => x.asinh(),
        Unary::Acosh => x.acosh(),
        Unary::Atanh => x.atanh(),
    }
}

fn true_binary(q: Format, operation: Binary, a: i32, b: i32) -> f64 {
    let (x, y) = (real(q, a), real(q, b));
    match operation {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::Rem => x % y,
        Binary::Div => x / y,
        Binary::Pow => x.powf(y),
        Binary::Atan2 => x.atan2(y),
        Binary::Hypot => x.hypot(y),
    }
}

/// The worst errors of one operation in one format.
#[derive(Default)]
struct Worst {
    /// In units of the last place, among results of magnitude up to 1.
    small: f64,
    /// In units of the last place, among all results.
    anywhere: f64,
    /// Relative, among results above 1 that are more than one unit off.
    relative: f64,
}

impl Worst {
    /// Notes one result, and holds it and its reported loss to the truth.
    fn note(&mut self, q: Format, truth: f64, got: i32, loss: Option<Loss>) -> bool {
        if truth.is_nan() {
            return loss == Some(Loss::Undefined);
        }
        let expected = units(q, truth);
        let error = (f64::from(got) - expected).abs();
        self.anywhere = self.anywhere.max(error);
        if truth.abs() <= 1.0 {
            self.small = self.small.max(error);
        } else if error > 1.0 {
            self.relative = self.relative.max(error / expected.abs());
        }
        let close = error <= 1.0 || (truth.abs() > 1.0 && error <= expected.abs() * 2f64.powi(-22));
        let beyond = (truth * f64::from(q.one()) - expected).abs() > 1024.0;
        close
            && match loss {
                None => !beyond,
                Some(Loss::Saturated) => got == i32::MAX || got == i32::MIN,
                Some(Loss::Underflowed) => got == 0,
                Some(Loss::Undefined) => false,
            }
    }
}

fn sweep_unary(q: Format, operation: Unary, draws: usize) -> Worst {
    let (mut random, mut worst) = (fastrand::Rng::with_seed(q.bits.into()), Worst::default());
    for a in edges(q).into_iter().chain((0..draws).map(|_| draw(q, &mut random))) {
        let (truth, got) = (true_unary(q, operation, a), q.unary(operation, a));
        let loss = q.unary_loss(operation, a);
        let fine = worst.note(q, truth, got, loss);
        assert!(fine, "{q:?} {operation:?}({a}) = {got}, {loss:?}, not {}", units(q, truth));
    }
    worst
}

fn sweep_binary(q: Format, operation: Binary, draws: usize) -> Worst {
    let (mut random, mut worst) = (fastrand::Rng::with_seed(q.bits.into()), Worst::default());
    let corners = edges(q).into_iter().flat_map(|a| edges(q).into_iter().map(move |b| (a, b)));
    for (a, b) in corners.chain((0..draws).map(|_| (draw(q, &mut random), draw(q, &mut random)))) {
        let (truth, got) = (true_binary(q, operation, a, b), q.binary(operation, a, b));
        let loss = q.binary_loss(operation, a, b);
        let fine = worst.note(q, truth, got, loss);
        assert!(fine, "{q:?} {operation:?}({a}, {b}) = {got}, {loss:?}, not {}", units(q, truth));
    }
    worst
}

#[test]
fn every_function_is_within_one_unit_or_22_bits_in_every_format() {
    assert_eq!(formats().count(), 17);
    for q in formats() {
        for &operation in Unary::ALL {
            sweep_unary(q, operation, 2000);
        }
        for &operation in Binary::ALL {
            sweep_binary(q, operation, 4000);
        }
    }
}

#[test]
fn arithmetic_is_rounded_to_nearest_and_rounding_is_exact() {
    use {Binary::*, Unary::*};
    for q in formats() {
        for operation in [Neg, Abs, Floor, Trunc, Fract, Ceil, RoundEven, FromI32] {
            assert_eq!(sweep_unary(q, operation, 500).anywhere, 0.0, "{q:?} {operation:?}");
        }
        for operation in [Add, Sub, Rem] {
            assert_eq!(sweep_binary(q, operation, 500).anywhere, 0.0, "{q:?} {operation:?}");
        }
        for operation in [Mul, Div, Hypot] {
            assert!(sweep_binary(q, operation, 500).anywhere <= 0.5, "{q:?} {operation:?}");
        }
        assert!(sweep_unary(q, Sqrt, 500).anywhere <= 0.5, "{q:?}");
    }
}

#[test]
fn conversions_agree_with_the_float_ones() {
    let mut random = fastrand::Rng::with_seed(2);
    for q in formats() {
        for a in edges(q).into_iter().chain((0..4000).map(|_| draw(q, &mut random))) {
            let x = real(q, a);
            assert_eq!(q.to_f32_bits(a), (x as f32).to_bits(), "{q:?} {a}");
            assert_eq!((q.to_i32(a), q.to_u32(a)), (x as i32, x as u32), "{q:?} {a}");
            assert_eq!(q.from_u32(a as u32), units(q, f64::from(a as u32)) as i32, "{q:?} {a}");
            let odd = [f32::from_bits(a as u32), f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -0.0];
            for y in [x as f32, x as f32 * 0.5, x as f32 * 1.37].into_iter().chain(odd) {
                assert_eq!(q.from_f32_bits(y.to_bits()), units(q, y.into()).round() as i32, "{q:?} {y}");
            }
        }
    }
}

#[test]
fn arguments_outside_a_domain_are_clamped_to_it() {
    for q in formats() {
        let (one, two) = (q.one(), 2 * q.one());
        assert_eq!([q.sqrt(-one), q.acosh(0), q.div(0, 0), q.rem(one, 0)], [0; 4]);
        assert_eq!([q.inverse_sqrt(-one), q.atanh(two), q.pow(-two, -one / 2)], [i32::MAX; 3]);
        assert_eq!([q.log(-one), q.log2(-one), q.atanh(-two)], [i32::MIN; 3]);
        assert_eq!([q.asin(two), q.acos(-two), q.pow(-two, one / 2)], [q.asin(one), q.acos(-one), 0]);
    }
}

#[test]
fn whole_powers_of_two_and_their_logarithms_are_exact() {
    for q in formats() {
        for n in -(q.bits as i32)..31 - q.bits as i32 {
            let (exponent, power) = (q.from_i32(n), 1 << (q.bits as i32 + n));
            assert_eq!([q.exp2(exponent), q.pow(2 * q.one(), exponent)], [power; 2], "{q:?} {n}");
            assert_eq!(q.log2(power), exponent, "{q:?} {n}");
        }
        assert_eq!([q.exp(0), q.cos(0), q.cosh(0), q.tanh(i32::MAX)], [q.one(); 4]);
    }
}

#[test]
fn saturation_and_underflow_are_told_from_exact_results() {
    use Loss::*;
    let q = Format::Q16_16;
    assert_eq!(q.binary_loss(Binary::Add, i32::MAX, 1), Some(Saturated));
    assert_eq!(q.binary_loss(Binary::Add, i32::MAX - 1, 1), None);
    assert_eq!(q.binary_loss(Binary::Mul, i32::MIN, q.one()), None);
    assert_eq!(q.binary_loss(Binary::Mul, 100, 100), Some(Underflowed));
    assert_eq!(q.binary_loss(Binary::Mul, 0, 100), None);
    assert_eq!(q.binary_loss(Binary::Div, 1, q.from_i32(3)), Some(Underflowed));
    assert_eq!(q.binary_loss(Binary::Sub, 7, 7), None);
    assert_eq!(q.unary_loss(Unary::Neg, i32::MIN), Some(Saturated));
    assert_eq!(q.unary_loss(Unary::Exp, q.from_i32(-20)), Some(Underflowed));
    assert_eq!(q.unary_loss(Unary::Floor, 1), None);
    let loaded = [-32768.0, 0.0, 32768.0, -32769.0, 1e-6, f32::NAN].map(|x| q.f32_bits_loss(x.to_bits()));
    assert_eq!(loaded, [None, None, Some(Saturated), Some(Saturated), Some(Underflowed), Some(Undefined)]);
}

#[test]
#[ignore = "a dense sweep that prints the worst error of each function"]
fn worst_errors() {
    const DRAWS: usize = 2_000_000;
    let row = |name: &dyn core::fmt::Debug, sweep: &dyn Fn(Format) -> Worst| {
        let all: Vec<_> = formats().map(sweep).collect();
        let small = all.iter().map(|worst| worst.small).fold(0.0, f64::max);
        let relative = all.iter().map(|worst| worst.relative).fold(0.0, f64::max);
        let relative = if relative > 0.0 { format!("2^{:.1}", relative.log2()) } else { "1 unit".into() };
        println!("| {name:?} | {:.2} | {small:.2} | {relative} |", sweep(Format::Q16_16).small);
    };
    Unary::ALL.iter().for_each(|&operation| row(&operation, &|q| sweep_unary(q, operation, DRAWS)));
    Binary::ALL.iter().for_each(|&operation| row(&operation, &|q| sweep_binary(q, operation, DRAWS)));
}
