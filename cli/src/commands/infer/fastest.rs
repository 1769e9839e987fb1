//! `--fastest`: prepares a model for whichever device runs it fastest.

use std::time::Duration;

use anyhow::Result;
use kernlet::Options;
use kernlet::fastest::{self, Trial};

use super::runner::Runner;
use crate::device::{DeviceArgs, MAX_ALIGNMENT};
use crate::model::{Model, ModelFile};

struct ModelTrial<'a> {
    file: &'a ModelFile<'a>,
    shapes: &'a [&'a [u64]],
    flags: &'a DeviceArgs,
}

/// The model, and the flags that open its device.
pub(super) fn prepare(
    file: &ModelFile<'_>,
    shapes: &[&[u64]],
    flags: &DeviceArgs,
    options: &Options,
) -> Result<(Model, DeviceArgs)> {
    fastest::choose(options, &fastest::candidates(options)?, &mut ModelTrial { file, shapes, flags })
}

impl Trial for ModelTrial<'_> {
    type Ready = (Model, DeviceArgs);
    type Error = anyhow::Error;

    fn identity(&mut self, _: &Options) -> Result<u64> {
        // The number of rows is left out, unless the array has no other axis.
        let rows = self.shapes.iter().map(|shape| &shape[usize::from(shape.len() > 1)..]);
        Ok(fastest::fingerprint((self.file.identity(), rows.collect::<Vec<_>>())))
    }

    fn measure(&mut self, on: &Options) -> Result<Duration> {
        let model = self.file.prepare(on.clone(), self.shapes)?;
        let flags = self.flags.on(on).within(fastest::LIMIT);
        let options = Runner::options(&model, &flags, on.board)?;
        Runner::load(&model, &kernlet::open_with(&options)?, &options, &flags)?.time()
    }

    fn take(&mut self, on: &Options) -> Result<Self::Ready> {
        // A device that the cache names may no longer open, and there is still time to try the others.
        let mut least = on.clone();
        least.pool = MAX_ALIGNMENT;
        kernlet::open_with(&least)?;
        Ok((self.file.prepare(on.clone(), self.shapes)?, self.flags.on(on)))
    }
}
