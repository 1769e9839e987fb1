//! Which layers need the [long form](crate::long) of their op, and how many workgroups that takes.

use kernlet_core::{Package, Result};

use super::params::WindowParams;
use crate::kernels;
use crate::long::is_long;

/// An op's long form.
#[derive(Debug)]
pub(super) struct LongOp {
    pub(super) package: fn() -> Result<Package<'static>>,
    /// Its workgroups for a layer's parameters, or `None` if the usual kernel serves them.
    pub(super) groups: fn(&[u32]) -> Option<usize>,
}

pub(super) static CONV: LongOp = LongOp {
    package: || Ok(kernels::int8_conv_long()?),
    groups: |params| windowed(params, |p| [p.rows, p.columns, p.channels.div_ceil(4)]),
};
pub(super) static DEPTHWISE: LongOp = LongOp {
    package: || Ok(kernels::int8_depthwise_long()?),
    groups: |params| windowed(params, |p| [p.rows, p.columns]),
};
pub(super) static AVERAGE_POOL: LongOp =
    LongOp { package: || Ok(kernels::int8_average_pool_long()?), groups: pool };
pub(super) static MAX_POOL: LongOp = LongOp { package: || Ok(kernels::int8_max_pool_long()?), groups: pool };
pub(super) static MEAN: LongOp = LongOp { package: || Ok(kernels::int8_mean_long()?), groups: mean };
pub(super) static SOFTMAX: LongOp = LongOp { package: || Ok(kernels::int8_softmax_long()?), groups: softmax };

/// `loops` gives those that make one quad.
fn windowed<const N: usize>(params: &[u32], loops: fn(&WindowParams) -> [u32; N]) -> Option<usize> {
    let p: &WindowParams = bytemuck::try_from_bytes(bytemuck::cast_slice(params)).ok()?;
    let mut nest = [if p.out_channels.is_multiple_of(4) { 1 } else { 4 }; 4];
    nest[1..=N].copy_from_slice(&loops(p).map(|count| count as usize));
    is_long(&nest[..=N]).then_some(p.pixels as usize * p.out_channels as usize)
}

fn pool(params: &[u32]) -> Option<usize> {
    windowed(params, |p| [p.rows.min(p.height), p.columns.min(p.width)])
}

fn mean(params: &[u32]) -> Option<usize> {
    let [columns, rows, planes, .., len] = *params.get(8..)?.first_chunk::<9>()?;
    is_long(&[len.min(4), planes, rows, columns].map(|count| count as usize)).then_some(len as usize)
}

fn softmax(params: &[u32]) -> Option<usize> {
    let [len, row] = params.first_chunk()?.map(|count| count as usize);
    // An invocation's words touch up to three rows unless those are whole words, and it walks each three times.
    let rows = if row.is_multiple_of(4) { 1 } else { 3 };
    is_long(&[rows * 3, row]).then(|| len / row)
}
