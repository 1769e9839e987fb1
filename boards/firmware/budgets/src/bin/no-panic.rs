//! Reaches every call that firmware can make, in both arithmetics. It links only if none can panic.
#![no_std]
#![no_main]

use core::hint::black_box as any;
use core::pin::pin;
use core::task::{Context, Waker};

use kernlet_core::backend::Backend;
use kernlet_core::{Change, Config, Device, Package, Params, Planned, Result, Tables, Tensor, plan};
use kernlet_soft::native::Dispatch;
use kernlet_soft::{Engine, FixedPoint, Float, Software};

rig::main!(run);

fn run() -> Result<bool> {
    mod fixed_point {
        rig::device!(super::FixedPoint, pool: 256, scratch: 512, tables: [4, 2, 8]);
        pub(super) const OPEN: super::Open<super::FixedPoint> = open;
    }
    mod floats {
        rig::device!(super::Float, pool: 256, scratch: 512, tables: [4, 2, 8]);
        pub(super) const OPEN: super::Open<super::Float> = open;
    }
    Ok(exercise(fixed_point::OPEN)? && exercise(floats::OPEN)?)
}

type Open<E> = fn() -> Result<&'static Device<Software<E>>>;

fn exercise<E: Engine>(open: Open<E>) -> Result<bool> {
    let device = open()?;
    // These are linked, and never called.
    any(everything::<Software<E>> as fn(_) -> _);
    any(open_and_drop::<E> as fn(_, _, _));
    budgets::scale_once(device, &budgets::kernels::scale_in_both()?)
}

/// A value of which the optimiser knows nothing.
fn unknown<T>() -> Result<T> {
    any(Err(kernlet_core::Error::Cancelled))
}

fn open_and_drop<E: Engine>(
    backend: Software<E>,
    tables: &'static mut Tables<Software<E>, 4, 2, 8>,
    config: &'static Config<'static>,
) {
    drop(any(Device::new(backend, tables, config)));
}

/// Makes each call with arguments that could be anything.
fn everything<B: Backend>(device: &'static Device<B>) -> Result<()> {
    let shape = unknown::<&[usize]>;
    let tensor = unknown::<Tensor<i16>>;

    let package = Package::parse(unknown()?)?;
    any((Package::from_static(unknown()?)?, Package::stored_len(unknown()?)?, package.debug()));
    any((package.form(unknown()?), package.interface().name(), package.interface().label().as_str()));
    package.interface().declarations().for_each(|binding| _ = any(binding.name()));
    device.check(&package)?;
    any((device.load(&package)?, device.is_loaded(unknown()?), device.retain(unknown()?)?));

    any((device.tensor::<u8>(shape()?)?, device.tensor_with::<f64>(shape()?, &unknown()?)?));
    any((device.tensor_from::<i16>(unknown()?)?, device.tensor_static::<i16>(unknown()?)?));
    any((tensor()?.slice(unknown::<core::ops::Range<usize>>()?)?, tensor()?.reshape(shape()?)?));
    any((tensor()?.view(unknown()?, shape()?)?, tensor()?.cast::<u32>()?, tensor()?.in_place()));
    any(unknown::<Tensor<u8>>()?.place::<f32>(unknown()?, shape()?)?);
    any(plan(unknown::<&mut [Planned]>()?, unknown()?)?);
    any((device.pool_stats(), device.live_tensors().map(any).count(), device.alignment(), device.name()));

    device.write(tensor()?, unknown()?)?;
    device.try_write(tensor()?, unknown()?)?;
    device.write_pitched(tensor()?, unknown()?, unknown()?)?;
    device.read(tensor()?, unknown()?)?;
    device.try_read(tensor()?, unknown()?)?;
    any((&mut *device.lease(tensor()?)?, &*device.try_lease(tensor()?)?));

    device.run(unknown()?, unknown::<&[_]>()?, unknown()?)?;
    device.encoder().non_blocking().run(unknown()?, (tensor()?, Params(unknown::<u32>()?)), unknown()?)?;
    device.copy(tensor()?, tensor()?)?;
    device.fill(tensor()?, unknown()?)?;
    any(device.record(unknown::<fn(&kernlet_core::Encoder<'_, B>) -> _>()?)?);
    device.replay(unknown()?)?;
    any(Change::tensor(tensor()?, tensor()?));
    device.replay_with(unknown()?, unknown()?)?;
    any(device.query_set(unknown()?)?);
    device.timestamp(unknown()?, unknown()?)?;
    device.read_timestamps(unknown()?, unknown()?, unknown()?)?;

    let fence = device.submit();
    any((fence.poll()?, fence.wait()?, fence.wait_timeout(unknown()?)?));
    _ = any(pin!(fence.into_future()).poll(&mut Context::from_waker(any(Waker::noop()))));
    device.cancel();
    device.finish()?;

    device.free(tensor()?)?;
    device.free(unknown::<kernlet_core::Kernel>()?)?;
    device.free(unknown::<kernlet_core::Bundle>()?)?;
    device.free(unknown::<kernlet_core::QuerySet>()?)?;

    let mut dispatch = Dispatch::new(FixedPoint::default(), &package, unknown()?, unknown()?, unknown()?)?;
    any((dispatch.step(unknown()?)?, dispatch.run()?));

    #[cfg(feature = "planted-panic")]
    any(shape()?[3]);
    Ok(())
}
