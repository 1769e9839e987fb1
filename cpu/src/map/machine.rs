//! Reads instructions, checks the bounds of what each touches, and hands it to a loop.
#![allow(unsafe_code, reason = "registers are pointers into scratch memory or into operands")]

use core::ops::Range;
use core::{ptr, slice};

use bytemuck::Contiguous;
use kernlet_simd::{Bytes, I32, MAX_LANES, enabled};

use super::copy::{Grid, Indices, copy, gather};
use super::fold::Fold;
use super::lanes::MAX_INPUTS;
use super::words::Reader;
use super::{Axis, Header, MAX_BLOCK, Opcode, Operation, Place};
use crate::{Output, Scratch};

/// Bodies nest no deeper. Loops of two trips each would not end at this depth.
const MAX_DEPTH: u32 = 100;
/// The bytes of the widest vector. Each register's own memory has one to spare, so a loop may finish its last.
const VECTOR: usize = 4 * MAX_LANES;

/// The bytes that a register stands for. There are at least [`VECTOR`].
type View = *const [u8];

/// The bytes of the registers' views, and of their own memory.
pub(super) fn scratch_sizes(header: &Header) -> [usize; 2] {
    [size_of::<View>(), pitch(header)].map(|each| each.saturating_mul(header.registers as usize))
}

/// The bytes from one register's own memory to the next.
fn pitch(header: &Header) -> usize {
    (header.register_bytes as usize).min(8 * MAX_BLOCK).next_multiple_of(2 * VECTOR) + VECTOR
}

/// An element's index, and the steps to the next row and the next column.
#[derive(Clone, Copy)]
struct Address {
    first: u32,
    steps: [i32; 2],
}

impl Address {
    /// The least and the greatest index in a block, as distances from the first.
    #[inline(always)]
    fn reach(self, [rows, columns]: [usize; 2]) -> [i64; 2] {
        let down = i64::from(self.steps[0]) * (rows as i64 - 1);
        let across = i64::from(self.steps[1]) * (columns as i64 - 1);
        [down.min(0) + across.min(0), down.max(0) + across.max(0)]
    }

    /// The block's place in the tensor at `start`, if it keeps to these bytes.
    #[inline(always)]
    fn grid(self, start: *const u8, bytes: &Range<usize>, shape: [usize; 2], size: usize) -> Option<Grid> {
        let [least, most] =
            self.reach(shape).map(|distance| (i64::from(self.first) + distance) * size as i64);
        let [row, column] = self.steps.map(|step| (step as isize).wrapping_mul(size as isize));
        (bytes.start as i64 <= least && most + size as i64 <= bytes.end as i64).then(|| Grid {
            first: start.wrapping_add(self.first as usize * size),
            row,
            column,
        })
    }
}

pub(super) struct Machine<'a, S> {
    simd: S,
    header: &'a Header,
    views: &'a mut [View],
    /// The registers' own memory, `pitch` bytes for each.
    memory: *mut u8,
    pitch: usize,
    operands: &'a [&'a [u8]],
    result: *mut [u8],
    /// The bytes of the result that were dealt.
    writable: Range<usize>,
    /// The slabs that were dealt, counted from the first of the piece.
    slabs: Range<u32>,
    /// The rows and the columns of the loops' tiles.
    tile: [usize; 2],
    trips_left: u64,
}

