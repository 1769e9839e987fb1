//! Runs GELU from a package that `build.rs` made.

use kernlet::Grid;

mod kernels {
    kernlet::include_kernels!();
}

fn main() -> kernlet::Result<()> {
    let device = kernlet::open()?;
    let gelu = device.load(&kernels::gelu()?)?;
    let x = device.tensor_from(&[-2.0f32, -1.0, 0.0, 1.0, 2.0])?;
    let y = device.tensor::<f32>(x.shape())?;
    device.run(gelu, (x, y), Grid::cover(x.len()))?;
    println!("GELU on {}: {:.4?}", device.name(), device.to_vec(y)?);
    Ok(())
}
