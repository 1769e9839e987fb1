//! Functions of fixed-point numbers, by gemmlowp's methods. The references' results depend on every rounding here.
//!
//! Q*m* is an `i32` with *m* integer bits, and so `31 − m` after the point. In Q0, `i32::MAX` stands for 1.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, SQRT_2};

use kernlet_graph::Expr;

fn constant(real: f64, integer_bits: i32) -> Expr {
    ((real * 2f64.powi(31 - integer_bits)).round() as i32).into()
}

fn times(a: &Expr, b: &Expr) -> Expr {
    a.high_product(b)
}

fn saturating_shift(x: Expr, count: i32) -> Expr {
    let most = i32::MAX >> count;
    x.gt(most).select(i32::MAX, x.lt(-most).select(i32::MIN, &x << count))
}

/// `e^x` in Q0, for `x` at most 0 with up to 5 integer bits.
///
/// A quartic round -1/8 covers the quarter below 0, and each higher bit of `x` is a constant factor.
pub(crate) fn exp(x: Expr, integer_bits: i32) -> Expr {
    let quarter = 1 << (29 - integer_bits);
    let near = (&x & (quarter - 1)) - quarter;
    let t = (&near << integer_bits) + constant(0.125, 0);
    let square = times(&t, &t);
    let higher = times(&square, &square).rounding_shift(2) + times(&square, &t);
    let series = t + (higher.high_product(constant(1.0 / 3.0, 0)) + square).rounding_shift(1);
    let (centre, quarters) = (constant((-0.125f64).exp(), 0), near - &x);
    let power = (0..integer_bits + 2).fold(times(&centre, &series) + centre, |power, bit| {
        let factor = constant((-0.25 * f64::from(1 << bit)).exp(), 0);
        (&quarters & (quarter << bit)).to_bool().select(times(&power, &factor), power)
    });
    x.eq(0).select(i32::MAX, power)
}

/// `2 / (1 + x)` in Q2, for `x` from 0 to 1 in Q0, by three of Newton's steps.
fn two_over_one_plus(x: Expr) -> Expr {
    let half = (x >> 1) + constant(0.5, 0);
    let first = constant(48.0 / 17.0, 2) + times(&half, &constant(-32.0 / 17.0, 2));
    (0..3).fold(first, |guess, _| (times(&guess, &(constant(1.0, 2) - times(&half, &guess))) << 2) + guess)
}

fn one_over_one_plus(x: Expr) -> Expr {
    saturating_shift(two_over_one_plus(x), 1)
}

/// For bits that count above 0, a Q0 and a count such that `1 / x` is the Q0 over `2^count`.
pub(crate) fn reciprocal(x: Expr, integer_bits: i32) -> (Expr, Expr) {
    let spare = x.leading_zeros().to_i32();
    (one_over_one_plus((x << &spare).to_i32() & i32::MAX), -spare + integer_bits)
}

/// The logistic function, from Q4 to Q0.
pub(crate) fn logistic(x: Expr) -> Expr {
    let above = one_over_one_plus(exp(-x.abs(), 4));
    x.eq(0).select(constant(0.5, 0), x.gt(0).select(&above, -&above + i32::MAX))
}

/// The hyperbolic tangent, from Q4 to Q0.
pub(crate) fn tanh(x: Expr) -> Expr {
    // Read as Q5, it is doubled.
    let above = saturating_shift(two_over_one_plus(exp(-x.abs(), 5)) - constant(1.0, 2), 2);
    x.eq(0).select(0, x.gt(0).select(&above, -&above))
}

/// `1 / √x` of a whole number, as the mantissa and shift of a multiplier. It takes 0 as 1.
pub(crate) fn inverse_root(x: Expr) -> (Expr, Expr) {
    let pairs = ((x.leading_zeros() - 1) >> 1) - 1;
    let normal = pairs.lt(0).select(&x >> 2, &x << (&pairs * 2));
    let half = (normal >> 1).rounding_shift(1);
    let root = (0..5).fold(constant(1.0, 3), |guess, _| {
        let cube = saturating_shift(times(&times(&guess, &guess), &guess), 6);
        saturating_shift(times(&constant(1.5, 3), &guess) - times(&half, &cube), 3)
    });
    let (mantissa, shift) = (root.high_product(constant(FRAC_1_SQRT_2, 0)), pairs - 11);
    (x.le(1).select(i32::MAX, mantissa << shift.max(0)), x.le(1).select(0, shift.min(0)))
}

/// The natural logarithm, from Q12 at least 1 to Q5.
///
/// Half powers of two bring `x` near to the fourth root of 1/2, where a ratio of polynomials serves.
pub(crate) fn ln(x: Expr) -> Expr {
    let (root_half, root) = (constant(FRAC_1_SQRT_2, 0), SQRT_2.sqrt());
    let [spare, spare_below] = [x.clone(), times(&x, &root_half)].map(|x| x.leading_zeros() - 1);
    let raised = saturating_shift(times(&(&x << &spare), &root_half), 1);
    let near = raised.min(spare_below.gt(&spare).select(i32::MAX, x << &spare));
    let quarters = (spare * -4 + 45).max(spare_below * -4 + 47);

    let centre = constant(1.0 / root, 0);
    let mean = ((near.to_u32() + centre.to_u32() + 1) >> 1).to_i32();
    let gap = (&near - centre) * 2;
    let square = times(&gap, &gap);
    let numerator = times(&gap, &near) + times(&gap, &square).high_product(constant(11.0 / 240.0 * root, 0));
    let inner = constant(2.0 / root - root, 0) + &gap + square.high_product(constant(root / 20.0, 0));
    let denominator = mean.high_product(inner) + gap.high_product(constant(root / 4.0, 0));
    let ratio = numerator.rounding_shift(6).high_product(one_over_one_plus(denominator));
    ((quarters << 23).high_product(constant(LN_2, 0)) + ratio) << 1
}
