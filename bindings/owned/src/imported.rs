//! Imported memory that owns a share of its device.
#![allow(unsafe_code, reason = "borrows from a device that it keeps alive")]

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use kernlet::{ElementType, Mapping};

use crate::{Device, Tensor};

/// The owner of a tensor that is memory from outside.
pub struct Imported {
    // It is dropped first.
    memory: Mutex<kernlet::Imported<'static>>,
    _device: Device,
}

impl Imported {
    /// A tensor of the mapping's bytes.
    pub fn tensor(device: &Device, mapping: Mapping) -> Result<Tensor> {
        // SAFETY: the device stays where it is while a share of it lives, and the borrow ends before the share below.
        let memory = unsafe { &*std::ptr::from_ref::<kernlet::Device>(device) }.import(mapping)?;
        let bytes = memory.tensor();
        let owner = Arc::new(Self { memory: memory.into(), _device: device.clone() });
        Ok(Tensor {
            device: device.clone(),
            bytes,
            element: ElementType::U8,
            shape: [bytes.len()].into(),
            owner,
        })
    }

    /// The memory behind a tensor, to acquire or release.
    pub fn of(tensor: &Tensor) -> Result<MutexGuard<'_, kernlet::Imported<'static>>> {
        let this = tensor.owner.downcast_ref::<Self>().context("the tensor is not imported memory")?;
        Ok(this.memory.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
