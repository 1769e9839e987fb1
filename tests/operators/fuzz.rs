//! A damaged model is refused or becomes a graph, and nothing panics. Every family's cases are the models.

use fastrand::Rng;
use kernlet::graph::Target;
use kernlet::tflite::{Options, import_graph};
use schema::Field;

use crate::driver::{changed, damage, fuzz, pick};
use crate::rig::*;

const SCALES: [f32; 10] = [0.0, -1.0, 1e-45, f32::MIN_POSITIVE, 1e-20, 1e-9, 1.0, 1e9, f32::MAX, f32::NAN];

#[test]
fn a_damaged_model_is_refused_or_imported() {
    let families: Vec<_> =
        crate::FAMILIES.iter().map(|cases| cases().writers()).filter(|all| !all.is_empty()).collect();
    let described =
        crate::importing::described(schema::metadata::AssociatedFileType::TENSOR_AXIS_LABELS, 1.0);
    let target = Target::device(&crate::common::Target::named("soft").open());
    fuzz("graphs", 4000, |rng| {
        let family = &families[rng.usize(..families.len())];
        let (mut writer, changes) = (pick(rng, family), 1 + (rng.usize(..6) >> rng.u32(..3)));
        let bytes = if rng.u8(..4) == 0 {
            let mut bytes = if rng.u8(..8) == 0 { described.clone() } else { writer.bytes() };
            (0..changes).for_each(|_| damage(rng, &mut bytes));
            bytes.truncate(if rng.u8(..16) == 0 { rng.usize(..bytes.len()) } else { bytes.len() });
            bytes
        } else {
            (0..changes).for_each(|_| _ = mutate(rng, &mut writer));
            writer.bytes()
        };
        let imported = import_graph(&bytes, &Options::new());
        match &imported {
            Err(error) => assert!(!error.to_string().contains(char::is_control), "not inert: {error:?}"),
            // Compiling takes far longer, and may refuse what is too large.
            Ok(imported) if rng.u8(..16) == 0 => drop(imported.graph.compile(&target)),
            Ok(_) => {}
        }
        imported.is_ok()
    });
}

/// Changes one thing, and leaves the file well formed.
fn mutate(rng: &mut Rng, writer: &mut Writer) -> Option<()> {
    if !writer.subgraphs.is_empty() && rng.bool() {
        let subgraph = rng.choice(&mut writer.subgraphs)?;
        return mutate(rng, subgraph);
    }
    let other = rng.i32(-1..writer.tensors.len() as i32);
    let (tensor, operator) = (rng.choice(&mut writer.tensors)?, rng.choice(&mut writer.operators)?);
    match rng.u8(..28) {
        0..4 => {
            let extent = rng.choice(&mut tensor.shape)?;
            *extent = changed(rng, *extent as u32) as usize;
        }
        4 => tensor.shape.insert(rng.usize(..=tensor.shape.len()), rng.usize(..2)),
        5 => tensor.shape.truncate(rng.usize(..=tensor.shape.len())),
        6 => rng.shuffle(&mut tensor.shape),
        7 => *rng.choice(&mut tensor.scales)? = pick(rng, &SCALES),
        8 | 9 => *rng.choice(&mut tensor.scales)? *= 2f32.powi(rng.i32(-40..40)),
        10 => (tensor.scales, tensor.axis) = (vec![0.01; rng.usize(..4)], rng.i32(-1..5)),
        11 => {
            tensor.zero_point =
                pick(rng, &[-32768, -128, 0, 127, 255, 32767, i32::MIN.into(), i32::MAX.into(), i64::MIN])
        }
        12 => tensor.element = pick(rng, schema::TensorType::NAMES).1,
        13..16 => damage(rng, &mut tensor.data),
        16 => (tensor.data, tensor.shape) = (Vec::new(), vec![0]),
        17 => mutate_table(rng, &mut tensor.more)?,
        18..22 => mutate_table(rng, &mut operator.more)?,
        22 => operator.code = (pick(rng, schema::BuiltinOperator::NAMES).1, schema::BuiltinOptions::NONE),
        23 => *rng.choice(&mut operator.inputs)? = other,
        24 => *rng.choice(&mut operator.outputs)? = other,
        25 => _ = if rng.bool() { operator.inputs.pop() } else { operator.outputs.pop() },
        26 => writer.inputs.push(other),
        _ => writer.outputs.push(other),
    }
    Some(())
}

fn mutate_table(rng: &mut Rng, table: &mut Table) -> Option<()> {
    match &mut rng.choice(&mut table.fields)?.1 {
        Field::Word(word) => *word = changed(rng, *word as u32) as i32,
        Field::Float(float) => *float = pick(rng, &SCALES),
        Field::Vector { bytes, .. } => damage(rng, bytes),
        Field::Table(table) => mutate_table(rng, table)?,
        Field::Tables(tables) => {
            let table = rng.choice(tables)?;
            mutate_table(rng, table)?;
        }
    }
    Some(())
}

#[test]
fn a_small_file_cannot_ask_for_much_time_or_memory() {
    let refusal = |m: &Maker| import_graph(&m.writer.bytes(), &Options::new()).unwrap_err().to_string();
    // Each call makes two more.
    let mut m = Maker::new("");
    let taken = m.input(tensor(BOOL, &[]));
    m.op_with_results(IF, &[taken, taken], table!(IfOptions {}), Vec::new());
    m.op_with_results(IF, &[taken, taken], table!(IfOptions {}), Vec::new());
    assert!(refusal(&m).contains("more than 16384 operators"), "{}", refusal(&m));

    let mut m = Maker::new("");
    m.writer.outputs = vec![m.variable(tensor(FLOAT32, &[1 << 27]))];
    assert!(refusal(&m).contains("at most 256 MiB more than twice its file"), "{}", refusal(&m));
}
