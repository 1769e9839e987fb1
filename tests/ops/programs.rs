//! Stored programs: reading them, loading them, and running them.

#[path = "../common/tally.rs"]
mod tally;

use kernlet::ops::program::writer::{Buffer, Parts, with_notes, write};
use kernlet::ops::program::{Program, ProgramError, Session};
use kernlet::package::PackageError;
use kernlet::{Board, Device, DeviceError, ElementType, Setting};

use crate::common::{Target, on_every_backend};
use tally::{reseal, trusted};

on_every_backend!(
    state_lasts_until_a_reset,
    a_program_fits_exactly_its_stated_pool,
    a_failed_load_takes_nothing,
    a_program_may_be_empty,
    a_gpu_takes_only_trusted_programs
);

fn totals(device: &Device, session: &Session<'_>) -> Vec<i32> {
    device.to_vec(session.output(0).unwrap()).unwrap()
}

fn state_lasts_until_a_reset(target: &Target) {
    let (device, stored) = (target.open(), [&[0][..], &tally::bytes(), &[0xff; 3]].concat());
    let session = Session::load(&device, &trusted(&stored[1..])).unwrap();
    let bundle = device.record(|encoder| session.run(encoder)).unwrap();
    for _ in 0..2 {
        device.write(session.input(0).unwrap(), &[1, 2, 3, 4]).unwrap();
        device.write(session.input_bytes(1).unwrap(), bytemuck::cast_slice(&[1f32, -3.0, 8.0])).unwrap();
        session.run(&device.encoder()).unwrap();
        assert_eq!(totals(&device, &session), [101, 96, 109, 84]);
        assert_eq!(device.to_vec(session.output::<f32>(1).unwrap()).unwrap(), [0.5, -1.5, 4.0]);
        device.replay(bundle).unwrap();
        session.run_step(&device.encoder(), 0).unwrap();
        assert_eq!(totals(&device, &session), [103, 88, 127, 52]);
        session.reset(&device.encoder()).unwrap();
        assert_eq!(device.to_vec(session.output_bytes(0).unwrap()).unwrap(), [0; 16]);
    }
    let wrong = DeviceError::WrongElement { given: ElementType::U8, expected: ElementType::I32 };
    assert_eq!(session.input::<u8>(0).err(), Some(wrong));
    let beyond = DeviceError::OutOfBounds { start: 2, end: 3, len: 2 };
    assert_eq!(session.output_bytes(2).err(), Some(beyond));
    assert_eq!(session.run_step(&device.encoder(), 2), Err(beyond));
    session.free(&device).unwrap();
    assert_eq!((device.pool_stats().used, device.live_tensors().count()), (0, 0));
}

fn a_program_fits_exactly_its_stated_pool(target: &Target) {
    let bytes = tally::bytes();
    let program = trusted(&bytes);
    let needed = program.pool_bytes(&target.open()).unwrap();
    let device = target.open_with(|options| {
        options.pool = needed;
        options.capacities.objects = program.kernel_count() + 1;
    });
    let mut kernels = [None; 3];
    let session = Session::load_in(&device, &program, &mut kernels).unwrap();
    device.replay(device.record(|encoder| session.run(encoder)).unwrap()).unwrap();
    assert_eq!((totals(&device, &session), device.pool_stats().used), (vec![100; 4], needed));

    let small = target.open_with(|options| options.pool = needed - 4);
    let refused = Session::load(&small, &program).unwrap_err();
    assert!(matches!(refused, DeviceError::OutOfMemory { asked, .. } if asked == needed), "{refused}");
}

fn a_failed_load_takes_nothing(target: &Target) {
    let (device, bytes) = (target.open_with(|options| options.capacities.objects = 2), tally::bytes());
    let refused = Session::load(&device, &trusted(&bytes)).unwrap_err();
    assert!(matches!(refused, DeviceError::BadSetting { setting: Setting::Objects, value: 2, min: 3, .. }));
    let refused = Session::load_in(&device, &trusted(&bytes), &mut [None; 2]).unwrap_err();
    assert_eq!(refused.to_string(), "the length of the table of kernels is 2, but must be 3");
    assert_eq!((device.pool_stats().used, device.live_tensors().count()), (0, 0));

    let mut parts = tally::parts();
    parts.kernels.pop().and(parts.steps.pop());
    Session::load(&device, &trusted(&write(&parts).unwrap())).unwrap();
}

