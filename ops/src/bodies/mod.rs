//! The native bodies of the ops on a host. Each has its kernel's name, and hands its parameters to a loop of `kernlet-cpu`.
//!
//! A replay may bring any parameters and grid. A body declines those that its loop does not take, and the kernel is
//! interpreted.
#![allow(unsafe_code, reason = "threads share one result")]

mod elementwise;
mod lines;
mod products;
mod signal;

use bytemuck::Pod;
use kernlet_cpu::{Input, Output, Worker};
use kernlet_soft::native::{Stop, Work};

pub(crate) use self::elementwise::{activate, arithmetic, cast, transpose};
pub(crate) use self::lines::{argmax, layer_norm, prefix_sum, prefix_sum_u32, reduce, softmax};
pub(crate) use self::products::{conv2d, matmul_thin, matmul_thin_f16, matmul_tiled, matmul_tiled_f16};
pub(crate) use self::signal::{fft, fir, grey, resize};
use crate::host;

type Outcome = Result<(), Stop>;

/// Parameters that are all `u32`.
fn words<const N: usize>(work: &Work<'_>, slot: usize) -> Result<[usize; N], Stop> {
    Ok(work.params::<[u32; N]>(slot)?.map(|word| word as usize))
}

/// The choice that a parameter numbers.
fn choice<T: Copy>(number: usize, choices: &[T]) -> Result<T, Stop> {
    choices.get(number).copied().ok_or(Stop::Decline)
}

fn require(holds: bool) -> Outcome {
    holds.then_some(()).ok_or(Stop::Decline)
}

/// An operand that may have the bytes of the result in slot `result`.
fn operand<'a>(work: &Work<'a>, slot: usize, result: usize) -> Result<Input<'a>, Stop> {
    if work.is_same(slot, result) { Ok(None) } else { work.input(slot).map(Some) }
}

/// Runs a loop that makes the binding in `slot`, if the grid has the `groups` in which the kernel would make all of it.
///
/// `make` gives its arguments to one loop, with others that come from the bindings alone.
pub(crate) fn run<T: Pod>(
    work: &mut Work<'_>,
    slot: usize,
    groups: usize,
    make: impl FnOnce(Output<'_, T>, &mut Worker<'_>) -> Option<()>,
) -> Outcome {
    let [columns, rows, _] = work.grid().map(u64::from);
    require(groups as u64 <= columns * rows)?;
    let y = work.output_in_place(slot)?;
    // SAFETY: `Work` gives no slice of these bytes, and all threads have the same bindings, so they call the loop alike.
    let y = unsafe { Output::shared(y.as_ptr()) };
    host::run(work, |worker| make(y, worker))
}
