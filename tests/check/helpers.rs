//! The helpers for users' own suites.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kernlet::testing::*;
use kernlet::{BackendKind, Features, Fixed, Options, TensorOptions, f16};

use crate::harness::{assert_says, options};

#[track_caller]
fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    let panic = catch_unwind(AssertUnwindSafe(work)).err().expect("it must panic");
    panic
        .downcast_ref::<String>()
        .cloned()
        .unwrap_or_else(|| panic.downcast_ref::<&str>().unwrap().to_string())
}

fn software() -> Backends {
    Backends::only(&[BackendKind::Soft, BackendKind::Fixed]).options(options(BackendKind::Soft))
}

#[test]
fn a_test_runs_on_every_backend_and_names_those_that_fail() {
    let mut seen = Vec::new();
    let ran = Backends::all().options(options(BackendKind::Soft)).run(|device| {
        seen.push(device.kind());
        Ok(())
    });
    assert_eq!(ran, BackendKind::ALL.iter().copied().filter(|&kind| is_present(kind)).collect::<Vec<_>>());
    assert_eq!(seen, ran);
    let failure = panic_of(|| {
        software().run(|device| match device.kind() {
            BackendKind::Soft => panic!("wrong sum"),
            _ => device.compile("fn").map(drop),
        })
    });
    assert_says(failure, &["on soft: wrong sum", "on fixed: expected"]);
    assert_says(panic_of(|| Backends::only(&[]).run(|_| Ok(()))), &["no backend"]);
}

/// Runs itself again with no Vulkan driver.
#[test]
fn a_missing_backend_is_skipped_unless_it_is_required() {
    let both = || Backends::only(&[BackendKind::Vulkan, BackendKind::Soft]).options(Options::default());
    match std::env::var("MISSING_BACKEND").as_deref() {
        Ok("skipped") => {
            assert_eq!(both().run(|_| Ok(())), [BackendKind::Soft]);
            assert_says(panic_of(|| both().require(BackendKind::Vulkan).run(|_| Ok(()))), &["on vulkan: "]);
        }
        Ok(_) => assert_says(panic_of(|| both().run(|_| Ok(()))), &["vulkan is required, but"]),
        Err(_) => {
            for (case, required, words) in [("skipped", "gles", "SKIPPED"), ("required", "gles, vulkan", "")]
            {
                let mut command = std::process::Command::new(std::env::current_exe().unwrap());
                command
                    .arg("a_missing_backend")
                    .envs([("MISSING_BACKEND", case), ("KERNLET_REQUIRE", required)]);
                let output = command
                    .envs(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, "none.json")))
                    .output();
                let output = output.unwrap();
                assert_says(String::from_utf8_lossy(&output.stdout), &["1 passed"]);
                assert_says(String::from_utf8_lossy(&output.stderr), &[words]);
            }
        }
    }
}

#[test]
fn a_mismatch_says_where_and_by_how_much() {
    let (actual, expected) = ([1.0f32, 2.1, 3.0, 4.0, 5.5, 6.0], [1.0f64, 2.0, 3.0, 4.0, 5.0, 6.001]);
    let mismatch = compare(&actual, &expected, &[2, 3], Tolerance::absolute(0.01)).unwrap_err();
    assert_eq!((mismatch.count, &mismatch.worst[..], mismatch.distance), (2, &[1, 1][..], 0.5));
    let words = [
        "2 of 6 elements",
        "at [0, 1]: 2.1, but 2.0 is expected; off by 1.000e-1",
        "the worst is at [1, 1]: 5.5",
    ];
    assert_says(mismatch, &words);
    assert!(compare(&actual, &expected, &[6], Tolerance::relative(0.1)).is_ok());
    assert!(compare(&actual, &expected, &[6], Tolerance::relative(0.09)).is_err());
    assert_says(
        compare(&actual, &expected[..5], &[6], Tolerance::EXACT).unwrap_err(),
        &["6 elements", "5 are expected"],
    );

    let close = |a: f32, b: f32| compare(&[a], &[b], &[], Tolerance::new(1e9, 1e9)).is_ok();
    assert!(close(f32::NAN, f32::NAN) && close(f32::INFINITY, f32::INFINITY));
    assert!(!close(f32::NAN, 0.0) && !close(0.0, f32::NAN) && !close(1.0, f32::INFINITY));
    assert!(compare(&[u64::MAX], &[u64::MAX - 1], &[1], Tolerance::EXACT).is_err());
    assert!(compare(&[Fixed::<16>::from_f64(-1.5)], &[f16::from_f32(-1.5)], &[1], Tolerance::EXACT).is_ok());
    assert!(compare(&[-1i8], &[255u8], &[1], Tolerance::EXACT).is_err());

    let device = kernlet::open_with(&options(BackendKind::Soft)).unwrap();
    let tensor = device.tensor_from(&actual).unwrap().reshape([3, 2]).unwrap();
    assert_close(&device, tensor, &actual, Tolerance::EXACT);
    assert_says(
        panic_of(|| assert_close(&device, tensor, &expected, Tolerance::EXACT)),
        &["on Software", "[2, 0]: 5.5"],
    );
    assert_eq!(format_tensor(&device, tensor).unwrap(), "[[1.  2.1]\n [3.  4. ]\n [5.5 6. ]]");
}

