//! Bodies for Arm's DSP extension, as on the Cortex-M4 and M7.
//!
//! The convolutions decline if they are short of scratch memory, which is never so with `Model::scratch_bytes`.
#![allow(unsafe_code, reason = "assembly, on pointers that each body checks against its bindings")]

#[macro_use]
mod frame;

mod add;
mod conv;
mod conv_loops;
mod depthwise;
mod layer;
mod plain;
mod window;

use kernlet_soft::native::Body;

pub(super) const ADD: Body = Body::any(add::run);
pub(super) const CONV: Body = Body::any(conv::run);
pub(super) const DEPTHWISE: Body = Body::any(depthwise::run);
pub(super) const PLAIN_CONV: Body = Body::any(plain::conv);
pub(super) const PLAIN_DEPTHWISE: Body = Body::any(plain::depthwise);