impl<'a, S: Bytes> Machine<'a, S> {
    #[inline(always)]
    pub(super) fn new<'s: 'a>(
        simd: S,
        header: &'a Header,
        operands: &'a [&'a [u8]],
        y: Output<'a, u8>,
        scratch: &mut Scratch<'s>,
    ) -> Option<Self> {
        let ([view_bytes, bytes], pitch) = (scratch_sizes(header), pitch(header));
        let views = scratch.take::<u8>(view_bytes)?.as_mut_ptr().cast::<View>();
        let (memory, count) = (scratch.take::<u8>(bytes)?.as_mut_ptr(), header.registers as usize);
        if count == 0 || (header.slabs as usize).checked_mul(header.slab_bytes as usize)? > y.as_ptr().len() {
            return None;
        }
        // SAFETY: scratch memory starts on a cache line, and has been taken for this many views and registers.
        let views = unsafe {
            (0..count)
                .for_each(|n| views.add(n).write(ptr::slice_from_raw_parts(memory.add(n * pitch), pitch)));
            slice::from_raw_parts_mut(views, count)
        };
        let (result, writable, slabs, tile) = (y.as_ptr(), 0..0, 0..0, [1; 2]);
        Some(Self {
            simd,
            header,
            views,
            memory,
            pitch,
            operands,
            result,
            writable,
            slabs,
            tile,
            trips_left: 0,
        })
    }

    #[inline(always)]
    pub(super) fn run_parts(&mut self, code: &[u32], parts: Range<usize>) -> Option<()> {
        let Header { slabs, slab_bytes, grain, trips, .. } = *self.header;
        let [start, end] =
            [parts.start, parts.end].map(|n| n.saturating_mul(grain as usize).min(slabs as usize));
        self.slabs = start as u32..end as u32;
        self.writable = start * slab_bytes as usize..end * slab_bytes as usize;
        self.trips_left = u64::from(trips).saturating_mul(parts.len() as u64);
        self.run(code, MAX_DEPTH)
    }

    fn run(&mut self, code: &[u32], depth_left: u32) -> Option<()> {
        let words = &mut Reader(code);
        while let Some(head) = words.word() {
            let [opcode, settings @ ..] = head.to_le_bytes();
            match Opcode::from_integer(opcode)? {
                Opcode::Piece => {
                    let (&[first, count], body, all) = (words.array()?, words.body()?, self.slabs.clone());
                    self.slabs = all.start.saturating_sub(first)..all.end.saturating_sub(first).min(count);
                    if !self.slabs.is_empty() {
                        self.run(body, depth_left.checked_sub(1)?)?;
                    }
                    self.slabs = all;
                }
                Opcode::Loop => {
                    let axis = Axis::from_integer(settings[0])?;
                    self.repeat(axis, words.array()?, words.body()?, depth_left.checked_sub(1)?)?;
                }
                Opcode::Copy => self.copy(settings, words)?,
                Opcode::Ramp => self.ramp(words)?,
                Opcode::Fold => self.fold(settings, words)?,
                Opcode::LookUp => self.look_up(words)?,
                opcode => self.compute(settings, opcode == Opcode::ComputeResult, words)?,
            }
        }
        Some(())
    }

    #[inline(always)]
    fn repeat(&mut self, axis: Axis, fields: &[u32; 4], body: &[u32], depth_left: u32) -> Option<()> {
        let (&[register, extent, tile, scale], outer) = (fields, self.tile);
        let (mut count, end) = match scale {
            0 => (0, extent),
            _ => (self.slabs.start.saturating_mul(scale), self.slabs.end.saturating_mul(scale).min(extent)),
        };
        while count < end {
            let step = tile.min(end - count);
            self.trips_left = self.trips_left.checked_sub(1).filter(|_| step > 0)?;
            if let Some(len) = self.tile.get_mut(axis as usize) {
                *len = (step as usize).min(MAX_BLOCK);
            }
            // SAFETY: a register has room for a word.
            unsafe { self.own(register, 0)?.cast::<u32>().write(count) };
            self.run(body, depth_left)?;
            count += step;
        }
        self.tile = outer;
        Some(())
    }

    #[inline(always)]
    fn compute(
        &mut self,
        [code, scalars, literals]: [u8; 3],
        is_result: bool,
        words: &mut Reader<'_>,
    ) -> Option<()> {
        let (operation, shape, register) =
            (Operation::from_integer(code)?, self.shape(words)?, words.word()?);
        let ([count, input_size, size], len) = (operation.sizes().map(usize::from), shape[0] * shape[1]);
        let (mut inputs, padded) = ([ptr::null(); MAX_INPUTS], len.next_multiple_of(S::LANES));
        for (n, (input, word)) in inputs.iter_mut().zip(words.slice(count)?).enumerate() {
            *input = match (scalars >> n & 1, literals >> n & 1) {
                (0, _) => self.view(*word, padded * input_size)?,
                (_, 0) => self.view(*word, 0)?,
                _ => ptr::from_ref(word).cast(),
            };
        }
        let mut result = if is_result { Some(self.result(words, shape, size)?) } else { None };
        let to = match result.take_if(|grid| padded == len && grid.is_dense(shape, size)) {
            Some(grid) => grid.first.cast_mut(),
            None => self.own(register, padded * size)?,
        };
        // SAFETY: each has been checked for whole vectors, and a scalar for its word.
        unsafe {
            operation.run(self.simd, (scalars, &inputs), to, len)?;
            if let Some(result) = result {
                copy(self.simd, dense(to, shape, size), result, shape, size);
            }
        }
        Some(())
    }

    #[inline(always)]
    fn copy(&mut self, [size, source, target]: [u8; 3], words: &mut Reader<'_>) -> Option<()> {
        let size = matches!(size, 1 | 2 | 4 | 8).then_some(usize::from(size))?;
        let (source, shape) = (Place::from_integer(source)?, self.shape(words)?);
        let ([rows, columns], step) = (shape, size as isize);
        let ([word], mut indices, mut tensor) = (words.array()?, None, &[][..]);
        let spread = |first, row, column| Grid { first, row, column };
        let from = match source {
            Place::Literal => spread((size <= 4).then_some(ptr::from_ref(word).cast())?, 0, 0),
            Place::Scalar => spread(self.view(*word, size)?, 0, 0),
            Place::PerRow => spread(self.view(*word, rows * size)?, step, 0),
            Place::PerColumn => spread(self.view(*word, columns * size)?, 0, step),
            Place::Register => dense(self.view(*word, rows * columns * size)?, shape, size),
            Place::Tensor => {
                tensor = self.operands.get(*word as usize)?;
                self.address(words)?.grid(tensor.as_ptr(), &(0..tensor.len()), shape, size)?
            }
            Place::IndexedRows | Place::Indexed => {
                let [count, columns] = if source == Place::Indexed { [rows * columns, 1] } else { shape };
                let (tensor, address) = (*self.operands.get(words.word()? as usize)?, self.address(words)?);
                let [before, after] = address.reach([1, columns]);
                let last = u32::try_from((tensor.len() >> size.ilog2()) as i64 - 1 + before - after).ok()?;
                let shift = address.first.wrapping_add(before as u32);
                indices = Some(Indices { indices: self.view(*word, count * 4)?.cast(), shift, last });
                let column = (address.steps[1] as isize).wrapping_mul(step);
                spread(tensor.as_ptr().wrapping_add(-before as usize * size), 0, column)
            }
        };
        let to = if target == Place::Tensor as u8 {
            self.result(words, shape, size)?
        } else {
            let (register, padded) = (words.word()?, (rows * columns).next_multiple_of(S::LANES) * size);
            let rest =
                tensor.get(from.first.addr().wrapping_sub(tensor.as_ptr().addr())..).unwrap_or_default();
            if rest.len() >= padded.max(VECTOR) && from.is_dense(shape, size) {
                *self.views.get_mut(register as usize)? = rest;
                return Some(());
            }
            dense(self.own(register, padded)?, shape, size)
        };
        // SAFETY: both grids have been checked for this shape, and `last` keeps an indexed row in its tensor.
        unsafe {
            match indices {
                Some(indices) if source == Place::Indexed && columns > 1 => {
                    let list = (rows == 1 || to.is_one_row(columns)).then_some(to.transposed())?;
                    gather(self.simd, (from, indices), list, [rows * columns, 1], size);
                }
                Some(indices) => gather(self.simd, (from, indices), to, shape, size),
                None => copy(self.simd, from, to, shape, size),
            }
        }
        Some(())
    }

    #[inline(always)]
    fn ramp(&mut self, words: &mut Reader<'_>) -> Option<()> {
        let (mut shape, register) = (self.shape(words)?, words.word()?);
        let (Address { first, mut steps }, simd) = (self.address(words)?, self.simd);
        let to = self.own(register, shape[0] * shape[1] * 4 + VECTOR)?.cast::<i32>();
        if shape[1] == 1 {
            shape.reverse();
            steps.reverse();
        }
        enabled!(simd, {
            let mut start = I32::build(simd, |lane| lane as i32) * steps[1] + first as i32;
            for row in 0..shape[0] {
                let mut indices = start;
                for vector in 0..shape[1].div_ceil(S::LANES) {
                    // SAFETY: a row's last vector ends in the next row, or in the vector to spare.
                    unsafe { indices.write(to.add(row * shape[1] + vector * S::LANES)) };
                    indices = indices + steps[1].wrapping_mul(S::LANES as i32);
                }
                start = start + steps[0];
            }
        });
        Some(())
    }

    #[inline(always)]
    fn fold(&mut self, [code, axis, _]: [u8; 3], words: &mut Reader<'_>) -> Option<()> {
        let (shape, &[totals, terms, identity]) = (self.shape(words)?, words.array()?);
        let (axis, terms) = (Axis::from_integer(axis)?, self.view(terms, shape[0] * shape[1] * 4)?.cast());
        let count = if axis == Axis::Rows { shape[1] } else { shape[0] };
        let totals = self.own(totals, count.next_multiple_of(S::LANES) * 4)?.cast();
        // SAFETY: the terms have been checked, and the totals for whole vectors.
        unsafe {
            Fold { totals, terms, shape, identity }.run(self.simd, Operation::from_integer(code)?, axis)
        }
    }

    #[inline(always)]
    fn look_up(&mut self, words: &mut Reader<'_>) -> Option<()> {
        let (shape, &[register, bytes, operand], simd) = (self.shape(words)?, words.array()?, self.simd);
        let (len, table) = (shape[0] * shape[1], self.operands.get(operand as usize)?.first_chunk()?);
        let (from, to) = (self.view(bytes, len)?, self.own(register, len.next_multiple_of(VECTOR))?);
        enabled!(simd, {
            // The stores cannot change a copy, so it stays in registers.
            let (table, mut at) = (*table, 0);
            while at < len {
                // SAFETY: the bytes have been checked, and the register for whole vectors.
                unsafe {
                    let bytes = simd.load_bytes(slice::from_raw_parts(from.add(at), len - at));
                    I32(simd.look_up(&table, bytes), simd).write(to.add(at).cast());
                }
                at += S::BYTES;
            }
        });
        Some(())
    }

    /// The rows and the columns of a block. Neither is 0.
    #[inline(always)]
    fn shape(&self, words: &mut Reader<'_>) -> Option<[usize; 2]> {
        let word = words.word()? as usize;
        let or_tile = |len: usize, axis: usize| if len == 0 { self.tile[axis] } else { len };
        let shape = [or_tile(word & 0xffff, 0), or_tile(word >> 16, 1)];
        (shape[0] * shape[1] <= MAX_BLOCK).then_some(shape)
    }

    #[inline(always)]
    fn address(&self, words: &mut Reader<'_>) -> Option<Address> {
        let &[mut first, row, column, count] = words.array()?;
        for _ in 0..count {
            let &[register, factor] = words.array()?;
            // SAFETY: every view has a word.
            let term = unsafe { self.view(register, 0)?.cast::<u32>().read_unaligned() };
            first = first.wrapping_add(term.wrapping_mul(factor));
        }
        Some(Address { first, steps: [row as i32, column as i32] })
    }

    /// A block of the result, if it lies in the slabs that were dealt.
    #[inline(always)]
    fn result(&self, words: &mut Reader<'_>, shape: [usize; 2], size: usize) -> Option<Grid> {
        self.address(words)?.grid(self.result.cast(), &self.writable, shape, size)
    }

    /// A register to read, if it has this many bytes.
    #[inline(always)]
    fn view(&self, register: u32, bytes: usize) -> Option<*const u8> {
        self.views.get(register as usize).filter(|view| view.len() >= bytes).map(|view| view.cast())
    }

    /// Turns a register to its own memory, to write, if that has this many bytes.
    #[inline(always)]
    fn own(&mut self, register: u32, bytes: usize) -> Option<*mut u8> {
        let view = self.views.get_mut(register as usize).filter(|_| bytes <= self.pitch)?;
        let start = self.memory.wrapping_add(register as usize * self.pitch);
        *view = ptr::slice_from_raw_parts(start, self.pitch);
        Some(start)
    }
}

/// A block as a register has it.
#[inline(always)]
fn dense(first: *const u8, [_, columns]: [usize; 2], size: usize) -> Grid {
    Grid { first, row: (columns * size) as isize, column: size as isize }
}
