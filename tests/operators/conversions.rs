//! Cases for conversions between types and between scales.

use crate::functions::sweep;
use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    for (element, reach) in [(INT8, 130.0), (UINT8, 130.0), (INT16, 33000.0)] {
        all.add(format!("quantize-{}-at-halves", name(element)), |m| {
            let scale = m.scales(1, 0.03)[0];
            let halves: Vec<f32> = (0..40).map(|_| m.random(-reach..=reach).floor() as f32 + 0.5).collect();
            let around = |x: f32| [x.next_down().next_down(), x.next_down(), x, x.next_up()];
            let near =
                halves.into_iter().chain([0.5, -0.5, 0.0, 1e6, -1e6]).flat_map(|steps| around(steps * scale));
            let x = m.input_of(tensor(FLOAT32, &[180]), &near.collect::<Vec<_>>());
            m.op(
                QUANTIZE,
                &[x],
                NO_OPTIONS,
                result(element).quantised(scale, if element == UINT8 { 121 } else { 0 }),
            );
        });
        all.add(format!("dequantize-{}", name(element)), |m| {
            let x = m.input(tensor(element, &[3, 7]));
            m.op(DEQUANTIZE, &[x], NO_OPTIONS, result(FLOAT32));
        });
    }
    let pairs = [
        (INT8, INT8),
        (INT8, UINT8),
        (UINT8, INT8),
        (UINT8, UINT8),
        (INT8, INT16),
        (INT16, INT8),
        (INT16, INT16),
        (INT16, INT32),
        (INT32, INT16),
    ];
    for (from, to) in pairs {
        all.add(format!("quantize-{}-to-{}", name(from), name(to)), |m| {
            let scaled =
                |tensor: Tensor| if tensor.element == INT32 { tensor.quantised(0.00071, 0) } else { tensor };
            let x = if from == INT32 { m.input(scaled(tensor(from, &[33]))) } else { sweep(m, from) };
            m.op(QUANTIZE, &[x], NO_OPTIONS, scaled(result(to)));
        });
    }
    all.add("quantize-each-channel", |m| {
        let (x, scales) = (m.input(tensor(FLOAT32, &[2, 3, 5])), m.scales(3, 0.02));
        m.op(QUANTIZE, &[x], NO_OPTIONS, tensor(INT8, &[2, 3, 5]).per_channel(1, &scales));
        m.reference = Some(Reference::LiteRt);
    });
    for element in [FLOAT16, INT8] {
        all.add(format!("dequantize-constant-{}", name(element)), |m| {
            let scales = if element == INT8 { m.scales(3, 0.02) } else { Vec::new() };
            let weights = m.constant(tensor(element, &[3, 5]).per_channel(0, &scales));
            let pair =
                [m.op(DEQUANTIZE, &[weights], NO_OPTIONS, result(FLOAT32)), m.input(tensor(FLOAT32, &[5]))];
            m.op(MAXIMUM, &pair, NO_OPTIONS, result(FLOAT32));
        });
    }
    let types = [FLOAT32, FLOAT16, INT8, UINT8, INT16, INT32, UINT32, INT64, BOOL, COMPLEX64];
    for from in types {
        all.add(format!("cast-{}", name(from)), |m| {
            let x = match from {
                FLOAT32 | FLOAT16 | COMPLEX64 => m.input_of(tensor(from, &[5]), &[0.0, 0.4, 1.5, 2.9, 100.7]),
                _ => m.input(tensor(from, &[5])),
            };
            for to in types {
                m.op(CAST, &[x], NO_OPTIONS, result(to));
            }
            m.reference = Some(Reference::LiteRt);
        });
    }
    all.add("cast-negative-floats", |m| {
        let x = m.input_of(tensor(FLOAT32, &[4]), &[-0.4, -1.5, -2.9, -70000.5]);
        m.op(CAST, &[x], NO_OPTIONS, result(INT32));
    });
}
