//! The Vulkan form is valid, asks for no more than it needs, and has no guard that cannot act.
//!
//! What the guards compute is tested by running them, in the command line's tests.

use kernlet_compiler::{Compiled, FormKind, Source, compile};
use kernlet_core::Features;

use crate::{compiled, corpus, for_vulkan, glsl, listing, tools, wgsl};

/// Validates the form for the oldest Vulkan that has these features, and returns its listing.
#[track_caller]
fn assert_valid(kernel: &Compiled, features: Features) -> String {
    let form = kernel.form(FormKind::Spirv).unwrap();
    assert_eq!(form.features, features);
    let later = features.intersects(Features::SUBGROUPS | Features::MEMORY_MODEL);
    let mut arguments = vec!["--target-env", if later { "vulkan1.1" } else { "vulkan1.0" }];
    arguments.extend(features.contains(Features::SCALAR_LAYOUT).then_some("--scalar-block-layout"));
    let listing = listing(kernel);
    if let Some(Err(complaint)) = tools::run("spirv-val", &arguments, "kernel.spv", form.bytes) {
        panic!("{complaint}\n{listing}");
    }
    assert!(!["OpName", "OpLine", "OpString", "OpSpec"].iter().any(|op| listing.contains(op)), "{listing}");
    listing
}

#[test]
fn wgsl_runs_on_plain_vulkan_1_0() {
    let listing = assert_valid(&compiled(corpus::WGSL), Features::IMMEDIATES);
    assert_eq!((listing.matches("OpCapability").count(), listing.matches("OpExtension").count()), (1, 0));
    assert!(listing.contains("\"main\"") && !listing.contains("DescriptorSet 1"));
    assert!((0..3).all(|slot| listing.contains(&format!("Binding {slot}\n"))));
}

#[test]
fn spirv_of_every_version_comes_down_to_1_0() {
    for target in ["vulkan1.0", "vulkan1.1", "spirv1.4", "vulkan1.2", "vulkan1.3"] {
        let Some(plain) = tools::glsl(corpus::GLSL, &["--target-env", target, "-g"]) else { return };
        for module in [tools::optimise(&plain), Some(plain)].into_iter().flatten() {
            let listing = assert_valid(&compiled(Source::spirv(module)), Features::IMMEDIATES);
            assert!(!listing.contains("OpExtension") && !listing.contains("RelaxedPrecision"));
        }
    }
}

#[test]
fn debug_instruction_sets_are_dropped() {
    let Some(source) = glsl("", "data[t] = t;", &["-gVS"]) else { return };
    assert!(!assert_valid(&compiled(source), Features::empty()).contains("NonSemantic"));
}

#[test]
fn rare_instructions_stay_valid() {
    let Some(module) = tools::assemble(corpus::ASSEMBLY, "vulkan1.3") else { return };
    let kernel = compile(Source::spirv(module), &for_vulkan().set(5, 7)).unwrap();
    assert_valid(&kernel, Features::INT16 | Features::INT64);
    let interface = kernel.package().interface();
    assert_eq!((interface.workgroup_size(), interface.workgroup_memory()), ([49, 1, 1], 28));
}

