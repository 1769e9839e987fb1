//! ONNX's own node tests. `KERNLET_ONNX_NODES` names their folder: `onnx/backend/test/data/node` in the `onnx` wheel.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use kernlet::graph::Graph;
use kernlet::onnx::{self, Error, Options};
use kernlet::{BackendKind, Device, f16};
use prost::Message;

/// So many of the 1,765 in `onnx` 1.22.0 pass. Every other must be refused.
const PASSING: usize = 1245;

#[derive(Message)]
struct Array {
    #[prost(uint64, repeated, tag = "1")]
    shape: Vec<u64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    /// A few files have their 16-bit integers here.
    #[prost(int32, repeated, tag = "5")]
    integers: Vec<i32>,
    #[prost(bytes = "vec", tag = "9")]
    bytes: Vec<u8>,
}

impl Array {
    /// Those of a case whose names start with `kind`. One that is no tensor is empty.
    fn all(case: &Path, kind: &str) -> Vec<Self> {
        let files =
            (0..).map_while(|n| std::fs::read(case.join(format!("test_data_set_0/{kind}_{n}.pb"))).ok());
        let mut arrays: Vec<_> = files.map(|bytes| Self::decode(&*bytes).unwrap_or_default()).collect();
        for array in arrays.iter_mut().filter(|array| array.data_type == 5) {
            array.bytes.extend(array.integers.iter().flat_map(|&integer| (integer as i16).to_le_bytes()));
        }
        arrays
    }

    /// These bytes, as numbers of its type.
    fn numbers(&self, bytes: &[u8]) -> Vec<f64> {
        fn each<T: bytemuck::Pod>(bytes: &[u8], number: fn(T) -> f64) -> Vec<f64> {
            bytemuck::pod_collect_to_vec(bytes).into_iter().map(number).collect()
        }
        match self.data_type {
            1 => each::<f32>(bytes, f64::from),
            3 => each::<i8>(bytes, f64::from),
            5 => each::<i16>(bytes, f64::from),
            6 => each::<i32>(bytes, f64::from),
            7 => each::<i64>(bytes, |integer| integer as f64),
            10 => each(bytes, f16::to_f64),
            12 => each::<u32>(bytes, f64::from),
            _ => each::<u8>(bytes, f64::from),
        }
    }
}

pub(crate) fn cases() -> Vec<PathBuf> {
    let folder = std::env::var_os("KERNLET_ONNX_NODES").map(|folder| std::fs::read_dir(folder).unwrap());
    let mut cases: Vec<_> = folder.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    cases.sort();
    cases
}

/// The graph with as few of its inputs made constants as will do, and the bytes of the others.
fn import(case: &Path) -> Result<(Graph, Vec<Vec<u8>>), Error> {
    let (path, arrays) = (case.join("model.onnx"), Array::all(case, "input"));
    let inputs = onnx::declared_inputs(std::fs::read(&path).unwrap())?;
    let attempt = |is_constant: &dyn Fn(usize) -> bool| {
        let (mut options, mut given) = (Options::new(), Vec::new());
        for (n, (input, array)) in inputs.iter().zip(&arrays).enumerate() {
            options = options.input_shape(
                &input.name,
                &array.shape.iter().map(|&extent| extent as usize).collect::<Vec<_>>(),
            );
            if is_constant(n) || array.bytes.is_empty() {
                options = options.constant(&input.name, &array.numbers(&array.bytes));
            } else {
                given.push(array.bytes.clone());
            }
        }
        onnx::read(&path, &options).map(|graph| (graph, given))
    };
    let tries: [&dyn Fn(usize) -> bool; 3] = [&|n| n > 0 && arrays[n].data_type == 7, &|n| n > 0, &|_| true];
    tries.into_iter().fold(attempt(&|_| false), |outcome, is_constant| match outcome {
        Err(error) if error.to_string().contains("computed at run time") => attempt(is_constant),
        outcome => outcome,
    })
}

/// The tests' own tolerance, but that a GPU's functions, and sums in any order, may be off by a little near zero.
fn check(device: &Device, case: &Path, graph: &Graph, inputs: &[Vec<u8>]) -> Result<()> {
    let (outputs, _) = crate::run(device, graph, &inputs.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    let expected = Array::all(case, "output");
    ensure!(expected.len() == outputs.len(), "it has {} outputs", outputs.len());
    for (((name, value), bytes), array) in graph.outputs().iter().zip(outputs).zip(expected) {
        ensure!(
            value.shape().iter().map(|&extent| extent as u64).eq(array.shape.clone())
                && bytes.len() == array.bytes.len(),
            "`{name}` is {:?}, not {:?}",
            value.shape(),
            array.shape
        );
        let (relative, absolute) = match array.data_type {
            1 => (1e-3, 1e-6),
            10 => (2e-3, 1e-6),
            // One of its quotients is a half exactly, and a GPU's division may be off by a last bit.
            2 if device.kind() != BackendKind::Soft && case.to_string_lossy().contains("dynamicquantize") => {
                (0.0, 1.0)
            }
            _ => (0.0, 0.0),
        };
        for (n, (found, wanted)) in
            array.numbers(&bytes).into_iter().zip(array.numbers(&array.bytes)).enumerate()
        {
            let is_near = wanted.is_finite() && (found - wanted).abs() <= absolute + relative * wanted.abs();
            ensure!(
                is_near || found == wanted || found.is_nan() && wanted.is_nan(),
                "`{name}`[{n}] is {found}, not {wanted}"
            );
        }
    }
    Ok(())
}

fn each_passes_or_is_refused(backend: BackendKind) {
    let (mut device, mut passed, mut wrong) = (crate::open(backend), 0, Vec::new());
    for case in cases() {
        let name = case.file_name().unwrap().display();
        match import(&case).map(|(graph, inputs)| check(&device, &case, &graph, &inputs)) {
            Ok(Ok(())) => passed += 1,
            Ok(Err(error)) => {
                wrong.push(format!("{name}: {error}"));
                device = crate::open(backend);
            }
            Err(error) => println!("{name} is refused: {error}"),
        }
    }
    println!("{passed} of {} pass on {backend}", cases().len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(passed >= PASSING, "only {passed} pass");
}

#[test]
#[ignore = "needs the onnx wheel"]
fn in_software() {
    each_passes_or_is_refused(BackendKind::Soft);
}

#[test]
#[ignore = "needs the onnx wheel"]
fn on_vulkan() {
    each_passes_or_is_refused(BackendKind::Vulkan);
}

#[test]
#[ignore = "needs the onnx wheel"]
fn on_gles() {
    each_passes_or_is_refused(BackendKind::Gles);
}
