//! Reads what this process holds, and judges whether that grows.
#![allow(unsafe_code, reason = "a counting allocator, and calls to the C library's")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kernlet::Device;

/// Each gauge, and how far it may rise. The heap's room is for a waker that another thread has yet to drop.
pub(crate) const GAUGES: [(&str, usize); 7] = [
    ("resident KiB", 2048),
    ("heap bytes", 512),
    ("mappings", 16),
    ("open files", 0),
    ("threads", 0),
    ("tensors", 0),
    ("pool bytes", 0),
];

pub(crate) type Reading = [usize; GAUGES.len()];

struct Counting;

static HEAP: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Has glibc give back the free top of each thread's arena, which `malloc_trim` does for the main one alone.
/// Otherwise a driver's new thread can leave a freed megabyte resident in each arena that it is dealt.
pub(crate) fn trim_every_arena() {
    // SAFETY: it changes only when freed memory goes back to the system, and no driver has started a thread yet.
    #[cfg(target_env = "gnu")]
    assert_eq!(unsafe { libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 10) }, 1);
}

pub(crate) fn read(device: &Device) -> Reading {
    // A thread that has been joined is still listed for a moment.
    std::thread::sleep(std::time::Duration::from_millis(2));
    // SAFETY: it has no preconditions. Without it, freed pages stay resident for as long as glibc likes.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
    let heap = HEAP.load(Relaxed);
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    };
    [
        // Pages of code are left out: the system drops them when it likes, which would hide a leak.
        ["RssAnon:", "RssShmem:", "VmSwap:"].map(field).iter().sum(),
        heap,
        fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
        fs::read_dir("/proc/self/fd").unwrap().count(),
        field("Threads:"),
        device.live_tensors().count(),
        device.pool_stats().used,
    ]
}

/// The gauges whose lowest late reading is too far above their highest early one. A leak lifts every late
/// reading, where something that is about to be freed lifts only some.
pub(crate) fn risen(early: &[Reading], late: &[Reading]) -> Vec<&'static str> {
    let rose = |gauge: usize, room| {
        let highest = early.iter().map(|reading| reading[gauge]).max().unwrap();
        late.iter().all(|reading| reading[gauge] > highest + room)
    };
    (0..).zip(GAUGES).filter(|&(gauge, (_, room))| rose(gauge, room)).map(|(_, (name, _))| name).collect()
}
