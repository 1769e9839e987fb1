//! Searches for a layout of a model's activations within a limit, with the help of `bands`.
//!
//! It places tensors in the order of their making, each at an end of a gap. At a layer that moves a window it tries the
//! chains that start there, the cheapest first, and it goes back when it is stuck.

use std::collections::HashSet;
use std::ops::Range;
use std::vec::Vec;
use std::{iter, vec};

use kernlet_core::{Error, Result};

use super::Builder;
use super::bands::{Band, Rows};
use crate::int8::params::WindowParams;

const LONGEST_CHAIN: usize = 5;
/// About how many multiply-adds take as long as a dispatch's set-up.
const DISPATCH_COST: u64 = 4000;
/// How often one search may go back before it gives up.
const MOST_DEAD_ENDS: usize = 2000;

pub(super) struct Layout {
    pub(super) bytes: usize,
    /// Of each slot. One that is never whole has none that counts.
    pub(super) offsets: Vec<usize>,
    /// The first layer of each chain, and its bands in the order in which they run.
    pub(super) chains: Vec<(usize, Vec<Band>)>,
}

/// `plain` is the size of the arena with no bands.
pub(super) fn within(builder: &Builder, limit: usize, plain: usize) -> Result<Layout> {
    Search::new(builder, limit).run().ok_or_else(|| {
        let (mut low, mut fits) = (limit, plain);
        while fits - low > (fits / 256).max(4) {
            let middle = low.midpoint(fits);
            match Search::new(builder, middle).run() {
                Some(_) => fits = middle,
                None => low = middle,
            }
        }
        Error::OperandExtent { what: "the limit on the activations' bytes", given: limit, expected: fits }
    })
}

/// A place in the search: the next layer, how many of the tensors made beside it have places, and the live slots' bytes.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Point {
    layer: usize,
    placed: usize,
    live: Vec<(usize, Range<usize>)>,
}

/// A way on from a point: where a slot goes, and the bands that make it, if there are any.
struct Move {
    slot: usize,
    offset: usize,
    bands: Vec<Band>,
    cost: u64,
    next: Point,
}

struct Search<'a> {
    builder: &'a Builder,
    limit: usize,
    alignment: usize,
    windows: Vec<Option<WindowParams>>,
    /// The slots that start at each layer, but for the result of a window. The largest comes first.
    births: Vec<Vec<usize>>,
}

impl<'a> Search<'a> {
    fn new(builder: &'a Builder, limit: usize) -> Self {
        let windows: Vec<_> = builder.layers.iter().map(|layer| builder.window_of(layer)).collect();
        let mut births = vec![Vec::new(); windows.len() + 1];
        for (slot, &(_, first, _)) in builder.slots.iter().enumerate() {
            let first = first as usize;
            if windows.get(first).is_none_or(Option::is_none) || builder.layers[first].result.slot() != slot {
                births[first].push(slot);
            }
        }
        births
            .iter_mut()
            .for_each(|slots| slots.sort_by_key(|&slot| core::cmp::Reverse(builder.slots[slot].0)));
        let alignment = builder.widest_element.max(4);
        Self { builder, limit: limit / alignment * alignment, alignment, windows, births }
    }

    fn run(&self) -> Option<Layout> {
        let mut dead_ends = HashSet::new();
        // Each point on the way, and its moves that are left. The last of those is the one being tried.
        let mut path: Vec<(Point, Vec<Move>)> = Vec::new();
        let mut next = Point { layer: 0, placed: 0, live: Vec::new() };
        while let Some(point) = self.skip_to_choice(next) {
            let moves = if dead_ends.contains(&point) { Vec::new() } else { self.moves(&point) };
            path.push((point, moves));
            while let Some((point, _)) = path.pop_if(|(_, moves)| moves.is_empty()) {
                dead_ends.insert(point);
                path.last_mut().filter(|_| dead_ends.len() < MOST_DEAD_ENDS)?.1.pop();
            }
            next = path.last()?.1.last()?.next.clone();
        }
        let mut layout =
            Layout { bytes: self.limit, offsets: vec![0; self.builder.slots.len()], chains: Vec::new() };
        for (point, mut moves) in path {
            let Move { slot, offset, bands, .. } = moves.pop()?;
            layout.offsets[slot] = offset;
            layout.chains.extend((!bands.is_empty()).then_some((point.layer, bands)));
        }
        Some(layout)
    }

