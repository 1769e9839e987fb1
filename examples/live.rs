//! Shows a shader in the terminal, and loads it again whenever it is saved: `live [FILE.wgsl [FRAMES]]`.
//!
//! A version that does not compile, or does not run, shows its error below the last one that did.

mod terminal;

use std::time::Instant;

use kernlet::compiler::{Options, Source};
use kernlet::{Grid, Params};
use terminal::{HEIGHT, WIDTH};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path =
        std::env::args().nth(1).unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/live.wgsl").into());
    let device = kernlet::open()?;
    let canvas = device.tensor::<u32>([HEIGHT, WIDTH])?;
    let (start, mut pixels) = (Instant::now(), [0; WIDTH * HEIGHT]);
    let (mut shown, mut seen, mut caption) = (None, None, String::new());

    for number in 0..terminal::frames() {
        let frame = [WIDTH as u32, HEIGHT as u32, start.elapsed().as_secs_f32().to_bits(), number as u32];
        let mut draw = |kernel| -> kernlet::Result<()> {
            device.fill(canvas, 0)?;
            device.run(kernel, (canvas, Params(frame)), Grid::cover([WIDTH, HEIGHT]))?;
            Ok(device.read(canvas, &mut pixels)?)
        };
        match Source::read(&path) {
            Ok(source) if seen.as_ref() != Some(&source) => {
                let tried = device.compile_with(&source, &Options::new()).and_then(|kernel| {
                    let drawn = draw(kernel);
                    let unused = if drawn.is_ok() { shown.replace(kernel) } else { Some(kernel) };
                    unused.map_or(Ok(()), |kernel| device.free(kernel))?;
                    drawn
                });
                caption =
                    tried.map_or_else(|error| format!("error: {error}"), |()| format!("Watching {path}"));
                seen = Some(source);
            }
            Err(error) if seen.is_none() => return Err(error.to_string().into()),
            // Some editors remove a file for a moment as they save it.
            _ => {}
        }
        shown.map_or(Ok(()), draw)?;
        terminal::show(&pixels, &caption)?;
    }
    if shown.is_some() { Ok(()) } else { Err(caption.into()) }
}
