//! Finds data races.
//!
//! Each element of a memory that can have one keeps a record for every line that has reached it, with the two
//! lowest invocations that did so and are not yet ordered. That is enough to find every pair of lines that race,
//! and the same lowest pair of invocations, in whatever order the lanes run.

use std::boxed::Box;
use std::collections::HashMap;
use std::vec;
use std::vec::Vec;

use kernlet_core::bytecode::{Atomic, Instruction, Memory, Opcode};
use kernlet_core::{Error, Result};

use super::order::{Order, STORAGE, WORKGROUP};
use super::{AccessKind, Conflict, Executed, Finding, NOWHERE, Problem, Severity};
use crate::watch::Dispatch;

const NOBODY: u32 = u32::MAX;
const WRITES: u8 = 1;
const ATOMIC: u8 = 2;

fn conflict(a: u8, b: u8) -> bool {
    (a | b) & WRITES != 0 && a & b & ATOMIC == 0
}

/// The accesses of one kind that one line has made to one element.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Record {
    /// Of the latest. An element whose first record is older than [`Order::since`] has none.
    time: u32,
    who: [u32; 2],
    /// The element's next record, counted from 1 in [`Shadow::more`].
    next: u32,
    /// What a plain write stored.
    value: u32,
    /// The first instruction of the line that makes such an access.
    site: u16,
    kind: u8,
    /// Whether the writes stored more than one value.
    mixed: bool,
}

impl Record {
    /// Keeps the two lowest invocations. With subgroup barriers it keeps the lowest and the highest, of which one lies
    /// outside a given subgroup if any does.
    #[inline]
    fn join(&mut self, invocation: u32, order: &Order) {
        let [low, high] = self.who;
        if invocation != low {
            let keeps_highest = high != NOBODY && order.follows_subgroups();
            self.who = [
                low.min(invocation),
                if keeps_highest { high.max(invocation) } else { low.max(invocation).min(high) },
            ];
        }
    }
}

/// The records of one memory. They are kept between dispatches, so that their pages need no zeroing again.
#[derive(Default)]
struct Shadow {
    first: Vec<Record>,
    more: Vec<Record>,
    /// An element has `1 << shift` bytes: the narrowest access.
    shift: u32,
}

/// Workgroup memory, then each slot; and the time at which the last dispatch ended.
#[derive(Default)]
pub(super) struct Shadows(Vec<Shadow>, u32);

/// An access that could race.
#[derive(Clone, Copy)]
struct Site {
    first: u16,
    kind: u8,
    shadow: usize,
}

