//! Marches a ray for each pixel through a scene of distances, and saves the picture: `raymarch [FILE.png]`.

use std::fs::File;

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

    let mut encoder = png::Encoder::new(File::create(&path)?, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&device.to_vec(picture)?)?;
    writer.finish()?;
    println!("{} drew {path}", device.name());
    Ok(())
}
