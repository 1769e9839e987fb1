//! What the printed code looks like. `tests/native` compiles it, and holds it to the interpreter's results.

use crate::{Board, Native, Options, Source, compile};

const BINDINGS: &str = "
    @group(0) @binding(0) var<storage> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    var<workgroup> tile: array<f32, 64>;";

fn source(body: &str) -> String {
    format!(
        "{BINDINGS}\n@compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) me: u32) {{\n{body}\n}}"
    )
}

fn rust(body: &str, options: Options) -> String {
    compile(source(body).as_str(), &options.forms(&[])).unwrap().rust().unwrap().into()
}

/// The function that runs in lanes.
fn in_lanes(body: &str) -> String {
    rust(body, Options::new().native(Native::Float)).split_once("in_lanes").unwrap().1.into()
}

#[test]
fn an_index_that_is_linear_in_the_invocation_reads_a_row() {
    let code = in_lanes("for (var i = id.x; i < 1000; i += 64) { y[i + 3] = x[id.y * 77 + i]; }");
    assert!(code.contains(".clamped_row(") && code.contains(".set_clamped_row("), "{code}");
    assert!(!code.contains("gather") && !code.contains("scatter"), "{code}");
    assert!(in_lanes("y[id.x] = x[id.x * id.x];").contains(".gather("));
}

#[test]
fn a_counted_loop_checks_its_bounds_once() {
    let code = in_lanes(
        "var s = 0.0; for (var k = 0u; k < id.y; k++) { s += x[k * id.z + id.x] * x[k]; } y[me] = s;",
    );
    let (fast, _) = code.split_once("stays_below").unwrap().1.split_once("} else {").unwrap();
    assert!(fast.contains(".row(") && fast.contains(".get(") && !fast.contains("clamp"), "{code}");
}

#[test]
fn uniform_barriers_need_no_vote_even_before_an_early_return() {
    let sound = "tile[me] = x[id.x]; workgroupBarrier(); if me > 9 { if x[me] > 0 { return; } y[0] = 1; } y[me] = tile[63 - me];";
    assert!(!in_lanes(sound).contains("DivergentBarrier"));
    assert!(in_lanes("if x[me] > 0 { workgroupBarrier(); }").contains("DivergentBarrier(7)"));
}

#[test]
fn a_kernel_without_floats_is_printed_once_for_both_arithmetics() {
    let bodies = |body| rust(body, Options::new().native(Native::Both)).matches("one_by_one").count();
    assert_eq!([bodies("_ = me;"), bodies("y[me] = x[me];")], [1, 2]);
}

#[test]
fn text_from_the_source_stays_in_its_comment() {
    let code = rust(
        "let größe = x[me]; /* \u{202e}\u{1b} */ y[me] = größe * größe;",
        Options::new().native(Native::Float),
    );
    assert!(
        code.is_ascii() && !code.contains('\u{1b}') && code.contains("// 7: let gr??e = x[me];"),
        "{code}"
    );
}

#[test]
fn native_code_alone_still_warns_of_constants_and_meets_the_board() {
    let options = Options::new().forms(&[]).native(Native::Fixed);
    let compiled = compile(source("y[me] = x[me] * 1e6;").as_str(), &options).unwrap();
    assert!(compiled.warnings()[0].to_string().contains("does not fit Q16.16"));

    let large = source("var big: array<f32, 9000>; big[me] = 1.0; y[me] = big[id.y];");
    let error = compile(Source::wgsl(&large), &options.board(Board::named("microbit").unwrap())).unwrap_err();
    assert!(error.to_string().contains("needs 36000 bytes of scratch memory"), "{error}");
}
