//! Works out what a kernel needs of its caller and of a device.

mod bindings;
mod features;

pub(crate) use bindings::{Binding, bindings, declaration};
pub(crate) use features::{Need, needs};
