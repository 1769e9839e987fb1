//! Runs cases, and compares their outputs with the records.

use kernlet::Device;
use kernlet::graph::{Element, Graph, ModelOptions, Target};
use kernlet::ops::int8::Network;
use kernlet::ops::program::Session;
use kernlet::tflite::{Options, import_graph};

use super::record::{Output, recorded};
use super::{Cases, Maker};
use crate::common;

/// The most that floats may differ by, as the norm of the difference over that of the reference.
const FLOAT_TOLERANCE: f64 = 1e-3;
/// The same in Q16.16, where a sum of squares near 0 has few digits.
const FIXED_TOLERANCE: f64 = 3e-3;
/// The same for layers that round their inputs to 8 bits, since a small error can change a level.
const FIXED_DYNAMIC_TOLERANCE: f64 = 3e-2;

/// For each run, the bytes of each input or output.
type Runs = Vec<Vec<Vec<u8>>>;
type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub(crate) fn check_evaluated(cases: &Cases, _name: &str) {
    check(cases, false, evaluate);
}

pub(crate) fn check_compiled(cases: &Cases, backend: &'static str) {
    let target = common::Target::named(backend);
    if target.is_present() {
        let device = target.open();
        check(cases, device.fraction_bits().is_some(), |graph, inputs| run_compiled(&device, graph, inputs));
        assert_eq!(kernlet::vulkan::validation_messages(), 0, "the validation layer objected");
    }
}

/// Runs them as firmware would: prebuilt layers where there are any, and generated kernels for the rest.
pub(crate) fn check_as_models(cases: &Cases, _name: &str) {
    let device = common::Target::named("soft").open();
    check(cases, false, |graph, inputs| {
        let network = Network::load(&device, &graph.model(&ModelOptions::new().reuse_input(true))?)?;
        let run = |inputs: &Vec<Vec<u8>>| {
            let feed =
                || (0..inputs.len()).try_for_each(|n| device.write(network.input_bytes(n)?, &inputs[n]));
            network.feed_and_run(&device.encoder(), feed)?;
            (0..graph.outputs().len()).map(|index| Ok(device.to_vec(network.output_bytes(index)?)?)).collect()
        };
        let outputs = inputs.iter().map(run).collect();
        network.free(&device)?;
        outputs
    });
}

pub(crate) fn evaluate(graph: &Graph, inputs: &Runs) -> Outcome<Runs> {
    let mut evaluator = graph.evaluator();
    inputs.iter().map(|run| Ok(evaluator.run(&run.iter().map(Vec::as_slice).collect::<Vec<_>>())?)).collect()
}

pub(crate) fn run_compiled(device: &Device, graph: &Graph, inputs: &Runs) -> Outcome<Runs> {
    let compiled = graph.compile(&Target::device(device))?;
    let session = Session::load(device, &compiled.program())?;
    let run = |inputs: &Vec<Vec<u8>>| {
        for (index, bytes) in inputs.iter().enumerate() {
            device.write(session.input_bytes(index)?, bytes)?;
        }
        session.run(&device.encoder())?;
        (0..graph.outputs().len()).map(|index| Ok(device.to_vec(session.output_bytes(index)?)?)).collect()
    };
    let outputs = inputs.iter().map(run).collect();
    session.free(device)?;
    outputs
}

fn check(cases: &Cases, is_fixed: bool, run: impl Fn(&Graph, &Runs) -> Outcome<Runs>) {
    let (mut records, filter) = (recorded(cases.family), std::env::var("KERNLET_CASE").unwrap_or_default());
    let mut wrong = Vec::new();
    for (name, case) in &cases.all {
        let record = records.remove(name);
        if name.contains(&filter) {
            let is_dynamic = name.contains("dynamic") || name.contains("int8-weights");
            let fixed =
                is_fixed.then_some(if is_dynamic { FIXED_DYNAMIC_TOLERANCE } else { FIXED_TOLERANCE });
            wrong.extend(check_case(case, record, fixed, &run).err().map(|error| format!("{name}: {error}")));
        }
    }
    wrong.extend(records.keys().map(|name| format!("{name}: it is recorded, but is no case")));
    assert!(wrong.is_empty(), "{} of {} cases fail:\n{}", wrong.len(), cases.all.len(), wrong.join("\n"));
}

