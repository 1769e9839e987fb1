//! The checker beside the plain interpreter, on a million invocations: its slowdown, and its memory.
//!
//! `cargo run --release --features check --bin check`

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use kernlet::check::Checker;
use kernlet::{Access, AsArg, BackendKind, Device, Grid, Options, compiler};
use kernlet_bench::Result;
use kernlet_bench::timing::race;
use kernlet_bench::workloads::noise;

const SIDE: usize = 1024;
const ELEMENTS: usize = SIDE * SIDE;

/// Counts the bytes of the heap that are in use.
struct Counting;

static HEAP: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

const IN_PLACE: &str = "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@compute @workgroup_size(64) fn negate(@builtin(global_invocation_id) id: vec3u) { x[id.x] = -x[id.x]; }";

/// Gives a function that runs the kernel on tensors of noise, and the bytes of those that it writes.
fn prepare<'a>(
    device: &'a Device,
    text: &str,
    grid: Grid,
) -> Result<(impl FnMut() -> Result + use<'a>, usize)> {
    let (kernel, outline) =
        (device.compile(text)?, compiler::compile(text, &compiler::Options::new().forms(&[]))?);
    let (mut tensors, mut written) = (Vec::<Box<dyn AsArg>>::new(), 0);
    for binding in outline.package().interface().bindings() {
        written += if binding.access.contains(Access::WRITE) { 4 * ELEMENTS } else { 0 };
        tensors.push(match binding.element {
            Some(kernlet::ElementType::U32) => Box::new(device.tensor::<u32>([ELEMENTS])?),
            _ => Box::new(device.tensor_from(&noise(ELEMENTS))?),
        });
    }
    let run = move || {
        device.run(kernel, &tensors.iter().map(|tensor| tensor.as_arg()).collect::<Vec<_>>()[..], grid)?;
        Ok(device.finish()?)
    };
    Ok((run, written))
}

fn main() -> Result {
    let (line, square) = (Grid::cover(ELEMENTS), Grid::cover([SIDE, SIDE]));
    // The product's sums are cut to 64 terms, so that a million invocations take seconds.
    let product = include_str!("../../kernels/matmul.wgsl").replace("start < n", "start < 64");
    let kernels = [
        ("add", include_str!("../../kernels/add.wgsl"), line),
        ("in place", IN_PLACE, line),
        ("gelu", include_str!("../../kernels/gelu.wgsl"), line),
        ("reduce", include_str!("../../kernels/reduce.wgsl"), line),
        ("matmul", &product, square),
        ("mandelbrot", include_str!("../../kernels/mandelbrot.wgsl"), square),
    ];
    println!(
        "{:18} {:>10} {:>12} {:>9} {:>16} {:>22}",
        "", "plain, ms", "checked, ms", "slowdown", "first run", "heap per byte written"
    );
    for kind in [BackendKind::Soft, BackendKind::Fixed] {
        for (name, text, grid) in kernels {
            let mut options = Options::default();
            (options.backend, options.threads) = (Some(kind), Some(1));
            let (device, checker) = (kernlet::open_with(&options)?, Checker::open_with(&options)?);
            let ((mut plain, _), (mut checked, written)) =
                (prepare(&device, text, grid)?, prepare(&checker, text, grid)?);
            checker.finish()?;
            let (heap, start) = (HEAP.load(Relaxed), std::time::Instant::now());
            checked()?;
            let (first, heap) = (start.elapsed().as_secs_f64(), HEAP.load(Relaxed) - heap);
            let [plain, checked] = race(2, if first < 0.2 { 5 } else { 1 }, [&mut plain, &mut checked])?;
            let report = checker.report()?;
            assert!(report.passed(), "{report}");
            println!(
                "{kind:6} {name:11} {:10.2} {:12.1} {:8.1}× {:15.1}× {:22.1}",
                plain * 1e3,
                checked * 1e3,
                checked / plain,
                first / plain,
                heap as f64 / written as f64,
            );
        }
    }
    Ok(())
}
