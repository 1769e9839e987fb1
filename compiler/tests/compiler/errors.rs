//! What is wrong, unsupported or too large is refused by name, at its line.

use kernlet_compiler::{Source, compile};

use crate::{assert_refused, compiled, for_vulkan, glsl, tools, wgsl};

#[test]
fn wgsl_mistakes_show_their_line() {
    for (body, cause) in [
        ("data[t] = ;", "expected expression"),
        ("data[t] = nothing;", "nothing"),
        ("data[t] = 1.5;", "u32"),
        ("let x = 1.5f; data[t] = t + x;", "Add"),
    ] {
        assert_refused(&wgsl("", body), &for_vulkan(), &[cause, "kernel.wgsl:4:", &format!("4 │ {body}")]);
    }
    assert_refused(&wgsl("", "nothing();").replace('\n', "\r"), &for_vulkan(), &["4 │ nothing();"]);
    let error = compile(&wgsl("", "\tdata[t] = nothing; // \x1b[2J"), &for_vulkan()).unwrap_err();
    assert_eq!(error.location().map(|at| (at.line, at.column)), Some((4, 12)));
    assert!(!error.to_string().contains('\x1b'));
}

#[test]
fn a_long_line_is_shown_around_the_fault() {
    let padding = "data[t] = t; ".repeat(500);
    let report = compile(&wgsl("", &format!("{padding}data[t] = nothing; {padding}")), &for_vulkan())
        .unwrap_err()
        .to_string();
    assert!(report.len() < 500 && report.contains("= nothing; data"), "{report}");
}

#[test]
fn wgsl_outside_compute_is_refused_by_name() {
    let bind = "@group(0) @binding(1)";
    for (declarations, body, name) in [
        (
            format!("{bind} var x: texture_depth_2d;"),
            "data[t] = u32(textureLoad(x, vec2(0), 0));",
            "depth textures",
        ),
        (format!("{bind} var x: texture_cube<f32>;"), "data[t] = textureDimensions(x).x;", "cube maps"),
        (
            format!("{bind} var x: texture_multisampled_2d<u32>;"),
            "data[t] = textureLoad(x, vec2(0), 1).x;",
            "multisampled",
        ),
        (
            format!("{bind} var x: texture_storage_2d<rgb10a2unorm, write>;"),
            "textureStore(x, vec2(0), vec4f());",
            "Rgb10A2",
        ),
        (
            format!("{bind} var x: texture_storage_2d<r32uint, atomic>;"),
            "textureAtomicAdd(x, vec2(0), 1u);",
            "atomics on textures",
        ),
        (
            "enable wgpu_ray_query;".into(),
            "var query: ray_query; _ = rayQueryProceed(&query);",
            "ray queries",
        ),
        (
            format!(
                "enable wgpu_binding_array; struct S {{ v: u32 }} {bind} var<storage> x: binding_array<S, 2>;"
            ),
            "data[t] = x[0].v;",
            "binding arrays",
        ),
        (
            format!("{bind} var<storage, read_write> x: atomic<f32>;"),
            "atomicAdd(&x, 1.0);",
            "atomic arithmetic on floats",
        ),
    ] {
        assert_refused(&wgsl(&declarations, body), &for_vulkan(), &[name, "not supported"]);
    }
}

#[test]
fn spirv_outside_compute_is_refused_by_name() {
    for (declarations, body, name) in [
        (
            "layout(binding = 1, r32ui) uniform uimage2D x[2];",
            "data[t] = imageLoad(x[1], ivec2(0)).x;",
            "binding arrays",
        ),
        (
            "layout(binding = 1) uniform usampler2D x;",
            "data[t] = textureProjLod(x, vec3(t), 0.0).x;",
            "ImageSampleProjExplicitLod",
        ),
        ("layout(binding = 1) buffer B { uint v; } x[2];", "data[t] = x[t].v;", "binding arrays"),
        (
            "#extension GL_EXT_buffer_reference : require\nlayout(buffer_reference) buffer R { uint v; };\n\
             layout(push_constant) uniform P { R x; };",
            "data[t] = x.v;",
            "physical pointers",
        ),
        ("#extension GL_EXT_device_group : require", "data[t] = gl_DeviceIndex;", "DeviceIndex"),
    ] {
        let Some(source) = glsl(declarations, body, &["--target-env", "vulkan1.2"]) else { return };
        assert_refused(source, &for_vulkan(), &[name, "not supported"]);
    }
    let Some(vertex) = tools::glsl("#version 450\nvoid main() {}", &["-S", "vert"]) else { return };
    assert_refused(Source::spirv(vertex), &for_vulkan(), &["vertex entry point"]);
}

#[test]
fn spirv_with_debug_data_shows_its_glsl_line() {
    for target in ["vulkan1.0", "vulkan1.2"] {
        let declarations = "#extension GL_EXT_shader_atomic_float : require\nshared float sum;";
        let Some(source) = glsl(declarations, "atomicAdd(sum, 1);", &["-g", "--target-env", target]) else {
            return;
        };
        assert_refused(source, &for_vulkan(), &["kernel.comp:7", "7 │ atomicAdd(sum, 1);"]);
    }
}

