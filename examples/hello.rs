//! Runs GELU over a few numbers on the best device there is.

use kernlet::Grid;

fn main() -> kernlet::Result<()> {
    let device = kernlet::open()?;
    let gelu = device.compile(include_str!("gelu.wgsl"))?;
    let x = device.tensor_from(&[-2.0f32, -1.0, 0.0, 1.0, 2.0])?;
    let y = device.tensor::<f32>(x.shape())?;
    device.run(gelu, (x, y), Grid::cover(x.len()))?;
    println!("GELU on {}: {:.4?}", device.name(), device.to_vec(y)?);
    Ok(())
}
