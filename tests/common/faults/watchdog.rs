//! A GPU whose watchdog kills one dispatch, runs everything after it, and tells nobody.

use kernlet_compiler::{FormKind, Options, Source, compile};
use kernlet_core::backend::Backend;
use kernlet_core::{Device, Error, Grid, Result};

use super::driver;

const LEN: u32 = 5000;
const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(8) fn count(@builtin(global_invocation_id) id: vec3u) { x[id.x] += id.x; }";

/// Kills each of the driver's dispatches in turn, on a backend that heeds a watchdog.
pub(crate) fn each_killed_dispatch_is_an_error<B: Backend>(open: impl Fn() -> Result<B>) {
    kill_each(&open, 0);
    // What earlier frames left in the backend's own buffers must not stand in for a killed dispatch's work.
    kill_each(&open, 4);
}

fn kill_each<B: Backend>(open: impl Fn() -> Result<B>, earlier_frames: usize) {
    let options = Options::new().forms(&[FormKind::Spirv, FormKind::Glsl]);
    let compiled = compile(Source::wgsl(SOURCE), &options).unwrap();
    let expected: Vec<u32> = (0..LEN).map(|n| 4 * n).collect();
    for victim in 0.. {
        driver::start(None);
        let device: Device<B> = super::device(open().unwrap());
        let (kernel, counts) =
            (device.load(&compiled.package()).unwrap(), device.tensor_from(&[LEN / 8, 1, 1]).unwrap());
        let (x, grid) = (device.tensor::<u32>([LEN as usize]).unwrap(), Grid::cover(LEN as usize));
        let bundle = device.record(|encoder| encoder.run(kernel, x, grid)).unwrap();
        device.finish().unwrap();
        // A probe, a dispatch at the rate that it found, an indirect one, and a replay.
        let frame = || {
            device.fill(x, 0)?;
            [grid, grid, Grid::indirect(counts)]
                .into_iter()
                .try_for_each(|grid| device.run(kernel, x, grid))?;
            device.replay(bundle).and_then(|()| device.to_vec(x))
        };
        (0..earlier_frames).for_each(|_| assert!(frame().unwrap() == expected));
        if earlier_frames > 0 {
            // Vulkan then records the frame again.
            device.free(device.load(&compiled.package()).unwrap()).and(device.finish()).unwrap();
        }
        driver::kill_dispatch(victim);
        let outcome = frame();
        if !driver::has_killed() {
            assert!(victim >= 5, "there were only {victim} dispatches");
            return assert_eq!(outcome, Ok(expected));
        }
        let Err(Error::Killed { kernel: name, finished, groups }) = outcome else {
            panic!("dispatch {victim} was killed, but the frame gave {:?}", outcome.map(drop))
        };
        assert!(
            ["count", "fill"].contains(&name.as_str()) && finished < groups,
            "{name:?}: {finished} of {groups}"
        );
        assert_eq!(device.to_vec(x), Err(Error::Poisoned));
        // Vulkan would submit the same command buffer, still without that dispatch, unless an object is destroyed.
        device.free(device.load(&compiled.package()).unwrap()).and(device.finish()).unwrap();
        assert!(frame().unwrap() == expected, "after dispatch {victim}");
    }
}
