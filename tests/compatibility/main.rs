//! Holds every release to what the first one offered: its stored packages, and its public API.
//!
//! A failure here is a broken promise. Add to these files, and change nothing that is in them.

mod names;
mod native_program;
mod packages;
mod program;
mod reports;
mod stored_program;
