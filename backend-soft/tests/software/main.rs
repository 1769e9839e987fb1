//! What is particular to the software backend: batch widths, slices, threads, budgets and the verifier.

mod batches;
mod fixed_point;
mod hand_written;
mod hostile;
#[allow(unreachable_pub, reason = "it is public in the facade")]
#[path = "../../../src/testing/missing.rs"]
mod missing;
mod observed;
mod panics;
mod progress;
mod threads;

use kernlet_compiler::{Compiled, FormKind};
use kernlet_core::{Capacities, Config, Device, Grid, Result};
use kernlet_soft::{Engine, Float, Options, Software};

/// Declares `data`, the one binding of most kernels here.
const DATA: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;";

fn compile(source: &str) -> Compiled {
    let options = kernlet_compiler::Options::new().forms(&[FormKind::Bytecode, FormKind::FixedBytecode]);
    kernlet_compiler::compile(source, &options.debug(true)).unwrap()
}

fn open<E: Engine>(backend: Software<E>) -> Device<Software<E>> {
    if kernlet_soft::adapter(false).driver.ends_with("scalar") {
        missing::skip("simd", "the interpreter finds no vector unit");
    }
    Device::with_capacities(backend, &Capacities::default(), &Config::DEFAULT).unwrap()
}

/// A device like firmware's, over memory that is full of garbage.
fn borrowing<E: Engine>(engine: E, scratch_bytes: u32, options: Options) -> Device<Software<E>> {
    let garbage = |words: usize| vec![0xdead_beef; words].leak();
    open(Software::borrowing(engine, garbage(4 << 10), garbage(scratch_bytes as usize / 4), options))
}

fn threaded(threads: usize, mut options: Options) -> Device<Software> {
    options.threads = threads;
    open(Software::new(Float, 16 << 20, options).unwrap())
}

fn sliced(slice: u32) -> Options {
    let mut options = Options::new();
    options.slice = slice;
    options
}

/// Runs a kernel on `data`, and gives what it leaves there.
fn run<E: Engine>(
    device: &Device<Software<E>>,
    kernel: &Compiled,
    data: &[u32],
    groups: [usize; 3],
) -> Result<Vec<u32>> {
    let (kernel, tensor) = (device.load(&kernel.package())?, device.tensor_from(data)?);
    device.run(kernel, (tensor,), Grid::groups(groups))?;
    let result = device.finish().and_then(|()| device.to_vec(tensor));
    device.free(kernel)?;
    device.free(tensor)?;
    result
}
