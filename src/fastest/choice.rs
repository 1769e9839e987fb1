//! Chooses among devices by their times, and keeps the choice in the cache folder.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use kernlet_core::backend::DiskCache;

use super::LIMIT;
use crate::{AdapterKind, BackendKind, Options, Result, adapters};

/// Some work that any device may run. Each method is given the options that open one device.
pub trait Trial {
    /// What the caller gets for the chosen device.
    type Ready;
    /// Why a device is passed over.
    type Error: Display;

    /// A [`fingerprint`] of the work.
    fn identity(&mut self, on: &Options) -> Result<u64, Self::Error>;
    /// How long one run takes.
    fn measure(&mut self, on: &Options) -> Result<Duration, Self::Error>;
    /// Opens the device for use.
    fn take(&mut self, on: &Options) -> Result<Self::Ready, Self::Error>;
}

/// A device that may be chosen.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// Its backend.
    pub backend: BackendKind,
    /// Its adapter's name.
    pub name: String,
    /// Its driver, with the version.
    pub driver: String,
}

impl Candidate {
    fn options(&self, options: &Options) -> Options {
        Options { backend: Some(self.backend), adapter: Some(self.name.clone()), ..options.clone() }
    }
}

/// A hash that may differ between builds of Kernlet, which costs only a new trial.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The devices that the options allow, in the order of [`open`](crate::open).
///
/// As there, a Vulkan or GLES driver that runs on the CPU counts only if its backend is named.
pub fn candidates(options: &Options) -> Result<Vec<Candidate>> {
    let named = options.backend.map_or_else(BackendKind::from_env, Ok)?;
    let backends = match named {
        BackendKind::Auto => &[BackendKind::Vulkan, BackendKind::Gles, BackendKind::Soft][..],
        _ => &[named],
    };
    let mut candidates = Vec::new();
    for &backend in backends {
        for adapter in adapters(backend).unwrap_or_default() {
            let is_wanted = (adapter.kind != AdapterKind::Software || backend == named)
                && options.adapter.as_ref().is_none_or(|wanted| adapter.matches(wanted));
            if is_wanted || matches!(backend, BackendKind::Soft | BackendKind::Fixed) {
                candidates.push(Candidate { backend, name: adapter.name, driver: adapter.driver });
            }
        }
    }
    // A name opens only the first of two cards that are alike.
    candidates.dedup();
    Ok(candidates)
}

/// Takes the candidate that the cache names, or else the fastest. Of two that are as fast, the first is taken.
///
/// If all fail, the error is that of the last. With no choice to make, nothing is timed.
pub fn choose<T: Trial>(
    options: &Options,
    candidates: &[Candidate],
    trial: &mut T,
) -> Result<T::Ready, T::Error> {
    let devices: Vec<_> = candidates.iter().map(|candidate| candidate.options(options)).collect();
    if devices.len() < 2 {
        return trial.take(devices.first().unwrap_or(options));
    }
    // Software comes last, and is the quickest to open and to compile for.
    let memory = Memory::new(options, candidates, devices.iter().rev().map(|device| trial.identity(device)));
    let pass_over = |n: usize, error: &T::Error| {
        log::info!("passed over {} on {}: {error}", candidates[n].name, candidates[n].backend);
    };
    if let Some(n) = memory.as_ref().and_then(Memory::recall).filter(|&n| n < devices.len()) {
        match trial.take(&devices[n]) {
            Ok(ready) => return Ok(ready),
            Err(error) => pass_over(n, &error),
        }
    }

    let (mut times, mut failure) = (Vec::new(), None);
    for (n, device) in devices.iter().enumerate() {
        match trial.measure(&Options { timeout: Some(LIMIT), ..device.clone() }) {
            Ok(time) => {
                log::info!("{} on {} takes {time:?}", candidates[n].name, candidates[n].backend);
                times.push((time, n));
            }
            Err(error) => pass_over(n, failure.insert(error)),
        }
    }
    times.sort();
    for (_, n) in times {
        match trial.take(&devices[n]) {
            Ok(ready) => {
                memory.inspect(|memory| memory.keep(n));
                return Ok(ready);
            }
            Err(error) => pass_over(n, failure.insert(error)),
        }
    }
    Err(failure.expect("each of several candidates has failed"))
}

/// The cache's entry for one piece of work on one set of devices. It holds the number of a candidate.
struct Memory {
    cache: DiskCache,
    key: [u8; 8],
}

impl Memory {
    /// There is none without a cache folder. The first identity that is known counts, and no more are worked out.
    fn new<E>(
        options: &Options,
        candidates: &[Candidate],
        mut identities: impl Iterator<Item = Result<u64, E>>,
    ) -> Option<Self> {
        let (folder, identity) = (options.cache.as_ref()?, identities.find_map(Result::ok)?);
        let processors = std::thread::available_parallelism().ok();
        // Any option may make a device fail, or change its speed. The folder may have several names.
        let settings = format!("{:?}", Options { cache: None, ..options.clone() });
        let machine = format!("the fastest of {candidates:?}");
        let key = fingerprint((identity, settings, processors)).to_le_bytes();
        Some(Self { cache: DiskCache::new(folder, machine.as_bytes()), key })
    }

    fn recall(&self) -> Option<usize> {
        Some(usize::from_le_bytes(self.cache.load(&self.key)?.try_into().ok()?))
    }

    fn keep(&self, candidate: usize) {
        if let Err(error) = self.cache.save(&self.key, &candidate.to_le_bytes()) {
            log::warn!("the fastest device is not remembered: {error}");
        }
    }
}
