//! `kernlet bench`: times a few ops on each backend, and says whether the GPU or the CPU is faster here.

mod workloads;

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use kernlet::testing::Mismatch;
use kernlet::{AdapterKind, BackendKind, Options};
use serde_json::{Value, json};

use self::workloads::{Measured, POOL, WORKLOADS};
use crate::device::DeviceArgs;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// About how long to time each op on each backend
    #[arg(long, value_name = "MS", default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    millis: u16,
    #[command(flatten)]
    device: DeviceArgs,
}

struct Row {
    backend: BackendKind,
    device: String,
    /// A GPU driver that runs on the CPU is not one.
    is_gpu: bool,
    measured: Vec<Measured>,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let mut options = args.device.options(POOL)?;
    let named = options.backend.filter(|&backend| backend != BackendKind::Auto);
    let present = |backend: &BackendKind| kernlet::adapters(*backend).is_ok_and(|found| !found.is_empty());
    let backends: Vec<_> =
        named.map_or_else(|| BackendKind::ALL.iter().copied().filter(present).collect(), |one| vec![one]);
    let bar = ProgressBar::new((backends.len() * WORKLOADS.len()) as u64);
    bar.set_style(ProgressStyle::with_template("{bar:30} {msg}")?);
    let (mut rows, mut wrong) = (Vec::new(), 0);
    for backend in backends {
        options.backend = Some(backend);
        match measure(&options, args, &bar).with_context(|| format!("on {backend}")) {
            Ok(row) => rows.push(row),
            Err(error) if named.is_none() && error.is::<Mismatch>() => {
                bar.suspend(|| crate::say("error", format_args!("{error:#}")));
                wrong += 1;
            }
            Err(error) if named.is_none() => bar.suspend(|| crate::warn(format_args!("{error:#}"))),
            Err(error) => return Err(error),
        }
    }
    bar.finish_and_clear();
    ensure!(!rows.is_empty(), "no backend could be measured");
    output::print(if args.json { format!("{:#}\n", as_json(&rows)) } else { as_text(&rows)? }.as_bytes())?;
    ensure!(wrong == 0, "{wrong} of the backends gave wrong results");
    Ok(())
}

fn measure(options: &Options, args: &Args, bar: &ProgressBar) -> Result<Row> {
    let device = kernlet::open_with(options)?;
    let (backend, name) = (device.kind(), device.name());
    let is_gpu = kernlet::adapters(backend)?
        .iter()
        .any(|found| found.name == name && found.kind != AdapterKind::Software);
    let mut measured = Vec::new();
    for workload in WORKLOADS {
        bar.set_message(format!("{} on {backend}", workload.name));
        let seconds = f64::from(args.millis) / 1e3;
        measured.push(workload.measure(&device, seconds, args.device.timeout()).context(workload.name)?);
        bar.inc(1);
    }
    Ok(Row { backend, device: name.into(), is_gpu, measured })
}

/// The best GPU's rate at a workload over that of the software backend, if both were measured.
fn speedup(rows: &[Row], workload: usize) -> Option<f64> {
    let gpu = rows.iter().filter(|row| row.is_gpu).map(|row| row.measured[workload].rate).reduce(f64::max)?;
    Some(gpu / rows.iter().find(|row| row.backend == BackendKind::Soft)?.measured[workload].rate)
}

fn as_text(rows: &[Row]) -> Result<String> {
    let mut text = String::new();
    rows.iter().try_for_each(|row| writeln!(text, "{:7} {}", row.backend, row.device))?;
    write!(text, "\n{:22}", "")?;
    rows.iter().try_for_each(|row| write!(text, "{:>10}", row.backend))?;
    for (n, workload) in WORKLOADS.iter().enumerate() {
        write!(text, "\n{:14}{:>8}", workload.name, workload.unit)?;
        rows.iter().try_for_each(|row| write!(text, "{:10.2}", row.measured[n].rate))?;
        match speedup(rows, n) {
            Some(times) if times >= 1.0 => write!(text, "   the GPU is faster, {times:.1}×")?,
            Some(times) => write!(text, "   the CPU is faster, {:.1}×", times.recip())?,
            None => {}
        }
    }
    if rows.len() > 1 && !rows.iter().any(|row| row.is_gpu) {
        text += "\n\nNo GPU was measured: all of these run on the CPU.";
    }
    Ok(text + "\n")
}

fn as_json(rows: &[Row]) -> Value {
    let device = |row: &Row| {
        let results = WORKLOADS.iter().zip(&row.measured).map(|(workload, Measured { rate, side })| {
            json!({ "workload": workload.name, "unit": workload.unit, "rate": rate, "side": side })
        });
        let (backend, results) = (row.backend.to_string(), results.collect::<Value>());
        json!({ "backend": backend, "name": row.device, "gpu": row.is_gpu, "results": results })
    };
    let speedups = WORKLOADS.iter().enumerate().map(|(n, workload)| (workload.name, speedup(rows, n)));
    json!({ "devices": rows.iter().map(device).collect::<Value>(), "gpu_speedup": speedups.collect::<Value>() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_sets_the_best_real_gpu_against_the_software_backend() {
        let row = |backend, is_gpu, first, rest| {
            let measured =
                (0..WORKLOADS.len()).map(|n| Measured { rate: if n == 0 { first } else { rest }, side: 64 });
            Row { backend, device: String::new(), is_gpu, measured: measured.collect() }
        };
        let rows = [
            row(BackendKind::Vulkan, false, 99.0, 99.0),
            row(BackendKind::Gles, true, 6.0, 1.0),
            row(BackendKind::Soft, false, 2.0, 4.0),
        ];
        let text = as_text(&rows).unwrap();
        assert!(text.contains("GPU is faster, 3.0×") && text.contains("CPU is faster, 4.0×"), "{text}");
        assert_eq!(as_json(&rows)["gpu_speedup"][WORKLOADS[0].name], 3.0);
        assert_eq!(speedup(&rows[..2], 0), None);
    }
}
