//! Which threads run which workgroups.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use kernlet_core::Params;
use kernlet_soft::native::{Body, Native, Stop, Work};

use super::*;

/// A kernel that only carries a body, and a number for it.
fn carrier() -> Compiled {
    compile(
        "@group(0) @binding(0) var<uniform> number: u32;
        @compute @workgroup_size(1) fn main() { _ = number; }",
    )
}

fn is_helper() -> bool {
    std::thread::current().name() == Some("kernlet-soft")
}

/// The first workgroup and the count of each claim, and whether a helper made it.
type Claims = Mutex<Vec<(u32, usize, bool)>>;

/// Announces its parameter as its work. If `meets`, each thread stays in its first claim until the other has one.
fn note(work: &mut Work<'_>, claims: &Claims, meets: bool) -> Result<(), Stop> {
    work.announce(work.params::<u32>(0)?.into());
    while let Some(groups) = work.next_groups(u32::MAX) {
        claims.lock().unwrap().push((groups.x.start, groups.x.len(), is_helper()));
        let start = Instant::now();
        while meets && claims.lock().unwrap().len() < 2 && start.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    Ok(())
}

fn claims_of(
    device: &Device<Software>,
    native: &'static Native,
    claims: &Claims,
    work: u32,
) -> Vec<(u32, usize, bool)> {
    let kernel = device.load(&carrier().package().with_native(native)).unwrap();
    device.run(kernel, (Params(work),), Grid::groups(256)).unwrap();
    device.finish().unwrap();
    std::mem::take(&mut claims.lock().unwrap())
}

#[test]
fn small_work_and_work_on_one_thread_take_one_claim() {
    static CLAIMS: Claims = Mutex::new(Vec::new());
    static NOTES: Native = Native::new(&[Body::any(|work| note(work, &CLAIMS, false))]);
    // The last would be shared with a helper that is awake.
    for (threads, work) in [(1, u32::MAX), (4, 1000), (4, 100_000)] {
        assert_eq!(claims_of(&threaded(threads, Options::new()), &NOTES, &CLAIMS, work), [(0, 256, false)]);
    }
}

#[test]
fn each_thread_starts_on_the_same_share_in_every_dispatch() {
    static CLAIMS: Claims = Mutex::new(Vec::new());
    static NOTES: Native = Native::new(&[Body::any(|work| note(work, &CLAIMS, true))]);
    let device = threaded(2, Options::new());
    for _ in 0..3 {
        let mut claims = claims_of(&device, &NOTES, &CLAIMS, 1 << 20);
        claims[..2].sort();
        assert_eq!(claims[..2], [(0, 64, false), (128, 64, true)]);
        assert_eq!(claims.iter().map(|claim| claim.1).sum::<usize>(), 256);
    }
}

#[test]
fn every_workgroup_runs_once_whatever_the_threads_slices_and_pauses() {
    static RUNS: [AtomicU32; 40 * 5 * 3] = [const { AtomicU32::new(0) }; _];
    static COUNTS: Native = Native::new(&[Body::any(|work| {
        let ([columns, rows, layers], cost) = (work.grid(), work.params::<u32>(0)?);
        if cost % 2 == 0 {
            work.announce((columns * rows * layers * cost).into());
        }
        while let Some([x, y, z]) = work.next_group() {
            RUNS[((z * rows + y) * columns + x) as usize].fetch_add(1, Relaxed);
            work.spend(cost as usize);
            if fastrand::u8(..) == 0 {
                std::thread::sleep(Duration::from_micros(fastrand::u64(..200)));
            }
        }
        Ok(())
    })]);
    let mut rng = fastrand::Rng::with_seed(1);
    for (threads, slice) in [(2, 1 << 25), (2, 1 << 16), (3, 1 << 12), (7, 1 << 19)] {
        let device = threaded(threads, sliced(slice));
        let kernel = device.load(&carrier().package().with_native(&COUNTS)).unwrap();
        for _ in 0..200 {
            let (grid, cost) =
                ([40, 5, 3].map(|most| rng.usize(1..=most)), rng.u32(..1 << 18) >> rng.u32(..12));
            device.run(kernel, (Params(cost),), Grid::groups(grid)).unwrap();
            device.finish().unwrap();
            let wrong =
                (0..RUNS.len()).find(|&n| RUNS[n].swap(0, Relaxed) != u32::from(n < grid.iter().product()));
            assert_eq!(wrong, None, "{threads} threads, {grid:?} at {cost}");
        }
    }
}
