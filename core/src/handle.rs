//! Handles to kernels, bundles and query sets, and what all handles share.

use crate::backend::Backend;
use crate::table::Id;
use crate::{Device, Element, Resource, Result, Tensor};

/// A handle to a loaded kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel(pub(crate) Id);

/// A handle to commands that were recorded once, to be replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bundle(pub(crate) Id);

/// A handle to a set of timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QuerySet {
    pub(crate) id: Id,
    pub(crate) len: u32,
}

/// Something that [`Device::free`] takes: a [`Tensor`], [`Kernel`], [`Bundle`] or [`QuerySet`].
pub trait Handle: sealed::Free {}

impl<H: sealed::Free> Handle for H {}

pub(crate) mod sealed {
    pub trait Free {
        fn free_on<B: super::Backend>(&self, device: &super::Device<B>) -> super::Result<()>;
    }
}

impl<T: Element> sealed::Free for Tensor<T> {
    fn free_on<B: Backend>(&self, device: &Device<B>) -> Result<()> {
        device.free_tensor(&self.view)
    }
}

impl sealed::Free for Kernel {
    fn free_on<B: Backend>(&self, device: &Device<B>) -> Result<()> {
        device.free_object(self.0, Resource::Kernel)
    }
}

impl sealed::Free for Bundle {
    fn free_on<B: Backend>(&self, device: &Device<B>) -> Result<()> {
        device.free_object(self.0, Resource::Bundle)
    }
}

impl sealed::Free for QuerySet {
    fn free_on<B: Backend>(&self, device: &Device<B>) -> Result<()> {
        device.free_object(self.id, Resource::QuerySet)
    }
}
