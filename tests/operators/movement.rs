//! Cases for the operators that move elements.

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    for add in [shapes, orders, joins, splits, slices, strided_slices, pads, gathers, blocks, refusals] {
        add(all);
    }
    all.add("broadcast_to-complex64", |m| {
        let (x, shape) = (m.input(tensor(COMPLEX64, &[3])), m.ints(&[2, 3]));
        m.op(BROADCAST_TO, &[x, shape], NO_OPTIONS, m.like(x));
    });
    // An entry has one path for all types, so one chain of operators covers each.
    for element in [BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT32] {
        all.add(format!("chain-{}", name(element)), |m| {
            m.reference = Some(Reference::LiteRt);
            let x = m.input(tensor(element, &[3, 5]));
            let order = m.ints(&[1, 0]);
            let y = m.op(TRANSPOSE, &[x, order], NO_OPTIONS, m.like(x));
            let y = m.op(CONCATENATION, &[y, y], table!(ConcatenationOptions { axis: 1 }), m.like(x));
            let (start, size) = (m.ints(&[1, 2]), m.ints(&[3, -1]));
            let y = m.op(SLICE, &[y, start, size], NO_OPTIONS, m.like(x));
            let picks = m.ints(&[2, 0, 0]);
            let y = m.op(GATHER, &[y, picks], table!(GatherOptions { axis: 1 }), m.like(x));
            let counts = m.ints(&[1, 3]);
            m.op(TILE, &[y, counts], NO_OPTIONS, m.like(x));
        });
    }
}

/// An operator on one input, whose other operands are constant lists.
fn simple(m: &mut Maker, code: i32, x: Tensor, lists: &[&[i32]], options: Table) {
    let mut inputs = vec![m.input(x)];
    inputs.extend(lists.iter().map(|list| m.ints(list)));
    m.op(code, &inputs, options, m.like(inputs[0]));
}

fn pairs(m: &mut Maker, element: i8, sides: &[i32]) -> i32 {
    m.constant_of(tensor(element, &[sides.len() / 2, 2]), sides)
}

fn shapes(all: &mut Cases) {
    let x = |element| tensor(element, &[1, 2, 1, 3]);
    all.add("reshape-open", |m| simple(m, RESHAPE, x(INT8), &[&[3, -1]], NO_OPTIONS));
    all.add("reshape-options", |m| {
        simple(m, RESHAPE, x(FLOAT32), &[], table!(ReshapeOptions { new_shape: &[-1, 2][..] }))
    });
    all.add("reshape-scalar", |m| simple(m, RESHAPE, tensor(INT32, &[1, 1]), &[&[]], NO_OPTIONS));
    all.add("reshape-complex", |m| simple(m, RESHAPE, x(COMPLEX64), &[&[6]], NO_OPTIONS));
    all.add("squeeze-all", |m| simple(m, SQUEEZE, x(INT16), &[], table!(SqueezeOptions {})));
    all.add("squeeze-some", |m| {
        simple(m, SQUEEZE, x(UINT8), &[], table!(SqueezeOptions { squeeze_dims: &[-2][..] }))
    });
    for axis in [0, 2, -1] {
        all.add(format!("expand_dims{axis}"), |m| simple(m, EXPAND_DIMS, x(FLOAT32), &[&[axis]], NO_OPTIONS));
    }
    all.add("shape-rank", |m| {
        let x = m.input(x(FLOAT32));
        for element in [INT32, INT64] {
            m.op(SHAPE, &[x], table!(ShapeOptions { out_type: element }), result(element));
        }
        m.op(RANK, &[x], NO_OPTIONS, result(INT32));
    });
    all.add("reshape-computed", |m| {
        let x = m.input(tensor(FLOAT32, &[2, 3, 2]));
        let shape = m.op(SHAPE, &[x], table!(ShapeOptions { out_type: INT32 }), result(INT32));
        let (zero, one, rest) = (m.ints(&[0]), m.ints(&[1]), m.int(-1));
        let batch = m.op(
            STRIDED_SLICE,
            &[shape, zero, one, one],
            table!(StridedSliceOptions { shrink_axis_mask: 1 }),
            result(INT32),
        );
        let shape = m.op(PACK, &[batch, rest], table!(PackOptions { values_count: 2 }), result(INT32));
        m.op(RESHAPE, &[x, shape], NO_OPTIONS, result(FLOAT32));
    });
    all.add("broadcast_args", |m| {
        let (a, b) = (m.ints(&[2, 1, 3]), m.ints(&[4, 1]));
        let shape = m.op(BROADCAST_ARGS, &[a, b], NO_OPTIONS, result(INT32));
        let x = m.input(tensor(FLOAT32, &[4, 1]));
        m.op(BROADCAST_TO, &[x, shape], NO_OPTIONS, result(FLOAT32));
    });
    for element in [FLOAT32, INT8, INT64] {
        all.add(format!("fill-zeros_like-{}", name(element)), |m| {
            m.reference = Some(if element == INT8 { Reference::Micro } else { Reference::LiteRt });
            let (value, shape) = (m.input(tensor(element, &[])), m.ints(&[2, 3]));
            m.op(FILL, &[shape, value], NO_OPTIONS, m.like(value).shaped(&[2, 3]));
            m.op(ZEROS_LIKE, &[value], NO_OPTIONS, m.like(value));
        });
    }
    for (element, bounds) in
        [(INT32, [2.0, 11.0, 3.0]), (INT64, [5.0, -3.0, -3.0]), (FLOAT32, [0.5, 2.0, 0.4])]
    {
        all.add(format!("range-{}", name(element)), |m| {
            let inputs = bounds.map(|bound| m.constant_of(tensor(element, &[]), &[bound]));
            m.op(RANGE, &inputs, NO_OPTIONS, result(element));
        });
    }
}

