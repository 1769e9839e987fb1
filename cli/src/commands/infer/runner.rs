//! A model on a device: runs a batch, and times the layers.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kernlet::ops::int8::{Model, Network};
use kernlet::{Board, Device, DeviceError, ElementType, Features, Tensor};

use super::inputs::Batch;
use crate::array::Array;
use crate::device::{DeviceArgs, MAX_ALIGNMENT};
use crate::timeout::Timeout;

/// A layer's time is its least in this many runs.
const TIMED_RUNS: usize = 5;

pub(super) struct Runner {
    pub device: Device,
    network: Network,
    /// For each inference.
    timeout: Timeout,
}

impl Runner {
    pub(super) fn open(model: &Model, args: &DeviceArgs, board: Option<Board>) -> Result<Self> {
        // Only an open device knows what the model needs. This much is enough on any: no tensor shares its bytes.
        let ports = model.inputs().iter().chain(model.layers().iter().map(|layer| layer.result()));
        let sizes = ports.map(|port| port.elements() * port.element().size()).chain([model.weight_bytes()]);
        let mut options = args.options(sizes.map(|bytes| bytes.next_multiple_of(MAX_ALIGNMENT)).sum())?;
        let pool = options.pool.min(board.map_or(usize::MAX, |board| board.memory));
        // A GPU refuses a pool of less than a word, without saying what the model needs.
        (options.pool, options.board) = (pool.max(4), board);
        let device = kernlet::open_with(&options)?;
        let needed = model.pool_bytes(&device)?;
        ensure!(
            needed <= pool,
            "the model needs a `pool` of {needed} bytes on {}, but has {pool}",
            device.name()
        );
        Ok(Self { network: Network::load(&device, model)?, timeout: args.timeout().on(&device), device })
    }

    /// Gives an array for each of the model's outputs, with a row for each inference.
    pub(super) fn run(&self, batch: &Batch) -> Result<Vec<Array>> {
        let mut results = Vec::new();
        for port in self.network.model().outputs() {
            let row = port.shape().strip_prefix(&[1]).filter(|row| !row.is_empty()).unwrap_or(port.shape());
            let shape: Vec<_> = [&[batch.len], row].concat().iter().map(|&extent| extent as u64).collect();
            results.push(Array::zeros(port.element(), &shape)?);
        }
        // `feed` writes the inputs before each replay.
        let inference = self.device.record(|encoder| self.network.feed_and_run(encoder, || Ok(())))?;
        for row in 0..batch.len {
            self.timeout.limit(|| {
                self.feed(batch, row)?;
                self.device.replay(inference)?;
                for (n, result) in results.iter_mut().enumerate() {
                    let output = self.output(n)?;
                    self.device.read(output, &mut result.bytes[row * output.len()..][..output.len()])?;
                }
                Ok(())
            })?;
        }
        Ok(results)
    }

    /// How long each layer takes on the batch's first row.
    pub(super) fn time_layers(&self, batch: &Batch) -> Result<Vec<Duration>> {
        let mut least = vec![Duration::MAX; self.network.model().layers().len()];
        for _ in 0..TIMED_RUNS {
            self.feed(batch, 0)?;
            for (least, ends) in least.iter_mut().zip(self.timeout.limit(|| self.stamp_layers())?.windows(2))
            {
                *least = Duration::from_nanos(ends[1].saturating_sub(ends[0])).min(*least);
            }
        }
        Ok(least)
    }

    /// Runs the layers, and gives the time in nanoseconds before each and after the last.
    fn stamp_layers(&self) -> Result<Vec<u64>> {
        let (device, start) = (&self.device, Instant::now());
        let mut stamps = vec![0; self.network.model().layers().len() + 1];
        let set = device.features().contains(Features::TIMESTAMPS).then(|| device.query_set(stamps.len()));
        let set = set.transpose()?;
        for (n, stamp) in stamps.iter_mut().enumerate() {
            if let Some(layer) = n.checked_sub(1) {
                self.network.run_layer(&device.encoder(), layer)?;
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
        batch.row(row).enumerate().try_for_each(|(n, bytes)| self.device.write(self.input(n)?, bytes))
    }

    fn input(&self, n: usize) -> Result<Tensor<u8>, DeviceError> {
        match self.network.model().inputs()[n].element() {
            ElementType::I8 => self.network.input::<i8>(n)?.cast(),
            ElementType::F32 => self.network.input::<f32>(n)?.cast(),
            _ => self.network.input(n),
        }
    }

    fn output(&self, n: usize) -> Result<Tensor<u8>, DeviceError> {
        match self.network.model().outputs()[n].element() {
            ElementType::I8 => self.network.output::<i8>(n)?.cast(),
            ElementType::F32 => self.network.output::<f32>(n)?.cast(),
            _ => self.network.output(n),
        }
    }
}
