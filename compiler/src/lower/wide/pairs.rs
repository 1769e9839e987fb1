//! Arithmetic on pairs of words. None of it branches, so constants fold through it.

use crate::ir::Binary::{self, *};
use crate::ir::{Builder, Unary, Value};
use crate::lower::values::Sign::{self, Signed, Unsigned};

/// A 64-bit integer: its low word, then its high word.
pub(crate) type Pair = [Value; 2];

const WORD: f32 = 4_294_967_296.0;

impl Builder {
    pub(crate) fn wide(&mut self, bits: u64) -> Pair {
        [bits as u32, (bits >> 32) as u32].map(|word| self.word(word))
    }

    pub(in crate::lower) fn extend(&mut self, word: Value, sign: Sign) -> Pair {
        [word, if sign == Signed { self.with_word(SShr, word, 31) } else { self.word(0) }]
    }

    /// The nearest word to an unsigned pair.
    pub(crate) fn saturate(&mut self, [low, high]: Pair) -> Value {
        let (fits, most) = (self.with_word(Eq, high, 0), self.word(u32::MAX));
        self.select(fits, low, most)
    }

    pub(super) fn select_pair(&mut self, condition: Value, yes: Pair, no: Pair) -> Pair {
        [0, 1].map(|n| self.select(condition, yes[n], no[n]))
    }

    pub(crate) fn are_equal(&mut self, x: Pair, y: Pair) -> Value {
        let halves = [0, 1].map(|n| self.binary(Eq, x[n], y[n]));
        self.reduce(And, &halves)
    }

    /// `less` is `ULt` or `SLt`.
    pub(super) fn is_less(&mut self, less: Binary, x: Pair, y: Pair) -> Value {
        let (tie, low, high) =
            (self.binary(Eq, x[1], y[1]), self.binary(ULt, x[0], y[0]), self.binary(less, x[1], y[1]));
        self.select(tie, low, high)
    }

    /// A sum, a difference, a product, an extreme or a bitwise operation.
    pub(crate) fn on_pairs(&mut self, op: Binary, x: Pair, y: Pair) -> Pair {
        if let UMin | UMax | SMin | SMax = op {
            let is_less = self.is_less(if matches!(op, UMin | UMax) { ULt } else { SLt }, x, y);
            return if matches!(op, UMin | SMin) {
                self.select_pair(is_less, x, y)
            } else {
                self.select_pair(is_less, y, x)
            };
        }
        let low = self.binary(op, x[0], y[0]);
        let high = match op {
            Add | Sub => {
                let carry = if op == Add { self.count(ULt, low, x[0]) } else { self.count(ULt, x[0], y[0]) };
                self.reduce(op, &[x[1], y[1], carry])
            }
            Mul => {
                let parts = [
                    self.binary(UMulHigh, x[0], y[0]),
                    self.binary(Mul, x[0], y[1]),
                    self.binary(Mul, x[1], y[0]),
                ];
                self.reduce(Add, &parts)
            }
            _ => self.binary(op, x[1], y[1]),
        };
        [low, high]
    }

    pub(super) fn negate_pair(&mut self, x: Pair) -> Pair {
        let zero = self.wide(0);
        self.on_pairs(Sub, zero, x)
    }

    /// `x`, negated if the top bit of `word` is set.
    pub(super) fn with_sign_of(&mut self, x: Pair, word: Value) -> Pair {
        let sign = [self.with_word(SShr, word, 31); 2];
        let flipped = self.on_pairs(Xor, x, sign);
        self.on_pairs(Sub, flipped, sign)
    }

