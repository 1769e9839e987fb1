//! The printed text: that glslang takes it, and that it has the shape that drivers run fast.

use crate::shader::Shader;
use crate::testing;

/// The GLSL for a shader, once glslang has accepted it.
fn checked(shader: &Shader) -> String {
    let text = String::from_utf8(super::make(shader).unwrap().bytes).unwrap();
    if let Some(Err(printed)) = testing::run("glslangValidator", &[], "kernel.comp", text.as_bytes()) {
        panic!("{printed}\n{text}");
    }
    text
}

fn wgsl(text: &str) -> String {
    checked(&testing::wgsl(text))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
}

#[test]
fn aligned_vectors_stay_one_access() {
    let text = wgsl(
        "@group(0) @binding(0) var<storage, read_write> a: array<vec4f>;
        @group(0) @binding(1) var<storage, read_write> b: array<vec4f>;
        var<workgroup> tile: array<vec4f, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            tile[i] = a[i];
            workgroupBarrier();
            b[i] = tile[63u - i] * 2.0;
        }",
    );
    assert_has(
        &text,
        &["readonly buffer Block0 { uvec4 m0_a[]; }", "1) buffer Block1 { uvec4", "shared uvec4 m2_tile[64]"],
    );
    assert_eq!(text.matches("uvec4 w").count(), 2, "{text}");
    assert_eq!(text.matches("] = uvec4(floatBits").count(), 2, "{text}");
    assert_eq!(text.matches("min(").count(), 2, "only the bindings need a bound:\n{text}");
}

#[test]
fn a_large_array_of_sums_becomes_variables_though_it_is_zeroed_in_words() {
    let add = |n| format!("sums[{n}] += a[k + {n}];");
    let text = wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> a: array<mat4x4f>;
        var<private> sums: array<mat4x4f, 8>;
        @compute @workgroup_size(1) fn main() {{
            for (var k = 0u; k < arrayLength(&a); k += 8u) {{ {} }}
            a[0] = sums[0] + sums[7];
        }}",
        String::from_iter((0..8).map(add))
    ));
    assert!(!text.contains("_sums["), "{text}");
}

#[test]
fn a_dynamic_component_narrows_the_element() {
    let text = wgsl(
        "@group(0) @binding(0) var<storage, read_write> a: array<vec4f>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { a[id.x / 4u][id.x] = 1.0; }",
    );
    assert_has(&text, &["{ uint m0_a[]; }"]);
}

#[test]
fn blocks_of_each_kind_are_numbered_densely() {
    let text = wgsl(
        "@group(0) @binding(7) var<uniform> u: array<vec4u, 3>;
        @group(0) @binding(9) var<storage, read_write> unused: u32;
        @group(1) @binding(4) var<storage> a: vec3u;
        @group(2) @binding(0) var<storage, read_write> b: u32;
        var<immediate> p: vec3u;
        @compute @workgroup_size(1) fn main() { b = u[a.z][p.y]; }",
    );
    let blocks = [
        "0) uniform Block0 { uvec4 m0_u[3]",
        "0) readonly buffer Block1 { uint",
        "1) buffer Block2",
        "1) uniform Block3 { uvec4 m3_p[1]",
    ];
    assert_has(&text, &blocks);
}

#[test]
fn breaks_out_of_several_loops_use_flags() {
    let text = wgsl(
        "@group(0) @binding(0) var<storage, read_write> a: array<u32>;
        fn find(x: u32) -> u32 {
            for (var i = 0u; i < 9u; i++) { for (var j = 0u; j < 9u; j++) { if a[i + j] == x { return j; } } }
            return 99u;
        }
        @compute @workgroup_size(1) fn main() {
            for (var i = 0u; i < 9u; i++) { a[i] = find(i); if a[0] == 1u { return; } }
            a[1] = 5u;
        }",
    );
    assert_has(&text, &["bool leave", "= true;", ") break;", "return;"]);
}

#[test]
fn signed_and_unsigned_atomics_share_a_binding() {
    let text = wgsl(
        "struct Extremes { low: atomic<i32>, high: atomic<u32>, plain: f32 }
        @group(0) @binding(0) var<storage, read_write> e: Extremes;
        var<workgroup> count: atomic<u32>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
            atomicMin(&e.low, -i32(i));
            atomicMax(&e.high, atomicAdd(&count, 1u));
            storageBarrier();
            e.plain += f32(atomicLoad(&e.low) + i32(atomicCompareExchangeWeak(&count, 8u, i).old_value));
        }",
    );
    assert_has(&text, &["coherent buffer Block0 { int", "atomicMin(", "uint seen", "groupMemoryBarrier();"]);
}

#[test]
fn every_primitive_and_odd_constant_is_valid() {
    wgsl(
        "enable f16;
        @group(0) @binding(0) var<storage, read_write> f: array<f32>;
        @group(0) @binding(1) var<storage, read_write> ints: array<i32>;
        @group(0) @binding(2) var<storage, read_write> größe: array<f16>;
        const TABLE = array(3, -1, 4);
        @compute @workgroup_size(2, 2, 2) fn main(@builtin(local_invocation_id) l: vec3u, @builtin(num_workgroups) n: vec3u) {
            let x = f[l.z]; let i = ints[n.y]; let u = u32(i);
            var own = array(x, 2.0, x);
            own[u] = -1e-40;
            f[0] = sin(cos(tan(asin(acos(atan(sinh(cosh(tanh(asinh(acosh(atanh(x)))))))))))) - -3e38;
            f[1] = exp(exp2(log(log2(sqrt(inverseSqrt(abs(floor(ceil(trunc(round(-x))))))))))) % own[i];
            f[2] = pow(x, atan2(x, min(x, max(x / f32(i), f32(u)))));
            ints[0] = i / ints[1] % ints[2] + (i >> u) + (i << 3u) + max(i, 2) + min(i, -2) + i32(x) + TABLE[i];
            ints[1] = i32(countOneBits(u) + reverseBits(~u) + countLeadingZeros(u) / u + u32(x) % u) + dot4I8Packed(u, n.x);
            größe[u] = größe[i + 1] * f16(x < 1.0 != (i <= 3) || !(x == f[5]));
        }",
    );
}

#[test]
fn glsl_with_bytes_and_extended_products_is_valid() {
    let source = "#version 450
        #extension GL_EXT_shader_8bit_storage : require
        #extension GL_EXT_shader_16bit_storage : require
        layout(binding = 0) buffer Bytes { uint8_t bytes[]; };
        layout(binding = 1) uniform Shorts { i16vec4 shorts[4]; };
        void main() {
            uint i = gl_GlobalInvocationID.x, high, low;
            umulExtended(i, uint(ivec4(shorts[i])[i]), high, low);
            bytes[i] = uint8_t(high + low + uint(bytes[3]));
            memoryBarrierBuffer();
        }";
    let Some(module) = testing::glsl(source, &["--target-env", "vulkan1.1"]) else { return };
    assert_has(&checked(&testing::spirv(&module)), &["atomicAnd(", "mul_high(", "memoryBarrier();"]);
}

#[test]
fn precise_is_valid_under_the_extension() {
    let source = "#version 450
        layout(binding = 0) buffer Numbers { float x[]; };
        void main() { precise float sum = x[0] * x[1] + x[2]; x[3] = sum; }";
    let Some(module) = testing::glsl(source, &[]) else { return };
    assert_has(&checked(&testing::spirv(&module)), &["GL_EXT_gpu_shader5", "precise float t"]);
}
