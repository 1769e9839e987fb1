//! An expression that has no value is refused at its line, with the reason.

use kernlet::compiler::{Options, compile};

use crate::kernel;

#[track_caller]
fn assert_refused(declarations: &str, body: &str, line: u32, words: &str) {
    let error = compile(&kernel(declarations, body), &Options::new()).expect_err(body);
    assert!(error.message().contains(words), "no `{words}` in {error}");
    let at = error.location().unwrap_or_else(|| panic!("no line in {error}"));
    assert_eq!(
        (at.line, at.text.as_deref()),
        (line, Some(if line == 1 { declarations } else { body })),
        "{error}"
    );
}

#[test]
fn constants_with_no_value_are_refused() {
    for (expression, words) in [
        ("1 / 0", "divides by zero"),
        ("i32(-2147483648) / -1", "2147483648 does not fit i32"),
        ("9223372036854775807 + 1", "does not fit an abstract integer"),
        ("u32(5000000000)", "5000000000 does not fit u32"),
        ("1u << 32", "cannot be shifted by 32 bits"),
        ("mix(1e38f, -1e38f, 8)", "does not fit f32"),
        ("normalize(vec2f())", "not a number"),
        ("bitcast<f32>(0x7f800000)", "infinite"),
        ("pack2x16float(vec2(1e6))", "does not fit f16"),
        ("clamp(1, 3, 2)", "low bound"),
        ("extractBits(1u, 30, 5)", "pass the top"),
        ("vec3(1, 2, 3)[3]", "index 3 is outside 0 to 2"),
    ] {
        assert_refused(&format!("const C = {expression};"), "_ = C; out[0] = 1;", 1, words);
    }
}

#[test]
fn overrides_that_leave_no_value_are_refused() {
    assert_refused(
        "override zero = 0;",
        "out[0] = f32(1 / zero);",
        4,
        "values of the overrides, this divides by zero",
    );
    assert_refused(
        "override zero = 0; override bad = 1 / zero;",
        "out[0] = f32(bad + 1);",
        1,
        "divides by zero",
    );
    assert_refused("override a: f32; override b = a;", "out[0] = b;", 1, "`a` has no default");
    let sized = "override n = 0; alias Row = array<f32, n>; var<workgroup> row: Row;";
    assert_refused(sized, "out[0] = row[0];", 1, "cannot have 0 elements");
}

#[test]
fn mistakes_are_not_folded_away() {
    for (declarations, body) in [
        ("", "out[0] = f32(1u + 1i);"),
        ("", "out[0] = vec2(1, 2).z;"),
        ("", "out[0] = f32(false && 1);"),
        ("", "out[0] = vec3f(1, 2).x;"),
        ("", "const c: u32 = 1.5; out[0] = f32(c);"),
        ("override n = 2;", "const c = n; out[0] = f32(c);"),
        ("override n = 2;", "var a: array<f32, n>; out[0] = a[0];"),
        ("const c = 1;", "c = 2;"),
        ("const a = b; const b = a;", "out[0] = a;"),
        ("fn f() -> f32 { loop { if true { break; } return 1; } }", "out[0] = f();"),
        ("fn f() -> f32 { loop { continuing { break if true; } } }", "out[0] = f();"),
    ] {
        let error = compile(&kernel(declarations, body), &Options::new()).expect_err(body);
        assert!(error.location().is_some(), "{error}");
    }
}

#[test]
fn an_error_after_a_folded_constant_keeps_its_place() {
    let error = compile(&kernel("", "out[0] = mix(1,\n2, 0.5) + nothing;"), &Options::new()).unwrap_err();
    let at = error.location().unwrap();
    assert_eq!((at.line, at.column, at.text.as_deref()), (5, 11, Some("2, 0.5) + nothing;")));
}

#[test]
fn an_infinity_made_inside_a_function_only_warns() {
    let source = kernel("", "out[0] = -bitcast<f32>(0x7f800000u);");
    let compiled = compile(&source, &Options::new()).unwrap();
    let warning = &compiled.warnings()[0];
    assert!(warning.message().contains("infinite") && warning.location().unwrap().line == 4, "{warning}");
    let device = crate::common::Target::named("soft").open();
    let out = device.tensor::<f32>([1]).unwrap();
    device.run(device.load(&compiled.package()).unwrap(), out, kernlet::Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [f32::NEG_INFINITY]);
}

#[test]
fn a_panic_in_naga_names_the_declaration() {
    // naga 31 panics on an infinite `f16` that is converted to an integer.
    let bad = "fn bad() -> i32 { return vec2i(vec2h(99999)).x; }";
    for (declarations, body, line, name) in [
        (
            format!("enable f16; fn good() -> i32 {{ return bad(); }}\n{bad}"),
            "out[0] = f32(good());",
            2,
            "`bad`",
        ),
        ("enable f16; const C = vec2i(vec2h(99999));".into(), "out[0] = 1;", 1, "`C`"),
    ] {
        let error = compile(&kernel(&declarations, body), &Options::new()).unwrap_err();
        assert!(error.message().ends_with(name) && error.location().unwrap().line == line, "{error}");
    }
}
