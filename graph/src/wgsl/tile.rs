//! The kernel of a product on a GPU.
//!
//! An invocation keeps the sums of four results for a few neighbouring pixels in registers, so that each weight that it
//! loads serves them all. The windows are never laid out in memory. Where a layer has too few tiles to fill the GPU,
//! several invocations each take a slice of the sum, and add their parts through workgroup memory.

use std::fmt::Write;

use super::memory::{Layout, Memory, bits};
use super::printer::Printer;
use super::{MAIN, Printed, grid};
use crate::Element;
use crate::formula::{Formula, INDEX, Loops, Op};
use crate::gpu::{Inner, Tile, Tiled};

/// The kernel that stores `epilogue` of each sum. That formula counts pixels, and has a second counter for the channel.
pub(crate) fn print_product(
    tiled: &Tiled,
    epilogue: &Formula,
    element: Element,
    layout: Layout<'_>,
) -> Printed {
    let Tiled { product, shape, tile, .. } = tiled;
    // A store to one lane of a vector may write its neighbours, so the arena is wide only if every store is whole.
    let is_wide = product.input.element() == Element::F32
        && element.size() == 4
        && shape.results.is_multiple_of(4)
        && layout.result.is_multiple_of(16);
    let loops = Loops::of(epilogue);
    let mut printer = Printer::new(
        epilogue,
        &loops,
        Memory::new(
            layout,
            [is_wide, product.filters.element().size() == 4 && shape.results.is_multiple_of(4)],
        ),
    );
    printer.given = Some(tiled.sums);
    declare_operands(tiled, &mut printer.memory);

    let channel = (INDEX + 1..epilogue.ops.len()).find(|&id| matches!(epilogue.ops[id], Op::Counter(_)));
    printer.channel = channel.filter(|_| shape.results.is_multiple_of(4));
    let mut body = printer.body(INDEX, 1);
    if let Some(channel) = channel {
        let _ = write!(body, "    let v{channel} = channel + lane;\n{}", printer.inner_body(channel));
    }
    let (root, sum) = (printer.value(epilogue.root), product.input.element().ty());
    let code = format!(
        "fn element(v{INDEX}: i32, channel: i32, lane: i32, given: {sum}) -> {} {{\n{body}    return {root};\n}}

fn store(pixel: i32, channel: i32, sums: vec4<{sum}>) {{\n{}}}
{}
@compute @workgroup_size({})
{MAIN}
{}{}{}}}
",
        element.ty(),
        store(element, shape.results, is_wide),
        if tile.slices() > 1 { format!("\nvar<workgroup> parts: array<vec4<{sum}>, {}>;\n", tile.pixels * tile.workgroup()) } else { String::new() },
        tile.workgroup(),
        position(tiled),
        accumulate(tiled, &mut printer.memory),
        finish(tiled, &mut printer.memory),
    );
    printer.memory.finish(&code, grid(tile.workgroups(shape)))
}

/// Declares the functions `input` and `weights`.
fn declare_operands(tiled: &Tiled, memory: &mut Memory<'_>) {
    let (Tiled { product, inner, .. }, [input_unit, weight_unit]) = (tiled, units(tiled));
    let [input, filters] = [product.input, product.filters].map(|value| (value.element(), value.len()));
    match inner {
        Inner::Scalars => memory.declare_scalars("input", product.input.node, input.0),
        Inner::Dots => memory.declare_words("input", product.input.node),
        Inner::Quads | Inner::Depthwise => {
            memory.declare_quads("input", product.input.node, input, input_unit == 4)
        }
    }
    memory.declare_quads("weights", product.filters.node, filters, weight_unit == 4);
}

/// How many elements an index of `input`, and of `weights`, counts at a time.
fn units(Tiled { shape, inner, .. }: &Tiled) -> [usize; 2] {
    [*inner != Inner::Scalars && shape.channels.is_multiple_of(4), shape.results.is_multiple_of(4)]
        .map(|is_aligned| if is_aligned { 4 } else { 1 })
}

/// The `i32` at which a loop ends. A driver unrolls a short loop with a literal there, and then holds all that it loads
/// in registers.
fn bound(count: usize, tile: &Tile, memory: &mut Memory<'_>) -> String {
    if tile.unrolls || count == 1 { count.to_string() } else { memory.offset(count as u32) }
}

