//! `kernlet selftest`: looks for known driver faults, and prints a report in Markdown for a bug tracker.

mod checks;

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use kernlet::{BackendKind, Device, Options};

use self::checks::{CHECKS, Check};
use crate::device::DeviceArgs;
use crate::output;
use crate::timeout::Timeout;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    device: DeviceArgs,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let options = args.device.options(1 << 20)?;
    let device = kernlet::open_with(&options)?;
    // A fault may take the process down, so each part is printed as soon as it is known.
    output::print(describe(&device)?.as_bytes())?;
    drop(device);
    let Tally { failed, warned } =
        report(CHECKS, &options, args.device.timeout(), |row| output::print(row.as_bytes()))?;
    ensure!(failed == 0, "{failed} of {} checks failed", CHECKS.len());
    let verdict = match warned {
        0 => format!("\nAll {} checks passed.\n", CHECKS.len()),
        _ => format!("\n{} checks passed, and {warned} gave a warning: see above.\n", CHECKS.len() - warned),
    };
    output::print(verdict.as_bytes())
}

/// A known limit of a driver, which most kernels never meet. It is reported, and leaves the status at 0.
#[derive(Debug)]
struct Warning(&'static str);

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Warning {}

/// How many checks did not pass.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    failed: usize,
    warned: usize,
}

/// What a maintainer would ask first. It names no user, host or path.
fn describe(device: &Device) -> Result<String> {
    let mut text = format!("## Kernlet {} self-test\n\n", env!("CARGO_PKG_VERSION"));
    writeln!(text, "- System: {}", system())?;
    writeln!(text, "- Device: {}, on the `{}` backend", device.name(), device.kind())?;
    let adapters = kernlet::adapters(device.kind()).unwrap_or_default();
    // Two drivers for one GPU may give it one name.
    for adapter in adapters.iter().filter(|adapter| adapter.name == device.name()) {
        writeln!(text, "- Driver: {} ({})", adapter.driver, adapter.kind)?;
    }
    for (backend, why) in device.passed_over() {
        writeln!(text, "- Passed over `{backend}`: {why}")?;
    }
    if matches!(device.kind(), BackendKind::Soft | BackendKind::Fixed) {
        writeln!(text, "- No GPU driver is tested: name one with `--backend vulkan` or `--backend gles`")?;
    }
    writeln!(text, "- Features: `{}`", device.features())?;
    writeln!(text, "- Limits: `{:?}`", device.limits())?;
    writeln!(text, "- Tensors are aligned to {} bytes", device.alignment())?;
    Ok(text + "\n| Check | Result |\n|---|---|\n")
}

/// The processor and the system, with the kernel's release and the board's model where Linux gives them.
fn system() -> String {
    let mut parts = vec![format!("{} {}", std::env::consts::ARCH, std::env::consts::OS)];
    for path in ["/proc/sys/kernel/osrelease", "/proc/device-tree/model"] {
        parts.extend(std::fs::read_to_string(path).map(|text| text.trim_matches(['\0', '\n']).to_owned()));
    }
    parts.join(", ")
}

/// Runs each check on a device of its own, since one may lose it.
fn report(
    checks: &[Check],
    options: &Options,
    timeout: Timeout,
    mut print: impl FnMut(&str) -> Result<()>,
) -> Result<Tally> {
    let mut tally = Tally::default();
    for Check { name, run } in checks {
        print(&format!("| {name} | "))?;
        let check = |device: Device| timeout.on(&device).limit(|| run(&device));
        match kernlet::open_with(options).map_err(Into::into).and_then(check) {
            Ok(()) => print("pass |\n")?,
            Err(warning) if warning.is::<Warning>() => {
                tally.warned += 1;
                print(&format!("**WARNING**: {warning} |\n"))?;
            }
            Err(error) => {
                tally.failed += 1;
                print(&format!(
                    "**FAIL**: {} |\n",
                    format!("{error:#}").replace('|', "\\|").replace('\n', " ")
                ))?;
            }
        }
    }
    Ok(tally)
}

/// Fails with the first element that differs.
fn expect<T: PartialEq + std::fmt::Debug>(what: &str, found: &[T], right: &[T]) -> Result<()> {
    match found.iter().zip(right).enumerate().find(|(_, (found, right))| found != right) {
        Some((at, (found, right))) => bail!("element {at} of {what} is {found:?}, not {right:?}"),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_value_is_one_row_of_the_report_and_later_checks_still_run() {
        let wrong = Check { name: "Wrong", run: |_| expect("a|b", &[1, 2, 3], &[1, 5, 3]) };
        let (mut options, mut text) = (Options::default(), String::new());
        (options.backend, options.pool) = (Some(BackendKind::Soft), 1 << 20);
        let tally =
            report(&[wrong, CHECKS[0]], &options, Timeout::default(), |part| Ok(text.write_str(part)?))
                .unwrap();
        assert_eq!(tally, Tally { failed: 1, warned: 0 });
        assert!(text.starts_with("| Wrong | **FAIL**: element 1 of a\\|b is 2, not 5 |\n"), "{text}");
        assert!(text.ends_with(" | pass |\n"), "{text}");
    }
}
