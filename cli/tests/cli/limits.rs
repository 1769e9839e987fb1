//! Past each limit of `compiler/src/limits.rs` and `src/reference/limits.md` comes a refusal, in little memory and time.
#![cfg(target_os = "linux")]

use std::fmt::Write;
use std::process::{Command, Output};

use crate::harness::{Folder, INCREMENT, npy_as};
use crate::tools;

/// Address space in KiB, of which the compiler's stack takes a tenth; and seconds of processor time, unoptimised.
const CAPS: &str = "ulimit -v 1048576 && ulimit -t 20";

fn run_capped(folder: &Folder, caps: &str, line: &str) -> Output {
    let plain = folder.command(line);
    let mut capped = Command::new("sh");
    capped
        .args(["-c", &format!("{caps} && exec \"$@\""), "sh"])
        .arg(plain.get_program())
        .args(plain.get_args());
    capped.current_dir(plain.get_current_dir().unwrap()).output().unwrap()
}

#[track_caller]
fn assert_refused(folder: &Folder, line: &str, words: &str) {
    let output = run_capped(folder, CAPS, line);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains(words),
        "no `{words}`: {}, {message}",
        output.status
    );
}

fn wgsl(declarations: &str, body: &str) -> String {
    format!(
        "{declarations} @group(0) @binding(0) var<storage, read_write> d: array<u32>;
        @compute @workgroup_size(1) fn main() {{ let t = d[0]; {body} }}"
    )
}

/// `count` copies of `text`, in which `#` is the copy's number and `^` the next.
fn repeat(text: &str, count: usize) -> String {
    (0..count).map(|n| text.replace('#', &n.to_string()).replace('^', &(n + 1).to_string())).collect()
}

#[track_caller]
fn assert_too_large(source: String, words: &str) {
    assert_refused(&Folder::new().with("k.wgsl", source), "compile k.wgsl --emit bytecode -o out", words);
}

#[test]
fn long_sources_are_refused() {
    assert_too_large(" ".repeat((4 << 20) + 1), "limit of 4194304 bytes");
    assert_too_large("const a = 1;".repeat(16_385), "16384 declarations");
    assert_too_large(wgsl("", &";".repeat(1 << 18)), "262144 tokens");
    let folder = Folder::new().with("k.spv", vec![0; (32 << 20) + 4]);
    assert_refused(&folder, "compile k.spv -o out", "limit of 33554432 bytes");
}

#[test]
fn deep_nesting_is_refused() {
    for body in [
        format!("d[0] = t{};", " + t".repeat(100_000)),
        format!("d[0] = t{};", " << t".repeat(9999)),
        format!("if t == 0 {{}}{}", " else if t == 1 {}".repeat(20_000)),
    ] {
        assert_too_large(wgsl("", &body), "more than 1024 operators or `else if` branches");
    }
    assert_too_large(
        wgsl("", &format!("d[0] = {}t;", "(".repeat(100_000))),
        "the limit on nesting, which is 198",
    );
    assert_too_large(wgsl("", &format!("d[0] = {}t;", "~".repeat(100_000))), "more than 1024 operators");
    assert_too_large(
        wgsl(&format!("alias T = {}u32{};", "vec2<u32, ".repeat(999), ">".repeat(999)), ""),
        "nesting",
    );
    assert_too_large(wgsl("", &"{".repeat(100_000)), "nesting");
    assert_too_large(
        wgsl(&format!("alias T0 = u32; {}", repeat("alias T^ = array<T#, 1>;", 65)), ""),
        "limit of 64",
    );
    assert_too_large(
        wgsl(&format!("fn f0() {{}} {}", repeat("fn f^() { f#(); }", 128)), "f128();"),
        "limit of 128",
    );
}

