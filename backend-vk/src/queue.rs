//! The ring of submissions: recorded, in flight behind a binary fence, finished, and used again.
//!
//! Timeline semaphores would be simpler, but Mali's driver leaks on each use of one.
//!
//! A wait on a lost device may succeed. So each submission ends by writing a stamp, and work without its stamp is not
//! done.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use ash::vk;
use kernlet_core::backend::{Command, Fault, LoadedKernel, LoopReport, Piece, Step, Ticket, Witness};
use kernlet_core::{Error, Result, Usage};

use crate::Vulkan;
use crate::backend::Resources;
use crate::context::Owned;
use crate::encoder::{Encoder, Watch, has_verdict};
use crate::error::Named;
use crate::indirect::{Verdict, judge};
use crate::memory::{Buffer, Purpose};
use crate::recording::{Recording, Room};
use crate::script::Call;

/// What one submission can hold. Longer work is split over several.
const SIZE: Room = Room {
    calls: 4096,
    sets: 512,
    storage: 2048,
    uniforms: 512,
    notes: 64 << 10,
    witnesses: Witness::PER_SUBMISSION,
};
/// From one witness to the next. No device's storage alignment is greater.
const WITNESS_STRIDE: usize = 256;
/// The calls of a whole submission, with those that see to its verdict and its stamp.
const CALLS: usize = SIZE.calls + 9;
/// Places in the reply. A wait on a lost device may succeed, so the GPU signs for work that it has done.
const STAMP: usize = 0;
const VERDICT: usize = 4;
const SIGNED: u32 = u32::from_le_bytes(*b"done");
/// How long a drop waits for the GPU.
const SHUT_DOWN: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_micros(100);

struct Slot {
    recording: Recording,
    /// What the command buffer holds, and the count of destroyed objects for which that is still valid.
    script: Vec<Call>,
    epoch: u64,
    /// Its fence and stamp are cleared.
    ready: bool,
    first: Ticket,
    first_verdict: Option<Ticket>,
    /// Room for its witnesses, under a watchdog, and how many have yet to be judged.
    witnesses: Option<Buffer>,
    unjudged: usize,
}

struct Ring {
    slots: Vec<Slot>,
    oldest: usize,
    in_flight: usize,
    /// What has been encoded for the slot after those in flight, if anything has.
    open: Option<Room>,
    encoder: Encoder,
    /// What `flush` was last told. Anybody may call that, so it says nothing of what has finished.
    flushed: Ticket,
    /// The faults that the device has yet to take.
    fault: Option<Fault>,
}

pub(crate) struct Queue {
    raw: vk::Queue,
    ring: Mutex<Ring>,
    /// A wait reads one, and only a reset writes it. A fence is reset only after it has signalled, which
    /// ends every wait on it, so nobody is kept waiting by these locks.
    fences: Vec<RwLock<Owned<vk::Fence>>>,
    spin: Duration,
}

impl Queue {
    pub(crate) fn new(
        resources: &Resources,
        in_flight: usize,
        spin: Duration,
        is_watched: bool,
    ) -> Result<Self> {
        let context = &resources.context;
        let (mut slots, mut fences) = (Vec::new(), Vec::new());
        for _ in 0..in_flight {
            let recording = Recording::new(context, &SIZE, vk::CommandBufferLevel::PRIMARY)?;
            let script = Vec::with_capacity(CALLS);
            let witnesses = is_watched
                .then(|| Buffer::new(context, SIZE.witnesses * WITNESS_STRIDE, Purpose::Notes, false))
                .transpose()?;
            slots.push(Slot {
                recording,
                script,
                epoch: 0,
                ready: false,
                first: 0,
                first_verdict: None,
                witnesses,
                unjudged: 0,
            });
            // SAFETY: the device is alive.
            fences.push(RwLock::new(
                context.own(
                    unsafe { context.device.create_fence(&Default::default(), None) },
                    "vkCreateFence",
                )?,
            ));
        }
        let ring = Ring {
            slots,
            oldest: 0,
            in_flight: 0,
            open: None,
            encoder: Encoder::new(CALLS),
            flushed: 0,
            fault: None,
        };
        Ok(Self {
            // SAFETY: the device was made with this queue.
            raw: unsafe { context.device.get_device_queue(context.family, 0) },
            ring: Mutex::new(ring),
            fences,
            spin,
        })
    }

