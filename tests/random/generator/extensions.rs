//! Random uses of 64-bit integers, textures and subgroups. A program without them draws nothing here.

use super::{Context, Generator, ROW, Type};

#[rustfmt::skip]
const WIDE: &[&str] = &[
    "half(wide($U, $U) + wide($U, $U))", "half(wide($U, $U) - wide($W, $U))", "half(wide($U, $U) * wide($U, $U))",
    "half(wide($U, $U) / wide($U, $U >> $N))", "half(wide($U, $U) % wide($U, 0u))", "half(wide($U, $U) / u64($N))",
    "half(u64(i64(wide($U, $U)) / i64($I)))", "half(u64(i64(wide($U, $U)) % i64(wide($U, $U))))", "half(wide($U, $U) << $U)",
    "half(wide($U, $U) >> $U)", "half(u64(i64(wide($U, $U)) >> $U))", "u32(wide($U, $U) < wide($U, $U))",
    "half(u64(max(i64($I), -i64(wide($U, $U)))))", "half(select(~u64($U), u64(i64($F)), $B))",
];

/// Coordinates are sixteenths, so that the mix of some heights is exact.
#[rustfmt::skip]
const TEXTURES: &[&str] = &[
    "textureLoad(picture, vec2($U % 9u, $U % 5u), 0).z", "pack4xU8(textureLoad(picture, vec2($I % 9, 1), 0))",
    "pack4xU8(textureGather(2, picture, blend, point($I, $I)))", "textureDimensions(picture)[$U]",
    "u32(16.0 * textureSampleLevel(heights, blend, point($I, $I), 0.0).x)", "u32(textureLoad(heights, vec2($U % 8u, 3u), 0).x)",
];

#[rustfmt::skip]
const SUBGROUPS: &[&str] = &[
    "subgroupAdd($U)", "subgroupInclusiveAdd($U)", "subgroupExclusiveMul($U)", "u32(subgroupMin($I))", "subgroupXor($V).y",
    "u32(subgroupMax($F) + 64.0)", "subgroupBroadcastFirst($U)", "dot(subgroupBallot($B), vec4u(1u, 3u, 5u, 7u))",
    "u32(subgroupAny($B))", "u32(subgroupAll($B))", "from_neighbour($U, $N % 4u)",
];

impl Generator {
    pub(super) fn declare_extensions(&mut self) {
        if self.extensions.wide_integers {
            self.source += "fn wide(low: u32, high: u32) -> u64 { return u64(low) | (u64(high) << 32u); }
fn half(value: u64) -> u32 { return u32(value) ^ (u32(value >> 32u) * 3u); }\n";
        }
        if self.extensions.textures {
            self.source += "@group(0) @binding(4) var picture: texture_2d<u32>;
@group(0) @binding(5) var heights: texture_2d<f32>;
@group(0) @binding(6) var blend: sampler;
@group(0) @binding(7) var marks: texture_storage_1d<r8uint, write>;
fn point(x: i32, y: i32) -> vec2f { return vec2f(vec2(x, y) % 40) * 0.0625; }\n";
        }
        if self.extensions.subgroups {
            self.source += "fn from_neighbour(value: u32, flip: u32) -> u32 {
  let other = (lane % subgroup_lanes) ^ flip;
  let is_active = ((subgroupBallot(true)[other / 32u] >> (other % 32u)) & 1u) == 1u;
  return select(0u, subgroupShuffleXor(value, flip), is_active);
}
var<private> subgroup_lanes: u32;\n";
        }
    }

    /// Now and then, a form of expression that an extension brings.
    pub(super) fn extended_form(&mut self, ty: Type, uniform: bool) -> Option<&'static str> {
        let extensions = self.extensions;
        let offered = [
            (extensions.wide_integers, WIDE),
            (extensions.textures, TEXTURES),
            (extensions.subgroups_anywhere && !uniform, SUBGROUPS),
        ];
        let offered: Vec<_> =
            offered.into_iter().filter(|(is_on, _)| *is_on).map(|(_, forms)| forms).collect();
        (ty == Type::Unsigned && !offered.is_empty() && self.one_in(6)).then(|| {
            let forms = self.pick(&offered);
            self.pick(forms)
        })
    }

    /// Now and then writes a statement that an extension brings, and says whether it has.
    pub(super) fn extended_statement(&mut self, context: Context) -> bool {
        if self.extensions.subgroups && context.collective && self.one_in(3) {
            let form = self.pick(SUBGROUPS);
            let (call, condition) = (
                self.fill(form, 2, false),
                if self.one_in(2) { self.value(Type::Bool) } else { "true".into() },
            );
            self.line(format!("if {condition} {{ note({call}); }}"));
        } else if self.extensions.textures && self.one_in(8) {
            let value = self.value(Type::Unsigned);
            self.line(format!("textureStore(marks, row / {ROW}u, vec4({value} % 300u));"));
        } else {
            return false;
        }
        true
    }
}
