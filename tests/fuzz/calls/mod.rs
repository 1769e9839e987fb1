//! Random calls, valid and not, do on every backend what they do to a simple model.

mod model;

use fastrand::Rng;
use kernlet::backend::Backend;
use kernlet::compiler::{Options, compile};
use kernlet::soft::{Float, Software};
use kernlet::{Bundle, Capacities, Change, DeviceError as Error, Features, Grid, Kernel, Package, Params};
use kernlet::{Tensor, TensorOptions, Usage};
use kernlet_core::{Config, Device, Encoder, Lease};

use crate::common::Target;
use crate::driver::{fuzz, pick};
use model::{Command, Contents, Model, Part};

const KERNEL: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    @group(0) @binding(2) var<uniform> addend: u32;
    @compute @workgroup_size(16)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
        for (var i = id.x; i < arrayLength(&y); i += 16 * groups.x) { y[i] = 3 * x[i] + addend; }
    }";
const CALLS: usize = 600;
const POOL: usize = 16 << 10;

#[test]
fn random_calls_agree_with_a_model() {
    let compiled = compile(KERNEL, &Options::new()).unwrap();
    let targets =
        ["soft", "fixed", "vulkan", "vulkan_staged", "vulkan_1_0", "gles", "gles_staged", "gles_plain"];
    // Only the software backend runs under valgrind.
    let soft_only = std::env::var("KERNLET_BACKEND").is_ok_and(|name| name == "soft");
    let wanted = targets.map(Target::named).into_iter().filter(|target| !(soft_only && target.is_gpu()));
    let targets: Vec<_> = wanted.filter(Target::is_present).collect();
    fuzz("calls", 40, |rng| {
        let mut capacities = Capacities::default();
        (capacities.tensors, capacities.objects) = (pick(rng, &[6, 64]), pick(rng, &[4, 64]));
        (capacities.commands, capacities.transfers) = (pick(rng, &[24, 60, 4096]), pick(rng, &[2, 64]));
        if rng.bool() {
            let mut options = kernlet::soft::Options::new();
            (options.threads, options.slice, options.scratch) =
                (rng.usize(1..3), pick(rng, &[20, 5000]), 1024);
            // With no waiter thread, work advances only inside the calls.
            let backend = Software::new(Float, POOL, options).unwrap();
            let device = Device::with_capacities(backend, &capacities, &Config::DEFAULT).unwrap();
            return play(rng, &device, &compiled.package());
        }
        let device = pick(rng, &targets).open_with(|options| {
            (options.pool, options.capacities, options.threads) = (POOL, capacities, Some(2));
            (options.staging, options.in_flight) = (Some(pick(rng, &[4096, 65_536])), Some(rng.usize(1..4)));
        });
        let survived = play(rng, &*device, &compiled.package());
        assert_eq!(kernlet::vulkan::validation_messages(), 0, "the validation layer objected");
        survived
    });
}

/// Gives whether no work failed on the way.
fn play<B: Backend>(rng: &mut Rng, device: &Device<B>, package: &Package<'_>) -> bool {
    let model = Model { tensors: Vec::new(), alignment: device.limits().storage_alignment as usize };
    let kernel = device.load(package).unwrap();
    let mut player =
        Player { rng, device, kernel, model, handles: Vec::new(), bundles: Vec::new(), lease: None };
    let failures = player.rng.u8(..4) != 0;
    while player.handles.len() < 3 {
        player.create();
    }
    for _ in 0..CALLS {
        player.call(failures);
    }
    player.lease = None;
    player.model.tensors.iter_mut().for_each(|tensor| tensor.leased = false);
    device.finish().unwrap();
    for n in player.live() {
        player.read(player.whole(n));
        device.free(player.handles[n]).unwrap();
    }
    assert_eq!(device.live_tensors().count(), 0);
    assert_eq!(device.pool_stats().used, 0, "the pool leaks");
    !failures
}

