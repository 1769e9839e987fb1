//! Holds the bodies to the interpreter, on seeded layers that no builder would make.

use std::vec::Vec;
use std::{format, vec};

use bytemuck::bytes_of;
use fastrand::Rng;
use kernlet_core::{Arg, AsArg, Capacities, Config, Device, Error, Package, Result};
use kernlet_soft::native::Native;
use kernlet_soft::{Engine, Float, NativeOnly, Options, Software};

use crate::int8::params::{AddParams, GROUP_BYTES, Scaling, WindowParams};
use crate::kernels;
use crate::launch::groups;

/// What fills a result beforehand, and must stay in the words after it.
const UNTOUCHED: u8 = 0xa5;

#[derive(Clone, Copy, PartialEq)]
enum Op {
    Add,
    AveragePool,
    Conv,
    Depthwise,
    MaxPool,
}

impl Op {
    fn package(self) -> Package<'static> {
        match self {
            Self::Add => kernels::int8_add(),
            Self::AveragePool => kernels::int8_average_pool(),
            Self::Conv => kernels::int8_conv(),
            Self::Depthwise => kernels::int8_depthwise(),
            Self::MaxPool => kernels::int8_max_pool(),
        }
        .unwrap()
    }

    /// The package with no body but this module's.
    fn tuned(self) -> Package<'static> {
        static BODIES: [Native; 5] = [
            Native::new(&[super::ADD]),
            Native::new(&[super::AVERAGE_POOL]),
            Native::new(&[super::CONV]),
            Native::new(&[super::DEPTHWISE]),
            Native::new(&[super::MAX_POOL]),
        ];
        self.package().with_native(&BODIES[self as usize])
    }
}

struct Case {
    reads: Vec<Vec<u8>>,
    params: Vec<u8>,
    len: usize,
    about: std::string::String,
}

impl Case {
    fn run(&self, device: &Device<Software<impl Engine>>, package: &Package<'_>) -> Result<Vec<u8>> {
        let kernel = device.load(package)?;
        let mut tensors =
            self.reads.iter().map(|bytes| device.tensor_from(bytes)).collect::<Result<Vec<_>>>()?;
        let y = device.tensor_from(&vec![UNTOUCHED; self.len + 68])?;
        tensors.push(y);
        let args: Vec<_> = tensors.iter().map(AsArg::as_arg).chain([Arg::bytes(&self.params)]).collect();
        device.run(kernel, &args[..], groups(self.len.div_ceil(GROUP_BYTES)))?;
        let mut bytes = device.to_vec(y)?;
        assert!(
            bytes[self.len.next_multiple_of(4)..].iter().all(|&byte| byte == UNTOUCHED),
            "{}",
            self.about
        );
        bytes.truncate(self.len);
        tensors.into_iter().try_for_each(|tensor| device.free(tensor))?;
        device.free(kernel).map(|()| bytes)
    }
}

fn open<E: Engine>(engine: E, set: impl FnOnce(&mut Options)) -> Device<Software<E>> {
    let mut options = Options::new();
    options.threads = 1;
    set(&mut options);
    let backend = Software::new(engine, 4 << 20, options).unwrap();
    Device::with_capacities(backend, &Capacities::default(), &Config::DEFAULT).unwrap()
}