/// A race between two lines in one memory.
struct Pair {
    later_line: usize,
    shadow: usize,
    /// The least of the cases, which is shown.
    case: Case,
    same_value: bool,
    /// A bit for each element.
    elements: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Case {
    both_write: bool,
    workgroup: u32,
    time: u32,
    offset: u32,
    /// The site, the invocation and the kind of each access.
    accesses: [(u16, u32, u8); 2],
}

pub(super) struct Races {
    pub(super) order: Order,
    shadows: Vec<Shadow>,
    sites: Vec<Option<Site>>,
    found: Found,
}

struct Found {
    invocations: u32,
    lines: Vec<usize>,
    /// By the earlier line.
    pairs: Vec<Vec<Pair>>,
}

impl Races {
    pub(super) fn new(dispatch: &Dispatch, Shadows(mut shadows, mut last): Shadows) -> Result<Self> {
        let (kernel, lines) = (&dispatch.kernel, dispatch.kernel.lines());
        if last > u32::MAX / 2 {
            (shadows, last) = (Vec::new(), 0);
        }
        shadows.resize_with(dispatch.bindings.len() + 1, Shadow::default);
        let (mut kinds, mut widths) = (vec![Vec::new(); shadows.len()], vec![4; shadows.len()]);
        let mut firsts = HashMap::new();
        let site = |(at, &instruction): (usize, &Instruction)| {
            let access = kernel.access(instruction)?;
            let shadow = match access.memory {
                Memory::Workgroup => 0,
                Memory::Binding(slot) => dispatch.bindings.get(usize::from(slot))?.0 + 1,
                _ => return None,
            };
            let kind = match instruction.opcode {
                Opcode::Load => 0,
                Opcode::Store => WRITES,
                _ if instruction.variant() == Atomic::Load as u8 => ATOMIC,
                _ => ATOMIC | WRITES,
            };
            if !kinds[shadow].contains(&kind) {
                kinds[shadow].push(kind);
            }
            widths[shadow] = widths[shadow].min(access.width);
            let first = *firsts.entry((lines[at], kernel.map.notes[at].variable, kind)).or_insert(at as u16);
            Some(Site { first, kind, shadow })
        };
        let mut sites: Vec<_> = kernel.code.iter().enumerate().map(site).collect();
        for site in &mut sites {
            *site = site.filter(|site| kinds[site.shadow].iter().any(|&other| conflict(site.kind, other)));
        }
        for (n, shadow) in shadows.iter_mut().enumerate() {
            let bytes = if n == 0 { kernel.header.shared * 4 } else { dispatch.bindings[n - 1].1 };
            shadow.shift = widths[n].ilog2();
            shadow.more.clear();
            let len = (bytes >> shadow.shift) as usize;
            if shadow.first.len() < len && sites.iter().flatten().any(|site| site.shadow == n) {
                let full =
                    Error::Unavailable("the system has no memory for the checker's records of a tensor");
                shadow.first = bytemuck::try_zeroed_vec(len).map_err(|()| full)?;
            }
        }
        let pairs = lines.iter().map(|_| Vec::new()).collect();
        let found = Found { invocations: kernel.invocations(), lines, pairs };
        Ok(Self { order: Order::new(dispatch, last), shadows, sites, found })
    }

    /// Whether the instruction `at` is an access that could race.
    pub(super) fn watches(&self, at: usize) -> bool {
        self.sites[at].is_some()
    }

    /// Call it when [`Order`] has moved on.
    pub(super) fn tidy(&mut self) {
        if self.order.since[WORKGROUP] == self.order.now {
            self.shadows[0].more.clear();
        }
    }

    /// Compares an access of `width` bytes with the earlier ones, and records it.
    pub(super) fn access(&mut self, step: &Executed<'_>, width: u8) {
        let Some(Site { first: site, kind, shadow: memory }) = self.sites[step.at] else { return };
        let (shadow, order) = (&mut self.shadows[memory], &self.order);
        let space = if memory == 0 { WORKGROUP } else { STORAGE };
        let (since, shift, first) = (order.since[space], shadow.shift, step.lanes.number(0));
        let (values, mask) = (step.lanes.values(step.instruction.b), u32::MAX >> (32 - (8 << shift)));
        // Accesses of this kind never race with each other, and no hand-over comes between them.
        let (now, shares) = (order.now, !conflict(kind, kind) && !order.follows_atomics());
        for part in 0..u32::from(width) >> shift {
            for (lane, &place) in step.places.iter().enumerate().filter(|(_, place)| **place != NOWHERE) {
                let (element, value) =
                    ((place >> shift) + part, values.at(lane) >> ((8 * part) << shift) & mask);
                let who = [first + lane as u32, NOBODY];
                let new = Record { time: now, who, next: 0, value, site, kind, mixed: false };
                let head = &mut shadow.first[element as usize];
                if head.time < since {
                    *head = new;
                } else if head.next == 0 && head.site == site && head.time == now && shares {
                    head.join(who[0], order);
                } else if head.next == 0 && head.site != site && head.who == who {
                    // An invocation cannot race with itself.
                    head.next = shadow.more.len() as u32 + 1;
                    shadow.more.push(new);
                } else {
                    shadow.add(element, new, order, space, |old, other, len| {
                        self.found.add(memory, (element, shift, len), old, other, &new);
                    });
                }
            }
        }
    }

