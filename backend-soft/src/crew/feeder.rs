//! The feeding thread's part of a dispatch: it runs workgroups, and invites as many helpers as the rest will repay.
//!
//! A body may announce its work before it starts. Otherwise the thread runs a little, and extrapolates.
//! Work is counted as fuel is, and a host does a few thousand units in a microsecond.

use core::cell::OnceCell;
use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use std::sync::OnceLock;

use kernlet_core::Result;
use kernlet_core::backend::Step;

use super::mailbox::HELPER_SPIN;
use super::shares::{ClaimSize, Division, take_run};
use super::{Crew, Member, Slice, lock};
use crate::engine::{Claims, Engine, Fuel, Job, Run, Seat, catch_panic};
use crate::host::system_clock;

/// The least work for each thread that repays the cache lines which pass between them.
const WORTH_SHARING: u64 = 1 << 13;
/// The work that repays the system call which wakes a helper, in one dispatch or in several that follow closely.
const WORTH_WAKING: u64 = 1 << 18;
/// The least work that repays a body's set-up for one claim.
const WORTH_CLAIMING: u64 = 1 << 13;
/// The work before the first extrapolation. It doubles before each further one.
const PROBE: Fuel = 1 << 14;

/// What the feeding thread keeps between slices.
pub(crate) struct Plan {
    /// Counts dispatches, from 1.
    dispatch: u64,
    /// Its own workgroups beyond its seat's run. Until the dispatch is shared, those are all that are left.
    claimed: Range<u64>,
    stage: Stage,
    /// The work that sleeping or preempted helpers have missed, before this dispatch and with it.
    missed: [u64; 2],
    /// When they last missed any, in nanoseconds.
    missed_at: u64,
}

#[derive(Clone, Copy)]
enum Stage {
    /// It has done `spent` work alone, in claims of `size` workgroups.
    Probing {
        spent: u64,
        size: u64,
    },
    Alone,
    Shared(Division),
}

impl Plan {
    pub(crate) const NEW: Self =
        Self { dispatch: 0, claimed: 0..0, stage: Stage::Alone, missed: [0; 2], missed_at: 0 };

    fn start(&mut self, job: &Job<'_>, threads: usize) {
        let groups = job.grid.iter().fold(1u64, |all, &axis| all.saturating_mul(axis.into()));
        // Enough to fill batches, and few enough to balance workgroups whose work differs.
        let (share, invocations) = (groups / threads as u64, job.kernel.invocations());
        let [least, most] = [512, 32 << 10].map(|wanted| u64::from(wanted / invocations));
        self.stage = Stage::Probing { spent: 0, size: (share / 16).clamp(least, most).min(share) };
        (self.dispatch, self.claimed, self.missed[0]) = (self.dispatch + 1, 0..groups, self.missed[1]);
    }

    /// How many of the `helpers`, from the first, are ready or worth waking for `work`.
    fn available(&mut self, helpers: &[Member], work: u64) -> usize {
        let ready = helpers.iter().take_while(|helper| helper.mailbox.is_ready()).count();
        if ready == helpers.len() {
            return ready;
        }
        let now = system_clock();
        if u128::from(now - core::mem::replace(&mut self.missed_at, now)) > HELPER_SPIN.as_nanos() {
            self.missed[0] = 0;
        }
        let missed = self.missed[0].saturating_add(work);
        self.missed[1] = missed % WORTH_WAKING;
        (ready as u64 + missed / WORTH_WAKING).min(helpers.len() as u64) as usize
    }
}

impl Crew {
    /// Runs one slice of a job.
    ///
    /// # Safety
    ///
    /// As for [`Engine::run`]. `fresh` says that this is the dispatch's first slice, and `plan` serves one crew.
    pub(crate) unsafe fn run(
        &self,
        engine: &dyn Engine,
        job: &Job<'_>,
        (seat, plan): (&mut Seat, &mut Plan),
        fuel: &mut Fuel,
        fresh: bool,
    ) -> Result<Step> {
        if fresh {
            plan.start(job, self.members.len());
        }
        let slice = OnceCell::new();
        let mut feeder = Feeder { members: &self.members, engine, job, plan, slice: &slice, withheld: 0 };
        if let Stage::Shared(division) = feeder.plan.stage {
            feeder.adopt(seat, division);
            feeder.invite(division, *fuel);
        }
        // SAFETY: the caller's promise.
        let step = unsafe { feeder.work(seat, fuel) };
        if let Some(slice) = slice.get().filter(|_| !matches!(step, Ok(Step::Done))) {
            slice.over.store(true, Relaxed);
        }
        drop(feeder);
        let Some(slice) = slice.get() else { return step };
        if let Some(&error) = slice.failure.get() {
            return Err(error);
        }
        let helpers = &self.members[1..slice.division.threads];
        let unfinished = helpers.iter().any(|helper| helper.unfinished.load(Relaxed));
        step.map(|step| if unfinished { Step::Again } else { step })
    }
}

