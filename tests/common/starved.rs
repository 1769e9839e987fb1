//! The interpreter as a microcontroller runs it: with little scratch memory, and in short slices.

use kernlet::compiler::{Options, Source, compile};
use kernlet::package::FormKind;
use kernlet::soft::{FixedPoint, Float, Software};
use kernlet::{BackendKind, Device, Kernel, Result};

/// Loads a kernel on a new `Soft` or `Fixed` device with `share` times the least scratch that it states.
pub(crate) fn starved(
    kind: BackendKind,
    source: &Source<'_>,
    options: &Options,
    share: usize,
) -> Result<(Device, Kernel)> {
    const POOL: usize = 1 << 20;
    let form = if kind == BackendKind::Fixed { FormKind::FixedBytecode } else { FormKind::Bytecode };
    let compiled = compile(source, &options.clone().forms(&[form]))?;
    let mut soft = kernlet::soft::Options::new();
    soft.scratch = share * compiled.package().form(form).expect("it was asked for").scratch as usize;
    (soft.threads, soft.slice) = (1, 101);
    let device = match kind {
        BackendKind::Fixed => {
            Device::new(Software::new(FixedPoint::default(), POOL, soft)?, &Default::default())
        }
        _ => Device::new(Software::new(Float, POOL, soft)?, &Default::default()),
    }?;
    let kernel = device.load(&compiled.package())?;
    Ok((device, kernel))
}