    pub(super) fn finish(self, dispatch: &Dispatch, findings: &mut Vec<Finding>) -> Shadows {
        let kernel = &dispatch.kernel;
        for Pair { case, same_value, elements, .. } in self.found.pairs.into_iter().flatten() {
            let variable = |site: u16| kernel.accessed(site.into());
            let accesses = case.accesses.map(|(site, number, kind)| Conflict {
                kind: [AccessKind::Read, AccessKind::Write, AccessKind::AtomicRead, AccessKind::AtomicWrite]
                    [usize::from(kind)],
                element: variable(site)
                    .map(|variable| kernel.path(variable, case.offset))
                    .unwrap_or_default(),
                invocation: dispatch.invocation(number),
                site: kernel.site(site.into()),
            });
            findings.push(Finding {
                severity: if same_value { Severity::Warning } else { Severity::Error },
                kernel: kernel.name.clone(),
                variable: variable(case.accesses[1].0).map(|variable| variable.name.clone()),
                invocation: accesses[1].invocation,
                site: accesses[1].site.clone(),
                problem: Problem::Race { accesses: Box::new(accesses), same_value },
                count: elements.iter().map(|bits| u64::from(bits.count_ones())).sum(),
            });
        }
        Shadows(self.shadows, self.order.now)
    }
}

impl Shadow {
    /// Adds an access to an element that has records, and names each invocation that it races with.
    #[inline]
    fn add(
        &mut self,
        element: u32,
        new: Record,
        order: &Order,
        space: usize,
        mut race: impl FnMut(&Record, u32, usize),
    ) {
        let (me, len) = (new.who[0], self.first.len());
        let (mut old, mut merged) = (&mut self.first[element as usize], false);
        loop {
            let (time, writes) = (old.time, old.kind & WRITES != 0);
            let is_unordered =
                |other: u32| other != NOBODY && !order.precedes(space, other, time, writes, me);
            if conflict(old.kind, new.kind) {
                old.who
                    .into_iter()
                    .filter(|&other| other != me && is_unordered(other))
                    .for_each(|other| race(old, other, len));
            }
            if old.site == new.site {
                merged = true;
                let [low, high] = old.who;
                if !is_unordered(low) && !is_unordered(high) {
                    *old = Record { next: old.next, ..new };
                } else if low >= order.first {
                    // Otherwise an earlier workgroup is on record, and races with whatever this one would.
                    old.join(me, order);
                    (old.time, old.mixed) = (new.time, old.mixed || old.value != new.value);
                }
            }
            match old.next {
                0 => break,
                next => old = &mut self.more[next as usize - 1],
            }
        }
        if !merged {
            let next = core::mem::replace(&mut self.first[element as usize].next, self.more.len() as u32 + 1);
            self.more.push(Record { next, ..new });
        }
    }
}

impl Found {
    #[inline(never)]
    fn add(
        &mut self,
        shadow: usize,
        (element, shift, len): (u32, u32, usize),
        old: &Record,
        other: u32,
        new: &Record,
    ) {
        let accesses = [(old.site, other, old.kind), (new.site, new.who[0], new.kind)];
        let case = Case {
            both_write: old.kind & new.kind & WRITES != 0,
            workgroup: other.max(new.who[0]) / self.invocations,
            time: new.time,
            offset: element << shift,
            accesses: [accesses[0].min(accesses[1]), accesses[0].max(accesses[1])],
        };
        let [a, b] = [old.site, new.site].map(|site| self.lines[usize::from(site)]);
        let (pairs, later_line) = (&mut self.pairs[a.min(b)], a.max(b));
        let known = pairs.iter().position(|pair| (pair.later_line, pair.shadow) == (later_line, shadow));
        let place = known.unwrap_or(pairs.len());
        if known.is_none() {
            pairs.push(Pair {
                later_line,
                shadow,
                case,
                same_value: true,
                elements: vec![0; len.div_ceil(64)],
            });
        }
        let pair = &mut pairs[place];
        pair.case = pair.case.min(case);
        pair.same_value &= (old.kind, new.kind) == (WRITES, WRITES) && !old.mixed && old.value == new.value;
        pair.elements[element as usize / 64] |= 1 << (element % 64);
    }
}