#[test]
fn the_form_names_the_features_that_wgsl_uses() {
    use Features as F;
    let storage = |ty: &str| format!("@group(0) @binding(1) var<storage, read_write> x: {ty};");
    for (declarations, body, features) in [
        ("enable f16;".into(), "data[t] = t;", F::empty()),
        ("enable f16;".into(), "data[t] = u32(f16(t) * 2h);", F::F16),
        (format!("enable f16; {}", storage("array<vec2h>")), "x[t] *= 2h;", F::F16 | F::STORAGE_16BIT),
        (
            "enable f16; @group(0) @binding(1) var<uniform> x: f16;".into(),
            "data[t] = u32(x);",
            F::F16 | F::UNIFORM_16BIT,
        ),
        (format!("enable wgpu_f64; {}", storage("f64")), "data[t] = u32(x);", F::F64),
        (storage("i64"), "x = (x << t) / x + i64(f32(t));", F::INT64),
        (storage("atomic<u64>"), "atomicMax(&x, u64(t));", F::INT64 | F::INT64_ATOMICS),
        (String::new(), "data[t] = subgroupAdd(t) + subgroupBallot(t > 1).x;", F::SUBGROUPS),
        (String::new(), "data[t] = quadSwapX(t);", F::SUBGROUPS | F::SUBGROUP_QUADS),
        (String::new(), "data[t] = u32(subgroupAdd(u64(t)));", F::SUBGROUPS | F::SUBGROUP_TYPES | F::INT64),
        (
            "@group(0) @binding(1) var x: texture_2d<u32>;".into(),
            "data[t] = textureLoad(x, vec2(t), 0).x;",
            F::TEXTURES,
        ),
    ] {
        assert_valid(&compiled(&wgsl(&declarations, body)), features);
    }
}

#[test]
fn the_form_names_the_features_that_glsl_uses() {
    use Features as F;
    let bytes = "layout(binding = 1) buffer B { uint8_t x[]; };";
    for (extension, declarations, body, features) in [
        ("EXT_shader_8bit_storage", bytes, "data[t] = uint(x[t]);", F::STORAGE_8BIT),
        ("EXT_shader_8bit_storage", bytes, "data[t] = t;", F::empty()),
        ("EXT_shader_explicit_arithmetic_types", bytes, "x[x[t]] /= x[0];", F::STORAGE_8BIT | F::INT8),
        (
            "EXT_shader_16bit_storage",
            "layout(binding = 1) buffer B { float16_t x[]; };",
            "x[t] = float16_t(float(x[t]) * 2);",
            F::STORAGE_16BIT,
        ),
        (
            "EXT_scalar_block_layout",
            "layout(binding = 1, scalar) buffer B { vec3 x[]; };",
            "x[t] *= 2;",
            F::SCALAR_LAYOUT,
        ),
        (
            "EXT_scalar_block_layout",
            "layout(binding = 1, scalar) buffer B { vec2 x[]; };",
            "x[t] *= 2;",
            F::empty(),
        ),
        (
            "EXT_scalar_block_layout",
            "layout(binding = 1, std430) uniform B { uint x[4]; };",
            "data[t] = x[t];",
            F::SCALAR_LAYOUT,
        ),
        ("KHR_shader_subgroup_basic", "", "data[t] = gl_SubgroupSize;", F::SUBGROUPS),
        ("KHR_shader_subgroup_basic", "", "subgroupBarrier();", F::SUBGROUPS),
        (
            "KHR_shader_subgroup_clustered",
            "",
            "data[t] = subgroupClusteredAdd(t, 2);",
            F::SUBGROUPS | F::SUBGROUP_CLUSTERS,
        ),
        (
            "KHR_memory_scope_semantics",
            "#pragma use_vulkan_memory_model",
            "atomicAdd(data[0], t);",
            F::MEMORY_MODEL,
        ),
        (
            "EXT_control_flow_attributes",
            "",
            "[[dependency_length(4)]] for (; t < 99; t++) data[t] = t;",
            F::empty(),
        ),
    ] {
        let declarations = format!("#extension GL_{extension} : require\n{declarations}");
        let Some(source) = glsl(&declarations, body, &["--target-env", "vulkan1.2"]) else { return };
        assert_valid(&compiled(source), features);
    }
}

