//! The bodies that a processor tries for each kernel: any that are written by hand, then the compiler's.

mod dispatch;
#[cfg(mcu)]
mod mcu;
#[cfg(feature = "std")]
mod vector;

use kernlet_soft::native::Native;

use crate::kernels;

pub(super) static ADD: Native = Native::new(&[
    #[cfg(arm_dsp)]
    mcu::ADD,
    #[cfg(feature = "std")]
    vector::ADD,
    kernels::int8_add::INTEGER,
]);
pub(super) static AVERAGE_POOL: Native = Native::new(&[
    #[cfg(feature = "std")]
    vector::AVERAGE_POOL,
    #[cfg(mcu)]
    mcu::AVERAGE_POOL,
    #[cfg(not(mcu))]
    kernels::int8_average_pool::INTEGER,
]);
pub(super) static CONV: Native = Native::new(&[
    #[cfg(mcu)]
    mcu::CONV,
    #[cfg(mcu)]
    mcu::PLAIN_CONV,
    #[cfg(feature = "std")]
    vector::CONV,
    #[cfg(not(mcu))]
    kernels::int8_conv::INTEGER,
]);
pub(super) static DEPTHWISE: Native = Native::new(&[
    #[cfg(mcu)]
    mcu::DEPTHWISE,
    #[cfg(mcu)]
    mcu::PLAIN_DEPTHWISE,
    #[cfg(feature = "std")]
    vector::DEPTHWISE,
    #[cfg(not(mcu))]
    kernels::int8_depthwise::INTEGER,
]);
pub(super) static MAX_POOL: Native = Native::new(&[
    #[cfg(feature = "std")]
    vector::MAX_POOL,
    kernels::int8_max_pool::INTEGER,
]);
pub(super) static MEAN: Native = Native::new(&[
    #[cfg(feature = "std")]
    vector::MEAN,
    kernels::int8_mean::INTEGER,
]);
pub(super) static PAD: Native = Native::new(&[
    #[cfg(feature = "std")]
    vector::PAD,
    kernels::int8_pad::INTEGER,
]);
