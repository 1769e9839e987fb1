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
#[allow(missing_docs, reason = "the message of each variant is its documentation")]
#[repr(u32)]
pub enum Error {
    #[error("this {0} has been freed")]
    StaleHandle(Resource),
    #[error("this {0} belongs to another device")]
    ForeignHandle(Resource),
    #[error("a view does not own its bytes: free the tensor that it came from")]
    NotOwner,
    #[error("the `{setting}` setting of {capacity} is used up")]
    Full { setting: Setting, capacity: usize },
    #[error("the `{setting}` setting is {value}, but must be from {min} to {max}")]
    BadSetting { setting: Setting, value: usize, min: usize, max: usize },
    #[error(
        "the `pool` cannot hold {asked} more bytes: {free} are free, and the largest gap is {largest_gap}"
    )]
    OutOfMemory { asked: usize, free: usize, largest_gap: usize },

    #[error("a shape has {rank} axes, but the most is {}", crate::MAX_RANK)]
    RankTooHigh { rank: usize },
    #[error("the size overflows this machine's addresses")]
    SizeOverflow,
    #[error("the range {start}..{end} does not lie within 0..{len}")]
    OutOfBounds { start: usize, end: usize, len: usize },
    #[error("{given} elements were given where {expected} are needed")]
    LengthMismatch { given: usize, expected: usize },
    #[error("the tensors have different shapes")]
    ShapeMismatch,
    #[error("an offset or size of {value} bytes is not a multiple of {alignment}")]
    Unaligned { value: usize, alignment: usize },
    #[error("an alignment of {0} is not a power of two")]
    BadAlignment(usize),
    #[error("a lifetime ends at step {last}, before it starts at step {first}")]
    BadLifetime { first: u32, last: u32 },
    #[error("a fill repeats 4 bytes, so the halves of a 64-bit value must be equal")]
    WideFill,
    #[error("a query set holds from 1 to {max} timestamps, not {count}")]
    QueryCount { count: usize, max: usize },
    #[error("a row pitch of {pitch} elements is less than a row of {row}")]
    PitchTooSmall { pitch: usize, row: usize },
    #[error("the tensor lacks the usage {0}")]
    MissingUsage(Usage),
    #[error("a tensor needs at least one usage, and only known ones")]
    BadUsage,
    #[error("the source and the target of a copy overlap")]
    CopyOverlap,
    /// An op was given tensors that break this rule.
    #[error("{0}")]
    Operand(&'static str),
    #[error("{what} is {given}, but must be {expected}")]
    OperandExtent { what: &'static str, given: usize, expected: usize },
    #[error("the elements are {given}, but must be {expected}")]
    WrongElement { given: ElementType, expected: ElementType },

    #[error("the device lacks the feature {0}")]
    MissingFeature(Features),
    #[error("kernel{} needs {value} {limit}, but the device allows {max}", kernel.quoted())]
    KernelOverLimit { kernel: Label, limit: Limit, value: u32, max: u32 },
    #[error("the kernel is SPIR-V 1.{minor}, but the driver takes at most 1.{max_minor}")]
    SpirvVersion { minor: u8, max_minor: u8 },
    #[error("the grid has {groups} workgroups along {axis}, but the device allows {max}")]
    GridTooLarge { axis: char, groups: usize, max: u32 },
    #[error("kernel{} takes {expected} arguments, but {given} were given", kernel.quoted())]
    ArgumentCount { kernel: Label, given: usize, expected: usize },
    #[error("the kernel declares no binding{}", .0.quoted())]
    UnknownBinding(Label),
    #[error("binding{} (argument {slot}) {problem}", name.quoted())]
    Binding { slot: u8, name: Label, problem: BindingProblem },
    #[error("change {change} does not apply to the bundle: {reason}")]
    BadChange { change: usize, reason: &'static str },
    #[error("timestamp {0} has not been written")]
    TimestampUnwritten(usize),
    #[error(transparent)]
    Package(#[from] PackageError),

    #[error("the tensor is leased")]
    Leased,
    #[error("earlier work must finish first: try again later")]
    WouldBlock,
    #[error("the work did not finish in time")]
    Timeout,
    #[error("a timeout needs a clock, and this device was given none")]
    NoClock,
    #[error("the work was cancelled")]
    Cancelled,
    #[error("the tensor is an output of failed or cancelled work: rewrite all of it first")]
    Poisoned,
    #[error("the fence is older than the failures that the device remembers")]
    FenceExpired,
    #[error("kernel{} did not end within its budget of {steps} steps{}", kernel.quoted(), at(*line))]
    StepBudget { kernel: Label, steps: u64, line: u32 },
    #[error("only some invocations of a workgroup reached a barrier in kernel{}{}", kernel.quoted(), at(*line))]
    DivergentBarrier { kernel: Label, line: u32 },

    /// There is no driver, or no adapter that can be used.
    #[error("{0}")]
    Unavailable(&'static str),
    #[error("the driver's {call} failed with {result}")]
    Driver { call: &'static str, result: &'static str },
    #[error("another thread kept the driver's context for the whole `lock_timeout` of {millis} ms")]
    LockTimeout { millis: u64 },
    #[error("this thread already holds the driver's context")]
    AlreadyLocked,
    #[error("the device is lost: drop it and open another")]
    DeviceLost,
}

/// Shows a source line, or nothing for 0, which stands for a package without debug data.
fn at(line: u32) -> impl fmt::Display {
    fmt::from_fn(move |f| if line == 0 { Ok(()) } else { write!(f, ", at line {line}") })
}

/// Why an argument does not fit its binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message of each variant is its documentation")]
#[repr(u32)]
pub enum BindingProblem {
    #[error("was given no argument")]
    Missing,
    #[error("was given two arguments")]
    Repeated,
    #[error("is a storage buffer, which takes a tensor and not `Params`")]
    NeedsTensor,
    #[error("is an immediate block, which takes `Params` and not a tensor")]
    NeedsParams,
    #[error("needs at least {min} bytes, but was given {size}")]
    TooSmall { size: usize, min: u32 },
    #[error("was given {size} bytes, but takes at most {max}")]
    TooLarge { size: usize, max: u32 },
    #[error("was given a view at offset {offset}, but the device needs a multiple of {alignment}")]
    Unaligned { offset: usize, alignment: u32 },
    #[error("is written, but its view of {size} bytes ends inside a 4-byte word of the tensor")]
    SplitsWord { size: usize },
    #[error("holds {expected}, but was given a tensor of {given}")]
    WrongElement { given: ElementType, expected: ElementType },
    #[error("was given a tensor of {0}, which needs an f32 array and a fixed-point device of that split")]
    FixedPoint(ElementType),
    #[error("was given a tensor that lacks the usage {0}")]
    MissingUsage(Usage),
    #[error("is written, and overlaps argument {other}: use `in_place` to bind one range twice")]
    Conflict { other: u8 },
    #[error("is written, and overlaps the indirect grid")]
    ConflictsWithGrid,
}

/// What a handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the handle of that name")]
#[repr(u32)]
pub enum Resource {
    Tensor,
    Kernel,
    Bundle,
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
#[allow(missing_docs, reason = "each is the setting of that name")]
#[repr(u32)]
pub enum Setting {
    Pool,
    Staging,
    InFlight,
    Tensors,
    Objects,
    Commands,
    Transfers,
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
