//! Results that depend on the size of a subgroup, reads of inactive invocations, and subgroup barriers.

use kernlet::check::{Checker, Problem, Report};
use kernlet::debug::{Debugger, Event, Target};
use kernlet::{BackendKind, Grid};

use crate::harness::{arguments, check_once, options, wgsl, wgsl_with};

/// With subgroups of this size alone.
fn check_at(size: u32, body: &str) -> Report {
    let mut options = options(BackendKind::Soft);
    options.subgroup_size = Some(size);
    let checker = Checker::open_with(&options).unwrap();
    let kernel = checker.compile_with(&wgsl(body), &Default::default()).unwrap();
    checker.run(kernel, arguments(&checker), Grid::groups(2)).unwrap();
    checker.report().unwrap()
}

#[test]
fn a_sum_that_takes_a_subgroup_for_the_workgroup_depends_on_its_size() {
    let body = "let sum = subgroupAdd(x[i]);\nif l == 0 { y[g] += sum; }";
    for kind in [BackendKind::Soft, BackendKind::Fixed] {
        let checker = Checker::open_with(&options(kind)).unwrap();
        let (x, y) =
            (checker.tensor_from(&[1.0f32; 64]).unwrap(), checker.tensor_from(&[1.0f32; 2]).unwrap());
        checker
            .run(checker.compile_with(&wgsl(body), &Default::default()).unwrap(), (x, y), Grid::groups(2))
            .unwrap();
        let report = checker.report().unwrap();
        let [finding] = &report.findings[..] else { panic!("{report}") };
        assert!(
            matches!(finding.problem, Problem::SubgroupSize { sizes: [32, 16], .. }) && !report.passed(),
            "{report}"
        );
        assert!(
            finding.site.line == Some(2) && report.to_string().contains("`y[0]` is 17.0 and not 33.0"),
            "{report}"
        );
        assert_eq!(checker.to_vec(y).unwrap(), [33.0; 2], "the trials have left their results");
    }
    assert!(check_at(32, body).is_clean());
}

#[test]
fn a_sum_that_only_rounds_differently_is_clean() {
    let body =
        "let sum = subgroupAdd(sqrt(x[i]) / 3); if l == subgroupMin(l) { tile[l] = sum; } workgroupBarrier();
        if l == 0 { for (var k = 0; k < 32; k++) { y[g] += tile[k]; } }";
    for kind in [BackendKind::Soft, BackendKind::Fixed] {
        let report = check_once(kind, &wgsl(body));
        assert!(report.is_clean(), "{report}");
    }
}

#[test]
fn a_loop_that_ends_only_in_large_subgroups_is_reported() {
    let report = check_once(
        BackendKind::Soft,
        &wgsl("for (var k = 0u; k < 64; k += subgroupAdd(1u) / 16) { y[i] = 1; }"),
    );
    assert!(
        report.to_string().contains("in subgroups of 8 and not 32, kernel `main` did not end"),
        "{report}"
    );
}

#[test]
fn reading_an_inactive_invocation_is_an_error_once_the_value_is_used() {
    for (body, lane) in [
        ("if l != 3 {\nlet other = subgroupShuffleXor(x[i], 1u);\ny[i] = other + 1; }", 3),
        ("\nlet other = subgroupShuffleDown(x[i], 4u);\ny[i] = other;", 8),
        ("\nlet other = subgroupShuffleUp(l, 1u);\nif other > 2 { y[i] = 1; }", -1),
        ("\nlet other = subgroupBroadcast(x[i], 20u);\ny[i] = subgroupShuffleXor(other, 1u);", 20),
    ] {
        let report = check_at(8, body);
        let [finding] = &report.findings[..] else { panic!("{report}") };
        let Problem::InactiveInvocation { lane: read, used, .. } = &finding.problem else {
            panic!("{report}")
        };
        assert_eq!(
            (*read, finding.site.line, used.line, report.passed()),
            (lane, Some(3), Some(4), false),
            "{report}"
        );
    }
    for body in [
        "var sum = x[i]; for (var d = 1u; d < 8; d *= 2) { let up = subgroupShuffleUp(sum, d); if l % 8 >= d { sum += up; } } y[i] = sum;",
        "var sum = x[i]; for (var d = 4u; d > 0; d /= 2) { sum += subgroupShuffleDown(sum, d); } if l % 8 == 0 { y[i] = sum; }",
        "if l % 3 == 1 { y[i] = subgroupExclusiveAdd(x[i]) + subgroupMax(x[i]) + subgroupBroadcastFirst(x[i]); }",
    ] {
        let report = check_at(8, body);
        assert!(report.is_clean(), "{report}");
    }
}

#[test]
fn a_subgroup_barrier_orders_its_own_subgroup_alone() {
    let races = |body: &str| {
        check_at(8, body).findings.iter().any(|finding| matches!(finding.problem, Problem::Race { .. }))
    };
    assert!(!races(
        "for (var k = 0; k < 2; k++) { tile[l] = x[i];\nsubgroupBarrier();\ny[i] += tile[l ^ 7];\nsubgroupBarrier(); }"
    ));
    assert!(races("tile[l] = x[i];\nsubgroupBarrier();\ny[i] = tile[l ^ 8];"));
    assert!(races("tile[l] = x[i];\ny[i] = tile[l ^ 7];\nsubgroupBarrier();"));
    assert!(races("y[i] = tile[0];\nsubgroupBarrier();\nif l == 2 { tile[0] = 1; }"));
}

#[test]
fn the_debugger_shows_subgroup_results_and_wide_integers() {
    let body = "let sum = subgroupAdd(l); var wide = vec2(u64(sum) << 55u, 7lu); kept[l % 2] = -i64(sum) << 32u;\ny[i] = f32(wide.y) + f32(kept[1]);";
    let mut debugger = Debugger::open_with(&options(BackendKind::Soft)).unwrap();
    let kernel = debugger
        .compile_with(&wgsl_with("var<private> kept: array<i64, 2>;", body), &Default::default())
        .unwrap();
    let args = arguments(&debugger);
    let mut session = debugger.start(kernel, args, Grid::groups(2)).unwrap();
    let (number, _) = session.break_at(Target::Line(3), None).unwrap();
    assert_eq!(session.resume(), Event::Breakpoint(number));
    let values = ["sum", "wide", "kept"].map(|name| session.evaluate(name).unwrap().to_string());
    assert_eq!(values, ["496", "{17870283321406128128, 7}", "{-2130303778816, 0}"]);
}