    /// Goes on to where a slot needs a place, and forgets those that have ended. At the model's end it gives `None`.
    fn skip_to_choice(&self, mut point: Point) -> Option<Point> {
        while point.placed == self.births[point.layer].len() && self.windows.get(point.layer)?.is_none() {
            (point.layer, point.placed) = (point.layer + 1, 0);
        }
        point.live.retain(|&(slot, _)| self.builder.slots[slot].2 as usize >= point.layer);
        Some(point)
    }

    /// The cheapest comes last.
    fn moves(&self, point: &Point) -> Vec<Move> {
        let Point { layer, placed, ref live } = *point;
        let taken: Vec<_> = live.iter().map(|(_, bytes)| bytes.clone()).collect();
        let to = |slot: usize, offset: usize, (layer, placed): (usize, usize)| {
            let live = live.iter().cloned().chain([(slot, offset..offset + self.size(slot))]).collect();
            Move { slot, offset, bands: Vec::new(), cost: 0, next: Point { layer, placed, live } }
        };
        let birth = self.births[layer].get(placed).map(|&slot| (slot, (layer, placed + 1)));
        let (slot, next) =
            birth.unwrap_or_else(|| (self.builder.layers[layer].result.slot(), (layer + 1, 0)));
        let places = places(&taken, self.size(slot), self.limit);
        let mut moves: Vec<_> = places.into_iter().map(|offset| to(slot, offset, next)).collect();
        for end in (layer + 1..=layer + self.longest_chain(layer)).filter(|_| birth.is_none()) {
            let chain = Chain::new(self, point, layer..end);
            let slot = self.builder.layers[end - 1].result.slot();
            for offset in self::places(&chain.others, self.size(slot), self.limit) {
                if let Some(bands) = chain.fewest_bands(offset).filter(|bands| bands.len() > 1) {
                    moves.push(Move { cost: chain.cost(&bands), bands, ..to(slot, offset, (end, 0)) });
                }
            }
        }
        moves.sort_by_key(|one| one.cost);
        moves.reverse();
        moves
    }

    fn longest_chain(&self, first: usize) -> usize {
        let layers = &self.builder.layers;
        let follows = |n: usize| {
            let (before, window) = (self.windows[n - 1]?, (*self.windows.get(n)?)?);
            let between = layers[n - 1].result.slot();
            let is_alone = usize::from(layers[n].dispatch.reads[0]) == between
                && self.builder.slots[between].2 as usize == n
                && self.births[n].is_empty();
            let is_same_picture =
                (before.out_height, before.result_pitch()) == (window.height, window.input_pitch());
            (is_alone && is_same_picture).then_some(())
        };
        1 + (first + 1..first + LONGEST_CHAIN).map_while(follows).count()
    }

    fn size(&self, slot: usize) -> usize {
        self.builder.slots[slot].0.next_multiple_of(self.alignment)
    }
}

/// Layers that may run in bands, and the memory around them.
struct Chain {
    windows: Vec<WindowParams>,
    /// The multiply-adds in a row of each layer's result.
    row_macs: Vec<u64>,
    input: usize,
    /// The live bytes, less the input's if nothing later needs them.
    others: Vec<Range<usize>>,
    limit: usize,
}

impl Chain {
    fn new(search: &Search<'_>, point: &Point, layers: Range<usize>) -> Self {
        let Builder { layers: all, slots, .. } = search.builder;
        let input = usize::from(all[layers.start].dispatch.reads[0]);
        let stays = |slot: usize| slot != input || slots[slot].2 as usize > layers.start;
        let windows: Vec<_> = search.windows[layers.clone()].iter().flatten().copied().collect();
        Self {
            row_macs: all[layers.clone()]
                .iter()
                .zip(&windows)
                .map(|(layer, p)| layer.macs / u64::from(p.out_height))
                .collect(),
            windows,
            input: point.live.iter().find(|(slot, _)| *slot == input).map_or(0, |(_, bytes)| bytes.start),
            others: point
                .live
                .iter()
                .filter(|(slot, _)| stays(*slot))
                .map(|(_, bytes)| bytes.clone())
                .collect(),
            limit: search.limit,
        }
    }

