//! Loads a package that may be hostile on a software device, runs it, and checks what it left alone.
#![allow(unsafe_code, reason = "lends memory to a device, and looks at its edges afterwards")]

use fastrand::Rng;
use kernlet::backend::Backend;
use kernlet::check::Checker;
use kernlet::debug::{Debugger, Event, Step, Trace};
use kernlet::package::{Binding, BindingKind, FormKind};
use kernlet::soft::{Engine, FixedPoint, Float, Software};
use kernlet::{Access, Arg, AsArg, BackendKind, Capacities, DeviceError, ElementType, Grid, Kernel};
use kernlet::{Options, Package, Tensor};
use kernlet_core::{Config, Device};

use crate::driver::pick;

const GUARD: u32 = 0x5afe_5afe;
/// Words before and after the memory that a device borrows.
const EDGE: usize = 256;
const POOL: usize = 128 << 10;
const MAX_STEPS: u64 = 1500;

/// Runs a package on one kind of software device. An error is the refusal to load it.
pub(crate) fn exercise(rng: &mut Rng, package: &Package<'_>, form: FormKind) -> Result<(), DeviceError> {
    let fixed = form == FormKind::FixedBytecode;
    let mut options = Options::default();
    options.backend = Some(if fixed { BackendKind::Fixed } else { BackendKind::Soft });
    (options.pool, options.max_steps, options.capacities) = (POOL, Some(MAX_STEPS), small_tables());
    let least = package.form(form).map_or(0, |form| form.scratch.min(1 << 20) as usize);
    match rng.u8(..16) {
        0..3 => check(rng, package, &options),
        3 => debug(rng, package, &options),
        _ if fixed => interpret(rng, package, FixedPoint::default(), least),
        _ => interpret(rng, package, Float, least),
    }
}

pub(crate) fn small_tables() -> Capacities {
    let mut capacities = Capacities::default();
    (capacities.tensors, capacities.objects, capacities.commands) = (80, 4, 256);
    (capacities.transfers, capacities.wakers) = (4, 4);
    capacities
}

/// Words for a device to borrow, between guards.
struct Arena(*mut [u32]);

impl Arena {
    /// # Safety
    ///
    /// The slice must not outlive the arena.
    unsafe fn new(words: usize) -> (Self, &'static mut [u32]) {
        let all = Box::into_raw(vec![GUARD; words + 2 * EDGE].into_boxed_slice());
        // SAFETY: the middle lies inside the allocation, and is reached in no other way.
        (Self(all), unsafe { std::slice::from_raw_parts_mut(all.cast::<u32>().add(EDGE), words) })
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: this came from `into_raw`, and the slice that `new` gave is no longer used.
        let all = unsafe { Box::from_raw(self.0) };
        let whole = all[..EDGE].iter().chain(&all[all.len() - EDGE..]).all(|&word| word == GUARD);
        assert!(whole || std::thread::panicking(), "a kernel wrote outside the device's memory");
    }
}

/// As firmware would, with any amount of scratch memory; or as a host would.
fn interpret(
    rng: &mut Rng,
    package: &Package<'_>,
    engine: impl Engine,
    least: usize,
) -> Result<(), DeviceError> {
    let mut options = kernlet::soft::Options::new();
    (options.max_steps, options.slice) = (MAX_STEPS, pick(rng, &[37, 1000, 1 << 20]));
    options.scratch = least * pick(rng, &[1, 1, 2, 5, 40]) + 4 * rng.usize(..3);
    // SAFETY: the device is declared after the arenas, and so dropped before them.
    let ((_pool, pool), (_scratch, scratch)) =
        unsafe { (Arena::new(POOL / 4), Arena::new(options.scratch / 4)) };
    options.threads = pick(rng, &[1, 1, 1, 2]);
    let backend = match rng.u8(..4) {
        // With no guards around its memory, valgrind sees stray reads too.
        0 => Software::new(engine, POOL, options)?,
        _ => Software::borrowing(engine, pool, scratch, options),
    };
    let device = Device::with_capacities(backend, &small_tables(), &Config::DEFAULT)?;
    run(rng, &device, package)
}

fn check(rng: &mut Rng, package: &Package<'_>, options: &Options) -> Result<(), DeviceError> {
    let checker = Checker::open_with(options).unwrap();
    let trace = Trace::start(&checker, std::io::sink(), &[[1, 0, 0]]).unwrap();
    run(rng, &**checker, package)?;
    trace.finish().unwrap();
    let report = checker.report().unwrap();
    assert_inert(&report.to_string());
    assert_inert(&report.to_json());
    serde_json::from_str::<serde_json::Value>(&report.to_json()).unwrap();
    Ok(())
}

