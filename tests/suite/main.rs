//! The one suite that every backend runs.

#[path = "../common/mod.rs"]
mod common;

mod arguments;
mod backend_calls;
mod bundles;
mod cache;
mod choice;
mod counters;
mod dispatch;
mod fences;
mod field_reports;
mod handles;
#[cfg(target_os = "linux")]
mod imports;
mod indirect;
mod isolation;
mod kernels;
mod limits;
mod long_work;
mod memory;
mod overlaps;
mod packages;
#[path = "../common/proxy.rs"]
mod proxy;
mod recovery;
mod textures;
mod threads;
mod timestamps;
mod transfers;
mod watchdog;
