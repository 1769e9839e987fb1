//! The forms that the ops with filters take on a GPU, in which a team of invocations shares each sum.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Features, Package, Result};

use super::params::WindowParams;
use super::parts::{CONV, DEPTHWISE, Op};
use crate::kernels;
use crate::launch::has_many_registers;
use crate::long::cuts_loops;

/// The invocations of a workgroup, which is also the largest team.
const WIDTH: usize = 64;
/// A member takes no more steps than this, which keeps it short of the [cut](crate::long).
const MOST_STEPS: usize = 2048;

type Packaged = fn() -> Result<Package<'static>>;

/// A layer's kernel and its workgroups, unless it takes its op's usual form.
pub(super) fn form(device: &Device<impl Backend>, op: &Op, params: &[u32]) -> Option<(Packaged, usize)> {
    let is_conv = core::ptr::eq(op, &CONV);
    if device.is_software() || !(is_conv || core::ptr::eq(op, &DEPTHWISE)) {
        return None;
    }
    let p: &WindowParams = bytemuck::try_from_bytes(bytemuck::cast_slice(params)).ok()?;
    let taps = p.rows as usize * p.columns as usize;
    let steps = if is_conv { (taps * p.channels as usize).div_ceil(4) } else { taps };
    let package: Packaged = match (is_conv, device.features().contains(Features::DOT_PRODUCT)) {
        (true, true) => || Ok(kernels::int8_conv_team_dots()?),
        (true, false) => || Ok(kernels::int8_conv_team()?),
        (false, _) => || Ok(kernels::int8_depthwise_team()?),
    };
    let teams = (p.pixels as usize * p.out_channels.div_ceil(4) as usize).max(1);
    // About how many invocations keep the GPU busy. llvmpipe has the limits of a large one, but runs on a CPU.
    let busy = if has_many_registers(device) && !cuts_loops(device) { 1 << 17 } else { 1 << 10 };
    let members = (busy / teams).min(steps).max(steps.div_ceil(MOST_STEPS)).next_power_of_two().min(WIDTH);
    Some((package, teams.div_ceil(WIDTH / members)))
}