#[test]
fn guards_that_cannot_act_are_left_out() {
    let guards = |body: &str| {
        let kernel = compiled(&wgsl(
            "var<private> cells: array<u32, 64>;",
            &format!("let x = data[0]; data[0] = {body};"),
        ));
        let listing = assert_valid(&kernel, Features::empty());
        ["UMin", "OpSelect", "OpBitwiseAnd"].iter().map(|guard| listing.matches(guard).count()).sum::<usize>()
    };
    for needless in [
        "cells[t]",
        "cells[x % 64]",
        "cells[x >> 26]",
        "cells[t / 8 * 8 + 7]",
        "cells[63 - t]",
        "x / (t + 1)",
        "x << (t / 2)",
    ] {
        assert_eq!(guards(needless), 0, "{needless}");
    }
    for needed in [
        "cells[t + 1]",
        "cells[x % 65]",
        "cells[x >> 25]",
        "cells[t - 1]",
        "cells[x * 2]",
        "x / t",
        "x << t",
        "data[t]",
    ] {
        assert_eq!(guards(needed), 1, "{needed}");
    }
}

#[test]
fn workgroup_types_have_no_layout_even_if_a_buffer_shares_them() {
    let declarations = "struct Row { cells: array<u32, 3>, turn: mat2x2f } struct Own { rows: array<Row, 2> }
        var<workgroup> own: Own; @group(0) @binding(1) var<storage, read_write> row: Row;";
    let kernel = compiled(&wgsl(
        declarations,
        "own.rows[t] = row; own = own; row.cells = own.rows[1].cells; row = own.rows[0];",
    ));
    let listing = assert_valid(&kernel, Features::empty());
    let counts = ["OpTypeArray", "ArrayStride"].map(|word| listing.matches(word).count());
    assert_eq!(counts, [4, 1], "{listing}");
}

#[test]
fn only_wgsl_workgroup_memory_is_zeroed() {
    let from_wgsl = compiled(&wgsl("var<workgroup> cells: array<u32, 100>;", "data[t] = cells[t];"));
    assert!(assert_valid(&from_wgsl, Features::empty()).contains("OpControlBarrier"));
    let Some(source) = glsl("shared uint cells[100];", "data[t] = cells[t];", &[]) else { return };
    assert!(!assert_valid(&compiled(source), Features::empty()).contains("OpControlBarrier"));
}

#[test]
fn written_buffers_are_coherent_if_the_kernel_orders_storage() {
    let coherent = |kernel| assert_valid(&kernel, Features::empty()).matches(" Coherent").count();
    let declarations = "@group(0) @binding(1) var<storage> table: array<u32>;
        @group(0) @binding(2) var<storage, read_write> log: array<u32>; fn meet() { storageBarrier(); }";
    for (barrier, expected) in [("storageBarrier();", 2), ("meet();", 2), ("workgroupBarrier();", 0), ("", 0)]
    {
        let body = format!("data[t] = table[t]; {barrier} log[t] = data[63 - t];");
        assert_eq!(coherent(compiled(&wgsl(declarations, &body))), expected, "{barrier}");
    }
    for (barrier, expected) in [
        ("memoryBarrierBuffer(); barrier();", 1),
        ("groupMemoryBarrier(); barrier();", 1),
        ("atomicAdd(data[99], 1, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsRelease);", 1),
        ("atomicAdd(data[99], 1); barrier();", 0),
    ] {
        let body = format!("data[t] = t; {barrier} data[64 + t] = data[63 - t];");
        let Some(source) = glsl("#extension GL_KHR_memory_scope_semantics : require", &body, &[]) else {
            return;
        };
        assert_eq!(coherent(compiled(source)), expected, "{barrier}");
    }
}

#[test]
fn a_subgroup_barrier_orders_memory_that_vulkan_has() {
    let kernel = compiled(&wgsl("", "data[t] = t; subgroupBarrier();"));
    let listing = assert_valid(&kernel, Features::SUBGROUPS);
    let last_word =
        |start: &str| listing.lines().find(|line| line.starts_with(start))?.split(' ').next_back();
    let semantics = last_word("OpControlBarrier").unwrap();
    // Acquire and release, of workgroup memory.
    assert_eq!(last_word(&format!("{semantics} = OpConstant")), Some("264"), "{listing}");
}

