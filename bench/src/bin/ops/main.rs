//! The ops beside cuBLAS, PyTorch and OpenBLAS: `ops [gpu] [cpu] [CHART.svg]`.

mod chart;
mod measure;

use std::collections::HashMap;
use std::process::Command;

use kernlet::ops::{Activate, Activation, Arithmetic, Operator, Reduce, Reduction, Softmax, Transpose};
use kernlet::{BackendKind, Device, Options, f16};
use kernlet_bench::Result;

use self::measure::{product, random, seconds};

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
    let cublas = |name: &str| 2.0 * 4096f64.powi(3) / peers[name] / 1e12;
    let figure =
        |name: &str, unit, ours, peer, theirs| Figure { name: name.into(), unit, ours, peer, theirs };
    let aligned = product(device, [4096; 3], |x| x)? / 1e12;
    let ragged = product(device, [4000, 4100, 3900], |x| x)? / 1e12;
    let half = product(device, [4096; 3], f16::from_f32)? / 1e12;
    let mut figures = vec![
        figure("f32 product, 4096³", "TFLOP/s", aligned, "cuBLAS", cublas("f32")),
        figure("f32 product, 4000×4100×3900", "TFLOP/s", ragged, "our 4096³", aligned),
        figure("f16 product, 4096³", "TFLOP/s", half, "cuBLAS", cublas("f16")),
    ];

    let (len, rows, square) = (64 << 20, [16_384, 4096], [8192, 8192]);
    let values = random(len, 1);
    let (x, other) = (device.tensor_from(&values)?, device.tensor_from(&values)?);
    let (y, total) = (device.tensor([len])?, device.tensor([1])?);
    let (add, gelu) = (Arithmetic::load(device, Operator::Add)?, Activate::load(device, Activation::Gelu)?);
    let (sum, softmax) = (Reduce::load(device, Reduction::Sum)?, Softmax::load(device)?);
    let transpose = Transpose::load(device)?;
    let timed = [
        ("Add", 3, seconds(device, 100, |e| add.run(e, x, other, y))?),
        ("GELU", 2, seconds(device, 100, |e| gelu.run(e, x, y))?),
        ("Sum", 1, seconds(device, 100, |e| sum.run(e, x, 0, total))?),
        ("Softmax", 2, seconds(device, 100, |e| softmax.run(e, x.reshape(rows)?, y.reshape(rows)?))?),
        ("Transpose", 2, seconds(device, 100, |e| transpose.run(e, x.reshape(square)?, y.reshape(square)?))?),
    ];
    measure::check(device.to_vec(total)?[0].into(), values.iter().map(|&x| f64::from(x)).sum(), 0.1)?;
    let rate = |tensors: usize, seconds: f64| (tensors * len * 4) as f64 / seconds / 1e9;
    figures.extend(timed.map(|(name, tensors, seconds)| {
        figure(
            &format!("{name}, 256 MiB"),
            "GB/s",
            rate(tensors, seconds),
            "PyTorch's add",
            rate(3, peers["add"]),
        )
    }));
    Ok(figures)
}

fn cpu(threads: usize) -> Result<Figure> {
    let theirs = 2.0 * 1024f64.powi(3) / peers("cpu", threads)?["f32"] / 1e9;
    let ours = product(&open(BackendKind::Soft, 64 << 20, threads)?, [1024; 3], |x| x)? / 1e9;
    let name = format!("CPU product, 1024³, {threads} thread{}", if threads == 1 { "" } else { "s" });
    Ok(Figure { name, unit: "GFLOP/s", ours, peer: "OpenBLAS", theirs })
}
