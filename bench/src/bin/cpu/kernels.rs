//! The kernels of the comparison, with their data and the results that plain Rust gives.

use kernlet_bench::workloads::{self, noise};

/// The elements of the kernels that make one pass over memory: 16 MiB of them.
const ELEMENTS: usize = 4 << 20;
const MATRIX_SIDE: usize = 512;
const IMAGE_SIDE: usize = 1024;

/// A kernel whose bindings are its inputs, then its output.
pub struct Workload {
    pub name: &'static str,
    pub wgsl: String,
    pub inputs: Vec<Vec<f32>>,
    pub groups: [usize; 2],
    pub expected: Expected,
}

pub enum Expected {
    Floats(Vec<f32>),
    /// Iteration counts. Rounding decides some of those at the edge of the set.
    Counts(Vec<u32>),
}

impl Expected {
    pub fn len(&self) -> usize {
        match self {
            Self::Floats(floats) => floats.len(),
            Self::Counts(counts) => counts.len(),
        }
    }

    /// Whether these words are the result.
    pub fn matches(&self, words: &[u32]) -> bool {
        let close =
            |(&want, &got): (&f32, &u32)| (f32::from_bits(got) - want).abs() <= 1e-4 * want.abs().max(1.0);
        match self {
            Self::Floats(floats) => floats.iter().zip(words).all(close),
            Self::Counts(counts) => {
                counts.iter().zip(words).filter(|(want, got)| want != got).count() < counts.len() / 200
            }
        }
    }
}

/// The plain kernels, which the mean is taken over.
pub const PLAIN: [fn() -> Workload; 5] = [|| add(ELEMENTS), gelu, reduce, matmul, mandelbrot];

/// The GPU comparison's forms of two of them, written by hand with `vec4f` and unrolled loops.
pub const TUNED: [fn() -> Workload; 2] = [
    || Workload { name: "tuned add", wgsl: workloads::add(), groups: [ELEMENTS / 1024, 1], ..add(ELEMENTS) },
    || {
        let (wgsl, groups) = (workloads::matrix_product(MATRIX_SIDE), [MATRIX_SIDE / workloads::BLOCK; 2]);
        Workload { name: "tuned product", wgsl, groups, ..matmul() }
    },
];

/// Two different inputs of this length.
fn pair(len: usize) -> Vec<Vec<f32>> {
    noise(2 * len).chunks_exact(len).map(<[f32]>::to_vec).collect()
}

pub fn add(len: usize) -> Workload {
    let inputs = pair(len);
    let expected = Expected::Floats(inputs[0].iter().zip(&inputs[1]).map(|(a, b)| a + b).collect());
    Workload {
        name: "add",
        wgsl: include_str!("../../../kernels/add.wgsl").into(),
        inputs,
        groups: [len / 256, 1],
        expected,
    }
}

fn gelu() -> Workload {
    let xs: Vec<f32> = noise(ELEMENTS).iter().map(|x| x * 4.0).collect();
    let gelu = |&x: &f32| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh());
    let (wgsl, expected) =
        (include_str!("../../../kernels/gelu.wgsl").into(), Expected::Floats(xs.iter().map(gelu).collect()));
    Workload { name: "GELU", wgsl, inputs: vec![xs], groups: [ELEMENTS / 256, 1], expected }
}

fn reduce() -> Workload {
    let values = noise(ELEMENTS);
    let expected = Expected::Floats(values.chunks(256).map(|group| group.iter().sum()).collect());
    let wgsl = include_str!("../../../kernels/reduce.wgsl").into();
    Workload { name: "reduction", wgsl, inputs: vec![values], groups: [ELEMENTS / 256, 1], expected }
}

fn matmul() -> Workload {
    const N: usize = MATRIX_SIDE;
    let inputs = pair(N * N);
    let cell = |at: usize| (0..N).map(|k| inputs[0][at / N * N + k] * inputs[1][k * N + at % N]).sum();
    let (wgsl, expected) = (
        include_str!("../../../kernels/matmul.wgsl").into(),
        Expected::Floats((0..N * N).map(cell).collect()),
    );
    Workload { name: "matrix product", wgsl, inputs, groups: [N / 16; 2], expected }
}

fn mandelbrot() -> Workload {
    const N: usize = IMAGE_SIDE;
    let count = |at: usize| {
        let [cx, cy] = [(at % N, 2.0), (at / N, 1.5)].map(|(n, shift)| n as f32 * (3.0 / N as f32) - shift);
        let orbit =
            std::iter::successors(Some((0f32, 0f32)), |&(x, y)| Some((x * x - y * y + cx, 2.0 * x * y + cy)));
        orbit.take(256).take_while(|(x, y)| x * x + y * y <= 4.0).count() as u32
    };
    let (wgsl, expected) = (
        include_str!("../../../kernels/mandelbrot.wgsl").into(),
        Expected::Counts((0..N * N).map(count).collect()),
    );
    Workload { name: "Mandelbrot", wgsl, inputs: Vec::new(), groups: [N / 16; 2], expected }
}
