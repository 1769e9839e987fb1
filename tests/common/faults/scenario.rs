//! Work that reaches all of a backend, and goes on past any error.
//!
//! Beside each tensor it keeps the values that the accepted commands lead to. A read may fail, but one that
//! succeeds must give those.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Duration;

use kernlet_compiler::{Compiled, FormKind, Options, Source, compile};
use kernlet_core::backend::Backend;
use kernlet_core::{Change, Device, Error, Features, Grid, Handle, Kernel, Params, Result, Tensor};

/// More than half of the smallest staging ring, so that a transfer has two pieces.
const LEN: usize = 40;
/// More workgroups than any device allows along y.
const REFUSED: usize = u32::MAX as usize;

static STEP: LazyLock<Compiled> = LazyLock::new(|| {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<uniform> plus: u32;
        @compute @workgroup_size(40) fn main(@builtin(local_invocation_index) i: u32) { x[i] = x[i] * 3u + plus; }";
    compile(Source::wgsl(source), &Options::new().forms(&[FormKind::Spirv, FormKind::Glsl])).unwrap()
});

struct Modelled {
    tensor: Tensor<u32>,
    values: Vec<u32>,
}

impl Modelled {
    fn step(&mut self, plus: u32) {
        self.values.iter_mut().for_each(|value| *value = *value * 3 + plus);
    }
}

struct Scene<'a, B: Backend> {
    device: &'a Device<B>,
    errors: RefCell<Vec<Error>>,
}

/// All that a backend does. Gives the errors that it met, having freed what it made.
pub(crate) fn whole<B: Backend>(device: &Device<B>) -> Vec<Error> {
    Scene::play(device, |scene| {
        // The second load finds the first in the cache.
        scene.load().into_iter().for_each(|kernel| scene.free(kernel));
        scene.with(|kernel, [x, y, bystander]| {
            // A command that goes astray would meet this one, which is still bound.
            scene.run(kernel, bystander, 9, Grid::groups(1));
            scene.note(device.finish());
            scene.overlap(kernel, x, y);
            scene.rewrite(kernel, x, y);
            scene.refuse(kernel, y);
        });
    })
}

/// Loads a kernel and runs it.
pub(crate) fn brief<B: Backend>(device: &Device<B>) -> Vec<Error> {
    Scene::play(device, |scene| scene.with(|kernel, [x]| scene.run(kernel, x, 1, Grid::groups(1))))
}

impl<'a, B: Backend> Scene<'a, B> {
    fn play(device: &'a Device<B>, script: impl FnOnce(&Self)) -> Vec<Error> {
        let scene = Self { device, errors: RefCell::default() };
        script(&scene);
        scene.note(device.finish());
        scene.errors.take()
    }

    fn note<T>(&self, outcome: Result<T>) -> Option<T> {
        match outcome {
            // The scenario brings this about itself.
            Ok(_) | Err(Error::GridTooLarge { axis: 'y', groups: REFUSED, .. }) => {}
            Err(error) => self.errors.borrow_mut().push(error),
        }
        outcome.ok()
    }

    /// Tries twice, so that one fault does not end the scenario.
    fn make<T>(&self, make: impl Fn() -> Result<T>) -> Option<T> {
        self.note(make()).or_else(|| self.note(make()))
    }

    fn free(&self, handle: impl Handle) {
        self.device.free(handle).unwrap();
    }

    fn load(&self) -> Option<Kernel> {
        self.make(|| self.device.load(&STEP.package()))
    }

    /// Lends `work` a kernel and some tensors, then checks and frees them.
    fn with<const N: usize>(&self, work: impl FnOnce(Kernel, &mut [Modelled; N])) {
        let Some(kernel) = self.load() else { return };
        let tensor = |nth: u32| {
            let values: Vec<_> = (0..LEN as u32).map(|at| at * nth).collect();
            let make = || if nth == 1 { self.device.tensor_from(&values) } else { self.device.tensor([LEN]) };
            Some(Modelled { tensor: self.make(make)?, values })
        };
        let mut tensors: Vec<_> = (1..=N as u32).filter_map(|nth| tensor(nth % 2)).collect();
        if let Ok(all) = tensors.as_mut_slice().try_into() {
            work(kernel, all);
        }
        for modelled in tensors {
            self.check(&modelled);
            self.free(modelled.tensor);
        }
        self.free(kernel);
    }