/// Not validated: the packaged `spirv-val` is older than the extension.
#[test]
fn cooperative_matrices_are_confined_and_their_barriers_publish() {
    let declarations = "enable wgpu_cooperative_matrix; var<workgroup> tile: array<f32, 64>; \
                        @group(0) @binding(1) var<storage, read_write> x: array<f32>;";
    let body = "tile[t] = x[t]; workgroupBarrier(); let at = data[0];
                let a = coopLoad<coop_mat8x8<f32, A>>(&tile[at], 8); let b = coopLoad<coop_mat8x8<f32, B>>(&x[at], at);
                coopStore(coopMultiplyAdd(a, b, coop_mat8x8<f32, C>()), &x[at + 1], data[1]);";
    let kernel = compiled(&wgsl(declarations, body));
    assert!(
        kernel
            .form(FormKind::Spirv)
            .unwrap()
            .features
            .contains(Features::COOPERATIVE_MATRIX | Features::MEMORY_MODEL)
    );
    assert_eq!(kernel.package().interface().bindings().nth(1).unwrap().min_size, 8 * 8 * 4);
    let listing = listing(&kernel);
    assert_eq!(listing.matches("OpSelect").count(), 3 * 2);
    let shared =
        |line: &&str| line.contains("OpStore") || line.contains("MatrixLoad") || line.contains("MatrixStore");
    assert!(listing.lines().any(|line| shared(&line)), "{listing}");
    assert!(listing.lines().filter(shared).all(|line| line.contains("NonPrivatePointer")), "{listing}");
    // AcquireRelease, WorkgroupMemory, MakeAvailable and MakeVisible.
    assert!(listing.contains(&format!(" {}\n", 0x8 | 0x100 | 0x2000 | 0x4000)), "{listing}");
}

#[test]
fn tanh_is_clamped_before_a_driver_can_overflow() {
    let text = listing(&compiled(&wgsl("", "data[t] = bitcast<u32>(tanh(f32(t)));")));
    let clamped =
        text.lines().find(|line| line.contains("FClamp")).unwrap().split_whitespace().next().unwrap();
    assert!(text.lines().any(|line| line.ends_with(&format!("Tanh {clamped}"))), "{text}");
}

#[test]
fn large_zeros_are_stored_by_a_loop() {
    for (len, loops) in [(100, 0), (1000, 2)] {
        let declarations = format!("var<private> kept: array<u32, {len}>;");
        let body = format!(
            "var own: array<u32, {len}>; own[t] = t; kept[t] = t; data[t] = own[data[0]] + kept[data[1]];"
        );
        let listing = assert_valid(&compiled(&wgsl(&declarations, &body)), Features::empty());
        assert_eq!(listing.matches("OpLoopMerge").count(), loops, "{listing}");
        assert!(listing.matches("OpStore").count() < 100, "{listing}");
    }
}

#[test]
fn a_read_only_view_of_a_written_binding_promises_nothing() {
    let declarations = "layout(binding = 0) readonly buffer Reals { float reals[]; };";
    let Some(source) = glsl(declarations, "data[t] = t; data[t] = uint(reals[t]);", &[]) else { return };
    let listing = assert_valid(&compiled(source), Features::empty());
    assert_eq!(["Aliased", "NonWritable"].map(|word| listing.matches(word).count()), [2, 0], "{listing}");
}

#[test]
fn bounded_loops_stay_valid_and_kernels_without_loops_stay_the_same() {
    let options = for_vulkan().loop_bound(1000);
    let Some(plain) = tools::glsl(corpus::GLSL, &["-g"]) else { return };
    let modules = [tools::optimise(&plain), Some(plain)].into_iter().flatten().map(Source::spirv);
    for source in modules.chain([Source::wgsl(corpus::WGSL)]) {
        assert_valid(&compile(source, &options).unwrap(), Features::IMMEDIATES | Features::LOOP_BOUND);
    }
    let straight = wgsl("", "data[t] = t;");
    assert!(compile(&straight, &options).unwrap().bytes() == compiled(&straight).bytes());
}
