//! The least firmware less the interpreter: the flash that core and the backend take around any engine.
#![no_std]
#![no_main]

use core::hint::black_box;

use kernlet_core::backend::Step;
use kernlet_core::package::Form;
use kernlet_core::{Package, Result};
use kernlet_soft::Engine;
use kernlet_soft::engine::{Claim, Fuel, Job, Seat};
use kernlet_soft::fixed::Format;

/// Takes every workgroup, and computes nothing.
#[derive(Default)]
struct Idle;

#[allow(unsafe_code, reason = "an engine's `run` is an unsafe function")]
impl Engine for Idle {
    fn format(&self) -> Option<Format> {
        Some(Format::Q16_16)
    }

    fn verify(&self, _: &Package<'_>, _: &Form<'_>) -> Result<()> {
        Ok(())
    }

    unsafe fn run(&self, job: &Job<'_>, seat: &mut Seat, claim: Claim<'_>, fuel: &mut Fuel) -> Result<Step> {
        while black_box(claim()).is_some() {}
        black_box((job, seat, fuel));
        black_box(Ok(Step::Done))
    }
}

rig::device!(Idle, pool: 1024, scratch: 1024, tables: [4, 1, 5]);
rig::main!(run);

fn run() -> Result<bool> {
    // Every call must succeed, and the output must still be zeros.
    Ok(!budgets::scale_once(open()?, &budgets::kernels::scale()?)?)
}
