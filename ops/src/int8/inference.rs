//! An inference on a device that never blocks.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Error, Fence, Kernel, Result};
use kernlet_soft::native::in_slices;

use super::Network;

/// An inference that queues its layers as the device has room for them. [`Network::start`] makes one.
///
/// Its outputs are right only once it has finished. If it is dropped sooner, [`reset`](Network::reset) the network.
#[derive(Debug)]
#[must_use = "an inference runs only while it is polled or awaited"]
pub struct Inference<'a, B: Backend, K> {
    network: &'a Network<K>,
    device: &'a Device<B>,
    next_layer: usize,
    /// Stands for the layers that have been queued.
    queued: Option<Fence<'a, B>>,
}

impl<'a, B: Backend, K: AsRef<[Option<Kernel>]> + AsMut<[Option<Kernel>]>> Inference<'a, B, K> {
    pub(super) const fn new(network: &'a Network<K>, device: &'a Device<B>) -> Self {
        Self { network, device, next_layer: 0, queued: None }
    }

    /// Whether it has finished, or why it failed. In software, this runs one slice of it.
    pub fn poll(&mut self) -> Result<bool> {
        if !self.queued.map_or(Ok(true), |fence| fence.poll())? {
            return Ok(false);
        }
        let (first, count) = (self.next_layer, self.network.model().layers().len());
        while self.next_layer < count {
            match self.add_layer() {
                Ok(()) => self.next_layer += 1,
                Err(Error::Full { .. } | Error::WouldBlock) if self.next_layer > first => break,
                // Other work fills the queue. If there is no room once that has run, there never will be.
                Err(Error::Full { .. }) if self.device.submit().poll()? => {
                    self.add_layer()?;
                    self.next_layer += 1;
                }
                Err(Error::Full { .. } | Error::WouldBlock) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        if first < count {
            self.queued = Some(self.device.submit());
        }
        Ok(first == count)
    }

    /// Polls it on any executor, which runs its other tasks in between.
    pub async fn finish(mut self) -> Result<()> {
        in_slices(|| self.poll()).await
    }

    fn add_layer(&self) -> Result<()> {
        self.network.run_layer(&self.device.encoder().non_blocking(), self.next_layer)
    }
}
