//! The software backend beside wgpu on lavapipe, with the same threads: `cpu [threads]`.

mod kernels;

use kernels::Workload;
use kernlet::{Arg, AsArg, BackendKind, Device, Grid, Options, Tensor};
use kernlet_bench::Result;
use kernlet_bench::peer::Wgpu;
use kernlet_bench::timing::race;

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
    let mut options = Options::default();
    (options.backend, options.threads) = (Some(BackendKind::Soft), Some(threads));
    let device = kernlet::open_with(&options)?;
    println!("{} beside wgpu on {}, {threads} threads", kernlet::soft::adapter(false).driver, wgpu.name);

    let compare = |make: &fn() -> Workload| -> Result<f64> {
        let workload = make();
        let [ours, theirs] =
            throughput(&device, &wgpu, &workload)?.map(|seconds| seconds * 1e3 / TIMES as f64);
        println!(
            "{:>14}: Kernlet {ours:.2} ms, wgpu {theirs:.2} ms, {:.2}× its speed",
            workload.name,
            theirs / ours
        );
        Ok(theirs / ours)
    };
    let product: f64 = kernels::PLAIN.iter().map(compare).product::<Result<_>>()?;
    println!("geometric mean: {:.2}×", product.powf(1.0 / kernels::PLAIN.len() as f64));
    kernels::TUNED.iter().try_for_each(|make| compare(make).map(drop))?;
    let [ours, theirs] = round_trip(&device, &wgpu)?.map(|seconds| seconds * 1e6);
    println!("    round trip: Kernlet {ours:.1} µs, wgpu {theirs:.1} µs, {:.0}× its speed", theirs / ours);
    Ok(())
}

/// A workload's tensors, the output last.
fn tensors(device: &Device, workload: &Workload) -> Result<Vec<Tensor<f32>>> {
    let inputs = workload.inputs.iter().map(|input| device.tensor_from(input));
    Ok(inputs.chain([device.tensor([workload.expected.len()])]).collect::<std::result::Result<_, _>>()?)
}

/// A workload on wgpu, which reads back `words` of its output.
fn job(wgpu: &Wgpu, workload: &Workload, words: usize) -> kernlet_bench::peer::Job {
    let lengths = workload.inputs.iter().map(Vec::len).chain([workload.expected.len()]);
    let job = wgpu.job(&workload.wgsl, &lengths.map(|len| len * 4).collect::<Vec<_>>(), words * 4);
    workload.inputs.iter().enumerate().for_each(|(binding, input)| wgpu.write(&job, binding, input));
    job
}

fn check(who: &str, workload: &Workload, words: &[u32]) -> Result {
    if workload.expected.matches(words) {
        Ok(())
    } else {
        Err(format!("{who} got {} wrong", workload.name).into())
    }
}

/// Seconds for [`TIMES`] dispatches. Each side's whole result is checked outside the timing.
fn throughput(device: &Device, wgpu: &Wgpu, workload: &Workload) -> Result<[f64; 2]> {
    let mut words = vec![0u32; workload.expected.len()];
    wgpu.run(&job(wgpu, workload, words.len()), 1, workload.groups, &mut words)?;
    check("wgpu", workload, &words)?;

    let (kernel, tensors, job) =
        (device.compile(&workload.wgsl)?, tensors(device, workload)?, job(wgpu, workload, 1));
    let output = tensors[tensors.len() - 1].cast::<u32>()?;
    let mut args: Vec<Arg<'_>> = tensors.iter().map(AsArg::as_arg).collect();
    if let kernels::Expected::Counts(_) = workload.expected {
        args[workload.inputs.len()] = output.as_arg();
    }
    let mut ours = || {
        (0..TIMES).try_for_each(|_| device.run(kernel, &args[..], Grid::groups(workload.groups)))?;
        Ok(device.finish()?)
    };
    let seconds = race(5, 3, [&mut ours, &mut || wgpu.run(&job, TIMES, workload.groups, &mut [0u32])])?;
    check("Kernlet", workload, &device.to_vec(output)?)?;
    tensors.iter().try_for_each(|&tensor| device.free(tensor))?;
    Ok(seconds)
}

/// Seconds to write 4 KiB, add it to 4 KiB more, and read the sum.
fn round_trip(device: &Device, wgpu: &Wgpu) -> Result<[f64; 2]> {
    let workload = kernels::add(1024);
    let (kernel, job) = (device.compile(&workload.wgsl)?, job(wgpu, &workload, 1024));
    let [a, b, c] = tensors(device, &workload)?[..] else { return Err("add has three bindings".into()) };
    let (mut our_sum, mut their_sum) = ([0f32; 1024], [0f32; 1024]);
    let mut ours = || {
        device.write(a, &workload.inputs[0])?;
        device.run(kernel, (a, b, c), Grid::groups(workload.groups))?;
        Ok(device.read(c, &mut our_sum)?)
    };
    let mut theirs = || {
        wgpu.write(&job, 0, &workload.inputs[0]);
        wgpu.run(&job, 1, workload.groups, &mut their_sum)
    };
    let seconds = race(5, 400, [&mut ours, &mut theirs])?;
    check("Kernlet", &workload, bytemuck::cast_slice(&our_sum))?;
    check("wgpu", &workload, bytemuck::cast_slice(&their_sum))?;
    Ok(seconds)
}