    /// # Safety
    ///
    /// The command is valid, and what it uses outlives its work. Only a watched kernel is given a `piece`, of its grid.
    pub(crate) unsafe fn execute(
        &self,
        resources: &Resources,
        command: &Command<'_, Vulkan>,
        piece: Option<Piece>,
        ticket: Ticket,
    ) -> Result<Step, Fault> {
        let ring = &mut *self.ring();
        let grown = |room: Room| room.and(command, resources.uniform_alignment);
        if ring.open.is_some_and(|room| !grown(room).fits(&SIZE)) {
            self.submit(resources, ring)?;
        }
        if ring.in_flight == ring.slots.len() {
            return Ok(Step::Again);
        }
        let index = ring.next();
        if ring.open.is_none() {
            self.prepare(resources, ring).map_err(|error| Fault { from: ticket, error })?;
            let slot = &mut ring.slots[index];
            (slot.ready, slot.first, slot.first_verdict, slot.unjudged) = (false, ticket, None, 0);
            ring.encoder.restart();
            if ring.in_flight == 0 {
                // The fences made all earlier writes available, and submitting makes them visible.
                ring.encoder.hazards.clear();
            }
        }
        ring.open = Some(grown(ring.open.unwrap_or_default()));
        if has_verdict(command) && ring.slots[index].first_verdict.is_none() {
            ring.slots[index].first_verdict = Some(ticket);
            ring.encoder.clear_verdict(resources);
        }
        let (slot, encoder) = (&mut ring.slots[index], &mut ring.encoder);
        // SAFETY: the caller's promise, and the room was counted above.
        let encoded = unsafe {
            slot.watch(command, piece, ticket).and_then(|watch| {
                encoder.encode(resources, &slot.recording.notes, command, watch).map(|()| watch)
            })
        };
        let encoded = encoded.map(|watch| slot.unjudged += usize::from(watch.is_some()));
        encoded.map(|()| Step::Done).map_err(|error| Fault { from: ticket, error })
    }

    pub(crate) fn flush(&self, resources: &Resources, through: Ticket) -> Result<(), Fault> {
        let ring = &mut *self.ring();
        ring.flushed = through;
        let result = if ring.open.is_some() { self.submit(resources, ring) } else { Ok(()) };
        result.map_err(|fault| fault.keep_in(&mut ring.fault))
    }

    /// Starts the open submission, if there is one.
    pub(crate) fn submit_open(&self, resources: &Resources) -> Result<(), Fault> {
        let ring = &mut *self.ring();
        if ring.open.is_some() { self.submit(resources, ring) } else { Ok(()) }
    }

    fn submit(&self, resources: &Resources, ring: &mut Ring) -> Result<(), Fault> {
        let (device, index) = (&resources.context.device, ring.next());
        ring.open = None;
        let (slot, encoder) = (&mut ring.slots[index], &mut ring.encoder);
        let (from, commands, notes) = (slot.first, [slot.recording.commands], slot.recording.notes.raw());
        if slot.first_verdict.is_some() {
            encoder.collect_verdict(resources, (notes, VERDICT));
        }
        encoder.sign(
            (notes, STAMP),
            SIGNED,
            if slot.unjudged > 0 { Usage::STORAGE_WRITE } else { Usage::empty() },
        );
        let fence = self.fences[index].read().unwrap_or_else(PoisonError::into_inner).raw;
        let submits = [vk::SubmitInfo::default().command_buffers(&commands)];
        let submitted =
            slot.hold(&mut encoder.script, resources.context.destroyed.load(SeqCst)).and_then(|()| {
                // SAFETY: the ring's lock keeps other threads off the queue, and `prepare` reset the fence.
                unsafe { device.queue_submit(self.raw, &submits, fence) }.call("vkQueueSubmit")
            });
        if let Err(error) = submitted {
            resources.context.note(error);
            // The barriers that were dropped with it no longer order anything.
            ring.encoder.hazards.clear();
            ring.encoder.hazards.before_uses([(None, Usage::all())].into_iter());
            return Err(Fault { from, error });
        }
        ring.in_flight += 1;
        if ring.in_flight < ring.slots.len() {
            // This hides behind the GPU's work. If it fails, the next command tries again and reports it.
            _ = self.prepare(resources, ring);
        }
        Ok(())
    }

