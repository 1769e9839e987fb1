//! Spreads a dispatch's workgroups over threads, one slice at a time.
//!
//! The feeding thread starts alone, and `feeder` decides when the helpers are worth inviting. They work only while
//! it is inside [`Crew::run`]. Each has a seat, so a workgroup that a slice cuts short goes on in the next.
//!
//! A kernel with a race gets unspecified values and nothing worse: threads share memory only through relaxed atomics
//! and vector moves in assembly.
#![allow(unsafe_code, reason = "lends a job on the feeding thread's stack to the helpers")]

mod feeder;
mod mailbox;
mod shares;

use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::vec::Vec;

use kernlet_core::backend::Step;
use kernlet_core::{Error, Result};

pub(crate) use self::feeder::Plan;
use self::mailbox::Mailbox;
use self::shares::{Division, Share, take_run};
use crate::cluster::Cluster;
use crate::engine::{Claims, Engine, Fuel, Job, Run, Seat, catch_panic};

pub(crate) struct Crew {
    /// One for each thread. The first is the feeding thread's, which uses only its share.
    members: Arc<[Member]>,
    helpers: Vec<JoinHandle<()>>,
}

/// What other threads see of one. It fills a pair of cache lines, since processors fetch those together.
#[repr(C, align(128))]
struct Member {
    share: Share,
    /// Whether its desk has workgroups of the present dispatch.
    unfinished: AtomicBool,
    mailbox: Mailbox,
    desk: Apart<Mutex<Desk>>,
}

#[repr(align(128))]
struct Apart<T>(T);

/// What a helper keeps between slices.
struct Desk {
    seat: Seat,
    /// Workgroups that it has claimed, beyond the seat's run.
    claimed: Range<u64>,
    /// The number of the dispatch that both belong to.
    dispatch: u64,
}

/// A slice of a dispatch, as the helpers get it.
struct Slice<'a> {
    engine: &'a dyn Engine,
    job: &'a Job<'a>,
    division: Division,
    dispatch: u64,
    /// What each helper may spend.
    fuel: Fuel,
    /// Helpers are to claim no more.
    over: AtomicBool,
    failure: OnceLock<Error>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Crew {
    /// Starts a helper for each range of scratch memory, on `cluster` if there is one. The ranges must outlive the crew.
    pub(crate) fn new(
        scratch: impl Iterator<Item = NonNull<[u32]>>,
        cluster: Option<Cluster>,
    ) -> Result<Self> {
        let member = |scratch| Member {
            share: Share::default(),
            unfinished: AtomicBool::new(false),
            mailbox: Mailbox::new(),
            desk: Apart(Mutex::new(Desk { seat: Seat::new(scratch), claimed: 0..0, dispatch: 0 })),
        };
        let none = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);
        let mut crew =
            Self { members: [none].into_iter().chain(scratch).map(member).collect(), helpers: Vec::new() };
        // A thread allocates as it starts, and that must be over when set-up is.
        let (started, starts) = std::sync::mpsc::channel::<()>();
        for own in 1..crew.members.len() {
            let (members, started, cluster) = (Arc::clone(&crew.members), started.clone(), cluster.clone());
            let helper = thread::Builder::new().name("kernlet-soft".into()).spawn(move || {
                if let Some(cluster) = cluster {
                    cluster.pin_this_thread();
                }
                drop(started);
                // SAFETY: every message is a slice that lives until the helper has left it, and whose job is as
                // `Crew::run` was promised.
                members[own]
                    .mailbox
                    .serve(|slice| unsafe { (*slice.cast::<Slice<'_>>()).help(&members, own) });
            });
            crew.helpers
                .push(helper.map_err(|_| Error::Unavailable("the system cannot start more `threads`"))?);
        }
        drop(started);
        _ = starts.recv();
        Ok(crew)
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.members.iter().for_each(|member| member.mailbox.close());
        self.helpers.drain(..).for_each(|helper| _ = helper.join());
    }
}

impl Slice<'_> {
    /// The next run for the thread `own`, from what it has `claimed` or else from the shares.
    fn next_run(&self, members: &[Member], own: usize, claimed: &mut Range<u64>) -> Option<Run> {
        if claimed.is_empty() {
            *claimed = self.division.claim(own, |thread| &members[thread].share)?;
        }
        take_run(claimed, self.job.grid, u64::MAX)
    }

    /// A helper's part of the slice.
    ///
    /// # Safety
    ///
    /// As for [`Engine::run`], but for the seat.
    unsafe fn help(&self, members: &[Member], own: usize) {
        struct Helper<'a>(&'a Slice<'a>, &'a [Member], usize, &'a mut Range<u64>);

        impl Claims for Helper<'_> {
            fn next(&mut self) -> Option<Run> {
                let Self(slice, members, own, claimed) = self;
                if slice.over.load(Relaxed) { None } else { slice.next_run(members, *own, claimed) }
            }
        }

        let Desk { seat, claimed, dispatch } = &mut *lock(&members[own].desk.0);
        if core::mem::replace(dispatch, self.dispatch) != self.dispatch {
            seat.clear();
            *claimed = 0..0;
        }
        let (mut claims, mut fuel) = (Helper(self, members, own, claimed), self.fuel);
        loop {
            // SAFETY: the caller's promise, and the seat is as large as the feeding thread's and was cleared.
            match catch_panic(self.job, || unsafe { self.engine.run(self.job, seat, &mut claims, &mut fuel) })
            {
                Ok(Step::Again) if fuel > 0 => continue,
                Ok(_) => {}
                Err(error) => {
                    _ = self.failure.set(error);
                    self.over.store(true, Relaxed);
                }
            }
            break;
        }
        members[own].unfinished.store(seat.run.count != 0 || !claimed.is_empty(), Relaxed);
    }
}