    /// Shifts by `count % 64`.
    pub(super) fn shift_pair(&mut self, op: Binary, [low, high]: Pair, count: Value) -> Pair {
        let (giver, taker, within, across) =
            if op == Shl { (low, high, Shl, UShr) } else { (high, low, UShr, Shl) };
        // The bits that cross move by 32 - count, which takes two steps since that may be 32.
        let (once, rest) = (self.with_word(across, giver, 1), self.unary(Unary::Not, count));
        let parts = [self.binary(across, once, rest), self.binary(within, taker, count)];
        let near = [self.binary(op, giver, count), self.reduce(Or, &parts)];
        let far = [self.extend(giver, if op == SShr { Signed } else { Unsigned })[1], near[0]];
        let whole_word = self.with_word(And, count, 32);
        let is_near = self.with_word(Eq, whole_word, 0);
        let [giver, taker] = self.select_pair(is_near, near, far);
        if op == Shl { [giver, taker] } else { [taker, giver] }
    }

    /// Words whose lowest `count` bits are set.
    pub(crate) fn ones_below<const N: usize>(&mut self, count: Value) -> [Value; N] {
        std::array::from_fn(|n| {
            let (start, zero) = (self.word(32 * n as u32), self.word(0));
            let end = self.binary(UMax, count, start);
            let here = self.binary(Sub, end, start);
            self.bit_mask(zero, here).1
        })
    }

    /// The position of the highest set bit in some words, of which the first is the lowest; -1 if there is none.
    pub(crate) fn highest_of(&mut self, words: &[Value]) -> Value {
        let none = self.word(u32::MAX);
        words.iter().zip(0..).fold(none, |found, (&word, n)| self.position_in(word, n, found))
    }

    /// The same for the lowest set bit.
    pub(crate) fn lowest_of(&mut self, words: &[Value]) -> Value {
        let none = self.word(u32::MAX);
        words.iter().enumerate().rfold(none, |found, (n, &word)| {
            let negated = self.negate(word);
            let lowest = self.binary(And, word, negated);
            self.position_in(lowest, n as u32, found)
        })
    }

    fn position_in(&mut self, word: Value, n: u32, otherwise: Value) -> Value {
        let (is_empty, within) = (self.with_word(Eq, word, 0), self.highest_one(word));
        let position = self.with_word(Add, within, 32 * n);
        self.select(is_empty, otherwise, position)
    }

    /// The unsigned quotient and remainder. A divisor of 0 counts as 1.
    pub(super) fn divide(&mut self, x: Pair, y: Pair) -> [Pair; 2] {
        let one @ [unit, zero] = self.wide(1);
        let y = self.on_pairs(UMax, y, one);
        // A divisor of one word divides each word of `x` in turn. Of a longer one, the leading word gives an estimate.
        let is_short = self.with_word(Eq, y[1], 0);
        let (upper, carried) = (self.binary(UDiv, x[1], y[0]), self.binary(URem, x[1], y[0]));
        let spare = self.unary(Unary::LeadingZeros, y[1]);
        let ([_, leading], half) = (self.shift_pair(Shl, y, spare), self.shift_pair(UShr, x, unit));
        let (dividend, divisor) =
            (self.select_pair(is_short, [x[0], carried], half), self.select(is_short, y[0], leading));
        let lower = self.divide_by_word(dividend, divisor);
        // Scaled back, the estimate is right or one too large. One less is right or one too small.
        let back = self.with_word(Xor, spare, 31);
        let estimate = self.binary(UShr, lower, back);
        let estimate = self.binary(UMax, estimate, unit);
        let estimate = self.binary(Sub, estimate, unit);
        let quotient = self.select_pair(is_short, [lower, upper], [estimate, zero]);
        let taken = self.on_pairs(Mul, quotient, y);
        let rest = self.on_pairs(Sub, x, taken);
        let (is_right, more, less) =
            (self.is_less(ULt, rest, y), self.on_pairs(Add, quotient, one), self.on_pairs(Sub, rest, y));
        [self.select_pair(is_right, quotient, more), self.select_pair(is_right, rest, less)]
    }

