//! Races are found whichever access runs first, and ordered accesses are not races.

use std::collections::BTreeSet;

use kernlet::check::{AccessKind, Checker, Problem};
use kernlet::{BackendKind, Grid};

use crate::harness::*;

#[test]
fn a_missing_barrier_is_a_race_with_both_accesses() {
    for report in both("tile[l] = x[i]; // a\n y[i] = tile[31 - l]; // b", &["error race tile a b"]) {
        let finding = &report.findings[0];
        let Problem::Race { accesses, .. } = &finding.problem else { panic!() };
        let told =
            accesses.each_ref().map(|access| (access.kind, access.invocation.global[0], &*access.element));
        assert_eq!(told, [(AccessKind::Write, 0, "tile[0]"), (AccessKind::Read, 31, "tile[0]")]);
        assert_eq!((finding.count, &*finding.kernel, report.passed()), (32, "main", false));
        assert_says(
            &report,
            &["│ tile[l] = x[i];", "invocation (31, 0, 0) in workgroup (0, 0, 0) reads `tile[0]`"],
        );
    }
}

#[test]
fn a_write_after_a_read_races_though_lockstep_hides_it() {
    let body = "tile[l] = x[i]; workgroupBarrier();\n var v = tile[31 - l]; // a\n tile[l] = v; // b";
    both(body, &["error race tile a b"]);
}

#[test]
fn workgroups_race_across_any_barrier() {
    let body = "y[i] = x[i]; // a\n storageBarrier();\n atomicAdd(&n[i], u32(y[63 - i])); // b";
    assert_says(
        &both(body, &["error race y a b"])[0],
        &["workgroup (1, 0, 0) writes", "nothing orders one workgroup"],
    );
    both("if (l == 0) { y[0] += x[i]; } // a", &["error race y a a"]);
    both("if (i == 63) { y[0] = 1.0; } // a\n if (i == 0) { y[1] = y[0]; } // b", &["error race y a b"]);
}

#[test]
fn a_barrier_orders_only_its_kind_of_memory() {
    let storage =
        |barrier| format!("y[i] = x[i]; // a\n {barrier}();\n atomicAdd(&n[i], u32(y[i ^ 1])); // b");
    both(&storage("workgroupBarrier"), &["error race y a b"]);
    both(&storage("storageBarrier"), &[]);
    let shared = |barrier| format!("tile[l] = x[i]; // a\n {barrier}();\n y[i] = tile[l ^ 1]; // b");
    expect(&wgsl(&shared("storageBarrier")), &["error race tile a b"]);
    both(&shared("workgroupBarrier"), &[]);
    // A fence waits for nobody.
    glsl(&shared("memoryBarrierShared")).inspect(|source| _ = expect(source, &["error race tile a b"]));
}

#[test]
fn sound_reductions_and_work_in_place_are_clean() {
    let tree = "tile[l] = x[i];
        for (var k = 16u; k > 0; k /= 2) { workgroupBarrier(); if (l < k) { tile[l] += tile[l + k]; } }
        if (l == 0) { y[g] = tile[0]; }";
    both(tree, &[]);
    both("y[i] = x[i]; y[i] *= 2.0; for (var k = 0u; k < 3; k++) { y[i] += y[i]; }", &[]);
    both("tile[l] = y[i]; workgroupBarrier(); y[i ^ 31] = tile[l];", &[]);
    both("if (l == 0) { tile[0] = x[g]; } workgroupBarrier(); y[i] = tile[0] + x[0];", &[]);
    expect(&wgsl("if l == 0 { tile[0] = 2; } y[i] = workgroupUniformLoad(&tile[0]); tile[l] = 1;"), &[]);
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    both("atomicAdd(&n[i % 3], 1u); atomicMax(&n[0], i);", &[]);
    expect(&wgsl("atomicAdd(&tally, 1u); atomicStore(&n[0], atomicLoad(&tally));"), &[]);
    let mixed = glsl("atomicAdd(n[0], 1u); // a\n y[i] = float(n[0]); // b");
    mixed.inspect(|source| assert_says(expect(source, &["error race n a b"]), &["atomically writes `n[0]`"]));
}

#[test]
fn writes_of_one_value_are_only_a_warning() {
    assert!(both("if (x[i] > 5.0) { y[0] = 1.0; } // a", &["warning race y a a"])[0].passed());
    both("y[0] = f32(i / 63); // a", &["error race y a a"]);
    both("y[0] = f32(min(i, 1u)); // a", &["error race y a a"]);
    both("y[0] = 1.0; // a\n atomicAdd(&n[i], u32(y[0])); // b", &["error race y a b", "warning race y a a"]);
}

