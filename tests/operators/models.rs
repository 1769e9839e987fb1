//! Cases for constants, variables, branches and loops.

use schema::{DimensionType, SparseIndexVector};

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    sparse(all);
    calls(all);
    for element in [FLOAT32, INT8] {
        all.add(format!("stream-{}", name(element)), |m| {
            m.runs = 4;
            let x = m.input(tensor(element, &[2]));
            let like = m.like(x);
            initialise(m, like.clone().shaped(&[5]));
            let all = shift_in(m, x, 5);
            // A read sees what was assigned earlier in the run.
            let later = read(m, like.shaped(&[5]));
            m.writer.outputs = vec![all, later];
        });
    }
    all.add("if", |m| {
        m.runs = 3;
        let (taken, x) = (m.input_of(tensor(BOOL, &[1]), &[1, 0]), m.input(tensor(FLOAT32, &[2, 3])));
        let [then, otherwise] = [0, 1].map(|axis| m.subgraph(|m| reverse(m, axis)));
        branch(m, &[taken, x], [then, otherwise], &[2, 3]);
    });
    all.add("if-constant", |m| {
        let (taken, x) = (m.constant_of(tensor(BOOL, &[1]), &[0]), m.input(tensor(FLOAT32, &[2, 3])));
        let [then, otherwise] = [0, 1].map(|axis| m.subgraph(|m| reverse(m, axis)));
        branch(m, &[taken, x], [then, otherwise], &[2, 3]);
    });
    all.add("if-nested-with-state", |m| {
        m.runs = 8;
        let inputs = [
            m.input_of(tensor(BOOL, &[1]), &[1, 0, 1]),
            m.input_of(tensor(BOOL, &[1]), &[1, 1, 0, 1]),
            m.input(tensor(FLOAT32, &[1])),
        ];
        initialise(m, tensor(FLOAT32, &[3]));
        let keep = m.subgraph(|m| {
            let x = m.input(tensor(FLOAT32, &[1]));
            m.writer.outputs = vec![shift_in(m, x, 3)];
        });
        let [idle, idle_outer] = [false, true].map(|is_outer| {
            m.subgraph(|m| {
                is_outer.then(|| m.input(tensor(BOOL, &[1])));
                let (x, counts) = (m.input(tensor(FLOAT32, &[1])), m.ints(&[4]));
                m.op(TILE, &[x, counts], NO_OPTIONS, tensor(FLOAT32, &[4]));
            })
        });
        let outer = m.subgraph(|m| {
            let inputs = [m.input(tensor(BOOL, &[1])), m.input(tensor(FLOAT32, &[1]))];
            branch(m, &inputs, [keep, idle], &[4]);
        });
        branch(m, &inputs, [outer, idle_outer], &[4]);
        read(m, tensor(FLOAT32, &[3]));
    });
    all.add("if-calls-itself", |m| {
        m.refusal = Some("IF nested more than 16 deep");
        let taken = m.constant_of(tensor(BOOL, &[1]), &[1]);
        branch(m, &[taken], [0, 0], &[1]);
    });
}

fn calls(all: &mut Cases) {
    let ports = || [tensor(INT32, &[]), tensor(FLOAT32, &[3])];
    for (label, trips, refusal) in [
        ("none", 0, None),
        ("three", 3, None),
        ("computed", 3, Some("WHILE whose number of trips is computed")),
        ("endless", 1 << 30, Some("more than 16384 operators")),
    ] {
        all.add(format!("while-{label}"), |m| {
            m.refusal = refusal;
            let test = m.subgraph(|m| {
                let ([count, _], end) = (ports().map(|port| m.input(port)), m.int(trips));
                m.op(LESS, &[count, end], NO_OPTIONS, result(BOOL));
            });
            let body = m.subgraph(|m| {
                let ([count, x], one, weights) =
                    (ports().map(|port| m.input(port)), m.int(1), m.constant(tensor(FLOAT32, &[3])));
                m.op(ADD, &[count, one], table!(AddOptions {}), result(INT32));
                m.op(MUL, &[x, weights], table!(MulOptions {}), tensor(FLOAT32, &[3]));
            });
            let inputs = [
                if label == "computed" { m.input(result(INT32)) } else { m.int(0) },
                m.input(tensor(FLOAT32, &[3])),
            ];
            m.op_with_results(
                WHILE,
                &inputs,
                table!(WhileOptions { cond_subgraph_index: test, body_subgraph_index: body }),
                ports().into(),
            );
        });
    }
    all.add("composite", |m| {
        m.reference = Some(Reference::Xnnpack);
        let (x, parts) = (m.input(tensor(FLOAT32, &[2, 3])), m.subgraph(|m| reverse(m, 1)));
        m.op(STABLEHLO_COMPOSITE, &[x], NO_OPTIONS, tensor(FLOAT32, &[2, 3]));
        m.amend(table!(Operator {
            builtin_options2_type: schema::BuiltinOptions2::StableHLOCompositeOptions,
            builtin_options2: table!(StableHLOCompositeOptions {
                name: "flip",
                decomposition_subgraph_index: parts,
                composite_attributes: &flexbuffer(&[])[..]
            }),
        }));
    });
}

