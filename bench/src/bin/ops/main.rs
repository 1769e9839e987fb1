//! The ops beside cuBLAS, PyTorch and OpenBLAS: `ops [gpu] [cpu] [CHART.svg]`.

mod chart;
mod measure;
mod passes;

use std::collections::HashMap;
use std::process::Command;

use kernlet::{BackendKind, Device, Options, f16};
use kernlet_bench::Result;

use self::measure::product;

/// One workload: our rate and the peer's, in `unit`.
struct Figure {
    name: String,
    unit: &'static str,
    ours: f64,
    peer: &'static str,
    theirs: f64,
}

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (charts, parts): (Vec<_>, Vec<_>) =
        args.iter().map(|arg| &**arg).partition(|arg| arg.ends_with(".svg"));
    let mut figures = Vec::new();
    for &part in if parts.is_empty() { &["gpu", "cpu"][..] } else { &parts } {
        match part {
            "gpu" => figures.extend(gpu()?),
            "cpu" => figures.extend([cpu(1)?, cpu(2)?]),
            _ => return Err(format!("`{part}` is not `gpu`, `cpu` or an .svg file").into()),
        }
    }
    for Figure { name, unit, ours, peer, theirs } in &figures {
        println!("{name:32} {ours:7.1} {unit:8} {:4.0}% of {peer} ({theirs:.1})", 100.0 * ours / theirs);
    }
    charts.iter().try_for_each(|path| Ok(std::fs::write(path, chart::draw(&figures))?))
}

/// The seconds that each of the peers' workloads takes.
fn peers(part: &str, threads: usize) -> Result<HashMap<String, f64>> {
    let mut python = Command::new("python3");
    python
        .args(["-c", include_str!("../../../peers.py"), part])
        .env("OPENBLAS_NUM_THREADS", threads.to_string());
    let output = python.output()?;
    if !output.status.success() {
        return Err(format!("the {part} peers failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    let text = String::from_utf8(output.stdout)?;
    text.lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, time)| Ok((name.into(), time.parse()?)))
        .collect()
}

fn open(backend: BackendKind, pool: usize, threads: usize) -> Result<Device> {
    let mut options = Options::default();
    (options.backend, options.pool, options.threads) = (Some(backend), pool, Some(threads));
    let device = kernlet::open_with(&options)?;
    println!("{backend}: {}", device.name());
    Ok(device)
}

fn gpu() -> Result<Vec<Figure>> {
    let (peers, device) = (peers("gpu", 1)?, &open(BackendKind::Vulkan, 1 << 30, 1)?);
    let cublas =
        |name: &str, sides: [usize; 3]| 2.0 * sides.iter().product::<usize>() as f64 / peers[name] / 1e12;
    let (cube, uneven) = ([4096; 3], [4000, 4100, 3900]);
    let figure =
        |name: &str, unit, ours, peer, theirs| Figure { name: name.into(), unit, ours, peer, theirs };
    let aligned = product(device, cube, |x| x)? / 1e12;
    let ragged = product(device, uneven, |x| x)? / 1e12;
    let half = product(device, cube, f16::from_f32)? / 1e12;
    let mut figures = vec![
        figure("f32 product, 4096³", "TFLOP/s", aligned, "cuBLAS", cublas("f32", cube)),
        figure("f32 product, 4000×4100×3900", "TFLOP/s", ragged, "cuBLAS", cublas("ragged", uneven)),
        figure("f16 product, 4096³", "TFLOP/s", half, "cuBLAS", cublas("f16", cube)),
    ];
    for (name, ours) in passes::rates(device)? {
        let theirs = passes::rate(3, peers["add"]);
        figures.push(figure(&format!("{name}, 256 MiB"), "GB/s", ours, "PyTorch's add", theirs));
    }
    Ok(figures)
}

fn cpu(threads: usize) -> Result<Figure> {
    let theirs = 2.0 * 1024f64.powi(3) / peers("cpu", threads)?["f32"] / 1e9;
    let ours = product(&open(BackendKind::Soft, 64 << 20, threads)?, [1024; 3], |x| x)? / 1e9;
    let name = format!("CPU product, 1024³, {threads} thread{}", if threads == 1 { "" } else { "s" });
    Ok(Figure { name, unit: "GFLOP/s", ours, peer: "OpenBLAS", theirs })
}
