//! The native code of hosts against the interpreter.

use kernlet::ops::*;
use kernlet::soft::{self, Engine, Float, NativeOnly, Software};
use kernlet::{Change, Device, DeviceError, Element, Encoder, Fixed, Params, Tensor, f16};

use crate::rig::{Rig, assert_within};

type Outcome = Result<(), DeviceError>;
/// Each result's case, its elements, and the error that it may have.
type Results = Vec<(String, Vec<f64>, f64)>;

fn open(engine: impl Engine + 'static, change: impl FnOnce(&mut soft::Options)) -> Rig {
    let mut options = soft::Options::new();
    options.threads = 1;
    change(&mut options);
    Rig::over(Device::new(Software::new(engine, 64 << 20, options).unwrap(), &Default::default()).unwrap())
}

fn read<T: Element + Into<f64>>(rig: &Rig, tensor: Tensor<T>) -> Vec<f64> {
    rig.to_vec(tensor).unwrap().into_iter().map(Into::into).collect()
}

/// `results` is the same in the interpreter and in native code, which must take every dispatch, on one thread and more.
fn assert_same(results: fn(&Rig) -> Result<Results, DeviceError>) {
    let expected = results(&open(Float, |options| options.interpret = true)).unwrap();
    for threads in [1, 3] {
        let got =
            results(&open(NativeOnly(Float), |options| (options.threads, options.slice) = (threads, 500)));
        for ((case, got, error), (_, expected, _)) in got.unwrap().iter().zip(&expected) {
            assert_within(got, expected, *error, (threads, case));
        }
    }
}

#[test]
fn elementwise_ops_are_as_interpreted() {
    assert_same(|rig| {
        let (e, mut results) = (&rig.queue(), Results::new());
        for shape @ [rows, columns] in [[1, 1], [37, 3], [3, 5], [301, 203]] {
            let (x, y) = (rig.input(&shape, 6).0, rig.output(&shape));
            let mut keep = |case: &dyn std::fmt::Debug, y, error| {
                results.push((format!("{case:?} {shape:?}"), y, error))
            };
            for activation in [Activation::Gelu, Activation::Tanh, Activation::Sigmoid, Activation::Relu] {
                let op = Activate::load(rig, activation)?;
                op.run(e, x, y).and(op.run(e, y, y.in_place())).and(op.free(rig))?;
                keep(&activation, read(rig, y), 2e-6);
            }
            use Operator::*;
            for operator in [Add, Subtract, Multiply, Divide, Min, Max] {
                let op = Arithmetic::load(rig, operator)?;
                let positive = |shape: &[usize]| {
                    rig.floats(
                        &rig.values(shape.iter().product(), 1).iter().map(|x| x + 2.0).collect::<Vec<_>>(),
                        shape,
                    )
                };
                op.run(e, positive(&[rows, 1]), positive(&[columns]), y)?;
                op.run(e, x, y, y.in_place())
                    .and(op.run(e, y, positive(&[]), y.in_place()))
                    .and(op.free(rig))?;
                keep(&operator, read(rig, y), 0.0);
            }
            let (cast, transpose) = (Cast::load(rig)?, Transpose::load(rig)?);
            let (halves, fixed, bytes) =
                (rig.tensor::<f16>(shape)?, rig.tensor::<Fixed<3>>(shape)?, rig.tensor::<i8>(shape)?);
            cast.run(e, x, halves).and(cast.run(e, halves, fixed)).and(cast.run(e, fixed, bytes))?;
            keep(
                &"cast",
                [read(rig, halves), read(rig, fixed.cast::<i32>()?), read(rig, bytes)].concat(),
                0.0,
            );
            transpose.run(e, x, y.reshape([columns, rows])?)?;
            keep(&"transpose", read(rig, y), 0.0);
        }
        Ok(results)
    });
}

