//! An observer sees every invocation's steps, and may pause them, at any batch width.
#![allow(unsafe_code, reason = "an engine's `run` is an unsafe function")]

use std::ops::ControlFlow;
use std::sync::Mutex;

use kernlet_core::backend::Step;
use kernlet_core::bytecode::{Instruction, Memory, Opcode};
use kernlet_soft::engine::{Claim, Fuel, Job, Seat};
use kernlet_soft::fixed::Format;
use kernlet_soft::interpreter::{self, Batch, Observer};

use super::*;

/// Pauses once before every instruction, and notes stores and barriers.
#[derive(Default)]
struct Log {
    paused: bool,
    /// The workgroup, the invocation and the value.
    stores: Vec<[u32; 3]>,
    /// The last word of workgroup memory at each barrier.
    barriers: Vec<u32>,
}

impl Observer for Log {
    fn before(&mut self, _: &Batch<'_>, _: Instruction) -> ControlFlow<()> {
        self.paused = !self.paused;
        if self.paused { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn after(&mut self, batch: &Batch<'_>, instruction: Instruction) {
        let to_binding = || batch.program().access(instruction).unwrap().memory == Memory::Binding(0);
        if instruction.opcode == Opcode::Store && to_binding() {
            let note = |me| [batch.workgroup()[0], me, batch.register(instruction.b, me).unwrap()];
            let (first, waits) = batch.span();
            let active = (first..).zip(waits).filter(|(_, wait)| **wait == 0);
            self.stores.extend(active.map(|(invocation, _)| invocation).map(note));
        }
    }

    fn barrier(&mut self, batch: &Batch<'_>) {
        let me = batch.invocations().start;
        assert_eq!(batch.memory(Memory::Workgroup, 160, me), None);
        self.barriers.push(batch.memory(Memory::Workgroup, 156, me).unwrap());
    }
}

#[derive(Default)]
struct Logged(Mutex<Log>);

impl Engine for Logged {
    fn format(&self) -> Option<Format> {
        None
    }

    unsafe fn run(&self, job: &Job<'_>, seat: &mut Seat, claim: Claim<'_>, fuel: &mut Fuel) -> Result<Step> {
        // SAFETY: the caller's promises are the same.
        unsafe { interpreter::run(Float, &mut *self.0.lock().unwrap(), job, seat, claim, fuel) }
    }
}

#[test]
fn each_active_invocation_is_seen_once() {
    let kernel = compile(&format!(
        "{DATA} var<workgroup> tile: array<u32, 40>;
        @compute @workgroup_size(40) fn main(@builtin(global_invocation_id) id: vec3u) {{
            tile[id.x % 40] = id.x;
            workgroupBarrier();
            if id.x % 19 == 1 {{ data[id.x] = tile[39 - id.x % 40]; }}
        }}"
    ));
    for more in [0, 100, 100_000] {
        let scratch = kernel.form(FormKind::Bytecode).unwrap().scratch + more;
        let device = borrowing(Logged::default(), scratch, Options::new());
        run(&device, &kernel, &[0; 80], [2, 1, 1]).unwrap();
        let log = device.backend().engine().0.lock().unwrap();
        assert_eq!(log.stores, [[0, 1, 38], [0, 20, 19], [0, 39, 0], [1, 18, 61], [1, 37, 42]]);
        assert_eq!(log.barriers, [39, 79]);
    }
}
