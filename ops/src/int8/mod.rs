//! Networks whose memory is planned ahead for every device, and that firmware keeps in flash.
//!
//! A [`Model`] comes from `kernlet-tflite`, from a graph, or from a `Builder`, which has a method for each int8 op and
//! needs the `std` feature. Those ops are prebuilt, and give TFLite Micro's bytes on every device. A graph generates
//! kernels for all else. A [`Network`] is a model on a device, and a [`Runner`] is one with no device.

#[cfg(feature = "std")]
mod builder;
mod commands;
#[cfg(feature = "std")]
mod emit;
mod inference;
#[cfg(not(target_os = "none"))]
mod long;
mod model;
mod native;
mod network;
mod params;
#[doc(hidden)]
pub mod parts;
mod port;
mod runner;
#[cfg(not(target_os = "none"))]
mod team;

#[cfg(feature = "std")]
pub use builder::{Builder, Filters, Fused, Value, Window};
pub use inference::Inference;
pub use model::{Layer, Model};
pub use network::Network;
pub use port::{Port, Quantisation};
pub use runner::Runner;

/// The [`Model`](crate::int8::Model) that the build script saved under this name, as a constant expression.
///
/// Its weights stay in the program's read-only data, and only the kernels that it uses are linked.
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

/// For saved models only: a function that gives a generated kernel's package, with its native code.
#[doc(hidden)]
#[macro_export]
macro_rules! __generated_kernel {
    ($package:literal, $code:literal) => {{
        #[allow(warnings, unused, clippy::all, clippy::pedantic, clippy::restriction, reason = "generated")]
        mod code {
            use $crate::int8::parts::kernlet_soft;
            include!(concat!(env!("OUT_DIR"), "/kernlet/", $code));
        }
        || Ok($crate::int8::parts::__compiled_from_wgsl!($package)?.with_native(&code::NATIVE))
    }};
}
