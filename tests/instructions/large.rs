//! Large variables, which loops fill with zeros.

use crate::form::{Form, assembly_main};
use crate::run::Forms;

#[test]
fn large_variables_start_as_zeros_to_their_last_scalar() {
    let globals = "struct Row { head: vec3u, cells: array<array<u32, 7>, 21>, tail: u32 }
        var<private> flat: array<u32, 333>; var<private> rows: array<Row, 2>;";
    let body = "flat[i] = 1u; rows[i % 2u].cells[i % 21u][i % 7u] = 2u;
        var sum = rows[0].head.z + rows[1].tail;
        for (var k = 0u; k < 333u; k++) { sum += flat[k] + rows[k / 147u % 2u].cells[k / 7u % 21u][k % 7u] * u32(k < 294u); }
        flat = array<u32, 333>();
        sink[i] = sum + flat[i];";
    Forms::wgsl_main(globals, body).expect_each(|_| 3);
}

/// Mesa 22 ends an invocation's loops after 65,535 iterations, which one for each scalar would pass.
#[test]
fn a_local_array_is_zeroed_at_each_call_in_few_iterations() {
    let globals = "fn probe(at: u32) -> u32 {
            var cells: array<u32, 301>;
            cells[at % 301u] += 1u;
            return cells[(at + 300u) % 301u] + cells[at % 301u];
        }";
    Forms::wgsl_main(globals, "for (var k = 0u; i == 0u && k < 250u; k++) { sink[i] += probe(i + k); }")
        .expect_each(|i| if i == 0 { 250 } else { 0 });
}

#[test]
fn a_block_that_a_phi_names_can_hold_a_large_store() {
    let globals = "%len = OpConstant %u32 200
        %cells = OpTypeArray %u32 %len
        %cells_pointer = OpTypePointer Private %cells
        %cell_pointer = OpTypePointer Private %u32
        %zeros = OpConstantNull %cells
        %kept = OpVariable %cells_pointer Private";
    let body = "%cell = OpAccessChain %cell_pointer %kept %i
        OpStore %cell %n8
        %few = OpULessThan %bool %i %n5
        OpSelectionMerge %join None
        OpBranchConditional %few %wipe %join
        %wipe = OpLabel
        OpStore %kept %zeros
        OpBranch %join
        %join = OpLabel
        %way = OpPhi %u32 %n1 %wipe %n2 %start
        %left = OpLoad %u32 %cell
        %result = OpIAdd %u32 %way %left";
    Forms::of(Form::assembly(&assembly_main("", globals, body, "1.3"), "1.3"))
        .expect_each(|i| if i < 5 { 1 } else { 10 });
}
