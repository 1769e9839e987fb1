//! Users' own kernels: generated native code beside a Rust loop, and the interpreter beside lavapipe.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use kernlet::{AdapterInfo, BackendKind, Element, Grid, Package, Params, TextureFormat};
use kernlet_bench::Result;
use kernlet_bench::large::{Loaded, Workload};
use kernlet_bench::timing::Turn;
use kernlet_bench::workloads::{CPU_MATRIX_SIDE, pair};

use crate::run::{Group, Run, Side, Times, alternate, open, options};

mod native {
    kernlet::include_kernels!();
}

pub(crate) const THREADS: usize = 2;
const NATIVE: Group = Group::new("Generated code, two threads", 1.1);
const TEXTURES: Group = Group::new("Generated code through textures", 1.5);
const INTERPRETER: Group = Group::new("Interpreter, two threads", 1.0);
/// Of each operand of an add: 16 MiB.
const ELEMENTS: usize = 4 << 20;

pub(crate) fn compare(run: &mut Run) {
    run.row(NATIVE, "Native add, 4 Mi", |run| add_beside_a_loop(run.args.seconds));
    run.row(TEXTURES, "Blur of RGBA bytes, 720p", |run| {
        blur::<u8>(
            [native::textures()?, native::buffers()?],
            TextureFormat::Rgba8Unorm,
            |n| n,
            run.args.seconds,
        )
    });
    run.row(TEXTURES, "Blur of RGBA floats, 720p", |run| {
        blur(
            [native::float_textures()?, native::float_buffers()?],
            TextureFormat::Rgba32Float,
            f32::from,
            run.args.seconds,
        )
    });
    let rows: [(_, fn() -> Workload); 2] = [
        ("`vec4f` add, 4 Mi", || Workload::add(ELEMENTS)),
        ("Unrolled product, 512³", || Workload::product(CPU_MATRIX_SIDE)),
    ];
    if !rows.iter().any(|(name, _)| run.wants(INTERPRETER, name)) {
        return;
    }
    let adapters = kernlet::adapters(BackendKind::Vulkan).unwrap_or_default();
    let Some(lavapipe) = adapters.iter().find(|adapter| adapter.matches("llvmpipe")) else {
        return run.notes.push("The interpreter was not timed, since Vulkan has no lavapipe.".into());
    };
    for (name, workload) in rows {
        run.row(INTERPRETER, name, |run| beside_lavapipe(lavapipe, &workload(), 2.0 * run.args.seconds));
    }
}