fn check_case(
    case: &Maker,
    record: Option<Vec<Output>>,
    fixed: Option<f64>,
    run: impl Fn(&Graph, &Runs) -> Outcome<Runs>,
) -> Outcome<()> {
    let graph = match (import_graph(&case.writer.bytes(), &Options::new()), case.refusal) {
        (Err(error), Some(words)) if error.to_string().contains(words) => return Ok(()),
        (Ok(_), Some(_)) => return Err("it is not refused".into()),
        (imported, _) => imported?.graph,
    };
    let (record, runs) = (record.ok_or("it is not recorded")?, run(&graph, &case.inputs)?);
    assert_eq!(record.len(), graph.outputs().len());
    for (index, (expected, (_, value))) in record.iter().zip(graph.outputs()).enumerate() {
        let declared = case.writer.tensors[case.writer.results()[index] as usize].element;
        let is_pair = matches!(declared, super::COMPLEX64 | super::UINT64);
        let shape = &value.shape()[..value.shape().len() - usize::from(is_pair)];
        if shape != expected.shape {
            return Err(format!("output {index} has the shape {shape:?}, not {:?}", expected.shape).into());
        }
        let got: Vec<u8> = runs.iter().flat_map(|outputs| outputs[index].clone()).collect();
        compare(value.element(), &got, &expected.bytes, case.tolerance, fixed)
            .map_err(|why| format!("output {index}: {why}"))?;
    }
    Ok(())
}

/// `fixed` is the tolerance of floats that were computed in Q16.16.
fn compare(
    element: Element,
    got: &[u8],
    expected: &[u8],
    tolerance: i64,
    fixed: Option<f64>,
) -> Result<(), String> {
    let (mut got, mut expected) = (numbers(element, got), numbers(element, expected));
    if got.len() != expected.len() {
        return Err(format!("it has {} elements over all runs, not {}", got.len(), expected.len()));
    }
    if fixed.is_some() && element.is_float() {
        // It saturates, has no NaN, and holds nothing between 0 and its unit.
        for (got, expected) in got.iter_mut().zip(&mut expected) {
            let held =
                |x: f64| if expected.is_nan() || x.abs() < 1e-6 { 0.0 } else { x.clamp(-32768.0, 32768.0) };
            (*got, *expected) = (held(*got), held(*expected));
        }
    }
    // Infinities and NaNs must be where the reference has them.
    let gap = |(a, b): (&f64, &f64)| match (a - b).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    };
    let gaps: Vec<f64> = got.iter().zip(&expected).map(gap).collect();
    let worst = (0..gaps.len()).rev().max_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).unwrap();
    let squares = |numbers: &mut dyn Iterator<Item = &f64>| numbers.map(|x| x * x).sum::<f64>();
    let is_close = if element.is_float() {
        squares(&mut gaps.iter()).sqrt()
            <= fixed.unwrap_or(FLOAT_TOLERANCE)
                * squares(&mut expected.iter().filter(|x| x.is_finite())).sqrt()
    } else {
        gaps[worst] <= tolerance as f64
    };
    if is_close {
        return Ok(());
    }
    let count = gaps.iter().filter(|&&gap| gap > 0.0).count();
    Err(format!(
        "element {worst} is {}, not {} ({count} of {} differ)",
        got[worst],
        expected[worst],
        gaps.len()
    ))
}

/// The elements that these bytes hold.
pub(crate) fn numbers(element: Element, bytes: &[u8]) -> Vec<f64> {
    let number = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
        match element {
            Element::F32 => f32::from_bits(bits as u32).into(),
            Element::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Element::I8 => (bits as i8).into(),
            Element::I16 => (bits as i16).into(),
            Element::I32 => (bits as i32).into(),
            _ => bits as f64,
        }
    };
    bytes.chunks(element.size()).map(number).collect()
}
