//! Runs a dispatch again with each other size of subgroup, and compares what it writes.

#![allow(unsafe_code, reason = "reads and restores the bindings of a dispatch")]

use std::string::{String, ToString};
use std::vec::Vec;

use kernlet_core::backend::{LoadedKernel, Step};
use kernlet_core::{ElementType, Error, f16};

use super::backend::interpret;
use crate::engine::{Cursor, Fuel, Job, SUBGROUP_SIZES, Seat};
use crate::fixed::Format;
use crate::interpreter::Unobserved;

/// How far sums that are taken in another order may differ, as a share of a binding's largest value.
const SINGLE_ROUNDING: f32 = 1e-4;
const HALF_ROUNDING: f32 = 1e-2;

/// How a dispatch goes with another size of subgroup.
#[derive(Debug)]
pub struct Difference {
    /// That size.
    pub size: u32,
    /// The slot and the offset of the first element that differs, with its usual value and its other one. Or how the
    /// dispatch fails.
    pub effect: Result<(u8, u32, [String; 2]), Error>,
}

/// The words of each slot that a dispatch writes.
pub(super) struct Contents(Vec<(usize, Vec<u32>)>);

impl Contents {
    /// # Safety
    ///
    /// The job's regions are live.
    pub(super) unsafe fn of(job: &Job<'_>) -> Self {
        let written = job.bindings.iter().enumerate().filter(|(slot, _)| job.slots.1 >> slot & 1 != 0);
        Self(
            written
                .map(|(slot, region)| {
                    // SAFETY: the caller's promise, and a region is whole words.
                    (slot, (0..region.len as usize / 4).map(|n| unsafe { region.load(4 * n) }).collect())
                })
                .collect(),
        )
    }

    /// # Safety
    ///
    /// As for [`of`](Self::of), with the same job.
    unsafe fn restore(&self, job: &Job<'_>) {
        for (slot, words) in &self.0 {
            // SAFETY: the caller's promise, and the dispatch may write this slot.
            words.iter().enumerate().for_each(|(n, &word)| unsafe { job.bindings[*slot].store(4 * n, word) });
        }
    }
}

/// Tries the other sizes, the nearest first, and leaves the bindings as it found them. The dispatch has just run in
/// `steps` instructions, on bindings that held `before`.
///
/// # Safety
///
/// As for [`Engine::run`](crate::Engine::run).
pub(super) unsafe fn compare(
    format: Option<Format>,
    job: &Job<'_>,
    seat: &mut Seat,
    before: &Contents,
    steps: u64,
) -> Option<Difference> {
    // A loop that ends only with the usual size is not followed for the whole of the budget.
    let max_steps = job.max_steps.min(steps.saturating_mul(64) + (1 << 20));
    let mut sizes = SUBGROUP_SIZES;
    sizes.sort_by_key(|size| size.ilog2().abs_diff(job.subgroup_size.ilog2()));
    // SAFETY: the caller's promises, and the seat is cleared for each run.
    unsafe {
        let usual = Contents::of(job);
        let difference = sizes[1..].iter().find_map(|&size| {
            let (other, mut cursor) =
                (Job { subgroup_size: size, max_steps, ..job.clone() }, Cursor::new(job.grid));
            before.restore(job);
            seat.clear();
            let effect = loop {
                match interpret(format, &mut Unobserved, &other, seat, &mut cursor, &mut { Fuel::MAX }) {
                    Ok(Step::Again) => {}
                    Ok(_) => break Ok(first_difference(job, &usual, &Contents::of(job))?),
                    Err(error) => break Err(error),
                }
            };
            Some(Difference { size, effect })
        });
        usual.restore(job);
        seat.clear();
        difference
    }
}

fn first_difference(job: &Job<'_>, usual: &Contents, other: &Contents) -> Option<(u8, u32, [String; 2])> {
    usual.0.iter().zip(&other.0).find_map(|((slot, usual), (_, other))| {
        let element = job.kernel.interface().bindings().nth(*slot)?.element;
        let (offset, values) = match element {
            Some(ElementType::F32) if job.fixed_slots >> slot & 1 != 0 => floats(
                [usual, other].map(|words| words.iter().map(|&word| word as i32 as f32).collect()),
                4,
                SINGLE_ROUNDING,
            )?,
            Some(ElementType::F32) => {
                floats([usual, other].map(|words| bytemuck::cast_slice(words).to_vec()), 4, SINGLE_ROUNDING)?
            }
            Some(ElementType::F16) => {
                let halves =
                    |words: &Vec<u32>| bytemuck::cast_slice(words).iter().copied().map(f16::to_f32).collect();
                floats([usual, other].map(halves), 2, HALF_ROUNDING)?
            }
            _ => {
                // A struct or a texture may hold floats among its words.
                let are_close = |a: f32, b: f32| {
                    element.is_none() && a.is_normal() && (a - b).abs() <= SINGLE_ROUNDING * a.abs()
                };
                let n = usual
                    .iter()
                    .zip(other)
                    .position(|(&a, &b)| a != b && !are_close(f32::from_bits(a), f32::from_bits(b)))?;
                let is_signed = element == Some(ElementType::I32);
                (
                    4 * n,
                    [usual[n], other[n]]
                        .map(|word| if is_signed { (word as i32).to_string() } else { word.to_string() }),
                )
            }
        };
        Some((*slot as u8, offset as u32, values))
    })
}

/// The offset and the values of the first pair of floats, of `bytes` each, that are too far apart.
fn floats([usual, other]: [Vec<f32>; 2], bytes: usize, share: f32) -> Option<(usize, [String; 2])> {
    let slack =
        share * usual.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    let are_close = |(a, b): (&f32, &f32)| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= slack;
    let n = usual.iter().zip(&other).position(|pair| !are_close(pair))?;
    Some((bytes * n, [usual[n], other[n]].map(|value| std::format!("{value:?}"))))
}