/// Gives the feeding thread its workgroups. When it is dropped, every helper has left the slice.
struct Feeder<'a, 'b> {
    members: &'a [Member],
    engine: &'b dyn Engine,
    job: &'b Job<'b>,
    plan: &'a mut Plan,
    /// Set once the helpers are invited.
    slice: &'a OnceCell<Slice<'b>>,
    /// Fuel that the engine is not given, so that it returns after a probe.
    withheld: Fuel,
}

impl Feeder<'_, '_> {
    /// # Safety
    ///
    /// As for [`Engine::run`].
    unsafe fn work(&mut self, seat: &mut Seat, fuel: &mut Fuel) -> Result<Step> {
        let (engine, job, mut probe) = (self.engine, self.job, PROBE);
        loop {
            let given = if let Stage::Probing { .. } = self.plan.stage { probe.min(*fuel) } else { *fuel };
            let mut left = given;
            self.withheld = *fuel - given;
            // SAFETY: the caller's promise.
            let step = catch_panic(job, || unsafe { engine.run(job, seat, self, &mut left) })?;
            *fuel = left + self.withheld;
            if step == Step::Done {
                return Ok(step);
            }
            if let Stage::Probing { spent, size } = &mut self.plan.stage {
                *spent = spent.saturating_add(given.abs_diff(left).into());
                let Range { start: started, end } = self.plan.claimed;
                let rest = spent.saturating_mul(end - started) / started.max(1);
                let size = ClaimSize { least: *size, most: *size };
                self.share(rest, *fuel, |_| size);
                probe = probe.saturating_mul(2);
            }
            if *fuel <= 0 {
                return Ok(step);
            }
        }
    }

    /// Shares the workgroups that are left, if their `work` repays it. `size` is given the workgroups in a share.
    fn share(&mut self, work: u64, fuel: Fuel, size: impl FnOnce(u64) -> ClaimSize) {
        let groups = self.plan.claimed.end - self.plan.claimed.start;
        // A probing thread still has workgroups of its own, so even one more is worth a helper.
        let most = groups.saturating_add((self.plan.claimed.start > 0).into());
        let wanted = (work / WORTH_SHARING).min(most).min(self.members.len() as u64) as usize;
        let helpers = self.plan.available(self.members.get(1..wanted).unwrap_or_default(), work);
        if helpers == 0 {
            return;
        }
        let members = &self.members[..=helpers];
        members.iter().for_each(|member| member.unfinished.store(false, Relaxed));
        let (size, shares) =
            (size(groups / members.len() as u64), members.iter().map(|member| &member.share));
        let division = Division::new(core::mem::take(&mut self.plan.claimed), size, shares);
        self.plan.stage = Stage::Shared(division);
        self.invite(division, fuel);
    }

    fn invite(&mut self, division: Division, fuel: Fuel) {
        let (engine, job, dispatch) = (self.engine, self.job, self.plan.dispatch);
        let (over, failure) = (AtomicBool::new(false), OnceLock::new());
        let slice = self.slice.get_or_init(|| Slice { engine, job, division, dispatch, fuel, over, failure });
        for helper in &self.members[1..division.threads] {
            helper.mailbox.invite(core::ptr::from_ref(slice).cast());
        }
    }

    /// Takes over what a helper left unfinished, if this thread has nothing of its own. Progress must not hang on
    /// a helper that the system is slow to run.
    fn adopt(&mut self, seat: &mut Seat, division: Division) {
        if seat.run.count != 0 || !self.plan.claimed.is_empty() {
            return;
        }
        let mut helpers = self.members[1..division.threads].iter();
        if let Some(helper) = helpers.find(|helper| helper.unfinished.swap(false, Relaxed)) {
            let desk = &mut *lock(&helper.desk.0);
            core::mem::swap(seat, &mut desk.seat);
            core::mem::swap(&mut self.plan.claimed, &mut desk.claimed);
        }
    }
}

impl Claims for Feeder<'_, '_> {
    fn next(&mut self) -> Option<Run> {
        match (self.slice.get(), self.plan.stage) {
            (Some(slice), _) => slice.next_run(self.members, 0, &mut self.plan.claimed),
            (_, Stage::Probing { size, .. }) => take_run(&mut self.plan.claimed, self.job.grid, size),
            _ => take_run(&mut self.plan.claimed, self.job.grid, u64::MAX),
        }
    }

    fn announce(&mut self, work: u64, fuel: &mut Fuel) {
        let Stage::Probing { .. } = self.plan.stage else { return };
        *fuel += core::mem::take(&mut self.withheld);
        self.plan.stage = Stage::Alone;
        let groups = self.plan.claimed.end;
        // Its workgroups have equal work, so only the last claims need be small.
        self.share(work, *fuel, |share| ClaimSize {
            least: (groups.saturating_mul(WORTH_CLAIMING) / work).max(share / 32),
            most: u64::MAX,
        });
    }
}

impl Drop for Feeder<'_, '_> {
    fn drop(&mut self) {
        if let Some(slice) = self.slice.get() {
            self.members[1..slice.division.threads].iter().for_each(|helper| helper.mailbox.recall());
        }
    }
}
