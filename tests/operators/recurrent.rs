//! Cases for operators with a memory. Each runs several times, so that its state counts.

use kernlet::graph::Target;
use kernlet::tflite::{Options, import_graph};

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    lstms(all);
    rnns(all);
    svdfs(all);
    circular_buffers(all);
}

/// Float weights, or 8-bit ones of about the same size.
fn weights(m: &mut Maker, element: i8, shape: &[usize]) -> i32 {
    if element == FLOAT32 {
        return m.constant_in(tensor(element, shape), -0.7..=0.7);
    }
    let scale = m.scales(1, 0.005)[0];
    m.constant_in(tensor(element, shape).quantised(scale, 0), -127.0..=127.0)
}

#[derive(Clone, Copy)]
struct Lstm {
    element: i8,
    weights: i8,
    /// `None` for the operator that takes one step.
    time_major: Option<bool>,
    steps: usize,
    /// Any of `coupled`, `peepholes`, `projection`, `norm`, `asymmetric`, `relu` and `clip`.
    variants: &'static str,
    /// The integer cell state's step is 2 to this power.
    cell_power: i32,
}

impl Lstm {
    fn make(self, m: &mut Maker) {
        let has = |variant: &str| self.variants.contains(variant);
        let (batch, depth, cells, outputs) = (2, 6, 5, if has("projection") { 3 } else { 5 });
        let shape = |width: usize| match self.time_major {
            None => vec![batch, width],
            Some(true) => vec![self.steps, batch, width],
            Some(false) => vec![batch, self.steps, width],
        };
        let mut inputs = vec![ABSENT; 24];
        inputs[0] = m.input(tensor(self.element, &shape(depth)));
        for gate in usize::from(has("coupled"))..4 {
            inputs[1 + gate] = weights(m, self.weights, &[cells, depth]);
            inputs[5 + gate] = weights(m, self.weights, &[cells, outputs]);
            inputs[12 + gate] = match self.element {
                FLOAT32 => weights(m, FLOAT32, &[cells]),
                INT8 => m.constant_in(tensor(INT32, &[cells]), -9e3..=9e3),
                _ => m.constant_in(tensor(INT64, &[cells]), -2e6..=2e6),
            };
            if has("peepholes") && gate != 2 {
                inputs[9 + gate.min(2)] = weights(m, self.weights, &[cells]);
            }
            if has("norm") {
                inputs[20 + gate] = m.constant(tensor(FLOAT32, &[cells]));
            }
        }
        if has("projection") {
            inputs[16] = weights(m, self.weights, &[outputs, cells]);
            inputs[17] = weights(m, FLOAT32, &[outputs]);
        }
        let (hidden, cell) = (tensor(self.element, &[batch, outputs]), tensor(INT16, &[batch, cells]));
        let cell = cell.quantised(2f32.powi(self.cell_power), 0);
        let (hidden, cell) = match self.element {
            FLOAT32 => (hidden, tensor(FLOAT32, &[batch, cells])),
            INT8 => (hidden.quantised(0.0071, -5), cell),
            _ => (hidden.quantised(0.000_029, 0), cell),
        };
        (inputs[18], inputs[19]) = (m.variable(hidden.clone()), m.variable(cell));
        let (code, options) = match self.time_major {
            None => (LSTM, table!(LSTMOptions {})),
            Some(is) => {
                (UNIDIRECTIONAL_SEQUENCE_LSTM, table!(UnidirectionalSequenceLSTMOptions { time_major: is }))
            }
        };
        let clip: f32 = if has("clip") { 0.6 } else { 0.0 };
        let options = (options.with("cell_clip", clip).with("proj_clip", clip))
            .with("asymmetric_quantize_inputs", has("asymmetric"))
            .with("fused_activation_function", if has("relu") { Activation::RELU } else { Activation::TANH });
        m.op(code, &inputs, options, hidden.shaped(&shape(outputs)));
        m.runs = 3;
    }
}

fn lstms(all: &mut Cases) {
    let plain = Lstm {
        element: FLOAT32,
        weights: FLOAT32,
        time_major: Some(false),
        steps: 3,
        variants: "",
        cell_power: -11,
    };
    let everything = "peepholes-projection-norm-clip-asymmetric";
    for weights in [FLOAT32, INT8] {
        for variants in ["plain", "coupled-peepholes", "projection-relu", everything] {
            all.add(format!("lstm-{variants}-{}-weights", name(weights)), |m| {
                Lstm { weights, variants, ..plain }.make(m)
            });
        }
    }
    all.add("lstm-time-major", |m| Lstm { time_major: Some(true), steps: 10, ..plain }.make(m));
    all.add("lstm-too-long", |m| {
        Lstm { steps: 17_000, ..plain }.make(m);
        (m.runs, m.refusal) = (0, Some("more than 16384 operators"));
    });
    all.add("lstm-one-step", |m| Lstm { time_major: None, variants: everything, ..plain }.make(m));
    for element in [INT8, INT16] {
        for (time_major, steps, variants, cell_power) in
            [(false, 19, "", -11), (true, 3, "clip", -12), (false, 1, "", -15)]
        {
            all.add(format!("lstm-{}-{steps}-steps", name(element)), |m| {
                Lstm { element, weights: INT8, time_major: Some(time_major), steps, variants, cell_power }
                    .make(m);
            });
        }
    }
    for (variants, words) in [
        ("coupled", "no input gate"),
        ("projection", "a projection"),
        ("peepholes", "peepholes"),
        ("norm", "layer normalisation"),
    ] {
        all.add(format!("lstm-int8-{variants}"), |m| {
            Lstm { element: INT8, weights: INT8, variants, ..plain }.make(m);
            m.refusal = Some(words);
        });
    }
}

