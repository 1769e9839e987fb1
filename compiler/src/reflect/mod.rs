//! Works out what a kernel needs of its caller and of a device.

mod bindings;
mod features;
mod workgroup;

pub(crate) use bindings::{Binding, bindings, declaration, element};
pub(crate) use features::{Need, needs};
pub(crate) use workgroup::{WorkgroupBlocks, WorkgroupMemory, workgroup_memory};