    #[track_caller]
    fn check(&self, modelled: &Modelled) {
        if let Some(values) = self.note(self.device.to_vec(modelled.tensor)) {
            assert_eq!(values, modelled.values, "after {:?}", self.errors);
        }
    }

    fn run(&self, kernel: Kernel, x: &mut Modelled, plus: u32, grid: Grid) {
        self.note(self.device.run(kernel, (x.tensor, Params(plus)), grid)).inspect(|()| x.step(plus));
    }

    /// Every kind of command, in more submissions than can be in flight.
    fn overlap(&self, kernel: Kernel, x: &mut Modelled, y: &mut Modelled) {
        let device = self.device;
        let timed = device.features().contains(Features::TIMESTAMPS);
        let times = timed.then(|| self.make(|| device.query_set(2))).flatten();
        let stamp = |index| times.and_then(|set| self.note(device.timestamp(set, index)));
        let counts = self.make(|| device.tensor_from(&[1u32; 3]));
        let record =
            || device.record(|encoder| encoder.run(kernel, (y.tensor, Params(5u32)), Grid::groups(1)));
        let bundle = self.make(record);

        let first = stamp(0);
        self.run(kernel, x, 1, Grid::groups(1));
        self.run(kernel, y, 2, Grid::groups(1));
        let early = device.submit();
        counts.inspect(|&counts| self.run(kernel, x, 3, Grid::indirect(counts)));
        self.note(device.copy(x.tensor, y.tensor)).inspect(|()| y.values.clone_from(&x.values));
        bundle.and_then(|bundle| self.note(device.replay(bundle))).inspect(|()| y.step(5));
        device.submit();
        let changed = |bundle| device.replay_with(bundle, &[Change::params(0, &Params(6u32))]);
        bundle.and_then(|bundle| self.note(changed(bundle))).inspect(|()| y.step(6));
        self.note(device.fill(x.tensor.slice(..4).unwrap(), 7)).inspect(|()| x.values[..4].fill(7));
        let second = stamp(1);
        let late = device.submit();
        // These are freed while their work is in flight.
        bundle.inspect(|&bundle| self.free(bundle));
        counts.inspect(|&counts| self.free(counts));
        self.note(early.poll());
        self.note(late.wait_timeout(Duration::from_secs(60)));
        self.check(x);
        self.check(y);

        let Some(set) = times else { return };
        let mut nanos = [u64::MAX; 2];
        if first.and(second).and_then(|()| self.note(device.read_timestamps(set, 0, &mut nanos))).is_some() {
            assert!(nanos[0] == 0 && (1..120_000_000_000).contains(&nanos[1]), "{nanos:?}");
        }
        self.free(set);
    }

    /// The host's other ways to a tensor. The write also clears any poison.
    fn rewrite(&self, kernel: Kernel, x: &mut Modelled, y: &mut Modelled) {
        let device = self.device;
        if device.features().contains(Features::LEASES)
            && let Some(mut lease) = self.note(device.lease(y.tensor))
        {
            assert_eq!(*lease, y.values);
            (lease[1], y.values[1]) = (77, 77);
        }
        self.note(device.write(x.tensor, &[8; LEN])).inspect(|()| x.values.fill(8));
        self.run(kernel, x, 4, Grid::groups(1));
        let mut head = [0; 4];
        for _ in 0..2 {
            match device.try_read(x.tensor.slice(..4).unwrap(), &mut head) {
                Err(Error::WouldBlock) => _ = self.note(device.finish()),
                outcome => _ = self.note(outcome).inspect(|()| assert_eq!(head, x.values[..4])),
            }
        }
        self.check(y);
    }

    /// A grid that is too large fails its work, whatever else does.
    fn refuse(&self, kernel: Kernel, y: &mut Modelled) {
        let device = self.device;
        let Some(counts) = self.make(|| device.tensor_from(&[1, REFUSED as u32, 1])) else { return };
        if self.note(device.run(kernel, (y.tensor, Params(1u32)), Grid::indirect(counts))).is_some() {
            assert!(self.note(device.finish()).is_none());
            assert!(device.to_vec(y.tensor).is_err());
        }
        self.note(device.fill(y.tensor, 2)).inspect(|()| y.values.fill(2));
        self.free(counts);
    }
}
