//! Breakpoints, steps, watches, values and traces.

use std::io::{Read, Seek};

use kernlet::check::Checker;
use kernlet::compiler::Source;
use kernlet::debug::{Debugger, Event, Session, Step, Target, Trace};
use kernlet::{BackendKind, DeviceError, Grid};
use serde_json::{Value as Json, json};

use crate::harness::*;

fn debug_on(kind: BackendKind, source: &Source<'_>, test: impl FnOnce(&mut Session<'_>)) {
    let mut debugger = Debugger::open_with(&options(kind)).unwrap();
    let (kernel, args) = (debugger.compile_with(source, &Default::default()).unwrap(), arguments(&debugger));
    test(&mut debugger.start(kernel, args, Grid::groups(2)).unwrap());
}

fn debug(source: &Source<'_>, test: impl FnOnce(&mut Session<'_>)) {
    debug_on(BackendKind::Soft, source, test);
}

/// The value of each expression, or why it has none.
fn show<const N: usize>(session: &Session<'_>, expressions: [&str; N]) -> [String; N] {
    expressions
        .map(|text| session.evaluate(text).map_or_else(|error| error.to_string(), |value| value.to_string()))
}

fn line(session: &Session<'_>) -> u32 {
    session.site().unwrap().line.unwrap()
}

fn run_to(session: &mut Session<'_>, line: u32, condition: &str) {
    let (number, _) = session.break_at(Target::Line(line), Some(condition)).unwrap();
    assert_eq!(session.resume(), Event::Breakpoint(number));
    session.delete(number).unwrap();
}

#[test]
fn values_of_every_type_print_under_their_names_in_both_arithmetics() {
    let globals = "struct P { at: vec2f, charge: i32, on: bool } var<private> seen: u32;";
    let body = "let half = x[i] / 2; let moved = x[i]; let small = f16(half); seen = l + 1;
        var p = P(vec2(half, -1), -i32(i), i > 3); var list: array<P, 2>; list[g] = p;
        let m = mat2x2f(1, 2, half, 4); tile[l] = half; workgroupBarrier();
        y[i] = moved;";
    for kind in [BackendKind::Soft, BackendKind::Fixed] {
        debug_on(kind, &wgsl_with(globals, body), |session| {
            run_to(session, 5, "half > 18 && id.x % 2 == 1");
            assert_eq!(session.invocation().global, [37, 0, 0]);
            let values = show(session, ["half", "moved", "small", "seen", "id", "m", "list[0].on"]);
            assert_eq!(
                values,
                ["18.5", "37.0", "18.5", "6", "{37, 0, 0}", "{{1.0, 2.0}, {18.5, 4.0}}", "false"]
            );
            assert_eq!(show(session, ["p", "list[g]"]), ["{at = {18.5, -1.0}, charge = -37, on = true}"; 2]);
            let memory = show(session, ["tile[l + 1]", "x[61]@3", "y", "$workgroup.x"]);
            assert_eq!(memory, ["19.0", "{61.0, 62.0, 63.0}", &format!("{}", session.tensors()[1].1), "1"]);
            assert_says(&memory[2], &["30.0, 31.0, 0.0 <repeats 32 times>}"]);
            assert_eq!(session.workgroup_memory()[0].0, "tile");
            assert!(
                session.locals().iter().any(|(name, value)| name == "half" && value.to_string() == "18.5")
            );
            session.select(Some([40, 0, 0])).unwrap();
            assert_eq!(show(session, ["half"]), ["20.0"]);
        });
    }
}

#[test]
fn expressions_have_wgsls_precedence_and_clear_errors() {
    debug(&wgsl("y[i] = x[i];"), |session| {
        run_to(session, 2, "i == 7");
        let values = show(
            session,
            ["1 + 2 * i - -1", "i / 2 == 3 && !(l & 8u)", "1 << 4 | 0x1", "x[i] % 4 * 1e-1f > 0.25", "i%4"],
        );
        assert_eq!(values, ["16", "true", "17", "true", "3"]);
        let errors = [
            ("nothing", "no variable `nothing`"),
            ("x[64]", "index 64 is out of bounds for length 64"),
            ("x[60]@5", "index 64 is out"),
            ("id.w", "no member `w`"),
            ("i[0]", "only arrays"),
            ("i / 0", "7 / 0 has no value"),
            ("id + 1", "operators take scalars"),
            ("(i", "`)` is missing"),
            ("i i", "out of place"),
            ("é +", "ends too soon"),
            ("1.2.3", "not a number"),
            (&"(".repeat(5000), "too long"),
        ];
        errors
            .into_iter()
            .for_each(|(text, words)| assert_says(session.evaluate(text).unwrap_err(), &[words]));
        assert_says(
            session.break_at(Target::Line(2), Some("typo > 1")).unwrap_err(),
            &["no variable `typo`"],
        );
        assert_says(session.break_at(Target::Line(99), None).unwrap_err(), &["no code at or after line 99"]);
        assert_says(session.select(Some([64, 0, 0])).unwrap_err(), &["outside the grid of [64, 1, 1]"]);
    });
}

