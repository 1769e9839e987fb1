//! Holds every op to a reference in f64, on every backend, with its own limits and with the portable ones.

#[path = "../common/mod.rs"]
mod common;

mod axes;
mod camera;
mod elementwise;
mod long;
mod native;
mod products;
#[cfg(feature = "compiler")]
mod programs;
mod refusals;
mod rig;
mod signals;
