//! Cases for the operators that scale each row by a measure of the whole row.

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    let shares = [
        (FLOAT32, result(FLOAT32)),
        (INT8, result(INT8).quantised(1.0 / 256.0, -128)),
        (UINT8, result(UINT8).quantised(1.0 / 256.0, 0)),
        (INT8, result(INT16).quantised(1.0 / 65536.0, -32768)),
        (INT16, result(INT16).quantised(1.0 / 32768.0, 0)),
    ];
    for (element, output) in shares {
        for (shape, beta) in [(&[2, 3, 7][..], 1.0), (&[3, 1], 1.0), (&[150], 0.4), (&[4, 5], 9.0)] {
            all.add(format!("softmax-{}-to-{}-{shape:?}", name(element), name(output.element)), |m| {
                let x = m.input(tensor(element, shape));
                m.op(SOFTMAX, &[x], table!(SoftmaxOptions { beta: beta }), output.clone());
            });
        }
    }
    all.add("softmax-of-a-long-row", |m| {
        let x = m.input_in(tensor(INT8, &[9000]).quantised(2.0, 0), -128.0..=127.0);
        let shares = m.op(
            SOFTMAX,
            &[x],
            table!(SoftmaxOptions { beta: 1.0 }),
            result(INT8).quantised(1.0 / 256.0, -128),
        );
        let axes = m.ints(&[0]);
        m.op(REDUCE_MAX, &[shares, axes], table!(ReducerOptions { keep_dims: true }), m.like(shares));
    });
    all.add("softmax-of-large-floats", |m| {
        let x = m.input_in(tensor(FLOAT32, &[3, 5]), 995.0..=1000.0);
        m.op(SOFTMAX, &[x], table!(SoftmaxOptions { beta: 1.0 }), result(FLOAT32));
    });
    for (element, most, middle) in [(FLOAT32, 0, 0), (INT8, 127, 0), (UINT8, 255, 128)] {
        for scale in [0.01, 0.06, 0.4] {
            all.add(format!("log-softmax-{}-scale-{scale}", name(element)), |m| {
                let x = m.input(tensor(element, &[2, 3, 9]).quantised(scale, middle));
                m.op(LOG_SOFTMAX, &[x], NO_OPTIONS, result(element).quantised(1.0 / 16.0, most));
            });
        }
        for shape in [&[2, 3, 9][..], &[5, 1], &[70]] {
            all.add(format!("l2-{}-{shape:?}", name(element)), |m| {
                let x = m.input(tensor(element, shape));
                m.op(
                    L2_NORMALIZATION,
                    &[x],
                    table!(L2NormOptions {}),
                    result(element).quantised(1.0 / 128.0, middle),
                );
            });
        }
        all.add(format!("l2-{}-near-zero", name(element)), |m| {
            let levels = [0, 0, 0, 1, -1, 1, 2, 0].map(|steps| steps + middle as i32);
            let x = m.input_of(tensor(element, &[4, 2]).quantised(0.1, middle), &levels);
            m.op(
                L2_NORMALIZATION,
                &[x],
                table!(L2NormOptions {}),
                result(element).quantised(1.0 / 128.0, middle),
            );
        });
    }
}