#[test]
fn ops_along_an_axis_are_as_interpreted() {
    assert_same(|rig| {
        let (e, mut results) = (&rig.queue(), Results::new());
        let (sum, max) = (Reduce::load(rig, Reduction::Sum)?, Reduce::load(rig, Reduction::Max)?);
        let (argmax, softmax, norm) = (ArgMax::load(rig)?, Softmax::load(rig)?, LayerNorm::load(rig, 1e-3)?);
        let (reals, integers) = (PrefixSum::load(rig)?, PrefixSum::load(rig)?);
        for shape @ [outer, _, inner] in [[1, 1, 1], [70, 5, 1], [2, 30_011, 1], [2, 2500, 7], [1, 19, 2100]]
        {
            let (x, y) = (rig.input(&shape, 4).0, rig.output(&shape));
            let mut keep = |case: &str, y, error| results.push((format!("{case} {shape:?}"), y, error));
            let (sums, tops, places) =
                (rig.output(&[outer, inner]), rig.output(&[outer, inner]), rig.tensor([outer, inner])?);
            sum.run(e, x, 1, sums).and(max.run(e, x, 1, tops)).and(argmax.run(e, x, 1, places))?;
            keep("reduce", [read(rig, sums), read(rig, tops), read(rig, places)].concat(), 0.0);
            reals.run(e, x, 1, y)?;
            keep("prefix sum", read(rig, y), 0.0);
            norm.run(e, x, rig.input(&[inner], 2).0, rig.input(&[inner], 2).0, y)?;
            keep("layer norm", read(rig, y), 1e-5);
            softmax.run(e, y, y.in_place())?;
            keep("softmax", read(rig, y), 1e-5);
            let words = x.cast::<u32>()?;
            integers.run(e, words, 1, words.in_place())?;
            keep("prefix sum in place", read(rig, words), 0.0);
        }
        Ok(results)
    });
}

#[test]
fn signals_and_pictures_are_as_interpreted() {
    assert_same(|rig| {
        let (e, mut results) = (&rig.queue(), Results::new());
        let (fir, fft) = (Fir::load(rig)?, Fft::load(rig, Direction::Forward)?);
        for shape @ [rows, len] in [[1, 2], [5, 77], [9, 1440], [2, 4 * 311]] {
            let [x, spare, y] = [(); 3].map(|()| rig.input(&[rows, len, 2], 1).0);
            fft.run(e, x, spare, y)?;
            results.push((format!("fft {shape:?}"), read(rig, y), 3e-6 * (len as f64).sqrt()));
            let y = rig.output(&[rows, 2 * len - 3]);
            fir.run(e, x.reshape([rows, 2 * len])?, rig.input(&[21], 1).0, y)?;
            results.push((format!("fir {shape:?}"), read(rig, y), 0.0));
        }
        for pixels in [Pixels::Rgb, Pixels::Yuyv, Pixels::Nv12] {
            let (op, grey) = (Grey::load(rig, pixels)?, rig.tensor([201, 302])?);
            op.run(e, rig.tensor_from(&rig.bytes(pixels.frame_len(302, 201)))?, grey)?;
            results.push((format!("{pixels:?}"), read(rig, grey), 0.0));
        }
        for sampling in [Sampling::Bilinear, Sampling::Area] {
            let op = Resize::load(rig, sampling)?;
            for shape @ [_, _, channels] in
                [[31, 53, 1], [15, 26, 3], [62, 106, 3], [180, 320, 3], [45, 70, 5]]
            {
                let to = rig.tensor([31, 53, channels])?;
                op.run(e, rig.shaped(&rig.bytes(shape.iter().product()), &shape), to)?;
                results.push((format!("{sampling:?} {shape:?}"), read(rig, to), 0.0));
            }
        }
        Ok(results)
    });
}