    /// A quotient that fits a word, by Knuth's algorithm D on digits of 16 bits.
    fn divide_by_word(&mut self, x: Pair, divisor: Value) -> Value {
        let spare = self.unary(Unary::LeadingZeros, divisor);
        let ([low, mut rest], divisor) = (self.shift_pair(Shl, x, spare), self.binary(Shl, divisor, spare));
        let [minor, major] = [0, 16].map(|offset| self.field(divisor, offset, 16, Unsigned));
        let [upper, lower] = [16, 0].map(|offset| {
            let next = self.field(low, offset, 16, Unsigned);
            let (mut digit, mut over) = (self.binary(UDiv, rest, major), self.binary(URem, rest, major));
            for _ in 0..2 {
                let (available, needed) = (self.join(&[next, over], 16), self.binary(Mul, digit, minor));
                let excesses = [self.with_word(ULt, digit, 1 << 16), self.binary(ULe, needed, available)];
                let (fits, has_room) = (self.reduce(And, &excesses), self.with_word(ULt, over, 1 << 16));
                let is_too_large = self.unary(Unary::Not, fits);
                let is_too_large = self.binary(And, is_too_large, has_room);
                let corrected = [self.with_word(Sub, digit, 1), self.binary(Add, over, major)];
                [digit, over] = self.select_pair(is_too_large, corrected, [digit, over]);
            }
            let (available, taken) = (self.join(&[next, rest], 16), self.binary(Mul, digit, divisor));
            rest = self.binary(Sub, available, taken);
            digit
        });
        self.join(&[lower, upper], 16)
    }

    /// The nearest float. Fixed point saturates long before a word does.
    pub(in crate::lower) fn pair_to_float(&mut self, x: Pair, sign: Sign) -> Value {
        let magnitude = if sign == Signed { self.with_sign_of(x, x[1]) } else { x };
        if self.is_fixed() {
            let word = self.saturate(magnitude);
            let word = self.with_word(UMin, word, i32::MAX as u32);
            let word = if sign == Signed { self.with_sign_of([word; 2], x[1])[0] } else { word };
            return self.unary(Unary::SignedToFloat, word);
        }
        // The leading word is converted, with its last bit set if any bit after it is, so that it rounds as the whole does.
        let spare = self.unary(Unary::LeadingZeros, magnitude[1]);
        let [rest, leading] = self.shift_pair(Shl, magnitude, spare);
        let sticky = self.with_word(UMin, rest, 1);
        let leading = self.binary(Or, leading, sticky);
        let bias = self.word(127 + 32);
        let exponent = self.binary(Sub, bias, spare);
        let mut scale = self.with_word(Shl, exponent, 23);
        if sign == Signed {
            let minus = self.with_word(And, x[1], 1 << 31);
            scale = self.binary(Or, scale, minus);
        }
        let factors = [self.unary(Unary::UnsignedToFloat, leading), self.unary(Unary::FromBits, scale)];
        self.reduce(FMul, &factors)
    }

    /// Converts a float that had `bits` bits, clamping to the integers that both types hold. NaN gives 0.
    pub(in crate::lower) fn float_to_pair(&mut self, x: Value, bits: u32, sign: Sign) -> Pair {
        if bits == 16 || self.is_fixed() {
            let word = self.truncate(x, [bits, 32], sign);
            return self.extend(word, sign);
        }
        let end = if sign == Signed { WORD * WORD / 2.0 } else { WORD * WORD };
        let [zero, low, high] =
            [0.0, if sign == Signed { -end } else { 0.0 }, end.next_down()].map(|bound| self.float(bound));
        let is_nan = self.is_nan(x);
        let x = self.select(is_nan, zero, x);
        let x = self.clamp(FMax, FMin, [x, low, high]);
        let magnitude = self.unary(Unary::FAbs, x);
        let words = self.with_float(FMul, magnitude, 1.0 / WORD);
        let words = self.unary(Unary::Trunc, words);
        let whole = self.with_float(FMul, words, WORD);
        let pair =
            [self.binary(FSub, magnitude, whole), words].map(|part| self.unary(Unary::FloatToUnsigned, part));
        let bits = self.unary(Unary::ToBits, x);
        self.with_sign_of(pair, bits)
    }
}
