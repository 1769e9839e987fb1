//! Cases for activation functions.

use crate::functions::sweep;
use crate::rig::*;

family!(cases);

const BYTES: &[i8] = &[FLOAT32, INT8, UINT8];
const ALL: &[i8] = &[FLOAT32, INT8, UINT8, INT16];

fn cases(all: &mut Cases) {
    let activations = [
        ("relu", RELU, NO_OPTIONS, ALL),
        ("relu6", RELU6, NO_OPTIONS, ALL),
        ("relu-n1-to-1", RELU_N1_TO_1, NO_OPTIONS, BYTES),
        ("relu-0-to-1", RELU_0_TO_1, NO_OPTIONS, BYTES),
        ("leaky-relu", LEAKY_RELU, table!(LeakyReluOptions { alpha: 0.17 }), ALL),
        ("leaky-relu-steep", LEAKY_RELU, table!(LeakyReluOptions { alpha: -1.5 }), &[FLOAT32, INT8]),
        ("hard-swish", HARD_SWISH, NO_OPTIONS, BYTES),
        ("elu", ELU, NO_OPTIONS, &[FLOAT32, INT8]),
        ("gelu", GELU, table!(GeluOptions { approximate: false }), ALL),
        ("gelu-tanh", GELU, table!(GeluOptions { approximate: true }), ALL),
    ];
    for (label, code, options, elements) in activations {
        for &element in elements {
            all.add(format!("{label}-{}", name(element)), |m| {
                let x = sweep(m, element);
                m.op(code, &[x], options.clone(), result(element));
                m.reference = matches!(code, RELU_N1_TO_1 | RELU_0_TO_1 | GELU).then_some(Reference::LiteRt);
            });
        }
    }
    for scale in [0.002, 0.3] {
        all.add(format!("hard-swish-scale-{scale}"), |m| {
            let x = m.input(tensor(INT8, &[99]).quantised(scale, 9));
            m.op(HARD_SWISH, &[x], NO_OPTIONS, result(INT8).quantised(scale * 0.6, -70));
        });
    }
    for &element in ALL {
        all.add(format!("prelu-{}", name(element)), |m| {
            let x = m.input(tensor(element, &[1, 3, 5, 6]));
            let slopes = m.constant(tensor(if element == INT16 { INT8 } else { element }, &[1, 1, 6]));
            m.op(PRELU, &[x, slopes], NO_OPTIONS, tensor(element, &[1, 3, 5, 6]));
        });
    }
    sigmoids(all);
}

fn sigmoids(all: &mut Cases) {
    for (label, code) in [("logistic", LOGISTIC), ("tanh", TANH)] {
        let output = |element| match (element, code) {
            (INT8, LOGISTIC) => result(INT8).quantised(1.0 / 256.0, -128),
            (UINT8, LOGISTIC) => result(UINT8).quantised(1.0 / 256.0, 0),
            (INT8, _) => result(INT8).quantised(1.0 / 128.0, 0),
            (UINT8, _) => result(UINT8).quantised(1.0 / 128.0, 128),
            (INT16, _) => result(INT16).quantised(1.0 / 32768.0, 0),
            _ => result(element),
        };
        for &element in ALL {
            all.add(format!("{label}-{}", name(element)), |m| {
                let x = sweep(m, element);
                m.op(code, &[x], NO_OPTIONS, output(element));
            });
        }
        for (element, scale) in
            [(INT8, 0.7), (INT8, 0.001), (INT16, 8.0 / 32767.0), (INT16, 16.0 / 32767.0), (INT16, 0.001)]
        {
            all.add(format!("{label}-{}-scale-{scale}", name(element)), |m| {
                let x = m.input(tensor(element, &[99]).quantised(scale, 0));
                m.op(code, &[x], NO_OPTIONS, output(element));
            });
        }
        all.add(format!("{label}-far-out"), |m| {
            let x = m.input_of(tensor(FLOAT32, &[5]), &[-1e30, -100.0, 0.0, 100.0, 1e30]);
            m.op(code, &[x], NO_OPTIONS, result(FLOAT32));
        });
    }
}
