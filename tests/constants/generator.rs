//! Writes random legal constant and override expressions, each beside a twin that is computed at run time.
//!
//! Floats stay small multiples of a sixteenth, so that neither precision nor rounding can tell the two apart.

use std::fmt::Write;

use fastrand::Rng;

/// Expressions in one kernel. Each fills four words of `folded`, and its twin four of `computed`.
pub const EXPRESSIONS: usize = 24;

/// In a rule, `{f}`, `{i}`, `{u}` and `{b}` stand for an expression with as many components as the result has, and
/// `{f1}` to `{b4}` for one with that many. `{m23}` is a matrix of two columns and three rows. `#` is the number of
/// components, and `{=f}` a type with as many.
#[rustfmt::skip]
const FLOAT: &[&str] = &[
    "-({f})", "{f} + {f}", "{f} - {f1}", "abs({f})", "ceil({f})", "floor({f})", "round({f})", "trunc({f})",
    "fract({f})", "sign({f})", "saturate({f})", "step({f}, {f})", "min({f}, {f})", "max({f}, {f})",
    "clamp({f}, -abs({f}), abs({f}))", "select({f}, {f}, {b})", "select({f}, {f}, {b1})", "modf({f}).fract",
    "modf({f}).whole", "quantizeToF16({f})", "{=f}({b})", "{=f}({i} % 64)", "{=f}({u} % 64)", "{=f}({f})",
    "bitcast<{=f}>(bitcast<{=u}>({f}))", "array({f}, {f}, {f})[{u1} % 3]", "array<{=f}, 2>()[{u1} & 1]",
    "Pair({f1}, {i3}).first + {f}",
];
/// These are rounded to a sixteenth and kept small.
#[rustfmt::skip]
const INEXACT: &[&str] = &[
    "{f} * {f}", "{f1} * {f}", "{f} / (abs({f}) + 0.7)", "{f} % (abs({f}) + 0.7071)", "fma({f}, {f}, {f})",
    "mix({f}, {f}, {f})", "mix({f}, {f}, {f1})", "smoothstep(-1 - abs({f}), abs({f}), {f})", "sin({f})",
    "cos({f})", "tan(saturate({f}))", "asin(saturate({f}))", "acos(saturate({f}))", "atan({f})",
    "atan2({f} + 0.01, abs({f}) + 1)", "sinh(fract({f}))", "cosh(fract({f}))", "tanh({f} / 16)", "asinh({f})",
    "acosh(abs({f}) + 2)", "atanh(fract({f}) / 2)", "exp(fract({f}))", "exp2(fract({f}))", "log(abs({f}) + 1)",
    "log2(abs({f}) + 1)", "pow(abs({f}) + 1, fract({f}))", "sqrt(abs({f}))", "inverseSqrt(abs({f}) + 0.3)",
    "degrees({f} / 64)", "radians({f})", "ldexp({f}, {i} % 3)", "frexp({f} + 0.01).fract",
];
#[rustfmt::skip]
const INEXACT_SCALAR: &[&str] = &[
    "dot({f3}, {f3})", "length({f1})", "length({f4})", "distance({f2}, {f2})", "determinant({m22})",
    "determinant({m33} * 0.125)", "determinant({m44} * 0.0625)", "unpack4x8snorm({u1}).z", "unpack4x8unorm({u1}).x",
    "unpack2x16snorm({u1}).y", "unpack2x16unorm({u1}).x", "unpack2x16float({u1} & 0xbfffbfff).y",
    "cross({f3}, {f3})[{u1} % 3]",
];
#[rustfmt::skip]
const INEXACT_VECTOR: &[&str] = &[
    "normalize({f} + 0.01)", "faceForward({f}, {f}, {f})", "reflect({f}, fract({f}))",
    "refract(fract({f}), fract({f}), fract({f1}))", "{m3#} * {f3}", "{f2} * {m#2}", "transpose({m#3})[2]",
    "({m2#} * {m32})[1]", "({m2#} + {m2#} - {m2#})[{u1} & 1]", "({f1} * {m4#})[3]",
];
/// For `i32` and `u32` alike, where `T` is the letter of the one that is wanted.
#[rustfmt::skip]
const INTEGER: &[&str] = &[
    "{T} + {T}", "{T1} + {T}", "{T} * {T} % 1000", "{T} / (({T} & {<255}) + 1)", "{T} % (({T1} & 0xff) + 1)",
    "{T} & {T}", "{T} | {T}", "{T} ^ {T}", "({T} % 256) << ({u} % 4)", "{T} >> ({u} % 32)", "abs({T})",
    "min({T}, {T})", "max({T}, {T})", "clamp({T}, {T} % 8, {T} % 8 + 16)", "select({T}, {T}, {b})",
    "countLeadingZeros({T})", "countOneBits({T})", "countTrailingZeros({T})", "firstLeadingBit({T})",
    "firstTrailingBit({T})", "reverseBits({T})", "extractBits({T}, {u1} % 16, {u1} % 17)",
    "insertBits({T}, {T}, {u1} % 17, {u1} % 16)", "{=T}({b})", "{=T}({f})", "{=T}({u})", "{=T}({=i}({i}))",
    "bitcast<{=T}>({f} + 0.5f / 16)", "~{=T}({T})", "array({T}, {T})[{u1} % 2]", "dot({T2}, {T2}) % 100 + {T}",
    "{=T}({T}) - {T}",
];
#[rustfmt::skip]
const SIGNED: &[&str] = &[
    "-({i})", "sign({i})", "frexp({f} + 0.01).exp", "dot4I8Packed({u1}, {u1}) + {i}", "unpack4xI8({u1}).w + {i}",
    "Pair({f1}, {i3}).second.y + {i}", "Pair().second[1] + {i}",
];
#[rustfmt::skip]
const PACKED: &[&str] = &[
    "pack4x8snorm({f4} / 4)", "pack4x8unorm({f4} / 4)", "pack2x16snorm({f2} / 4)", "pack2x16unorm({f2} / 4)",
    "pack2x16float({f2} + 0.5f / 16)", "pack4xI8({i4})", "pack4xU8({u4})", "pack4xI8Clamp({i4})", "pack4xU8Clamp({u4})",
    "dot4U8Packed({u1}, {u1})", "unpack4xU8({u1}).y",
];
#[rustfmt::skip]
const BOOL: &[&str] = &[
    "!({b})", "{b} & {b}", "{b} | {b}", "{b} == {b}", "{b} != {b}", "{f} < {f}", "{f} >= {f}", "{f} == {f}",
    "{i} > {i}", "{i} != {i}", "{u} <= {u}", "{=b}({f})", "{=b}({i})", "select({b}, {b}, {b})",
];
const BOOL_SCALAR: &[&str] = &["{b} && {b}", "{b} || {b}", "all({b3})", "any({b4})", "all({b1})"];

