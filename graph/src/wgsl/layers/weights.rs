//! The WGSL that reads a chunk of eight weights: `fetch0(row, chunk)` loads its words, and `decode` makes them floats.

use std::fmt::Write;

use kernlet_cpu::transformer::weights::{Format, PANEL, bits, block_bytes, has_blocks};

/// Past any binding that a step has for its other operands.
const FIRST_BINDING: usize = 16;

/// Declares `count` matrices.
pub(super) fn declare(format: Format, count: usize) -> String {
    let floats = match format {
        Format::F32 => "mat2x4(bitcast<vec4f>(a), bitcast<vec4f>(raw.b))",
        Format::F16 => {
            "mat2x4(vec4(unpack2x16float(a.x), unpack2x16float(a.y)), vec4(unpack2x16float(a.z), unpack2x16float(a.w)))"
        }
        Format::BF16 => "mat2x4(upper_halves(a.xxyy), upper_halves(a.zzww))",
        Format::Q8 => "mat2x4(levels(a.x, 255u) - 128, levels(a.y, 255u) - 128) * unpack2x16float(a.z).x",
        _ => "mat2x4(levels(a.x, 15u) - 8, levels(a.x >> 4u, 15u) - 8) * unpack2x16float(a.z).x",
    };
    let mut wgsl = format!(
        "
struct Raw {{ a: vec4u, b: vec4u }}

fn upper_halves(words: vec4u) -> vec4f {{
    return bitcast<vec4f>((words << vec4(16u, 0, 16, 0)) & vec4(0xffff0000u));
}}

fn levels(word: u32, mask: u32) -> vec4f {{
    return vec4f((vec4(word) >> vec4(0u, 8, 16, 24)) & vec4(mask));
}}

fn decode(raw: Raw) -> mat2x4f {{
    let a = raw.a;
    return {floats};
}}
"
    );
    for n in 0..count {
        let (name, words) = (format!("weights{n}"), bits(format) / 4);
        let (element, body) = match format {
            _ if has_blocks(format) => {
                let block = block_bytes(bits(format)) / 4;
                let second = if words == 2 { format!("{name}[at + {PANEL}]") } else { "0".into() };
                let body = format!(
                    "let line = u32(row) % {PANEL};
    let block = (u32(row) / {PANEL} * (CHUNKS / 4) + u32(chunk) / 4) * {block};
    let at = block + u32(chunk) % 4 * {} + line;
    let scale = {name}[block + {} + line / 2] >> (line % 2 * 16);
    return Raw(vec4({name}[at], {second}, scale, 0), vec4u());",
                    words * PANEL,
                    block - PANEL / 2,
                );
                ("u32", body)
            }
            Format::F32 => (
                "vec4u",
                format!("let at = 2 * (row * CHUNKS + chunk);\n    return Raw({name}[at], {name}[at + 1]);"),
            ),
            _ => ("vec4u", format!("return Raw({name}[row * CHUNKS + chunk], vec4u());")),
        };
        let _ = write!(
            wgsl,
            "
@group(0) @binding({}) var<storage> {name}: array<{element}>;

fn fetch{n}(row: i32, chunk: i32) -> Raw {{
    {body}
}}
",
            FIRST_BINDING + n
        );
    }
    wgsl
}
