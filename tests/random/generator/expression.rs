//! Random expressions. None is constant, since WGSL rejects a constant overflow or stray index.

use super::{Access, Generator, Place, Type};

/// The forms of each type. `U`, `I`, `B`, `F` and `V` after a `$` stand for an expression of that
/// type, `$W` for any `u32` literal, and `$N` for one from 1 to 31.
#[rustfmt::skip]
fn forms(ty: Type) -> &'static [&'static str] {
    match ty {
        Type::Unsigned => &[
            "($U + $U)", "($U - $U)", "($U * $U)", "($U / $U)", "($U % $U)", "($U & $U)", "($U | $U)",
            "($U ^ $U)", "($U << $U)", "($U >> $U)", "(~$U)", "($U + $W)", "($W - $U)", "($U * $W)",
            "($U ^ $W)", "($U & $W)", "($U / $N)", "($U % $N)", "($U << $N)", "($U >> $N)", "($W / $U)",
            "($U * $N + $U)", "min($U, $U)", "max($U, $W)", "clamp($U, $U, $U)", "select($U, $U, $B)",
            "select($W, $W, $B)", "countOneBits($U)", "reverseBits($U)", "firstLeadingBit($U)",
            "firstTrailingBit($U)", "countLeadingZeros($U)", "extractBits($U, $U % 40u, $U % 40u)",
            "insertBits($U, $U, $U % 40u, $N)", "u32($I)", "u32($B)", "u32($F)", "dot($V, $V)", "$V.z",
            "$V[$U]", "dot4U8Packed($U, $U)", "pack4xU8($V)",
        ],
        Type::Signed => &[
            "i32($U)", "($I + $I)", "($I - $I)", "($I * $I)", "($I / $I)", "($I % $I)", "($I >> $U)",
            "($I << $U)", "($I >> $N)", "($I / i32($N))", "($I % -i32($N))", "(-$I)", "abs($I)", "sign($I)",
            "min($I, $I)", "max($I, $I)", "clamp($I, -9, 99)", "select($I, $I, $B)", "firstLeadingBit($I)",
            "extractBits($I, $U % 40u, $N)", "i32($F)", "dot4I8Packed($U, $U)",
        ],
        Type::Bool => &[
            "($U < $U)", "($U >= $U)", "($I < $I)", "($I <= $I)", "($I > 0)", "($U == $U)", "($U != $W)",
            "(($U & 1u) == 0u)", "($U % 3u == 1u)", "($U % $N < 3u)", "($F < $F)", "($F == $F)", "(!$B)",
            "($B && $B)", "($B || $B)", "($B != $B)", "($B & $B)", "any($V == $V)", "all($V >= $V)",
        ],
        Type::Float => &[
            "(f32($I % 256) * 0.25)", "f32($U % 64u)", "clamp($F + $F, -64.0, 64.0)", "(-$F)", "abs($F)",
            "clamp(floor($F * $F), -64.0, 64.0)", "min($F, $F)", "max($F, 1.25)", "select($F, $F, $B)",
            "select($F, 2.5, $B)", "trunc($F)", "fract($F)", "bitcast<f32>(bitcast<u32>($F))",
        ],
        Type::Vector => &[
            "vec4u($U, $U, $N, $U)", "vec4u($U)", "($V + $V)", "($V * $U)", "($V / $V)", "($V >> $V)",
            "$V.wxzy", "vec4u($V.zw, $V.yy)", "min($V, $V)", "select($V, $V, ($V < $V))", "unpack4xU8($U)",
        ],
    }
}

impl Generator {
    /// An expression nested up to `depth` deep. A uniform one is the same throughout the workgroup.
    pub(super) fn expression(&mut self, ty: Type, depth: u32, uniform: bool) -> String {
        if depth == 0 || self.one_in(5) {
            return self.leaf(ty, depth, uniform);
        }
        let form = self.extended_form(ty, uniform).unwrap_or_else(|| self.pick(forms(ty)));
        self.fill(form, depth, uniform)
    }

    /// Fills the holes of a form.
    pub(super) fn fill(&mut self, form: &str, depth: u32, uniform: bool) -> String {
        let mut pieces = form.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (hole, rest) = piece.split_at(1);
            text += &match hole {
                "U" => self.expression(Type::Unsigned, depth - 1, uniform),
                "I" => self.expression(Type::Signed, depth - 1, uniform),
                "B" => self.expression(Type::Bool, depth - 1, uniform),
                "F" => self.expression(Type::Float, depth - 1, uniform),
                "V" => self.expression(Type::Vector, depth - 1, uniform),
                "W" => format!("{}u", self.word()),
                _ => format!("{}u", self.random.u32(1..32)),
            };
            text += rest;
        }
        text
    }

    /// An expression that may differ between invocations, though now and then it does not.
    pub(super) fn value(&mut self, ty: Type) -> String {
        let (depth, uniform) = (self.random.u32(1..=2), self.one_in(8));
        self.expression(ty, depth, uniform)
    }

    fn leaf(&mut self, ty: Type, depth: u32, uniform: bool) -> String {
        let fits = |place: &Place| place.ty == ty && (!uniform || place.access == Access::Uniform);
        if let Some(place) = self.place(fits) {
            return self.index(&place.text, depth, uniform);
        }
        let word = self.leaf(Type::Unsigned, depth, uniform);
        match ty {
            Type::Unsigned | Type::Signed | Type::Vector => format!("{}({word})", ty.name()),
            Type::Bool => format!("({word} % 5u < 2u)"),
            Type::Float => format!("f32({word} % 50u)"),
        }
    }

    /// A place in scope that fits, more often a recent one.
    pub(super) fn place(&mut self, fits: impl Fn(&Place) -> bool) -> Option<Place> {
        let places: Vec<_> = self.scope.iter().filter(|place| fits(place)).collect();
        let last = places.len().checked_sub(1)? as u32;
        Some(places[self.random.u32(..=last).max(self.random.u32(..=last)) as usize].clone())
    }

    /// Fills each `#` with an index: mostly a small one, sometimes negative or far out of bounds.
    pub(super) fn index(&mut self, text: &str, depth: u32, uniform: bool) -> String {
        let mut text = text.to_owned();
        while text.contains('#') {
            let simple = |place: &Place| {
                let varies = place.access != Access::Uniform;
                place.ty == Type::Unsigned && !place.text.contains('#') && !(uniform && varies)
            };
            let word = match depth {
                0 => self.place(simple).expect("`settings.x` is always in scope").text,
                _ => self.expression(Type::Unsigned, depth - 1, uniform),
            };
            let index = match self.random.u8(..6) {
                0 => word,
                1 => format!("i32({word}) % 5"),
                _ => format!("{word} % {}u", self.pick(&[2, 3, 4, 7, 150])),
            };
            text = text.replacen('#', &index, 1);
        }
        text
    }
}
