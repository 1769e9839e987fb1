//! What the importer takes beyond plain files, and how it refuses the rest.

use kernlet::ops::int8::{Layer, Network};
use kernlet::tflite::{Error, Options, import, read};

use crate::common::Target;
use crate::exact::recorded;
use crate::rig::infer;
use crate::writer::*;

fn run(model: &[u8], input: &[u8]) -> Vec<u8> {
    let device = Target::named("soft").open();
    infer(&device, &Network::load(&device, &import(model, &Options::new()).unwrap()).unwrap(), input)
}

fn refusal(writer: &Writer) -> String {
    import(&writer.bytes(), &Options::new()).unwrap_err().to_string()
}

fn bytes(shape: &[usize]) -> Tensor {
    Tensor::int8(shape, 1.0, 0)
}

/// A 2×2 filter of ones over a 3×3 picture. Its tensors are the input, the weights and the result.
fn sums() -> Writer {
    let mut writer = Writer::default();
    let x = writer.input(bytes(&[1, 3, 3, 1]));
    let weights = writer.tensor(Tensor::weights(&[1, 2, 2, 1], &[1.0], &[1; 4]));
    writer.operator(CONV, &[x, weights], &[1, 1, 1, 0], bytes(&[1, 2, 2, 1]));
    writer
}

#[test]
fn one_error_lists_all_that_is_lacking() {
    let mut writer = Writer::default();
    let mut x = writer.input(bytes(&[1, 2, 2, 1]));
    let weights = writer.tensor(Tensor { zero_point: 3, ..Tensor::weights(&[1, 1, 1, 1], &[1.0], &[1]) });
    x = writer.operator(CONV, &[x, weights], &[1, 1, 1, 4], bytes(&[1, 2, 2, 1]));
    for code in [14, 30, 30, 9999] {
        x = writer.operator((code, 0), &[x], &[], bytes(&[1, 2, 2, 1]));
    }
    x = writer.operator(QUANTISE, &[x], &[], bytes(&[4]).of(INT16));
    writer.operator(ADD, &[x, x], &[0], Tensor::floats(&[4]));
    let Err(Error::Unsupported(lacks)) = import(&writer.bytes(), &Options::new()) else { panic!() };
    let expected = [
        "ADD from INT16 to FLOAT32",
        "CONV_2D with the activation TANH",
        "the operator SKIP_GRAM",
        "the operator number 9999",
    ];
    assert_eq!(lacks, expected);
}

#[test]
fn a_file_that_contradicts_itself_says_where() {
    type Edit = fn(&mut Writer);
    let edits: [(Edit, &str); 9] = [
        (|w| w.tensors[1].data.truncate(3), "cannot import operator 0 (CONV_2D), where tensor 1 has 3 bytes"),
        (|w| w.tensors[0].scales[0] = f32::NAN, "cannot import input 0, where tensor 0 has the scale NaN"),
        (
            |w| w.tensors[2].zero_point = 1 << 40,
            "cannot import operator 0 (CONV_2D), where tensor 2 of INT8 has the zero",
        ),
        (
            |w| w.tensors[2].scales[0] = 1e-12,
            "cannot import operator 0 (CONV_2D) with scales that differ by 2^30",
        ),
        (|w| w.tensors[0].shape = vec![1, 1 << 20, 1 << 20, 1], "but must take 1 to 1073741824"),
        (|w| w.operators[0].options[1] = 0, "stride"),
        (|w| w.operators[0].inputs[1] = 7, "name tensor 7, but it has 3"),
        (|w| w.operators[0].inputs[0] = 2, "tensor 2 is read before it is written"),
        (|w| w.operators[0].code.1 = 9, "has another's options"),
    ];
    assert_eq!(run(&sums().bytes(), &[1, 2, 3, 4, 5, 6, 7, 8, 9]), [12, 16, 24, 28]);
    for (edit, expected) in edits {
        let mut writer = sums();
        edit(&mut writer);
        let error = import(&writer.bytes(), &Options::new()).unwrap_err();
        assert!(
            matches!(error, Error::Refused { .. } | Error::Damaged(_))
                && error.to_string().contains(expected),
            "{error}"
        );
    }
    assert!(matches!(import(b"\x93NUMPY\x01\x00", &Options::new()), Err(Error::NotAModel)));
    assert!(read("missing.tflite", &Options::new()).unwrap_err().to_string().contains("read missing.tflite"));
}

