//! Waits for work while the rest of the firmware gets its turn.

use core::time::Duration;

use embedded_hal::delay::DelayNs;
use kernlet_core::backend::Backend;
use kernlet_core::{Error, Fence, Result};

/// Runs the fence's work to its end, and calls `between` before each slice: to feed a watchdog, say.
///
/// The software backend's `Options::slice` sets how long a slice is, and its step budget ends a kernel that
/// would keep the watchdog fed for ever. If `between` cancels the device, this gives [`Error::Cancelled`].
pub fn wait_in_slices<B: Backend>(fence: Fence<'_, B>, mut between: impl FnMut()) -> Result<()> {
    loop {
        between();
        if fence.poll()? {
            return Ok(());
        }
    }
}

/// Polls the fence with a `pause` between polls, until it is done or the pauses add up to `timeout`.
///
/// It needs no clock. In software each poll runs one slice, so the pause sets the duty cycle, and time spent
/// in slices is not counted. After [`Error::Timeout`] the work is still queued. A pause is from 1 ns to 4.29 s.
pub fn wait_with_delay<B: Backend>(
    fence: Fence<'_, B>,
    delay: &mut impl DelayNs,
    pause: Duration,
    timeout: Duration,
) -> Result<()> {
    let pause = pause.as_nanos().clamp(1, u32::MAX.into());
    let mut left = timeout.as_nanos();
    while !fence.poll()? {
        if left == 0 {
            return Err(Error::Timeout);
        }
        let nanos = pause.min(left);
        delay.delay_ns(nanos as u32);
        left -= nanos;
    }
    Ok(())
}
