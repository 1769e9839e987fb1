//! Timestamp query pools.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::sync::Arc;

use ash::vk;
use kernlet_core::backend::ticks_to_nanos;
use kernlet_core::{Error, Result};

use crate::context::{Context, Owned};
use crate::error::Named;

/// A set of timestamps on a Vulkan device.
#[derive(Clone)]
pub struct QuerySet {
    pub(crate) pool: Arc<Owned<vk::QueryPool>>,
    pub(crate) len: u32,
}

impl QuerySet {
    pub(crate) fn new(context: &Arc<Context>, len: u32) -> Result<Self> {
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(len);
        // SAFETY: the count is not zero.
        let pool =
            context.own(unsafe { context.device.create_query_pool(&info, None) }, "vkCreateQueryPool")?;
        Ok(Self { pool: Arc::new(pool), len })
    }

    /// # Safety
    ///
    /// The range lies in the set, which has been reset, and which no unfinished command uses.
    pub(crate) unsafe fn read(&self, first: u32, nanos: &mut [u64], valid_bits: u32) -> Result<()> {
        let context = &self.pool.context;
        for (index, ticks) in (first..).zip(nanos.chunks_mut(1)) {
            // SAFETY: the caller's promise.
            match unsafe {
                context.device.get_query_pool_results(
                    self.pool.raw,
                    index,
                    ticks,
                    vk::QueryResultFlags::TYPE_64,
                )
            } {
                Err(vk::Result::NOT_READY) => return Err(Error::TimestampUnwritten(index as usize)),
                result => result.call("vkGetQueryPoolResults")?,
            }
        }
        ticks_to_nanos(nanos, valid_bits, (f64::from(context.limits.timestamp_period) * 1e3).round() as u64);
        Ok(())
    }
}
