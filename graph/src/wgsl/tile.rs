//! The kernel of a product on a GPU.
//!
//! An invocation keeps the sums of four results for a few neighbouring pixels in registers, so that each weight that it
//! loads serves them all. The windows are never laid out in memory. Where a layer has too few tiles to fill the GPU,
//! several invocations each take a slice of the sum, and add their parts through workgroup memory.

use std::fmt::Write;

use super::memory::{Layout, Memory, bits};
use super::printer::Printer;
use super::{Printed, grid, main};
use crate::Element;
use crate::formula::{Formula, INDEX, Loops, Op};
use crate::gpu::{Inner, Tile, Tiled};
use crate::scalar::Type;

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
    (printer.given, printer.has_wide_products) = (Some(tiled.sums), tiled.has_wide_products);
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

{}{}
{}
{}{}{}}}
",
        element.ty(),
        declare_stores(element, sum, shape.results, is_wide),
        if tile.slices() > 1 { format!("\nvar<workgroup> parts: array<vec4<{sum}>, {}>;\n", tile.pixels * tile.workgroup()) } else { String::new() },
        main(tile.workgroup(), false),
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
        Inner::Dots | Inner::DepthwiseDots => memory.declare_words("input", product.input.node),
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
    if tile.unrolls { count.to_string() } else { memory.offset(count as u32) }
}

/// Opens the loop, or the block, in which `name` takes every `slices`th number below `count`, from `first`.
fn deal(
    name: &str,
    first: &str,
    [count, slices]: [usize; 2],
    tile: &Tile,
    memory: &mut Memory<'_>,
) -> String {
    let first = if slices == 1 { "0".into() } else { format!("i32({first})") };
    if count == slices {
        return format!("{{ let {name} = i32({first});");
    } else if !tile.unrolls {
        return format!(
            "for (var {name} = {first}; {name} < {}; {name} += {slices}) {{",
            bound(count, tile, memory)
        );
    }
    // Every slice counts the same rounds, so the driver can load for several at once.
    let end = if count.is_multiple_of(slices) {
        String::new()
    } else {
        format!(" if {name} >= {count} {{ break; }}")
    };
    let rounds = count.div_ceil(slices);
    format!("for (var round = 0; round < {rounds}; round++) {{ let {name} = round * {slices} + {first};{end}")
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
        Inner::Depthwise | Inner::DepthwiseDots => format!(" + channel / {input_unit}"),
        _ if shape.depth == shape.channels => String::new(),
        _ => format!(
            " + channel / {} * {}",
            shape.results / (shape.channels / shape.depth),
            shape.depth / input_unit
        ),
    };
    let _ = write!(
        text,
        "    {taps}
        let y = i32(line % {down}u) * {} + i32(u32(tap) / {taps_across}u) * {} - {};
        let x = first * {} + i32(u32(tap) % {taps_across}u) * {} - {};
        let start = (i32(line / {down}u) * {height} + y) * {width};\n",
        how.stride[0],
        how.dilation[0],
        how.padding[0][0],
        how.stride[1],
        how.dilation[1],
        how.padding[1][0],
        taps = deal(
            "tap",
            &format!("slice / {}u", tile.depth_slices),
            [taps_down * taps_across, tile.tap_slices],
            tile,
            memory
        ),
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
        "        {depth}
            let filters = (tap * {steps} + deep) * {stride} + channel / {weight_unit};
{}        }}
    }}\n",
        products(tiled),
        depth = deal(
            "deep",
            &format!("slice % {}u", tile.depth_slices),
            [steps, tile.depth_slices],
            tile,
            memory
        ),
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
            Inner::Dots | Inner::DepthwiseDots => {
                (value, format!("{:#x}u", u32::from_le_bytes([how.input_zero as u8; 4])))
            }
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
                Inner::Dots | Inner::DepthwiseDots => {
                    format!("sum{n} += vec4({});", ["x", "y", "z", "w"].map(dot).join(", "))
                }
                _ => format!("sum{n} += x{n}{lane} * w{row};"),
            }
        }));
    }
    lines.iter().map(|line| format!("            {line}\n")).collect()
}

/// Adds up the slices, and stores each pixel of the tile.
fn finish(Tiled { shape, tile, .. }: &Tiled, memory: &mut Memory<'_>) -> String {
    let (across, pixels, slices, size) = (shape.across, tile.pixels, tile.slices(), tile.workgroup());
    let results = |n: &str, sum: &str| {
        format!("results(i32(line) * {across} + min(first + {n}, {}), channel, {sum})", across - 1)
    };
    let store = |n: &str, results: &str, indent: &str| {
        format!(
            "{indent}if is_real && first + {n} < {across} {{
{indent}    store(i32(line) * {across} + first + {n}, channel, {results});
{indent}}}\n"
        )
    };
    let own = |n: usize| results(&n.to_string(), &format!("sum{n}"));
    if slices == 1 && tile.unrolls {
        // No load can pass a store to the arena, so all the epilogue's come first.
        let values = (0..pixels).map(|n| format!("    let results{n} = {};\n", own(n)));
        return values
            .chain((0..pixels).map(|n| store(&n.to_string(), &format!("results{n}"), "    ")))
            .collect();
    } else if slices == 1 {
        return (0..pixels).map(|n| store(&n.to_string(), &own(n), "    ")).collect();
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
        store("i32(n)", &results("i32(n)", "total"), "        "),
        tiles = size / slices,
        end = bound(slices, tile, memory),
    )
}

/// Declares `results`, which gives the bits of a pixel's four results, and `store`. Each pixel's results start at a word.
fn declare_stores(element: Element, sum: Type, results: usize, is_wide: bool) -> String {
    let (lanes, is_ragged) = (element.lanes(), !results.is_multiple_of(4));
    let value = |n: usize| {
        let lane = if is_ragged { format!("min({n}, {} - channel)", results - 1) } else { n.to_string() };
        bits(element, &format!("element(pixel, channel, {lane}, sums[{n}])"))
    };
    let word = |n: usize| {
        let field = |lane| format!("(bits[{}] << {}u)", n * lanes + lane, lane * 32 / lanes);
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
    let stores = if is_wide {
        "    arena[p.result + index / 4u] = bits;\n".into()
    } else {
        String::from_iter((0..4 / lanes).map(word))
    };
    format!(
        "fn results(pixel: i32, channel: i32, sums: vec4<{sum}>) -> vec4u {{
    return vec4({});
}}

fn store(pixel: i32, channel: i32, bits: vec4u) {{
    let index = u32(pixel * {results} + channel);
{stores}}}\n",
        [0, 1, 2, 3].map(value).join(", ")
    )
}
