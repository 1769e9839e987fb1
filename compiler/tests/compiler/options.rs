//! Sources, entry points, overrides, templates and boards.

use kernlet_compiler::{Board, FormKind, Location, Options, Source, compile};

use crate::{assert_refused, compiled, corpus, for_vulkan, glsl, listing, tools, wgsl};

/// Two kernels are the same if their packages are.
#[track_caller]
fn assert_same<'a>(source: impl Into<Source<'a>>, options: Options, expected: impl Into<Source<'a>>) {
    assert!(compile(source, &options).unwrap().bytes() == compiled(expected).bytes());
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let [first, second] = [(); 2].map(|()| compile(corpus::WGSL, &Options::new().debug(true)).unwrap());
    assert!(first.bytes() == second.bytes());
    let second_line = Location::in_package(&first.package(), 2).unwrap();
    assert_eq!(
        (&*second_line.file, second_line.text.as_deref()),
        ("kernel.wgsl", corpus::WGSL.lines().nth(1))
    );
    assert!(compiled(corpus::WGSL).package().debug().is_none());
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let folder = tempfile::tempdir().unwrap();
    let windows = format!("\u{feff}{}", corpus::WGSL.replace('\n', "\r\n"));
    let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_1 = [b"// caf\xe9\n", corpus::WGSL.as_bytes()].concat();
    for (name, bytes) in [("A.WGSL", windows.clone().into_bytes()), ("b.wgsl", utf_16), ("c.wgsl", latin_1)] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        assert_same(Source::read(folder.path().join(name)).unwrap(), for_vulkan(), corpus::WGSL);
    }
    assert_same(&windows, for_vulkan(), corpus::WGSL);
    assert!(Source::read("missing.wgsl").unwrap_err().message().contains("cannot read missing.wgsl"));
    assert!(Source::read("kernel.comp").unwrap_err().message().contains("neither"));
}

#[test]
fn spirv_reads_the_same_in_either_byte_order() {
    let Some(little) = tools::glsl(corpus::GLSL, &[]) else { return };
    let big: Vec<u8> = little.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_same(Source::spirv(big), for_vulkan(), Source::spirv(little));
}

#[test]
fn an_entry_point_is_picked_by_name() {
    let source = wgsl(
        "override n: u32; @compute @workgroup_size(n) fn other() {} @group(0) @binding(1) var image: texture_2d<f32>;
         @fragment fn paint() -> @location(0) vec4f { return textureLoad(image, vec2(0), 0); }",
        "data[t] = t;",
    );
    let size = |options: Options| compile(&source, &options).unwrap().package().interface().workgroup_size();
    assert_eq!(
        [size(for_vulkan().entry("main")), size(for_vulkan().entry("other").set("n", 5))],
        [[64, 1, 1], [5, 1, 1]]
    );
    assert_refused(&source, &for_vulkan(), &["several entry points", "`other`, `main`"]);
    assert_refused(&source, &for_vulkan().entry("mian"), &["no entry point `mian`", "`main`"]);
    assert_refused(&source, &for_vulkan().entry("paint"), &["`paint` is a fragment entry point"]);
    assert_refused("", &for_vulkan(), &["no compute entry point"]);
}

#[test]
fn overrides_take_exact_values() {
    let defaults = wgsl(
        "override a = 1u; @id(7) override b = 1i; override c = 1f; override d = false;",
        "data[0] = a; data[1] = t + bitcast<u32>(i32(t) * b) + u32(f32(t) * c); if d == (t > 0) { data[2] = t; }",
    );
    let typed = for_vulkan().set("a", u32::MAX).set(7, i32::MIN).set("c", 0.1f32).set("d", true);
    let spelt =
        for_vulkan().set("a", "0xffffffffu").set("b", "-2147483648").set("c", "1e-1f").set("d", "True");
    for options in [typed, spelt] {
        let listing = listing(&compile(&defaults, &options).unwrap());
        for constant in [" 4294967295\n", " -2147483648\n", " 0.1\n", "OpConstantTrue"] {
            assert!(listing.contains(constant), "{constant} is not in {listing}");
        }
    }
    for (key, value, why) in [
        ("a", "-1", "outside 0 to 4294967295"),
        ("b", "2147483648", "outside"),
        ("a", "1.5", "not an integer"),
        ("c", "1e39", "not a finite f32"),
        ("c", "one", "not a number"),
        ("d", "2", "neither"),
    ] {
        assert_refused(&defaults, &for_vulkan().set(key, value), &[value, why, "kernel.wgsl:1:"]);
    }
    assert_refused(&defaults, &for_vulkan().set("e", 1), &["no override `e`", "`a`, `b`, `c`, `d`"]);
    assert_refused(&defaults, &for_vulkan().set("b", 1).set(7, 2), &["both by name and by id"]);
    assert_refused(
        &wgsl("@id(3) override n: u32;", "data[t] = n;"),
        &for_vulkan(),
        &["`n` has no default", ":1:"],
    );
}

