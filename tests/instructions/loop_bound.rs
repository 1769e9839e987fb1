//! A loop bound changes nothing in a kernel that stays within it, and fails a GPU's dispatch that does not.

use kernlet::compiler::{FormKind, Options};
use kernlet::{BackendKind, Board, Device, DeviceError, Grid, Limit, Params};

use crate::common::Target;
use crate::form::{Form, INVOCATIONS, assembly_main, glsl_main, wgsl_main};
use crate::run::{Forms, compile};

fn gpus() -> impl Iterator<Item = Device> {
    let targets = ["vulkan", "vulkan_staged", "vulkan_watched", "gles", "gles_watched", "gles_plain"]
        .map(Target::named);
    targets.into_iter().filter(Target::is_present).map(|target| target.open())
}

/// Each GPU cuts a loop at this bound, and names this line.
fn assert_cut(form: Option<Form>, bound: u32, line: u32) {
    let Some(form) = form else { return };
    for device in gpus() {
        let kernel = compile(&device, &form, &Options::new().loop_bound(bound)).unwrap();
        let sink = device.tensor::<u32>([INVOCATIONS as usize]).unwrap();
        device.run(kernel, sink, Grid::groups(2)).unwrap();
        let expected =
            DeviceError::LoopBound { kernel: kernlet::Label::new("main"), iterations: bound, line };
        assert_eq!(device.finish(), Err(expected), "{} on {}", form.label, device.kind());
        assert_eq!(device.to_vec(sink), Err(DeviceError::Poisoned));
    }
    assert_eq!(kernlet::vulkan::validation_messages(), 0);
}

fn wgsl(globals: &str, body: &str) -> Option<Form> {
    Some(Form::wgsl(&wgsl_main(globals, body)))
}

#[test]
fn the_bound_is_exact_and_counts_each_entry_afresh() {
    let body = "for (var a = 0u; a < 9u; a++) {\nfor (var b = 0u; b < i; b++) { sink[i] += a; } }";
    let most = INVOCATIONS - 1;
    Forms::wgsl_main("", body).with(Options::new().loop_bound(most)).expect_each(|i| 36 * i);
    assert_cut(wgsl("", body), most - 1, 4);
}

#[test]
fn endless_loops_of_every_shape_are_cut() {
    assert_cut(wgsl("", "for (var k = 0u; k < 10u; ) { sink[i] += 1u; }"), 100, 3);
    assert_cut(wgsl("", "loop { sink[i] += 2u; continuing { break if sink[i] == 1u; } }"), 100, 3);
    assert_cut(
        wgsl("", "loop { continuing { while sink[i] == 0u {} break if true; } } sink[i] = 1u;"),
        100,
        3,
    );
    assert_cut(
        wgsl(
            "fn odd(x: u32) -> u32 { var y = x * 2u; while y % 2u == 0u { y += 2u; } return y; }",
            "sink[i] = odd(i);",
        ),
        7,
        1,
    );
    // Only one invocation is cut, and it must still meet the others at each barrier.
    let body = "for (var k = 0; k < 3; k++) {\nwhile i == 5u && sink[i] == 0u {} workgroupBarrier(); } sink[i] = 1u;";
    assert_cut(wgsl("", body), 100, 4);
    for body in [
        "for (;;) sink[i]++;",
        "do sink[i] += 2; while (sink[i] != 1);",
        "while (true) if ((sink[i] += 2) == 1) return;",
    ] {
        let plain = Form::glsl(&glsl_main("", body), "1.0");
        assert_cut(plain.as_ref().and_then(Form::optimised), 100, 0);
        assert_cut(plain, 100, 0);
    }
}

