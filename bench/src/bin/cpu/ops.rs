//! Pairs each released op with the workload in `peers/` that makes its data and checks its result.

use kernlet::ops::{
    Activate, Activation, ArgMax, Arithmetic, Cast, Conv2d, Conv2dOptions, Direction, Fft, Fir, Grey,
    LayerNorm, MatMul, MatMulOptions, Operator, Pixels, PrefixSum, Reduce, Reduction, Resize, Sampling,
    Softmax, Transpose,
};
use kernlet::{Bundle, Device, DeviceError, Element, Tensor, f16};
use kernlet_bench::Result;
use serde_json::{Value, json};

use crate::run::{Run, Times, open};

type Recorded = std::result::Result<Bundle, DeviceError>;

/// The workload's inputs and then its output, each as bytes with the shape of its elements.
struct Operands(Vec<(Tensor<u8>, Vec<usize>)>);

impl Operands {
    fn get<T: Element>(&self, n: usize) -> std::result::Result<Tensor<T>, DeviceError> {
        self.0[n].0.cast()?.reshape(&self.0[n].1)
    }

    fn floats(&self, n: usize) -> std::result::Result<Tensor<f32>, DeviceError> {
        self.get(n)
    }
}

/// Loads an op, and records one run of it.
type Recorder = Box<dyn Fn(&Device, &Operands) -> Recorded>;

pub(crate) struct Op {
    workload: &'static str,
    args: Value,
    threads: usize,
    record: Recorder,
}

impl Op {
    fn new(
        workload: &'static str,
        args: Value,
        record: impl Fn(&Device, &Operands) -> Recorded + 'static,
    ) -> Self {
        Self { workload, args, threads: 1, record: Box::new(record) }
    }

    /// Takes turns with the peer for this share of a row's time, and checks what the timed runs left.
    pub(crate) fn race(&self, run: &mut Run, share: f64) -> Result<Times> {
        let (work, device) = (run.python.prepare(self.workload, self.args.clone())?, open(self.threads)?);
        let shape = |port: &Value| serde_json::from_value(port["shape"].clone());
        let mut operands = Vec::new();
        for (n, bytes) in work.blocks.iter().enumerate() {
            operands.push((device.tensor_from(bytes)?, shape(&work.facts["inputs"][n])?));
        }
        let port = &work.facts["outputs"][0];
        let output = device.tensor([serde_json::from_value(port["bytes"].clone())?])?;
        operands.push((output, shape(port)?));
        let bundle = (self.record)(&device, &Operands(operands))?;
        let ours = &mut || Ok(device.replay(bundle).and_then(|()| device.finish())?);
        let times = run.beside_python(&work.facts, share, ours)?;
        run.python.check(&[device.to_vec(output)?])?;
        Ok(times)
    }
}

/// Loads `$op`, and records its `run` with these arguments.
macro_rules! record {
    ($device:ident, $op:expr, $($arg:expr),*) => {{
        let op = $op?;
        $device.record(|encoder| op.run(encoder, $($arg),*))
    }};
}

/// How a product's operands are stored.
#[derive(Clone, Copy, Default)]
pub(crate) struct Form {
    pub transposed: bool,
    pub half: bool,
}

pub(crate) fn product([m, n, k]: [usize; 3], form: Form, threads: usize) -> Op {
    let args = json!([m, n, k, form.transposed, if form.half { "float16" } else { "float32" }, threads]);
    let op = Op::new("arrays.product", args, move |d, t| {
        let mut options = MatMulOptions::default();
        options.transposed_b = form.transposed;
        if form.half {
            record!(d, MatMul::<f16>::load_with(d, &options), t.get(0)?, t.get(1)?, None, t.get(2)?)
        } else {
            record!(d, MatMul::<f32>::load_with(d, &options), t.get(0)?, t.get(1)?, None, t.get(2)?)
        }
    });
    Op { threads, ..op }
}

/// `count` square filters on a square picture, padded so that the result has its size.
pub(crate) fn convolution(side: usize, channels: usize, count: usize, taps: usize) -> Op {
    Op::new("convolution.same", json!([side, channels, count, taps]), move |d, t| {
        let mut options = Conv2dOptions::default();
        options.padding = [taps / 2; 2];
        record!(d, Conv2d::load_with(d, &options), t.floats(0)?, t.get(1)?, Some(t.get(2)?), t.get(3)?)
    })
}

