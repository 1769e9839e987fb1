//! Every primitive, and every way of reaching memory, gives what the interpreter gives.

use kernlet::{BackendKind, Device, Element, Fixed, Grid, Kernel, Params, Tensor, f16};

use crate::built;
use crate::compare::{BOTH, Outcome, compare, compare_by};

fn words<T: Element>(device: &Device, tensor: Tensor<T>) -> Outcome<Vec<u32>> {
    device.to_vec(tensor.cast()?)
}

/// Within a few units of the last place, which is what fusing and WGSL's formulas for `pow` and `tan` allow.
fn near(_: usize, got: u32, wanted: u32) -> bool {
    let (got, wanted) = (f32::from_bits(got), f32::from_bits(wanted));
    got == wanted || (got.is_nan() && wanted.is_nan()) || (got - wanted).abs() <= 4e-6 * wanted.abs()
}

/// Multiples of 1/8, whose sums and products are exact in both arithmetics.
fn eighths(len: usize) -> Vec<f32> {
    (0..len).map(|n| (n * 37 % 41) as f32 / 8.0 - 2.0).collect()
}

#[test]
fn integer_operations_give_the_same_bits() {
    let mut operands = vec![0, 1, 2, 7, 31, 32, 33, 0xff80, 0x7fff_ffff, 1 << 31, u32::MAX - 4, u32::MAX];
    let mut random = fastrand::Rng::with_seed(1);
    operands.resize_with(32, || random.u32(..) >> random.u32(..3).pow(4));
    for kind in BOTH {
        compare(built("integers"), kind, |device, kernel| {
            let out = device.tensor::<u32>([32 * 32 * 48])?;
            device.run(kernel, (device.tensor_from(&operands)?, out), Grid::cover([32, 32]))?;
            device.to_vec(out)
        });
    }
}

const NUMBERS: [f32; 16] =
    [0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 0.001, -0.3, 1.5, 77.7, -180.0, 9000.0, -3e4, 5e9, 1e-6, 12.25];

fn floats<I: Element, O: Element>(numbers: [I; 16]) -> impl Fn(&Device, Kernel) -> Outcome<Vec<u32>> {
    move |device, kernel| {
        let out = device.tensor::<O>([16 * 16 * 42])?;
        device.run(kernel, (device.tensor_from(&numbers)?, out), Grid::cover([16, 16]))?;
        words(device, out)
    }
}

#[test]
fn float_operations_agree_to_their_last_places() {
    compare_by(built("floats"), BackendKind::Soft, floats::<_, f32>(NUMBERS), near);
}

#[test]
fn fixed_point_gives_the_same_bits_whichever_way_tensors_hold_it() {
    let raw = NUMBERS.map(|number| Fixed::<16>::from_f64(number.into()));
    compare(built("floats"), BackendKind::Fixed, floats::<_, f32>(NUMBERS));
    compare(built("floats"), BackendKind::Fixed, floats::<_, Fixed>(NUMBERS));
    compare(built("floats"), BackendKind::Fixed, floats::<_, f32>(raw));
    compare(built("floats"), BackendKind::Fixed, floats::<_, Fixed>(raw));
}

#[test]
fn narrow_elements_leave_their_neighbours_alone() {
    let data: Vec<_> = eighths(76).into_iter().map(f16::from_f32).collect();
    for kind in BOTH {
        compare(built("halves"), kind, |device, kernel| {
            let data = device.tensor_from(&data)?;
            device.run(kernel, (data, Params([2.0, -0.5].map(f16::from_f32))), Grid::groups(25))?;
            words(device, data)
        });
    }
}

#[test]
fn a_loop_whose_checks_are_hoisted_still_clamps_what_strays() {
    fn walking<T: Element>(values: &[T], walk: [u32; 4]) -> impl Fn(&Device, Kernel) -> Outcome<Vec<u32>> {
        move |device, kernel| {
            let whole = device.tensor_from(values)?;
            let out = device.tensor::<T>([16 * 42])?;
            device.run(kernel, (whole.slice(..100)?, out, Params(walk)), Grid::groups(1))?;
            words(device, out)
        }
    }
    let values = eighths(200);
    let raw: Vec<_> = values.iter().map(|&value| Fixed::<16>::from_f64(value.into())).collect();
    let minus = u32::wrapping_neg;
    // The last lane of the last round reaches element 99 in the first walk, and element 100 in the second.
    let walks = [
        [0, 9, 10, 4],
        [0, 9, 10, 5],
        [3, 3, 1, 0],
        [0, 0, 1, 0],
        [1, 40, minus(2), 80],
        [0, 5, 1 << 31, 0],
        [0, 7, 1 << 30, 0],
        [0, 30, 1, minus(8)],
        [minus(9), minus(3), 1, 20],
        [minus(1), 12, 0, 0],
    ];
    for walk in walks {
        compare(built("strides"), BackendKind::Soft, walking(&values, walk));
        compare(built("strides"), BackendKind::Fixed, walking(&raw, walk));
    }
    compare(built("strides"), BackendKind::Fixed, walking(&values, walks[0]));
}

#[test]
fn the_benchmarks_kernels_agree() {
    for kind in BOTH {
        for (name, inputs, len, grid) in [
            ("add", 2, 1000, Grid::cover(1000)),
            ("gelu", 1, 1000, Grid::cover(1000)),
            ("matmul", 2, 32 * 32, Grid::cover([32, 32])),
            ("reduce", 1, 700, Grid::cover(700)),
        ] {
            let run = |device: &Device, kernel| {
                let (input, out) = (device.tensor_from(&eighths(len))?, device.tensor::<f32>([len])?);
                match inputs {
                    1 => device.run(kernel, (input, out), grid)?,
                    _ => device.run(kernel, (input, input, out), grid)?,
                }
                words(device, out)
            };
            let close = |_, got, wanted| (f32::from_bits(got) - f32::from_bits(wanted)).abs() < 1e-6;
            compare_by(built(name), kind, run, close);
        }
    }
    compare(built("mandelbrot"), BackendKind::Fixed, |device, kernel| {
        let counts = device.tensor::<u32>([32 * 32])?;
        device.run(kernel, counts, Grid::cover([32, 32]))?;
        device.to_vec(counts)
    });
}
