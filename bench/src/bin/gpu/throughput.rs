//! Large kernels, where all that can differ is the code that the driver is given.

use kernlet::{Device, Grid};
use kernlet_bench::Result;
use kernlet_bench::peer::Wgpu;
use kernlet_bench::timing::race;
use kernlet_bench::workloads::{self, BLOCK};

use crate::{PROBE, expect, open};

struct Workload<'a> {
    wgsl: String,
    data: &'a [f32],
    groups: [usize; 2],
    times: usize,
    wanted: f32,
}

pub fn compare(wgpu: &Wgpu, side: usize) -> Result {
    if side < 256 || !side.is_multiple_of(256) {
        return Err("the side must be a multiple of 256".into());
    }
    let data = workloads::noise(side * side * 4);
    let device = open(|options| options.pool = data.len() * 12)?;

    let add = Workload {
        wgsl: workloads::add(),
        data: &data,
        groups: [256, data.len() >> 18],
        times: 20,
        wanted: data[PROBE] * 2.0,
    };
    let [ours, theirs] =
        seconds(&device, wgpu, &add)?.map(|seconds| data.len() as f64 * 12.0 / seconds / 1e9);
    println!(
        "add, {} MiB: Kernlet {ours:.1} GB/s, wgpu {theirs:.1} GB/s, {:.3}×",
        data.len() >> 18,
        ours / theirs
    );

    let data = &data[..side * side];
    let wanted =
        (0..side).map(|k| f64::from(data[k]) * f64::from(data[k * side + PROBE])).sum::<f64>() as f32;
    let product = Workload {
        wgsl: workloads::matrix_product(side),
        data,
        groups: [side / BLOCK; 2],
        times: 10,
        wanted,
    };
    let [ours, theirs] =
        seconds(&device, wgpu, &product)?.map(|seconds| 2.0 * (side as f64).powi(3) / seconds / 1e9);
    println!(
        "matrix product, {side}³: Kernlet {ours:.1} GFLOP/s, wgpu {theirs:.1} GFLOP/s, {:.3}×",
        ours / theirs
    );
    Ok(())
}

/// The time of one dispatch, for Kernlet and for wgpu.
fn seconds(device: &Device, wgpu: &Wgpu, work: &Workload<'_>) -> Result<[f64; 2]> {
    let kernel = device.compile(&work.wgsl)?;
    let (a, b, c) = (
        device.tensor_from(work.data)?,
        device.tensor_from(work.data)?,
        device.tensor::<f32>([work.data.len()])?,
    );
    let job = wgpu.job(&work.wgsl, &[size_of_val(work.data); 3], 4096);
    (0..2).for_each(|binding| wgpu.write(&job, binding, work.data));
    let (mut ours, mut theirs) = ([0f32; 1024], [0f32; 1024]);
    let seconds = race(
        3,
        3,
        [
            &mut || {
                (0..work.times).try_for_each(|_| device.run(kernel, (a, b, c), Grid::groups(work.groups)))?;
                device.read(c.slice(..1024)?, &mut ours)?;
                expect(ours[PROBE], work.wanted)
            },
            &mut || {
                wgpu.run(&job, work.times, work.groups, &mut theirs)?;
                expect(theirs[PROBE], work.wanted)
            },
        ],
    )?;
    [a, b, c].into_iter().try_for_each(|tensor| device.free(tensor))?;
    Ok(seconds.map(|seconds| seconds / work.times as f64))
}
