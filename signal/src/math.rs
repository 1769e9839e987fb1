//! The functions of `f64` that tables need, which the standard library does not offer in a `const`.

use core::f64::consts::{LN_2, SQRT_2, TAU};

/// The nearest integer, with halves rounded up.
pub const fn nearest(x: f64) -> i64 {
    let whole = (x + 0.5) as i64;
    whole - (whole as f64 > x + 0.5) as i64
}

/// The cosine of an angle in whole turns.
pub const fn cos_turns(turns: f64) -> f64 {
    let angle = (turns - nearest(turns) as f64) * TAU;
    let (mut sum, mut n) = (1.0, 30.0);
    while n > 0.0 {
        sum = 1.0 - sum * angle * angle / (n * (n - 1.0));
        n -= 2.0;
    }
    sum
}

/// The point of the unit circle that lies `part / whole` of a turn clockwise from 1.
pub const fn clockwise(part: usize, whole: usize) -> [f64; 2] {
    let turns = part as f64 / whole as f64;
    [cos_turns(turns), cos_turns(turns + 0.25)]
}

/// The natural logarithm of a positive, normal number.
pub const fn ln(x: f64) -> f64 {
    let power = ((x * SQRT_2).to_bits() >> 52) as i64 - 1023;
    let near_one = x * two_to_the(-power);
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let (mut sum, mut n) = (0.0, 23.0);
    while n > 0.0 {
        sum = 1.0 / n + sum * ratio * ratio;
        n -= 2.0;
    }
    2.0 * ratio * sum + power as f64 * LN_2
}

/// A positive number to a power, where the result is a normal number.
pub const fn pow(base: f64, exponent: f64) -> f64 {
    let natural = ln(base) * exponent;
    let power = nearest(natural / LN_2);
    let rest = natural - power as f64 * LN_2;
    let (mut sum, mut n) = (1.0, 15.0);
    while n > 0.0 {
        sum = 1.0 + sum * rest / n;
        n -= 1.0;
    }
    sum * two_to_the(power)
}

const fn two_to_the(power: i64) -> f64 {
    f64::from_bits((power.wrapping_add(1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_standard_librarys() {
        for x in (1..4000).map(|n| f64::from(n).powi(2) * 1e-4) {
            assert!((cos_turns(x) - (x.fract() * TAU).cos()).abs() < 1e-14, "cos of {x} turns");
            assert!((ln(x) - x.ln()).abs() < 1e-14, "ln of {x}");
            assert!((pow(x, -0.95) / x.powf(-0.95) - 1.0).abs() < 1e-14, "power of {x}");
        }
        assert_eq!([-1.5, -0.6, -0.5, 0.4, 2.5].map(nearest), [-1, -1, 0, 0, 3]);
    }
}
