//! The subcommands. Each has its `Args` and an `execute`.

pub(crate) mod compile;
pub(crate) mod devices;
pub(crate) mod run;
pub(crate) mod selftest;
