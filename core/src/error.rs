//! Everything that can go wrong, with the value and the limit.
//!
//! Tags take a whole word, here and in what an error holds, so that a small processor passes errors on in words.

use core::fmt;

use crate::package::PackageError;
use crate::{ElementType, Features, Label, Limit, Usage};

/// The result of a call to a device.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a call was refused, or why work failed. The device stays usable after all but [`Error::DeviceLost`].
///
/// Sizes and offsets are in bytes unless a message says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "a variant's message shows what its fields mean")]
#[repr(u32)]
pub enum Error {
    /// The handle has been freed, or a bundle uses one that has.
    #[error("this {0} has been freed")]
    StaleHandle(Resource),
    /// The handle belongs to another device.
    #[error("this {0} belongs to another device")]
    ForeignHandle(Resource),
    /// A view was freed, and not the tensor that it came from.
    #[error("a view does not own its bytes: free the tensor that it came from")]
    NotOwner,
    /// A table or a ring has no room: free something, or raise this setting.
    #[error("the `{setting}` setting of {capacity} is used up")]
    Full { setting: Setting, capacity: usize },
    /// A setting is outside its range.
    #[error("the `{setting}` setting is {value}, but must be from {min} to {max}")]
    BadSetting { setting: Setting, value: usize, min: usize, max: usize },
    /// No gap in the pool is wide enough.
    #[error(
        "the `pool` cannot hold {asked} more bytes: {free} are free, and the largest gap is {largest_gap}"
    )]
    OutOfMemory { asked: usize, free: usize, largest_gap: usize },

    /// A shape has more than [`MAX_RANK`](crate::MAX_RANK) axes.
    #[error("a shape has {rank} axes, but the most is {}", crate::MAX_RANK)]
    RankTooHigh { rank: usize },
    /// A size does not fit a `usize`.
    #[error("the size overflows this machine's addresses")]
    SizeOverflow,
    /// A view or an index leaves what it lies in.
    #[error("the range {start}..{end} does not lie within 0..{len}")]
    OutOfBounds { start: usize, end: usize, len: usize },
    /// The two sides of a transfer or a reshape hold different numbers of elements.
    #[error("{given} elements were given where {expected} are needed")]
    LengthMismatch { given: usize, expected: usize },
    /// Tensors that must have one shape do not.
    #[error("the tensors have different shapes")]
    ShapeMismatch,
    /// An offset or a size splits an element or a word.
    #[error("an offset or size of {value} bytes is not a multiple of {alignment}")]
    Unaligned { value: usize, alignment: usize },
    /// A plan's alignment is not a power of two.
    #[error("an alignment of {0} is not a power of two")]
    BadAlignment(usize),
    /// A planned tensor's lifetime runs backwards.
    #[error("a lifetime ends at step {last}, before it starts at step {first}")]
    BadLifetime { first: u32, last: u32 },
    /// A 64-bit value to fill with has unequal halves.
    #[error("a fill repeats 4 bytes, so the halves of a 64-bit value must be equal")]
    WideFill,
    /// A query set would be empty or too large.
    #[error("a query set holds from 1 to {max} timestamps, not {count}")]
    QueryCount { count: usize, max: usize },
    /// The rows of a pitched write would overlap.
    #[error("a row pitch of {pitch} elements is less than a row of {row}")]
    PitchTooSmall { pitch: usize, row: usize },
    /// The tensor was made without a usage that the call needs.
    #[error("the tensor lacks the usage {0}")]
    MissingUsage(Usage),
    /// A new tensor's usage is empty, or has an unknown bit.
    #[error("a tensor needs at least one usage, and only known ones")]
    BadUsage,
    /// The two sides of a copy share bytes.
    #[error("the source and the target of a copy overlap")]
    CopyOverlap,
    /// An op was given tensors that break this rule.
    #[error("{0}")]
    Operand(&'static str),
    /// An op was given a tensor with the wrong extent on an axis.
    #[error("{what} is {given}, but must be {expected}")]
    OperandExtent { what: &'static str, given: usize, expected: usize },
    /// A tensor was asked for with another element type than it has.
    #[error("the elements are {given}, but must be {expected}")]
    WrongElement { given: ElementType, expected: ElementType },

    /// The call or the kernel needs features that the device or its board lacks.
    #[error("the device lacks the feature {0}")]
    MissingFeature(Features),
    /// The kernel passes a limit of the device or its board.
    #[error("kernel{} needs {value} {limit}, but the device allows {max}", kernel.quoted())]
    KernelOverLimit { kernel: Label, limit: Limit, value: u32, max: u32 },
    /// The kernel's SPIR-V is newer than the driver.
    #[error("the kernel is SPIR-V 1.{minor}, but the driver takes at most 1.{max_minor}")]
    SpirvVersion { minor: u8, max_minor: u8 },
    /// A grid passes the limit of an axis. For an indirect one, the work fails.
    #[error("the grid has {groups} workgroups along {axis}, but the device allows {max}")]
    GridTooLarge { axis: char, groups: usize, max: u32 },
    /// A dispatch has more or fewer arguments than the kernel uses bindings.
    #[error("kernel{} takes {expected} arguments, but {given} were given", kernel.quoted())]
    ArgumentCount { kernel: Label, given: usize, expected: usize },
    /// An argument is named after no binding.
    #[error("the kernel declares no binding{}", .0.quoted())]
    UnknownBinding(Label),
    /// An argument does not fit its binding.
    #[error("binding{} (argument {slot}) {problem}", name.quoted())]
    Binding { slot: u8, name: Label, problem: BindingProblem },
    /// The change at this position does not apply to the bundle.
    #[error("change {change} does not apply to the bundle: {reason}")]
    BadChange { change: usize, reason: &'static str },
    /// The timestamp at this index was read before it was written.
    #[error("timestamp {0} has not been written")]
    TimestampUnwritten(usize),
    /// A package cannot be read or loaded.
    #[error(transparent)]
    Package(#[from] PackageError),

    /// The tensor is lent to the host, or is imported and still with its producer.
    #[cfg_attr(feature = "std", error("the tensor is leased, or is imported and has not been acquired"))]
    #[cfg_attr(not(feature = "std"), error("the tensor is leased"))]
    Leased,
    /// A non-blocking call has to wait. It has started the work that is in its way.
    #[error("earlier work must finish first: try again later")]
    WouldBlock,
    /// A wait ran out. The work goes on.
    #[error("the work did not finish in time")]
    Timeout,
    /// A timeout or a timestamp was asked of a backend that has no clock.
    #[error("a timeout needs a clock, and this device was given none")]
    NoClock,
    /// The work was cancelled, by a call or by a failure ahead of it.
    #[error("the work was cancelled")]
    Cancelled,
    /// Failed or cancelled work was to write the tensor, and it has not been rewritten whole.
    #[error("the tensor is an output of failed or cancelled work: rewrite all of it first")]
    Poisoned,
    /// So many failures have come since that this fence's outcome is forgotten.
    #[error("the fence is older than the failures that the device remembers")]
    FenceExpired,
    /// A kernel ran past `max_steps` in software. The line is 0 without debug data.
    #[error("kernel{} did not end within its budget of {steps} steps{}", kernel.quoted(), at(*line))]
    StepBudget { kernel: Label, steps: u64, line: u32 },
    /// Only some invocations of a workgroup reached a barrier. The line is 0 without debug data.
    #[error("only some invocations of a workgroup reached a barrier in kernel{}{}", kernel.quoted(), at(*line))]
    DivergentBarrier { kernel: Label, line: u32 },

    /// There is no driver, or no adapter that can be used.
    #[error("{0}")]
    Unavailable(&'static str),
    /// A call to the driver failed.
    #[error("the driver's {call} failed with {result}")]
    Driver { call: &'static str, result: &'static str },
    /// Another thread kept the GLES context for too long. A later call may succeed.
    #[error("another thread kept the driver's context for the whole `lock_timeout` of {millis} ms")]
    LockTimeout { millis: u64 },
    /// A thread asked for the GLES context while it held it.
    #[error("this thread already holds the driver's context")]
    AlreadyLocked,
    /// The device is gone for good: drop it, and open another.
    #[error("the device is lost: drop it and open another")]
    DeviceLost,
    /// On a GPU, the bound that a kernel was compiled with has cut a loop. The line is 0 if the source has none.
    #[cfg(feature = "std")]
    #[error("a loop in kernel{} did not end within its bound of {iterations} iterations{}", kernel.quoted(), at(*line))]
    LoopBound { kernel: Label, iterations: u32, line: u32 },
    /// A kernel's native code panicked in software.
    #[error("the code of kernel{} panicked", kernel.quoted())]
    KernelPanic { kernel: Label },
    /// A kernel with cooperative matrices has a workgroup that is not whole subgroups wide.
    #[error("kernel{} uses cooperative matrices, so its {width} invocations along x must be a multiple of the device's subgroup size of {subgroup}", kernel.quoted())]
    PartialSubgroup { kernel: Label, width: u32, subgroup: u32 },
    /// A GPU did not run all of a dispatch. The counts are of the piece that it was running.
    #[cfg(feature = "std")]
    #[error("the GPU finished {finished} of {groups} workgroups of kernel{}: its watchdog may have killed the work", kernel.quoted())]
    Killed { kernel: Label, finished: u32, groups: u32 },
    /// A file descriptor cannot be imported.
    #[cfg(feature = "std")]
    #[error("the descriptor {0}")]
    BadDescriptor(&'static str),
    /// More was to be imported than a buffer has.
    #[cfg(feature = "std")]
    #[error("the buffer has {size} bytes, but {needed} are needed")]
    BufferTooShort { size: usize, needed: usize },
}

/// Shows a source line, or nothing for 0, which stands for a package without debug data.
fn at(line: u32) -> impl fmt::Display {
    fmt::from_fn(move |f| if line == 0 { Ok(()) } else { write!(f, ", at line {line}") })
}

/// Why an argument does not fit its binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "a variant's message shows what its fields mean")]
#[repr(u32)]
pub enum BindingProblem {
    /// There is no argument for it.
    #[error("was given no argument")]
    Missing,
    /// There are two arguments for it.
    #[error("was given two arguments")]
    Repeated,
    /// A storage buffer was given parameters.
    #[error("is a storage buffer, which takes a tensor and not `Params`")]
    NeedsTensor,
    /// An immediate block was given a tensor.
    #[error("is an immediate block, which takes `Params` and not a tensor")]
    NeedsParams,
    /// The argument is shorter than the block with one array element.
    #[error("needs at least {min} bytes, but was given {size}")]
    TooSmall { size: usize, min: u32 },
    /// The argument passes the device's range, or the parameters their block.
    #[error("was given {size} bytes, but takes at most {max}")]
    TooLarge { size: usize, max: u32 },
    /// The view does not start at a multiple of the device's alignment.
    #[error("was given a view at offset {offset}, but the device needs a multiple of {alignment}")]
    Unaligned { offset: usize, alignment: u32 },
    /// A written view ends inside a word that it shares with its neighbour.
    #[error("is written, but its view of {size} bytes ends inside a 4-byte word of the tensor")]
    SplitsWord { size: usize },
    /// The tensor's element type is not the binding's.
    #[error("holds {expected}, but was given a tensor of {given}")]
    WrongElement { given: ElementType, expected: ElementType },
    /// A fixed-point tensor met another type than `f32`, or a device of another arithmetic.
    #[error("was given a tensor of {0}, which needs an f32 array and a fixed-point device of that format")]
    FixedPoint(ElementType),
    /// The tensor was made without a usage that the kernel needs.
    #[error("was given a tensor that lacks the usage {0}")]
    MissingUsage(Usage),
    /// A written range overlaps the argument in another slot.
    #[error("is written, and overlaps argument {other}: use `in_place` to bind one range twice")]
    Conflict { other: u8 },
    /// A written range overlaps the counts of the indirect grid.
    #[error("is written, and overlaps the indirect grid")]
    ConflictsWithGrid,
    /// A texture was given something else.
    #[cfg(feature = "textures")]
    #[error("is a texture, and takes what `Tensor::texture` gives")]
    NeedsTexture,
    /// A sampler was given something else.
    #[cfg(feature = "textures")]
    #[error("is a sampler, and takes a `Sampler`")]
    NeedsSampler,
    /// A buffer was given a sampler.
    #[cfg(feature = "textures")]
    #[error("is a buffer, but was given a `Sampler`")]
    NoSampler,
    /// The texture has another dimension than the binding. An array's layers count as an axis.
    #[cfg(feature = "textures")]
    #[error("takes a texture with {expected} axes of texels, but was given one with {given}")]
    TextureAxes { given: u8, expected: u8 },
    /// A storage texture was given another format than it declares.
    #[cfg(feature = "textures")]
    #[error("has the format {expected}, but was given a texture of {given}")]
    TextureFormat { given: crate::TextureFormat, expected: crate::TextureFormat },
    /// The format's channels are not of the type that the kernel reads or writes.
    #[cfg(feature = "textures")]
    #[error("has texels of {expected}, which the format {given} does not give")]
    SampleType { given: crate::TextureFormat, expected: ElementType },
    /// A written range overlaps the sampled texture in another slot.
    #[cfg(feature = "textures")]
    #[error("is written, and overlaps the sampled texture of argument {other}")]
    Sampled { other: u8 },
}

/// What a handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
pub enum Resource {
    /// A [`Tensor`](crate::Tensor).
    Tensor,
    /// A [`Kernel`](crate::Kernel).
    Kernel,
    /// A [`Bundle`](crate::Bundle).
    Bundle,
    /// A [`QuerySet`](crate::QuerySet).
    QuerySet,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tensor => "tensor",
            Self::Kernel => "kernel",
            Self::Bundle => "bundle",
            Self::QuerySet => "query set",
        })
    }
}

/// A capacity that is fixed when a device is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
pub enum Setting {
    /// Bytes that hold every tensor.
    Pool,
    /// Bytes of a GPU's staging ring.
    Staging,
    /// Submissions that a GPU holds at once.
    InFlight,
    /// Live tensors.
    Tensors,
    /// Live kernels, bundles and query sets.
    Objects,
    /// Slots for queued and recorded commands.
    Commands,
    /// Unfinished transfers in the staging ring.
    Transfers,
    /// Fences that are awaited at one time.
    Wakers,
}

impl Setting {
    /// Returns [`Error::BadSetting`] unless `value` is from `min` to `max`.
    pub fn check(self, value: usize, min: usize, max: usize) -> Result<()> {
        if (min..=max).contains(&value) {
            Ok(())
        } else {
            Err(Error::BadSetting { setting: self, value, min, max })
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pool => "pool",
            Self::Staging => "staging",
            Self::InFlight => "in_flight",
            Self::Tensors => "tensors",
            Self::Objects => "objects",
            Self::Commands => "commands",
            Self::Transfers => "transfers",
            Self::Wakers => "wakers",
        })
    }
}