struct Player<'a, B: Backend> {
    rng: &'a mut Rng,
    device: &'a Device<B>,
    kernel: Kernel,
    model: Model,
    /// One for each tensor of the model, freed or not.
    handles: Vec<Tensor<u8>>,
    /// The commands of those that have not been freed.
    bundles: Vec<(Bundle, Option<Vec<Command>>)>,
    lease: Option<(Part, Lease<'a, B, u8>)>,
}

impl<B: Backend> Player<'_, B> {
    fn call(&mut self, failures: bool) {
        match self.rng.u8(..40) {
            0..4 => self.create(),
            4..7 => self.free(),
            7..13 => self.write(),
            13..19 => {
                let part = self.part();
                self.read(part);
            }
            19..30 => {
                let command = self.command();
                let encoder = self.device.encoder();
                let encoder = if self.rng.bool() { encoder.non_blocking() } else { encoder };
                let result = self.encode(&encoder, command);
                self.settle(result, &command, |model| model.run(command));
            }
            30 | 31 => self.record(),
            32..35 => self.replay(),
            35 => _ = self.device.submit().poll().unwrap(),
            36 => self.device.submit().wait().unwrap(),
            37 | 38 => self.lease(),
            _ if failures => self.fail(),
            _ => _ = self.device.submit(),
        }
    }

    /// A call that the model refuses must fail. Any other may fail only for want of room, and then changes nothing.
    #[track_caller]
    fn settle(
        &mut self,
        result: Result<(), Error>,
        call: &dyn std::fmt::Debug,
        effect: impl FnOnce(&mut Model) -> Option<()>,
    ) {
        let mut after = self.model.clone();
        match (result, effect(&mut after)) {
            (Ok(()), Some(())) => self.model = after,
            (Err(_), None) | (Err(Error::Full { .. } | Error::WouldBlock), _) => {}
            (Ok(()), None) => panic!("a bad call was taken: {call:?}"),
            (Err(error), Some(())) => panic!("a good call gave `{error}`: {call:?}"),
        }
    }

    fn live(&self) -> Vec<usize> {
        (0..self.handles.len()).filter(|&n| self.model.tensors[n].live).collect()
    }

    /// Mostly a live one.
    fn tensor(&mut self) -> usize {
        let any = self.rng.usize(..self.handles.len());
        self.rng.choice(self.live()).filter(|_| self.rng.u8(..20) != 0).unwrap_or(any)
    }

    fn whole(&self, tensor: usize) -> Part {
        Part { tensor, start: 0, len: self.handles[tensor].len() }
    }

    fn part(&mut self) -> Part {
        let tensor = self.tensor();
        let (size, unit) = (self.handles[tensor].len(), pick(self.rng, &[1, 4, 4, self.model.alignment]));
        let start = self.rng.usize(..=size) / unit * unit;
        let len = self.rng.usize(..=size - start) / unit * unit;
        if self.rng.bool() { self.whole(tensor) } else { Part { tensor, start, len } }
    }

    fn view(&self, part: Part) -> Tensor<u8> {
        self.handles[part.tensor].view(part.start, [part.len]).unwrap()
    }

    fn create(&mut self) {
        let len = pick(self.rng, &[0, 1, 7, 64, 64, 64, 256, 1024, 1024, 1027, 5000, POOL + 1, usize::MAX]);
        let lacking = Usage::from_bits_truncate(1 << self.rng.u8(..8) & !Usage::COPY_SRC.bits());
        let usage = if self.rng.u8(..4) == 0 { Usage::all() - lacking } else { Usage::all() };
        let (handle, bytes, usage) = if len <= POOL && self.rng.bool() {
            let bytes = self.noise(len);
            (self.device.tensor_from(&bytes), bytes, Usage::all())
        } else {
            let options = TensorOptions::default().usage(usage);
            (self.device.tensor_with([len], &options), vec![0; len.min(POOL)], usage)
        };
        match handle {
            Ok(handle) => {
                self.handles.push(handle);
                self.model.tensors.push(Contents {
                    bytes,
                    usage,
                    live: true,
                    poisoned: false,
                    leased: false,
                });
            }
            Err(Error::OutOfMemory { asked, largest_gap, .. }) => assert!(asked > largest_gap),
            Err(error) => assert!(matches!(error, Error::Full { .. } | Error::SizeOverflow), "{error}"),
        }
    }

    fn noise(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.rng.fill(&mut bytes);
        bytes
    }

    fn free(&mut self) {
        let n = self.tensor();
        assert!(self.device.free(self.view(self.whole(n))).is_err(), "a view was freed");
        self.settle(self.device.free(self.handles[n]), &"free", |model| {
            let tensor = Some(&mut model.tensors[n]).filter(|tensor| tensor.live && !tensor.leased)?;
            (tensor.live, tensor.bytes) = (false, Vec::new());
            Some(())
        });
    }

    fn write(&mut self) {
        let part = self.part();
        let (view, bytes) = (self.view(part), self.noise(part.len));
        let result = match self.rng.u8(..4) {
            0 => self.device.try_write(view, &bytes),
            1 if part.len.is_multiple_of(4) && part.len > 0 => {
                let rows: Vec<_> = bytes.chunks(part.len / 4).collect();
                self.device.write_pitched(
                    view.reshape([4, part.len / 4]).unwrap(),
                    &rows.join(&[9; 3][..]),
                    part.len / 4 + 3,
                )
            }
            _ => self.device.write(view, &bytes),
        };
        self.settle(result, &("write", part), |model| model.write(part, &bytes));
    }

    fn read(&mut self, part: Part) {
        let (view, mut bytes) = (self.view(part), vec![0; part.len]);
        let result = match self.rng.u8(..4) {
            0 => match self.device.try_read(view, &mut bytes) {
                // The fetch that an earlier try started may have been cancelled, which this one reports.
                Err(Error::Cancelled) => self.device.try_read(view, &mut bytes),
                result => result,
            },
            _ => self.device.read(view, &mut bytes),
        };
        self.settle(result, &("read", part), |model| {
            model
                .read(part)
                .map(|wanted| assert!(result.is_err() || bytes == wanted, "wrong contents in {part:?}"))
        });
    }

    fn command(&mut self) -> Command {
        let (mut from, mut to) = (self.part(), self.part());
        match self.rng.u8(..8) {
            0..3 => {
                let len = from.len.min(to.len);
                (from.len, to.len) = (len, if self.rng.u8(..16) == 0 { to.len } else { len });
                Command::Copy { from, to }
            }
            3 => Command::Fill { to, byte: self.rng.u8(..) },
            kind => {
                let (groups, in_place) =
                    (pick(self.rng, &[0, 1, 1, 2, 2, 3, 70, usize::MAX]), self.rng.bool());
                Command::Run {
                    x: if kind == 4 { to } else { from },
                    y: to,
                    addend: self.rng.u32(..),
                    groups,
                    in_place,
                }
            }
        }
    }

    fn encode(&self, encoder: &Encoder<'_, B>, command: Command) -> Result<(), Error> {
        match command {
            Command::Copy { from, to } => encoder.copy(self.view(from), self.view(to)),
            Command::Fill { to, byte } => encoder.fill(self.view(to), byte),
            Command::Run { x, y, addend, groups, in_place } => {
                let (x, y) = (self.view(x).cast::<u32>()?, self.view(y).cast::<u32>()?);
                let args = (if in_place { x.in_place() } else { x }, y, Params(addend));
                encoder.run(self.kernel, args, Grid::groups(groups))
            }
        }
    }

    /// A refused command leaves the rest of its bundle as it was.
    fn record(&mut self) {
        if let Some((bundle, commands)) = self.rng.choice(&mut self.bundles).filter(|_| self.rng.bool()) {
            assert_eq!(self.device.free(*bundle).is_ok(), commands.take().is_some());
            return;
        }
        let (device, mut commands) = (self.device, Vec::new());
        let bundle = device.record(|encoder| {
            for _ in 0..self.rng.usize(..6) {
                let command = self.command();
                let result = self.encode(encoder, command);
                self.settle(result, &command, |model| model.is_valid(command).then_some(()));
                commands.extend(result.map(|()| command));
            }
            Ok(())
        });
        self.settle(bundle.map(drop), &"record", |_| Some(()));
        self.bundles.extend(bundle.map(|bundle| (bundle, Some(commands))));
        if self.bundles.len() > 3
            && let (oldest, Some(_)) = self.bundles.remove(0)
        {
            device.free(oldest).unwrap();
        }
    }

    fn replay(&mut self) {
        let Some((bundle, mut commands)) = self.rng.choice(&self.bundles).cloned() else { return };
        let (old, new, addend) = (self.tensor(), self.tensor(), Params(self.rng.u32(..)));
        let (old, new, dispatch) = (self.whole(old), self.whole(new), self.rng.usize(..2));
        let mut all = commands.iter_mut().flatten();
        let (change, applies) = match self.rng.u8(..3) {
            0 => (None, true),
            1 => {
                let moved = all
                    .flat_map(Command::parts)
                    .filter(|part| old.holds(**part))
                    .map(|part| part.tensor = new.tensor);
                (
                    Some(Change::tensor(self.view(old), self.view(new))),
                    moved.count() > 0 && old.len == new.len,
                )
            }
            _ => {
                let run = all.by_ref().filter(|command| matches!(command, Command::Run { .. })).nth(dispatch);
                let found = if let Some(Command::Run { addend: old, .. }) = run { Some(old) } else { None };
                (Some(Change::params(dispatch, &addend)), found.map(|old| *old = addend.0).is_some())
            }
        };
        self.settle(self.device.replay_with(bundle, change.as_slice()), &(change, &commands), |model| {
            commands.as_ref().filter(|_| applies)?.iter().try_for_each(|&command| model.run(command))
        });
    }

    fn lease(&mut self) {
        if let Some((part, mut lease)) = self.lease.take() {
            assert!(*lease == *self.model.bytes(part), "wrong contents in a lease");
            self.rng.fill(&mut lease);
            self.model.bytes(part).copy_from_slice(&lease);
            self.model.tensors[part.tensor].leased = false;
            return;
        }
        let (part, offered) = (self.part(), self.device.features().contains(Features::LEASES));
        let lease = self.device.lease(self.view(part));
        self.settle(lease.as_ref().map(drop).map_err(|error| *error), &("lease", part), |model| {
            model
                .read(part)
                .filter(|_| offered && model.tensors[part.tensor].usage.contains(Usage::COPY_DST))?;
            model.tensors[part.tensor].leased = true;
            Some(())
        });
        self.lease = lease.ok().map(|lease| (part, lease));
    }

    /// Which work has already run is a matter of timing, so each tensor is either right or poisoned.
    fn fail(&mut self) {
        self.device.cancel();
        assert!(matches!(self.device.finish(), Ok(()) | Err(Error::Cancelled)));
        for n in self.live() {
            self.model.tensors[n].poisoned |= self.is_poisoned(n);
            self.read(self.whole(n));
        }
    }

    /// Asks by reading. A staged read needs command slots, so bundles that leave it none are freed.
    fn is_poisoned(&mut self, tensor: usize) -> bool {
        loop {
            match self.device.to_vec(self.handles[tensor]) {
                Err(Error::Full { .. }) => {
                    let holder = self.bundles.iter_mut().find(|(_, commands)| commands.is_some());
                    let (bundle, commands) = holder.expect("an idle device with no bundles is full");
                    self.device.free(*bundle).unwrap();
                    *commands = None;
                }
                result => return matches!(result, Err(Error::Poisoned | Error::Cancelled)),
            }
        }
    }
}
