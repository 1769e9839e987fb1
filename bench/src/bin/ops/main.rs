//! The ops on a GPU, beside cuBLAS and PyTorch: `ops [CHART.svg]`.

mod measure;
mod passes;

use kernlet::{BackendKind, Options, f16};
use kernlet_bench::Result;
use kernlet_bench::chart::{self, Bar};
use kernlet_bench::python::Python;
use serde_json::json;

use self::measure::{peer_seconds, product};

const CUBE: [usize; 3] = [4096; 3];
const RAGGED: [usize; 3] = [4000, 4100, 3900];

fn main() -> Result {
    let chart = std::env::args().nth(1);
    if let Some(other) = chart.as_ref().filter(|path| !path.ends_with(".svg")) {
        return Err(format!("`{other}` is not an .svg file").into());
    }
    let mut python = Python::start()?;
    let mut cublas = |[m, n, k]: [usize; 3], element: &str| -> Result<f64> {
        Ok(2.0 * (m * n * k) as f64 / peer_seconds(&mut python, "gpu.product", json!([m, n, k, element]))?)
    };
    let theirs = [cublas(CUBE, "float32")?, cublas(RAGGED, "float32")?, cublas(CUBE, "float16")?];
    let add = passes::rate(3, peer_seconds(&mut python, "gpu.add", json!([passes::LEN]))?);
    drop(python);

    let mut options = Options::default();
    (options.backend, options.pool) = (Some(BackendKind::Vulkan), 1 << 30);
    let device = &kernlet::open_with(&options)?;
    println!("{}", device.name());
    let ours = [
        ("f32 product, 4096³", product(device, CUBE, |x| x)?),
        ("f32 product, 4000×4100×3900", product(device, RAGGED, |x| x)?),
        ("f16 product, 4096³", product(device, CUBE, f16::from_f32)?),
    ];
    let mut bars = Vec::new();
    for ((name, ours), theirs) in ours.into_iter().zip(theirs) {
        bars.push(bar(name.into(), ours / 1e12, "TFLOP/s", "cuBLAS", theirs / 1e12));
    }
    for (name, ours) in passes::rates(device)? {
        bars.push(bar(format!("{name}, 256 MiB"), ours, "GB/s", "PyTorch's add", add));
    }
    let svg = chart::draw("The speed of Kernlet's ops, as a share of their peers'", &bars);
    chart.map_or(Ok(()), |path| Ok(std::fs::write(path, svg)?))
}

/// Prints one workload's rate beside its peer's, and gives its bar.
fn bar(name: String, ours: f64, unit: &str, peer: &str, theirs: f64) -> Bar {
    let caption = format!("{ours:.1} {unit}, {:.0}% of {peer}", 100.0 * ours / theirs);
    println!("{name:32} {caption} ({theirs:.1})");
    Bar { name, ratio: ours / theirs, caption, missed: false }
}