    /// The bands for a result at this offset. They run from the top down if it lies below the input, and else upwards.
    fn fewest_bands(&self, result: usize) -> Option<Vec<Band>> {
        let height = self.windows.last()?.out_height as usize;
        let mut sizes: Vec<_> = (1..=height).map(|count| height.div_ceil(count)).collect();
        sizes.dedup();
        sizes.into_iter().find_map(|size| {
            let downwards = result <= self.input;
            let bands = (0..height)
                .step_by(size)
                .map(|row| self.band(row..height.min(row + size), result, downwards));
            if downwards { bands.collect() } else { bands.rev().collect() }
        })
    }

    /// Places the rows that make these of the result, if there is room.
    fn band(&self, rows: Range<usize>, result: usize, downwards: bool) -> Option<Band> {
        let (first, last) = (self.windows.first()?, self.windows.last()?);
        let mut all = vec![rows];
        self.windows.iter().rev().for_each(|window| all.insert(0, window.rows_for(&all[0])));
        let (read, made) = (all.first()?, all.last()?);
        let (unread, written) = match downwards {
            true => (read.start..first.height as usize, 0..made.end),
            false => (0..read.end, made.start..last.out_height as usize),
        };
        let bytes = |at: usize, rows: &Range<usize>, pitch: usize| {
            at + rows.start * pitch..(at + rows.end * pitch).next_multiple_of(4)
        };
        let (unread, written) =
            (bytes(self.input, &unread, first.input_pitch()), bytes(result, &written, last.result_pitch()));
        (unread.end <= written.start || written.end <= unread.start).then_some(())?;
        let mut offsets = vec![bytes(self.input, read, first.input_pitch()).start];
        let mut before = 0..0;
        for (rows, window) in all[1..].iter().zip(&self.windows[..self.windows.len() - 1]) {
            let taken: Vec<_> = self.others.iter().chain([&unread, &written, &before]).cloned().collect();
            let len = bytes(0, &(0..rows.len()), window.result_pitch()).end;
            let offset = *places(&taken, len, self.limit).get(offsets.len() % 2)?;
            before = offset..offset + len;
            offsets.push(offset);
        }
        offsets.push(bytes(result, made, last.result_pitch()).start);
        // A binding starts on a word.
        offsets.iter().all(|offset| offset % 4 == 0).then_some(())?;
        Some(all.into_iter().zip(offsets).map(|(rows, offset)| Rows { rows, offset }).collect())
    }

    /// What the bands add, in multiply-adds.
    fn cost(&self, bands: &[Band]) -> u64 {
        let layer = |(n, (window, row_macs)): (usize, (&WindowParams, &u64))| {
            let rows: usize = bands.iter().map(|band| band[n + 1].rows.len()).sum();
            rows.saturating_sub(window.out_height as usize) as u64 * row_macs
                + (bands.len() as u64 - 1) * DISPATCH_COST
        };
        self.windows.iter().zip(&self.row_macs).enumerate().map(layer).sum()
    }
}

/// Where `len` bytes lie at the start and at the end of each gap that holds them.
fn places(taken: &[Range<usize>], len: usize, limit: usize) -> Vec<usize> {
    let mut taken: Vec<_> = taken.iter().filter(|bytes| !bytes.is_empty()).cloned().collect();
    taken.sort_by_key(|bytes| bytes.start);
    let (mut places, mut free) = (Vec::new(), 0);
    for bytes in taken.into_iter().chain(iter::once(limit..limit)) {
        if free + len <= bytes.start {
            places.extend([free, bytes.start - len]);
        }
        free = free.max(bytes.end);
    }
    places
}
