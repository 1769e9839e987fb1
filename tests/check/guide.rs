//! The test that `docs/testing.md` ends its reduction with.

use kernlet::check::Checker;
use kernlet::testing::{Backends, Tolerance, assert_close};
use kernlet::{Device, Grid};

fn sums_are_right(device: &Device) -> kernlet::Result<()> {
    let kernel = device.compile(include_str!("sum.wgsl"))?;
    let values = device.tensor_from(&[0.5f32; 12])?;
    let sums = device.tensor::<f32>([2])?;
    device.run(kernel, (values, sums), Grid::cover(values.len()))?;
    assert_close(device, sums, &[4.0, 2.0], Tolerance::relative(1e-6));
    Ok(())
}

#[test]
fn the_sum_is_sound_and_right_everywhere() -> kernlet::Result<()> {
    Backends::all().run(sums_are_right);
    let checker = Checker::open()?;
    sums_are_right(&checker)?;
    checker.assert_clean();
    Ok(())
}
