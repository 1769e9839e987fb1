//! The interpreter and native kernels beside wgpu on lavapipe, with the same threads: `software [threads]`.
//!
//! wgpu runs each kernel with and without its loop counters, and the faster counts. It blocks, since polling would take
//! a core from lavapipe. Name that driver in `VK_ICD_FILENAMES`, and set `LP_NATIVE_VECTOR_WIDTH=512`.

mod kernels;
mod loaded;

use kernlet::{BackendKind, Options};
use kernlet_bench::Result;
use kernlet_bench::frames::{self, Dispatches};
use kernlet_bench::peer::{Loops, Wgpu};
use kernlet_bench::report::{digits, header, summary};
use kernlet_bench::timing::{Wait, race};
use kernlet_bench::workloads::INCREMENT;

use self::kernels::Workload;
use self::loaded::{Code, Loaded};

/// Dispatches in one timed run, so that the cost of a submission hardly counts.
const TIMES: usize = 2;

fn main() -> Result {
    let processors = std::thread::available_parallelism()?.get();
    let threads = std::env::args().nth(1).map_or(Ok(processors), |text| text.parse())?;
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("LP_NUM_THREADS", threads.to_string()) };
    let wgpu = Wgpu::open()?;
    if !wgpu.name.contains("llvmpipe") {
        return Err(format!("the peer is {}: point VK_ICD_FILENAMES at lavapipe", wgpu.name).into());
    }
    println!("{}; {threads} threads each", kernlet::soft::adapter(false).driver);

    header(&["Kernel", "Interpreted", "Native", "wgpu", "Interpreter's speed", "Native speed"]);
    let workloads = kernels::PLAIN.iter().chain(&kernels::TUNED);
    let speeds = workloads.map(|make| compare(&wgpu, &make(), threads)).collect::<Result<Vec<_>>>()?;
    let (plain, tuned) = speeds.split_at(kernels::PLAIN.len());
    header(&["Kernels", "Interpreter's speed", "Native speed"]);
    for (title, speeds) in [("Plain", plain), ("Tuned", tuned), ("All", &speeds)] {
        let column = |n: usize| summary(&speeds.iter().map(|speed| speed[n]).collect::<Vec<_>>());
        println!("| {title} | {} | {} |", column(0), column(1));
    }

    header(&["Workload", "Kernlet", "Beside", "Speed"]);
    round_trip(&wgpu, threads)?;
    scaling()
}

/// Milliseconds for one dispatch.
fn millis(seconds: f64) -> f64 {
    seconds * 1e3 / TIMES as f64
}

/// Prints a row, and gives the speeds of the interpreter and of native code against the faster form of wgpu.
///
/// wgpu blocks, since polling would take a core from lavapipe.
fn compare(wgpu: &Wgpu, work: &Workload, threads: usize) -> Result<[f64; 2]> {
    let ours = [Loaded::new(work, Code::Bytecode, threads)?, Loaded::new(work, Code::Native, threads)?];
    let jobs = [Loops::Bounded, Loops::Unbounded]
        .map(|loops| wgpu.job(&work.wgsl, loops, &work.inputs, work.expected.len(), 1));
    let [mut interpreted, mut native] = ours.each_ref().map(|loaded| || loaded.run(TIMES));
    let [mut bounded, mut unbounded] =
        jobs.each_ref().map(|job| || wgpu.run(job, TIMES, work.groups, Wait::Blocking, &mut [0.0]));
    let [interpreted, native, bounded, unbounded] =
        race(5, 3, [&mut interpreted, &mut native, &mut bounded, &mut unbounded])?.map(millis);
    ours.iter().try_for_each(Loaded::check)?;
    jobs.iter().try_for_each(|job| work.check("wgpu", &wgpu.output(job)?))?;

    let theirs = bounded.min(unbounded);
    let speeds = [theirs / interpreted, theirs / native];
    let times = [interpreted, native, theirs].map(digits).join(" ms | ");
    println!("| {} | {times} ms | {}× |", work.name, speeds.map(digits).join("× | "));
    Ok(speeds)
}

fn print_row(title: &str, unit: &str, [ours, theirs]: [f64; 2], peer: &str) {
    let [ours, theirs, speed] = [ours, theirs, theirs / ours].map(digits);
    println!("| {title} | {ours} {unit} | {theirs} {unit} {peer} | {speed}× |");
}

/// A small frame, beside whichever way of waiting is faster for wgpu.
fn round_trip(wgpu: &Wgpu, threads: usize) -> Result {
    let mut options = Options::default();
    (options.backend, options.threads) = (Some(BackendKind::Soft), Some(threads));
    let (device, job) =
        (kernlet::open_with(&options)?, &wgpu.job(INCREMENT, Loops::Bounded, &[], 1024, 1024));
    let [mut polling, mut blocking] = [Wait::Polling, Wait::Blocking].map(|wait| {
        frames::checked(1, move |input, output| {
            wgpu.write(job, 0, input);
            wgpu.run(job, 1, [1, 1], wait, output)
        })
    });
    let mut ours = frames::on(&device, 1, Dispatches::Queued)?;
    let [ours, polling, blocking] =
        race(5, 200, [&mut ours, &mut polling, &mut blocking])?.map(|time| time * 1e6);
    print_row("Round trip, interpreted", "µs", [ours, polling.min(blocking)], "on wgpu");
    Ok(())
}

fn scaling() -> Result {
    let work = kernels::mandelbrot();
    let (two, one) = (Loaded::new(&work, Code::Native, 2)?, Loaded::new(&work, Code::Native, 1)?);
    let seconds = race(15, 3, [&mut || two.run(TIMES), &mut || one.run(TIMES)])?;
    two.check().and(one.check())?;
    print_row("Mandelbrot, native, on two threads", "ms", seconds.map(millis), "on one");
    Ok(())
}