#[test]
fn a_declared_shape_is_kept_unless_it_is_stale() {
    for (declared, shape) in [(&[2, 2][..], &[2, 2][..]), (&[1, 3, 2, 1], &[1, 2, 2, 1])] {
        let mut writer = sums();
        writer.tensors[2].shape = declared.into();
        assert_eq!(import(&writer.bytes(), &Options::new()).unwrap().outputs()[0].shape(), shape);
    }
    let model = import(&sums().bytes(), &Options::new().input_shape(0, &[1, 5, 4, 1])).unwrap();
    assert_eq!((model.layers()[0].name(), model.outputs()[0].shape()), ("conv", &[1, 4, 3, 1][..]));
}

#[test]
fn layers_are_prebuilt_and_in_the_files_order() {
    let model = import(&recorded("network")[0].0.model, &Options::new()).unwrap();
    let names: Vec<_> = model.layers().iter().map(Layer::name).collect();
    let expected =
        "quantise, pad, conv, depthwise conv, add, max pool, mean, fully connected, softmax, dequantise";
    assert_eq!((&*names.join(", "), model.kernel_count(), model.command_slots()), (expected, 9, 11));
}

#[test]
fn what_no_prebuilt_layer_takes_is_generated_beside_those_that_are() {
    const SUBTRACT: Code = (schema::BuiltinOperator::SUB, 0);
    let mut writer = sums();
    let zero = writer.tensor(Tensor::weights(&[1], &[1.0], &[0]));
    let y = writer.operator(SUBTRACT, &[zero, 2], &[], bytes(&[1, 2, 2, 1]));
    // The prebuilt sum has no room for so fine a scale.
    writer.operator(ADD, &[y, 2], &[0], Tensor::int8(&[1, 2, 2, 1], 1e-6, 5));
    let model = import(&writer.bytes(), &Options::new()).unwrap();
    assert_eq!(model.layers().iter().map(Layer::name).collect::<Vec<_>>(), ["conv", "map"]);
    assert_eq!(run(&writer.bytes(), &[1, 2, 3, 4, 5, 6, 7, 8, 9]), [5; 4]);
}

#[test]
fn a_model_that_is_too_long_is_refused() {
    let mut writer = Writer::default();
    let x = writer.input(bytes(&[1]));
    (0..2048).fold(x, |x, _| writer.operator(ADD, &[x, x], &[0], bytes(&[1])));
    assert!(refusal(&writer).contains("operator 2047 (ADD): a model has at most 2,048"));
}

#[test]
fn a_file_is_read_at_any_address() {
    let (case, expected) = recorded("network").swap_remove(0);
    for offset in 0..8 {
        assert_eq!(run(&[&[0; 8][..offset], &case.model].concat()[offset..], &case.input), expected);
    }
}

#[test]
fn vectors_and_constants_need_no_alignment() {
    for skew in 0..8 {
        let mut writer = Writer { skew, ..Writer::default() };
        let x = writer.input(Tensor::int8(&[1, 2], 1.0, 3));
        let weights = writer.tensor(Tensor::weights(&[2, 2], &[1.0], &[1, 2, 3, 4]));
        let bias = writer.tensor(Tensor::integers(&[2], &[10, 20]));
        writer.operator(FULLY_CONNECTED, &[x, weights, bias], &[0], Tensor::int8(&[1, 2], 1.0, 7));
        assert_eq!(run(&writer.bytes(), &[4, 5]), [5 + 10 + 7, 11 + 20 + 7], "{skew}");
    }
}

#[test]
fn an_extent_of_minus_one_follows_from_the_input() {
    for (declared, shape) in
        [(&[UNKNOWN][..], &[4][..]), (&[UNKNOWN, 2], &[2, 2]), (&[1, UNKNOWN, 1], &[1, 4, 1])]
    {
        let mut writer = sums();
        writer.tensors[2].shape = vec![UNKNOWN, UNKNOWN, UNKNOWN, 1];
        let y = writer.operator(RESHAPE, &[2], &[], bytes(declared));
        writer.operator(ADD, &[y, y], &[0], bytes(declared));
        assert_eq!(import(&writer.bytes(), &Options::new()).unwrap().outputs()[0].shape(), shape);
        assert_eq!(run(&writer.bytes(), &[1, 2, 3, 4, 5, 6, 7, 8, 9]), [24, 32, 48, 56]);
    }
    for (declared, why) in
        [([UNKNOWN, 3], "cannot become [-1, 3]"), ([UNKNOWN, UNKNOWN], "more than one extent as -1")]
    {
        let mut writer = sums();
        writer.operator(RESHAPE, &[2], &[], bytes(&declared));
        assert!(refusal(&writer).contains(why), "{}", refusal(&writer));
    }
}

fn float_constant(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor { data: bytemuck::cast_slice(values).into(), ..Tensor::floats(shape) }
}

