#![cfg_attr(feature = "compiler", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "compiler"), doc = "Runs one kernel on Vulkan, GLES or in software.")]

mod any;
#[cfg(feature = "check")]
pub mod check;
#[cfg(feature = "compiler")]
mod compile;
#[cfg(feature = "check")]
pub mod debug;
mod device;
mod error;
#[cfg(feature = "ops")]
#[doc(hidden)]
pub mod fastest;
mod mapping;
mod open;
mod options;
#[cfg(all(doc, feature = "default", feature = "check", feature = "onnx", feature = "tflite"))]
pub mod reference;
pub mod testing;
#[cfg(feature = "check")]
mod watched;

pub use any::AnyBackend;
pub use device::Device;
pub use error::{Error, Result};
#[cfg(feature = "graph")]
#[doc(inline)]
pub use fastest::compile_for_fastest;
#[cfg(feature = "ops")]
#[doc(inline)]
pub use fastest::open_fastest;
#[cfg(feature = "compiler")]
pub use kernlet_compiler as compiler;
pub use kernlet_core::backend::{AdapterInfo, AdapterKind, Route};
#[doc(hidden)]
pub use kernlet_core::include_kernels as __include_kernels;
#[cfg(not(feature = "soft"))]
pub use kernlet_core::include_kernels;
pub use kernlet_core::{
    Access, AddressMode, Arg, Args, AsArg, Axes, BindingProblem, BindsTo, Board, Bundle, Capacities, Change,
    Element, ElementType, Error as DeviceError, Features, Fixed, Grid, Handle, Kernel, Label, Limit, Limits,
    LiveTensor, MAX_BINDINGS, MAX_PARAMS_BYTES, MAX_RANK, Named, Package, Params, Planned, PoolStats,
    QuerySet, Resource, Sampler, Setting, Tensor, TensorOptions, Texture, TextureFormat, Usage, backend, f16,
    package, plan,
};
#[cfg(feature = "gles")]
pub use kernlet_gles as gles;
#[cfg(feature = "graph")]
pub use kernlet_graph as graph;
#[cfg(feature = "onnx")]
pub use kernlet_onnx as onnx;
#[cfg(feature = "ops")]
pub use kernlet_ops as ops;
#[cfg(feature = "signal")]
pub use kernlet_signal as signal;
#[cfg(feature = "soft")]
pub use kernlet_soft as soft;
#[cfg(feature = "tflite")]
pub use kernlet_tflite as tflite;
#[cfg(feature = "vulkan")]
pub use kernlet_vk as vulkan;
pub use mapping::Mapping;
pub use open::{adapters, open, open_with};
pub use options::{BackendKind, Options};

/// Takes commands for a [`Device`]'s queue or for a bundle.
pub type Encoder<'a> = kernlet_core::Encoder<'a, AnyBackend>;
/// Stands for submitted work: poll it, wait on it or `.await` it.
pub type Fence<'a> = kernlet_core::Fence<'a, AnyBackend>;
/// Memory from outside, as a tensor that kernels read.
pub type Imported<'a> = kernlet_core::Imported<'a, AnyBackend>;
/// The elements of a tensor, lent to the host.
pub type Lease<'a, T> = kernlet_core::Lease<'a, AnyBackend, T>;

/// Declares a function and a module for each kernel that `kernlet_compiler::build` compiled for this package.
///
/// The function gives the kernel's package, and the module has its `Bindings`. Use it once, in a module of its own:
///
/// ```text
/// mod kernels {
///     kernlet::include_kernels!();
/// }
///
/// let gelu = device.load(&kernels::gelu()?)?;
/// device.run(gelu, kernels::gelu::Bindings { x, y }, Grid::cover(x.len()))?;
/// ```
#[cfg(feature = "soft")]
#[macro_export]
macro_rules! include_kernels {
    () => {
        #[allow(unused_imports, reason = "only native kernels use it")]
        use $crate::soft as kernlet_soft;
        $crate::__include_kernels!();
    };
}

/// Runs the examples in the guides as tests.
#[cfg(all(doctest, feature = "compiler", feature = "soft"))]
#[doc = include_str!("../docs/pi.md")]
#[doc = include_str!("../docs/coming-from.md")]
#[cfg_attr(feature = "graph", doc = include_str!("../docs/transformers.md"))]
struct Guides;
