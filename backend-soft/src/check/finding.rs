//! One thing that the checker found, and how it reads.

use core::fmt;
use std::boxed::Box;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use serde::Serialize;

use crate::watch::{Invocation, Site, printable};

/// Whether a finding fails the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// It is always a bug.
    Error,
    /// It may be what the author meant.
    Warning,
}

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AccessKind {
    /// A plain load.
    Read,
    /// A plain store.
    Write,
    /// An atomic load.
    AtomicRead,
    /// Any other atomic operation.
    AtomicWrite,
}

/// One of the two accesses of a race.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Conflict {
    /// What it does.
    pub kind: AccessKind,
    /// What it reaches, such as `tile[3]`.
    pub element: String,
    /// Who makes it.
    pub invocation: Invocation,
    /// Where.
    pub site: Site,
}

/// The kinds of finding, each with its particulars.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Problem {
    /// Two invocations reach one element, at least one writes it, and nothing orders them.
    #[non_exhaustive]
    Race {
        /// The two, in the order of the source.
        accesses: Box<[Conflict; 2]>,
        /// Every such pair stored one value. That is only a warning.
        same_value: bool,
    },
    /// An index is not below its length. Every backend clamps it.
    #[non_exhaustive]
    OutOfBounds {
        /// As unsigned, so that -1 is 4294967295.
        index: u32,
        /// The number of elements.
        length: u32,
    },
    /// Only some invocations of a workgroup reach a barrier.
    #[non_exhaustive]
    DivergentBarrier {
        /// One that does not.
        absent: Invocation,
    },
    /// Memory that nothing initialised is read, and decides a branch, an address or an output.
    #[non_exhaustive]
    Uninitialised {
        /// What is read.
        element: String,
        /// Where the value has its effect.
        used: Site,
    },
    /// Finite values make a NaN or an infinity. In fixed point: an argument is outside a function's domain.
    #[non_exhaustive]
    NotFinite {
        /// The operation, as a trace names it.
        operation: String,
        /// Its arguments.
        operands: Vec<f32>,
        /// Whether it is a NaN rather than an infinity.
        nan: bool,
    },
    /// An integer is divided by zero.
    DivisionByZero,
    /// A value is beyond the range of fixed point, and is used.
    #[non_exhaustive]
    Saturation {
        /// What it should have been.
        value: f32,
        /// The format that was too narrow.
        fraction_bits: u8,
    },
    /// A value that is not zero becomes zero in fixed point.
    #[non_exhaustive]
    Underflow {
        /// What it should have been.
        value: f32,
        /// The format that was too coarse.
        fraction_bits: u8,
    },
    /// A shuffle or a broadcast reads a lane that is not active or does not exist, and the value decides a branch, an
    /// address or an output.
    #[non_exhaustive]
    InactiveInvocation {
        /// The lane that is read.
        lane: i32,
        /// Where the value has its effect.
        used: Site,
    },
    /// The dispatch has another result in subgroups of another size, by more than rounding explains.
    #[non_exhaustive]
    SubgroupSize {
        /// The size that it ran with, and the nearest with which it differs.
        sizes: [u32; 2],
        /// The first thing that differs.
        effect: String,
    },
    /// The package has no debug data, so the check of its optimised code was partial.
    NoDebugData,
}

impl Problem {
    /// Its kind as JSON spells it, such as `out_of_bounds`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Race { .. } => "race",
            Self::OutOfBounds { .. } => "out_of_bounds",
            Self::DivergentBarrier { .. } => "divergent_barrier",
            Self::Uninitialised { .. } => "uninitialised",
            Self::NotFinite { .. } => "not_finite",
            Self::DivisionByZero => "division_by_zero",
            Self::Saturation { .. } => "saturation",
            Self::Underflow { .. } => "underflow",
            Self::InactiveInvocation { .. } => "inactive_invocation",
            Self::SubgroupSize { .. } => "subgroup_size",
            Self::NoDebugData => "no_debug_data",
        }
    }
}

/// A problem on one line of a kernel, with its repeats folded in.
///
/// The invocation and the particulars are those of the lowest invocation that has it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Whether it fails the check.
    pub severity: Severity,
    /// What is wrong.
    #[serde(flatten)]
    pub problem: Problem,
    /// The name of the entry point.
    pub kernel: String,
    /// The variable that is accessed or, for arithmetic, that the line assigns.
    pub variable: Option<String>,
    /// Who met it.
    pub invocation: Invocation,
    /// Where.
    pub site: Site,
    /// How often it happened; for a race, on how many elements.
    pub count: u64,
}