    /// Clears the fence and stamp of the next slot, which is not in flight.
    fn prepare(&self, resources: &Resources, ring: &mut Ring) -> Result<()> {
        let index = ring.next();
        let slot = &mut ring.slots[index];
        if !slot.ready {
            let fence = self.fences[index].write().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the slot's work has finished, and nobody waits on its fence.
            unsafe {
                resources.context.device.reset_fences(&[fence.raw]).call("vkResetFences")?;
                slot.recording.notes.write(STAMP, &[0; 4])?;
            }
            slot.ready = true;
        }
        Ok(())
    }

    pub(crate) fn poll(&self, resources: &Resources) -> Result<Ticket, Fault> {
        let ring = &mut *self.ring();
        self.retire(resources, ring)
            .inspect_err(|fault| resources.context.note(fault.error))
            .map_err(|fault| fault.keep_in(&mut ring.fault))?;
        Ok(ring.completed())
    }

    pub(crate) fn take_fault(&self) -> Option<Fault> {
        self.ring().fault.take()
    }

    /// Takes the submissions that have finished out of flight, as far as the first with a fault to report.
    fn retire(&self, resources: &Resources, ring: &mut Ring) -> Result<(), Fault> {
        while ring.in_flight > 0 {
            let slot = &mut ring.slots[ring.oldest];
            // Nothing says whether the work is still running after any failure here, so the device is lost.
            let lost = Fault { from: slot.first, error: Error::DeviceLost };
            let fence = self.fences[ring.oldest].read().unwrap_or_else(PoisonError::into_inner).raw;
            // SAFETY: the fence is this device's, and the ring's lock keeps it from being reset.
            if !unsafe { resources.context.device.get_fence_status(fence) }.map_err(|_| lost)? {
                break;
            }
            let (mut stamp, mut verdict, mut refused) = (0u32, Verdict::default(), None);
            // SAFETY: the reply is at the start of the notes, and the work that writes it has finished.
            unsafe { slot.recording.notes.read(STAMP, bytemuck::bytes_of_mut(&mut stamp)) }
                .map_err(|_| lost)?;
            if stamp != SIGNED {
                return Err(lost);
            }
            if let Some(from) = slot.first_verdict.take() {
                // SAFETY: as above.
                unsafe { slot.recording.notes.read(VERDICT, bytemuck::bytes_of_mut(&mut verdict)) }
                    .map_err(|_| lost)?;
                let mut report = LoopReport::default();
                // SAFETY: as above.
                unsafe {
                    slot.recording
                        .notes
                        .read(VERDICT + size_of::<Verdict>(), bytemuck::bytes_of_mut(&mut report.0))
                }
                .map_err(|_| lost)?;
                refused = judge(verdict).and(report.judge()).err().map(|error| Fault { from, error });
            }
            // SAFETY: as above.
            let killed = unsafe { slot.judge_witnesses() }.map_err(|_| lost)?;
            // A grid that the guard refused has not run either, so its own error comes first.
            if let Some(fault) = refused.into_iter().chain(killed).min_by_key(|fault| fault.from) {
                return Err(fault);
            }
            ring.oldest = (ring.oldest + 1) % ring.slots.len();
            ring.in_flight -= 1;
        }
        Ok(())
    }

    /// Waits for the oldest submission. Any failure is left for `poll` to report.
    pub(crate) fn wait(&self, resources: &Resources, goal: Ticket, timeout: Duration) {
        let ring = self.ring();
        if ring.in_flight == 0 || ring.completed() >= goal {
            return;
        }
        let fence = self.fences[ring.oldest].read().unwrap_or_else(PoisonError::into_inner);
        drop(ring);
        let (device, start) = (&resources.context.device, Instant::now());
        while start.elapsed() < self.spin.min(timeout) {
            // SAFETY: the fence is this device's, and its lock keeps it from being reset.
            if unsafe { device.get_fence_status(fence.raw) } != Ok(false) {
                return;
            }
            std::hint::spin_loop();
        }
        // SAFETY: as above.
        _ = unsafe {
            device.wait_for_fences(&[fence.raw], true, timeout.saturating_sub(self.spin).as_nanos() as u64)
        };
    }

