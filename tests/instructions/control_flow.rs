//! Branches, loops, calls and barriers, with invocations that go different ways.

use rspirv::spirv::Op;

use crate::form::{INVOCATIONS, glsl_main};
use crate::run::Forms;

#[test]
fn switch_cases_fall_through() {
    let source = glsl_main(
        "",
        "uint r = 1;
        switch (int(i % 9) - 2) {
            case -2: r += 10;
            case 0: r *= 3;
            case 5: r += 7; break;
            case 1: if (i > 20) break;
            default: r += 100;
            case 3: case 4: r *= 2;
        }
        sink[i] = r;",
    );
    Forms::glsl_of_every_version(&source).containing(&[Op::Switch, Op::Phi]).expect_each(|i| {
        match (i % 9) as i32 - 2 {
            -2 => 40,
            0 => 10,
            5 => 8,
            1 if i > 20 => 1,
            3 | 4 => 2,
            _ => 202,
        }
    });
}

#[test]
fn a_switch_in_a_loop_continues_and_breaks_the_right_construct() {
    let source = glsl_main(
        "",
        "uint r = 0, k = 0;
        do {
            switch ((i + k) % 5) {
                case 0: continue;
                case 1: for (uint j = 0; ; j++) { if (j == k) break; r += j; }
                case 2: r += 1000; break;
                case 3: if (r > 2500) { sink[i] = ~r; return; }
            }
            r += k;
        } while (++k < i % 11);
        sink[i] = r;",
    );
    Forms::glsl(&source).expect_each(|i| {
        let mut r = 0;
        for k in 0..(i % 11).max(1) {
            r += k + match (i + k) % 5 {
                0 => continue,
                1 => (0..k).sum::<u32>() + 1000,
                2 => 1000,
                3 if r > 2500 => return !r,
                _ => 0,
            };
        }
        r
    });
}

#[test]
fn phis_of_one_block_take_their_values_at_once() {
    let forms = Forms::assembly_main(
        "",
        "",
        "OpBranch %head
        %head = OpLabel
        %a = OpPhi %u32 %i %start %b %latch
        %b = OpPhi %u32 %n2 %start %c %latch
        %c = OpPhi %u32 %n3 %start %a %latch
        %k = OpPhi %u32 %n0 %start %next %latch
        OpLoopMerge %after %latch None
        OpBranch %latch
        %latch = OpLabel
        %next = OpIAdd %u32 %k %n1
        %again = OpULessThan %bool %k %i
        OpBranchConditional %again %head %after
        %after = OpLabel
        %high = OpShiftLeftLogical %u32 %a %n8
        %both = OpBitwiseOr %u32 %high %b
        %higher = OpShiftLeftLogical %u32 %both %n8
        %result = OpBitwiseOr %u32 %higher %k",
        "1.3",
    );
    forms.expect_each(|i| {
        let ring = [i, 2, 3];
        ring[i as usize % 3] << 16 | ring[(i as usize + 1) % 3] << 8 | i
    });
}

#[test]
fn a_uniform_counter_keeps_its_value_for_those_who_left_the_loop() {
    let source = glsl_main(
        "",
        "uint k = 0, square = 0;
        for (; k < 40; k++) { square = k * k; if (square > i * 3) break; }
        sink[i] = k * 10000 + square;",
    );
    Forms::glsl(&source).expect_each(|i| {
        let k = (i * 3).isqrt() + 1;
        k * 10_000 + k * k
    });
}

#[test]
fn composites_and_booleans_pass_through_phis() {
    let source = glsl_main(
        "struct Pair { uvec2 v; bool odd; uint tail[2]; };",
        "Pair p = Pair(uvec2(i, 1), false, uint[](5, 6)), q = Pair(uvec2(2, 3), true, uint[](7, i));
        for (uint k = 0; k < i % 4; k++) { Pair t = p; p = q; q = t; q.v = q.v.yx; }
        sink[i] = p.v.x + 100 * p.v.y + (p.odd ? 10000 : 0) + 100000 * p.tail[1];",
    );
    Forms::glsl(&source).containing(&[Op::Phi]).expect_each(|i| match i % 4 {
        0 => i + 100 + 600_000,
        1 => 302 + 10_000 + 100_000 * i,
        2 => 1 + 100 * i + 600_000,
        _ => 203 + 10_000 + 100_000 * i,
    });
}

