//! What a native body is given: bindings, scratch memory and workgroups.

use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::NonNull;
use core::slice;

use bytemuck::Pod;
use kernlet_core::backend::Step;

use super::Stop;
use crate::engine::{Claim, Fuel, Job, Region, Run};
use crate::fixed::Format;

/// One thread's share of one slice of a dispatch.
///
/// A slot is a binding's position in the package's interface. What cannot be given as asked is a
/// [`Stop::Decline`], so a body asks for all of its bindings first.
pub struct Work<'a> {
    pub(super) job: &'a Job<'a>,
    format: Option<Format>,
    pub(super) scratch: NonNull<[u32]>,
    run: &'a mut Run,
    claim: Claim<'a>,
    fuel: &'a mut Fuel,
    /// `None` until the body asks for a workgroup.
    step: Option<Step>,
}

/// Workgroups that follow one another along x.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Groups {
    /// Their positions along x; never empty.
    pub x: Range<u32>,
    /// Their position along y.
    pub y: u32,
    /// Their position along z.
    pub z: u32,
}

impl<'a> Work<'a> {
    pub(super) fn new(
        job: &'a Job<'a>,
        format: Option<Format>,
        scratch: NonNull<[u32]>,
        run: &'a mut Run,
        claim: Claim<'a>,
        fuel: &'a mut Fuel,
    ) -> Self {
        Self { job, format, scratch, run, claim, fuel, step: None }
    }

    pub(super) fn step(&self) -> Step {
        self.step.unwrap_or(Step::Again)
    }

    pub(super) fn is_untouched(&self) -> bool {
        self.step.is_none()
    }

    /// Takes up to `most` workgroups, which the body must finish; `None` when it is to return.
    #[inline]
    pub fn next_groups(&mut self, most: u32) -> Option<Groups> {
        self.step = Some(Step::Again);
        if self.run.count == 0 {
            let Some(run) = self.claim.next() else {
                self.step = Some(Step::Done);
                return None;
            };
            *self.run = run;
        }
        if *self.fuel <= 0 {
            return None;
        }
        let ([x, y, z], count) = (self.run.first, self.run.count.min(most.max(1)));
        self.run.advance(count);
        *self.fuel -= 1;
        Some(Groups { x: x..x + count, y, z })
    }

    /// Takes one workgroup, which the body must finish; `None` when it is to return.
    #[inline]
    pub fn next_group(&mut self) -> Option<[u32; 3]> {
        self.next_groups(1).map(|Groups { x, y, z }| [x.start, y, z])
    }

    /// Counts about this many machine instructions towards the end of the slice.
    ///
    /// Polling, cancelling and waking other threads all happen between slices, so a body reports its work.
    #[inline]
    pub fn spend(&mut self, instructions: usize) {
        *self.fuel = (*self.fuel).max(0) - fuel_for(instructions);
    }

    /// States the instructions of the whole dispatch, which its workgroups share equally, before the first is taken.
    ///
    /// Threads then start at once if that pays, and each takes few and large runs. It gives what is left of the slice.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    #[inline]
    pub fn announce(&mut self, instructions: u64) -> u64 {
        self.claim.announce(instructions, self.fuel);
        (*self.fuel).max(0) as u64
    }

