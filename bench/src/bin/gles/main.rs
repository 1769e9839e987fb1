//! Kernlet on GLES beside the bare driver and beside Kernlet on Vulkan: `gles [latency|throughput|all] [matrix side]`.

mod bare;
mod latency;
mod throughput;

use kernlet_bench::Result;

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let side = args.get(1).map_or(Ok(4096), |side| side.parse())?;
    match args.first().map_or("all", String::as_str) {
        "latency" => latency::compare(),
        "throughput" => throughput::compare(side),
        "all" => latency::compare().and_then(|()| throughput::compare(side)),
        _ => Err("usage: gles [latency|throughput|all] [matrix side]".into()),
    }
}
