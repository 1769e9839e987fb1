//! Bodies for microcontrollers. They lay out windows and share out pixels alike, and only their `loops` differ.
//!
//! The convolutions decline if they are short of scratch memory, which is never so with `Model::scratch_bytes`.
#![allow(unsafe_code, reason = "loops on pointers that each body checks against its bindings")]

#[macro_use]
mod loops;

#[cfg(arm_dsp)]
mod add;
mod average_pool;
mod conv;
mod depthwise;
mod layer;
mod plain;
mod window;

use kernlet_soft::native::Body;

#[cfg(arm_dsp)]
pub(super) const ADD: Body = Body::any(add::run);
pub(super) const AVERAGE_POOL: Body = Body::any(average_pool::run);
pub(super) const CONV: Body = Body::any(conv::run);
pub(super) const DEPTHWISE: Body = Body::any(depthwise::run);
pub(super) const PLAIN_CONV: Body = Body::any(plain::conv);
pub(super) const PLAIN_DEPTHWISE: Body = Body::any(plain::depthwise);
