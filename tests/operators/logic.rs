//! Cases for comparisons, choices, and operators on truth values and bits.

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    for element in [FLOAT32, INT8, UINT8, INT16, INT32, INT64] {
        all.add(format!("compare-{}", name(element)), |m| {
            let scaled =
                |shape, scale| tensor(element, shape).quantised(scale, if element == INT16 { 0 } else { 3 });
            let a = m.input_of(scaled(&[7, 1], 0.002), &[0, 2, 3, 4, 5, 9, 100]);
            let b = m.input_of(scaled(&[5], 0.004), &[0, 3, 4, 6, 100]);
            for code in [EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL] {
                m.op(code, &[a, b], NO_OPTIONS, result(BOOL));
            }
            // TFLite Micro finds all `INT16` to be equal.
            m.reference = (element == INT16).then_some(Reference::LiteRt);
        });
    }
    all.add("truth-values", |m| {
        let pair = [m.input_of(tensor(BOOL, &[2, 1]), &[0, 1]), m.input_of(tensor(BOOL, &[3]), &[1, 0, 1])];
        for code in [LOGICAL_AND, LOGICAL_OR, EQUAL, NOT_EQUAL] {
            m.op(code, &pair, NO_OPTIONS, result(BOOL));
        }
        m.op(LOGICAL_NOT, &pair[1..], NO_OPTIONS, result(BOOL));
    });
    for element in [INT8, UINT8, INT16, INT32, UINT32] {
        all.add(format!("bits-{}", name(element)), |m| {
            let pair =
                [m.input(tensor(element, &[4, 1])), m.input_of(tensor(element, &[5]), &[0, 1, 5, 9, 40])];
            for code in [BITWISE_XOR, RIGHT_SHIFT] {
                m.op(code, &pair, NO_OPTIONS, result(element));
            }
            m.reference = Some(Reference::LiteRt);
        });
    }
    for element in [FLOAT32, INT8, INT64, BOOL] {
        all.add(format!("select-v2-{}", name(element)), |m| {
            let (condition, yes) = (m.input(tensor(BOOL, &[4, 1, 3])), m.input(tensor(element, &[2, 3])));
            let no = m.input(m.like(yes));
            m.op(SELECT_V2, &[condition, yes, no], NO_OPTIONS, m.like(yes));
        });
    }
    for shape in [&[][..], &[4], &[4, 4]] {
        all.add(format!("select-by-{shape:?}"), |m| {
            let condition = m.input_of(tensor(BOOL, shape), &[1, 0, 0]);
            let inputs = [condition, m.input(tensor(FLOAT32, &[4, 4])), m.input(tensor(FLOAT32, &[4, 4]))];
            m.op(SELECT, &inputs, NO_OPTIONS, result(FLOAT32));
        });
    }
}
