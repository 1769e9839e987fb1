//! Native kernels beside wgpu on lavapipe, the interpreter and a plain Rust loop: `native [threads]`.

#[allow(dead_code, reason = "the interpreter's benchmark uses the tuned kernels too")]
#[path = "../cpu/kernels.rs"]
mod workloads;

mod kernels {
    kernlet::include_kernels!();
}

use kernlet::{Arg, AsArg, BackendKind, Device, Grid, Kernel, Options, Tensor};
use kernlet_bench::Result;
use kernlet_bench::peer::Wgpu;
use kernlet_bench::timing::race;
use workloads::{Expected, Workload};

/// Dispatches in one timed run, so that the cost of a submission hardly counts.
const TIMES: usize = 4;

fn main() -> Result {
    let processors = std::thread::available_parallelism()?.get();
    let threads = std::env::args().nth(1).map_or(Ok(processors), |text| text.parse())?;
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("LP_NUM_THREADS", threads.to_string()) };
    let wgpu = Wgpu::open()?;
    if !wgpu.name.contains("llvmpipe") {
        return Err(format!("the peer is {}: point VK_ICD_FILENAMES at lavapipe", wgpu.name).into());
    }
    println!("{} beside wgpu on {}, {threads} threads", kernlet::soft::adapter(false).driver, wgpu.name);

    let packages =
        [kernels::add()?, kernels::gelu()?, kernels::reduce()?, kernels::matmul()?, kernels::mandelbrot()?];
    let all = workloads::PLAIN.map(|make| make());
    let mut product = 1.0;
    for (workload, package) in all.iter().zip(&packages) {
        let native = Loaded::new(threads, workload, |device| Ok(device.load(package)?))?;
        let interpreted = Loaded::new(threads, workload, |device| Ok(device.compile(&workload.wgsl)?))?;
        let job = checked_job(&wgpu, workload)?;
        let mut peer = || wgpu.run(&job, TIMES, workload.groups, &mut [0u32]);
        let [ours, slower, theirs] =
            race(7, 3, [&mut || native.run(), &mut || interpreted.run(), &mut peer])?.map(millis);
        native.check()?;
        println!(
            "{:>14}: native {ours:.2} ms, interpreted {slower:.2} ms, wgpu {theirs:.2} ms, {:.2}× wgpu's speed",
            workload.name,
            theirs / ours
        );
        product *= theirs / ours;
    }
    println!("geometric mean: {:.2}×", product.powf(1.0 / all.len() as f64));

    let ([add, .., mandelbrot], [add_package, .., mandelbrot_package]) = (&all, &packages);
    let native = Loaded::new(threads, add, |device| Ok(device.load(add_package)?))?;
    let mut sum = vec![0.0; add.expected.len()];
    let mut by_hand = || {
        add_by_hand(threads, &add.inputs[0], &add.inputs[1], &mut sum);
        Ok(())
    };
    let [ours, theirs] = race(15, 5, [&mut || native.run(), &mut by_hand])?.map(millis);
    check("the Rust loop", add, bytemuck::cast_slice(&sum))?;
    println!(
        "add: native {ours:.2} ms, a threaded Rust loop {theirs:.2} ms, {:.2}× its speed",
        theirs / ours
    );

    let on = |threads| Loaded::new(threads, mandelbrot, |device| Ok(device.load(mandelbrot_package)?));
    let (one, two) = (on(1)?, on(2)?);
    let [alone, shared] = race(15, 3, [&mut || one.run(), &mut || two.run()])?.map(millis);
    println!("Mandelbrot: one thread {alone:.2} ms, two {shared:.2} ms, {:.2}× as fast", alone / shared);
    Ok(())
}

/// Milliseconds for one dispatch.
fn millis(seconds: f64) -> f64 {
    seconds * 1e3 / TIMES as f64
}

/// A workload on a device of its own.
struct Loaded<'a> {
    workload: &'a Workload,
    device: Device,
    kernel: Kernel,
    inputs: Vec<Tensor<f32>>,
    output: Tensor<u32>,
}

impl<'a> Loaded<'a> {
    fn new(threads: usize, workload: &'a Workload, load: impl Fn(&Device) -> Result<Kernel>) -> Result<Self> {
        let mut options = Options::default();
        (options.backend, options.threads) = (Some(BackendKind::Soft), Some(threads));
        let device = kernlet::open_with(&options)?;
        let inputs =
            workload.inputs.iter().map(|input| Ok(device.tensor_from(input)?)).collect::<Result<_>>()?;
        let (kernel, output) = (load(&device)?, device.tensor([workload.expected.len()])?);
        Ok(Self { workload, device, kernel, inputs, output })
    }

    fn run(&self) -> Result {
        let floats = self.output.cast::<f32>()?;
        let output = match self.workload.expected {
            Expected::Counts(_) => self.output.as_arg(),
            _ => floats.as_arg(),
        };
        let args: Vec<Arg<'_>> = self.inputs.iter().map(AsArg::as_arg).chain([output]).collect();
        (0..TIMES)
            .try_for_each(|_| self.device.run(self.kernel, &args[..], Grid::groups(self.workload.groups)))?;
        Ok(self.device.finish()?)
    }

    fn check(&self) -> Result {
        check("Kernlet", self.workload, &self.device.to_vec(self.output)?)
    }
}

fn check(who: &str, workload: &Workload, words: &[u32]) -> Result {
    if workload.expected.matches(words) {
        Ok(())
    } else {
        Err(format!("{who} got {} wrong", workload.name).into())
    }
}

/// The workload on wgpu, reading back one word. Its whole result is checked first.
fn checked_job(wgpu: &Wgpu, workload: &Workload) -> Result<kernlet_bench::peer::Job> {
    let bytes: Vec<_> =
        workload.inputs.iter().map(Vec::len).chain([workload.expected.len()]).map(|n| n * 4).collect();
    let job = |words: usize| {
        let job = wgpu.job(&workload.wgsl, &bytes, words * 4);
        workload.inputs.iter().enumerate().for_each(|(binding, input)| wgpu.write(&job, binding, input));
        job
    };
    let mut words = vec![0u32; workload.expected.len()];
    wgpu.run(&job(words.len()), 1, workload.groups, &mut words)?;
    check("wgpu", workload, &words)?;
    Ok(job(1))
}

/// `c = a + b`, [`TIMES`] over. Each thread has one part, and never waits for another.
fn add_by_hand(threads: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let part = c.len().div_ceil(threads);
    let add = |((a, b), c): ((&[f32], &[f32]), &mut [f32])| {
        for _ in 0..TIMES {
            std::hint::black_box(&mut *c).iter_mut().zip(a.iter().zip(b)).for_each(|(c, (a, b))| *c = a + b);
        }
    };
    std::thread::scope(|scope| {
        let mut parts = a.chunks(part).zip(b.chunks(part)).zip(c.chunks_mut(part));
        let own = parts.next();
        parts.for_each(|part| _ = scope.spawn(move || add(part)));
        own.into_iter().for_each(add);
    });
}