const CALLS: (&str, &str) = (
    "fn twice(v: f32) -> f32 {
        let doubled = v * 2;
        return doubled;
    }",
    "var sum = twice(x[i]);
    for (var k = 0u; k < 2; k++) {
        if l == 1 {
            sum += twice(1.5);
        }
    }
    y[i] = sum;",
);

#[test]
fn steps_follow_one_invocation_through_its_own_branches() {
    for (id, step, expected) in [
        (33, Step::Over, &[1, 2, 3, 4, 5, 3, 4, 5, 3, 8][..]),
        (0, Step::Over, &[1, 2, 3, 4, 3, 4, 3, 8]),
        (0, Step::Into, &[1, 2, 16, 17, 2, 3, 4, 3, 4, 3, 8]),
    ] {
        debug(&wgsl_with(CALLS.0, CALLS.1), |session| {
            session.select(Some([id, 0, 0])).unwrap();
            let mut lines = Vec::new();
            while session.step(step) == Event::Stepped {
                lines.push(line(session));
            }
            // A loop's line is met twice in a row: for its increment, and for its test.
            lines.dedup();
            assert_eq!(lines, expected);
            assert_eq!(show(session, ["y[33]"]), ["72.0"]);
        });
    }
}

#[test]
fn a_breakpoint_in_a_function_stops_in_every_call_with_its_own_values() {
    debug(&wgsl_with(CALLS.0, CALLS.1), |session| {
        session.select(Some([1, 0, 0])).unwrap();
        let (number, site) = session.break_at(Target::Function("twice"), None).unwrap();
        assert_eq!(site.line, Some(16));
        for argument in ["1.0", "1.5", "1.5"] {
            assert_eq!(session.resume(), Event::Breakpoint(number));
            let hidden = ["`doubled` is not in scope here", "`sum` is not in scope here"];
            assert_eq!(show(session, ["v", "doubled", "sum"]), [argument, hidden[0], hidden[1]]);
        }
        assert_eq!(
            (session.step(Step::Out), line(session), session.function().unwrap()),
            (Event::Stepped, 5, "main".into())
        );
        assert_eq!(show(session, ["sum", "k"]), ["5.0", "1"]);
        assert_eq!([session.resume(), session.resume()], [Event::Ended, Event::Ended]);
    });
}

#[test]
fn a_name_means_its_innermost_declaration() {
    let body = "let v = x[i];
        if l == 3 { let v = x[i] + 100;
            y[i] = v; }
        for (var k = 5u; k < 6; k++) {
            y[i] += v; }
        for (var k = 8u; k < 9; k++) {
            y[i] += 1; }";
    debug(&wgsl(body), |session| {
        for (line, expected) in [(4, "103.0"), (6, "3.0")] {
            run_to(session, line, "i == 3");
            assert_eq!(show(session, ["v"]), [expected]);
        }
        assert_eq!(show(session, ["k"]), ["5"]);
        run_to(session, 8, "i == 3");
        assert_eq!(show(session, ["k"]), ["8"]);
    });
}

#[test]
fn a_watch_stops_on_each_change_and_names_the_writer() {
    let changes = |session: &mut Session<'_>| {
        let change = |event| match event {
            Event::Watch { old, new, .. } => {
                Some(format!("{} {new}", old.map_or("-".into(), |old| old.to_string())))
            }
            _ => None,
        };
        let next = || {
            Some(format!(
                "{} {} {}",
                change(session.resume())?,
                line(session),
                session.invocation().global[0]
            ))
        };
        std::iter::from_fn(next).collect::<Vec<_>>()
    };
    debug(&wgsl_with(CALLS.0, CALLS.1), |session| {
        session.select(Some([33, 0, 0])).unwrap();
        session.watch("sum").unwrap();
        assert_eq!(changes(session), ["0.0 66.0 2 33", "66.0 69.0 5 33", "69.0 72.0 5 33"]);
    });
    debug(&wgsl("tile[31 - l] = x[i];\n workgroupBarrier();\n y[i ^ 1] = tile[l];"), |session| {
        session.watch("y[40]").unwrap();
        session.watch("tile[2]").unwrap();
        assert_eq!(changes(session), ["0.0 29.0 2 29", "0.0 54.0 4 41"]);
    });
}