/// A loop whose only exit defines a value and a pointer that are used after it. It leaves at iteration `%last`.
fn late_definitions(last: &str) -> Option<Form> {
    let body = format!(
        "OpBranch %head
        %head = OpLabel
        %k = OpPhi %u32 %n0 %start %more %latch
        OpLoopMerge %after %latch None
        OpBranch %test
        %test = OpLabel
        %early = OpULessThan %bool %k {last}
        OpBranchConditional %early %latch %leave
        %leave = OpLabel
        %sum = OpIAdd %u32 %k %i
        %same = OpIAdd %u32 %i %n0
        %own = OpAccessChain %word_pointer %sink %n0 %same
        OpBranch %after
        %latch = OpLabel
        %more = OpIAdd %u32 %k %n1
        OpBranch %head
        %after = OpLabel
        %taken = OpPhi %u32 %k %leave
        OpStore %own %sum
        %stored = OpLoad %u32 %slot
        %result = OpIAdd %u32 %stored %taken"
    );
    Form::assembly(&assembly_main("", "", &body, "1.3"), "1.3")
}

#[test]
fn values_that_a_cut_would_skip_still_arrive() {
    Forms::of(late_definitions("%n5")).with(Options::new().loop_bound(5)).expect_each(|i| i + 10);
    assert_cut(late_definitions("%n6"), 5, 0);
}

const COUNT_UP: &str = "
    @group(0) @binding(0) var<storage> from_here: array<u32>;
    @group(0) @binding(1) var<storage, read_write> to_here: array<u32>;
    @group(0) @binding(2) var<uniform> step: u32;
    var<immediate> goal: u32;
    @compute @workgroup_size(1) fn count_up() {
        var x = from_here[0];
        while x != goal { x += step; }
        to_here[0] = x;
    }";

#[test]
fn a_cut_is_reported_from_bundles_and_indirect_grids_and_the_device_goes_on() {
    for device in gpus() {
        let kernel = compile(&device, &Form::wgsl(COUNT_UP), &Options::new().loop_bound(50)).unwrap();
        let (x, counts) = (device.tensor::<u32>([1]).unwrap(), device.tensor_from(&[1u32, 1, 1]).unwrap());
        let arguments = |step: u32| (x.in_place(), x, Params(step), Params(10u32));
        for step in [3, 5, 4, 1] {
            let bundle =
                device.record(|encoder| encoder.run(kernel, arguments(step), Grid::groups(1))).unwrap();
            for indirect in [false, true] {
                device.fill(x, 0).unwrap();
                if indirect {
                    device.run(kernel, arguments(step), Grid::indirect(counts))
                } else {
                    device.replay(bundle)
                }
                .unwrap();
                if 10 % step == 0 {
                    assert_eq!(device.to_vec(x).unwrap(), [10]);
                } else {
                    let message = device.finish().unwrap_err().to_string();
                    assert!(
                        message.contains("`count_up`")
                            && message.contains("50 iterations")
                            && message.contains("line 8"),
                        "{message}"
                    );
                }
            }
        }
    }
    assert_eq!(kernlet::vulkan::validation_messages(), 0);
}

#[test]
fn the_report_takes_a_storage_binding() {
    let declarations: String =
        (0..3).map(|n| format!("@group(0) @binding({n}) var<storage> b{n}: u32;")).collect();
    let source = wgsl_main(&declarations, "while sink[i] < b0 + b1 + b2 { sink[i]++; }");
    let options = Options::new().loop_bound(9);
    let on_board = options.clone().board(Board::PORTABLE).forms(&[FormKind::Glsl]);
    let refusal = kernlet::compiler::compile(&source, &on_board).unwrap_err();
    assert!(refusal.message().contains("needs 5 storage bindings with its loop bound"), "{refusal}");
    let compiled = kernlet::compiler::compile(&source, &options).unwrap();
    for target in ["vulkan", "gles", "soft"].map(Target::named).into_iter().filter(Target::is_present) {
        let loaded =
            target.open_with(|options| options.board = Some(Board::PORTABLE)).load(&compiled.package());
        let refused = matches!(
            loaded,
            Err(DeviceError::KernelOverLimit { limit: Limit::StorageBindings, value: 5, .. })
        );
        assert_eq!(refused, target.kind != BackendKind::Soft, "{loaded:?}");
    }
}
