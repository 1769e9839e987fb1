//! Values worked out from the specification, on every backend that computes in floats.

use kernlet::compiler::{Options, compile};
use kernlet::{Device, Grid};

use crate::common::{Target, on_targets};
use crate::kernel;

on_targets!(expressions_have_their_values: vulkan, gles, soft);
on_targets!(declarations_and_statements_have_their_values: vulkan, gles, soft);
on_targets!(overrides_have_their_values: vulkan, gles, soft);

fn run(device: &Device, source: &str, options: &Options, len: usize) -> Vec<f32> {
    let compiled = compile(source, options).unwrap_or_else(|error| panic!("{error}\nin {source}"));
    let (loaded, out) = (device.load(&compiled.package()).unwrap(), device.tensor::<f32>([len]).unwrap());
    device.run(loaded, out, Grid::groups(1)).unwrap();
    let values = device.to_vec(out).unwrap();
    device.free(loaded).unwrap();
    values
}

const EXPRESSIONS: &[(&str, f32)] = &[
    // Vectors that are made of vectors
    ("vec4f(vec2f(), 5, 6).y", 0.0),
    ("vec4f(vec2f(), 5, 6).z", 5.0),
    ("vec4(vec3(vec2(), 2), 3).b", 2.0),
    ("select(vec4(vec3(1, 2, 3), 4), vec4(9), vec4(true, false, true, true))[1]", 2.0),
    ("(mat2x3(vec3(vec2(1), 2), vec3f(3, vec2f())) * vec2(10, 100)).x", 310.0),
    // Abstract numbers are wider than any other
    ("4000000000 * 4 / 8000000000", 2.0),
    ("(1 << 40) >> 38", 4.0),
    ("-1 >> 100", -1.0),
    ("1e300 / 1e298", 100.0),
    ("(1.0 + 1e-12 - 1.0) > 0", 1.0),
    ("frexp(1e300).exp", 997.0),
    ("ldexp(1, 200) / ldexp(1, 199)", 2.0),
    ("7 / 2 + 0.5", 3.5),
    ("mix(2, 6, 0.25)", 3.0),
    ("determinant(transpose(mat2x2(1, 2, 3, 4)))", -2.0),
    ("-9223372036854775807 - 1 < 0", 1.0),
    // Concrete integers wrap around
    ("2147483647i + 1 == i32(-2147483648)", 1.0),
    ("abs(i32(-2147483648)) < 0", 1.0),
    ("(0u - 1) >> 28", 15.0),
    ("-7 % 4", -3.0),
    ("i32(0xffffffffu)", -1.0),
    // Conversions stop at the last integer that both types hold
    ("i32(1e20f) - 2147483500", 20.0),
    ("i32(1e20) - 2147483500", 147.0),
    ("u32(-3.5f)", 0.0),
    ("i32(-3.9)", -3.0),
    // Literals
    ("0x1.8p1", 3.0),
    ("0x.4p+2f", 1.0),
    ("0x1p-1h + 1.5h", 2.0),
    ("0x1e-2", 28.0),
    ("0x1f", 31.0),
    (".5e+1 + 2.", 7.0),
    ("2049h", 2048.0),
    // Bits
    ("bitcast<f32>(0x3fc00000u)", 1.5),
    ("bitcast<u32>(4294967295) >> 30", 3.0),
    ("bitcast<vec2h>(0x40003c00u).y", 2.0),
    ("bitcast<vec2u>(vec4h(0, 0, 1, 0)).y", 15360.0),
    ("bitcast<u32>(vec2(1, 0))", 15360.0),
    ("extractBits(0x70, 4, 3)", -1.0),
    ("extractBits(5u, 32, 0)", 0.0),
    ("insertBits(-1, 0, 1, 31)", 1.0),
    ("firstLeadingBit(-1)", -1.0),
    ("firstLeadingBit(-16)", 3.0),
    ("unpack4xI8(pack4x8snorm(vec4(-0.5))).x", -63.0),
    ("unpack4x8snorm(0x80).x", -1.0),
    // Rounding
    ("round(2.5) + round(-3.5) * 10", -38.0),
    ("modf(-2.25).fract", -0.25),
    ("fract(-2.25)", 0.75),
    ("quantizeToF16(2049.0)", 2048.0),
    ("smoothstep(2, 0, 0.5)", 0.84375),
    // An operand that is skipped need have no value
    ("false && 1 / 0 > 1", 0.0),
    ("true || array(1, 2)[5] == sqrt(-1.0)", 1.0),
    // A zero value takes no room
    ("array<vec3u, 100000000>()[99999999].z", 0.0),
    ("array(array(1, 2), array(3.5, 4))[1][0]", 3.5),
];

