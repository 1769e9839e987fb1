//! Two small `.tflite` files with seeded weights.

use fastrand::Rng;

use crate::writer::schema::{BuiltinOperator as Op, BuiltinOptions as Options};
use crate::writer::*;

const LOGISTIC: Code = (Op::LOGISTIC, Options::NONE);

/// From -1 to 1, as bytes.
pub(crate) fn floats(random: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).flat_map(|_| (random.f32() * 2.0 - 1.0).to_le_bytes()).collect()
}

/// A classifier of 8×8 pictures, in floats.
pub(crate) fn classifier(random: &mut Rng) -> Vec<u8> {
    let mut w = Writer::default();
    let [filters, bias, matrix] = [&[4, 3, 3, 1][..], &[4], &[5, 36]].map(|shape| {
        w.tensor(Tensor { data: floats(random, shape.iter().product()), ..Tensor::floats(shape) })
    });
    let x = w.input(Tensor::floats(&[1, 8, 8, 1]));
    let x = w.operator(CONV, &[x, filters, bias], &[1, 1, 1, 0], Tensor::floats(&[1, 6, 6, 4]));
    let x = w.operator(LOGISTIC, &[x], &[], Tensor::floats(&[1, 6, 6, 4]));
    let x = w.operator(MAX_POOL, &[x], &[1, 2, 2, 2, 2, 0], Tensor::floats(&[1, 3, 3, 4]));
    let x = w.operator(FULLY_CONNECTED, &[x, matrix], &[0], Tensor::floats(&[1, 5]));
    w.operator(SOFTMAX, &[x], &[1f32.to_bits() as i32], Tensor::floats(&[1, 5]));
    w.bytes()
}

/// A streaming wake word in int8. It takes a frame of 32 features, remembers the last 7, and ends in a sigmoid.
pub(crate) fn wake_word(random: &mut Rng) -> Vec<u8> {
    let mut w = Writer::default();
    let frames = |count| Tensor::int8(&[1, count, 1, 32], 0.05, -7);
    let [taps, mix, matrix] = [&[1, 8, 1, 32][..], &[32, 1, 1, 32], &[4, 32]].map(|shape| {
        let weights: Vec<i8> = (0..shape.iter().product()).map(|_: usize| random.i8(-127..=127)).collect();
        w.tensor(Tensor::weights(shape, &[0.002], &weights))
    });
    let [start, size] = [[0, 1, 0, 0], [1, 7, 1, 32]].map(|each| w.tensor(Tensor::integers(&[4], &each)));
    let frame = w.input(frames(1));
    let variable = w.operator((Op::VAR_HANDLE, Options::NONE), &[], &[], Tensor::default().of(RESOURCE));
    let past = w.operator((Op::READ_VARIABLE, Options::NONE), &[variable], &[], frames(7));
    let window =
        w.operator((Op::CONCATENATION, Options::ConcatenationOptions), &[past, frame], &[1], frames(8));
    let kept = w.operator((Op::SLICE, Options::NONE), &[window, start, size], &[], frames(7));
    let code = (Op::ASSIGN_VARIABLE, Options::NONE);
    w.operators.push(Operator { code, inputs: vec![variable, kept], ..Operator::default() });
    let x = w.operator(DEPTHWISE, &[window, taps], &[1, 1, 1, 1, 0], frames(1));
    let x = w.operator(CONV, &[x, mix], &[1, 1, 1, 1], frames(1));
    let x = w.operator(FULLY_CONNECTED, &[x, matrix], &[0], Tensor::int8(&[1, 4], 0.05, 3));
    w.operator(LOGISTIC, &[x], &[], Tensor::int8(&[1, 4], 1.0 / 256.0, -128));
    w.bytes()
}
