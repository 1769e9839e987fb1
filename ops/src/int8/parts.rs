//! What a model is made of. It is public only for the code that `Model::save` writes, and may change.

pub use kernlet_core::__compiled_from_wgsl;
pub use kernlet_core::ElementType::{self, *};
use kernlet_core::{Package, Result};
pub use kernlet_soft;

#[cfg(feature = "std")]
pub use super::builder::{Description, Multiplier, exponentials};
pub use super::commands::Command::{self, *};
#[cfg(feature = "std")]
pub use super::commands::Sources;
pub use super::commands::{Buffer, Commands};
use super::commands::{DAMAGED, Generated, Linked};
pub use super::model::List;
use super::port::MAX_RANK;
use super::{Layer, Model, Port, Quantisation, native};
pub use crate::__generated_kernel as generated_kernel;
use crate::kernels;

/// There is a plan for each alignment from 4 bytes to 256, the most that Vulkan or GLES may ask.
pub const PLANS: usize = 7;
/// Among what a layer reads: the model's weights.
pub const WEIGHTS: u16 = u16::MAX;
/// Among what a layer reads: nothing, for a kernel with one input.
pub const NOTHING: u16 = u16::MAX - 1;

/// The functions that round as TFLite Micro does, for generated kernels too.
pub const ROUNDING_WGSL: &str = include_str!("../../kernels/int8/parts/rounding.wgsl");

/// A kernel. A layer refers to its own, so that a program links no others.
#[derive(Debug)]
pub struct Op {
    pub(super) number: u8,
    pub(super) package: fn() -> Result<Package<'static>>,
    #[cfg(not(target_os = "none"))]
    pub(super) long: Option<&'static super::long::LongOp>,
}

macro_rules! ops {
    ($($number:literal $name:ident = $package:expr $(, $long:ident)?;)*) => {
        $(
            #[doc = concat!("The kernel `", stringify!($name), "`.")]
            pub static $name: Op = Op {
                number: $number,
                package: || Ok($package),
                #[cfg(not(target_os = "none"))]
                long: ops!(@long $($long)?),
            };
        )*
        pub(super) const OP_NAMES: &[&str] = &[$(stringify!($name)),*];
    };
    (@long) => { None };
    (@long $long:ident) => { Some(&super::long::$long) };
}

ops! {
    0 ADD = kernels::int8_add()?.with_native(&native::ADD);
    1 AVERAGE_POOL = kernels::int8_average_pool()?.with_native(&native::AVERAGE_POOL), AVERAGE_POOL;
    2 CONV = kernels::int8_conv()?.with_native(&native::CONV), CONV;
    3 DEPTHWISE = kernels::int8_depthwise()?.with_native(&native::DEPTHWISE), DEPTHWISE;
    4 DEQUANTISE = kernels::int8_dequantise()?;
    5 MAX_POOL = kernels::int8_max_pool()?.with_native(&native::MAX_POOL), MAX_POOL;
    6 MEAN = kernels::int8_mean()?.with_native(&native::MEAN), MEAN;
    7 PAD = kernels::int8_pad()?.with_native(&native::PAD);
    8 QUANTISE = kernels::int8_quantise()?;
    9 REQUANTISE = kernels::int8_requantise()?;
    10 SOFTMAX = kernels::int8_softmax()?, SOFTMAX;
}

/// Stands in for the op of a layer that is one of the model's [`Commands`].
pub static COMMAND: Op = Op {
    number: u8::MAX,
    package: || Err(DAMAGED),
    #[cfg(not(target_os = "none"))]
    long: None,
};

/// Bytes of the arena that hold one activation, with their offset in each plan.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// Without padding.
    pub bytes: u32,
    /// For an alignment of 4 bytes, then of 8, and so on.
    pub offsets: [u32; PLANS],
}

/// How a layer is run.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    /// The slots that come before its result among the bindings.
    pub reads: [u16; 2],
    /// How many workgroups it has. For a [`COMMAND`], which one it is.
    pub groups: u32,
    /// The start and end of its parameters, among the model's.
    pub params: [u32; 2],
}

/// Aligns included bytes as a tensor needs.
#[derive(Debug)]
#[repr(C, align(4))]
pub struct Aligned<B: ?Sized>(pub B);

/// Puts a port together.
pub const fn port(
    element: ElementType,
    (rank, extents): (u8, [usize; MAX_RANK]),
    (scale, zero_point): (f32, i32),
    slot: u16,
) -> Port {
    Port { element, rank, extents, quantisation: Quantisation { scale, zero_point }, slot }
}

/// Puts a layer together.
pub const fn layer(
    name: &'static str,
    op: &'static Op,
    macs: u64,
    result: Port,
    dispatch: Dispatch,
) -> Layer {
    Layer { name, op, macs, result, dispatch }
}

/// Puts a model together.
pub const fn model(
    [inputs, outputs]: [&'static [Port]; 2],
    layers: &'static [Layer],
    params: &'static [u32],
    (slots, arena, scratch): (&'static [Slot], [u32; PLANS], u32),
    weights: &'static Aligned<[u8]>,
    (reuses_input, command_slots, kernel_count): (bool, u8, u16),
    (commands, generated): (&'static [Commands], &'static [Linked]),
) -> Model {
    Model {
        inputs: List::Static(inputs),
        outputs: List::Static(outputs),
        layers: List::Static(layers),
        params: List::Static(params),
        slots: List::Static(slots),
        weights: List::Static(&weights.0),
        arena,
        scratch,
        reuses_input,
        command_slots,
        kernel_count,
        commands: List::Static(commands),
        generated: Generated::Static(generated),
    }
}