fn orders(all: &mut Cases) {
    all.add("transpose-int8", |m| {
        simple(m, TRANSPOSE, tensor(INT8, &[2, 3, 2, 3]), &[&[0, 2, 3, 1]], NO_OPTIONS)
    });
    all.add("transpose-6", |m| {
        simple(m, TRANSPOSE, tensor(UINT8, &[2, 1, 2, 3, 2, 2]), &[&[5, 3, 0, -2, 1, 2]], NO_OPTIONS)
    });
    all.add("reverse-one", |m| simple(m, REVERSE_V2, tensor(INT8, &[2, 3, 3]), &[&[1]], NO_OPTIONS));
    all.add("reverse-two", |m| simple(m, REVERSE_V2, tensor(FLOAT32, &[2, 3, 2]), &[&[-1, 1]], NO_OPTIONS));
    all.add("tile", |m| simple(m, TILE, tensor(UINT8, &[2, 1, 3]), &[&[2, 3, 2]], NO_OPTIONS));
    all.add("broadcast_to", |m| simple(m, BROADCAST_TO, tensor(INT8, &[3, 1]), &[&[2, 3, 5]], NO_OPTIONS));
}

fn joins(all: &mut Cases) {
    for (element, axis) in [(FLOAT32, 0), (INT8, 1), (INT16, -1), (UINT8, 1), (UINT8, -1), (BOOL, 2)] {
        all.add(format!("concatenation-{}{axis}", name(element)), |m| {
            let first = m.input(tensor(element, &[2, 3, 3]));
            let mut inputs = vec![first];
            for extent in [1, 4] {
                let mut shape = [2, 3, 3];
                shape[(axis + 3) as usize % 3] = extent;
                // Only these may differ in scale.
                inputs.push(
                    m.input(if element == UINT8 { result(UINT8) } else { m.like(first) }.shaped(&shape)),
                );
            }
            m.op(CONCATENATION, &inputs, table!(ConcatenationOptions { axis: axis }), m.like(first));
        });
    }
    all.add("concatenation-empty", |m| {
        let (x, none) = (m.input(tensor(INT32, &[3])), m.ints(&[]));
        m.op(CONCATENATION, &[none, x, none, x], table!(ConcatenationOptions {}), result(INT32));
    });
    for (element, axis) in [(FLOAT32, 0), (INT8, 1), (UINT8, -1)] {
        all.add(format!("pack{axis}"), |m| {
            let first = m.input(tensor(element, &[2, 3]));
            let inputs =
                [first, m.constant(m.like(first).shaped(&[2, 3])), m.input(m.like(first).shaped(&[2, 3]))];
            m.op(PACK, &inputs, table!(PackOptions { values_count: 3, axis: axis }), m.like(first));
        });
    }
}

