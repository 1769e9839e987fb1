//! A package's interface says what the kernel really does.

use kernlet_compiler::{Compiled, Source};

use crate::{compiled, corpus, glsl, tools, wgsl};

fn declarations(kernel: &Compiled) -> Vec<String> {
    let line = |b: kernlet_core::package::Binding<'_>| {
        let element = b.element.map_or("-".into(), |element| element.to_string());
        format!(
            "{} {}.{} {:?} {} {element} {} {}",
            b.name(),
            b.group,
            b.binding,
            b.kind,
            b.access,
            b.min_size,
            b.stride
        )
    };
    kernel.package().interface().declarations().map(line).collect()
}

#[test]
fn wgsl_bindings_come_in_slot_order_with_their_sizes() {
    let kernel = compiled(corpus::WGSL);
    let expected = [
        "input 0.2 Storage READ u32 16 16",
        "settings 0.7 Uniform READ - 112 0",
        "world 1.3 Storage READ | WRITE - 80 64",
        "offset 0.0 Immediate READ u32 8 0",
    ];
    assert_eq!(declarations(&kernel), expected);
    let interface = kernel.package().interface();
    assert_eq!((interface.name(), interface.workgroup_size()), ("step", [8, 4, 1]));
    assert_eq!(interface.workgroup_memory(), 8 + 7 * 5 * 8 + 4 + 64 * 4);
    assert!(kernel.package().is_trusted());
}

#[test]
fn glsl_bindings_take_the_names_that_the_code_uses() {
    let Some(module) = tools::glsl(corpus::GLSL, &[]) else { return };
    let kernel = compiled(Source::spirv(module));
    let expected = [
        "words 0.2 Storage READ i32 16 16",
        "results 0.4 Storage WRITE f32 4 4",
        "settings 0.7 Uniform READ - 100 0",
        "world 1.3 Storage READ | WRITE - 80 64",
        "offset 0.0 Immediate READ u32 12 0",
    ];
    assert_eq!(declarations(&kernel), expected);
    assert!(!kernel.package().is_trusted());
}

#[test]
fn access_is_what_the_entry_point_does_whatever_is_declared() {
    let buffers = ["f32", "array<f32>", "array<f32>", "atomic<u32>", "atomic<u32>", "atomic<u32>", "f32"];
    let declare = |(ty, n)| format!("@group(1) @binding({n}) var<storage, read_write> b{n}: {ty};");
    let mut source: String = buffers.into_iter().zip(0..).map(declare).collect();
    source += "fn inner() -> f32 { return b0; } fn outer() { b1[0] = inner(); } fn never() { b0 = b6; }";
    let body = "outer(); atomicStore(&b3, arrayLength(&b2)); atomicAdd(&b5, atomicLoad(&b4));";
    let kernel = compiled(&wgsl(&source, body));
    let found: Vec<_> =
        kernel.package().interface().declarations().map(|b| format!("{} {}", b.name(), b.access)).collect();
    assert_eq!(
        found,
        ["b0 READ", "b1 WRITE", "b2 READ", "b3 WRITE", "b4 READ", "b5 READ | WRITE", "data none", "b6 none"]
    );
}

#[test]
fn two_views_of_one_binding_share_a_slot() {
    let Some(source) =
        glsl("layout(binding = 0) buffer Wide { uvec4 wide[]; };", "data[t] = wide[t].w;", &[])
    else {
        return;
    };
    assert_eq!(declarations(&compiled(source)), ["data 0.0 Storage READ | WRITE u32 16 0"]);
}

#[test]
fn a_members_alignment_carries_into_the_structs_around_it() {
    let structs = "const HALF = 16i; alias Pair = array<Inner, 2>;
        struct Inner { a: u32, @align(/* bytes */ HALF << 1,) c: u32 }
        struct Middle { head: u32, inner: Inner } struct Outer { head: u32, middle: Middle }
        struct Rows { head: u32, pair: Pair } struct Wider { head: u32, @align(64) inner: Inner }";
    // The size ends with the last `c`, which lies 32 bytes into an `Inner` of 64.
    for (ty, start_of_last_inner) in
        [("Inner", 0), ("Middle", 32), ("Outer", 64), ("Rows", 96), ("Wider", 64)]
    {
        let kernel = compiled(&wgsl(
            &format!("{structs} @group(0) @binding(1) var<storage, read_write> x: {ty};"),
            "x = x;",
        ));
        assert_eq!(
            kernel.package().interface().bindings().next().unwrap().min_size,
            start_of_last_inner + 36,
            "{ty}"
        );
    }
}