    /// How many bindings the kernel has.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    pub fn slots(&self) -> usize {
        kernlet_core::backend::LoadedKernel::interface(self.job.kernel).bindings().len()
    }

    /// The workgroups along each axis.
    #[inline]
    pub fn grid(&self) -> [u32; 3] {
        self.job.grid
    }

    /// The device's format, if it computes in fixed point.
    #[inline]
    pub fn format(&self) -> Option<Format> {
        self.format
    }

    /// Whether the slot's tensor holds fixed-point numbers. If not, its `f32` elements are IEEE on every device.
    #[inline]
    pub fn is_fixed(&self, slot: usize) -> bool {
        self.job.fixed_slots.checked_shr(slot as u32).is_some_and(|slots| slots & 1 != 0)
    }

    /// This thread's scratch memory, with unspecified contents. A second call gives none.
    pub fn take_scratch(&mut self) -> &'a mut [u32] {
        let none = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);
        // SAFETY: the seat's words are initialised and this thread's alone, and they are given out once.
        unsafe { core::mem::replace(&mut self.scratch, none).as_mut() }
    }

    /// A copy of the first bytes of a binding that is only read: its parameters.
    pub fn params<T: Pod>(&self, slot: usize) -> Result<T, Stop> {
        let bytes = self.input::<u8>(slot)?.get(..size_of::<T>()).ok_or(Stop::Decline)?;
        bytemuck::try_pod_read_unaligned(bytes).map_err(|_| Stop::Decline)
    }

    /// The elements of a binding that is only read, with the padding to a whole word.
    ///
    /// It declines if the dispatch works in place, so that another binding writes those bytes.
    pub fn input<T: Pod>(&self, slot: usize) -> Result<&'a [T], Stop> {
        let region = self.alone::<false>(slot, false)?;
        // SAFETY: the region outlives the slice of the dispatch, and nothing writes it meanwhile.
        let bytes = unsafe { slice::from_raw_parts(region.base, region.len as usize) };
        let whole = bytes.len() - bytes.len().checked_rem(size_of::<T>()).ok_or(Stop::Decline)?;
        bytemuck::try_cast_slice(bytes.get(..whole).unwrap_or_default()).map_err(|_| Stop::Decline)
    }

    /// The elements of a binding that the kernel writes. It declines if another binding has the same bytes.
    pub fn output<T: Pod>(&self, slot: usize) -> Result<Output<'a, T>, Stop> {
        self.written::<T, false>(slot)
    }

    /// Like [`output`](Self::output), but bindings that are only read may have the [same bytes](Self::is_same).
    #[doc(hidden)]
    pub fn output_in_place<T: Pod>(&self, slot: usize) -> Result<Output<'a, T>, Stop> {
        self.written::<T, true>(slot)
    }

    /// Whether two bindings start and end together.
    #[doc(hidden)]
    pub fn is_same(&self, slot: usize, other: usize) -> bool {
        self.job.bindings.get(slot).zip(self.job.bindings.get(other)).is_some_and(|(a, b)| same(a, b))
    }

    #[inline(always)]
    fn written<T: Pod, const IN_PLACE: bool>(&self, slot: usize) -> Result<Output<'a, T>, Stop> {
        let region = self.alone::<IN_PLACE>(slot, true)?;
        let len = (region.len as usize).checked_div(size_of::<T>()).ok_or(Stop::Decline)?;
        let first = region.base.cast::<T>();
        if first.is_aligned() { Ok(Output { first, len, dispatch: PhantomData }) } else { Err(Stop::Decline) }
    }

    /// The slot's region, if it is `written` or not as stated, and shares no byte with a writer.
    /// `IN_PLACE` lets readers have the very same bytes.
    #[cfg_attr(feature = "std", inline)]
    fn alone<const IN_PLACE: bool>(&self, slot: usize, written: bool) -> Result<Region, Stop> {
        let region = *self.job.bindings.get(slot).ok_or(Stop::Decline)?;
        let mut found = false;
        for (n, (writes, other)) in self.writes().zip(&self.job.bindings).enumerate() {
            if n == slot {
                found = writes == written;
            } else if (writes || written)
                && overlap(&region, other)
                && !(IN_PLACE && !writes && same(&region, other))
            {
                return Err(Stop::Decline);
            }
        }
        if found { Ok(region) } else { Err(Stop::Decline) }
    }

    /// Whether the kernel writes each slot. Firmware reads the interface, so that other kernels pay no flash for it.
    #[inline(always)]
    fn writes(&self) -> impl Iterator<Item = bool> {
        core::cfg_select! {
            feature = "std" => {
                let (count, written) = self.job.slots;
                (0..count).map(move |slot| written >> slot & 1 != 0)
            }
            _ => {
                kernlet_core::backend::LoadedKernel::interface(self.job.kernel).writes()
            }
        }
    }
}

/// A slice is measured in the interpreter's instructions, each of which takes a small core dozens.
#[inline(always)]
pub(super) fn fuel_for(instructions: usize) -> Fuel {
    let steps = if cfg!(target_os = "none") { instructions / 16 } else { instructions };
    steps.min(Fuel::MAX as usize) as Fuel
}

fn same(a: &Region, b: &Region) -> bool {
    (a.base, a.len) == (b.base, b.len)
}

#[cfg_attr(feature = "std", inline)]
fn overlap(a: &Region, b: &Region) -> bool {
    a.base.addr() < b.base.addr() + b.len as usize && b.base.addr() < a.base.addr() + a.len as usize
}

/// A binding that the workgroups of a dispatch write, each a part of its own.
#[derive(Clone, Copy, Debug)]
pub struct Output<'a, T> {
    first: *mut T,
    len: usize,
    dispatch: PhantomData<&'a mut [T]>,
}

impl<'a, T> Output<'a, T> {
    /// All of the elements, for code that works on pointers.
    pub fn as_ptr(&self) -> *mut [T] {
        core::ptr::slice_from_raw_parts_mut(self.first, self.len)
    }

    /// The elements in `range`, cut short where the binding ends.
    ///
    /// # Safety
    ///
    /// While the slice lives, nothing else reaches them, on this thread or another. So no two workgroups may
    /// have the same element, whatever grid and parameters the kernel is dispatched with.
    #[inline]
    pub unsafe fn range(&self, range: Range<usize>) -> &'a mut [T] {
        let end = range.end.min(self.len);
        let start = range.start.min(end);
        // SAFETY: the elements lie in the binding, and the caller has them to itself.
        unsafe { slice::from_raw_parts_mut(self.first.add(start), end - start) }
    }
}
