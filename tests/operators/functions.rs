//! Cases for mathematical functions of one number.

use crate::rig::*;

family!(cases);

/// An input with every level of a byte, or with a sample of another type.
pub(crate) fn sweep(m: &mut Maker, element: i8) -> i32 {
    let levels = |least: i32| (least..least + 256).collect::<Vec<_>>();
    match element {
        INT8 => m.input_of(tensor(INT8, &[256]), &levels(-128)),
        UINT8 => m.input_of(tensor(UINT8, &[256]), &levels(0)),
        INT16 => m.input(tensor(INT16, &[3, 33])),
        _ => m.input_in(tensor(element, &[3, 11]), -8.0..=8.0),
    }
}

fn cases(all: &mut Cases) {
    let functions: [(&str, i32, &[i8]); 8] = [
        ("abs", ABS, &[FLOAT32, INT8, INT16, INT32]),
        ("neg", NEG, &[FLOAT32, INT8, INT32, INT64]),
        ("sign", SIGN, &[FLOAT32, INT32]),
        ("square", SQUARE, &[FLOAT32]),
        ("sin", SIN, &[FLOAT32]),
        ("cos", COS, &[FLOAT32]),
        ("exp", EXP, &[FLOAT32, INT8, INT16]),
        ("log", LOG, &[INT8, INT16]),
    ];
    for (label, code, elements) in functions {
        for &element in elements {
            all.add(format!("{label}-{}", name(element)), |m| {
                let x = sweep(m, element);
                m.op(code, &[x], NO_OPTIONS, result(element));
                m.reference = matches!(code, NEG | EXP | LOG).then_some(Reference::LiteRt);
            });
        }
    }
    for (label, code) in [("floor", FLOOR), ("ceil", CEIL), ("round", ROUND)] {
        all.add(label, |m| {
            let x = m.input_of(tensor(FLOAT32, &[9]), &[-2.5, -1.5, -0.7, -0.2, 0.0, 0.5, 1.0, 1.5, 2.6]);
            m.op(code, &[x], NO_OPTIONS, result(FLOAT32));
        });
    }
    for (label, code) in [("sqrt", SQRT), ("rsqrt", RSQRT), ("log", LOG)] {
        all.add(format!("{label}-float32"), |m| {
            let x = m.input_in(tensor(FLOAT32, &[17]), 0.01..=50.0);
            m.op(code, &[x], NO_OPTIONS, result(FLOAT32));
        });
    }
    for (label, code) in [("sqrt", SQRT), ("rsqrt", RSQRT)] {
        let reference = (code == SQRT).then_some(Reference::LiteRt);
        all.add(format!("{label}-int8"), |m| {
            let x = m.input_of(tensor(INT8, &[256]).quantised(0.043, -128), &(-128..128).collect::<Vec<_>>());
            m.op(code, &[x], NO_OPTIONS, result(INT8).quantised(0.0151, -128));
            m.reference = reference;
        });
        all.add(format!("{label}-int16"), |m| {
            let x = m.input_in(tensor(INT16, &[99]), 0.0..=32767.0);
            m.op(code, &[x], NO_OPTIONS, result(INT16));
            m.reference = reference;
        });
    }
    all.add("sin-of-many-turns", |m| {
        let x = m.input_in(tensor(FLOAT32, &[17]), -5000.0..=5000.0);
        m.op(SIN, &[x], NO_OPTIONS, result(FLOAT32));
    });
}
