//! Finds the fastest cores of a processor that has several kinds.
//!
//! A dispatch ends with its slowest thread, so a little core that joins big ones costs more than it gives.
#![allow(unsafe_code, reason = "gets and sets a thread's affinity")]

use std::format;
use std::string::String;
use std::vec::Vec;

/// The files that may rank a processor, and how much of the best figure a fast one has, in percent.
///
/// Capacity counts the design of a core as well as its clock. Without it, a little core has only its lower clock to
/// give it away.
const RANKINGS: [(&str, u64); 2] = [("cpu_capacity", 66), ("cpufreq/cpuinfo_max_freq", 82)];

/// The numbers of the fastest processors that this thread may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cluster(Vec<usize>);

impl Cluster {
    /// `None` if they are all alike, or the system does not say.
    pub(crate) fn fastest() -> Option<Self> {
        Self::among(&affinity::get()?, |path| std::fs::read_to_string(format!("/sys/devices/{path}")).ok())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Keeps the calling thread on these processors. The system still chooses among them.
    pub(crate) fn pin_this_thread(&self) {
        affinity::set(&self.0);
    }

    /// `read` gives a file below `/sys/devices`.
    fn among(allowed: &[usize], read: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let some_of = |cpus: Vec<usize>| (1..allowed.len()).contains(&cpus.len()).then_some(Self(cpus));
        // Intel's efficient cores may state the capacity of the others, and nearly their clock.
        if let Some(list) = read("cpu_core/cpus") {
            return some_of(allowed.iter().copied().filter(|&cpu| lists(&list, cpu)).collect());
        }
        RANKINGS.into_iter().find_map(|(file, percent)| {
            let rank = |cpu: &usize| read(&format!("system/cpu/cpu{cpu}/{file}"))?.trim().parse::<u32>().ok();
            let ranks: Vec<u64> =
                allowed.iter().map(|cpu| rank(cpu).map(u64::from)).collect::<Option<_>>()?;
            let (best, worst) = (ranks.iter().max()?, ranks.iter().min()?);
            let fast = allowed.iter().zip(&ranks).filter(|(_, rank)| *rank * 100 >= best * percent);
            // Equal capacities are what a kernel states when it knows none.
            (best != worst).then(|| some_of(fast.map(|(&cpu, _)| cpu).collect()))
        })?
    }
}

/// Whether a list such as `0-3,8` has `cpu`.
fn lists(list: &str, cpu: usize) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&cpu))
    })
}

core::cfg_select! {
    all(any(target_os = "linux", target_os = "android"), not(miri)) => {
        mod affinity {
            use std::vec::Vec;

            use libc::{CPU_ISSET, CPU_SET, cpu_set_t, sched_getaffinity, sched_setaffinity};

            const BYTES: usize = size_of::<cpu_set_t>();

            pub(super) fn get() -> Option<Vec<usize>> {
                // SAFETY: a set is plain bits, and it has the stated size and each bit that is tested.
                unsafe {
                    let mut set: cpu_set_t = core::mem::zeroed();
                    (sched_getaffinity(0, BYTES, &mut set) == 0)
                        .then(|| (0..8 * BYTES).filter(|&cpu| CPU_ISSET(cpu, &set)).collect())
                }
            }

            /// If the system refuses, the thread stays where it may run now.
            pub(super) fn set(cpus: &[usize]) {
                // SAFETY: as in `get`, which the numbers came from.
                unsafe {
                    let mut set: cpu_set_t = core::mem::zeroed();
                    cpus.iter().for_each(|&cpu| CPU_SET(cpu, &mut set));
                    sched_setaffinity(0, BYTES, &set);
                }
            }

            #[test]
            fn a_pinned_thread_has_only_its_cluster() {
                let last = get().unwrap().last().copied().into_iter().collect::<Vec<_>>();
                let cluster = super::Cluster(last.clone());
                let thread = std::thread::spawn(move || {
                    cluster.pin_this_thread();
                    get()
                });
                assert_eq!(thread.join().unwrap(), Some(last));
            }
        }
    }
    _ => {
        mod affinity {
            pub(super) fn get() -> Option<std::vec::Vec<usize>> {
                None
            }

            pub(super) fn set(_: &[usize]) {}
        }
    }
}

