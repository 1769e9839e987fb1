//! Spreads a dispatch's workgroups over threads, one slice at a time.
//!
//! Helpers work only while the feeding thread is inside [`Crew::run`], and sleep otherwise. Each has a seat,
//! so a workgroup that a slice cuts short goes on in the next.
#![allow(unsafe_code, reason = "lends a job on the feeding thread's stack to the helpers")]

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::vec::Vec;

use kernlet_core::backend::Step;
use kernlet_core::{Error, Result};

use crate::engine::{Cursor, Engine, Fuel, Job, Run, Seat, catch_panic};

/// The work that the feeding thread does alone first: about what it costs to wake another.
const ALONE: Fuel = 1 << 17;
/// The work between two looks at whether the slice has ended.
const CHUNK: Fuel = 1 << 17;
/// How long the feeding thread spins for helpers that are about to finish, before it sleeps.
const SPIN: Duration = Duration::from_micros(50);

/// What each thread does in a slice.
type Shift<'a> = &'a (dyn Fn(&mut Seat) + Sync);

pub(crate) struct Crew {
    shared: Arc<Shared>,
    helpers: Vec<JoinHandle<()>>,
}

struct Shared {
    board: Mutex<Board>,
    posted: Condvar,
    finished: Condvar,
    /// Helpers inside the shift. It changes only while `board` is locked.
    working: AtomicUsize,
    cursor: Mutex<Cursor>,
    seats: Vec<Mutex<Seat>>,
}

#[derive(Default)]
struct Board {
    /// The shift that helpers may join.
    shift: Option<Shift<'static>>,
    /// Counts shifts, so that a helper joins each once.
    number: u64,
    closing: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Crew {
    /// Starts a helper for each range of scratch memory. The ranges must outlive the crew.
    pub(crate) fn new(scratch: impl Iterator<Item = NonNull<[u32]>>) -> Result<Self> {
        let shared = Arc::new(Shared {
            board: Mutex::default(),
            posted: Condvar::new(),
            finished: Condvar::new(),
            working: AtomicUsize::new(0),
            cursor: Mutex::new(Cursor::new([0; 3], 0)),
            seats: scratch.map(|scratch| Mutex::new(Seat::new(scratch))).collect(),
        });
        let mut crew = Self { shared, helpers: Vec::new() };
        // A thread allocates as it starts, and that must be over when set-up is.
        let (started, starts) = std::sync::mpsc::channel::<()>();
        for seat in 0..crew.shared.seats.len() {
            let (shared, started) = (Arc::clone(&crew.shared), started.clone());
            let helper = thread::Builder::new().name("kernlet-soft".into()).spawn(move || {
                drop(started);
                shared.help(&shared.seats[seat]);
            });
            crew.helpers
                .push(helper.map_err(|_| Error::Unavailable("the system cannot start more `threads`"))?);
        }
        drop(started);
        _ = starts.recv();
        Ok(crew)
    }

    /// Runs one slice of a job.
    ///
    /// # Safety
    ///
    /// As for [`Engine::run`]. `fresh` says that this is the dispatch's first slice.
    pub(crate) unsafe fn run(
        &self,
        engine: &dyn Engine,
        job: &Job<'_>,
        own: &mut Seat,
        fuel: &mut Fuel,
        fresh: bool,
    ) -> Result<Step> {
        let shared = &*self.shared;
        let run_for = |seat: &mut Seat, most: Fuel, fuel: &mut Fuel| {
            let given = most.min(*fuel);
            let mut left = given;
            // SAFETY: the caller's promise covers its own seat, and the helpers' are as large and are cleared.
            let run = || unsafe { engine.run(job, seat, &mut || lock(&shared.cursor).claim(), &mut left) };
            let step = catch_panic(job, run);
            *fuel -= given - left;
            step
        };
        if fresh {
            *lock(&shared.cursor) = Cursor::new(job.grid, longest_run(job, shared.seats.len() + 1));
            let step = run_for(own, ALONE, fuel)?;
            if step == Step::Done {
                return Ok(step);
            }
            shared.seats.iter().for_each(|seat| lock(seat).clear());
            if *fuel <= 0 {
                return Ok(step);
            }
        } else if own.run.count == 0
            && let Some(mut seat) = shared.seats.iter().map(lock).find(|seat| seat.run.count != 0)
        {
            // Progress must not hang on a helper that the system is slow to wake.
            core::mem::swap(own, &mut seat);
        }

        let (over, failure, allowance) = (AtomicBool::new(false), Mutex::new(None), *fuel);
        let work = |seat: &mut Seat, fuel: &mut Fuel| loop {
            match run_for(seat, CHUNK, fuel) {
                Ok(Step::Done) => return,
                Ok(Step::Again) if *fuel > 0 && !over.load(Relaxed) => continue,
                Ok(Step::Again) => {}
                Err(error) => _ = lock(&failure).get_or_insert(error),
            }
            return over.store(true, Relaxed);
        };
        if shared.has_work() {
            shared.together(&|seat| work(seat, &mut { allowance }), || work(own, fuel));
        } else {
            work(own, fuel);
        }
        let unfinished = own.run.count != 0 || shared.has_work();
        lock(&failure).map_or(Ok(if unfinished { Step::Again } else { Step::Done }), Err)
    }
}

/// How many workgroups a thread claims at once: enough to fill batches, and few enough to share the load.
fn longest_run(job: &Job<'_>, threads: usize) -> u32 {
    let share = job.grid.iter().fold(1u64, |all, &axis| all.saturating_mul(axis.into())) / threads as u64;
    let groups = |invocations: u32| u64::from(invocations / job.kernel.invocations());
    (share / 16).clamp(groups(512), groups(32 << 10)).min(share).clamp(1, Run::MAX.into()) as u32
}

impl Shared {
    /// Whether a helper would find anything to do.
    fn has_work(&self) -> bool {
        !lock(&self.cursor).is_spent() || self.seats.iter().any(|seat| lock(seat).run.count != 0)
    }

