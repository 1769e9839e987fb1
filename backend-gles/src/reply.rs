//! What the GPU tells the host about a batch: a loop that it cut, a grid that it refused, and work that it lost.
//!
//! The reply has a buffer of its own. In one that the host also maps while the batch is encoded, and that holds
//! indirect grids, NVIDIA 580 can hide a kernel's writes from a later plain map.

use std::sync::Arc;

use kernlet_core::backend::{Fault, LoopReport, Witness};
use kernlet_core::{Error, Result};

use crate::bindings::Range;
use crate::context::Context;
use crate::memory::{Buffer, Reach};
use crate::queue::Batch;

/// The loop report starts the buffer. The guard's verdict is in this `uvec4`, as its source says.
const VERDICT: usize = 3;
type Reply = [[u32; 4]; VERDICT + 1];
pub(crate) const BYTES: usize = size_of::<Reply>();
const _: () = assert!(LoopReport::BYTES <= VERDICT * size_of::<[u32; 4]>());

/// Clears the reply, before the batch's first command that may write it.
///
/// # Safety
///
/// `buffer` is the reply of `batch`, which is open.
pub(crate) unsafe fn expect(buffer: &Buffer, batch: &mut Batch) -> Result<()> {
    if !batch.has_reply {
        // SAFETY: the caller's promise, and no command of the batch uses it yet.
        unsafe { buffer.write(0, &[0; BYTES]) }?;
        batch.has_reply = true;
    }
    Ok(())
}

/// Fails with the earliest fault in the reply, since that cancels any later one.
///
/// # Safety
///
/// `buffer` is the reply of `batch`, which has one and has finished.
pub(crate) unsafe fn judge(buffer: &Buffer, batch: &Batch) -> Result<(), Fault> {
    let mut reply = Reply::default();
    // SAFETY: the caller's promise.
    unsafe { buffer.read(0, bytemuck::bytes_of_mut(&mut reply)) }
        .map_err(|error| Fault { from: batch.first, error })?;
    let [axis, groups, max, command] = reply[VERDICT];
    let refused = ['x', 'y', 'z'].get((axis as usize).wrapping_sub(1)).map(|&axis| Fault {
        from: batch.first + u64::from(command),
        error: Error::GridTooLarge { axis, groups: groups as usize, max },
    });
    let report = LoopReport(std::array::from_fn(|word| reply.as_flattened()[word]));
    let cut = batch.first_bounded.zip(report.judge().err()).map(|(from, error)| Fault { from, error });
    refused.into_iter().chain(cut).min_by_key(|fault| fault.from).map_or(Ok(()), Err)
}

/// The buffer that holds a batch's witnesses, under a watchdog.
pub(crate) struct Witnesses {
    pub(crate) buffer: Buffer,
    stride: usize,
}

impl Witnesses {
    pub(crate) fn new(context: &Arc<Context>, alignment: usize) -> Result<Self> {
        let stride = Witness::BYTES.next_multiple_of(alignment);
        Ok(Self { buffer: Buffer::new(context, Witness::PER_SUBMISSION * stride, Reach::Host)?, stride })
    }

    /// Writes the batch's next witness, and gives its offset.
    ///
    /// # Safety
    ///
    /// These are the witnesses of `batch`, which is open and has room for another.
    pub(crate) unsafe fn add(&self, batch: &mut Batch, witness: &Witness) -> Result<usize> {
        let offset = batch.witnesses * self.stride;
        // SAFETY: the caller's promise, and no command uses this one yet.
        unsafe { self.buffer.write(offset, bytemuck::bytes_of(witness)) }?;
        batch.witnesses += 1;
        Ok(offset)
    }

    /// What a kernel binds of the witness at `offset`.
    pub(crate) fn range(&self, offset: usize) -> Range {
        Range::part(self.buffer.name, offset, Witness::COUNTS)
    }

    /// Fails with the first dispatch that did not run to its end.
    ///
    /// # Safety
    ///
    /// These are the witnesses of `batch`, which has finished.
    pub(crate) unsafe fn judge(&self, batch: &Batch) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        let killed =
            Witness::first_fault(batch.witnesses, |n, to| unsafe { self.buffer.read(n * self.stride, to) });
        killed.map_err(|error| Fault { from: batch.first, error })?.map_or(Ok(()), Err)
    }
}
