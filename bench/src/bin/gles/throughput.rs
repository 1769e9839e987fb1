//! Large kernels, on GLES and on Vulkan.

use kernlet::{BackendKind, Device, Grid, Options};
use kernlet_bench::Result;
use kernlet_bench::timing::race;
use kernlet_bench::workloads::{self, BLOCK};

use crate::{PROBE, expect};

const TIMES: usize = 20;

struct Workload<'a> {
    wgsl: String,
    data: &'a [f32],
    groups: [usize; 2],
    wanted: f32,
}

pub fn compare(side: usize) -> Result {
    if side < 256 || !side.is_multiple_of(256) {
        return Err("the side must be a multiple of 256".into());
    }
    let data = workloads::noise(side * side * 4);
    let add = Workload {
        wgsl: workloads::add(),
        data: &data,
        groups: [256, data.len() >> 18],
        wanted: data[PROBE] * 2.0,
    };
    let [gles, vulkan] = seconds(&add)?.map(|seconds| data.len() as f64 * 12.0 / seconds / 1e9);
    println!(
        "add, {} MiB: GLES {gles:.1} GB/s, Vulkan {vulkan:.1} GB/s, {:.3}×",
        data.len() >> 18,
        gles / vulkan
    );

    let data = &data[..side * side];
    let wanted =
        (0..side).map(|k| f64::from(data[k]) * f64::from(data[k * side + PROBE])).sum::<f64>() as f32;
    let product = Workload { wgsl: workloads::matrix_product(side), data, groups: [side / BLOCK; 2], wanted };
    let [gles, vulkan] = seconds(&product)?.map(|seconds| 2.0 * (side as f64).powi(3) / seconds / 1e9);
    println!(
        "matrix product, {side}³: GLES {gles:.1} GFLOP/s, Vulkan {vulkan:.1} GFLOP/s, {:.3}×",
        gles / vulkan
    );
    Ok(())
}

/// The time of one dispatch, on GLES with no guard and on Vulkan.
fn seconds(work: &Workload<'_>) -> Result<[f64; 2]> {
    let [gles, vulkan] = [BackendKind::Gles, BackendKind::Vulkan].map(|kind| {
        let mut options = Options::default();
        (options.backend, options.pool) = (Some(kind), 3 * size_of_val(work.data));
        kernlet::open_with(&options)
    });
    let seconds = race(3, 3, [&mut contender(gles?, work)?, &mut contender(vulkan?, work)?])?;
    Ok(seconds.map(|seconds| seconds / TIMES as f64))
}

fn contender(device: Device, work: &Workload<'_>) -> Result<impl FnMut() -> Result> {
    let kernel = device.compile(&work.wgsl)?;
    let (a, b) = (device.tensor_from(work.data)?, device.tensor_from(work.data)?);
    let (c, mut output) = (device.tensor::<f32>([work.data.len()])?, [0f32; 1024]);
    Ok(move || {
        (0..TIMES).try_for_each(|_| device.run(kernel, (a, b, c), Grid::groups(work.groups)))?;
        device.read(c.slice(..1024)?, &mut output)?;
        expect(output[PROBE], work.wanted)
    })
}
