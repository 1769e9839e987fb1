//! Cases for arithmetic on two tensors or more.

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    basic(all);
    divisions(all);
    for (label, code) in
        [("maximum", MAXIMUM), ("minimum", MINIMUM), ("squared-difference", SQUARED_DIFFERENCE)]
    {
        for element in [FLOAT32, INT8, INT16, INT32] {
            all.add(format!("{label}-{}", name(element)), |m| {
                let pair = [m.input(tensor(element, &[2, 1, 9])), m.input(tensor(element, &[5, 1]))];
                let scale = if element == INT16 { 0.002 } else { 0.3 };
                let squares = code == SQUARED_DIFFERENCE && matches!(element, INT8 | INT16);
                m.op(
                    code,
                    &pair,
                    NO_OPTIONS,
                    if squares { tensor(element, &[2, 5, 9]).quantised(scale, 0) } else { m.like(pair[0]) },
                );
            });
        }
    }
    for element in [FLOAT32, INT32, INT8] {
        all.add(format!("add-n-{}", name(element)), |m| {
            let first = m.input(tensor(element, &[3, 11]));
            let terms =
                [first, m.input(m.like(first).shaped(&[3, 11])), m.constant(m.like(first).shaped(&[3, 11]))];
            m.op(ADD_N, &terms, NO_OPTIONS, tensor(element, &[3, 11]));
        });
    }
    all.add("pow-float32", |m| {
        let bases = m.input_of(tensor(FLOAT32, &[5, 1]), &[-2.5, -1.0, 0.0, 0.3, 2.0]);
        let exponents = m.input_of(tensor(FLOAT32, &[7]), &[-3.0, -2.0, -0.5, 0.0, 1.0, 1.7, 2.0]);
        m.op(POW, &[bases, exponents], NO_OPTIONS, result(FLOAT32));
    });
    all.add("pow-int32", |m| {
        let pair = [
            m.input_in(tensor(INT32, &[7, 1]), -6.0..=6.0),
            m.input_of(tensor(INT32, &[5]), &[0, 1, 2, 7, 11]),
        ];
        m.op(POW, &pair, NO_OPTIONS, result(INT32));
    });
    all.add("atan2", |m| {
        let y = m.input_of(tensor(FLOAT32, &[20]), &[-1.5, -0.0, 0.0, 0.7]);
        let x = m.input_of(tensor(FLOAT32, &[20]), &[-2.0, -0.0, 0.0, 0.1, 3.0]);
        m.op(ATAN2, &[y, x], NO_OPTIONS, result(FLOAT32));
    });
    all.add("add-mixed-types", |m| {
        let pair = [m.input(tensor(INT8, &[4])), m.input(tensor(FLOAT32, &[4]))];
        m.op(ADD, &pair, NO_OPTIONS, result(INT8));
        m.refusal = Some("ADD on INT8 and FLOAT32");
    });
    all.add("add-no-broadcast", |m| {
        let pair = [m.input(tensor(FLOAT32, &[4])), m.input(tensor(FLOAT32, &[3]))];
        m.op(ADD, &pair, NO_OPTIONS, result(FLOAT32));
        m.refusal = Some("do not broadcast");
    });
}

fn basic(all: &mut Cases) {
    let variants: [(&[usize], &[usize], i8); 4] = [
        (&[67], &[67], Activation::NONE),
        (&[2, 1, 3, 5], &[2, 1, 5], Activation::RELU6),
        (&[], &[3, 7], Activation::RELU_N1_TO_1),
        (&[2, 1, 2, 1, 3], &[1, 3, 1, 2, 1], Activation::RELU),
    ];
    for (label, code, options) in
        [("add", ADD, "AddOptions"), ("sub", SUB, "SubOptions"), ("mul", MUL, "MulOptions")]
    {
        for element in [FLOAT32, INT8, UINT8, INT16, INT32, INT64] {
            for (n, &(left, right, activation)) in
                variants.iter().enumerate().take(if element == INT64 { 2 } else { 4 })
            {
                all.add(format!("{label}-{}-{n}", name(element)), |m| {
                    let pair = [m.input(tensor(element, left)), m.input(tensor(element, right))];
                    let options = Table {
                        name: options,
                        ..table!(AddOptions { fused_activation_function: activation })
                    };
                    m.op(code, &pair, options, result(element));
                });
            }
        }
    }
}

fn divisions(all: &mut Cases) {
    for element in [FLOAT32, INT8, UINT8, INT16, INT32] {
        for (side, sign, activation) in [("above", 1.0, Activation::NONE), ("below", -1.0, Activation::RELU6)]
        {
            all.add(format!("div-{}-{side}", name(element)), |m| {
                let (zero, unit) =
                    (if element == UINT8 { 128.0 } else { 0.0 }, if element == INT16 { 256.0 } else { 1.0 });
                let divisor = tensor(element, &[3, 1]).quantised(0.02 / unit as f32, zero as i64);
                let ends: [f64; 2] = [8.0, 120.0].map(|steps| zero + sign * unit * steps);
                let pair = [
                    m.input(tensor(element, &[31])),
                    m.input_in(divisor, ends[0].min(ends[1])..=ends[0].max(ends[1])),
                ];
                m.reference = (element == INT16).then_some(Reference::LiteRt);
                m.op(
                    DIV,
                    &pair,
                    table!(DivOptions { fused_activation_function: activation }),
                    result(element),
                );
            });
        }
    }
    for (label, code) in [("floor-div", FLOOR_DIV), ("floor-mod", FLOOR_MOD)] {
        for element in [FLOAT32, INT8, INT16, INT32] {
            all.add(format!("{label}-{}", name(element)), |m| {
                let a =
                    m.input_of(tensor(element, &[8, 1]), &[-21.0, -7.5, -1.0, 0.0, 1.0, 6.0, 49.0, 110.0]);
                let tenth = if element == FLOAT32 { 0.1 } else { 10.0 };
                let b = m.input_of(tensor(element, &[6]), &[-7.0, -3.0, -1.0, tenth, 3.0, 7.0]);
                m.op(code, &[a, b], NO_OPTIONS, result(element));
                m.reference = Some(Reference::LiteRt);
            });
        }
    }
}
