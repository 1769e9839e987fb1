//! The checker's reports, field by field. `cargo-semver-checks` passes over these types, since the crate that
//! defines them hides them and only the facade offers them.
#![allow(dead_code, reason = "that it compiles is the check")]

use std::fmt::{Debug, Display};

use kernlet::check::{AccessKind, Conflict, Finding, Invocation, LineRange, Problem, Report, Severity, Site};

fn plain(_: &(impl Clone + Debug + PartialEq + Send + Sync)) {}

fn printed(value: &(impl Clone + Debug + Display + PartialEq + Send + Sync)) {
    plain(value);
}

fn report(report: Report) -> (bool, bool, Option<u8>, String, Vec<Finding>, Vec<LineRange>) {
    printed(&Report::default());
    (
        report.passed(),
        report.is_clean(),
        report.fraction_bits(),
        report.to_json(),
        report.findings,
        report.ranges,
    )
}

fn range(range: LineRange) -> (String, Site, f32, f32, Option<u8>) {
    plain(&range);
    (range.kernel, range.site, range.low, range.high, range.fraction_bits)
}

fn finding(finding: Finding) -> (String, Severity, Problem, String, Option<String>, Invocation, Site, u64) {
    printed(&finding);
    let message = finding.message();
    let Finding { severity, problem, kernel, variable, invocation, site, count, .. } = finding;
    (message, severity, problem, kernel, variable, invocation, site, count)
}

fn problem(problem: Problem) -> &'static str {
    plain(&problem);
    match &problem {
        Problem::Race { accesses, same_value, .. } => {
            let _: (&[Conflict; 2], &bool) = (accesses, same_value);
        }
        Problem::OutOfBounds { index, length, .. } => {
            let _: [&u32; 2] = [index, length];
        }
        Problem::DivergentBarrier { absent, .. } => {
            let _: &Invocation = absent;
        }
        Problem::Uninitialised { element, used, .. } => {
            let _: (&String, &Site) = (element, used);
        }
        Problem::NotFinite { operation, operands, nan, .. } => {
            let _: (&String, &Vec<f32>, &bool) = (operation, operands, nan);
        }
        Problem::Saturation { value, fraction_bits, .. }
        | Problem::Underflow { value, fraction_bits, .. } => {
            let _: (&f32, &u8) = (value, fraction_bits);
        }
        _ => plain(&[Problem::DivisionByZero, Problem::NoDebugData]),
    }
    problem.kind()
}

fn conflict(conflict: Conflict) -> (AccessKind, String, Invocation, Site) {
    plain(&conflict);
    plain(&[AccessKind::Read, AccessKind::Write, AccessKind::AtomicRead, AccessKind::AtomicWrite]);
    (conflict.kind, conflict.element, conflict.invocation, conflict.site)
}

fn severity() {
    printed(&Severity::Error.min(Severity::Warning));
}

fn invocation(invocation: Invocation) -> [[u32; 3]; 3] {
    printed(&Invocation::default());
    [invocation.global, invocation.local, invocation.workgroup]
}

fn site(site: Site) -> (u32, Option<u32>, [Option<String>; 3]) {
    printed(&Site::default());
    (site.position, site.line, [site.file, site.text, site.spirv])
}