    /// Offers `shift` to the helpers while this thread does `own`, and waits for those that took it.
    fn together(&self, shift: Shift<'_>, own: impl FnOnce()) {
        /// Takes the shift back, even if `own` unwinds.
        struct Recall<'a>(&'a Shared);

        impl Drop for Recall<'_> {
            fn drop(&mut self) {
                let Shared { board, finished, working, .. } = self.0;
                lock(board).shift = None;
                let start = Instant::now();
                while working.load(Acquire) != 0 && start.elapsed() < SPIN {
                    core::hint::spin_loop();
                }
                drop(finished.wait_while(lock(board), |_| working.load(Acquire) != 0));
            }
        }

        let _recall = Recall(self);
        let mut board = lock(&self.board);
        // SAFETY: before this function ends, `Recall` withdraws the reference and waits for all who use it.
        board.shift = Some(unsafe { core::mem::transmute::<Shift<'_>, Shift<'static>>(shift) });
        board.number += 1;
        drop(board);
        self.posted.notify_all();
        own();
    }

    /// A helper's whole life.
    fn help(&self, seat: &Mutex<Seat>) {
        /// Leaves the shift, even if it unwinds.
        struct Leave<'a>(&'a Shared);

        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                let _board = lock(&self.0.board);
                if self.0.working.fetch_sub(1, Release) == 1 {
                    self.0.finished.notify_one();
                }
            }
        }

        let mut joined = 0;
        loop {
            let idle =
                |board: &mut Board| !board.closing && (board.shift.is_none() || board.number == joined);
            let board =
                self.posted.wait_while(lock(&self.board), idle).unwrap_or_else(PoisonError::into_inner);
            let Some(shift) = board.shift else { return };
            joined = board.number;
            self.working.fetch_add(1, Relaxed);
            drop(board);
            let _leave = Leave(self);
            shift(&mut lock(seat));
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        lock(&self.shared.board).closing = true;
        self.shared.posted.notify_all();
        self.helpers.drain(..).for_each(|helper| _ = helper.join());
    }
}