fn reverse(m: &mut Maker, axis: i32) {
    let inputs = [m.input(tensor(FLOAT32, &[2, 3])), m.ints(&[axis])];
    m.op(REVERSE_V2, &inputs, NO_OPTIONS, tensor(FLOAT32, &[2, 3]));
}

fn branch(m: &mut Maker, inputs: &[i32], [then, otherwise]: [usize; 2], shape: &[usize]) {
    m.op(
        IF,
        inputs,
        table!(IfOptions { then_subgraph_index: then, else_subgraph_index: otherwise }),
        tensor(FLOAT32, shape),
    );
}

fn handle(m: &mut Maker) -> i32 {
    m.op(
        VAR_HANDLE,
        &[],
        table!(VarHandleOptions { container: "", shared_name: "history" }),
        result(RESOURCE),
    )
}

fn read(m: &mut Maker, value: Tensor) -> i32 {
    let handle = handle(m);
    m.op(READ_VARIABLE, &[handle], NO_OPTIONS, value)
}

fn assign(m: &mut Maker, value: i32) {
    let handle = handle(m);
    m.op_with_results(ASSIGN_VARIABLE, &[handle, value], NO_OPTIONS, Vec::new());
}

fn initialise(m: &mut Maker, first: Tensor) {
    let subgraph = m.subgraph(|m| {
        let first = m.constant(first);
        assign(m, first);
    });
    m.op_with_results(CALL_ONCE, &[], table!(CallOnceOptions { init_subgraph_index: subgraph }), Vec::new());
}

/// Gives the variable followed by `x`, and keeps the last `len` of that.
fn shift_in(m: &mut Maker, x: i32, len: usize) -> i32 {
    let new = m.writer.tensors[x as usize].len();
    let old = read(m, m.like(x).shaped(&[len]));
    let all = m.op(CONCATENATION, &[old, x], table!(ConcatenationOptions {}), m.like(x).shaped(&[len + new]));
    let inputs = [all, m.ints(&[new as i32]), m.ints(&[len as i32])];
    let kept = m.op(SLICE, &inputs, NO_OPTIONS, m.like(x).shaped(&[len]));
    assign(m, kept);
    all
}

fn sparse(all: &mut Cases) {
    let dense = |extent: i32| table!(DimensionMetadata { dense_size: extent });
    let compressed = |starts: &[i32], coordinates: &[u8]| {
        table!(DimensionMetadata {
            format: DimensionType::SPARSE_CSR,
            array_segments_type: SparseIndexVector::Int32Vector,
            array_segments: table!(Int32Vector { values: starts }),
            array_indices_type: SparseIndexVector::Uint8Vector,
            array_indices: table!(Uint8Vector { values: coordinates }),
        })
    };
    let mut add = |label: &str, element, count: usize, order: &[i32], blocks: &[i32], levels: Vec<Table>| {
        all.add(format!("sparse-{label}"), |m| {
            m.reference = Some(Reference::LiteRt);
            m.refusal = (label == "outside").then_some("a sparse tensor's indices lead outside it");
            let x = m.constant(tensor(element, &[count]));
            let sparsity = table!(SparsityParameters {
                traversal_order: order,
                block_map: blocks,
                dim_metadata: levels
            });
            let stored = &mut m.writer.tensors[x as usize];
            (stored.shape, stored.more) = (vec![4, 6], table!(Tensor { sparsity: sparsity }));
            m.op(DENSIFY, &[x], NO_OPTIONS, m.like(x).shaped(&[4, 6]));
        });
    };
    add("rows", FLOAT32, 5, &[0, 1], &[], vec![dense(4), compressed(&[0, 2, 2, 4, 5], &[1, 5, 0, 3, 2])]);
    add(
        "columns",
        INT8,
        3,
        &[1, 0],
        &[],
        vec![compressed(&[0, 2], &[1, 4]), compressed(&[0, 1, 3], &[3, 0, 2])],
    );
    add(
        "blocks",
        FLOAT16,
        18,
        &[0, 1, 2, 3],
        &[0, 1],
        vec![dense(2), compressed(&[0, 1, 3], &[1, 0, 1]), dense(2), dense(3)],
    );
    add(
        "strips",
        FLOAT32,
        6,
        &[0, 1, 2],
        &[1],
        vec![dense(4), compressed(&[0, 1, 1, 2, 3], &[2, 0, 1]), dense(2)],
    );
    add("outside", FLOAT32, 1, &[0, 1], &[], vec![dense(4), compressed(&[0, 1, 1, 1, 1], &[6])]);
}
