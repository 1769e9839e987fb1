//! A model on a device: runs a batch, and times the steps.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kernlet::{Board, Device, DeviceError, Features, Options};

use super::inputs::Batch;
use crate::array::Array;
use crate::device::DeviceArgs;
use crate::model::{Loaded, Model, Outline};
use crate::timeout::Timeout;

/// A step's time is its least in this many runs.
const TIMED_RUNS: usize = 5;
/// The most that a query set holds.
const MAX_TIMESTAMPS: usize = 4096;

pub(crate) struct Runner<'a> {
    device: &'a Device,
    outline: &'a Outline,
    loaded: Loaded,
    /// For each inference.
    timeout: Timeout,
}

impl<'a> Runner<'a> {
    /// Those of a device with room for the model.
    pub(crate) fn options(model: &Model, args: &DeviceArgs, board: Option<Board>) -> Result<Options> {
        let outline = &model.outline;
        let mut options = args.options(outline.ample_pool())?;
        let pool = options.pool.min(board.map_or(usize::MAX, |board| board.memory));
        // A GPU refuses a pool of less than a word, without saying what the model needs.
        (options.pool, options.board, options.capacities) = (pool.max(4), board, outline.capacities());
        options.backend = model.backend.or(options.backend);
        Ok(options)
    }

    /// `device` was opened with `options`.
    pub(crate) fn load(
        model: &'a Model,
        device: &'a Device,
        options: &Options,
        args: &DeviceArgs,
    ) -> Result<Self> {
        let (needed, pool) =
            (model.code.pool_bytes(device)?, args.pool.map_or(options.pool, |pool| pool.min(options.pool)));
        ensure!(
            needed <= pool,
            "the model needs a `pool` of {needed} bytes on {}, but has {pool}",
            device.name()
        );
        let (loaded, timeout) = (model.code.load(device)?, args.timeout().on(device));
        Ok(Self { device, outline: &model.outline, loaded, timeout })
    }

    /// Runs the batch a step at a time. `finish` is given the number of each step that has been queued.
    pub(crate) fn run_steps(&self, batch: &Batch, mut finish: impl FnMut(usize) -> Result<()>) -> Result<()> {
        (0..batch.len).try_for_each(|row| {
            self.timeout.limit(|| {
                self.feed(batch, row)?;
                (0..self.outline.steps.len()).try_for_each(|step| {
                    self.loaded.run_step(&self.device.encoder(), step)?;
                    finish(step)
                })
            })
        })
    }

    /// Gives an array for each of the model's outputs, with a row for each inference. State goes from row to row.
    pub(super) fn run(&self, batch: &Batch) -> Result<Vec<Array>> {
        let mut results = Vec::new();
        for port in &self.outline.outputs {
            let row = port.shape.strip_prefix(&[1]).filter(|row| !row.is_empty()).unwrap_or(&port.shape);
            let shape: Vec<_> = [&[batch.len], row].concat().iter().map(|&extent| extent as u64).collect();
            results.push(Array::zeros(port.element, &shape)?);
        }
        let inference = self.device.record(|encoder| self.loaded.run(encoder))?;
        for row in 0..batch.len {
            self.timeout.limit(|| {
                self.feed(batch, row)?;
                self.device.replay(inference)?;
                for (n, result) in results.iter_mut().enumerate() {
                    let output = self.loaded.output(n)?;
                    self.device.read(output, &mut result.bytes[row * output.len()..][..output.len()])?;
                }
                Ok(())
            })?;
        }
        Ok(results)
    }

    /// How long one inference takes, with its transfers.
    pub(super) fn time(&self) -> Result<Duration> {
        let inputs = (0..self.outline.inputs.len()).map(|n| self.loaded.input(n));
        let outputs = (0..self.outline.outputs.len()).map(|n| self.loaded.output(n));
        Ok(kernlet::fastest::time_runs(self.device, inputs, |encoder| self.loaded.run(encoder), outputs)?)
    }

    /// How long each step takes on the batch's first row.
    pub(super) fn time_steps(&self, batch: &Batch) -> Result<Vec<Duration>> {
        let mut least = vec![Duration::MAX; self.outline.steps.len()];
        for _ in 0..TIMED_RUNS {
            self.feed(batch, 0)?;
            for (least, ends) in least.iter_mut().zip(self.timeout.limit(|| self.stamp_steps())?.windows(2)) {
                *least = Duration::from_nanos(ends[1].saturating_sub(ends[0])).min(*least);
            }
        }
        Ok(least)
    }

    /// Runs the steps, and gives the time in nanoseconds before each and after the last.
    fn stamp_steps(&self) -> Result<Vec<u64>> {
        let (device, start) = (self.device, Instant::now());
        let mut stamps = vec![0; self.outline.steps.len() + 1];
        let stamped = device.features().contains(Features::TIMESTAMPS) && stamps.len() <= MAX_TIMESTAMPS;
        let set = stamped.then(|| device.query_set(stamps.len())).transpose()?;
        for (n, stamp) in stamps.iter_mut().enumerate() {
            if let Some(step) = n.checked_sub(1) {
                self.loaded.run_step(&device.encoder(), step)?;
            }
            match set {
                Some(set) => device.timestamp(set, n)?,
                None => *stamp = device.finish().map(|()| start.elapsed().as_nanos() as u64)?,
            }
        }
        if let Some(set) = set {
            device.read_timestamps(set, 0, &mut stamps)?;
            device.free(set)?;
        }
        Ok(stamps)
    }

    fn feed(&self, batch: &Batch, row: usize) -> Result<(), DeviceError> {
        batch.row(row).enumerate().try_for_each(|(n, bytes)| self.device.write(self.loaded.input(n)?, bytes))
    }
}
