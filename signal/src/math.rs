//! The functions that tables need, which the standard library does not offer in a `const`.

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

/// `ln(1 + x)` of a number that is not negative, with the roundings of `log1pf` in newlib and in glibc up to 2.40.
///
/// The correctly rounded value would change a few of TFLite Micro's weights by one.
pub const fn ln_1p(x: f32) -> f32 {
    const SERIES: [f32; 7] =
        [0.147_981_99, 0.153_138_38, 0.181_835_73, 0.222_221_99, 0.285_714_3, 0.4, 0.666_666_7];
    const LN_2_PARTS: [f32; 2] = [0.693_138_1, 9.058_001e-6];
    // 1 + x is 2^octaves × (1 + near) + lost, where 1 + near lies from √½ to √2.
    let sum = 1.0 + x;
    let octaves = (sum.to_bits() + (0x80_0000 - 0x35_04f7)) as i32 / 0x80_0000 - 127;
    let near = if octaves == 0 { x } else { sum * two_to_the(-octaves as i64) as f32 - 1.0 };
    let lost = if sum >= 2.0 { 1.0 - (sum - x) } else { x - (sum - 1.0) };
    let (half_square, ratio) = (0.5 * near * near, near / (2.0 + near));
    let (mut series, mut n) = (0.0, 0);
    while n < SERIES.len() {
        series = ratio * ratio * (SERIES[n] + series);
        n += 1;
    }
    let (tail, whole) = (ratio * (half_square + series), octaves as f32);
    let fine = if octaves == 0 { 0.0 } else { whole * LN_2_PARTS[1] + lost / sum };
    whole * LN_2_PARTS[0] - (half_square - (tail + fine) - near)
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
            assert!((f64::from(ln_1p(x as f32)) / x.ln_1p() - 1.0).abs() < 2e-7, "ln of 1 + {x}");
            assert!((pow(x, -0.95) / x.powf(-0.95) - 1.0).abs() < 1e-14, "power of {x}");
        }
        // glibc 2.36 gives these, and neither is the nearest float.
        assert_eq!([1.625, 4.5].map(|x| ln_1p(x).to_bits()), [0x3f77_0f8a, 0x3fda_3530]);
        assert_eq!([-1.5, -0.6, -0.5, 0.4, 2.5].map(nearest), [-1, -1, 0, 0, 3]);
    }
}
