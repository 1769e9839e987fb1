//! Computes in 16-bit floats, which halve a tensor's bytes and keep about three digits.

use kernlet::{Features, Grid, f16};

fn main() -> kernlet::Result<()> {
    let device = kernlet::open()?;
    if !device.features().contains(Features::F16 | Features::STORAGE_16BIT) {
        println!("{} has no f16. `kernlet::ops` can still cast and multiply tensors of it.", device.name());
        return Ok(());
    }
    let third = device.compile(include_str!("f16.wgsl"))?;
    let numbers = [1.0, 10.0, 100.0, 10_000.0].map(f16::from_f32);
    let x = device.tensor_from(&numbers)?;
    let y = device.tensor::<f16>(x.shape())?;
    device.run(third, (x, y), Grid::cover(x.len()))?;
    for (x, y) in numbers.iter().zip(device.to_vec(y)?) {
        println!("{x:>6} / 3 = {y}");
    }
    Ok(())
}