/// Finds an invocation's tile. Those past the end repeat the last one, so that all reach the barrier.
fn position(Tiled { shape, tile, .. }: &Tiled) -> String {
    let (columns, rows, per_line) = (shape.columns(), tile.rows(shape), shape.across.div_ceil(tile.pixels));
    let (lanes, tiles, blocks) = (tile.lanes, tile.lanes * tile.height, columns.div_ceil(tile.lanes));
    format!(
        "    let column = workgroup % {blocks}u * {lanes}u + me % {lanes}u;
    let row = workgroup / {blocks}u * {height}u + me % {tiles}u / {lanes}u;
    let is_real = column < {columns}u && row < {rows}u;
    let slice = me / {tiles}u;
    let channel = i32(min(column, {last_column}u) * 4u);
    let line = min(row, {last_row}u) / {per_line}u;
    let first = i32(min(row, {last_row}u) % {per_line}u * {pixels}u);
",
        height = tile.height,
        last_column = columns - 1,
        last_row = rows - 1,
        pixels = tile.pixels,
    )
}

/// The loops over the taps and the depth.
fn accumulate(tiled: &Tiled, memory: &mut Memory<'_>) -> String {
    let Tiled { product, shape, tile, inner, .. } = tiled;
    let (how, [taps_down, taps_across], [height, width]) = (&shape.how, shape.taps, shape.input);
    let (pixels, [input_unit, weight_unit], steps) =
        (|| 0..tile.pixels, units(tiled), shape.depth / inner.depth());
    let mut text: String =
        pixels().map(|n| format!("    var sum{n} = vec4<{}>();\n", product.input.element().ty())).collect();
    let first_channel = match inner {
        Inner::Depthwise => format!(" + channel / {input_unit}"),
        _ if shape.depth == shape.channels => String::new(),
        _ => format!(
            " + channel / {} * {}",
            shape.results / (shape.channels / shape.depth),
            shape.depth / input_unit
        ),
    };
    let _ = write!(
        text,
        "    for (var tap = {first_tap}; tap < u32({taps}); tap += {tap_slices}u) {{
        let y = i32(line % {down}u) * {} + i32(tap / {taps_across}u) * {} - {};
        let x = first * {} + i32(tap % {taps_across}u) * {} - {};
        let start = (i32(line / {down}u) * {height} + y) * {width};\n",
        how.stride[0],
        how.dilation[0],
        how.padding[0][0],
        how.stride[1],
        how.dilation[1],
        how.padding[1][0],
        first_tap = if tile.tap_slices > 1 { format!("slice / {}u", tile.depth_slices) } else { "0u".into() },
        taps = bound(taps_down * taps_across, tile, memory),
        tap_slices = tile.tap_slices,
        down = shape.down,
    );
    for n in pixels() {
        let x = format!("x + {}", n * how.stride[1]);
        let place = if shape.has_padding() {
            let _ =
                writeln!(text, "        let is_inside{n} = (u32(y) < {height}u) & (u32({x}) < {width}u);");
            format!("select(0, start + {x}, is_inside{n})")
        } else if shape.across.is_multiple_of(tile.pixels) {
            format!("(start + {x})")
        } else {
            format!("(start + min({x}, {}))", width - 1)
        };
        let _ =
            writeln!(text, "        let at{n} = {place} * {}{first_channel};", shape.channels / input_unit);
    }
    let _ = write!(
        text,
        "        for (var deep = {first}; deep < {end}; deep += {slices}) {{
            let filters = (i32(tap) * {steps} + deep) * {stride} + channel / {weight_unit};
{}        }}
    }}\n",
        products(tiled),
        first =
            if tile.depth_slices > 1 { format!("i32(slice % {}u)", tile.depth_slices) } else { "0".into() },
        end = bound(steps, tile, memory),
        slices = tile.depth_slices,
        stride = shape.results / weight_unit * if *inner == Inner::Quads { 4 } else { 1 },
    );
    text
}

