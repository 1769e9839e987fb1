//! Atomic instructions: what each returns and stores, and that contended ones lose no update.

use crate::form::{INVOCATIONS, glsl_main};
use crate::run::{Forms, each};

fn operand(i: u32) -> u32 {
    i.wrapping_mul(0x9e37_79b9)
}

#[test]
fn each_atomic_returns_the_old_value_and_stores_the_new() {
    type Operation = (&'static str, fn(u32, u32) -> u32);
    let operations: [Operation; 13] = [
        ("OpAtomicIAdd %u32 $ %x", u32::wrapping_add),
        ("OpAtomicISub %u32 $ %x", u32::wrapping_sub),
        ("OpAtomicIIncrement %u32 $", |old, _| old.wrapping_add(1)),
        ("OpAtomicIDecrement %u32 $", |old, _| old.wrapping_sub(1)),
        ("OpAtomicUMin %u32 $ %x", u32::min),
        ("OpAtomicUMax %u32 $ %x", u32::max),
        ("OpAtomicSMin %u32 $ %x", |old, x| (old as i32).min(x as i32) as u32),
        ("OpAtomicSMax %u32 $ %x", |old, x| (old as i32).max(x as i32) as u32),
        ("OpAtomicAnd %u32 $ %x", |old, x| old & x),
        ("OpAtomicOr %u32 $ %x", |old, x| old | x),
        ("OpAtomicXor %u32 $ %x", |old, x| old ^ x),
        ("OpAtomicExchange %u32 $ %x", |_, x| x),
        ("OpAtomicCompareExchange %u32 $ %n0 %n3 %x", |old, x| if old == x { 3 } else { old }),
    ];
    // Invocation 7 finds its own operand in the cell, so that one comparison succeeds.
    let start = operand(7);
    for (cell, scope) in [("%slot", "%n1"), ("%shared_cell", "%n2")] {
        let mut body = String::from(
            "%x = OpIMul %u32 %i %golden
            %lane = OpUMod %u32 %i %many
            %shared_cell = OpAccessChain %cell_pointer %cells %lane
            %digest0 = OpCopyObject %u32 %n0\n",
        );
        for (k, (instruction, _)) in operations.iter().enumerate() {
            body += &format!(
                "OpAtomicStore $ %first
                %old{k} = {instruction}
                %new{k} = OpAtomicLoad %u32 $
                %with_old{k} = OpIAdd %u32 %digest{k} %old{k}
                %spread{k} = OpIMul %u32 %with_old{k} %golden
                %digest{} = OpIAdd %u32 %spread{k} %new{k}\n",
                k + 1
            );
        }
        body += &format!("%result = OpCopyObject %u32 %digest{}", operations.len());
        let globals = format!(
            "%golden = OpConstant %u32 {}
            %first = OpConstant %u32 {start}
            %many = OpConstant %u32 {INVOCATIONS}
            %list = OpTypeArray %u32 %many
            %list_pointer = OpTypePointer Workgroup %list
            %cell_pointer = OpTypePointer Workgroup %u32
            %cells = OpVariable %list_pointer Workgroup",
            operand(1)
        );
        Forms::assembly_main("", &globals, &body.replace('$', &format!("{cell} {scope} %n0")), "1.3")
            .expect_each(|i| {
                let step = |digest: u32, (_, new): &Operation| {
                    operand(digest.wrapping_add(start)).wrapping_add(new(start, operand(i)))
                };
                operations.iter().fold(0, step)
            });
    }
}

#[test]
fn contended_atomics_lose_no_update_across_workgroups() {
    let source = "
        struct Totals { sum: atomic<u32>, least: atomic<i32>, most: atomic<u32>, parity: atomic<u32>, bins: array<atomic<u32>> }
        @group(0) @binding(0) var<storage, read_write> totals: Totals;
        var<workgroup> partial: atomic<u32>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
            let x = id.x * 0x9e3779b9u;
            atomicAdd(&partial, x);
            atomicMin(&totals.least, i32(x));
            atomicMax(&totals.most, x);
            atomicXor(&totals.parity, x);
            if x % 3u != 0u { atomicAdd(&totals.bins[x % 5u], 1u); }
            workgroupBarrier();
            if lane == 9u { atomicAdd(&totals.sum, atomicLoad(&partial)); }
        }";
    let all = || (0..64 * 500).map(operand);
    let least = all().map(|x| x as i32).fold(0, i32::min) as u32;
    let mut expected =
        vec![all().fold(0, u32::wrapping_add), least, all().fold(0, u32::max), all().fold(0, |a, b| a ^ b)];
    // There are four bins, so the last also takes the stray index.
    expected.extend((0..4).map(|bin| all().filter(|x| x % 3 != 0 && (x % 5).min(3) == bin).count() as u32));
    Forms::wgsl(source).groups(500).expect(&[], &expected);
}

#[test]
fn tickets_from_one_counter_are_all_different() {
    let source =
        glsl_main("layout(binding = 0) buffer Counter { uint next; };", "sink[atomicAdd(next, 1)] = i + 1;");
    for outcome in Forms::glsl(&source).run(&[vec![0], each(|_| 0)]) {
        let mut holders = outcome.output;
        holders.sort_unstable();
        assert_eq!(holders, each(|i| i + 1), "{}", outcome.label);
    }
}

#[test]
fn a_compare_exchange_loop_adds_floats() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> sum: atomic<u32>;
        @compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {
            var seen = atomicLoad(&sum);
            loop {
                let swap = atomicCompareExchangeWeak(&sum, seen, bitcast<u32>(bitcast<f32>(seen) + f32(id.x) * 0.25));
                if swap.exchanged { break; }
                seen = swap.old_value;
            }
        }";
    Forms::wgsl(source).groups(8).expect(&[], &[(127.0 * 128.0 / 8.0f32).to_bits()]);
}