fn splits(all: &mut Cases) {
    for (element, axis) in [(FLOAT32, 0), (INT8, -1)] {
        all.add(format!("unpack{axis}"), |m| {
            let x = m.input(tensor(element, &[3, 2, 3]));
            m.op_with_results(UNPACK, &[x], table!(UnpackOptions { num: 3, axis: axis }), vec![m.like(x); 3]);
        });
        all.add(format!("split{axis}"), |m| {
            let (x, axis) = (m.input(tensor(element, &[2, 6])), m.int(axis));
            m.op_with_results(SPLIT, &[axis, x], table!(SplitOptions { num_splits: 2 }), vec![m.like(x); 2]);
        });
    }
    for (element, sizes) in [(INT8, [1, 4, 2]), (FLOAT32, [2, -1, 1])] {
        all.add(format!("split_v-{}", name(element)), |m| {
            let inputs = [m.input(tensor(element, &[2, 7])), m.ints(&sizes), m.int(1)];
            m.op_with_results(
                SPLIT_V,
                &inputs,
                table!(SplitVOptions { num_splits: 3 }),
                vec![m.like(inputs[0]); 3],
            );
        });
    }
}

fn slices(all: &mut Cases) {
    all.add("slice", |m| simple(m, SLICE, tensor(INT8, &[3, 4, 5]), &[&[1, 0, 2], &[2, -1, 3]], NO_OPTIONS));
    all.add("slice-moving", |m| {
        m.runs = 3;
        let inputs =
            [m.input(tensor(FLOAT32, &[4, 5])), m.input_in(tensor(INT32, &[2]), 0.0..=2.0), m.ints(&[2, 3])];
        m.op(SLICE, &inputs, NO_OPTIONS, result(FLOAT32));
    });
    for element in [FLOAT32, INT8] {
        all.add(format!("dynamic_update_slice-{}", name(element)), |m| {
            m.runs = 4;
            let x = m.input(tensor(element, &[3, 5]));
            let inputs = [
                x,
                m.input(m.like(x).shaped(&[2, 2])),
                m.input_of(tensor(INT32, &[2]), &[0, 1, 1, 3, -4, 9, 7, 2]),
            ];
            m.op(DYNAMIC_UPDATE_SLICE, &inputs, NO_OPTIONS, m.like(x));
        });
    }
}

fn strided_slices(all: &mut Cases) {
    type Options = fn() -> Table;
    let cases: [(&str, [&[i32]; 3], Options); 12] = [
        ("plain", [&[0, 1, 0], &[2, 4, 5], &[1, 2, 3]], || table!(StridedSliceOptions {})),
        ("negative", [&[-2, -3, -9], &[9, -1, -1], &[1, 1, 2]], || table!(StridedSliceOptions {})),
        ("backwards", [&[2, 9, -1], &[0, -9, 1], &[-1, -2, -2]], || table!(StridedSliceOptions {})),
        ("masks", [&[1, 2, 3], &[2, 1, 1], &[1, -1, -2]], || {
            table!(StridedSliceOptions { begin_mask: 3, end_mask: 4 })
        }),
        ("shrink", [&[1, 0, -1], &[2, 3, 0], &[1, 1, 1]], || {
            table!(StridedSliceOptions { shrink_axis_mask: 5 })
        }),
        ("scalar", [&[1, 2, 3], &[2, 3, 4], &[1, 1, 1]], || {
            table!(StridedSliceOptions { shrink_axis_mask: 7 })
        }),
        ("short", [&[1], &[3], &[1]], || table!(StridedSliceOptions {})),
        ("ellipsis", [&[0, 1], &[0, 3], &[1, 1]], || table!(StridedSliceOptions { ellipsis_mask: 1 })),
        ("ellipsis-shrink", [&[1, 0, 2], &[3, 0, 3], &[1, 1, 1]], || {
            table!(StridedSliceOptions { ellipsis_mask: 2, shrink_axis_mask: 4 })
        }),
        ("new_axis", [&[1, 0, 1, 0], &[2, 0, 3, 2], &[1; 4]], || {
            table!(StridedSliceOptions { new_axis_mask: 2 })
        }),
        ("ellipsis-new_axis", [&[0, 1, 0], &[0, 4, 0], &[1, 2, 1]], || {
            table!(StridedSliceOptions { ellipsis_mask: 1, new_axis_mask: 4 })
        }),
        ("offset", [&[1, 1, 2], &[2, 2, 3], &[1, 1, 1]], || table!(StridedSliceOptions { offset: true })),
    ];
    for (n, (label, lists, options)) in cases.into_iter().enumerate() {
        // TFLite Micro has only the first kinds.
        let element = if n < 5 { INT8 } else { UINT8 };
        all.add(format!("strided_slice-{label}"), |m| {
            simple(m, STRIDED_SLICE, tensor(element, &[3, 4, 5]), &lists, options())
        });
    }
}

