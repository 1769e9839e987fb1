//! Why bytes cannot be used as a program.

use kernlet_core::package::PackageError;

use super::FORMAT_VERSION;

/// Why a stored program cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "a variant's message shows what its fields mean")]
pub enum ProgramError {
    /// The bytes do not start as a program does.
    #[error("this is not a stored program")]
    NotAProgram,
    /// There are fewer bytes than the header states.
    #[error("the program is cut short: it has {len} of {expected} bytes")]
    Truncated { len: usize, expected: usize },
    /// The bytes have changed since they were written.
    #[error("the program is damaged: its checksum does not match")]
    Checksum,
    /// The program has this format, which this release does not read.
    #[error("the program has format {0}, but this library reads formats 1 to {FORMAT_VERSION}")]
    Version(u32),
    /// The program needs something that a later release has added to the format.
    #[error("the program uses {what} {code}, which this release of the library does not know")]
    Unknown { what: &'static str, code: u32 },
    /// A section, or a record of one, breaks the format's rules.
    #[error("the program's {what} {index} is malformed")]
    Malformed { what: &'static str, index: usize },
    /// The package of one of its kernels cannot be read.
    #[error("kernel {index} of the program cannot be read: {error}")]
    Kernel { index: usize, error: PackageError },
}
