//! Cuts a GPU's work into submissions that end long before its watchdog would fire.
//!
//! Nothing says how long a kernel takes, so its first dispatch on tensors of a new size is *probed*: it runs in
//! pieces that start small, each alone and timed. Later dispatches are cut by that rate, and nothing waits for them.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::{Bound, Contents, Fault, Groups, Step, Ticket};
use crate::package::Interface;

/// A submission is meant to take this part of the watchdog's time, since a kernel's time may vary with its data.
const MARGIN: u32 = 10;
/// The invocations of a probe's first piece, and how many times larger each may be than the one before.
const FIRST_INVOCATIONS: u64 = 256;
const GROWTH: u64 = 16;
/// How long a probe waits for its piece.
const PROBE_WAIT: Duration = Duration::from_secs(1);
/// The rates that are remembered. One more starts afresh.
const RATES: usize = 1024;

/// A box of workgroups in a dispatch's grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    /// Its first workgroup.
    pub first: [u32; 3],
    /// Its workgroups along each axis.
    pub counts: [u32; 3],
    /// Those of the whole dispatch.
    pub whole: [u32; 3],
}

impl Piece {
    /// The largest box of at most `most` workgroups, and at least one, that follows the first `done` in row-major order.
    fn after(whole: [u32; 3], done: u64, most: u64) -> Self {
        let [x, y, z] = whole.map(u64::from);
        let (first, most) = ([done % x, done / x % y, done / x / y], most.clamp(1, u32::MAX.into()));
        let counts = match first {
            [0, 0, plane] if most >= x * y => [x, y, (most / (x * y)).min(z - plane)],
            [0, row, _] if most >= x => [x, (most / x).min(y - row), 1],
            [column, ..] => [most.min(x - column), 1, 1],
        };
        Self { first: first.map(|n| n as u32), counts: counts.map(|n| n as u32), whole }
    }

    fn len(&self) -> u64 {
        product(self.counts)
    }
}

fn product(counts: [u32; 3]) -> u64 {
    counts.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// A dispatch that can run in pieces.
#[derive(Clone, Copy, Debug)]
pub struct Divisible<'a> {
    kernel: u64,
    /// The kernel's workgroup size.
    size: [u32; 3],
    bindings: &'a [Bound<'a>],
    groups: [u32; 3],
}

impl<'a> Divisible<'a> {
    /// A direct dispatch of a kernel that has this number, since it is watched.
    pub fn of(
        kernel: Option<u64>,
        interface: &Interface<'_>,
        bindings: &'a [Bound<'a>],
        groups: Groups,
    ) -> Option<Self> {
        let Groups::Direct(groups) = groups else { return None };
        Some(Self { kernel: kernel?, size: interface.workgroup_size(), bindings, groups })
    }
}

/// What a [`Pacer`] has a backend do with one dispatch.
pub trait Submitter {
    /// Adds a piece of the dispatch to the open submission, or with `None` all of it.
    fn encode(&mut self, piece: Option<Piece>) -> Result<Step, Fault>;

    /// Starts the open submission, if there is one.
    fn submit(&mut self) -> Result<(), Fault>;

    /// Whether all that was submitted finishes within `timeout`.
    fn drain(&mut self, timeout: Duration) -> bool;

    /// The clock by which pieces are timed.
    fn now(&self) -> Instant {
        Instant::now()
    }
}

/// How far a dispatch has come.
#[derive(Clone, Copy, Debug)]
struct Progress {
    ticket: Ticket,
    done: u64,
    /// The most workgroups of a probe's next piece.
    next: u64,
    /// The workgroups that the probe has timed, and their seconds.
    timed: (u64, f64),
}

/// See the module.
#[derive(Debug)]
pub struct Pacer {
    /// The seconds that a submission may take, and that the open one is expected to.
    budget: f64,
    open: f64,
    /// Seconds for each workgroup. `None` marks a kernel that has run, but only as a first piece.
    rates: HashMap<u64, Option<f64>>,
    progress: Option<Progress>,
}

impl Pacer {
    /// For a watchdog that fires after this long.
    pub fn new(watchdog: Duration) -> Self {
        let budget = (watchdog / MARGIN).as_secs_f64();
        Self { budget, open: 0.0, rates: HashMap::with_capacity(RATES), progress: None }
    }

    /// The backend has started its open submission.
    pub fn flushed(&mut self) {
        self.open = 0.0;
    }

    /// Work has failed, perhaps because a rate was wrong, so every kernel is probed again.
    pub fn forget(&mut self) {
        self.rates.clear();
    }