/// The latest time at which an expression's value may become known.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Constant,
    Override,
    Runtime,
}

/// An expression as it is folded, and as it is computed.
struct Twins(String, String);

pub struct Kernel {
    pub source: String,
    /// The overrides that the caller must set.
    pub settings: Vec<(String, String)>,
    /// Each expression, and whether it is of floats.
    pub expressions: Vec<(String, bool)>,
}

struct Generator {
    rng: Rng,
    stage: Stage,
    /// Whether the expression stands inside the entry point.
    is_local: bool,
    globals: String,
    locals: String,
    settings: Vec<(String, String)>,
    names: usize,
}

pub fn generate(seed: u64) -> Kernel {
    let (globals, locals, settings, names, is_local) = Default::default();
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        stage: Stage::Constant,
        is_local,
        globals,
        locals,
        settings,
        names,
    };
    let expressions = (0..EXPRESSIONS).map(|number| generator.statement(number)).collect();
    let Generator { globals, locals, settings, .. } = generator;
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> folded: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> computed: array<vec4u>;
struct Pair {{ first: f32, second: vec3i }}
fn late_f(x: f32) -> f32 {{ return x; }}
fn late_i(x: i32) -> i32 {{ return x; }}
fn late_u(x: u32) -> u32 {{ return x; }}
fn late_b(x: bool) -> bool {{ return x; }}
@compute @workgroup_size(1) fn main() {{
{locals}}}
{globals}"
    );
    Kernel { source, settings, expressions }
}

