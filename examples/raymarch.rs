//! Marches a ray for each pixel through a scene of distances, and saves the picture: `raymarch [FILE.png]`.

use kernlet::{Grid, Params};

const WIDTH: usize = 640;
const HEIGHT: usize = 400;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "raymarch.png".into());
    let device = kernlet::open()?;
    let render = device.compile(include_str!("raymarch.wgsl"))?;
    // Tensors of bytes bind to `array<u32>`, so the kernel writes a whole pixel at a time.
    let picture = device.tensor::<u8>([HEIGHT, WIDTH, 4])?;
    device.run(render, (picture, Params([WIDTH as u32, HEIGHT as u32])), Grid::cover([WIDTH, HEIGHT]))?;

    image::save_buffer(
        &path,
        &device.to_vec(picture)?,
        WIDTH as u32,
        HEIGHT as u32,
        image::ColorType::Rgba8,
    )?;
    println!("{} drew {path}", device.name());
    Ok(())
}
