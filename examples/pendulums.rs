//! A thousand double pendulums that start almost alike, and soon are not: `pendulums [FRAMES]`.

mod terminal;

use kernlet::{Grid, Params};
use terminal::{HEIGHT, WIDTH};

const COUNT: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = kernlet::open()?;
    let swing = device.compile(include_str!("pendulums.wgsl"))?;
    let start: Vec<_> = (0..COUNT).map(|n| [2.2, 2.6 + n as f32 * 2e-5, 0.0, 0.0]).collect();
    let states = device.tensor_from(start.as_flattened())?;
    let canvas = device.tensor::<u32>([HEIGHT, WIDTH])?;

    // A frame is recorded once, and replayed.
    let frame = device.record(|encoder| {
        encoder.fill(canvas, 0)?;
        encoder.run(swing, (states, canvas, Params([WIDTH as u32, HEIGHT as u32])), Grid::cover(COUNT))
    })?;
    let mut pixels = [0; WIDTH * HEIGHT];
    for _ in 0..terminal::frames() {
        device.replay(frame)?;
        device.read(canvas, &mut pixels)?;
        terminal::show(&pixels, device.name())?;
    }
    Ok(())
}
