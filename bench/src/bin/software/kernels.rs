//! The kernels of the comparison, with their data and the results that plain Rust gives.

use kernlet::Package;
use kernlet::package::PackageError;
use kernlet_bench::Result;
use kernlet_bench::workloads::{self, BLOCK, CPU_MATRIX_SIDE, noise, pair};

mod native {
    kernlet::include_kernels!();
}

/// The elements of the kernels that make one pass over memory: 16 MiB of them.
const ELEMENTS: usize = 4 << 20;
const IMAGE_SIDE: usize = 1024;

/// A kernel whose bindings are its inputs, then its output.
pub struct Workload {
    pub name: &'static str,
    pub wgsl: String,
    /// The same kernel, as `build.rs` compiled it.
    pub native: fn() -> std::result::Result<Package<'static>, PackageError>,
    pub inputs: Vec<Vec<f32>>,
    pub groups: [usize; 2],
    pub expected: Expected,
}

impl Workload {
    /// Fails unless these words are the whole result.
    pub fn check(&self, who: &str, words: &[u32]) -> Result {
        if self.expected.matches(words) {
            Ok(())
        } else {
            Err(format!("{who} got `{}` wrong", self.name).into())
        }
    }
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

    fn matches(&self, words: &[u32]) -> bool {
        let close =
            |(&want, &got): (&f32, &u32)| (f32::from_bits(got) - want).abs() <= 1e-4 * want.abs().max(1.0);
        words.len() == self.len()
            && match self {
                Self::Floats(floats) => floats.iter().zip(words).all(close),
                Self::Counts(counts) => {
                    counts.iter().zip(words).filter(|(want, got)| want != got).count() < counts.len() / 200
                }
            }
    }
}

/// Kernels as one first writes them, with one element to an invocation.
pub const PLAIN: [fn() -> Workload; 5] = [|| add(ELEMENTS), gelu, reduce, matmul, mandelbrot];

/// The same work with more of it in each invocation, which is how lavapipe runs it fastest.
pub const TUNED: [fn() -> Workload; 5] = [
    || Workload {
        name: "Add in `vec4f`",
        wgsl: workloads::add(),
        native: native::tuned_add,
        groups: [ELEMENTS / 1024, 1],
        ..add(ELEMENTS)
    },
    || Workload {
        name: "GELU in `vec4f`",
        wgsl: include_str!("../../../kernels/tuned/gelu.wgsl").into(),
        native: native::tuned_gelu,
        groups: [ELEMENTS / 1024, 1],
        ..gelu()
    },
    || Workload {
        name: "Reduction in `vec4f`, no barriers",
        wgsl: include_str!("../../../kernels/tuned/reduce.wgsl").into(),
        native: native::tuned_reduce,
        groups: [ELEMENTS / 256 / 64, 1],
        ..reduce()
    },
    || Workload {
        name: "Product in 8×8 registers, no barriers",
        wgsl: include_str!("../../../kernels/tuned/matmul.wgsl").into(),
        native: native::tuned_matmul,
        groups: [CPU_MATRIX_SIDE / 128, CPU_MATRIX_SIDE / 32],
        ..matmul()
    },
    || Workload {
        name: "Product in 8×8 registers, unrolled over tiles",
        wgsl: workloads::matrix_product(CPU_MATRIX_SIDE),
        native: native::unrolled_matmul,
        groups: [CPU_MATRIX_SIDE / BLOCK; 2],
        ..matmul()
    },
];

fn add(len: usize) -> Workload {
    let inputs = pair(len);
    let expected = Expected::Floats(inputs[0].iter().zip(&inputs[1]).map(|(a, b)| a + b).collect());
    Workload {
        name: "Add",
        native: native::add,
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
    Workload {
        name: "GELU",
        wgsl,
        native: native::gelu,
        inputs: vec![xs],
        groups: [ELEMENTS / 256, 1],
        expected,
    }
}

fn reduce() -> Workload {
    let values = noise(ELEMENTS);
    let expected = Expected::Floats(values.chunks(256).map(|group| group.iter().sum()).collect());
    let wgsl = include_str!("../../../kernels/reduce.wgsl").into();
    Workload {
        name: "Reduction, with barriers",
        wgsl,
        native: native::reduce,
        inputs: vec![values],
        groups: [ELEMENTS / 256, 1],
        expected,
    }
}

fn matmul() -> Workload {
    const N: usize = CPU_MATRIX_SIDE;
    let inputs = pair(N * N);
    let cell = |at: usize| (0..N).map(|k| inputs[0][at / N * N + k] * inputs[1][k * N + at % N]).sum();
    let (wgsl, expected) = (
        include_str!("../../../kernels/matmul.wgsl").into(),
        Expected::Floats((0..N * N).map(cell).collect()),
    );
    Workload {
        name: "Product in 16×16 tiles, with barriers",
        wgsl,
        native: native::matmul,
        inputs,
        groups: [N / 16; 2],
        expected,
    }
}

pub fn mandelbrot() -> Workload {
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
    Workload {
        name: "Mandelbrot",
        wgsl,
        native: native::mandelbrot,
        inputs: Vec::new(),
        groups: [N / 16; 2],
        expected,
    }
}