fn expressions_have_their_values(target: &Target) {
    let each = |line: &dyn Fn(usize, &str) -> String| -> String {
        EXPRESSIONS.iter().enumerate().map(|(n, (text, _))| line(n, text)).collect()
    };
    let named = each(&|n, _| format!("out[{n}] = f32(c{n});"));
    let sources = [
        kernel("enable f16;", &each(&|n, text| format!("out[{n}] = f32({text});"))),
        kernel("enable f16;", &(each(&|n, text| format!("const c{n} = {text};")) + &named)),
        kernel(&format!("enable f16; {}", each(&|n, text| format!("override c{n} = {text};"))), &named),
    ];
    let device = target.open();
    for source in sources {
        for ((text, wanted), got) in
            EXPRESSIONS.iter().zip(run(&device, &source, &Options::new(), EXPRESSIONS.len()))
        {
            assert_eq!(got, *wanted, "{text}");
        }
    }
}

fn declarations_and_statements_have_their_values(target: &Target) {
    let device = target.open();
    let cases: &[(&str, &str, &[f32])] = &[
        // Constants beside values that are known only at run time
        ("const C = vec2f(1, 2);", "let w = 4.0; let v = vec4f(C, vec2f() + w); out[0] = v.y + v.w;", &[6.0]),
        ("", "let zero = vec2f(); let v = vec4f(zero, 5, 6); out[0] = v.y; out[1] = v.z;", &[0.0, 5.0]),
        (
            "const T = array(1, 2, 4);",
            "out[0] = f32(T[u32(out[0]) + 2]); let copy = T; out[1] = f32(copy[1]);",
            &[4.0, 2.0],
        ),
        (
            "",
            "const n = 3u; let m = n; const k = n + 1; var a: array<f32, k>; a[n] = f32(m); out[0] = a[3];",
            &[3.0],
        ),
        (
            "const R = frexp(12.0); const ALL = array(R, R);",
            "let r = ALL[1]; out[0] = r.fract * f32(R.exp);",
            &[3.0],
        ),
        (
            "struct S { a: f32, b: array<vec2i, N> } const N = 1 + 1; const Z = S(2, array(vec2(1), vec2()));",
            "var s = Z; s.b[1].y += 5; out[0] = s.a + f32(s.b[0].x + s.b[1].y);",
            &[8.0],
        ),
        // A `let` is no constant, so these are computed as at run time
        ("", "let zero = 0; var x = 7; x /= zero; out[0] = f32(x / zero + x % zero);", &[7.0]),
        ("", "let far = 33u; let near = far; out[0] = f32((vec2(1u) << vec2(near, 2)).x);", &[2.0]),
        ("", "var a = array(1.0, 2.0); let past = 9; out[0] = a[past];", &[2.0]),
        // Scopes
        (
            "const K = 1.0;",
            "out[0] = K; { let K = K + out[0]; out[1] = K * 2; } out[2] = K * 3;",
            &[1.0, 4.0, 3.0],
        ),
        (
            "const i = 7;",
            "for (var i = 0; i < 2; i++) { out[i] = f32(i + 1); } out[2] = f32(i);",
            &[1.0, 2.0, 7.0],
        ),
        (
            "const N = 2; fn f(N: array<f32, N + 1>) -> f32 { return N[2] * 2; }",
            "out[0] = f(array(1, 2, 3));",
            &[6.0],
        ),
        ("fn abs(x: f32) -> f32 { return x + 1; }", "out[0] = abs(-3.0);", &[-2.0]),
        (
            "alias vec2f = vec3i;",
            "let vec3 = 1; let v = vec2f(vec2i(), 4); out[0] = f32(v.z + vec3);",
            &[5.0],
        ),
        (
            "struct S { x: f32 } const x = S(3).x; const y = x;",
            "var s = S(y); s.x += y; out[0] = s.x;",
            &[6.0],
        ),
        (
            "alias V = vec4f;",
            "let vec4 = 1; let vec4f = 2; let v = V(vec2f(), 5, 6).yzwx; out[0] = v.x; out[1] = v.y;",
            &[0.0, 5.0],
        ),
        // Other places that take constants
        (
            "const A = firstTrailingBit(8);",
            "switch i32(out[0]) + 3 { case A - 1, A: { out[0] = 1; } default: {} }",
            &[1.0],
        ),
        ("const_assert mix(0, 2, 0.5) == 1;", "const_assert(bitcast<u32>(1f) > 0); out[0] = 1;", &[1.0]),
        ("fn f() -> f32 { return(1 + 2) * 3; }", "if(true) { out[0] = f(); }", &[9.0]),
        ("", "let a = out[0]; out[0] = select(1.0, 2.0, a < 1 && 3 > (2));", &[2.0]),
        // Functions whose ends cannot be reached
        (
            "fn f(n: u32) -> u32 { var k = 0u; loop { if k == n { return k * 2; } k++; } }",
            "out[0] = f32(f(3));",
            &[6.0],
        ),
        (
            "fn f(n: i32) -> vec2f { for (;;) { switch n { case 1, 2: { break; } default: {} } return vec2f(4); } }",
            "out[0] = f(1).y;",
            &[4.0],
        ),
        ("fn f() -> f32 { { return 2; } let unreached = 1; }", "out[0] = f();", &[2.0]),
    ];
    for (declarations, body, wanted) in cases {
        assert_eq!(
            run(&device, &kernel(declarations, body), &Options::new(), wanted.len()),
            *wanted,
            "{body}"
        );
    }
}