#[test]
fn spirv_is_debugged_by_line_or_else_by_instruction() {
    let body = "int total = -int(i);\n total *= 3;\n y[i] = float(total);";
    let Some(source) = glsl(body) else { return };
    debug(&source, |session| {
        run_to(session, 14, "gl_GlobalInvocationID.x == 5");
        assert_eq!(show(session, ["total", "i", "y[0]"]), ["-15", "5", "0.0"]);
    });
    debug(&glsl_with("", body, &[]).unwrap(), |session| {
        assert_says(session.break_at(Target::Line(1), None).unwrap_err(), &["no line information"]);
        while !session.site().and_then(|site| site.spirv).is_some_and(|text| text.contains("OpIMul")) {
            assert_eq!(session.step(Step::Into), Event::Stepped);
        }
        let site = session.site().unwrap();
        let id = site.spirv.unwrap()[1..].split(' ').next().unwrap().parse().unwrap();
        assert_eq!(session.break_at(Target::Spirv(id), Some("false")).unwrap().1.position, site.position);
        let (number, _) =
            session.break_at(Target::Instruction(site.position + 1), Some("$global.x == 9")).unwrap();
        assert_eq!((session.resume(), session.invocation().global[0]), (Event::Breakpoint(number), 9));
    });
}

#[test]
fn a_session_ends_in_results_a_failure_or_a_cancellation() {
    let mut debugger = Debugger::open_with(&options(BackendKind::Soft)).unwrap();
    let y = debugger.tensor::<f32>([32]).unwrap();
    let compile = |body| debugger.compile_with(&wgsl(body), &Default::default()).unwrap();
    let (sound, divergent) = (compile("y[i] += 1;"), compile("y[i] = 1;\n if l > 4 { workgroupBarrier(); }"));
    let mut session = debugger.start(sound, y, Grid::groups(1)).unwrap();
    let (number, _) = session.break_at(Target::Line(2), None).unwrap();
    session.finish().unwrap();
    debugger.run(sound, y, Grid::groups(1)).unwrap();
    assert_eq!(debugger.to_vec(y).unwrap(), [2.0; 32]);

    assert_eq!(debugger.start(sound, y, Grid::groups(1)).unwrap().resume(), Event::Breakpoint(number));
    assert_eq!(debugger.to_vec(y), Err(DeviceError::Poisoned));
    debugger.fill(y, 0.0).unwrap();
    assert_says(debugger.start(sound, y, Grid::groups(0)).unwrap_err(), &["no workgroup"]);

    let mut session = debugger.start(divergent, y, Grid::groups(1)).unwrap();
    assert_eq!(
        (session.resume(), line(&session), session.invocation().global[0]),
        (Event::DivergentBarrier, 3, 5)
    );
    assert!(matches!(session.resume(), Event::Failed(DeviceError::DivergentBarrier { line: 3, .. })));
    assert_eq!(show(&session, ["y[3]"]), ["1.0"]);
    assert!(session.finish().is_err());
}

#[test]
fn a_trace_has_each_step_of_the_chosen_invocations() {
    for kind in [BackendKind::Soft, BackendKind::Fixed] {
        let (device, mut file) = (Checker::open_with(&options(kind)).unwrap(), tempfile::tempfile().unwrap());
        let source = wgsl("let v = x[i] * -0.5;\n if l == 3 { y[i] = v; }\n let below = i32(l) - 9;");
        let trace =
            Trace::start(&device, file.try_clone().unwrap(), &[[35, 0, 0], [4, 0, 0], [99, 0, 0]]).unwrap();
        let kernel = device.compile_with(&source, &Default::default()).unwrap();
        device.run(kernel, arguments(&device), Grid::groups(2)).unwrap();
        device.assert_clean();
        trace.finish().unwrap();
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        let steps: Vec<Json> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let of = |id: u32| -> Vec<_> {
            let own =
                steps.iter().filter(|step| step["invocation"][0] == id && step["line"].as_u64() > Some(1));
            own.map(|step| json!([step["line"], step["operation"], step["variable"], step["result"]]))
                .collect()
        };
        let expected = [
            json!([2, "Load", "x[35]", 35.0]),
            json!([2, "FMul", null, -17.5]),
            json!([2, "Move", "v", -17.5]),
            json!([3, "Eq", null, true]),
            json!([3, "Store", "y[35]", -17.5]),
            json!([4, "Move", "below", -6]),
        ];
        assert_eq!(
            of(35).into_iter().filter(|step| expected.contains(step)).collect::<Vec<_>>(),
            expected,
            "{text}"
        );
        assert!(
            of(4).contains(&json!([3, "Branch", null, true])) && !of(4).iter().any(|step| step[1] == "Store")
        );
        assert!(steps.iter().all(|step| [4, 35].contains(&step["invocation"][0].as_u64().unwrap())));
    }
}

#[test]
fn a_trace_that_cannot_be_written_says_so_and_spoils_nothing() {
    let device = Checker::open_with(&options(BackendKind::Soft)).unwrap();
    let trace = Trace::start(&device, std::io::Cursor::new([0; 100]), &[]).unwrap();
    let kernel = device.compile_with(&wgsl("y[i] = x[i];"), &Default::default()).unwrap();
    device.run(kernel, arguments(&device), Grid::groups(2)).unwrap();
    device.assert_clean();
    assert_eq!(trace.finish().unwrap_err().kind(), std::io::ErrorKind::WriteZero);
}
