//! What the passes must achieve, read from the dump.

use super::{FIXED, FLOAT, UNOPTIMISED};
use crate::ir::{Op, StmtKind, walk};
use crate::lower::{Options, lower};
use crate::testing;

fn kernel(body: &str, options: Options) -> crate::ir::Kernel {
    let text = format!(
        "@group(0) @binding(0) var<storage> a: array<f32>; @group(0) @binding(1) var<storage, read_write> b: array<f32>;
        @group(0) @binding(2) var<uniform> n: u32; var<workgroup> tile: array<array<f32, 8>, 8>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{ _ = a[0]; _ = b[0];
        {body} }}"
    );
    lower(&testing::wgsl(&text), options).unwrap()
}

/// The dump's statements, without their lines.
fn statements(body: &str, options: Options) -> Vec<String> {
    let (kernel, mut lines) = (kernel(body, options), Vec::new());
    walk(&kernel.body, &mut |stmt| lines.push(kernel.describe(&stmt.kind)));
    lines
}

#[track_caller]
fn assert_counts(lines: &[String], expected: &[(&str, usize)]) {
    for &(part, count) in expected {
        assert_eq!(lines.iter().filter(|line| line.contains(part)).count(), count, "`{part}` in {lines:#?}");
    }
}

#[test]
fn a_counted_loop_holds_only_its_work() {
    let body =
        "var sum = 0.0; for (var k = 0; k < 512; k++) { sum += tile[i][k % 8] * f32(n * 3u); } b[i] = sum;";
    let lines = statements(body, FLOAT);
    let inside: Vec<_> = lines.iter().skip_while(|line| !line.starts_with("loop")).take(11).collect();
    let expected =
        ["loop", "u = ULt", "if", "break", "u = And", "Add", "Load tile", "MulAdd", "<-", "u = Add", ") <-"];
    assert!(inside.iter().zip(expected).all(|(line, part)| line.contains(part)), "{inside:#?}");
    assert_counts(&lines, &[("block", 0), ("UMin", 0), (" < ", 1)]);
}

#[test]
fn short_loops_unroll_and_free_their_arrays() {
    let body = "var sums: array<f32, 3>;
        for (var r = 0; r < 3; r++) { for (var k = 0; k < 4; k++) { sums[r] += tile[i][r + k]; } }
        b[i] = sums[0] * sums[1] * sums[2];";
    assert_counts(
        &statements(body, FLOAT),
        &[("loop", 0), ("block", 0), ("sums", 0), ("Load tile", 6), ("<-", 1)],
    );
}

#[test]
fn a_guard_makes_the_bound_needless() {
    assert_counts(
        &statements("if i >= arrayLength(&b) { return; } b[i] = a[i];", FLOAT),
        &[(" < ", 1), ("break", 0)],
    );
}

#[test]
fn a_counter_is_uniform_unless_waiting_lanes_need_it() {
    let inner = "if a[i] > 0.0 { for (var k = 0u; k < n; k++) { b[i] += a[k]; } }";
    assert_counts(&statements(inner, FLOAT), &[("u = Load a", 1)]);
    let kept = "var k = 0u; for (; k < n; k++) { if a[i] > f32(k) { break; } } b[i] = a[k];";
    assert_counts(&statements(kept, FLOAT), &[("u = Load a", 0)]);
}

#[test]
fn loads_are_shared_only_until_something_may_change_them() {
    assert_counts(&statements("b[i] = a[i] * a[i];", FLOAT), &[("Load a", 1)]);
    // The two bindings may be one tensor.
    assert_counts(&statements("b[i] = a[i] + 1.0; b[i + 1u] = a[i];", FLOAT), &[("Load a", 2)]);
    assert_counts(
        &statements("let x = tile[0][0]; workgroupBarrier(); b[i] = x + tile[0][0];", FLOAT),
        &[("Load tile", 2)],
    );
}

