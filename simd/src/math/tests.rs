//! Each function against `f64`, on every instruction set.

use crate::{F32, Level, Simd, dispatch};

/// Special values, floats of every exponent, ordinary ones, and the floats nearest the zeros of sine and cosine.
fn arguments() -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut all =
        vec![0.0, 1.0, f32::INFINITY, f32::NAN, f32::MAX, f32::MIN_POSITIVE, 1e-45, 88.72, 88.73, 103.9];
    all.extend((0..30_000).map(|_| f32::from_bits(random.u32(..))));
    for scale in [0.5, 2.0, 12.0, 110.0, 40_000.0] {
        all.extend((0..10_000).map(|_| random.f32() * scale));
    }
    all.extend((1..21_000).map(|n| (f64::from(n) * core::f64::consts::FRAC_PI_2) as f32));
    all.iter().flat_map(|&x| [x, -x]).collect()
}

/// `least` is the least magnitude that the function must tell from zero.
fn is_close(got: f32, exact: f64, least: f32) -> bool {
    let nearest = exact as f32;
    if !nearest.is_finite() || exact == 0.0 {
        return got.to_bits() == nearest.to_bits() || got.is_nan() && exact.is_nan();
    }
    let unit = nearest.abs() - nearest.abs().next_down();
    (f64::from(got) - exact).abs() <= f64::from(4.0 * unit) || got == 0.0 && nearest.abs() < least
}

macro_rules! accurate {
    ($($test:ident: $function:ident = $exact:expr, $least:expr;)*) => {$(
        #[test]
        fn $test() {
            #[inline(always)]
            fn apply<S: Simd>(simd: S, values: &mut [f32]) {
                for part in values.chunks_mut(S::LANES) {
                    F32::load_first(simd, part).$function().store_first(part);
                }
            }
            let arguments = arguments();
            for level in Level::all() {
                let mut results = arguments.clone();
                dispatch!(level, simd => apply(simd, &mut results));
                for (&x, got) in arguments.iter().zip(results) {
                    let exact = $exact(f64::from(x));
                    assert!(is_close(got, exact, $least), "{}: {x:e} gives {got:e}, not {exact:e}", level.name());
                }
            }
        }
    )*};
}

accurate! {
    exp_is_accurate: exp = f64::exp, 0.0;
    ln_is_accurate: ln = f64::ln, 0.0;
    tanh_is_accurate: tanh = f64::tanh, 0.0;
    sigmoid_is_accurate: sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp()), f32::MIN_POSITIVE;
    sin_is_accurate: sin = f64::sin, 0.0;
    cos_is_accurate: cos = f64::cos, 0.0;
}
