//! Writes random WGSL programs whose results are fully defined, so that backends must agree.
//!
//! It needs only `std` and `fastrand`, so a build script can include it with `#[path]`.
//!
//! What keeps a program defined:
//! - Barriers appear only in *collective* code, whose branches depend on uniform values alone.
//! - An invocation writes only its own cell of `cells` and its own row of `output`. It reads the
//!   others' only between two barriers, where nobody writes.
//! - Each shared atomic takes one commutative operation, whose result is dropped.
//! - Subgroups are used in workgroups of one row, and a shuffle that may reach an inactive lane has its result dropped.
//! - Floats are multiples of 1/4 within ±64, on which f32 and Q16.16 are both exact.

#[path = "generator/expression.rs"]
mod expression;
#[path = "generator/extensions.rs"]
mod extensions;
#[path = "generator/statement.rs"]
mod statement;

use fastrand::Rng;

/// Words of `output` for each invocation.
const ROW: u32 = 6;
/// The operation that each word of `totals`, and each workgroup counter, accumulates with.
const ATOMICS: [&str; 6] = ["Add", "Sub", "Max", "Or", "Xor", "Add"];
/// The integers at which operations change behaviour.
const EDGES: [u32; 12] = [0, 1, 2, 7, 31, 32, 33, 0xffff, 0x7fff_ffff, 0x8000_0000, 0xffff_fffe, u32::MAX];

/// A kernel with the bindings `input`, `settings`, `output` and `totals`, and what to run it on.
pub struct Program {
    pub source: String,
    pub groups: [u32; 3],
    pub input: Vec<u32>,
    /// The contents of the uniform binding.
    pub settings: [u32; 4],
    pub output_words: usize,
    pub total_words: usize,
    /// The texels of `picture`, which has four rows of eight, in `rgba8uint`. Those of `heights` are their first bytes, as floats.
    pub texels: Vec<u8>,
}

/// What a program may use beyond buffers and 32-bit values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extensions {
    pub wide_integers: bool,
    /// The bindings `picture`, `heights`, `blend`, and `marks`, which has an `r8uint` texel for each invocation.
    pub textures: bool,
    /// Subgroup operations where the whole workgroup is together, or in one branch from there.
    pub subgroups: bool,
    /// Subgroup operations in any expression. No GPU promises which invocations are active there.
    pub subgroups_anywhere: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Unsigned,
    Signed,
    Bool,
    Float,
    Vector,
}

impl Type {
    const ALL: [Self; 7] =
        [Self::Unsigned, Self::Unsigned, Self::Unsigned, Self::Signed, Self::Bool, Self::Float, Self::Vector];

