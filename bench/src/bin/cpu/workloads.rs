//! The ops at their usual sizes, beside OpenBLAS, ONNX Runtime, OpenCV and NumPy.

use std::process::{Command, Stdio};

use kernlet::f16;
use kernlet::ops::{Activation, Operator, Pixels, Reduction, Sampling};
use kernlet_bench::Result;
use kernlet_simd::Level;
use serde_json::Value;

use crate::ops::{self, Form, Op};
use crate::run::{Group, Run, Times};

const PRODUCT: Group = Group::new("Large products", 1.1);
const CONVOLUTION: Group = Group::new("Convolution", 1.1);
const PICTURES: Group = Group::new("Pictures at 720p", 1.25);
const ARRAYS: Group = Group::new("Arrays", 1.0);
/// The shape of an array whose row names none.
const SQUARE: &[usize] = &[512, 512];

pub(crate) fn compare(run: &mut Run) {
    products(run);
    let convolution = vec![("3×3 on 56×56×64".into(), ops::convolution(56, 64, 64, 3))];
    for (group, rows) in [(CONVOLUTION, convolution), (PICTURES, pictures()), (ARRAYS, arrays())] {
        for (name, op) in rows {
            run.row(group, &name, |run| op.race(run, 0.5));
        }
    }
}

fn products(run: &mut Run) {
    let level = if Level::detect().name().starts_with("avx512") { "avx512" } else { Level::detect().name() };
    let name = |level: &str, threads: &str| format!("1024³, `{level}`, {threads}");
    for (threads, words) in [(1, "one thread"), (2, "two threads")] {
        let product = ops::product([1024; 3], Form::default(), threads);
        run.row(PRODUCT, &name(level, words), |run| product.race(run, 2.0));
    }
    if level == "avx512" {
        let name = name("avx2", "one thread");
        run.row(PRODUCT, &name, |run| with_avx2(&name, run.args.seconds));
    }
}

/// Each side chooses its instructions once, so this row needs processes of its own.
fn with_avx2(row: &str, seconds: f64) -> Result<Times> {
    let mut child = Command::new(std::env::current_exe()?);
    child.args([row, "--json", "--seconds", &seconds.to_string()]).stderr(Stdio::null());
    child.env("KERNLET_SIMD", "avx2").env_remove("KERNLET_MODELS");
    let row: Value = serde_json::from_slice(&child.output()?.stdout)?;
    let ours = row["ours"].as_f64().ok_or(row["error"].as_str().unwrap_or_default())?;
    Ok(Times { ours, theirs: row["theirs"].as_f64(), peer: row["peer"].as_str().unwrap_or_default().into() })
}

fn pictures() -> Vec<(String, Op)> {
    let mut rows = Vec::new();
    for sampling in [Sampling::Bilinear, Sampling::Area] {
        for size @ [height, width] in [[126, 224], [360, 640]] {
            let name = format!("{sampling:?} resize of RGB to {width}×{height}");
            rows.push((name, ops::resize(sampling, [720, 1280, 3], size)));
        }
    }
    for (name, pixels) in [("RGB", Pixels::Rgb), ("YUYV", Pixels::Yuyv), ("NV12", Pixels::Nv12)] {
        rows.push((format!("Grey of {name}"), ops::grey(pixels, [720, 1280])));
    }
    rows
}

fn arrays() -> Vec<(String, Op)> {
    let rows = [
        ("Add", ops::arithmetic(Operator::Add, "add", SQUARE, SQUARE)),
        ("Add, 4 Mi", ops::arithmetic(Operator::Add, "add", &[4 << 20], &[4 << 20])),
        ("Multiply by a row", ops::arithmetic(Operator::Multiply, "multiply", SQUARE, &[512])),
        ("Divide", ops::arithmetic(Operator::Divide, "divide", SQUARE, SQUARE)),
        ("Max", ops::arithmetic(Operator::Max, "maximum", SQUARE, SQUARE)),
        ("ReLU", ops::activate(Activation::Relu, SQUARE)),
        ("GELU", ops::activate(Activation::Gelu, SQUARE)),
        ("Sigmoid", ops::activate(Activation::Sigmoid, SQUARE)),
        ("Tanh", ops::activate(Activation::Tanh, SQUARE)),
        ("Cast of f32 to f16", ops::cast::<f32, f16>(["float32", "float16"], SQUARE)),
        ("Cast of u8 to f32", ops::cast::<u8, f32>(["uint8", "float32"], SQUARE)),
        ("Sum of all", ops::reduce(Reduction::Sum, "add", &[512 * 512], 0)),
        ("Sum of each row", ops::reduce(Reduction::Sum, "add", SQUARE, 1)),
        ("Sum of each column", ops::reduce(Reduction::Sum, "add", SQUARE, 0)),
        ("Max of each row", ops::reduce(Reduction::Max, "maximum", SQUARE, 1)),
        ("Arg-max of each row", ops::arg_max(SQUARE, 1)),
        ("Prefix sums of each row", ops::prefix_sum(SQUARE, 1)),
        ("Softmax", ops::softmax(SQUARE)),
        ("Layer norm", ops::layer_norm(SQUARE)),
        ("Transpose", ops::transpose(SQUARE)),
        ("FFT, 64 of 1,024", ops::fft(64, 1024)),
        ("FIR, 32 taps on 65,536", ops::fir(65_536, 32)),
    ];
    rows.map(|(name, op)| (name.into(), op)).into()
}