#[test]
fn the_deepest_kernel_compiles_in_300_mb_of_address_space() {
    let ladder = format!("if t == 0 {{}}{}", " else if t == 1 { d[1] = 1; }".repeat(1000));
    let body = format!("{}{ladder}{}", "if t > 0 {".repeat(125), "}".repeat(125));
    let folder = Folder::new().with("k.wgsl", wgsl("", &body));
    let output = run_capped(&folder, "ulimit -v 300000", "compile k.wgsl -o k.knl");
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn what_doubles_with_each_line_is_refused() {
    let written_out = "written out, this is longer than 262144 tokens";
    let structs = format!("struct S0 {{ a: u32 }} {}", repeat("struct S^ { a: S#, b: S# }", 28));
    assert_too_large(wgsl(&structs, ""), written_out);
    let constants = format!("const c0 = 1; {}", repeat("const c^ = array(c#, c#);", 28));
    assert_too_large(wgsl(&constants, ""), written_out);
    assert_too_large(wgsl("", &constants), written_out);
    let table = format!("const TABLE = array({});", repeat("#u,", 2000));
    assert_too_large(
        wgsl(&table, &"d[t] += TABLE[t];".repeat(10_000)),
        "the source is longer than 4194304 tokens",
    );
    let calls = repeat("fn f^(a: array<u32, 60000>) { f#(a); f#(a); }", 40);
    let calls = wgsl(&format!("fn f0(a: array<u32, 60000>) {{}} {calls}"), "f40(array<u32, 60000>());");
    assert_too_large(calls, "with its calls inlined, the kernel exceeds the limit of 4194304 operations");
}

#[test]
fn scalar_constants_may_build_on_one_another_without_end() {
    let source = wgsl(&format!("const c0 = 1u; {}", repeat("const c^ = c# * c#;", 100)), "d[0] = c100;");
    let folder = Folder::new().with("k.wgsl", source);
    folder.succeeds("run k.wgsl --backend soft --new d=u32:1 --out d=out.npy");
    assert_eq!(folder.array::<u32>("out.npy").1, [1]);
}

#[test]
fn large_variables_are_refused() {
    for (declarations, body, words) in [
        ("var<workgroup> x: array<u32, 300000>;", "d[t] = x[t];", "1200000 bytes of workgroup memory"),
        ("var<private> x: array<u32, 500000000>;", "d[t] = x[t];", "the limit is 4194304"),
        (
            "var<private> x: array<array<u32, 70000>, 2>;",
            "x[0] = x[t];",
            "copied whole, but the limit is 65536",
        ),
        (
            &repeat("@group(1) @binding(#) var<storage> b#: u32;", 128),
            &*repeat("d[t] += b#;", 128),
            "limit of 128",
        ),
    ] {
        assert_too_large(wgsl(declarations, body), words);
    }
    assert_too_large("@compute @workgroup_size(1024, 1024) fn main() {}".into(), "1048576 invocations");
}

#[test]
fn small_spirv_that_would_grow_large_is_refused() {
    let array = "%len = OpConstant %u 16000\n %A = OpTypeArray %u %len\n %c0 = OpConstantNull %A\n";
    let mut modules = [
        (
            format!("%S0 = OpTypeStruct\n {}", repeat("%S^ = OpTypeStruct %S# %S#\n", 29)),
            "%x = OpUndef %S29\n".into(),
            "members, but the limit is 65536",
        ),
        (
            format!("{array} {}", repeat("%c^ = OpSpecConstantOp %A CompositeInsert %len %c# #\n", 5000)),
            "%x = OpCopyObject %A %c5000\n".into(),
            "fold to more than 262144 parts",
        ),
        (
            array.into(),
            repeat("%c^ = OpSelect %A %true %c# %c0\n", 5000),
            "more values than the limit of 1048576",
        ),
    ];
    for (declarations, body, words) in &mut modules {
        let mut text = String::from(
            "OpCapability Shader\n OpMemoryModel Logical GLSL450\n OpEntryPoint GLCompute %main \"main\"
            OpExecutionMode %main LocalSize 1 1 1\n %void = OpTypeVoid\n %Main = OpTypeFunction %void
            %u = OpTypeInt 32 0\n %bool = OpTypeBool\n %true = OpConstantTrue %bool\n",
        );
        write!(text, "{declarations} %main = OpFunction %void None %Main\n %l = OpLabel\n {body} OpReturn\n OpFunctionEnd")
            .unwrap();
        let Some(module) = tools::assemble(&text, "vulkan1.2") else { return };
        assert_refused(&Folder::new().with("k.spv", module), "compile k.spv --emit spirv -o out", words);
    }
}

#[test]
fn large_tensors_are_refused() {
    let folder = Folder::new()
        .with("k.wgsl", INCREMENT)
        .with("shape.npy", npy_as("'<f4'", "False", "(100000, 100000)", &[0; 8]))
        .with("header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    for (data, words) in [
        ("--new data=f32:1000000x1000000", "do not fit in memory"),
        ("--new data=f32:4294967296x4294967296", "too large"),
        ("--new data=f32:1000 --pool 1K", "cannot hold 4032 more bytes"),
        ("--new data=f32:1 --pool 900000000000", "pool"),
        ("--in data=shape.npy", "needs 40000000000"),
        ("--in data=header.npy", "header"),
    ] {
        assert_refused(&folder, &format!("run k.wgsl --backend soft --threads 1 --groups 1 {data}"), words);
    }
}
