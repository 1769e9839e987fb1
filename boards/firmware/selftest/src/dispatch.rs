//! Queues one kernel of the self-test. The build machine and the chip both compile this file.

use kernlet_core::backend::Backend;
use kernlet_core::{AsArg, Device, ElementType, Grid, Kernel, Package, Result, Tensor};

/// What every kernel reads: 32 values spread unevenly between -4 and 4, as IEEE numbers in flash.
pub(crate) static INPUT: [f32; 32] = {
    let mut values = [0.0; 32];
    let mut i = 0;
    while i < values.len() {
        values[i] = ((i * i * 37 + i * 11) % 101) as f32 * 0.0787 - 3.95;
        i += 1;
    }
    values
};

/// Queues a kernel on [`INPUT`], from a bundle, and gives the tensor of its `len` words of output.
///
/// Handles take 64 bytes each, so `queue` is a call of its own: its frame is off the stack while a kernel is
/// verified or run.
pub(crate) fn dispatch<B: Backend>(
    device: &Device<B>,
    package: &Package<'_>,
    len: usize,
) -> Result<Tensor<u32>> {
    queue(device, device.load(package)?, writes_floats(package), len)
}

#[inline(never)]
fn queue<B: Backend>(device: &Device<B>, kernel: Kernel, as_floats: bool, len: usize) -> Result<Tensor<u32>> {
    let input = device.tensor_static(&INPUT)?;
    let words = device.tensor::<u32>([len])?;
    let floats = words.cast::<f32>()?;
    let output = if as_floats { floats.as_arg() } else { words.as_arg() };
    let bundle = device.record(|commands| commands.run(kernel, (input, output), Grid::cover(INPUT.len())))?;
    device.replay(bundle)?;
    device.free(bundle)?;
    device.free(input)?;
    device.free(kernel)?;
    Ok(words)
}

pub(crate) fn writes_floats(package: &Package<'_>) -> bool {
    package.interface().bindings().last().is_some_and(|output| output.element == Some(ElementType::F32))
}
