//! A kernel's result depends on no batch width, slice or number of threads.

use kernlet_core::{Error, Limit};

use super::*;

/// Checks a kernel with the least scratch that it states, with more in many steps, and on threads.
fn check(source: &str, data: &[u32], groups: [usize; 3], expected: &[u32]) {
    let kernel = compile(&format!("{DATA}{source}"));
    let form = kernel.form(FormKind::Bytecode).unwrap();
    let listing = kernlet_compiler::bytecode::listing(form.bytes).unwrap();
    let refusal = run(&borrowing(Float, form.scratch - 4, Options::new()), &kernel, data, groups);
    assert!(
        matches!(refusal, Err(Error::KernelOverLimit { limit: Limit::Scratch, value, .. }) if value == form.scratch)
    );
    for more in [0, 60, 200, 700, 1500, 3000, 6000, 100_000] {
        for slice in [1, 1000, u32::MAX] {
            let device = borrowing(Float, form.scratch + more, sliced(slice));
            assert_eq!(
                run(&device, &kernel, data, groups).unwrap(),
                expected,
                "{more} more, {slice}\n{listing}"
            );
        }
    }
    assert_eq!(run(&threaded(3, sliced(500)), &kernel, data, groups).unwrap(), expected, "{listing}");
}

#[test]
fn divergent_loops_leave_each_lane_its_own_values() {
    let source = "@compute @workgroup_size(48) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x % 11 == 3 { return; }
        var n = data[id.x]; var steps = 0u; var peak = 0u;
        loop {
            if n == 1 { break; }
            steps++;
            if n % 2 == 0 { n /= 2; continue; }
            for (var i = 0u; i < 3; i++) { if i == n % 5 { break; } peak += i; }
            n = 3 * n + 1;
            if n > 2000 { data[id.x] = 7; return; }
        }
        data[id.x] = steps * 1000 + peak;
    }";
    let reference = |(id, mut n): (u32, u32)| {
        let (mut steps, mut peak) = (0, 0);
        while n != 1 && id % 11 != 3 {
            steps += 1;
            peak += if n % 2 == 0 { 0 } else { (0..3.min(n % 5)).sum() };
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            if n > 2000 {
                return 7;
            }
        }
        if id % 11 == 3 { n } else { steps * 1000 + peak }
    };
    let data: Vec<u32> = (1..=144).collect();
    check(source, &data, [3, 1, 1], &(0..).zip(1..=144).map(reference).collect::<Vec<_>>());
}

#[test]
fn barriers_in_loops_keep_registers_and_private_arrays() {
    let source = "var<workgroup> ring: array<u32, 70>;
    @compute @workgroup_size(70)
    fn main(@builtin(local_invocation_index) me: u32, @builtin(workgroup_id) group: vec3u) {
        var seen: array<u32, 5>;
        var carried = data[group.x * 70 + me];
        for (var round = 0u; round < 5; round++) {
            ring[me] += carried;
            workgroupBarrier();
            carried = ring[(me + round + 1) % 70];
            seen[(round + me) % 5] = carried;
            workgroupBarrier();
        }
        data[group.x * 70 + me] = seen[me % 3] * 3 + carried;
    }";
    let data: Vec<u32> = (0..140).map(|n| n * n).collect();
    let group = |data: &[u32]| {
        let (mut ring, mut seen, mut carried) = ([0; 70], [[0; 5]; 70], data.to_vec());
        for round in 0..5 {
            (0..70).for_each(|me| ring[me] += carried[me]);
            for me in 0..70 {
                carried[me] = ring[(me + round + 1) % 70];
                seen[me][(round + me) % 5] = carried[me];
            }
        }
        (0..70).map(move |me| seen[me][me % 3] * 3 + carried[me])
    };
    check(source, &data, [2, 1, 1], &data.chunks(70).flat_map(group).collect::<Vec<_>>());
}

#[test]
fn ids_are_right_whether_or_not_workgroups_share_a_batch() {
    for [sx, sy, sz] in [[1, 1, 1], [3, 2, 2], [8, 4, 1], [5, 7, 1]] {
        for group in ["group.x", "id.x / SX"] {
            let source = format!(
                "const SX = {sx}u; @compute @workgroup_size(SX, {sy}, {sz}) fn main(
                    @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u,
                    @builtin(local_invocation_index) index: u32, @builtin(workgroup_id) group: vec3u,
                    @builtin(num_workgroups) count: vec3u,
                ) {{
                    let ids = local.x | local.y << 4 | local.z << 8 | ({group}) << 12 | group.z << 16 | index << 20;
                    data[(id.z * count.y * {sy} + id.y) * count.x * SX + id.x] = ids;
                }}"
            );
            let ids = |n: u32| {
                let (x, y, z) = (n % (5 * sx), n / (5 * sx) % (2 * sy), n / (10 * sx * sy));
                let index = (z % sz * sy + y % sy) * sx + x % sx;
                (x % sx) | (y % sy) << 4 | (z % sz) << 8 | (x / sx) << 12 | (z / sz) << 16 | index << 20
            };
            let expected: Vec<u32> = (0..20 * sx * sy * sz).map(ids).collect();
            check(&source, &vec![9; expected.len()], [5, 2, 2], &expected);
        }
    }
}

#[test]
fn contiguous_accesses_are_clamped_at_the_end_of_a_binding() {
    let source = "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        data[id.x] = data[id.x + 70] + data[id.x - 200] + data[64 + id.x / 8];
    }";
    let data: Vec<u32> = (0..107).collect();
    let expected: Vec<u32> =
        (0..107).map(|n| if n < 64 { (n + 70).min(106) + 106 + 64 + n / 8 } else { n }).collect();
    check(source, &data, [1, 1, 1], &expected);
}

#[test]
fn a_barrier_that_only_some_reach_is_an_error_with_its_line() {
    for condition in ["me < 32", "me >= 32", "me == 63"] {
        let kernel = compile(&format!(
            "{DATA} @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) me: u32) {{
                if {condition} {{
                    workgroupBarrier();
                }}
                data[me] = 1;
            }}"
        ));
        let least = kernel.form(FormKind::Bytecode).unwrap().scratch;
        for more in [0, 100, 700, 100_000] {
            let result = run(&borrowing(Float, least + more, Options::new()), &kernel, &[0; 64], [1; 3]);
            assert!(
                matches!(result, Err(Error::DivergentBarrier { line: 3, .. })),
                "{condition}: {result:?}"
            );
        }
    }
}

#[test]
fn atomics_count_exactly_across_threads() {
    let kernel = compile(
        "@group(0) @binding(0) var<storage, read_write> data: array<atomic<u32>>;
        var<workgroup> sum: atomic<u32>;
        @compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {
            atomicAdd(&data[0], 1); atomicMax(&data[1], id.x); atomicAdd(&sum, 1);
            workgroupBarrier();
            atomicAdd(&data[2], atomicLoad(&sum));
        }",
    );
    let counts = run(&threaded(4, Options::new()), &kernel, &[0; 3], [20_000, 1, 1]).unwrap();
    assert_eq!(counts, [320_000, 319_999, 320_000 * 16]);
}
