//! The kernels of a transformer's layers. Each is a file of WGSL, after the constants and the loads that it names.

mod weights;

use std::fmt::Write;

use kernlet_cpu::transformer::weights::has_blocks;
use kernlet_cpu::transformer::{Attention, Embedding, Linear};

use super::memory::{Layout, Memory};
use super::{Printed, grid, main};
use crate::Element;
use crate::graph::NodeId;
use crate::passes::MAX_ITERATIONS;
use crate::transformer::{Form, Layer};

/// The columns that an invocation takes from a row of weights at once.
const CHUNK: usize = 8;
/// The most words of the cache that an invocation keeps in registers.
const EARLY_WORDS: usize = 128;
/// The workgroups that share the tokens of one head, unless their loops would be too long.
const TOKEN_GROUPS: usize = 16;

struct Kernel<'a> {
    memory: Memory<'a>,
    code: String,
    /// The invocations of a workgroup.
    size: usize,
    is_large: bool,
}

/// The matrices are its last bindings. `count` is the count of tokens if that is a constant, and `is_large` says
/// whether the device is a desktop's or a server's GPU.
pub(crate) fn print_layer(
    layer: &Layer,
    count: Option<i32>,
    is_large: bool,
    layout: Layout<'_>,
) -> Result<Printed, String> {
    let size = if is_large { 256 } else { 64 };
    let mut kernel = Kernel { memory: Memory::new(layout, [false; 2]), code: String::new(), size, is_large };
    let element = if let Form::Embedding(_) = layer.form { Element::I32 } else { Element::F32 };
    kernel.memory.declare_scalars("tokens", layer.first[1], element);
    let (tokens, groups) = match &layer.form {
        Form::Embedding(embedding) => (embedding.tokens, kernel.embedding(embedding, layer)),
        Form::Linear(linear) => (linear.tokens, kernel.linear(linear, layer)?),
        Form::Append(_) => unreachable!("the kernel of attention fills its own cache"),
        Form::Attention(attention) => (attention.tokens, kernel.attention(attention, &layer.rest)?),
    };
    let Kernel { mut memory, mut code, size, .. } = kernel;
    let count = count.map_or_else(
        || {
            memory.declare_scalars("given_count", layer.first[0], Element::I32);
            "given_count(0)".into()
        },
        |count| format!("i32({count})"),
    );
    let _ = write!(
        code,
        "
const SIZE = {size};

fn count() -> i32 {{
    return min({count}, {tokens});
}}

fn store(index: i32, value: f32) {{
    arena[p.result + u32(index)] = bitcast<u32>(value);
}}

{}
    run(i32(workgroup), i32(me));
}}
",
        main(size, false)
    );
    Ok(memory.finish(&code, grid(groups)))
}

/// Declares constants in a kernel.
macro_rules! constants {
    ($kernel:ident: $($name:ident = $value:expr),+) => {$(
        let _ = writeln!($kernel.code, concat!("const ", stringify!($name), " = {:?};"), $value);
    )+};
}