#[test]
fn a_quantised_constant_gives_the_bytes_of_a_quantised_input() {
    let floats = float_constant(&[6], &[0.25, -0.25, 0.74, 100.0, -100.0, 3.0]);
    let levels =
        |element| Tensor { data: vec![0, 1, 77, 127, 128, 255], ..Tensor::int8(&[6], 0.3, 5).of(element) };
    for from in [floats, levels(INT8), levels(UINT8)] {
        for to in [Tensor::int8(&[6], 0.5, -9), Tensor::int8(&[6], 0.5, 100).of(UINT8)] {
            let (mut fed, mut stored) = (Writer::default(), Writer::default());
            fed.input(Tensor { data: Vec::new(), ..from.clone() });
            stored.tensor(from.clone());
            for writer in [&mut fed, &mut stored] {
                let y = writer.operator(QUANTISE, &[0], &[], to.clone());
                writer.outputs = vec![y, writer.operator(DEQUANTISE, &[y], &[], Tensor::floats(&[6]))];
            }
            assert_eq!(run(&stored.bytes(), &[]), run(&fed.bytes(), &from.data));
        }
    }
}

#[test]
fn a_quantised_constant_serves_as_weights_and_as_any_operand() {
    let mut writer = Writer::default();
    let x = writer.input(bytes(&[1, 2]));
    let flat = writer.tensor(float_constant(&[4], &[1.0, 2.0, 3.0, 4.5]));
    let square = writer.operator(RESHAPE, &[flat], &[], Tensor::floats(&[UNKNOWN, 2]));
    let weights = writer.operator(QUANTISE, &[square], &[], Tensor::weights(&[2, 2], &[1.0, 0.5], &[]));
    let y = writer.operator(FULLY_CONNECTED, &[x, weights], &[0], bytes(&[1, 2]));
    let halves = writer.operator(QUANTISE, &[square], &[], Tensor::int8(&[2, 2], 0.5, -3));
    let product = writer.operator(FULLY_CONNECTED, &[halves, weights], &[0], Tensor::int8(&[2, 2], 0.25, 0));
    writer.outputs = vec![writer.operator(ADD, &[y, halves], &[0], Tensor::int8(&[2, 2], 0.5, 0)), product];
    assert_eq!(run(&writer.bytes(), &[1, 2]), [12, 28, 16, 33, 20, 48, 48, 117]);
}

/// Keras exports `Flatten` this way when the batch is not fixed.
#[test]
fn arithmetic_on_a_reshapes_shape_is_left_out() {
    const SHAPE: Code = (77, 0);
    const PACK: Code = (83, 0);
    let mut writer = sums();
    let shape = writer.operator(SHAPE, &[2], &[], Tensor::integers(&[4], &[]));
    let shape = writer.operator(PACK, &[shape], &[], Tensor::integers(&[2], &[]));
    writer.operator(RESHAPE, &[2, shape], &[], bytes(&[1, 4]));
    assert_eq!(run(&writer.bytes(), &[1; 9]), [4; 4]);
    assert_eq!(import(&writer.bytes(), &Options::new()).unwrap().outputs()[0].shape(), [1, 4]);
}

#[test]
fn padding_may_be_given_in_64_bits() {
    let mut writer = Writer::default();
    let x = writer.input(Tensor::int8(&[2], 1.0, 9));
    let sides = writer.tensor(Tensor { shape: vec![1, 2], ..Tensor::integers(&[], &[1, 0, 2, 0]).of(INT64) });
    writer.operator(PAD, &[x, sides], &[], Tensor::int8(&[5], 1.0, 9));
    assert_eq!(run(&writer.bytes(), &[1, 2]), [9, 1, 2, 9, 9]);
}

/// TFLite Micro leaves these undefined.
#[test]
fn wild_floats_saturate_and_a_swamped_softmax_rounds_to_nothing() {
    let mut writer = Writer::default();
    let x = writer.input(Tensor::floats(&[6]));
    writer.operator(QUANTISE, &[x], &[], Tensor::int8(&[6], 0.5, 7));
    let floats = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN, 1e30, -1e30];
    assert_eq!(run(&writer.bytes(), bytemuck::cast_slice(&floats)), [127, 128, 7, 7, 127, 128]);

    for (len, share) in [(256, 129), (511, 129), (513, 128), (9000, 128)] {
        let mut writer = Writer::default();
        let x = writer.input(bytes(&[len]));
        writer.operator(SOFTMAX, &[x], &[1f32.to_bits() as i32], Tensor::int8(&[len], 1.0 / 256.0, -128));
        assert_eq!(run(&writer.bytes(), &vec![5; len]), vec![share; len], "{len}");
    }
}
