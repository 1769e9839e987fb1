//! A forged program, whose checksum is right, is refused or stays inside its tensors.
//!
//! The packages in a program have checksums of their own, so forging those is left to `packages`.

use fastrand::Rng;
use kernlet::ops::program::{Program, Session};
use kernlet::{BackendKind, Board, Device, DeviceError, Options};

use crate::driver::{change_field, damage, fuzz};
use crate::exercise::{assert_inert, small_tables};
use crate::tally;

const GUARD: [u32; 64] = [0x5afe_5afe; 64];

#[test]
fn a_forged_program_is_refused_or_stays_inside_its_tensors() {
    let original = tally::bytes();
    // The header, the table of sections and the records all come before the data, which is the eighth section.
    let records = u32::from_le_bytes(original[20 + 7 * 16 + 4..][..4].try_into().unwrap()) as usize;
    fuzz("programs", 1500, |rng| {
        let mut bytes = original.clone();
        for _ in 0..=rng.usize(..6) >> rng.u32(..3) {
            let word = 4 * rng.usize(2..records / 4);
            match rng.u8(..8) {
                0 => damage(rng, &mut bytes[8..]),
                // The steps' parameters, which hold offsets into the arena, lie near the end.
                1 => damage(rng, &mut bytes[original.len() - 200..]),
                2 => damage(rng, &mut bytes[8..records]),
                _ => change_field(rng, &mut bytes, word, 4),
            }
        }
        let stated = u32::from_le_bytes(bytes[8..12].try_into().unwrap()) as usize;
        tally::reseal(&mut bytes[..stated.clamp(20, original.len())]);
        let Ok(program) = Program::parse(&bytes) else { return false };
        assert_inert(&format!("{program:?} {:?}", program.steps().collect::<Vec<_>>()));
        _ = (program.command_slots(), program.notes());
        program.steps().flat_map(|step| step.operands()).flatten().for_each(drop);
        exercise(rng, &program).inspect_err(|error| assert_inert(&error.to_string())).is_ok()
    });
}

#[test]
fn a_forged_recipe_is_declined_or_stays_inside_its_tensors() {
    let original = include_bytes!("../compatibility/format-1/native.knp");
    let word = |at: usize| u32::from_le_bytes(original[at..][..4].try_into().unwrap()) as usize;
    // The constants are the ninth section, and the recipes end them.
    let (start, len) = (word(20 + 8 * 16 + 4), word(20 + 8 * 16 + 8));
    fuzz("recipes", 1500, |rng| {
        let mut bytes = original.to_vec();
        for _ in 0..=rng.usize(..3) {
            let at = start + 4 * rng.usize(len / 8..len / 4);
            change_field(rng, &mut bytes, at, 4);
        }
        tally::reseal(&mut bytes);
        let outcome = exercise(rng, &Program::parse(&bytes).unwrap());
        assert!(matches!(outcome, Ok(()) | Err(DeviceError::Unavailable(_))), "{outcome:?}");
        outcome.is_ok()
    });
}

/// Runs a program between two guard tensors. Whatever comes of that, it gives back all that it took.
fn exercise(rng: &mut Rng, program: &Program<'_>) -> Result<(), DeviceError> {
    let mut options = Options::default();
    options.backend = Some(if rng.bool() { BackendKind::Soft } else { BackendKind::Fixed });
    (options.pool, options.max_steps, options.threads) = (64 << 10, Some(1500), Some(1));
    options.capacities = small_tables();
    // A forged grid of billions of workgroups is valid, and takes long. This board refuses it.
    let mut board = Board::PORTABLE;
    (board.limits.workgroups, board.limits.storage_alignment) = ([8; 3], 4 << rng.u32(..7));
    options.board = Some(board);
    let device = kernlet::open_with(&options).unwrap();

    let below = device.tensor_from(&GUARD).unwrap();
    let used = device.pool_stats().used;
    let session = Session::load(&device, program);
    let above = device.tensor_from(&GUARD);
    let result = session.and_then(|session| {
        let result = run(&device, &session);
        session.free(&device).unwrap();
        result
    });
    _ = device.finish();
    assert_eq!(device.to_vec(below).unwrap(), GUARD);
    if let Ok(above) = above {
        assert_eq!(device.to_vec(above).unwrap(), GUARD);
        device.free(above).unwrap();
    }
    assert_eq!(device.pool_stats().used, used);
    result
}

fn run(device: &Device, session: &Session<'_>) -> Result<(), DeviceError> {
    for n in 0..session.program().inputs().len() {
        _ = session.input::<i32>(n);
        let input = session.input_bytes(n)?;
        device.write(input, &vec![0xff; input.len()])?;
    }
    session.run(&device.encoder())?;
    for n in 0..session.program().outputs().len() {
        device.to_vec(session.output_bytes(n)?)?;
    }
    session.reset(&device.encoder())
}