#[test]
fn time_steps_share_their_kernels() {
    let (mut m, steps) = (Maker::new("steps"), 100);
    Lstm { element: INT8, weights: INT8, time_major: Some(false), steps, variants: "", cell_power: -11 }
        .make(&mut m);
    m.finish();
    let graph = import_graph(&m.writer.bytes(), &Options::new()).unwrap().graph;
    let compiled = graph.compile(&Target::device(&crate::common::Target::named("soft").open())).unwrap();
    let (dispatches, kernels) = (compiled.program().steps().len(), compiled.program().kernel_count());
    assert!(dispatches > steps && kernels < steps / 3, "{dispatches} dispatches have {kernels} kernels");
}

fn rnns(all: &mut Cases) {
    for element in [FLOAT32, INT8] {
        let kinds: [(_, _, &[usize], _); 3] = [
            ("one-step", RNN, &[2, 6], table!(RNNOptions { asymmetric_quantize_inputs: true })),
            ("batch-major", UNIDIRECTIONAL_SEQUENCE_RNN, &[2, 3, 6], table!(SequenceRNNOptions {})),
            (
                "time-major",
                UNIDIRECTIONAL_SEQUENCE_RNN,
                &[3, 2, 6],
                table!(SequenceRNNOptions { time_major: true }),
            ),
        ];
        for (kind, code, shape, options) in kinds {
            all.add(format!("rnn-{kind}-{}-weights", name(element)), |m| {
                let (x, state) = (m.input(tensor(FLOAT32, shape)), m.variable(tensor(FLOAT32, &[2, 4])));
                let inputs = [
                    x,
                    weights(m, element, &[4, 6]),
                    weights(m, element, &[4, 4]),
                    weights(m, FLOAT32, &[4]),
                    state,
                ];
                m.op(
                    code,
                    &inputs,
                    options.with("fused_activation_function", Activation::TANH),
                    result(FLOAT32),
                );
                m.runs = 3;
            });
        }
    }
}

fn svdfs(all: &mut Cases) {
    let types = [
        ("float", FLOAT32, FLOAT32, FLOAT32),
        ("dynamic", FLOAT32, INT8, INT8),
        ("int8", INT8, INT8, INT8),
        ("int16", INT8, INT8, INT16),
    ];
    for (kind, element, features, times) in types {
        for rank in [1, 2] {
            all.add(format!("svdf-{kind}-rank-{rank}"), |m| {
                let (x, units) = (m.input(tensor(element, &[2, 7])), 6 / rank);
                let (by_feature, by_time) = (weights(m, features, &[6, 7]), weights(m, times, &[6, 4]));
                let (bias, state, y) = if element == FLOAT32 {
                    (tensor(FLOAT32, &[units]), tensor(FLOAT32, &[2, 24]), result(FLOAT32))
                } else {
                    let (step, zero_point) = if times == INT8 { (0.04, 9) } else { (0.0002, 0) };
                    let bias = tensor(INT32, &[units]).quantised(step * m.scale(by_time), 0);
                    (
                        bias,
                        tensor(times, &[2, 24]).quantised(step, zero_point),
                        result(INT8).quantised(0.05, -20),
                    )
                };
                let inputs = [x, by_feature, by_time, m.constant(bias), m.variable(state)];
                let options = table!(SVDFOptions {
                    rank: rank as i32,
                    fused_activation_function: Activation::RELU,
                    asymmetric_quantize_inputs: rank == 2,
                });
                m.op(SVDF, &inputs, options, y.shaped(&[2, units]));
                m.runs = 6;
            });
        }
    }
}

fn circular_buffers(all: &mut Cases) {
    for (slots, period, has_flag) in [(3, 1, false), (5, 0, false), (4, 3, true), (2, 0, true), (4, 2, false)]
    {
        all.add(format!("circular-buffer-{slots}-slots-period-{period}"), |m| {
            let x = m.input(tensor(INT8, &[1, 1, 2, 3]));
            let buffer =
                Tensor { more: table!(Tensor { is_variable: true }), ..m.like(x).shaped(&[1, slots, 2, 3]) };
            let results = [buffer].into_iter().chain(has_flag.then(|| tensor(BOOL, &[1]))).collect();
            m.custom("CIRCULAR_BUFFER", &[x], &flexbuffer(&[("cycles_max", Flex::Int(period))]), results);
            m.runs = 7;
            m.refusal = (period > 1 && !has_flag).then_some("that ends some runs early");
        });
    }
}