/// Both passes of a separable blur of nine taps, on one thread. The kernel over buffers takes the same textures as its tensors.
fn blur<T: Element + PartialEq>(
    packages: [Package<'_>; 2],
    format: TextureFormat,
    element: fn(u8) -> T,
    seconds: f64,
) -> Result<Times> {
    let (device, [width, height]) = (&open(1)?, [1280, 720]);
    let pixels: Vec<T> = (0..4 * width * height).map(|n| element((n * n / 7) as u8)).collect();
    let given = device.tensor_from(&pixels)?.reshape([height, width, 4])?;
    let [between, by_textures, by_buffers] = [(); 3].map(|()| device.tensor::<T>(given.shape()));
    let (between, results) = (between?, [by_textures?, by_buffers?]);
    let [mut ours, mut theirs] = [0, 1].map(|side| {
        let kernel = device.load(&packages[side]);
        move |turn: Turn| {
            turn.take(&mut || {
                for (from, to, [x, y]) in [(given, between, [1, 0]), (between, results[side], [0, 1])] {
                    let arguments = (
                        from.texture(format)?,
                        to.texture(format)?,
                        Params([x, y, width as i32, height as i32]),
                    );
                    device.run(kernel?, arguments, Grid::cover([width, height]))?;
                }
                Ok(device.finish()?)
            })
        }
    });
    let times = alternate(seconds, &mut [&mut ours, &mut theirs])?;
    if device.to_vec(results[0])? != device.to_vec(results[1])? {
        return Err("the two blurs differ".into());
    }
    Ok(Times { ours: times[0], theirs: Some(times[1]), peer: "the same kernel over buffers".into() })
}

/// The loop's threads start once, and wait at a barrier between runs.
fn add_beside_a_loop(seconds: f64) -> Result<Times> {
    let (device, inputs, mut sums) = (open(THREADS)?, pair(ELEMENTS), vec![0.0f32; ELEMENTS]);
    let (kernel, c) = (device.load(&native::add()?)?, device.tensor::<f32>([ELEMENTS])?);
    let operands = (device.tensor_from(&inputs[0])?, device.tensor_from(&inputs[1])?, c);
    let ours =
        &mut || Ok(device.run(kernel, operands, Grid::cover(ELEMENTS)).and_then(|()| device.finish())?);

    let (barrier, done, share) = (&Barrier::new(THREADS), &AtomicBool::new(false), ELEMENTS / THREADS);
    let inputs = &inputs;
    let add = move |part: usize, sums: &mut [f32]| {
        let terms = inputs[0][part * share..].iter().zip(&inputs[1][part * share..]);
        std::hint::black_box(sums).iter_mut().zip(terms).for_each(|(sum, (a, b))| *sum = a + b);
        barrier.wait();
    };
    let start = move || {
        barrier.wait();
        !done.load(Ordering::Relaxed)
    };
    let (own, others) = sums.split_at_mut(share);
    let times = std::thread::scope(|scope| {
        for (n, sums) in others.chunks_mut(share).enumerate() {
            scope.spawn(move || {
                while start() {
                    add(n + 1, sums);
                }
            });
        }
        let theirs = &mut || {
            start();
            add(0, own);
            Ok(())
        };
        let times = alternate(seconds, &mut [&mut |turn| turn.take(ours), &mut |turn| turn.take(theirs)]);
        done.store(true, Ordering::Relaxed);
        start();
        times
    })?;
    if device.to_vec(c)? != sums {
        return Err("the sums differ from the loop's".into());
    }
    Ok(Times { ours: times[0], theirs: Some(times[1]), peer: "a threaded Rust loop".into() })
}

/// Kernlet's Vulkan backend drives lavapipe. If wgpu is built, it does too, and the fastest counts.
fn beside_lavapipe(lavapipe: &AdapterInfo, work: &Workload, seconds: f64) -> Result<Times> {
    let mut vulkan = options(THREADS);
    (vulkan.backend, vulkan.adapter) = (Some(BackendKind::Vulkan), Some(lavapipe.name.clone()));
    let loaded = [Loaded::open(options(THREADS), work)?, Loaded::open(vulkan, work)?];
    let [mut ours, mut theirs] =
        loaded.each_ref().map(|loaded| |turn: Turn| turn.take(&mut || loaded.dispatch(1)));
    let sides: [Side<'_>; 2] = [&mut ours, &mut theirs];
    #[cfg(feature = "kernels")]
    let times = with_wgpu(work, seconds, sides)?;
    #[cfg(not(feature = "kernels"))]
    let times = alternate(seconds, &mut { sides })?;
    loaded.iter().try_for_each(Loaded::check)?;
    let peer = format!("{}, {}", lavapipe.name, lavapipe.driver);
    Ok(Times { ours: times[0], theirs: times[1..].iter().copied().reduce(f64::min), peer })
}

#[cfg(feature = "kernels")]
fn with_wgpu(work: &Workload, seconds: f64, [ours, theirs]: [Side<'_>; 2]) -> Result<Vec<f64>> {
    use kernlet_bench::peer::{Loops, Wgpu};
    use kernlet_bench::timing::Wait;

    let wgpu = &Wgpu::open()?;
    if !wgpu.name.contains("llvmpipe") {
        return Err(format!("wgpu took {}: point VK_ICD_FILENAMES at lavapipe", wgpu.name).into());
    }
    let jobs = [Loops::Bounded, Loops::Unbounded]
        .map(|loops| wgpu.job(&work.wgsl, loops, &work.inputs, work.inputs[0].len(), 1));
    let [mut bounded, mut unbounded] = jobs
        .each_ref()
        .map(|job| |turn: Turn| turn.take(&mut || wgpu.run(job, 1, work.groups, Wait::Blocking, &mut [0.0])));
    let times = alternate(2.0 * seconds, &mut [ours, theirs, &mut bounded, &mut unbounded])?;
    jobs.iter().try_for_each(|job| work.check("wgpu", &wgpu.output(job)?))?;
    Ok(times)
}