#[test]
fn the_deepest_kernels_allowed_compile_and_deeper_ones_are_refused() {
    let sum = |terms: usize| wgsl("", &format!("data[0] = t{};", " + t".repeat(terms)));
    let ladder = |steps: usize| wgsl("", &format!("if t == 0 {{}}{}", " else if t == 1 {}".repeat(steps)));
    let types = |depth: usize| {
        let aliases: String = (0..depth).map(|n| format!("alias T{} = array<T{n}, 1>;", n + 1)).collect();
        wgsl(&format!("alias T0 = u32; {aliases} var<private> x: T{depth};"), "x = x;")
    };
    let calls = |depth: usize| {
        let functions: String = (1..depth).map(|n| format!("fn f{n}() {{ f{}(); }}", n - 1)).collect();
        wgsl(&format!("fn f0() {{}} {functions}"), &format!("f{}();", depth - 1))
    };
    for (allowed, refused, limit) in [
        (sum(1022), sum(1025), "1024"),
        (ladder(1023), ladder(1025), "1024"),
        (types(64), types(65), "64"),
        (calls(128), calls(129), "128"),
    ] {
        compiled(&allowed);
        assert_refused(&refused, &for_vulkan(), &[limit]);
    }
}

#[test]
fn valid_spirv_that_kernlet_lacks_is_not_called_malformed() {
    for (declarations, body, name) in [
        (
            "layout(binding = 1) buffer B { uint v[]; } x[2];",
            "data[t] = x[1].v[t];",
            "`x` is an array of bindings",
        ),
        (
            "#extension GL_EXT_nonuniform_qualifier : require\nlayout(binding = 1) buffer B { uint v[]; } x[];",
            "data[t] = x[t].v[t];",
            "binding arrays",
        ),
        (
            "#extension GL_NV_shader_subgroup_partitioned : require",
            "data[t] = subgroupPartitionedAddNV(t, uvec4(t));",
            "partitioned",
        ),
        (
            "#extension GL_NV_cooperative_matrix : require\n#extension GL_KHR_memory_scope_semantics : require",
            "fcoopmatNV<32, gl_ScopeSubgroup, 16, 8> m; data[t] = uint(m[t]) + m.length();",
            "CooperativeMatrixNV",
        ),
    ] {
        let Some(source) = glsl(declarations, body, &["--target-env", "vulkan1.2"]) else { return };
        assert_refused(source, &for_vulkan(), &[name, "not supported"]);
    }
    let pointers = "OpCapability VariablePointers";
    for (capability, globals, body, name) in [
        (
            pointers,
            "%held = OpTypePointer Function %shared",
            "%v = OpVariable %held Function",
            "variable pointers",
        ),
        (pointers, "%none = OpConstantNull %shared", "%p = OpCopyObject %shared %none", "variable pointers"),
        (pointers, "%pair = OpTypeStruct %shared %u32", "%p = OpUndef %pair", "variable pointers"),
        (
            "OpCapability Float16",
            "%f16 = OpTypeFloat 16\n%halves = OpTypePointer Workgroup %f16\n%h = OpVariable %halves Workgroup",
            "%old = OpAtomicLoad %f16 %h %two %zero",
            "16-bit values",
        ),
        ("!0x00020011 !65000", "", "", "capability numbered 65000"),
    ] {
        let text = format!(
            "OpCapability Shader\n{capability}\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\"
            OpExecutionMode %main LocalSize 1 1 1\n%void = OpTypeVoid\n%plain = OpTypeFunction %void
            %u32 = OpTypeInt 32 0\n%zero = OpConstant %u32 0\n%two = OpConstant %u32 2
            %shared = OpTypePointer Workgroup %u32\n{globals}
            %main = OpFunction %void None %plain\n%start = OpLabel\n{body}\nOpReturn\nOpFunctionEnd"
        );
        let Some(module) = tools::assemble(&text, "vulkan1.1") else { return };
        assert_refused(Source::spirv(module), &for_vulkan(), &[name, "not supported"]);
    }
}

#[test]
fn the_vulkan_form_refuses_what_would_exhaust_a_driver() {
    let doubling = |levels: usize, name: fn(usize) -> String| -> String {
        (1..=levels).map(|n| format!("{} {{ return f{m}(f{m}(x)); }}\n", name(n), m = n - 1)).collect()
    };
    let tree = |levels| {
        let functions = doubling(levels, |n| format!("fn f{n}(x: u32) -> u32"));
        wgsl(
            &format!("fn f0(x: u32) -> u32 {{ return x * x; }} {functions}"),
            &format!("data[t] = f{levels}(t);"),
        )
    };
    compiled(&tree(10));
    assert_refused(&tree(60), &for_vulkan(), &["with its calls inlined", "4194304 operations"]);
    let variable = wgsl("var<private> x: array<u32, 5000000>;", "data[t] = x[t];");
    assert_refused(&variable, &for_vulkan(), &["5000000 scalars, but the limit is 4194304"]);
    let copy = wgsl("var<private> x: array<array<u32, 70000>, 2>;", "x[0] = x[t];");
    assert_refused(&copy, &for_vulkan(), &["70000 scalars is copied whole"]);
    let functions =
        format!("uint f0(uint x) {{ return x * x; }} {}", doubling(30, |n| format!("uint f{n}(uint x)")));
    for (declarations, body, words) in [
        (&*functions, "data[t] = f30(t);", "with its calls inlined"),
        ("", "uint x[5000000]; x[t] = 1; data[t] = x[0];", "5000000 scalars"),
    ] {
        let Some(source) = glsl(declarations, body, &[]) else { return };
        assert_refused(source, &for_vulkan(), &[words]);
    }
}