fn debug(rng: &mut Rng, package: &Package<'_>, options: &Options) -> Result<(), DeviceError> {
    let mut debugger = Debugger::open_with(options).unwrap();
    let kernel = debugger.load(package)?;
    let Ok(data) = Data::new(rng, &**debugger, package) else { return Ok(()) };
    let Ok(mut session) = debugger.start(kernel, &data.args()[..], Grid::groups(1)) else { return Ok(()) };
    for _ in 0..12 {
        let step = pick(rng, &[Step::Into, Step::Into, Step::Over, Step::Out, Step::Instruction]);
        let event = session.step(step);
        for (name, value) in [session.locals(), session.workgroup_memory()].concat() {
            assert_inert(&value.to_string());
            _ = session.evaluate(&name);
        }
        session.site().inspect(|site| assert_inert(&site.to_string()));
        if event != Event::Stepped {
            break;
        }
    }
    _ = session.tensors();
    Ok(())
}

/// Text that is shown to a person has nothing that steers a terminal or reorders a line.
#[track_caller]
pub(crate) fn assert_inert(text: &str) {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    assert!(!text.contains(|c: char| c != '\n' && c.is_control() || reorders(c)), "not inert: {text:?}");
}

fn run<B: Backend>(rng: &mut Rng, device: &Device<B>, package: &Package<'_>) -> Result<(), DeviceError> {
    let kernel: Kernel = device.load(package)?;
    // An interface may ask for more than the pool or a dispatch holds.
    let Ok(data) = Data::new(rng, device, package) else { return Ok(()) };
    if device.run(kernel, &data.args()[..], Grid::groups([rng.usize(1..4), rng.usize(1..3), 1])).is_ok() {
        match device.finish() {
            Ok(()) | Err(DeviceError::StepBudget { .. } | DeviceError::DivergentBarrier { .. }) => {}
            // The checker's shadow memory has a limit of its own.
            Err(DeviceError::OutOfMemory { .. } | DeviceError::Unavailable(_)) => {}
            Err(error) => panic!("the work failed: {error}"),
        }
    }
    for (tensor, words) in &data.untouched {
        assert!(device.to_vec(*tensor).unwrap() == *words, "a kernel wrote a tensor that it may not");
    }
    Ok(())
}

/// A kernel's arguments, each between guard tensors.
struct Data {
    slots: Vec<Slot>,
    /// The guards, and what the kernel says that it only reads.
    untouched: Vec<(Tensor<u32>, Vec<u32>)>,
}

enum Slot {
    Tensor(Box<dyn AsArg>),
    Params(Vec<u8>),
}

impl Data {
    fn new<B: Backend>(
        rng: &mut Rng,
        device: &Device<B>,
        package: &Package<'_>,
    ) -> Result<Self, DeviceError> {
        let guard = || Ok::<_, DeviceError>((device.tensor_from(&[GUARD; 16])?, vec![GUARD; 16]));
        let mut data = Self { slots: Vec::new(), untouched: vec![guard()?] };
        for binding in package.interface().bindings() {
            let size = binding.min_size as usize + binding.stride as usize * pick(rng, &[0, 1, 7, 70]);
            let words: Vec<_> =
                (0..size.min(POOL).div_ceil(4)).map(|_| rng.u32(..) >> rng.u32(..32)).collect();
            if binding.kind == BindingKind::Immediate || binding.kind == BindingKind::Uniform && rng.bool() {
                data.slots.push(Slot::Params(bytemuck::cast_slice(&words).to_vec()));
                continue;
            }
            let tensor = device.tensor_from(&words)?;
            data.slots.push(Slot::Tensor(typed(tensor, &binding)?));
            data.untouched.extend((!binding.access.contains(Access::WRITE)).then_some((tensor, words)));
            data.untouched.push(guard()?);
        }
        Ok(data)
    }

    fn args(&self) -> Vec<Arg<'_>> {
        fn arg(slot: &Slot) -> Arg<'_> {
            match slot {
                Slot::Tensor(tensor) => tensor.as_arg(),
                Slot::Params(bytes) => Arg::bytes(bytes),
            }
        }
        self.slots.iter().map(arg).collect()
    }
}

fn typed(tensor: Tensor<u32>, binding: &Binding<'_>) -> Result<Box<dyn AsArg>, DeviceError> {
    Ok(match binding.element {
        Some(ElementType::F32) => Box::new(tensor.cast::<f32>()?),
        Some(ElementType::F16) => Box::new(tensor.cast::<kernlet::f16>()?),
        _ => Box::new(tensor.cast::<u8>()?),
    })
}
