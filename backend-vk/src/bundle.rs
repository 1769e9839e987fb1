//! Bundles, as secondary command buffers.
#![allow(unsafe_code, reason = "records valid commands")]

use std::sync::Arc;

use ash::vk;
use kernlet_core::Result;
use kernlet_core::backend::Walk;

use crate::Vulkan;
use crate::backend::Resources;
use crate::encoder::{Encoder, has_verdict};
use crate::recording::{Recording, Room};

/// A bundle on a Vulkan device.
#[derive(Clone)]
pub struct Bundle {
    pub(crate) recording: Arc<Recording>,
    /// Some dispatch is indirect or has a loop bound, so there is a verdict to collect.
    pub(crate) has_verdict: bool,
}

impl Bundle {
    /// # Safety
    ///
    /// The commands are valid, and no kernel is watched.
    pub(crate) unsafe fn record(resources: &Resources, walk: Walk<'_, Vulkan>) -> Result<Self> {
        let (mut size, mut any_verdict) = (Room::default(), false);
        walk(&mut |command| {
            size = size.and(command, resources.uniform_alignment);
            any_verdict |= has_verdict(command);
            Ok(())
        })?;
        let mut recording = Recording::new(&resources.context, &size, vk::CommandBufferLevel::SECONDARY)?;
        let mut encoder = Encoder::new(size.calls + 1);
        // The Raspberry Pi's driver does not apply a primary command buffer's barrier to a secondary's jobs.
        encoder.wait_for_everything();
        // SAFETY: the recording is new, and is as large as these valid commands need.
        unsafe {
            walk(&mut |command| encoder.encode(resources, &recording.notes, command, None))?;
            recording.record(&encoder.script, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
        }
        Ok(Self { recording: Arc::new(recording), has_verdict: any_verdict })
    }
}
