//! The ops that are bound by memory, on tensors of 256 MiB.

use kernlet::Device;
use kernlet::ops::{Activate, Activation, Arithmetic, Operator, Reduce, Reduction, Softmax, Transpose};
use kernlet_bench::Result;

use crate::measure::{check, random, seconds};

pub(crate) const LEN: usize = 64 << 20;
const ROWS: [usize; 2] = [LEN / 4096, 4096];
const SIDE: usize = LEN.isqrt();

/// The GB/s of work that reads or writes so many tensors in this time.
pub(crate) fn rate(tensors: usize, seconds: f64) -> f64 {
    (tensors * LEN * 4) as f64 / seconds / 1e9
}

/// Each op's name and GB/s. Elements from all over each result are checked.
pub(crate) fn rates(device: &Device) -> Result<Vec<(&'static str, f64)>> {
    let values = random(LEN, 1);
    let value = |at: usize| f64::from(values[at]);
    let (x, other, y) =
        (device.tensor_from(&values)?, device.tensor_from(&values)?, device.tensor::<f32>([LEN])?);
    let check_y = |expected: &dyn Fn(usize) -> f64| -> Result {
        let got = device.to_vec(y)?;
        let mut samples = (0..LEN).step_by(4099).map(|at| (got[at].into(), expected(at)));
        samples.try_for_each(|(got, wanted)| check(got, wanted, 5e-3 * wanted.abs()))
    };
    let mut rates = Vec::new();

    let add = Arithmetic::load(device, Operator::Add)?;
    rates.push(("Add", rate(3, seconds(device, |e| add.run(e, x, other, y))?)));
    check_y(&|at| 2.0 * value(at))?;

    let gelu = Activate::load(device, Activation::Gelu)?;
    rates.push(("GELU", rate(2, seconds(device, |e| gelu.run(e, x, y))?)));
    let gelu_of = |x: f64| 0.5 * x * (1.0 + (0.797_884_56 * (x + 0.044_715 * x.powi(3))).tanh());
    check_y(&|at| gelu_of(value(at)))?;

    let (sum, total) = (Reduce::load(device, Reduction::Sum)?, device.tensor::<f32>([1])?);
    rates.push(("Sum", rate(1, seconds(device, |e| sum.run(e, x, 0, total))?)));
    check(device.to_vec(total)?[0].into(), (0..LEN).map(value).sum(), 0.1)?;

    let (softmax, from, to) = (Softmax::load(device)?, x.reshape(ROWS)?, y.reshape(ROWS)?);
    rates.push(("Softmax", rate(2, seconds(device, |e| softmax.run(e, from, to))?)));
    let sums: Vec<f64> =
        values.chunks(ROWS[1]).map(|row| row.iter().map(|&x| f64::from(x.exp())).sum()).collect();
    check_y(&|at| value(at).exp() / sums[at / ROWS[1]])?;

    let (transpose, from, to) = (Transpose::load(device)?, x.reshape([SIDE; 2])?, y.reshape([SIDE; 2])?);
    rates.push(("Transpose", rate(2, seconds(device, |e| transpose.run(e, from, to))?)));
    check_y(&|at| value(at % SIDE * SIDE + at / SIDE))?;
    Ok(rates)
}
