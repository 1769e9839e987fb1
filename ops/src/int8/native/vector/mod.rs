//! Int8 bodies for x86-64 and aarch64, on the widest vectors that the CPU has.
//!
//! - `isa` is what the loops ask of an instruction set; `avx2`, `avx512` and `neon` provide it.
//! - `conv` and `depthwise` stage a `band` of their input and pack a `column` of weights, both in `scratch`
//!   memory, and `tiles` multiplies the two.
//! - `add` and `pool` need no scratch memory.
//! - `share` divides a result between threads.
//!
//! A `None` declines the dispatch. Once a workgroup is taken, none is expected, and it would fail the dispatch.

mod add;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod band;
mod column;
mod conv;
mod depthwise;
mod isa;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pool;
mod scratch;
mod share;
#[cfg(test)]
mod tests;
mod tiles;

use kernlet_soft::native::{Body, Stop, Work};

use self::isa::Isa;

/// A body that runs `$run` with the first instruction set that the CPU has.
macro_rules! widest {
    ($run:expr) => {
        Body::any(|work| {
            #[cfg(target_arch = "x86_64")]
            let outcome = with::<avx512::Avx512>(work, $run)
                .or_else(|| with::<avx2::Avx2<true>>(work, $run))
                .or_else(|| with::<avx2::Avx2<false>>(work, $run));
            #[cfg(target_arch = "aarch64")]
            let outcome =
                with::<neon::Neon<true>>(work, $run).or_else(|| with::<neon::Neon<false>>(work, $run));
            outcome.unwrap_or(Err(Stop::Decline))
        })
    };
}

pub(super) const ADD: Body = widest!(add::run);
pub(super) const AVERAGE_POOL: Body = widest!(pool::run::<_, false>);
pub(super) const CONV: Body = widest!(conv::run);
pub(super) const DEPTHWISE: Body = widest!(depthwise::run);
pub(super) const MAX_POOL: Body = widest!(pool::run::<_, true>);

/// What `run` comes to, if the CPU has `I`.
fn with<I: Isa>(work: &mut Work<'_>, run: fn(I, &mut Work<'_>) -> Option<()>) -> Option<Result<(), Stop>> {
    I::detect().map(|isa| run(isa, work).ok_or(Stop::Decline))
}
