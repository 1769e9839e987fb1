//! Kernlet on Vulkan beside wgpu and the bare driver: `gpu [latency|throughput|cache|all] [matrix side]`.
//! `gpu networks` runs beside PyTorch, and `gpu models FILE...` times `.tflite` models.
//!
//! Pin it to two cores. Otherwise a polled round trip sometimes takes twice as long, on the bare driver too.

mod bare;
mod cache;
mod latency;
mod models;
mod networks;
mod throughput;

use kernlet::{BackendKind, Device, Options};
use kernlet_bench::Result;
use kernlet_bench::peer::Wgpu;

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (part, second) = (args.first().map_or("all", String::as_str), args.get(1).map(String::as_str));
    let side = || second.map_or(Ok(4096), str::parse::<usize>);
    match part {
        "latency" => latency::compare(&Wgpu::open()?),
        "throughput" => throughput::compare(&Wgpu::open()?, side()?),
        "cache" => cache::compare(),
        "networks" => networks::compare(),
        "models" => models::compare(&args[1..]).and_then(|()| models::chain(&Wgpu::open()?)),
        "all" => {
            let wgpu = Wgpu::open()?;
            latency::compare(&wgpu)?;
            throughput::compare(&wgpu, side()?)?;
            cache::compare()
        }
        cache::CHILD => cache::start(second.ok_or("no folder")?.as_ref()),
        _ => Err(
            "usage: gpu [latency|throughput|cache|all] [matrix side], gpu networks, or gpu models FILE..."
                .into(),
        ),
    }
}

fn open(change: impl FnOnce(&mut Options)) -> Result<Device> {
    let mut options = Options::default();
    options.backend = Some(BackendKind::Vulkan);
    change(&mut options);
    Ok(kernlet::open_with(&options)?)
}