#[test]
fn functions_return_early_from_nested_loops() {
    let source = glsl_main(
        "uint factor(uint n, out uint tries) {
            tries = 0;
            if (n < 4) return n;
            for (uint a = 2; a < n; a++)
                for (uint b = 2; b <= a; b++) { tries++; if (a * b == n) return a; }
            return 0;
        }",
        "uint tries, more;
        uint first = factor(i, tries);
        if (first == 0) { sink[i] = tries; return; }
        sink[i] = first * 1000 + factor(first, more) * 100000 + tries;",
    );
    let factor = |n: u32| {
        let pairs = || (2..n).flat_map(|a| (2..=a).map(move |b| (a, b)));
        match pairs().zip(1..).find(|((a, b), _)| a * b == n) {
            _ if n < 4 => (n, 0),
            Some(((a, _), tries)) => (a, tries),
            None => (0, pairs().count() as u32),
        }
    };
    Forms::glsl_of_every_version(&source).containing(&[Op::FunctionCall, Op::ReturnValue]).expect_each(|i| {
        let (first, tries) = factor(i);
        first * 1000 + factor(first).0 * 100_000 + tries
    });
}

#[test]
fn pointer_arguments_reach_the_callers_variables() {
    Forms::wgsl_main(
        "struct Bag { count: u32, items: array<u32, 4> }
        var<private> total: u32 = 5u;
        fn bump(p: ptr<function, u32>, by: u32) -> u32 { let old = *p; *p += by; return old; }
        fn push(bag: ptr<function, Bag>, item: u32) { (*bag).items[bump(&(*bag).count, 1u)] = item; }
        fn double(p: ptr<private, u32>) { *p *= 2u; }",
        "var bag: Bag;
        for (var k = 0u; k < i % 4u; k++) { push(&bag, i + k); double(&total); }
        let old = bump(&bag.items[i % 3u], 100u);
        sink[i] = bag.items[0] + bag.items[1] * 2u + bag.items[2] * 3u + old * 1000u + total * 100000u;",
    )
    .expect_each(|i| {
        let item = |k| if k < i % 4 { i + k } else { 0 };
        item(0) + item(1) * 2 + item(2) * 3 + 100 * (i % 3 + 1) + item(i % 3) * 1000 + (500_000 << (i % 4))
    });
}

#[test]
fn variables_start_afresh_in_each_call_and_iteration() {
    Forms::wgsl_main(
        "fn tally(k: u32) -> u32 {
            var seen: array<u32, 3>;
            var sum = 7u;
            seen[k % 3u] += 1u;
            sum += seen[0] + seen[1] + seen[2];
            return sum;
        }",
        "var r = 0u;
        for (var k = 0u; k < i % 5u; k++) {
            var fresh: u32;
            var list: array<u32, 2>;
            fresh += tally(k);
            list[k % 2u] += 1u;
            r += fresh + list[0] + list[1];
        }
        sink[i] = r;",
    )
    .expect_each(|i| 9 * (i % 5));
}

#[test]
fn short_circuits_skip_side_effects() {
    let expected = |i: u32| if i % 2 == 1 { 10 + u32::from(!i.is_multiple_of(3)) } else { 1 };
    Forms::wgsl_main(
        "var<private> calls: u32; fn count(by: u32, answer: bool) -> bool { calls += by; return answer; }",
        "_ = (i % 2u == 1u && count(10u, i % 3u == 0u)) || count(1u, true); sink[i] = calls;",
    )
    .expect_each(expected);
    Forms::glsl(&glsl_main(
        "uint calls = 0; bool count(uint by, bool answer) { calls += by; return answer; }",
        "bool b = (i % 2 == 1 && count(10, i % 3 == 0)) || count(1, true); sink[i] = b ? calls : 0;",
    ))
    .expect_each(expected);
}

