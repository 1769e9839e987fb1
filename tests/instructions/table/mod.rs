//! Each instruction against a reference in Rust, many to a kernel, from every source language.

mod case;
mod float;
mod geometry;
mod integer;
mod print;

use std::collections::BTreeSet;

use case::{Case, Kind, NOTABLE, Type};
use kernlet::{BackendKind, Features};
use print::{Batch, Language, Placed, WORKGROUP};
use rspirv::spirv::{GlslStd450Op, Op};

use crate::form::Form;
use crate::run::{Forms, Outcome};

/// Invocations of a table's kernel: every pair of notable values, then random ones.
const ROWS: usize = 6 * WORKGROUP;
/// One unit in the last place of Q16.16.
const UNIT: f64 = 1.0 / 65_536.0;

macro_rules! tables {
    ($($name:ident: $table:path,)*) => {
        const TABLES: &[fn() -> Vec<Case>] = &[$($table),*];
        $(#[test]
        fn $name() {
            check(&$table());
        })*
    };
}

tables! {
    integer_arithmetic_wraps_and_never_traps: integer::arithmetic,
    bit_operations_mask_their_counts: integer::bitwise,
    packed_bytes_keep_their_signs: integer::packed,
    integer_comparisons_take_their_sign_from_the_opcode: integer::logic,
    float_arithmetic_is_accurate: float::arithmetic,
    transcendentals_are_accurate: float::transcendental,
    float_comparisons_are_ordered_or_unordered: float::comparisons,
    conversions_round_and_saturate: float::conversions,
    half_arithmetic_is_accurate: float::halves,
    vector_instructions_follow_their_formulas: geometry::vectors,
    matrices_are_column_major: geometry::matrices,
}