    fn name(self) -> &'static str {
        match self {
            Self::Unsigned => "u32",
            Self::Signed => "i32",
            Self::Bool => "bool",
            Self::Float => "f32",
            Self::Vector => "vec4u",
        }
    }

    /// A `u32` that depends on all of a value of this type.
    fn digest(self, value: &str) -> String {
        match self {
            Self::Unsigned | Self::Signed | Self::Bool => format!("u32({value})"),
            Self::Float => format!("u32(i32({value} * 4.0))"),
            Self::Vector => format!("dot({value}, vec4u(1u, 3u, 5u, 7u))"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// Read-only, and the same throughout the workgroup.
    Uniform,
    Read,
    Write,
    /// Writable, and a function may be given a pointer to it.
    Local,
}

/// Something in scope. Each `#` in its text stands for an index, which may be out of bounds.
#[derive(Clone)]
struct Place {
    text: String,
    ty: Type,
    access: Access,
}

#[derive(Clone)]
struct Function {
    name: String,
    result: Type,
    collective: bool,
    /// The most loop iterations that one call can take.
    iterations: u32,
}

/// What the statement being written may do.
#[derive(Clone, Copy)]
struct Context {
    /// How many more levels may nest.
    depth: u32,
    /// The product of the enclosing loops' trip counts.
    repeats: u32,
    /// The whole workgroup gets here together.
    collective: bool,
    may_break: bool,
    may_continue: bool,
    may_return: bool,
    /// Workgroup memory and `output` are not being read by others.
    may_share: bool,
}

struct Generator {
    extensions: Extensions,
    random: Rng,
    source: String,
    indent: usize,
    names: u32,
    scope: Vec<Place>,
    functions: Vec<Function>,
    /// The result type of the function being written; `None` in the entry point.
    result: Option<Type>,
    /// The most loop iterations of the function being written.
    iterations: u32,
    /// Statements that the function being written may still take.
    budget: u32,
    invocations: u32,
}

/// Those of a program that is compiled to native code. Only some have any, since those take long to build.
#[allow(dead_code, reason = "it serves the test of native code, and its build script")]
pub fn extensions_for_native(seed: u64) -> Extensions {
    let subgroups = matches!(seed % 16, 2 | 5);
    Extensions {
        wide_integers: seed % 16 == 7,
        textures: seed % 16 == 8,
        subgroups,
        subgroups_anywhere: subgroups,
    }
}

/// The program that belongs to a seed.
pub fn generate(seed: u64) -> Program {
    generate_with(seed, Extensions::default())
}

pub fn generate_with(seed: u64, extensions: Extensions) -> Program {
    const SIZES: [[u32; 3]; 9] = [
        [1, 1, 1],
        [5, 1, 1],
        [8, 1, 1],
        [16, 1, 1],
        [3, 3, 2],
        [4, 8, 1],
        [64, 1, 1],
        [33, 2, 1],
        [128, 1, 1],
    ];
    let mut random = Rng::with_seed(seed);
    let size = SIZES[random.u32(..SIZES.len() as u32) as usize];
    let size =
        if extensions.subgroups { [size.iter().product::<u32>().next_multiple_of(8), 1, 1] } else { size };
    let groups = [random.u32(1..=3), random.u32(1..=2), random.u32(1..=2)];
    let mut generator = Generator {
        extensions,
        random,
        source: String::new(),
        indent: 0,
        names: 0,
        scope: Vec::new(),
        functions: Vec::new(),
        result: None,
        iterations: 0,
        budget: 0,
        invocations: size.iter().product(),
    };
    generator.declarations();
    // Most programs are short, which finds more faults a second and makes them easier to read.
    let scale = generator.pick(&[1, 1, 1, 1, 1, 2, 2, 4]);
    for _ in 0..generator.random.u32(..=scale.min(3)) {
        generator.function(scale);
    }
    generator.entry_point(size, scale);
    Program {
        groups,
        input: (0..generator.random.u32(1..200)).map(|_| generator.word()).collect(),
        settings: [(); 4].map(|()| generator.word()),
        output_words: (groups.iter().product::<u32>() * generator.invocations * ROW) as usize,
        total_words: ATOMICS.len(),
        texels: (0..128).map(|_| generator.random.u8(..)).collect(),
        source: generator.source,
    }
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        // Drawn as a `u32`, so that a seed means the same program on 32-bit hosts.
        choices[self.random.u32(..choices.len() as u32) as usize].clone()
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.random.u32(..n) == 0
    }

    fn word(&mut self) -> u32 {
        match self.random.u8(..3) {
            0 => self.pick(&EDGES),
            1 => self.random.u32(..10),
            _ => self.random.u32(..),
        }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}_{}", self.names)
    }

    fn line(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.indent -= usize::from(text.starts_with('}'));
        self.source += &format!("{}{text}\n", "  ".repeat(self.indent));
        self.indent += usize::from(text.ends_with('{'));
    }

    fn declare(&mut self, text: impl Into<String>, ty: Type, access: Access) {
        self.scope.push(Place { text: text.into(), ty, access });
    }

    fn declarations(&mut self) {
        let (invocations, atomics) = (self.invocations, ATOMICS.len());
        let table = [(); 5].map(|()| format!("{}u", self.word())).join(", ");
        self.source = format!(
            "@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<uniform> settings: vec4u;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>, {atomics}>;
struct Record {{ key: u32, grid: array<array<i32, 3>, 2>, lanes: vec4u, weight: f32 }}
const TABLE = array({table});
var<workgroup> cells: array<u32, {invocations}>;
var<workgroup> owned: array<atomic<i32>, {invocations}>;
var<workgroup> counters: array<atomic<u32>, {atomics}>;
var<workgroup> notice: u32;
var<private> lane: u32;
var<private> row: u32;
var<private> trace: u32;
var<private> kept: array<u32, 3>;
fn note(value: u32) {{ trace = (trace ^ (trace >> 15u)) * 2654435761u + value; }}
"
        );
        self.declare_extensions();
        for text in ["settings.x", "settings.y", "settings[#]", "input[#]", "TABLE[#]", "arrayLength(&input)"]
        {
            self.declare(text, Type::Unsigned, Access::Uniform);
        }
        self.declare("settings", Type::Vector, Access::Uniform);
        for text in ["lane", "trace", "input[lane]"] {
            self.declare(text, Type::Unsigned, Access::Read);
        }
        self.declare("kept[#]", Type::Unsigned, Access::Write);
    }

    fn function(&mut self, scale: u32) {
        let (name, result, collective) = (self.name("f"), self.pick(&Type::ALL), self.one_in(3));
        let globals = self.scope.len();
        (self.result, self.iterations, self.budget) = (Some(result), 1, 2 + 2 * scale);
        self.line(format!("fn {name}(a: u32, b: i32, p: ptr<function, u32>) -> {} {{", result.name()));
        self.declare("a", Type::Unsigned, if collective { Access::Uniform } else { Access::Read });
        self.declare("b", Type::Signed, Access::Read);
        self.declare("(*p)", Type::Unsigned, Access::Local);
        // Only a collective function knows that no one is reading shared memory while it runs.
        let context =
            Context { depth: 2, may_return: true, may_share: collective, ..Context::top(collective) };
        self.variable();
        self.statements(context, scale);
        self.leave();
        self.line("}");
        self.scope.truncate(globals);
        self.functions.push(Function { name, result, collective, iterations: self.iterations });
    }

    fn entry_point(&mut self, [x, y, z]: [u32; 3], scale: u32) {
        (self.result, self.iterations, self.budget) = (None, 1, 8 * scale);
        self.line(format!("@compute @workgroup_size({x}, {y}, {z})"));
        self.line(
            "fn main(@builtin(local_invocation_index) index: u32, @builtin(workgroup_id) group: vec3u,",
        );
        self.line(
            "    @builtin(local_invocation_id) local: vec3u, @builtin(global_invocation_id) global: vec3u,",
        );
        if self.extensions.subgroups {
            self.line("    @builtin(num_workgroups) groups: vec3u, @builtin(subgroup_size) lanes: u32) {");
            self.line("subgroup_lanes = lanes;");
        } else {
            self.line("    @builtin(num_workgroups) groups: vec3u) {");
        }
        self.line("let ordinal = group.x + groups.x * (group.y + groups.y * group.z);");
        self.line("lane = index;");
        self.line(format!("row = (ordinal * {}u + index) * {ROW}u;", self.invocations));
        self.line("trace = input[index] + index * 40503u + ordinal;");
        self.line("var x = trace * 747796405u;");

        self.declare("ordinal", Type::Unsigned, Access::Uniform);
        self.declare("group[#]", Type::Unsigned, Access::Uniform);
        for text in ["global.x", "global[#]", "local[#]"] {
            self.declare(text, Type::Unsigned, Access::Read);
        }
        let written = self.scope.len();
        self.declare("x", Type::Unsigned, Access::Local);
        for _ in 0..scale.min(3) {
            self.variable();
        }
        self.statements(Context::top(true), 2 + scale);
        // Past the last barrier, invocations may return one by one.
        self.budget += 1 + 2 * scale;
        self.statements(Context { may_return: true, ..Context::top(false) }, scale);
        self.observe(written);
        self.line("note(kept[0] + 3u * kept[1] + 5u * kept[2]);");
        self.leave();
        self.line("}");
    }
}

impl Context {
    fn top(collective: bool) -> Self {
        let (may_break, may_continue, may_return) = (false, false, false);
        Self { depth: 4, repeats: 1, collective, may_break, may_continue, may_return, may_share: true }
    }

    /// Inside collective code, invocations may part ways only if they all meet again.
    fn divergent(self) -> Self {
        match self.collective {
            true => {
                Self { collective: false, may_break: false, may_continue: false, may_return: false, ..self }
            }
            false => self,
        }
    }
}