#[test]
fn a_fence_and_an_atomic_hand_data_over() {
    let last_sums = |fence| {
        glsl(&format!(
            "if (l == 0) {{ y[g] = x[i]; // a\n {fence} if (atomicAdd(n[0], 1u) == 1u) y[2] = y[0] + y[1]; }} // b"
        ))
    };
    last_sums("memoryBarrierBuffer();").inspect(|source| _ = expect(source, &[]));
    last_sums("memoryBarrierShared();").inspect(|source| _ = expect(source, &["error race y a b"]));
    last_sums("").inspect(|source| _ = expect(source, &["error race y a b"]));
    let lock = "for (bool done = false; !done;) if (atomicCompSwap(n[0], 0u, 1u) == 0u) {
        memoryBarrier(); y[0] += x[i]; memoryBarrier(); atomicExchange(n[0], 0u); done = true; }";
    glsl(lock).inspect(|source| _ = expect(source, &[]));
}

#[test]
fn bytes_of_one_word_are_separate_elements() {
    let bytes = |index| {
        let body = format!("if (i > 99) atomicAdd(n[63], 1u);\n bytes[{index}] = uint8_t(i); // a");
        glsl_with("layout(binding = 2) buffer B { uint8_t bytes[]; };", &body, &["-g"])
    };
    bytes("i").inspect(|source| _ = expect(source, &[]));
    bytes("i / 2").inspect(|source| assert_eq!(check(source).findings[0].count, 32));
}

#[test]
fn one_tensor_bound_twice_is_one_memory() {
    let device = Checker::open_with(&options(BackendKind::Soft)).unwrap();
    let data = device.tensor::<f32>([64]).unwrap().in_place();
    for (index, expected) in [("i", &[][..]), ("63 - i", &["error race y a a"])] {
        let source = wgsl(&format!("y[i] = x[{index}] + 1; // a"));
        let kernel = device.compile_with(&source, &Default::default()).unwrap();
        // Dispatches are ordered, and their repeats fold.
        (0..3).for_each(|_| device.run(kernel, (data, data), Grid::cover(64)).unwrap());
        let report = device.report().unwrap();
        assert_eq!(outline(&report), expected);
        assert!(report.findings.iter().all(|finding| finding.count == 3 * 64));
    }
    device.assert_clean();
}

#[test]
fn every_axis_of_a_grid_has_invocations_of_its_own() {
    let device = Checker::open_with(&options(BackendKind::Soft)).unwrap();
    let kernel = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(2, 3) fn main(@builtin(global_invocation_id) id: vec3u) {
            y[select(id.x + 4 * id.y + 24 * id.z, 7u, all(id == vec3u(3, 4, 1)))] = id.z; }";
    let y = device.tensor::<u32>([48]).unwrap();
    device.run(device.compile(kernel).unwrap(), y, Grid::groups([2, 2, 2])).unwrap();
    let words =
        ["(3, 1, 0) in workgroup (1, 0, 0) writes `y[7]`", "(3, 4, 1) in workgroup (1, 1, 1)", "1 error"];
    assert_says(device.report().unwrap(), &words);
}

/// Compares the checker with a search through every pair of accesses.
#[test]
fn random_accesses_give_exactly_the_racing_lines() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut racy = 0;
    for _ in 0..40 {
        let (mut body, mut accesses, mut barriers) = (String::new(), Vec::new(), [0; 3]);
        for line in 0..6 {
            // A count of each kind of barrier, and of both together.
            if let Some(kind) = rng.choice([None, None, Some(0), Some(1)]).unwrap() {
                body += ["workgroupBarrier(); ", "storageBarrier(); "][kind];
                (barriers[kind], barriers[2]) = (barriers[kind] + 1, barriers[2] + 1);
            }
            let (space, writes, flip) = (rng.usize(..2), rng.bool(), rng.choice([0, 0, 0, 1, 33]).unwrap());
            let (first, count, len) = (rng.u32(..40), rng.choice([1, 8, 64]).unwrap(), [32, 64][space]);
            let element = format!("{}[(i ^ {flip}) % {len}]", ["tile", "y"][space]);
            let access = if writes { format!("{element} = f32(i)") } else { format!("let v = {element}") };
            body += &format!("if i - {first} < {count} {{ {access}; }} // {line}\n");
            let makers = (first..first + count).filter(|&i| i < 64);
            accesses.extend(makers.map(|i| (line, space, writes, (i ^ flip) % len, i, barriers)));
        }
        let mut expected = BTreeSet::new();
        for (n, &(first, space, writes, element, i, before)) in accesses.iter().enumerate() {
            for &(second, .., also_writes, _, j, after) in
                accesses[n..].iter().filter(|b| (b.1, b.3) == (space, element))
            {
                let kind = if writes { space } else { 2 };
                let unordered =
                    if i / 32 == j / 32 { i != j && before[kind] == after[kind] } else { space == 1 };
                if unordered && (writes || also_writes) {
                    expected.insert(format!("error race {} {first} {second}", ["tile", "y"][space]));
                }
            }
        }
        racy += usize::from(!expected.is_empty());
        assert_eq!(outline(&check(&wgsl(&body))).into_iter().collect::<BTreeSet<_>>(), expected, "\n{body}");
    }
    assert!((8..32).contains(&racy), "{racy} of the kernels race");
}