    /// Whether every submission finishes within `timeout`. Any failure is left for `poll` to report.
    pub(crate) fn drain(&self, resources: &Resources, timeout: Duration) -> bool {
        let ring = self.ring();
        let Some(earlier) = ring.in_flight.checked_sub(1) else { return true };
        let newest = &self.fences[(ring.oldest + earlier) % ring.slots.len()];
        let fence = newest.read().unwrap_or_else(PoisonError::into_inner);
        drop(ring);
        // SAFETY: the fence is this device's, and its lock keeps it from being reset.
        unsafe { resources.context.device.wait_for_fences(&[fence.raw], true, timeout.as_nanos() as u64) }
            .is_ok()
    }

    /// Waits a bounded time for the GPU, and leaks everything if it has not finished by then.
    pub(crate) fn shut_down(&self, resources: &Resources) {
        let ring = &mut *self.ring();
        let raw = |nth: usize| {
            self.fences[(ring.oldest + nth) % ring.slots.len()]
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .raw
        };
        let fences: Vec<_> = (0..ring.in_flight).map(raw).collect();
        if fences.is_empty() || resources.context.is_hung() {
            return;
        }
        let start = Instant::now();
        while let Some(left) = SHUT_DOWN.checked_sub(start.elapsed()) {
            // SAFETY: the fences are this device's, and the ring's lock keeps them from being reset.
            match unsafe { resources.context.device.wait_for_fences(&fences, true, left.as_nanos() as u64) } {
                // The children of a lost device must still be destroyed.
                Ok(()) | Err(vk::Result::ERROR_DEVICE_LOST) => return ring.in_flight = 0,
                Err(vk::Result::TIMEOUT) => break,
                // The wait itself found no memory, which may pass.
                Err(_) => std::thread::sleep(RETRY),
            }
        }
        resources.context.leak_everything();
    }

    fn ring(&self) -> MutexGuard<'_, Ring> {
        self.ring.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ring {
    /// The last flushed ticket that comes before all unfinished work.
    fn completed(&self) -> Ticket {
        let unfinished = self.in_flight > 0 || self.open.is_some();
        if unfinished {
            self.flushed.min(self.slots[self.oldest].first.saturating_sub(1))
        } else {
            self.flushed
        }
    }

    /// The slot after those in flight.
    fn next(&self) -> usize {
        (self.oldest + self.in_flight) % self.slots.len()
    }
}

impl Slot {
    /// Writes the next witness, if the command is the dispatch of a watched kernel.
    ///
    /// # Safety
    ///
    /// The slot is open, and has room for the command.
    unsafe fn watch(
        &self,
        command: &Command<'_, Vulkan>,
        piece: Option<Piece>,
        ticket: Ticket,
    ) -> Result<Option<Watch>> {
        let (Command::Dispatch { kernel, .. }, Some(buffer)) = (command, &self.witnesses) else {
            return Ok(None);
        };
        if kernel.watched().is_none() {
            return Ok(None);
        }
        let (interface, offset) = (kernel.interface(), self.unjudged * WITNESS_STRIDE);
        let witness = Witness::new(interface.name(), interface.workgroup_size(), piece, ticket);
        // SAFETY: the caller's promise.
        unsafe { buffer.write(offset, bytemuck::bytes_of(&witness)) }?;
        Ok(Some(Watch { piece, witness: (buffer.raw(), offset) }))
    }

    /// The first dispatch that did not run to its end. It is reported once.
    ///
    /// # Safety
    ///
    /// The slot's work has finished.
    unsafe fn judge_witnesses(&mut self) -> Result<Option<Fault>> {
        let Some(buffer) = &self.witnesses else { return Ok(None) };
        // SAFETY: the caller's promise, and each of these was written.
        Witness::first_fault(std::mem::take(&mut self.unjudged), |n, to| unsafe {
            buffer.read(n * WITNESS_STRIDE, to)
        })
    }

    /// Makes the command buffer hold `script`, which it often does already. The slot is not in flight.
    fn hold(&mut self, script: &mut Vec<Call>, epoch: u64) -> Result<()> {
        if self.epoch != epoch || self.script != *script {
            self.script.clear();
            // SAFETY: the slot is idle, and `execute` took only valid commands, as many as fit.
            unsafe { self.recording.record(script, vk::CommandBufferUsageFlags::empty()) }?;
            self.epoch = epoch;
            std::mem::swap(&mut self.script, script);
        }
        Ok(())
    }
}
