//! Holds native kernels to the common suite and to the interpreter's results. `build.rs` compiles them.
//!
//! `KERNLET_NATIVE_COUNT` and `KERNLET_NATIVE_SEED` choose other random programs.
#![cfg(test)]

mod common;
mod compare;
mod control;
mod direct;
#[allow(unreachable_pub, dead_code, reason = "it is shared with other programs")]
#[path = "../../random/generator.rs"]
mod generator;
mod operations;
mod random;
#[path = "../../random/run.rs"]
mod run;
mod typed;

// The modules of the common suite that run kernels. Here `common` gives them devices that run native ones.
#[path = "../../suite/arguments.rs"]
mod arguments;
#[path = "../../suite/bundles.rs"]
mod bundles;
#[path = "../../suite/dispatch.rs"]
mod dispatch;
#[path = "../../suite/fences.rs"]
mod fences;
#[path = "../../suite/field_reports.rs"]
mod field_reports;
#[path = "../../suite/indirect.rs"]
mod indirect;
#[path = "../../suite/isolation.rs"]
mod isolation;
#[allow(dead_code, reason = "some serve the modules that are left out")]
#[path = "../../suite/kernels.rs"]
mod kernels;
#[path = "../../suite/memory.rs"]
mod memory;
#[path = "../../suite/threads.rs"]
mod threads;
#[path = "../../suite/transfers.rs"]
mod transfers;

use kernlet::Package;
use kernlet::package::PackageError;

#[forbid(unsafe_code)]
mod native {
    kernlet::include_kernels!();
}

type Make = fn() -> Result<Package<'static>, PackageError>;

/// A kernel that has native code and no bytecode.
struct Built {
    name: &'static str,
    source: &'static str,
    package: Make,
}

include!(concat!(env!("OUT_DIR"), "/table.rs"));

fn built(name: &str) -> &'static Built {
    BUILT.iter().find(|built| built.name == name).unwrap_or_else(|| panic!("no kernel is named `{name}`"))
}
