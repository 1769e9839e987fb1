//! A backend whose tickets start just below the values at which a narrower counter would wrap.

use kernlet::{DeviceError, Grid, Options, Params};

use crate::common::{Target, on_targets};
use crate::kernels::{AFFINE, zeros};
use crate::proxy::aged;

on_targets!(tickets_cross_32_and_63_bits: vulkan, gles, soft, fixed);

fn tickets_cross_32_and_63_bits(target: &Target) {
    let mut options = Options::default();
    options.pool = 4096;
    // The edge falls inside the submission that fails, and then among those that succeed.
    for age in [(1 << 32) - 5, (1 << 32) - 15, (1 << 63) - 15] {
        let device = aged(target.kind, target.gpu(&options), age).unwrap();
        let (affine, x, spoilt) = (device.compile(AFFINE).unwrap(), zeros(&device, 1), zeros(&device, 1));
        let counts = device.tensor_from(&[1, u32::MAX, 1]).unwrap();
        let step = |x, plus: u32, grid| device.run(affine, (x, Params([2, plus])), grid).unwrap();
        (0..3).for_each(|_| step(x, 0, Grid::groups(1)));
        step(spoilt, 1, Grid::indirect(counts));
        assert!(matches!(device.finish(), Err(DeviceError::GridTooLarge { .. })));
        assert_eq!(device.to_vec(spoilt), Err(DeviceError::Poisoned));
        for round in 1..20 {
            step(x, 1, Grid::groups(1));
            assert_eq!(device.to_vec(x).unwrap(), [(1 << round) - 1]);
        }
    }
}