#[cfg(test)]
mod tests {
    use core::ops::Range;
    use std::string::ToString;

    use super::*;

    /// For each kind of core: how many there are, their capacity, and their greatest clock in MHz.
    type Board = &'static [(usize, u32, u32)];

    const RK3588: Board = &[(4, 414, 1800), (2, 1024, 2304), (2, 1002, 2256)];
    const RK3399: Board = &[(4, 381, 1416), (2, 1024, 1800)];
    const PI_4: Board = &[(4, 1024, 1800)];
    const PI_5: Board = &[(4, 1024, 2400)];
    const SNAPDRAGON_865: Board = &[(4, 284, 1805), (3, 871, 2419), (1, 1024, 2842)];
    const ORIN: Board = &[(12, 1024, 2202)];
    /// Six cores of two threads each, two of them with a higher clock, and eight efficient cores.
    const CORE_I7_13700H: Board = &[(4, 1024, 4800), (4, 1024, 5000), (4, 1024, 4800), (8, 1024, 3700)];

    /// The choice on a board whose kernel has only the files that end in one of `files`.
    fn choice(board: Board, files: &[&str], allowed: Option<Range<usize>>) -> Option<Vec<usize>> {
        let cpus = board.iter().flat_map(|&(count, capacity, mhz)| (0..count).map(move |_| (capacity, mhz)));
        let mut tree = std::vec![("cpu_core/cpus".to_string(), "0-7,8,9-11\n".to_string())];
        for (n, (capacity, mhz)) in cpus.clone().enumerate() {
            tree.push((format!("system/cpu/cpu{n}/cpu_capacity"), format!("{capacity}\n")));
            tree.push((format!("system/cpu/cpu{n}/cpufreq/cpuinfo_max_freq"), format!("{mhz}000\n")));
        }
        tree.retain(|(path, _)| files.iter().any(|file| path.ends_with(file)));
        let read = |path: &str| tree.iter().find(|file| file.0 == path).map(|file| file.1.clone());
        Cluster::among(&allowed.unwrap_or(0..cpus.count()).collect::<Vec<_>>(), read).map(|cluster| cluster.0)
    }

    fn cpus(range: Range<usize>) -> Option<Vec<usize>> {
        Some(range.collect())
    }

    #[test]
    fn the_big_cores_are_chosen_by_capacity_or_else_by_clock() {
        for files in [&["capacity", "freq"][..], &["capacity"], &["freq"]] {
            assert_eq!(choice(RK3588, files, None), cpus(4..8), "{files:?}");
            assert_eq!(choice(RK3399, files, None), cpus(4..6), "{files:?}");
            assert_eq!(choice(SNAPDRAGON_865, files, None), cpus(4..8), "{files:?}");
        }
    }

    #[test]
    fn cores_that_are_alike_or_not_described_are_all_used() {
        for board in [PI_4, PI_5, ORIN] {
            assert_eq!(choice(board, &["capacity", "freq"], None), None);
        }
        assert_eq!(choice(RK3588, &[], None), None);
    }

    #[test]
    fn a_hybrid_intel_gives_the_threads_of_its_performance_cores() {
        for files in [&["cpus", "capacity", "freq"][..], &["capacity", "freq"]] {
            assert_eq!(choice(CORE_I7_13700H, files, None), cpus(0..12), "{files:?}");
            assert_eq!(choice(CORE_I7_13700H, files, Some(12..20)), None, "{files:?}");
        }
    }

    #[test]
    fn only_the_processors_of_the_affinity_mask_count() {
        let within = |mask| choice(RK3588, &["capacity", "freq"], Some(mask));
        assert_eq!([within(2..6), within(0..4), within(5..8)], [cpus(4..6), None, None]);
    }
}