fn pads(all: &mut Cases) {
    for (element, index) in [(FLOAT32, INT64), (INT8, INT32), (UINT8, INT32), (INT16, INT32)] {
        all.add(format!("pad-{}", name(element)), |m| {
            let (x, sides) =
                (m.input(tensor(element, &[1, 2, 3, 2])), pairs(m, index, &[0, 0, 1, 0, 0, 1, 2, 1]));
            m.op(PAD, &[x, sides], NO_OPTIONS, m.like(x));
        });
    }
    for element in [FLOAT32, INT8] {
        all.add(format!("padv2-{}", name(element)), |m| {
            let x = m.input(tensor(element, &[2, 3]));
            let inputs = [x, pairs(m, INT32, &[1, 1, 0, 2]), m.input(m.like(x))];
            m.op(PADV2, &inputs, NO_OPTIONS, m.like(x));
        });
    }
    for (element, mode, sides) in [
        (INT8, schema::MirrorPadMode::REFLECT, [2, 1, 0, 3]),
        (UINT8, schema::MirrorPadMode::SYMMETRIC, [3, 1, 2, 4]),
    ] {
        all.add(format!("mirror_pad-{mode}"), |m| {
            let (x, sides) = (m.input(tensor(element, &[3, 4])), pairs(m, INT32, &sides));
            m.op(MIRROR_PAD, &[x, sides], table!(MirrorPadOptions { mode: mode }), m.like(x));
        });
    }
}

fn gathers(all: &mut Cases) {
    let cases: [(i8, i8, i32, i32, &[usize]); 5] = [
        (INT8, INT32, 0, 0, &[4]),
        (FLOAT32, INT64, -1, 0, &[2, 2]),
        (UINT8, INT16, 1, 0, &[]),
        (INT8, INT32, 2, 1, &[3, 2]),
        (UINT8, INT32, 2, -1, &[3, 4, 2]),
    ];
    for (element, index, axis, batches, shape) in cases {
        all.add(format!("gather-axis{axis}-batches{batches}"), |m| {
            m.reference = Some(if element == INT8 { Reference::Micro } else { Reference::LiteRt });
            let inputs = [m.input(tensor(element, &[3, 4, 3])), m.input_in(tensor(index, shape), 0.0..=2.0)];
            m.op(
                GATHER,
                &inputs,
                table!(GatherOptions { axis: axis, batch_dims: batches }),
                m.like(inputs[0]),
            );
        });
    }
    for (element, index, shape) in
        [(INT8, INT32, &[2, 2, 1][..]), (FLOAT32, INT64, &[3, 2]), (UINT8, INT32, &[3])]
    {
        all.add(format!("gather_nd-{}", name(element)), |m| {
            let inputs = [m.input(tensor(element, &[3, 4, 3])), m.input_in(tensor(index, shape), 0.0..=2.0)];
            m.op(GATHER_ND, &inputs, NO_OPTIONS, m.like(inputs[0]));
        });
    }
    let table = |element| tensor(element, &[5, 4]).quantised(0.25, 0);
    let tables = [
        ("float32", tensor(FLOAT32, &[5, 2, 2]), FLOAT32),
        ("int8", table(INT8), INT8),
        ("scaled", table(INT8), FLOAT32),
        ("scaled-uint8", table(UINT8), FLOAT32),
        ("scaled-int4", table(INT4), FLOAT32),
        ("scaled-rows", table(INT8).per_channel(0, &[0.1, 0.2, 0.3, 0.4, 0.5]), FLOAT32),
    ];
    for (label, table, element) in tables {
        all.add(format!("embedding_lookup-{label}"), |m| {
            let inputs = [m.input_in(tensor(INT32, &[3]), 0.0..=4.0), m.constant(table)];
            m.op(
                EMBEDDING_LOOKUP,
                &inputs,
                NO_OPTIONS,
                if element == INT8 { m.like(inputs[1]) } else { result(element) },
            );
        });
    }
    for (element, axis) in [(FLOAT32, -1), (INT32, 0), (UINT8, 1)] {
        all.add(format!("one_hot{axis}"), |m| {
            let (indices, depth) = (m.input_in(tensor(INT32, &[2, 3]), -1.0..=3.0), m.int(3));
            let [on, off] = [7, 2].map(|value| m.constant_of(tensor(element, &[]), &[value]));
            m.op(ONE_HOT, &[indices, depth, on, off], table!(OneHotOptions { axis: axis }), m.like(on));
        });
    }
}