    /// Feeds a dispatch, or more of it. One that is not divisible gets a submission to itself.
    pub fn dispatch(
        &mut self,
        dispatch: Option<Divisible<'_>>,
        ticket: Ticket,
        gpu: &mut impl Submitter,
    ) -> Result<Step, Fault> {
        let Some(dispatch) = dispatch else { return self.add(None, f64::INFINITY, gpu) };
        let next = FIRST_INVOCATIONS / product(dispatch.size);
        let fresh = Progress { ticket, done: 0, next, timed: (0, 0.0) };
        let mut progress = self.progress.take().filter(|progress| progress.ticket == ticket).unwrap_or(fresh);
        let key = self.key(&dispatch);
        let step = match self.rates.get(&key).copied().flatten() {
            Some(rate) => self.cut(dispatch.groups, rate, &mut progress, gpu),
            None => self.probe(dispatch.groups, key, &mut progress, gpu),
        }?;
        self.progress = (step == Step::Again).then_some(progress);
        Ok(step)
    }

    /// Sizes count to within a factor of two, and parameters not at all, since they often change with each frame.
    fn key(&self, dispatch: &Divisible<'_>) -> u64 {
        let mut hasher = self.rates.hasher().build_hasher();
        (dispatch.kernel, product(dispatch.groups).leading_zeros()).hash(&mut hasher);
        for bound in dispatch.bindings {
            if let Contents::Span(span) = bound.contents {
                span.len.leading_zeros().hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// Adds work of this many seconds to the open submission, or to a new one if that would grow too long.
    fn add(&mut self, piece: Option<Piece>, seconds: f64, gpu: &mut impl Submitter) -> Result<Step, Fault> {
        if self.open > 0.0 && self.open + seconds > self.budget {
            self.open = 0.0;
            gpu.submit()?;
        }
        let step = gpu.encode(piece)?;
        if step == Step::Done {
            self.open += seconds;
        }
        Ok(step)
    }

    fn cut(
        &mut self,
        groups: [u32; 3],
        rate: f64,
        progress: &mut Progress,
        gpu: &mut impl Submitter,
    ) -> Result<Step, Fault> {
        while progress.done < product(groups) {
            let piece = Piece::after(groups, progress.done, (self.budget / rate) as u64);
            if self.add(Some(piece), piece.len() as f64 * rate, gpu)? == Step::Again {
                return Ok(Step::Again);
            }
            progress.done += piece.len();
        }
        Ok(Step::Done)
    }

    /// It gives up its turn after each budget's worth, so that a timeout or a cancel can act.
    fn probe(
        &mut self,
        groups: [u32; 3],
        key: u64,
        progress: &mut Progress,
        gpu: &mut impl Submitter,
    ) -> Result<Step, Fault> {
        self.open = 0.0;
        gpu.submit()?;
        let mut spent = 0.0;
        while progress.done < product(groups) {
            let (piece, start) = (Piece::after(groups, progress.done, progress.next), gpu.now());
            if spent > self.budget || !gpu.drain(Duration::ZERO) || gpu.encode(Some(piece))? == Step::Again {
                return Ok(Step::Again);
            }
            gpu.submit()?;
            gpu.drain(PROBE_WAIT);
            let seconds = (gpu.now() - start).as_secs_f64();
            // A driver may compile a kernel when it first runs, so the very first piece does not count.
            if progress.done > 0 || self.rates.contains_key(&key) {
                progress.timed = (progress.timed.0 + piece.len(), progress.timed.1 + seconds);
            }
            progress.done += piece.len();
            progress.next = ((piece.len() as f64 * self.budget / seconds) as u64).min(piece.len() * GROWTH);
            spent += seconds;
        }
        if self.rates.len() == RATES {
            self.rates.clear();
        }
        let (groups, seconds) = progress.timed;
        self.rates.insert(key, (groups > 0).then(|| seconds / groups as f64));
        Ok(Step::Done)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    const WATCHDOG: Duration = Duration::from_millis(500);

    /// A GPU with a clock of its own, that takes two submissions at a time.
    struct Gpu {
        per_group: Duration,
        clock: Instant,
        open: Vec<Piece>,
        submitted: Vec<Vec<Piece>>,
        in_flight: usize,
        waits: usize,
    }

    impl Gpu {
        fn new(per_group: Duration) -> Self {
            let (open, submitted) = Default::default();
            Self { per_group, clock: Instant::now(), open, submitted, in_flight: 0, waits: 0 }
        }

        fn time(&self, submission: &[Piece]) -> Duration {
            Duration::from_micros(200)
                + self.per_group * submission.iter().map(Piece::len).sum::<u64>() as u32
        }

        /// Feeds dispatches as a device would, and gives the submissions.
        fn run(&mut self, pacer: &mut Pacer, dispatches: &[[u32; 3]]) -> Vec<Vec<Piece>> {
            for (&groups, ticket) in dispatches.iter().zip(1..) {
                let dispatch = Divisible { kernel: 1, size: [64, 1, 1], bindings: &[], groups };
                while pacer.dispatch(Some(dispatch), ticket, self).unwrap() == Step::Again {
                    self.finish(pacer);
                }
            }
            self.finish(pacer);
            std::mem::take(&mut self.submitted)
        }

        fn finish(&mut self, pacer: &mut Pacer) {
            self.submit().unwrap();
            pacer.flushed();
            self.in_flight = 0;
        }
    }

    impl Submitter for Gpu {
        fn encode(&mut self, piece: Option<Piece>) -> Result<Step, Fault> {
            if self.in_flight == 2 {
                return Ok(Step::Again);
            }
            self.open.push(piece.unwrap_or_default());
            Ok(Step::Done)
        }

        fn submit(&mut self) -> Result<(), Fault> {
            if !self.open.is_empty() {
                self.clock += self.time(&self.open);
                self.submitted.push(std::mem::take(&mut self.open));
                self.in_flight += 1;
            }
            Ok(())
        }

        fn drain(&mut self, timeout: Duration) -> bool {
            if !timeout.is_zero() {
                (self.in_flight, self.waits) = (0, self.waits + 1);
            }
            self.in_flight == 0
        }

        fn now(&self) -> Instant {
            self.clock
        }
    }

    fn groups_of(piece: &Piece) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| piece.first[axis]..piece.first[axis] + piece.counts[axis]);
        zs.flat_map(move |z| {
            let xs = xs.clone();
            ys.clone().flat_map(move |y| xs.clone().map(move |x| [x, y, z]))
        })
    }

    #[test]
    fn a_long_dispatch_runs_each_workgroup_once_in_submissions_far_below_the_watchdog() {
        for whole in [[20_000, 1, 1], [1, 1, 20_000], [37, 23, 29], [700, 30, 1]] {
            let (mut gpu, mut pacer) = (Gpu::new(Duration::from_micros(300)), Pacer::new(WATCHDOG));
            for is_probed in [true, false] {
                gpu.waits = 0;
                let submissions = gpu.run(&mut pacer, &[whole]);
                let all = Piece { first: [0; 3], counts: whole, whole };
                assert!(submissions.iter().flatten().flat_map(groups_of).eq(groups_of(&all)));
                assert!(submissions.iter().all(|submission| gpu.time(submission) < WATCHDOG / 8));
                assert!(submissions.len() < 400, "{} submissions", submissions.len());
                assert_eq!(gpu.waits > 0, is_probed);
            }
        }
    }

    #[test]
    fn short_dispatches_share_a_submission_once_they_are_known_and_a_long_run_of_them_is_cut() {
        let (mut gpu, mut pacer) = (Gpu::new(Duration::from_micros(1)), Pacer::new(WATCHDOG));
        gpu.run(&mut pacer, &[[2, 1, 1], [2, 1, 1], [5000, 1, 1]]);
        assert_eq!(gpu.run(&mut pacer, &[[2, 1, 1], [5000, 1, 1], [3, 1, 1], [4500, 1, 1]]).len(), 1);
        let submissions = gpu.run(&mut pacer, &[[5000, 1, 1]; 200]);
        assert_eq!(submissions.iter().flatten().count(), 200);
        assert!(submissions.iter().all(|submission| gpu.time(submission) < WATCHDOG / 8));
    }

    #[test]
    fn a_kernel_is_probed_again_after_a_failure() {
        let (mut gpu, mut pacer) = (Gpu::new(Duration::from_micros(1)), Pacer::new(WATCHDOG));
        gpu.run(&mut pacer, &[[5000, 1, 1]]);
        gpu.per_group = Duration::from_millis(1);
        pacer.forget();
        let submissions = gpu.run(&mut pacer, &[[5000, 1, 1]]);
        assert!(submissions.iter().all(|submission| gpu.time(submission) < WATCHDOG / 8));
    }

    #[test]
    fn a_dispatch_that_cannot_be_cut_has_a_submission_to_itself() {
        let (mut gpu, mut pacer) = (Gpu::new(Duration::ZERO), Pacer::new(WATCHDOG));
        for ticket in [1, 2] {
            assert_eq!(pacer.dispatch(None, ticket, &mut gpu).unwrap(), Step::Done);
        }
        assert_eq!((gpu.submitted.len(), gpu.open.len()), (1, 1));
    }
}