#[test]
fn products_and_convolutions_are_as_interpreted() {
    assert_same(|rig| {
        let (e, mut results) = (&rig.queue(), Results::new());
        let activations =
            [Activation::Identity, Activation::Relu, Activation::Gelu, Activation::Sigmoid, Activation::Tanh];
        let shapes = [[1, 70, 33], [7, 9, 130], [8, 8, 1], [35, 3, 40], [70, 67, 9]];
        for (case, shape @ [m, n, k]) in shapes.into_iter().cycle().take(4 * shapes.len()).enumerate() {
            let mut options = MatMulOptions::default();
            (options.transposed_a, options.transposed_b, options.activation) =
                (case & 1 != 0, case & 2 != 0, activations[case / 4]);
            let a = rig.input(&if options.transposed_a { [2, k, m] } else { [2, m, k] }, 1).0;
            let b = rig.input(&if options.transposed_b { [n, k] } else { [k, n] }, 1).0;
            let (bias, c, op) =
                (rig.input(&[n], 1).0, rig.output(&[2, m, n]), MatMul::load_with(rig, &options)?);
            op.run(e, a, b, (case % 3 > 0).then_some(bias), c).and(op.free(rig))?;
            results.push((format!("{shape:?} {options:?}"), read(rig, c), 2e-6));
            let half = |x: Tensor<f32>| {
                rig.shaped(&Vec::from_iter(read(rig, x).into_iter().map(f16::from_f64)), x.shape())
            };
            let (c, op) = (rig.tensor([2, m, n])?, MatMul::load_with(rig, &options)?);
            op.run(e, half(a), half(b), Some(half(bias)), c).and(op.free(rig))?;
            results.push((format!("f16 {shape:?} {options:?}"), read(rig, c), 1e-3));
        }
        let mut options = Conv2dOptions::default();
        (options.stride, options.dilation, options.padding, options.activation) =
            ([2, 1], [1, 2], [1, 3], Activation::Relu);
        let op = Conv2d::load_with(rig, &options)?;
        for [channels, count] in [[1, 1], [3, 20], [18, 5]] {
            let (x, filters, y) = (
                rig.input(&[2, 7, 9, channels], 1).0,
                rig.input(&[count, 3, 2, channels], 1).0,
                rig.output(&[2, 4, 13, count]),
            );
            op.run(e, x, filters, Some(rig.input(&[count], 1).0), y)?;
            results.push((format!("convolution of {channels} to {count}"), read(rig, y), 0.0));
        }
        Ok(results)
    });
}

