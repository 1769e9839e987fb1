//! A ladder of matrix products from naive to tuned, with the rate of each: `matmul [SIDE]`.

use std::error::Error;
use std::time::Instant;

use kernlet::compiler::{Options, Source};
use kernlet::ops::MatMul;
use kernlet::{DeviceError, Grid};

fn main() -> Result<(), Box<dyn Error>> {
    let n = std::env::args().nth(1).map_or(Ok(512usize), |side| side.parse())?.max(1).next_multiple_of(32);
    let device = kernlet::open()?;
    // Small multiples of 1/4, so that every order of summing gives the same result.
    let numbers: Vec<f32> = (0..n * n).map(|at| (at % 7) as f32 / 4.0 - 0.75).collect();
    let a = device.tensor_from(&numbers)?.reshape([n, n])?;
    let c = device.tensor::<f32>([n, n])?;
    println!("{n}×{n} on {}", device.name());

    let mut first = None;
    let mut step = |name: &str, run: &dyn Fn() -> Result<(), DeviceError>| -> Result<(), Box<dyn Error>> {
        device.fill(c, 0.0)?;
        run()?;
        let product = device.to_vec(c)?;
        assert!(*first.get_or_insert_with(|| product.clone()) == product, "`{name}` gives another product");
        let start = Instant::now();
        (0..3).try_for_each(|_| run())?;
        device.finish()?;
        println!(
            "{name:>10} {:9.2} GFLOP/s",
            3.0 * 2e-9 * (n as f64).powi(3) / start.elapsed().as_secs_f64()
        );
        Ok(())
    };

    let source = Source::wgsl(include_str!("matmul.wgsl"));
    let (each, tiles) = (Grid::cover([n, n]), Grid::groups([n / 32, n / 32]));
    for (name, grid) in [("naive", each), ("coalesced", each), ("tiled", tiles)] {
        let kernel = device.compile_with(&source, &Options::new().entry(name).set("n", n as u32))?;
        step(name, &|| device.run(kernel, (a, a, c), grid))?;
    }
    let op = MatMul::load(&device)?;
    step("ops", &|| op.run(&device.encoder(), a, a, None, c))
}