#[test]
fn constant_arrays_become_shared_tables() {
    let text = kernel("let weights = array(1.0, 2.0); b[i] = weights[n];", FLOAT).to_string();
    assert!(text.contains("Constant([1065353216, 1073741824])") && !text.contains("Private"), "{text}");
}

#[test]
fn without_optimisation_names_lines_and_index_levels_stay() {
    let kernel = kernel("var p = vec2(1, 2);\n let row = i + 1u;\n b[0] = tile[row][p.y];", UNOPTIMISED);
    let names: Vec<_> =
        kernel.values.iter().filter_map(|info| info.symbol.as_ref()).map(|s| (&*s.name, s.part)).collect();
    assert!(names.contains(&("p.y", 1)) && names.contains(&("row", 0)), "{names:?}");
    let mut found = Vec::new();
    walk(&kernel.body, &mut |stmt| match &stmt.kind {
        StmtKind::Let(_, Op::Load(address)) if kernel[address.memory].name == "tile" => {
            found.extend(
                address
                    .terms
                    .iter()
                    .map(|t| (stmt.origin.line, t.stride, kernel.constant(t.length.unwrap()))),
            );
        }
        _ => {}
    });
    assert_eq!(found, [(6, 32, Some(8)), (6, 4, Some(8))]);
}

#[test]
fn moved_floats_never_become_fixed_point_numbers() {
    let body = "tile[0][i] = select(a[i], -1e30, i > n); workgroupBarrier();
        var x = tile[0][7u - i]; if n > 3u { x = a[0]; } b[i] = x;";
    for options in [FIXED, Options { optimise: false, ..FIXED }] {
        let lines = statements(body, options);
        assert_counts(&lines, &[("Recode 0x1 to 0x2", 1), ("Recode 0x0 to", 0)]);
    }
}

#[test]
fn arithmetic_in_one_branch_leaves_the_other_its_bits() {
    let body = "var v = a[i]; if i == n { v = v + 1.0; } var unread = v; b[i] = v;";
    for options in [FIXED, Options { optimise: false, ..FIXED }] {
        assert_counts(&statements(body, options), &[("Recode 0x1 to 0x2", 1), ("Recode 0x1 to 0x0", 1)]);
    }
}

#[test]
fn computed_floats_are_converted_once_on_each_side() {
    let body = "tile[0][i] = a[i]; workgroupBarrier();
        var sum = a[0]; for (var k = 0u; k < n; k++) { sum += tile[0][k]; } b[i] = sum;";
    assert_counts(
        &statements(body, FIXED),
        &[("Recode 0x1 to 0x0", 2), ("Recode 0x0 to 0x2", 1), ("Recode", 3)],
    );
}

#[test]
fn a_counter_starts_beside_its_loop() {
    let lines = statements(&"for (var k = 0u; k < n; k++) { b[k] += a[i]; }".repeat(3), FLOAT);
    let starts: Vec<_> =
        lines.windows(2).filter(|pair| pair[1].starts_with("loop")).map(|pair| &pair[0]).collect();
    assert!(starts.len() == 3 && starts.iter().all(|line| line.contains("<- 0")), "{lines:#?}");
}

#[test]
fn a_long_else_if_chain_is_flat_and_takes_one_branch() {
    fn depth(list: &[crate::ir::Stmt]) -> usize {
        list.iter().flat_map(|stmt| stmt.kind.lists()).map(|inner| depth(inner) + 1).max().unwrap_or(0)
    }
    let rung =
        |n| format!("if d[i] <= {n} {{ d[i] = {n}00; {} }} else ", if n % 7 == 0 { "return;" } else { "" });
    let shader = testing::wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> d: array<u32>;
        @compute @workgroup_size(5) fn main(@builtin(local_invocation_index) i: u32) {{ {} {{ d[i] = 5; }} d[i]++; }}",
        (1..=40).map(rung).collect::<String>()
    ));
    assert!(depth(&lower(&shader, FLOAT).unwrap().body) <= 3);
    assert_eq!(super::run(&shader, &[vec![0, 14, 25, 40, 41]]), [[101, 1400, 2501, 4001, 6]]);
}
