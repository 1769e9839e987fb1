//! The work of a soak. Every load checks its results, and ends holding what it started with.

use kernlet::compiler::Compiled;
use kernlet::{Change, Device, DeviceError, Features, Grid, Kernel, Params};

type Result<T = ()> = std::result::Result<T, DeviceError>;

/// Its result shows that every dispatch ran once, in order, with its own parameter.
pub(crate) const STEP: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> plus: u32;
@compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {
    x[id.x] = x[id.x] * 3u + plus;
}";
const WIDTH: usize = 16;

fn step(x: u32, plus: u32) -> u32 {
    x.wrapping_mul(3).wrapping_add(plus)
}

/// Submits one dispatch `count` times, in each way of queuing it and of waiting for it.
pub(crate) fn submits(device: &Device, kernel: Kernel, count: usize) -> Result {
    let (x, counts) = (device.tensor::<u32>([WIDTH])?, device.tensor_from(&[1u32; 3])?);
    let bundle = device.record(|encoder| encoder.run(kernel, (x, Params(7u32)), Grid::groups(1)))?;
    let times = device.features().contains(Features::TIMESTAMPS).then(|| device.query_set(1)).transpose()?;
    let (mut expected, mut seen) = (0, [0; WIDTH]);
    for round in 0..count as u32 {
        let plus = if round % 5 == 0 { 7 } else { round };
        match round % 5 {
            0 => device.replay(bundle),
            1 => device.replay_with(bundle, &[Change::params(0, &Params(plus))]),
            2 => device.run(kernel, (x, Params(plus)), Grid::indirect(counts)),
            _ => device.run(kernel, (x, Params(plus)), Grid::groups(1)),
        }?;
        expected = step(expected, plus);
        let fence = device.submit();
        match (round % 64, times) {
            (7 | 23 | 55, _) => fence.wait()?,
            (15, _) => pollster::block_on(fence)?,
            (31, _) => _ = fence.poll()?,
            (39, Some(set)) => device.timestamp(set, 0).and(device.read_timestamps(set, 0, &mut [0]))?,
            (47 | 63, _) => {
                device.read(x, &mut seen)?;
                assert_eq!(seen, [expected; WIDTH], "in round {round}");
                device.write(x, &seen)?;
            }
            _ => {}
        }
    }
    assert_eq!(device.to_vec(x)?, [expected; WIDTH]);
    times.into_iter().try_for_each(|set| device.free(set))?;
    device.free(bundle).and(device.free(x)).and(device.free(counts))
}

/// Makes, runs on, reads and frees a tensor of a random size `count` times, among others that live on. Now
/// and then a round also makes and frees a bundle, a query set or a kernel.
pub(crate) fn churn(device: &Device, shared: Kernel, compiled: &Compiled, count: usize) -> Result {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let (mut kept, mut data) = ([None; 32], [0u32; 4096]);
    for round in 0..count as u32 {
        let (data, first) = (&mut data[..random.usize(WIDTH..4096)], random.u32(..) * (round % 2));
        data[0] = first;
        let x = if first == 0 { device.tensor([data.len()]) } else { device.tensor_from(data) }?;
        let kernel = if round % 512 == 0 { device.load(&compiled.package())? } else { shared };
        let run = |encoder: &kernlet::Encoder<'_>| encoder.run(kernel, (x, Params(round)), Grid::groups(1));
        match round % 16 {
            3 => device.record(run).and_then(|bundle| device.replay(bundle).and(device.free(bundle))),
            11 if device.features().contains(Features::TIMESTAMPS) => {
                let set = device.query_set(2)?;
                run(&device.encoder()).and(device.timestamp(set, 1)).and(device.free(set))
            }
            _ => run(&device.encoder()),
        }?;
        if kernel != shared {
            device.free(kernel)?;
        }
        device.read(x, data)?;
        assert_eq!(data[0], step(first, round), "in round {round}");
        kept[random.usize(..32)].replace(x).map_or(Ok(()), |old| device.free(old))?;
    }
    kept.into_iter().flatten().try_for_each(|tensor| device.free(tensor))
}