#[test]
fn a_storage_barrier_shows_each_invocation_what_the_others_wrote() {
    const GROUP: u32 = 128;
    // Each round reads a word that this invocation also read in the round before, and so may have cached.
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> cells: array<u32>;
        @compute @workgroup_size({GROUP}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            for (var round = 0u; round < 20u; round++) {{
                let theirs = cells[id.x ^ {}u];
                storageBarrier();
                cells[id.x] = theirs * 3u + id.x;
                storageBarrier();
            }}
        }}",
        GROUP - 1
    );
    let mut cells: Vec<u32> = vec![0; 2 * GROUP as usize];
    for _ in 0..20 {
        cells = (0..2 * GROUP)
            .map(|i| cells[(i ^ (GROUP - 1)) as usize].wrapping_mul(3).wrapping_add(i))
            .collect();
    }
    Forms::wgsl(&source).expect(&[], &cells);
}

#[test]
fn barriers_work_inside_loops_and_functions() {
    let source = glsl_main(
        "shared uint cells[gl_WorkGroupSize.x];
        uint from(uint lane, uint mine) {
            cells[gl_LocalInvocationIndex] = mine;
            memoryBarrierShared(); barrier();
            uint theirs = cells[lane];
            groupMemoryBarrier(); barrier();
            return theirs;
        }",
        "uint lane = gl_LocalInvocationIndex, sum = i * i;
        for (uint step = 1; step < gl_WorkGroupSize.x; step *= 2) {
            uint before = from(lane >= step ? lane - step : 0, sum);
            if (lane >= step) sum += before;
        }
        sink[i] = sum;",
    );
    Forms::glsl_of_every_version(&source)
        .containing(&[Op::ControlBarrier, Op::MemoryBarrier])
        .expect_each(|i| (i - i % (INVOCATIONS / 2)..=i).map(|k| k * k).sum());
}

#[test]
fn unreachable_blocks_and_undefined_values_do_no_harm() {
    let forms = Forms::assembly_main(
        "",
        "%pair = OpTypeVector %u32 2
        %nothing = OpUndef %pair
        %zeros = OpConstantNull %pair
        %yes = OpConstantTrue %bool
        %no = OpConstantFalse %bool",
        "OpNop
        %half = OpCompositeInsert %pair %i %nothing 1
        %mixed = OpVectorShuffle %pair %half %zeros 1 0xFFFFFFFF
        %small = OpULessThan %bool %i %n8
        OpSelectionMerge %join None
        OpBranchConditional %small %then %join 1 9
        %then = OpLabel
        OpSelectionMerge %never None
        OpBranchConditional %no %left %right
        %left = OpLabel
        OpReturn
        %right = OpLabel
        OpStore %slot %n3
        OpReturn
        %never = OpLabel
        OpUnreachable
        %join = OpLabel
        OpSelectionMerge %end None
        OpSwitch %i %only
        %only = OpLabel
        %chosen = OpSelect %pair %yes %mixed %zeros
        OpBranch %end
        %end = OpLabel
        %result = OpCompositeExtract %u32 %chosen 0",
        "1.4",
    );
    forms.expect_each(|i| if i < 8 { 3 } else { i });
}

#[test]
fn built_ins_count_along_three_axes() {
    let source = "#version 450
        layout(local_size_x = 3, local_size_y = 2, local_size_z = 4) in;
        layout(binding = 0) buffer Sink { uvec4 sink[]; };
        uint digits(uvec3 v) { return v.x + 100 * v.y + 10000 * v.z; }
        void main() {
            uvec3 id = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
            sink[id.x + size.x * (id.y + size.y * id.z)] =
                uvec4(digits(gl_LocalInvocationID), digits(gl_WorkGroupID), digits(gl_NumWorkGroups), gl_LocalInvocationIndex);
        }";
    let at = |n: u32| {
        let (x, y, z) = (n % 6, n / 6 % 6, n / 36);
        [
            x % 3 + 100 * (y % 2) + 10_000 * (z % 4),
            x / 3 + 100 * (y / 2) + 10_000 * (z / 4),
            20_302,
            x % 3 + 3 * (y % 2) + 6 * (z % 4),
        ]
    };
    let expected: Vec<_> = (0..6 * 6 * 8).flat_map(at).collect();
    Forms::glsl(source).grid([2, 3, 2]).expect(&[], &expected);
}