#[test]
fn specialisation_constants_size_workgroups_and_arrays() {
    for target in ["vulkan1.0", "vulkan1.3"] {
        let Some(module) = tools::glsl(corpus::GLSL, &["--target-env", target]) else { return };
        let source = Source::spirv(module);
        let sizes = |options: Options| {
            let kernel = compile(&source, &options).unwrap();
            (kernel.package().interface().workgroup_size(), kernel.package().interface().workgroup_memory())
        };
        assert_eq!(sizes(for_vulkan()), ([1, 2, 1], 6 * 7 * 4));
        assert_eq!(sizes(for_vulkan().set(0, 32).set("ROWS", 5)), ([32, 2, 1], 10 * 11 * 4));
        assert_eq!(sizes(for_vulkan().set(1, 5).set("FLIP", true)), ([1, 2, 1], 11 * 4));
        assert_refused(&source, &for_vulkan().set(9, 1), &["no specialisation constant `9`", "`ROWS`"]);
        assert_refused(&source, &for_vulkan().set("GAIN", "x"), &["`GAIN`", "not a number"]);
        assert_refused(&source, &for_vulkan().set("ROWS", -2), &["length must be positive", "-3"]);
        assert_refused(&source, &for_vulkan().set(0, 0), &["0 invocations"]);
        assert_refused(&source, &for_vulkan().define("N", 1), &["only WGSL"]);
    }
}

#[test]
fn definitions_add_or_replace_declarations() {
    let body = "var cells: array<T, N>; cells[t] = T(t); const K = 2; data[t] = u32(cells[K]);";
    let options = for_vulkan().define("N", 5).define_type("T", "f16");
    let features =
        |source: &String| compile(source, &options).unwrap().form(FormKind::Spirv).unwrap().features;
    assert_eq!(features(&wgsl("", body)), kernlet_core::Features::F16);
    let with_defaults = wgsl("/* const N = 1; */ const N: u32 =\n3; alias T = f32;", body);
    assert_same(
        &with_defaults,
        options.clone().define("K", 9),
        &wgsl("enable f16; const N: u32 = 5; alias T = f16; const K = 9;", body),
    );
    assert_refused(&with_defaults.replace("T(t)", "wrong"), &options, &["kernel.wgsl:5:", "wrong"]);
    assert_refused(
        &wgsl("", body),
        &options.clone().define("N", "5 +"),
        &["in the definition `const N = 5 +;`"],
    );
    assert_refused(&wgsl("", body), &options.clone().define("N", "5; const M = 1"), &["one expression"]);
    assert_refused(&wgsl("", body), &options.define("N = 1", 5), &["not a WGSL name"]);
}

#[test]
fn a_board_refuses_what_it_cannot_run_at_the_line_that_asks() {
    let pi = for_vulkan().board(Board::named("raspberry-pi-5").unwrap());
    let source = Source::wgsl(
        "@compute @workgroup_size(1) fn other() {}\n@compute @workgroup_size(32, 16)\nfn blur() {}",
    );
    assert_eq!(
        compile(source.named("blur.wgsl"), &pi.clone().entry("blur")).unwrap_err().to_string(),
        "kernel `blur` needs 512 invocations per workgroup, but raspberry-pi-5 allows 256\n  \
         ┌─ blur.wgsl:2:10\n2 │ @compute @workgroup_size(32, 16)"
    );
    let large = wgsl("var<workgroup> cells: array<u32, 4097>;", "data[t] = cells[t];");
    assert_refused(&large, &pi, &["16388 bytes of workgroup memory", "allows 16384", "1 │ var<workgroup>"]);
    assert_refused(
        &wgsl("enable f16;", "data[t] = u32(f16(t));"),
        &pi,
        &["needs F16, which raspberry-pi-5 lacks", ":4:"],
    );
    compile(corpus::WGSL, &pi).unwrap();
    let scalar = "#extension GL_EXT_scalar_block_layout : require\nlayout(binding = 1, scalar) buffer B { vec3 x[]; };";
    let Some(source) = glsl(scalar, "x[t] *= 2;", &[]) else { return };
    assert_refused(source, &pi, &["SCALAR_LAYOUT"]);
}

#[test]
fn a_form_that_cannot_be_made_is_an_error_only_when_asked_for() {
    let source = wgsl("enable wgpu_f64;", "data[t] = u32(sqrt(f64(t)));");
    let kernel = compile(&source, &Options::new()).unwrap();
    assert!(kernel.form(FormKind::Spirv).is_ok());
    let why = kernel.form(FormKind::Bytecode).unwrap_err();
    assert_eq!(
        compile(&source, &Options::new().forms(&[FormKind::Spirv, FormKind::Bytecode])).unwrap_err(),
        why
    );
    assert_refused(&source, &Options::new().fraction_bits(31), &["8 to 24", "31"]);
}