fn blocks(all: &mut Cases) {
    for (element, block) in [(INT8, 2), (UINT8, 3)] {
        let (deep, wide) =
            (tensor(element, &[2, 1, 2, 2 * block * block]), tensor(element, &[2, block, 2 * block, 2]));
        all.add(format!("depth_to_space{block}"), |m| {
            simple(m, DEPTH_TO_SPACE, deep, &[], table!(DepthToSpaceOptions { block_size: block }))
        });
        all.add(format!("space_to_depth{block}"), |m| {
            simple(m, SPACE_TO_DEPTH, wide, &[], table!(SpaceToDepthOptions { block_size: block }))
        });
    }
    let mut add = |label: &str, code, x: Tensor, blocks: &[i32], sides: &[i32]| {
        all.add(label, |m| {
            // TFLite Micro never sets the value that it pads with.
            m.reference = (code == SPACE_TO_BATCH_ND).then_some(Reference::LiteRt);
            let inputs = [m.input(x), m.ints(blocks), pairs(m, INT32, sides)];
            m.op(code, &inputs, NO_OPTIONS, m.like(inputs[0]));
        });
    };
    add("space_to_batch-4", SPACE_TO_BATCH_ND, tensor(INT8, &[2, 3, 4, 2]), &[2, 3], &[1, 0, 1, 1]);
    add("space_to_batch-3", SPACE_TO_BATCH_ND, tensor(UINT8, &[2, 5, 2]), &[4], &[2, 1]);
    add("batch_to_space-4", BATCH_TO_SPACE_ND, tensor(INT8, &[12, 2, 2, 2]), &[2, 3], &[1, 0, 1, 1]);
    add("batch_to_space-3", BATCH_TO_SPACE_ND, tensor(FLOAT32, &[4, 3, 1]), &[2], &[0, 1]);
}

fn refusals(all: &mut Cases) {
    let cases: [(i32, &[&[i32]], &str); 8] = [
        (RESHAPE, &[&[4, -1]], "damaged: operator 0 (RESHAPE): the shape [2, 3] cannot become [4, -1]"),
        (TRANSPOSE, &[&[1, 1]], "must name each of 2 axes once"),
        (SLICE, &[&[0, 2], &[1, 2]], "2 elements from 2 pass the extent 3"),
        (STRIDED_SLICE, &[&[0], &[1], &[0]], "a stride is 0"),
        (GATHER, &[&[2]], "it takes element 2 of 2"),
        (PAD, &[&[0, -1, 0, 0]], "its borders cannot be -1"),
        (EXPAND_DIMS, &[&[3]], "it names axis 3, but there are 3"),
        (TILE, &[&[1 << 20, 1 << 20]], "cannot import operator 0 (TILE): a tensor of shape"),
    ];
    for (code, lists, words) in cases {
        all.add(format!("refused-{code}"), |m| {
            m.refusal = Some(words);
            simple(m, code, tensor(FLOAT32, &[2, 3]), lists, NO_OPTIONS);
        });
    }
}
