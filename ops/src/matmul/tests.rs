//! Holds the native product to exact sums. Unlike the suite of ops, this is quick enough for an emulator.

use std::vec::Vec;

use fastrand::Rng;
use kernlet_core::{Capacities, Config, Device};
use kernlet_soft::{Float, NativeOnly, Options, Software};

use super::shapes::Product;
use super::{MatMulOptions, native, tiled_f32};
use crate::Activation;
use crate::launch::groups;

#[test]
fn the_native_product_of_small_integers_is_exact() {
    if !native::is_able() {
        return crate::missing::skip("simd", "this CPU has no fused vector multiply-add");
    }
    let mut options = Options::new();
    options.threads = 2;
    let backend = Software::new(NativeOnly(Float), 4 << 20, options).unwrap();
    let device = Device::with_capacities(backend, &Capacities::default(), &Config::DEFAULT).unwrap();
    let kernel = device.load(&tiled_f32().unwrap()).unwrap();
    let random = &mut Rng::with_seed(1);

    // Each of a panel, a square and a block is exceeded by some shape.
    let shapes = [[8, 8, 1], [13, 35, 300], [70, 130, 9], [270, 17, 5], [9, 1030, 3]];
    for (case, [m, n, k]) in shapes.into_iter().cycle().take(4 * shapes.len()).enumerate() {
        let (transposed_a, transposed_b) = (case & 1 != 0, case & 2 != 0);
        let options = MatMulOptions { transposed_a, transposed_b, activation: Activation::Relu };
        let [a, b, bias] =
            [m * k, k * n, n].map(|len| (0..len).map(|_| f32::from(random.i8(-9..=9))).collect::<Vec<_>>());
        let term = |row: usize, column: usize, step: usize| {
            a[if transposed_a { step * m + row } else { row * k + step }]
                * b[if transposed_b { column * k + step } else { step * n + column }]
        };
        let sum = |at: usize| (0..k).map(|step| term(at / n, at % n, step)).sum::<f32>() + bias[at % n];
        let expected: Vec<_> = (0..m * n).map(|at| sum(at).max(0.0)).collect();

        let (left, right) =
            (if transposed_a { [k, m] } else { [m, k] }, if transposed_b { [n, k] } else { [k, n] });
        let params =
            Product::of(&left, &right, &[m, n], &options).unwrap().params(options.activation, true, 1);
        let [a, b, bias] = [a, b, bias].map(|values| device.tensor_from(&values).unwrap());
        let c = device.tensor::<f32>([m, n]).unwrap();
        device.run(kernel, (a, b, bias, c, params), groups(m.div_ceil(64) * n.div_ceil(64))).unwrap();
        assert!(device.to_vec(c).unwrap() == expected, "{m}×{n}×{k}, {options:?}");
        [a, b, bias, c].into_iter().for_each(|tensor| device.free(tensor).unwrap());
    }
}