fn check(cases: &[Case]) {
    use Language::*;
    let widens = cases.iter().any(|case| case.componentwise);
    let mut failures = Vec::new();
    for (language, lanes) in [(Wgsl, 1), (Wgsl, 2), (Glsl, 1), (Glsl, 2), (Assembly, 1), (Assembly, 3)] {
        let batch = Batch::new(cases, language, lanes);
        if batch.cases.is_empty() || (lanes > 1 && !widens && language != Glsl) {
            continue;
        }
        let forms = match (language, lanes) {
            (Wgsl, _) => Forms::wgsl(&batch.source()),
            (Glsl, 1) => Forms::of(Form::glsl(&batch.source(), "1.0")),
            (Glsl, _) => Forms::of(Form::glsl(&batch.source(), "1.5").and_then(|form| form.optimised())),
            (Assembly, _) => Forms::of(Form::assembly(&batch.source(), "1.4")),
        };
        let needs = if batch.has_halves() { Features::F16 } else { Features::empty() };
        let input = inputs(&batch);
        let buffers = [input.clone(), vec![0; ROWS * batch.output_words]];
        for outcome in forms.needing(needs).groups(ROWS / WORKGROUP).run(&buffers) {
            let found = batch.cases.iter().filter_map(|placed| compare(placed, &input, &outcome).err());
            failures.extend(found.map(|failure| format!("{}, {lanes} wide: {failure}", outcome.label)));
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}

fn inputs(batch: &Batch) -> Vec<u32> {
    let mut input = vec![0; ROWS * batch.input_words];
    for placed in &batch.cases {
        // Seeded for each case, so that adding one leaves the others' inputs alone.
        let mut random = fastrand::Rng::with_seed(7);
        for (row, words) in input.chunks_mut(batch.input_words).enumerate() {
            for (position, &(ty, offset)) in placed.operands.iter().enumerate() {
                let digit = row / NOTABLE.pow(position as u32 % 2) + position / 2 * row / 7;
                for k in 0..ty.len() {
                    let notable = row < NOTABLE * NOTABLE && (k == 0 || random.bool());
                    words[offset + k] = ty.draw(notable.then_some((digit + k) % NOTABLE), &mut random);
                }
            }
        }
    }
    input
}

/// What a float becomes in Q16.16.
fn in_fixed_point(x: f64) -> f64 {
    f64::from((x / UNIT).round() as i32) * UNIT
}

/// The true result for the operands in one row of the input, and the error allowed in each component.
fn expect(placed: &Placed, words: &[u32], fixed: bool) -> (Vec<Vec<f64>>, Vec<(f64, f64)>) {
    let (case, result) = (placed.case, placed.result.0);
    let operand = |&(ty, offset): &(Type, usize)| {
        let values = words[offset..][..ty.len()].iter().map(|&word| ty.value(word));
        values.map(|x| if fixed && ty.kind == Kind::Float { in_fixed_point(x) } else { x }).collect()
    };
    let operands: Vec<Vec<f64>> = placed.operands.iter().map(operand).collect();
    let lane = |k: usize| operands.iter().map(|values| vec![values[k % values.len()]]).collect();
    let calls =
        if case.componentwise { (0..result.rows).map(lane).collect() } else { vec![operands.clone()] };
    let mut expected = Vec::new();
    for arguments in calls {
        let firsts: Vec<_> = arguments.iter().map(|values| values[0]).collect();
        expected.extend((case.reference)(&arguments).into_iter().map(|truth| match result.kind {
            Kind::Float if fixed => {
                let (truth, (units, power)) = (truth.clamp(-32_768.0, 32_768.0), case.fixed_tolerance);
                (truth, (units * UNIT).max(truth.abs() * 2f64.powi(power)))
            }
            // WGSL leaves open what an overflow or a pole gives.
            Kind::Float if truth.abs() > f32::MAX.into() && firsts.iter().all(|x| x.is_finite()) => {
                (f64::NAN, 0.0)
            }
            Kind::Float | Kind::Half => (truth, (case.float_tolerance)(&firsts, truth)),
            _ => (truth, 0.0),
        }));
    }
    assert_eq!(expected.len(), result.len(), "the reference of `{}`", case.spellings);
    (operands, expected)
}

/// Finds the first wrong result of one case.
fn compare(placed: &Placed, input: &[u32], outcome: &Outcome) -> Result<(), String> {
    let ((ty, offset), output) = (placed.result, &outcome.output);
    let mut specified = 0;
    for (words, results) in input.chunks(input.len() / ROWS).zip(output.chunks(output.len() / ROWS)) {
        let (operands, expected) = expect(placed, words, outcome.kind == BackendKind::Fixed);
        for (k, (truth, tolerance)) in
            expected.into_iter().enumerate().filter(|(_, (truth, _))| !truth.is_nan())
        {
            let got = ty.value(results[offset + k]);
            if !(got == truth || (got - truth).abs() <= tolerance) {
                let spelling = placed.spelling;
                return Err(format!(
                    "`{spelling}` of {operands:?} gives {got} at {k}, not {truth} ± {tolerance:.1e}"
                ));
            }
            specified += 1;
        }
    }
    assert!(specified > ROWS * ty.len() / 3, "`{}` is rarely specified", placed.spelling);
    Ok(())
}

/// The opcodes and extended instructions that the tables spell in SPIR-V.
fn spelled() -> BTreeSet<&'static str> {
    let cases = TABLES.iter().flat_map(|table| table());
    let spellings = cases.filter_map(|case| case.spelling(Language::Assembly as usize));
    spellings.flat_map(|spelling| spelling.split([' ', ';'])).collect()
}

#[test]
fn the_tables_hold_all_75_extended_instructions() {
    use GlslStd450Op::*;
    let illegal = [
        IMix,
        PackDouble2x32,
        UnpackDouble2x32,
        InterpolateAtCentroid,
        InterpolateAtSample,
        InterpolateAtOffset,
    ];
    let legal: Vec<_> =
        (0..1000).filter_map(GlslStd450Op::from_u32).filter(|op| !illegal.contains(op)).collect();
    assert_eq!(legal.len(), 75);
    let spelled = spelled();
    let missing: Vec<_> = legal.iter().filter(|op| !spelled.contains(&*format!("{op:?}"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_tables_hold_every_core_instruction_on_values() {
    let ranges = [
        (Op::VectorExtractDynamic, Op::Transpose),
        (Op::ConvertFToU, Op::BitCount),
        (Op::SDot, Op::SUDotAccSat),
    ];
    let all =
        ranges.into_iter().flat_map(|(first, last)| first as u32..=last as u32).filter_map(Op::from_u32);
    let in_shaders = all.filter(|&op| {
        use rspirv::spirv::Capability::{Addresses, Kernel};
        let needs = rspirv::grammar::INSTRUCTION_TABLE.get(op).capabilities;
        !needs.contains(&Kernel) && !needs.contains(&Addresses)
    });
    let spelled = spelled();
    let missing: Vec<_> = in_shaders.filter(|op| !spelled.contains(&*format!("Op{op:?}"))).collect();
    // These two need narrow integers, so `storage` has them.
    assert_eq!(missing, [Op::UConvert, Op::SConvert]);
}