/// Replays an op's one dispatch with each of its parameters changed in turn. It is given an input and a result of 512 words.
fn assert_replays<const N: usize, Op>(
    usual: [u32; N],
    load: impl Fn(&Rig) -> Result<Op, DeviceError>,
    run: impl Fn(&Op, &Encoder<'_>, Tensor<f32>, Tensor<f32>) -> Outcome,
) where
    [u32; N]: bytemuck::Pod,
{
    let devices = [true, false].map(|interpret| {
        let rig = open(Float, |options| (options.interpret, options.max_steps) = (interpret, 5000));
        let (op, x, y) = (load(&rig).unwrap(), rig.input(&[512], 2).0, rig.output(&[512]));
        let bundle = rig.record(|e| run(&op, e, x, y)).unwrap();
        (rig, bundle, y)
    });
    let changes =
        |word: u32| [word, 0, word.wrapping_sub(1), word + 1, word / 2, word * 2, 1 << 31, u32::MAX];
    for (at, word) in (0..N).flat_map(|at| changes(usual[at]).map(|word| (at, word))) {
        let mut params = Params(usual);
        params.0[at] = word;
        let [interpreted, native] = devices.each_ref().map(|(rig, bundle, y)| {
            rig.fill(*y, 0.0)?;
            rig.replay_with(*bundle, &[Change::params(0, &params)])?;
            rig.finish().and_then(|()| rig.to_vec(*y))
        });
        match (interpreted, native) {
            (Ok(interpreted), Ok(native)) => {
                let is_same = |(a, b): (&f32, &f32)| {
                    a.to_bits() == b.to_bits() || (a - b).abs() < 1e-5 && a.abs() > 1e-9
                };
                assert!(interpreted.iter().zip(&native).all(is_same), "{:?}", params.0);
            }
            (Err(DeviceError::StepBudget { .. }), Ok(_) | Err(DeviceError::StepBudget { .. }))
                if word != usual[at] => {}
            (interpreted, native) => {
                panic!("{:?}: {:?}, but {:?}", params.0, interpreted.err(), native.err())
            }
        }
    }
}

#[test]
fn replays_with_other_parameters_are_as_interpreted() {
    fn rows(x: Tensor<f32>) -> Tensor<f32> {
        x.reshape([16, 32]).unwrap()
    }
    fn bytes(x: Tensor<f32>, shape: [usize; 3]) -> Tensor<u8> {
        x.cast().unwrap().slice(0..shape.iter().product()).unwrap().reshape(shape).unwrap()
    }
    assert_replays([512, 1], |rig| Activate::load(rig, Activation::Relu), |op, e, x, y| op.run(e, x, y));
    let axes: [u32; 36] =
        std::array::from_fn(|n| *[512, 0, 1, 0, 32, 1, 1, 0, 16, 32, 0].get(n).unwrap_or(&0));
    assert_replays(
        axes,
        |rig| Arithmetic::load(rig, Operator::Add),
        |op, e, x, y| op.run(e, rows(x), x.slice(0..32)?, rows(y)),
    );
    assert_replays(
        [512, 32, 1, 8, 23, 32, 1, 0, 0],
        |rig| Cast::load(rig),
        |op, e, x, y| op.run(e, x, y.cast::<i32>()?),
    );
    assert_replays(
        [1, 16, 32],
        |rig| Transpose::load(rig),
        |op, e, x, y| op.run(e, rows(x), y.reshape([32, 16])?),
    );
    let lines = [16, 32, 1, 4, 1, 32, 0];
    assert_replays(
        lines,
        |rig| Reduce::load(rig, Reduction::Sum),
        |op, e, x, y| op.run(e, rows(x), 1, y.slice(0..16)?),
    );
    assert_replays(
        lines,
        |rig| ArgMax::load(rig),
        |op, e, x, y| op.run(e, rows(x), 1, y.slice(0..16)?.cast()?),
    );
    assert_replays(lines, |rig| PrefixSum::load(rig), |op, e, x, y| op.run(e, rows(x), 1, rows(y)));
    assert_replays(lines, |rig| Softmax::load(rig), |op, e, x, y| op.run(e, rows(x), rows(y)));
    assert_replays(
        lines,
        |rig| LayerNorm::load(rig, 0.0),
        |op, e, x, y| op.run(e, rows(x), x.slice(0..32)?, x.slice(0..32)?, rows(y)),
    );
    assert_replays(
        [512, 32, 0, 5],
        |rig| Fir::load(rig),
        |op, e, x, y| op.run(e, rows(x), x.slice(0..5)?, rows(y)),
    );
    assert_replays(
        [128, 4, 1, 4, 1 << 30, 0, 0],
        |rig| Fft::load(rig, Direction::Forward),
        |op, e, x, y| {
            let [x, spare, y] = [x.slice(0..256)?, y.slice(256..512)?, y.slice(0..256)?]
                .map(|x| x.reshape([32, 4, 2]).unwrap());
            op.run(e, x, spare, y)
        },
    );
    assert_replays(
        [128, 3],
        |rig| Grey::load(rig, Pixels::Rgb),
        |op, e, x, y| op.run(e, bytes(x, [16, 32, 3]), bytes(y, [16, 32, 1])),
    );
    assert_replays(
        [32, 16, 12, 10, 3, 0],
        |rig| Resize::load(rig, Sampling::Bilinear),
        |op, e, x, y| op.run(e, bytes(x, [16, 32, 3]), bytes(y, [10, 12, 3])),
    );
}
