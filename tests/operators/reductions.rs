//! Cases for reductions along axes.

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    const NUMBERS: &[i8] = &[FLOAT32, INT8, UINT8, INT16, INT32, INT64];
    let reductions: [(&str, i32, &[i8]); 7] = [
        ("mean", MEAN, NUMBERS),
        ("sum", SUM, NUMBERS),
        ("max", REDUCE_MAX, NUMBERS),
        ("min", REDUCE_MIN, &[FLOAT32, INT8]),
        ("product", REDUCE_PROD, &[FLOAT32, INT8, INT16, INT32]),
        ("any", REDUCE_ANY, &[BOOL]),
        ("all", REDUCE_ALL, &[BOOL]),
    ];
    // Whether the output has the scale of the input goes by turns.
    let variants: [(&[i32], bool, bool); 4] =
        [(&[1, 2], true, false), (&[2, 1], false, true), (&[-1, 0, 3], false, false), (&[], true, true)];
    for (label, code, elements) in reductions {
        for &element in elements {
            for (axes, keep_dims, is_alike) in variants.into_iter().take(if element == INT64 { 1 } else { 4 })
            {
                all.add(format!("{label}-{}-{axes:?}", name(element)), |m| {
                    let shape = tensor(element, &[2, 3, 2, 3]);
                    let x = if (code, element) == (REDUCE_PROD, INT32) {
                        m.input_in(shape, -9.0..=9.0)
                    } else {
                        m.input(shape)
                    };
                    let output = if is_alike || matches!(code, REDUCE_MAX | REDUCE_MIN) {
                        m.like(x)
                    } else {
                        result(element)
                    };
                    let axes = m.ints(axes);
                    m.op(code, &[x, axes], table!(ReducerOptions { keep_dims: keep_dims }), output);
                    if code == REDUCE_PROD || (code, element) == (REDUCE_MAX, INT16) {
                        m.reference = Some(Reference::LiteRt);
                    }
                });
            }
        }
    }
    for element in [FLOAT32, INT8, UINT8] {
        all.add(format!("mean-{}-of-many", name(element)), |m| {
            let inputs = [m.input(tensor(element, &[1, 75, 75, 3])), m.ints(&[1, 2])];
            let output = result(element).quantised(0.01, if element == UINT8 { 128 } else { 0 });
            m.op(MEAN, &inputs, table!(ReducerOptions { keep_dims: true }), output);
        });
    }
    all.add("mean-along-no-such-axis", |m| {
        let inputs = [m.input(tensor(FLOAT32, &[2, 3])), m.ints(&[2])];
        m.op(MEAN, &inputs, table!(ReducerOptions {}), result(FLOAT32));
        m.refusal = Some("it names axis 2");
    });
    places(all);
    running_sums(all);
}

fn places(all: &mut Cases) {
    for element in [FLOAT32, INT8, UINT8, INT32, BOOL] {
        for (axis, index) in [(0, INT32), (1, INT32), (-1, if element == INT8 { INT32 } else { INT64 })] {
            all.add(format!("arg-{}-{axis}", name(element)), |m| {
                // So few values tie often.
                let x =
                    m.input_in(tensor(element, &[3, 4, 5]), 0.0..=if element == BOOL { 1.0 } else { 3.0 });
                let inputs = [x, m.int(axis)];
                m.op(ARG_MAX, &inputs, table!(ArgMaxOptions { output_type: index }), result(index));
                m.op(ARG_MIN, &inputs, table!(ArgMinOptions { output_type: index }), result(index));
            });
        }
    }
}

fn running_sums(all: &mut Cases) {
    for element in [FLOAT32, INT32, INT8] {
        for (axis, exclusive, reverse) in
            [(0, false, false), (0, true, true), (-1, true, false), (1, false, true)]
        {
            all.add(format!("cumsum-{}-{axis}-{exclusive}", name(element)), |m| {
                let shape = if element == INT32 { [70, 2] } else { [11, 3] };
                let inputs = [m.input(tensor(element, &shape)), m.int(axis)];
                let output = tensor(element, &shape).quantised(0.15, 5);
                let output = if element == INT8 { output } else { result(element) };
                m.op(
                    CUMSUM,
                    &inputs,
                    table!(CumsumOptions { exclusive: exclusive, reverse: reverse }),
                    output,
                );
            });
        }
    }
}