/// One step of the innermost loop.
fn products(tiled: &Tiled) -> String {
    let (Tiled { product, shape, tile, inner, .. }, [_, weight_unit]) = (tiled, units(tiled));
    let (how, ty) = (&shape.how, product.input.element().ty());
    let centred = |value: String, zero: i32| if zero == 0 { value } else { format!("{value} - i32({zero})") };
    let mut lines = Vec::new();
    for n in 0..tile.pixels {
        let value = format!("input(at{n} + deep)");
        let (value, outside) = match inner {
            // The epilogue takes off the zero point times the sum of the weights.
            Inner::Dots => (value, format!("{:#x}u", u32::from_le_bytes([how.input_zero as u8; 4]))),
            Inner::Scalars => (centred(value, how.input_zero), format!("{ty}()")),
            Inner::Quads | Inner::Depthwise => (centred(value, how.input_zero), format!("vec4<{ty}>()")),
        };
        let value =
            if shape.has_padding() { format!("select({outside}, {value}, is_inside{n})") } else { value };
        lines.push(format!("let x{n} = {value};"));
    }
    let lanes: &[&str] = if *inner == Inner::Quads { &[".x", ".y", ".z", ".w"] } else { &[""] };
    for (row, lane) in lanes.iter().enumerate() {
        let weights =
            centred(format!("weights(filters + {})", row * shape.results / weight_unit), how.filter_zero);
        lines.push(format!("let w{row} = {weights};"));
        lines.extend((0..tile.pixels).map(|n| {
            let dot = |lane| format!("dot4I8Packed(x{n}, u32(w0.{lane}))");
            match inner {
                Inner::Dots => format!("sum{n} += vec4({});", ["x", "y", "z", "w"].map(dot).join(", ")),
                _ => format!("sum{n} += x{n}{lane} * w{row};"),
            }
        }));
    }
    lines.iter().map(|line| format!("            {line}\n")).collect()
}

/// Adds up the slices, and stores each pixel of the tile.
fn finish(Tiled { shape, tile, .. }: &Tiled, memory: &mut Memory<'_>) -> String {
    let (across, pixels, slices, size) = (shape.across, tile.pixels, tile.slices(), tile.workgroup());
    let store = |n: &str, sum: &str, indent: &str| {
        format!(
            "{indent}if is_real && first + {n} < {across} {{
{indent}    store(i32(line) * {across} + first + {n}, channel, {sum});
{indent}}}\n"
        )
    };
    if slices == 1 {
        return (0..pixels).map(|n| store(&n.to_string(), &format!("sum{n}"), "    ")).collect();
    }
    let shares: String = (0..pixels).map(|n| format!("    parts[me + {}u] = sum{n};\n", n * size)).collect();
    format!(
        "{shares}    workgroupBarrier();
    for (var n = slice; n < {pixels}u; n += {slices}u) {{
        let own = n * {size}u + me % {tiles}u;
        var total = parts[own];
        for (var other = 1u; other < u32({end}); other++) {{
            total += parts[own + other * {tiles}u];
        }}
{}    }}\n",
        store("i32(n)", "total", "        "),
        tiles = size / slices,
        end = bound(slices, tile, memory),
    )
}

/// The body of `store`. Each pixel's results start at a word.
fn store(element: Element, results: usize, is_wide: bool) -> String {
    let (lanes, is_ragged) = (element.lanes(), !results.is_multiple_of(4));
    let value = |n: usize| {
        let lane = if is_ragged { format!("min({n}, {} - channel)", results - 1) } else { n.to_string() };
        bits(element, &format!("element(pixel, channel, {lane}, sums[{n}])"))
    };
    let index = format!("    let index = u32(pixel * {results} + channel);\n");
    if is_wide {
        return format!(
            "{index}    arena[p.result + index / 4u] = vec4({});\n",
            [0, 1, 2, 3].map(value).join(", ")
        );
    }
    let word = |n: usize| {
        let field = |lane| format!("({} << {}u)", value(n * lanes + lane), lane * 32 / lanes);
        let store = format!(
            "arena[p.result + index / {lanes}u + {n}u] = {};",
            Vec::from_iter((0..lanes).map(field)).join(" | ")
        );
        if is_ragged {
            format!("    if channel + {} < {results} {{\n        {store}\n    }}\n", n * lanes)
        } else {
            format!("    {store}\n")
        }
    };
    index + &String::from_iter((0..4 / lanes).map(word))
}
