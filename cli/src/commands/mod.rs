//! The subcommands. Each has its `Args` and an `execute`.

pub(crate) mod bench;
pub(crate) mod check;
pub(crate) mod compile;
pub(crate) mod completions;
pub(crate) mod debug;
pub(crate) mod devices;
pub(crate) mod infer;
pub(crate) mod inspect;
pub(crate) mod library;
pub(crate) mod run;
pub(crate) mod selftest;
