//! What the GPU tells the host about a batch: a loop that it cut, and a grid that it refused.
//!
//! The reply has a buffer of its own. In one that the host also maps while the batch is encoded, and that holds
//! indirect grids, NVIDIA 580 can hide a kernel's writes from a later plain map.

use kernlet_core::backend::{Fault, LoopReport};
use kernlet_core::{Error, Result};

use crate::memory::Buffer;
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
