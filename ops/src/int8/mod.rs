//! Quantised networks that give TFLite Micro's bytes on every device, out of memory that is planned ahead.
//!
//! A [`Model`] comes from `kernlet-tflite`, or from a `Builder`, which has a method for each op and needs the
//! `std` feature. A [`Network`] is a model on a device.

#[cfg(feature = "std")]
mod builder;
#[cfg(feature = "std")]
mod emit;
#[cfg(not(target_os = "none"))]
mod long;
mod model;
mod native;
mod network;
mod params;
#[doc(hidden)]
pub mod parts;
mod port;

#[cfg(feature = "std")]
pub use builder::{Builder, Filters, Fused, Value, Window};
pub use model::{Layer, Model};
pub use network::Network;
pub use port::{Port, Quantisation};

/// The [`Model`](crate::int8::Model) that the build script saved under this name, as a constant expression.
///
/// Its weights stay in the program's read-only data, and only the ops that it uses are linked.
///
/// ```text
/// static MODEL: Model = kernlet_ops::include_model!("keywords");
/// const POOL_WORDS: usize = MODEL.activation_bytes() / 4;
/// ```
#[macro_export]
macro_rules! include_model {
    ($name:literal) => {{
        use $crate::int8::parts::*;
        include!(concat!(env!("OUT_DIR"), "/kernlet/", $name, ".model.rs"))
    }};
}