/// The device has no bytecode to fall back on, so a body that declines fails.
fn compare(op: Op, cases: impl IntoIterator<Item = Case>, set: impl FnOnce(&mut Options)) {
    let (interpreter, native) =
        (open(Float, |options| options.interpret = true), open(NativeOnly(Float), set));
    for case in cases {
        let expected = case.run(&interpreter, &op.package()).unwrap();
        let got = case.run(&native, &op.tuned()).unwrap_or_else(|error| panic!("{error}: {}", case.about));
        let wrong = got.iter().zip(&expected).enumerate().find(|(_, (got, expected))| got != expected);
        assert_eq!(wrong, None, "{}", case.about);
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Sometimes they are all at the ends of the range, where products of pairs overflow 16 bits.
fn bytes(random: &mut Rng, len: usize) -> Vec<u8> {
    let extreme = random.u8(..5) == 0;
    (0..len).map(|_| if extreme { pick(random, &[0x80, 0x80, 0x7f]) } else { random.u8(..) }).collect()
}

/// A zero point, and the ends of an activation.
fn levels(random: &mut Rng) -> [i32; 3] {
    let zero = random.i32(-128..128);
    match random.u8(..4) {
        0 => [-128, -128, 127],
        1 => [zero / 2, zero / 2, random.i32(64..128)],
        2 => [zero, random.i32(-128..-64), random.i32(64..128)],
        _ => [zero, -128, 127],
    }
}

/// A window and the pictures that it moves over, with at most `side` pixels each way.
fn geometry(random: &mut Rng, op: Op, side: u32) -> WindowParams {
    let pointwise = op == Op::Conv && random.u8(..4) == 0;
    let mut axis = || {
        let (len, taps, stride) =
            (random.u32(1..=side), pick(random, &[1, 2, 3, 3, 3, 5]), pick(random, &[1, 1, 2, 3]));
        let dilation =
            if matches!(op, Op::Conv | Op::Depthwise) { pick(random, &[1, 1, 1, 2, 3]) } else { 1 };
        let reach = (taps - 1) * dilation + 1;
        let padding = random.u32(..reach);
        let windows = (len + padding + random.u32(..reach)).saturating_sub(reach) / stride + 1;
        if pointwise { [len, len, 1, 1, 1, 0] } else { [len, windows, taps, stride, dilation, padding] }
    };
    let [height, out_height, rows, stride_y, dilation_y, top] = axis();
    let [width, out_width, columns, stride_x, dilation_x, left] = axis();
    let few = [1, 2, 3, 4, 5, 7, 8, 12, 16, 19];
    let many = [1, 2, 3, 4, 6, 8, 9, 15, 16, 24, 32, 37, 48, 64, 83, 112];
    let (channels, out_channels) = match op {
        Op::Conv => (pick(random, &few), pick(random, &many)),
        Op::Depthwise if random.bool() => {
            let channels = pick(random, &few);
            (channels, channels * pick(random, &[2, 3, 4, 8]))
        }
        Op::Depthwise => [pick(random, &many); 2].into(),
        _ => [pick(random, &[1, 3, 16, 37, 64, 261]); 2].into(),
    };
    let [out_zero, low, high] = levels(random);
    let pixels = pick(random, &[1, 1, 2, 3]) * out_height * out_width;
    let (in_zero, weights_at) = (random.i32(-128..128), pick(random, &[0, 4]));
    #[rustfmt::skip]
    let params = WindowParams {
        height, width, channels, out_height, out_width, out_channels, rows, columns, stride_y, stride_x,
        dilation_y, dilation_x, top, left, pixels, in_zero, out_zero, low, high, weights_at,
    };
    params
}

/// A channel's bias, multiplier and shift, for a filter of `len` weights. Most keep results within a byte.
fn head(random: &mut Rng, len: u32, any_factor: bool) -> [i32; 3] {
    let multiplier = random.i32(1 << 30..);
    let limit = pick(random, &[i32::MIN, i32::MAX]).wrapping_add(random.i32(-9999..9999));
    match random.u8(..12) {
        0 => [limit, pick(random, &[multiplier, i32::MAX]), random.i32(-31..-23)],
        1 => [random.i32(..), random.i32(0..), random.i32(-31..0)],
        2 => [random.i32(..), 0, random.i32(-31..31)],
        // Both roundings meet ties.
        3 => [0, 1 << 30, -6],
        4 => [0, random.i32(1..1 << 23), -1],
        5 if any_factor => [limit, i32::MAX, 0],
        6 if any_factor => [random.i32(-99..99), random.i32(1..1 << 16), random.i32(0..8)],
        7 if any_factor => [random.i32(..), random.i32(0..200), random.i32(0..31)],
        _ => [random.i32(-9999..9999), multiplier, -7 - len.ilog2() as i32 / 2],
    }
}

fn layer(random: &mut Rng, op: Op, p: WindowParams) -> Case {
    let batch = p.pixels / (p.out_height * p.out_width);
    let mut reads = vec![bytes(random, (batch * p.height * p.width * p.channels) as usize)];
    if matches!(op, Op::Conv | Op::Depthwise) {
        let len = p.rows * p.columns * if op == Op::Conv { p.channels } else { 1 };
        let (mut weights, any_factor) = (bytes(random, p.weights_at as usize * 4), random.u8(..4) == 0);
        for _ in 0..p.out_channels.div_ceil(4) {
            let heads = [(); 4].map(|()| head(random, len, any_factor));
            (0..3).for_each(|part| weights.extend(bytes_of(&heads.map(|head| head[part]))));
            let padded = if op == Op::Conv { len.next_multiple_of(4) } else { len };
            weights.extend(bytes(random, padded as usize * 4));
        }
        reads.push(weights);
    }
    Case {
        reads,
        params: bytes_of(&p).into(),
        len: (p.pixels * p.out_channels) as usize,
        about: format!("{p:?}"),
    }
}

fn layers(op: Op, count: u64, side: u32) -> impl Iterator<Item = Case> {
    (0..count).map(Rng::with_seed).map(move |mut random| {
        let params = geometry(&mut random, op, side);
        layer(&mut random, op, params)
    })
}

/// A 3×3 window over one padded picture.
fn square(op: Op, side: u32, channels: u32, out_channels: u32) -> Case {
    #[rustfmt::skip]
    let params = WindowParams {
        height: side, width: side, channels, out_height: side, out_width: side, out_channels, rows: 3, columns: 3,
        stride_y: 1, stride_x: 1, dilation_y: 1, dilation_x: 1, top: 1, left: 1, pixels: side * side,
        in_zero: 5, out_zero: -3, low: -128, high: 127, weights_at: 0,
    };
    layer(&mut Rng::with_seed(1), op, params)
}

fn addition(random: &mut Rng, len: u32) -> Case {
    let [zero, low, high] = levels(random);
    let operands = [(); 2].map(|()| {
        let other = (random.i32(1 << 30..), random.i32(-4..0));
        let (multiplier, shift) = pick(random, &[(1 << 30, 0), (1 << 30, -21), (0, 0), other, other, other]);
        Scaling { zero: random.i32(-128..128), multiplier, shift }
    });
    let any = random.i32(1 << 30..);
    let result = Scaling {
        zero,
        multiplier: pick(random, &[1 << 30, any]),
        shift: pick(random, &[-1, -18, -19, -20]),
    };
    let (at, strides) = ([random.u32(..9), random.u32(..9)], [[1, 0, 0, 0]; 2]);
    let p = AddParams { extents: [len, 1, 1, 1], strides, len, at, operands, result, low, high };
    let reads = at.map(|at| bytes(random, (at + len) as usize)).into();
    Case { reads, params: bytes_of(&p).into(), len: len as usize, about: format!("{p:?}") }
}

#[test]
fn convolutions_of_any_shape_equal_the_interpreter() {
    compare(Op::Conv, layers(Op::Conv, 200, 7), |_| ());
}

#[test]
fn depthwise_convolutions_of_any_shape_equal_the_interpreter() {
    compare(Op::Depthwise, layers(Op::Depthwise, 200, 8), |_| ());
}

#[test]
fn pools_of_any_shape_equal_the_interpreter() {
    for op in [Op::AveragePool, Op::MaxPool] {
        compare(op, layers(op, 40, 6), |_| ());
    }
}

#[test]
fn additions_of_any_length_equal_the_interpreter() {
    let random = &mut Rng::with_seed(1);
    compare(Op::Add, (1..70).chain([255, 256, 257, 1000, 40_001]).map(|len| addition(random, len)), |_| ());
}

#[test]
fn bands_that_cross_pictures_fit_a_small_scratch_memory() {
    for op in [Op::Conv, Op::Depthwise] {
        let cases = (0..40).map(Rng::with_seed).map(|mut random| {
            let p = geometry(&mut random, op, 6);
            let pixels = 9 * p.out_height * p.out_width;
            let (rows, columns) = (p.rows.min(3), p.columns.min(3));
            let (top, left) = (p.top.min(rows - 1), p.left.min(columns - 1));
            layer(
                &mut random,
                op,
                WindowParams { pixels, rows, columns, top, left, channels: 6, out_channels: 6, ..p },
            )
        });
        for case in cases {
            // A processor with no dot product of bytes widens the weights, and so needs more.
            let fits = |&scratch: &usize| {
                case.run(&open(NativeOnly(Float), |options| options.scratch = scratch), &op.tuned()).is_ok()
            };
            let least = (2048..=12 << 10).step_by(256).find(fits).expect(&case.about);
            compare(op, [case], |options| options.scratch = least);
        }
    }
}

#[test]
fn threads_and_short_slices_share_a_layer() {
    let set = |options: &mut Options| (options.threads, options.slice) = (3, 1 << 18);
    compare(Op::Conv, [square(Op::Conv, 160, 4, 20)], set);
}

#[test]
fn a_layer_that_the_scratch_memory_cannot_hold_is_left_to_the_next_body() {
    for op in [Op::Conv, Op::Depthwise] {
        let case = square(op, 12, 64, 64);
        let expected = case.run(&open(Float, |options| options.interpret = true), &op.package());
        let small = |options: &mut Options| options.scratch = 2048;
        let alone = case.run(&open(NativeOnly(Float), small), &op.tuned());
        assert!(matches!(alone, Err(Error::Unavailable(_))));
        assert_eq!(case.run(&open(Float, small), &op.tuned()), expected);
    }
}

#[test]
fn parameters_that_do_not_suit_the_tensors_never_panic() {
    let random = &mut Rng::with_seed(1);
    for op in [Op::Conv, Op::Depthwise, Op::AveragePool] {
        let device = open(NativeOnly(Float), |_| ());
        for mut case in layers(op, 150, 4) {
            let word = random.usize(..case.params.len() / 4) * 4;
            let value: u32 =
                pick(random, &[0, 1, 1 << 10, 1 << 16, 1 << 28, (1 << 31) - 2, 1 << 31, u32::MAX]);
            case.params[word..word + 4].copy_from_slice(&value.to_le_bytes());
            let outcome = case.run(&device, &op.tuned());
            assert!(matches!(outcome, Ok(_) | Err(Error::Unavailable(_))), "{outcome:?}");
        }
    }
}