/// Each method adds a kernel's code, and gives its workgroups.
impl Kernel<'_> {
    fn embedding(&mut self, embedding: &Embedding, layer: &Layer) -> usize {
        let chunks = embedding.columns as usize / CHUNK;
        constants!(self: CHUNKS = chunks, ALL_ROWS = embedding.all_rows, FIRST = embedding.first, ROWS = embedding.rows);
        self.code += &weights::declare(layer.matrices[0].format, 1);
        self.code += include_str!("embedding.wgsl");
        (embedding.tokens as usize * chunks).div_ceil(self.size)
    }

    fn linear(&mut self, linear: &Linear, layer: &Layer) -> Result<usize, String> {
        // The results that a workgroup makes of a token. Few results need many workgroups to keep a large GPU busy.
        let lines;
        (self.size, lines) = match linear.rows.iter().sum::<u32>() {
            ..=1024 if self.is_large => (128, 4),
            8192.. if self.is_large => (self.size, 32),
            _ => (self.size, 8),
        };
        let (chunks, members, sides) =
            (linear.columns as usize / CHUNK, self.size / lines, 1 + linear.is_gated as usize);
        let tiles = chunks.div_ceil(members * if self.is_large { 8 } else { 2 });
        let loads = chunks.div_ceil(members * tiles);
        let tokens_each = self.tokens_within(tiles * (2 * loads + lines + 8) + members + 4)?;
        let (format, mut rest) = (layer.matrices[0].format, layer.rest.iter());
        let optional = [
            ("gain", linear.has_gain, 1),
            ("bias", linear.has_bias, 0),
            ("residual", linear.has_residual, 0),
        ];
        for (name, is_there, otherwise) in optional {
            match (is_there != 0).then(|| rest.next()).flatten() {
                Some(&node) => self.memory.declare_scalars(name, node, Element::F32),
                None => self.memory.declare(name, "f32", &format!("return {otherwise}.0;")),
            }
        }
        // The workgroups of one matrix follow those of another.
        let (mut groups, mut first, mut shares, mut fetches) =
            (0, linear.first, String::new(), String::new());
        for (n, &rows) in linear.rows.iter().enumerate().filter(|&(_, &rows)| rows > 0) {
            let share = format!("Share({n}, (group - {groups}) * LINES, {rows}, {first})");
            let fetch = |k: usize| {
                format!("fetch{}(row, min(chunk + {}, CHUNKS - 1))", n + k / loads, k % loads * members)
            };
            let fetch = format!("array({})", (0..sides * loads).map(fetch).collect::<Vec<_>>().join(", "));
            for (cases, test, value) in [
                (&mut shares, format!("group >= {groups}"), share),
                (&mut fetches, format!("matrix == {n}"), fetch),
            ] {
                let case = if n == 0 {
                    format!("return {value};")
                } else {
                    format!("if {test} {{\n        return {value};\n    }}")
                };
                cases.insert_str(0, &format!("    {case}\n"));
            }
            (groups, first) = (groups + (rows as usize).div_ceil(lines), first + rows);
        }
        constants!(self: CHUNKS = chunks, MEMBERS = members, LOADS = loads, SIDES = sides, GROUPS = groups);
        constants!(self: RESULTS = linear.results, TOKENS_EACH = tokens_each, HAS_BLOCKS = has_blocks(format));
        constants!(self: TOKENS = linear.tokens, HAS_GAIN = linear.has_gain != 0, EPSILON = linear.epsilon);
        let _ = write!(
            self.code,
            "{}
// A workgroup's matrix and its first row there, and the matrix's rows and its first result.
struct Share {{ matrix: i32, row: i32, rows: i32, first: i32 }}

fn share(group: i32) -> Share {{\n{shares}}}

fn fetch(matrix: i32, row: i32, chunk: i32) -> array<Raw, SIDES * LOADS> {{\n{fetches}}}

{}",
            weights::declare(format, layer.matrices.len()),
            include_str!("linear.wgsl")
        );
        Ok(groups * (linear.tokens as usize).div_ceil(tokens_each))
    }

    fn attention(&mut self, attention: &Attention, operands: &[NodeId]) -> Result<usize, String> {
        let (pairs, tokens) = (attention.head_size as usize / 2, attention.tokens as usize);
        self.size = self.size.max(pairs);
        let (slices, each) = (self.size / pairs, self.size / (self.size / pairs));
        let rounds = (attention.capacity as usize).div_ceil(slices * each).max(tokens.div_ceil(slices));
        let tokens_each = self.tokens_within(rounds * (2 * pairs + 2 * each + 8) + 2 * slices + 4)?;
        let token_groups = tokens.div_ceil(tokens_each).max(TOKEN_GROUPS).min(tokens);
        self.memory.declare_scalars("start", operands[0], Element::I32);
        self.memory.declare_scalars("table", operands[1], Element::F32);
        self.memory.declare_place("cache", operands[2]);
        let is_half = attention.is_half != 0;
        let is_early = self.is_large && (pairs + each) * if is_half { 1 } else { 2 } <= EARLY_WORDS;
        constants!(self: HEADS = attention.heads, GROUP = attention.group, PAIRS = pairs, CAPACITY = attention.capacity);
        constants!(self: HALF = attention.rotated / 2, IS_HALF = is_half, EARLY = u32::from(is_early));
        constants!(self: TOKEN_GROUPS = token_groups, SCALE = attention.scale);
        self.code += include_str!("attention.wgsl");
        Ok(token_groups * (attention.heads * attention.group) as usize)
    }

    /// How many tokens of so many iterations an invocation may take, where the driver might cut its loops short.
    fn tokens_within(&self, iterations: usize) -> Result<usize, String> {
        match MAX_ITERATIONS as usize / iterations {
            0 if !self.is_large => Err(format!(
                "a token takes {iterations} iterations, but the limit on this device is {MAX_ITERATIONS}"
            )),
            tokens => Ok(tokens.max(1)),
        }
    }
}