fn type_name(kind: char, len: usize) -> String {
    let scalar = if kind == 'b' { "bool".into() } else { format!("{kind}32") };
    if len == 1 { scalar } else { format!("vec{len}<{scalar}>") }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Declares `text` with a keyword, and gives the name.
    fn declare(&mut self, keyword: &str, is_local: bool, text: &str) -> String {
        self.names += 1;
        let place = if is_local { &mut self.locals } else { &mut self.globals };
        writeln!(place, "{keyword} n{}{text};", self.names).unwrap();
        format!("n{}", self.names)
    }

    /// Stores an expression from one of the places where WGSL takes one, and stores its twin.
    fn statement(&mut self, number: usize) -> (String, bool) {
        let (kind, mut len) = (self.pick(&['f', 'f', 'i', 'u', 'b']), self.rng.usize(1..=4));
        let keyword;
        (keyword, self.is_local, self.stage) = self.pick(&[
            ("const", false, Stage::Constant),
            ("const", true, Stage::Constant),
            ("override", false, Stage::Override),
            ("var<private>", false, Stage::Override),
            ("var", true, Stage::Override),
            ("let", true, Stage::Override),
            ("let", true, Stage::Runtime),
            ("var", true, Stage::Runtime),
        ]);
        len = if keyword == "override" { 1 } else { len };
        let Twins(folded, computed) = self.expression(kind, len, 3);
        let name = self.declare(keyword, self.is_local, &format!(" = {folded}"));
        for (buffer, value) in [("folded", name), ("computed", computed)] {
            let words = type_name('u', len);
            let value = format!("{}({value})", type_name(kind, len));
            let bits =
                if kind == 'b' { format!("{words}({value})") } else { format!("bitcast<{words}>({value})") };
            writeln!(self.locals, "{buffer}[{number}] = vec4u({bits}{});", ", 0".repeat(4 - len)).unwrap();
        }
        (folded, kind == 'f')
    }

    fn expression(&mut self, kind: char, len: usize, depth: u32) -> Twins {
        if len == 1 && (depth == 0 || self.rng.u8(..8) == 0) {
            return self.leaf(kind);
        }
        if self.rng.u8(..10) == 0 {
            return self.named(kind, len, depth);
        }
        let rule = if depth == 0 || self.rng.u8(..4) == 0 {
            self.shaping_rule(kind, len)
        } else {
            self.rule(kind, len)
        };
        self.expand(&rule, len, depth.saturating_sub(1))
    }

    fn rule(&mut self, kind: char, len: usize) -> String {
        let none: &[&str] = &[];
        let for_len = |scalar, vector| if len == 1 { scalar } else { vector };
        match kind {
            'f' if self.rng.u8(..3) == 0 => self.pick(FLOAT).into(),
            'f' => {
                let rule = self.pick(&[INEXACT, for_len(INEXACT_SCALAR, INEXACT_VECTOR)].concat());
                // The offset keeps exact results away from ties.
                format!("clamp(floor(({rule}) * 16 + 0.318), {{<-256}}, {{<256}}) / 16")
            }
            'i' => self.pick(&[INTEGER, SIGNED].concat()).replace("T}", "i}").replace("{T", "{i"),
            'u' => {
                self.pick(&[INTEGER, for_len(PACKED, none)].concat()).replace("T}", "u}").replace("{T", "{u")
            }
            _ => self.pick(&[BOOL, for_len(BOOL_SCALAR, none)].concat()).into(),
        }
    }

    /// A rule that builds a vector from parts, or takes a part of one.
    fn shaping_rule(&mut self, kind: char, len: usize) -> String {
        let from = self.rng.usize(2..=4);
        let constructor = if self.rng.bool() { format!("vec{len}") } else { type_name(kind, len) };
        match self.rng.u8(..8) {
            0 => format!("{}()", type_name(kind, len)),
            1 | 2 if len == 1 => format!("{{{kind}{from}}}[{{u1}} % {from}]"),
            choice if choice == 1 || len == 1 => {
                let letters = self.pick(&["xyzw", "rgba"]).as_bytes();
                let swizzle: String = (0..len).map(|_| char::from(self.pick(&letters[..from]))).collect();
                format!("{{{kind}{from}}}.{swizzle}")
            }
            2 => format!("{constructor}({{{kind}1}})"),
            _ => {
                let (mut parts, mut left) = (Vec::new(), len);
                while left > 0 {
                    let part = self.rng.usize(1..=left.min(len - 1));
                    parts.push(format!("{{{kind}{part}}}"));
                    left -= part;
                }
                format!("{constructor}({})", parts.join(", "))
            }
        }
    }

    /// Fills the holes of a rule. `{<x}` is the number `x` in every component.
    fn expand(&mut self, rule: &str, len: usize, depth: u32) -> Twins {
        let rule = rule.replace('#', &len.to_string());
        let mut pieces = rule.split(['{', '}']);
        let mut whole = Twins("(".into(), "(".into());
        while let Some(text) = pieces.next() {
            let same = |text: String| Twins(text.clone(), text);
            let size = |digit: &u8| usize::from(digit - b'0');
            let part = match pieces.next().map(|hole| (hole, hole.as_bytes())) {
                None => same(")".into()),
                Some((_, [b'=', kind])) => same(type_name(char::from(*kind), len)),
                Some((hole, [b'<', ..])) if len == 1 => same(hole[1..].into()),
                Some((hole, [b'<', ..])) => same(format!("vec{len}({})", &hole[1..])),
                Some((_, [b'm', columns, rows])) => self.matrix(size(columns), size(rows)),
                Some((_, [kind, own])) => self.expression(char::from(*kind), size(own), depth),
                Some((_, hole)) => self.expression(char::from(hole[0]), len, depth),
            };
            whole.0.extend([text, &part.0]);
            whole.1.extend([text, &part.1]);
        }
        whole
    }

    fn matrix(&mut self, columns: usize, rows: usize) -> Twins {
        let parts = if self.rng.bool() { vec!["{f}"; columns] } else { vec!["{f1}"; columns * rows] };
        let name = format!("mat{columns}x{rows}{}", self.pick(&["", "f", "<f32>"]));
        self.expand(&format!("{name}({})", parts.join(", ")), rows, 0)
    }

    /// An expression that a `const` or a `let` gives a name to.
    fn named(&mut self, kind: char, len: usize, depth: u32) -> Twins {
        let outer = (self.stage, self.is_local);
        let keyword = if self.stage == Stage::Runtime && self.rng.bool() { "let" } else { "const" };
        if keyword == "const" {
            (self.stage, self.is_local) = (Stage::Constant, self.is_local && self.rng.bool());
        }
        let Twins(folded, computed) = self.expression(kind, len, depth);
        let ty = if self.rng.bool() { format!(": {}", type_name(kind, len)) } else { String::new() };
        let name = self.declare(keyword, self.is_local, &format!("{ty} = {folded}"));
        (self.stage, self.is_local) = outer;
        Twins(name, computed)
    }

    fn leaf(&mut self, kind: char) -> Twins {
        let (number, suffix) = match kind {
            'f' => (format!("{:?}", f32::from(self.rng.i8(-40..=40)) / 8.0), self.pick(&["", "f"])),
            'i' if self.rng.u8(..8) == 0 => (self.rng.i32(-i32::MAX..).to_string(), "i"),
            'i' => (self.rng.i8(..).to_string(), self.pick(&["", "i"])),
            'u' if self.rng.bool() => (self.rng.u32(..).to_string(), "u"),
            'u' => (self.rng.u8(..40).to_string(), "u"),
            _ => (self.rng.bool().to_string(), ""),
        };
        let (literal, computed) = (format!("{number}{suffix}"), format!("late_{kind}({number})"));
        let folded = match self.rng.u8(..12) {
            0 if self.stage >= Stage::Override => self.declare("override", false, &format!(" = {literal}")),
            1 if self.stage >= Stage::Override => {
                let name = self.declare("override", false, &format!(": {}", type_name(kind, 1)));
                self.settings.push((name.clone(), number));
                name
            }
            2 | 3 if self.stage == Stage::Runtime => self.declare("let", true, &format!(" = {literal}")),
            4 if self.stage == Stage::Runtime => computed.clone(),
            _ => format!("({literal})"),
        };
        Twins(folded, computed)
    }
}