fn overrides_have_their_values(target: &Target) {
    let device = target.open();
    let cases: &[(&str, &str, &[f32])] = &[
        ("", "var gain = mix(2.0, 6.0, 1 / f32(n)); gain += out[0]; out[0] = gain;", &[3.0]),
        ("", "let m = mat2x2f(f32(n), 0, 0, 2); let column = m[0]; out[0] = column.x;", &[4.0]),
        (
            "override zero = n - 4;",
            "if zero != 0 && 12 / zero > 2 { out[0] = 1; } else { out[0] = 9; }",
            &[9.0],
        ),
        ("override zero = n - 4;", "out[0] = f32(zero == 0 || 12 / zero > u32(out[0]));", &[1.0]),
        ("override half = bitcast<f32>(0x3f000000u) * f32(n);", "out[0] = half;", &[2.0]),
        (
            "var<private> start = vec3(vec2u(), n);",
            "out[0] = f32(start.y); out[1] = f32(start.z);",
            &[0.0, 4.0],
        ),
        (
            "alias Row = array<f32, countOneBits(n - 1) + 1>; var<workgroup> row: Row;",
            "row[u32(out[0]) + 100] = 5; out[0] = row[2];",
            &[5.0],
        ),
        // An expression with an override is never abstract
        ("", "out[0] = f32((0x4000000 << n) + 0x40000000 < 0);", &[1.0]),
        // An override that is set, or that the entry point does not use, needs no value of its own
        (
            "override none: u32; override bad = 1 / (n - 4); fn unused() -> u32 { return none / (n - 4) + bad; }",
            "let unused = 1.0; out[0] = unused;",
            &[1.0],
        ),
        ("override zero = 0u; var<workgroup> unused: array<f32, zero>;", "out[0] = 1;", &[1.0]),
    ];
    for (declarations, body, wanted) in cases {
        let source = kernel(&format!("override other: u32; override n = 1 / other; {declarations}"), body);
        assert_eq!(run(&device, &source, &Options::new().set("n", 4), wanted.len()), *wanted, "{body}");
    }
}

#[test]
fn attributes_take_any_constant() {
    let source = "override wide = 2.0;
        struct Inner { @align(reverseBits(0x4000000u)) x: f32 } struct Outer { a: f32, b: Inner }
        @group(vec3(vec2(), 7).y) @binding(i32(mix(0, 4, 0.5))) var<storage, read_write> out: Outer;
        @compute @workgroup_size(vec3u(vec2u(), 3).z, u32(fma(wide, 2, 1))) fn main() { out.b.x = 1; }";
    let compiled = compile(source, &Options::new()).unwrap();
    assert_eq!(compiled.package().interface().workgroup_size(), [3, 5, 1]);
    let words = run(&Target::named("soft").open(), source, &Options::new(), 16);
    assert_eq!(words.iter().position(|&word| word == 1.0), Some(8));
}

#[test]
fn wide_and_narrow_integers_fold() {
    let body = "out[0] = f32((1lu << 63u) * 2lu + 5lu); out[1] = f32(i16(32767) + i16(1)); out[2] = f32(big % 10li);";
    let source = kernel("enable wgpu_int16; const big = 9223372036854775807li;", body);
    assert_eq!(run(&Target::named("soft").open(), &source, &Options::new(), 3), [5.0, -32768.0, 7.0]);
}

#[test]
fn subgroups_may_be_enabled() {
    for directive in ["enable subgroups;", "enable f16, subgroups;"] {
        let compiled = compile(&kernel(directive, "out[0] = subgroupAdd(out[1]);"), &Options::new()).unwrap();
        let form = compiled.form(kernlet::compiler::FormKind::Spirv).unwrap();
        assert_eq!(form.features, kernlet::Features::SUBGROUPS);
    }
}
