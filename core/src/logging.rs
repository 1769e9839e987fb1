//! Sends log messages to `log`, to defmt, to both or nowhere.
//!
//! Each has its own filter by severity: the logger's level, and `DEFMT_LOG` at build time. A message's
//! arguments must be positional, and both `Display` and `defmt::Format`.

macro_rules! emit {
    ($level:ident, $text:literal $(, $argument:expr)*) => {{
        #[cfg(feature = "log")]
        log::$level!($text $(, $argument)*);
        #[cfg(feature = "defmt")]
        defmt::$level!($text $(, $argument)*);
        $(let _ = &$argument;)*
    }};
}

macro_rules! warning {
    ($($message:tt)*) => { $crate::logging::emit!(warn, $($message)*) };
}

macro_rules! debug {
    ($($message:tt)*) => { $crate::logging::emit!(debug, $($message)*) };
}

macro_rules! trace {
    ($($message:tt)*) => { $crate::logging::emit!(trace, $($message)*) };
}

pub(crate) use {debug, emit, trace, warning};