pub(crate) fn resize(sampling: Sampling, shape: [usize; 3], size: [usize; 2]) -> Op {
    let name = format!("{sampling:?}").to_lowercase();
    Op::new("pictures.resize", json!([name, shape, size]), move |d, t| {
        record!(d, Resize::load(d, sampling), t.get(0)?, t.get(1)?)
    })
}

pub(crate) fn grey(pixels: Pixels, [height, width]: [usize; 2]) -> Op {
    let name = format!("{pixels:?}").to_uppercase();
    Op::new("pictures.grey", json!([name, height, width]), move |d, t| {
        record!(d, Grey::load(d, pixels), t.get(0)?, t.get(1)?)
    })
}

/// `ufunc` is NumPy's name for the operator.
pub(crate) fn arithmetic(operator: Operator, ufunc: &str, left: &[usize], right: &[usize]) -> Op {
    Op::new("arrays.arithmetic", json!([ufunc, left, right]), move |d, t| {
        record!(d, Arithmetic::load(d, operator), t.floats(0)?, t.get(1)?, t.get(2)?)
    })
}

pub(crate) fn activate(activation: Activation, shape: &[usize]) -> Op {
    Op::new("arrays.activate", json!([format!("{activation:?}").to_lowercase(), shape]), move |d, t| {
        record!(d, Activate::load(d, activation), t.floats(0)?, t.get(1)?)
    })
}

/// `types` are NumPy's names for `T` and `U`.
pub(crate) fn cast<T: Element, U: Element>(types: [&str; 2], shape: &[usize]) -> Op {
    Op::new("arrays.cast", json!([types[0], types[1], shape]), |d, t| {
        record!(d, Cast::load(d), t.get::<T>(0)?, t.get::<U>(1)?)
    })
}

pub(crate) fn reduce(reduction: Reduction, ufunc: &str, shape: &[usize], axis: usize) -> Op {
    Op::new("arrays.reduce", json!([ufunc, shape, axis]), move |d, t| {
        record!(d, Reduce::load(d, reduction), t.floats(0)?, axis, t.get(1)?)
    })
}

pub(crate) fn arg_max(shape: &[usize], axis: usize) -> Op {
    Op::new("arrays.arg_max", json!([shape, axis]), move |d, t| {
        record!(d, ArgMax::load(d), t.floats(0)?, axis, t.get(1)?)
    })
}

pub(crate) fn prefix_sum(shape: &[usize], axis: usize) -> Op {
    Op::new("arrays.prefix_sum", json!([shape, axis]), move |d, t| {
        record!(d, PrefixSum::load(d), t.floats(0)?, axis, t.get(1)?)
    })
}

pub(crate) fn softmax(shape: &[usize]) -> Op {
    Op::new("arrays.softmax", json!([shape]), |d, t| record!(d, Softmax::load(d), t.floats(0)?, t.get(1)?))
}

pub(crate) fn layer_norm(shape: &[usize]) -> Op {
    Op::new("arrays.layer_norm", json!([shape]), |d, t| {
        record!(d, LayerNorm::load(d, 1e-5), t.floats(0)?, t.get(1)?, t.get(2)?, t.get(3)?)
    })
}

pub(crate) fn transpose(shape: &[usize]) -> Op {
    Op::new("arrays.transpose", json!([shape]), |d, t| {
        record!(d, Transpose::load(d), t.floats(0)?, t.get(1)?)
    })
}

pub(crate) fn fft(rows: usize, length: usize) -> Op {
    Op::new("arrays.fft", json!([rows, length]), move |d, t| {
        let spare = d.tensor([rows, length, 2])?;
        record!(d, Fft::load(d, Direction::Forward), t.floats(0)?, spare, t.get(1)?)
    })
}

pub(crate) fn fir(length: usize, taps: usize) -> Op {
    Op::new("arrays.fir", json!([length, taps]), |d, t| {
        record!(d, Fir::load(d), t.floats(0)?, t.get(1)?, t.get(2)?)
    })
}