fn a_program_may_be_empty(target: &Target) {
    let device = target.open();
    let parts = Parts { kernels: vec![], constants: vec![], resets: vec![], steps: vec![], ..tally::parts() };
    let nothing = Parts { inputs: vec![], outputs: vec![], arena_bytes: 0, ..parts.clone() };
    for bytes in [parts, nothing].map(|parts| write(&parts).unwrap()) {
        let session = Session::load(&device, &Program::parse(&bytes).unwrap()).unwrap();
        session.run(&device.encoder()).and(session.reset(&device.encoder())).unwrap();
        device.submit().wait().and(session.free(&device)).unwrap();
    }
}

fn a_gpu_takes_only_trusted_programs(target: &Target) {
    let (device, bytes) = (target.open(), tally::bytes());
    let loaded = Session::load(&device, &Program::parse(&bytes).unwrap());
    assert_eq!(loaded.err(), target.is_gpu().then_some(DeviceError::Package(PackageError::Untrusted)));
}

#[test]
fn a_program_describes_itself() {
    let bytes = tally::bytes();
    let program = Program::parse(&bytes).unwrap();
    let x = program.inputs().next().unwrap();
    assert_eq!((x.name(), x.element(), x.shape(), x.elements()), ("x", ElementType::I32, &[2, 2][..], 4));
    assert_eq!((x.quantisation().scale, x.quantisation().zero_point), (0.5, -3));
    assert_eq!(program.outputs().map(|port| port.name()).collect::<Vec<_>>(), ["totals", "half"]);
    let steps: Vec<_> = program.steps().map(|step| (step.name(), step.macs(), step.shape().len())).collect();
    assert_eq!(steps, [("add", (1 << 33) + 4, 2), ("halve", (1 << 34) + 4, 2)]);
    assert_eq!((program.arena_bytes(), program.constant_bytes()), (524, 64));
    assert_eq!((program.kernel_count(), program.command_slots()), (3, 7));
    let noted = with_notes(&program, "{}").unwrap();
    assert_eq!((program.notes(), Program::parse(&noted).unwrap().notes()), ("", "{}"));
}

#[test]
fn software_uses_static_constants_in_place_if_they_are_aligned() {
    let (device, bytes) = (Target::named("soft").open(), tally::bytes());
    for (offset, pool) in [(0, 524), (1, 524 + 64)] {
        let flash: &mut [u8] = bytemuck::cast_slice_mut(vec![0u32; bytes.len() / 4 + 1].leak());
        flash[offset..][..bytes.len()].copy_from_slice(&bytes);
        let program = Program::from_static(&flash[offset..]).unwrap();
        assert_eq!(program.pool_bytes(&device), Ok(pool));
        let device = Target::named("soft").open_with(|options| options.pool = pool);
        let session = Session::load(&device, &program).unwrap();
        device.write(session.input(0).unwrap(), &[1; 4]).and(session.run(&device.encoder())).unwrap();
        assert_eq!(totals(&device, &session), tally::WEIGHTS.map(|weight| 100 + weight));
    }
}

#[test]
fn a_program_for_a_smaller_alignment_is_refused_when_it_is_loaded() {
    let mut parts = tally::parts();
    parts.steps[1].buffers[0] = Buffer::Arena(4..16);
    assert_eq!(write(&parts), Err(DeviceError::Unaligned { value: 4, alignment: 256 }));
    let bytes = write(&Parts { alignment: 4, ..parts }).unwrap();
    let device = Target::named("soft").open_with(|options| options.board = Some(Board::PORTABLE));
    let refused = Session::load(&device, &trusted(&bytes)).unwrap_err();
    assert_eq!(refused, DeviceError::Unaligned { value: 4, alignment: 256 });
}

#[test]
fn damage_is_refused_by_name() {
    let good = tally::bytes();
    for at in (0..good.len()).step_by(37) {
        assert!(Program::parse(&good[..at]).is_err());
        let mut bytes = good.clone();
        bytes[at] ^= 0x10;
        assert!(Program::parse(&bytes).is_err());
    }
    let forged = |at: usize, word: u32| {
        let mut bytes = good.clone();
        bytes[at..][..4].copy_from_slice(&word.to_le_bytes());
        reseal(&mut bytes);
        Program::parse(&bytes).map(|program| program.outputs().len())
    };
    let (outputs_tag, arena_bytes) = (20 + 2 * 16, 20 + 11 * 16);
    assert_eq!(forged(12, 2), Err(ProgramError::Version(2)));
    assert_eq!(forged(outputs_tag, 1 << 17), Ok(0), "a section with an optional tag is skipped");
    assert_eq!(forged(outputs_tag, 10), Err(ProgramError::Unknown { what: "the section tag", code: 10 }));
    assert_eq!(forged(outputs_tag, 2), Err(ProgramError::Malformed { what: "section", index: 2 }));
    assert_eq!(forged(arena_bytes, 520), Err(ProgramError::Malformed { what: "output", index: 1 }));
}