impl Finding {
    /// What is wrong, in one line.
    pub fn message(&self) -> String {
        let named =
            |before| self.variable.as_ref().map_or(String::new(), |name| format!(" {before} `{name}`"));
        let what = match &self.problem {
            Problem::Race { same_value: false, .. } => format!("data race{}", named("on")),
            Problem::Race { .. } => format!("data race{} between writes of the same value", named("on")),
            &Problem::OutOfBounds { index, length } => {
                let signed = if (index as i32) < 0 { format!(" ({})", index as i32) } else { String::new() };
                format!("index {index}{signed} is out of bounds for length {length}{}", named("of"))
            }
            Problem::DivergentBarrier { .. } => "only some invocations reach a barrier".into(),
            Problem::Uninitialised { element, .. } => format!("read of uninitialised `{element}`"),
            Problem::NotFinite { operation, operands, nan } => {
                let operands: Vec<_> = operands.iter().map(|operand| format!("{operand:?}")).collect();
                let result = if *nan { "NaN" } else { "infinity" };
                format!("{operation}({}) makes {result}{}", operands.join(", "), named("for"))
            }
            Problem::DivisionByZero => format!("integer division by zero{}", named("for")),
            Problem::Saturation { value, fraction_bits } => {
                format!("saturation{}: {value:?} does not fit {}", named("of"), format_name(*fraction_bits))
            }
            Problem::Underflow { value, fraction_bits } => {
                format!("underflow{}: {value:?} becomes zero in {}", named("of"), format_name(*fraction_bits))
            }
            Problem::InactiveInvocation { lane, .. } => {
                format!("read of an inactive invocation, in lane {lane} of the subgroup,")
            }
            Problem::SubgroupSize { .. } => "the result depends on the subgroup size".into(),
            Problem::NoDebugData => "no debug data".into(),
        };
        format!("{} in kernel `{}`", printable(&what), printable(&self.kernel))
    }
}

pub(super) fn format_name(fraction_bits: u8) -> String {
    format!("Q{}.{fraction_bits}", 32 - fraction_bits)
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Error { "error" } else { "warning" })
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            AccessKind::Read => "reads",
            AccessKind::Write => "writes",
            AccessKind::AtomicRead => "atomically reads",
            AccessKind::AtomicWrite => "atomically writes",
        };
        write!(f, "{} {verb} `{}`", self.invocation, printable(&self.element))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.severity, self.message())?;
        let margin = self.site.margin();
        let note =
            |f: &mut fmt::Formatter<'_>, text: &dyn fmt::Display| write!(f, "\n{:margin$} = {text}", "");
        match &self.problem {
            Problem::NoDebugData => {
                note(f, &"its optimised code was checked, which hides some faults and can move a read")?;
                return note(f, &"check its source, or compile it with debug data");
            }
            Problem::Race { accesses, .. } => {
                let [first, second] = &**accesses;
                write!(f, "\n{:#}\n{:2$} = {first}", first.site, "", first.site.margin())?;
                if first.site.to_string() != second.site.to_string() {
                    write!(f, "\n{:#}", second.site)?;
                }
                note(f, second)?;
                if first.invocation.workgroup == second.invocation.workgroup {
                    note(f, &"no barrier for this kind of memory lies between the two")?;
                } else {
                    note(f, &"nothing orders one workgroup before another")?;
                }
                return if self.count > 1 {
                    note(f, &format_args!("on {} elements", self.count))
                } else {
                    Ok(())
                };
            }
            Problem::SubgroupSize { sizes: [usual, other], effect } => {
                write!(f, "\n{:#}", self.site)?;
                note(f, &format_args!("in subgroups of {other} and not {usual}, {}", printable(effect)))?;
                return note(f, &"if the kernel is for one subgroup size only, give that size to the check");
            }
            Problem::DivergentBarrier { absent } => {
                write!(f, "\n{:#}", self.site)?;
                note(f, &format_args!("{} waits here", self.invocation))?;
                return note(f, &format_args!("{absent} does not"));
            }
            _ => write!(f, "\n{:#}", self.site)?,
        }
        note(f, &self.invocation)?;
        if self.count > 1 {
            write!(f, "; {} times in all", self.count)?;
        }
        match &self.problem {
            Problem::Uninitialised { used, .. } | Problem::InactiveInvocation { used, .. } => {
                note(f, &format_args!("the value is used at {used}"))
            }
            _ => Ok(()),
        }
    }
}
