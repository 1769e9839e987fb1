//! NaNs, infinities, division by zero, and what fixed point loses.

use kernlet::BackendKind::Fixed;
use kernlet::Grid;
use kernlet::check::{Checker, Problem};

use crate::harness::*;

#[test]
fn only_the_first_nan_or_infinity_is_reported() {
    let reports =
        both("var v = 1.0 / (x[i] - 5.0); // a\n y[i] = v * 2.0 - v; // b", &["warning not_finite v a"]);
    for report in reports {
        assert_says(&report, &["FDiv(1.0, 0.0) makes infinity for `v`", "invocation (5, 0, 0)"]);
        assert!(report.passed() && !report.is_clean());
    }
    let root = both("y[i] = sqrt(x[i] - 3.0); // a", &["warning not_finite y a"]);
    assert_says(&root[0], &["Sqrt(-3.0) makes NaN", "3 times in all"]);
    both("y[i] = exp(x[i] * 2.0); // a", &["warning not_finite y a"]);
    expect(&wgsl("y[i] = f32(f16(x[i]) * 2000h); // a"), &["warning not_finite y a"]);
    both("if (i > 0) { y[i] = log(x[i]) / x[i]; }", &[]);
}

#[test]
fn integer_division_by_zero_is_a_warning() {
    for operator in ["/", "%"] {
        let reports =
            both(&format!("y[i] = f32(7u {operator} (l ^ 9u)); // a"), &["warning division_by_zero y a"]);
        assert!(reports.iter().all(|r| (r.findings[0].invocation.global[0], r.findings[0].count) == (9, 2)));
    }
    both("if (l != 0) { y[i] = f32(7u / l); }", &[]);
}

#[test]
fn saturation_fails_and_the_suggested_split_fits() {
    let body =
        "var v = 0.0; for (var k = 0u; k < 64; k++) {\n v += x[k] * x[i]; // a\n }\n y[i] = v / 1000.0; // b";
    for report in both_on(Fixed, body, &["error saturation v a"]) {
        // The true sum is 63 × 2016, though the kernel's stops at 32,768.
        let ranges: Vec<_> = report.ranges.iter().map(|r| (r.low, r.high, r.fraction_bits)).collect();
        assert_eq!(ranges, [(0.0, 127_008.0, Some(14)), (0.0, 127.008, Some(24))]);
        assert_says(&report, &["does not fit Q16.16", "every line fits Q18.14", "1 error"]);
    }
    for (bits, passes) in [(14, true), (15, false)] {
        let mut options = options(Fixed);
        options.fraction_bits = bits;
        let device = Checker::open_with(&options).unwrap();
        let kernel = device.compile_with(&wgsl(body), &Default::default()).unwrap();
        device.run(kernel, arguments(&device), Grid::groups(2)).unwrap();
        assert_eq!(device.report().unwrap().passed(), passes);
    }
    both(body, &[]);
}

#[test]
fn constants_conversions_and_loads_saturate_too() {
    assert_says(
        &both_on(Fixed, "y[i] = x[i] / 100000.0; // a", &["error saturation y a"])[0],
        &["100000.0 does not"],
    );
    both_on(Fixed, "y[i] = f32(i * 1000) * 0.5; // a", &["error saturation y a"]);
    let huge = both_on(Fixed, "y[i] = exp(x[i]); // a", &["error saturation y a"]);
    assert_eq!(huge[0].fraction_bits(), None);

    let device = Checker::open_with(&options(Fixed)).unwrap();
    let (x, y) = (device.tensor_from(&[1e6f32; 32]).unwrap(), device.tensor::<f32>([32]).unwrap());
    for (body, expected) in [("y[i] = x[i];", &[][..]), ("y[i] = x[i] - 5; // a", &["error saturation x a"])]
    {
        let kernel = device.compile_with(&wgsl(body), &Default::default()).unwrap();
        device.run(kernel, (x, y), Grid::groups(1)).unwrap();
        assert_eq!(outline(&device.report().unwrap()), expected);
    }
}

#[test]
fn a_saturated_value_that_is_dropped_does_no_harm() {
    both_on(Fixed, "var v = -1e30; for (var k = 0u; k < 4; k++) { v = max(v, x[k]); } y[i] = v + 1.0;", &[]);
    both_on(Fixed, "y[i] = min(exp(x[i]), 100.0); if (x[i] * 1000.0 > 5.0) { y[i] = 1.0; }", &[]);
    expect_on(Fixed, &wgsl("y[i] = select(0, 1 / x[i], i > 0);"), &[]);
    let shared = "tile[l] = x[i] * 1000.0; // a\n workgroupBarrier(); y[i] = tile[31 - l];";
    assert_says(
        &both_on(Fixed, shared, &["error saturation tile a"])[0],
        &["33000.0", "invocation (33, 0, 0)"],
    );
}

#[test]
fn underflow_and_undefined_results_are_warnings() {
    let report =
        &both_on(Fixed, "var v = x[i] / 1024.0;\n y[i] = v * v; // a", &["warning underflow y a"])[0];
    assert!(
        matches!(report.findings[0].problem, Problem::Underflow { value, .. } if value == 2f32.powi(-20))
    );
    assert_says(report, &["every line fits Q8.24"]);
    both_on(Fixed, "y[i] = x[i] + 1e-9; // a", &["warning underflow y a"]);
    both_on(Fixed, "y[i] = sqrt(x[i] - 1.0); // a", &["warning not_finite y a"]);
    both_on(Fixed, "y[i] = x[i] * 0.0 + (x[i] - x[i]) * sin(x[0]);", &[]);
}