/// The texts are what NumPy prints.
#[test]
fn arrays_print_as_in_numpy() {
    fn text<T: kernlet::Element>(data: impl IntoIterator<Item = T>, shape: &[usize]) -> String {
        format_array(&data.into_iter().collect::<Vec<_>>(), shape).unwrap()
    }
    let all = [
        text(-2i32..10, &[2, 2, 3]),
        text(0u16..2000, &[40, 50]),
        text(0u8..30, &[30]),
        text([0.1f32, -20.25, f32::NAN, f32::NEG_INFINITY], &[4]),
        text([1e-5f32, 1.5, 0.0, -123.456], &[2, 2]),
        text([1.0 / 3.0, 2.0, 0.1 + 0.2], &[3]),
        text([1e100, 1.0], &[2]),
        text([0.1, 3.3].map(f16::from_f32), &[2]),
        text((0..24).map(|n| n as f32 / 7.0), &[2, 12]),
        text([2e6f32, 3e6], &[2]),
        text([2.5f32], &[]),
        text([0i32; 0], &[0, 3]),
    ];
    assert_eq!(all.join("\n--\n") + "\n", include_str!("numpy.txt"));
    assert!(format_array(&[1, 2], &[3]).is_err());
}

#[test]
fn tensors_that_are_still_alive_are_named() {
    let device = kernlet::open_with(&options(BackendKind::Soft)).unwrap();
    let make = |label| device.tensor_with::<f32>([16], &TensorOptions::labelled(label)).unwrap();
    make("older");
    let guard = LeakGuard::new(&device);
    device.compile("@compute @workgroup_size(1) fn main() {}").unwrap();
    device.free(make("freed")).unwrap();
    assert!(guard.leaks().is_empty(), "{guard:?}");
    make("weights");
    assert_eq!(panic_of(|| drop(guard)), "tensors are still alive:\n  `weights`, of 64 bytes");

    software().deny_leaks().run(|device| Ok(device.free(device.tensor::<u8>([3])?)?));
    let leaky = || software().deny_leaks().run(|device| Ok(device.tensor::<u8>([3]).map(drop)?));
    assert_says(panic_of(leaky), &["on fixed: tensors are still alive", "no label"]);
}

#[test]
fn nested_spans_export_as_trace_events() {
    Backends::all().options(options(BackendKind::Soft)).run(|device| {
        if !device.features().contains(Features::TIMESTAMPS) {
            kernlet::testing::skip(&format!("timestamps on {}", device.kind()), "the device has none");
            return Ok(());
        }
        let (x, timeline) = (device.tensor::<u32>([1 << 16])?, Timeline::new(device, 3)?);
        timeline
            .span("frame \"1\"\n", || (0..2).try_for_each(|n| timeline.span("fill", || device.fill(x, n))))?;
        assert!(timeline.span("too many", || device.fill(x, 9)).is_err());
        let spans = timeline.spans()?;
        let end = |n: usize| spans[n].start + spans[n].duration;
        assert!(
            spans[0].start <= spans[1].start && end(1) <= spans[2].start && end(2) <= end(0),
            "{spans:?}"
        );
        let json: serde_json::Value = serde_json::from_str(&timeline.to_perfetto()?).unwrap();
        let events = json["traceEvents"].as_array().unwrap();
        assert_eq!((events.len(), events[0]["args"]["name"].as_str()), (4, Some(device.name())));
        for (event, span) in events[1..].iter().zip(&spans) {
            assert_eq!((event["ph"].as_str(), event["name"].as_str()), (Some("X"), Some(&*span.name)));
            let nanos = ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1e3).round() as u128);
            assert_eq!(nanos, [span.start.as_nanos(), span.duration.as_nanos()]);
        }
        Ok(())
    });
}
