//! Recipes: calls of this crate's loops as words, which programs store among their constants.
//!
//! | Word | Field |
//! |---|---|
//! | 0 | The recipe's length in words |
//! | 1 | Its [`Loop`] |
//! | 2, 3 | The start and the length of its result in the arena, in bytes |
//! | 4 | How many operands it has |
//! | 5 on | For each operand, 0 for the arena, 1 for the constants or from 2 on for a bound input, a start and a length. Then the loop's arguments |
//!
//! Any words are safe to run. A result may not overlap an operand.
#![allow(unsafe_code, reason = "splits the arena into a result and operands that do not overlap it")]

use core::ops::Range;

use bytemuck::{Pod, try_cast_slice};

use crate::bilinear::Bilinear;
use crate::float::{Floats, Strided, Weights};
use crate::suppression::Suppression;
use crate::transformer::{Attention, Embedding, Linear};
use crate::warp::Warp;
use crate::{Alone, Output, Worker, float, integer, map};

/// The most operands that a recipe has.
pub const MAX_OPERANDS: usize = 256;

/// What a recipe calls. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loop {
    /// [`map::run`]. The arguments are its words.
    Map = 0,
    /// A [`float::Convolution`], of the input, the packed weights and the operands of its stages.
    Float = 1,
    /// The same, with filters as they are in a graph.
    FloatUnpacked = 2,
    /// An [`integer::Convolution`], of the input and the packed weights.
    Integer = 3,
    /// An [`integer::Add`], of its two operands.
    IntegerAdd = 4,
    /// Packs the weights of an [`integer::Convolution`], from its filters, bias, multipliers and shifts.
    IntegerPack = 5,
    /// A [`Bilinear`], whose taps follow it in the arguments.
    Bilinear = 6,
    /// A [`Warp`], of a frame and its map.
    Warp = 7,
    /// A [`Suppression`], of its limit followed by its boxes, and its state.
    Suppression = 8,
    /// An [`Embedding`].
    Embedding = 9,
    /// A [`Linear`].
    Linear = 10,
    /// [`Attention::append`]. Its result is the cache, of which it keeps the rest.
    Append = 11,
    /// [`Attention::attend`].
    Attention = 12,
}

impl Loop {
    const ALL: &[Self] = &[
        Self::Map,
        Self::Float,
        Self::FloatUnpacked,
        Self::Integer,
        Self::IntegerAdd,
        Self::IntegerPack,
        Self::Bilinear,
        Self::Warp,
        Self::Suppression,
        Self::Embedding,
        Self::Linear,
        Self::Append,
        Self::Attention,
    ];
}

/// Where an operand's bytes are.
#[derive(Clone, Debug)]
pub enum Operand {
    /// In the arena.
    Arena(Range<usize>),
    /// In one of the sources that are only read: the constants, and after them the bound inputs.
    Source(usize, Range<usize>),
}

/// The words of a recipe, whose tensors lie in the first 4 GiB.
pub fn write(call: Loop, result: Range<usize>, operands: &[Operand], arguments: &[u32]) -> Vec<u32> {
    let mut words = vec![0, call as usize, result.start, result.len(), operands.len()];
    for operand in operands {
        let (space, bytes) = match operand {
            Operand::Arena(bytes) => (0, bytes),
            Operand::Source(source, bytes) => (1 + source, bytes),
        };
        words.extend([space, bytes.start, bytes.len()]);
    }
    words[0] = words.len() + arguments.len();
    words.into_iter().map(|word| word as u32).chain(arguments.iter().copied()).collect()
}

/// Runs this thread's share of one recipe. Several that follow one another are run in turn, by one thread.
pub fn run(
    mut recipes: &[u32],
    arena: &Output<'_, u8>,
    sources: &[&[u8]],
    worker: &mut Worker<'_>,
) -> Option<()> {
    if *recipes.first()? as usize == recipes.len() {
        return call(recipes, arena, sources, worker);
    }
    while worker.parts.next(1, recipes.len() * 64).is_some() {
        while let Some(&len) = recipes.first() {
            let (level, scratch, parts) =
                (worker.level, worker.scratch.borrow(), &mut Alone::new(usize::MAX));
            call(recipes.split_off(..len as usize)?, arena, sources, &mut Worker { level, scratch, parts })?;
        }
    }
    Some(())
}

fn call(recipe: &[u32], arena: &Output<'_, u8>, sources: &[&[u8]], worker: &mut Worker<'_>) -> Option<()> {
    let (&[_, call, start, len, count], rest) = recipe.split_first_chunk()?;
    let (places, arguments) = rest.split_at_checked((count as usize).checked_mul(3)?)?;
    let bytes = |start: u32, len: u32| Some(start as usize..start.checked_add(len)? as usize);
    let result = bytes(start, len)?;
    let mut operands = heapless::Vec::<&[u8], MAX_OPERANDS>::new();
    for &[space, start, len] in places.as_chunks().0 {
        let operand = bytes(start, len)?;
        let operand = match space {
            // SAFETY: until this call returns, every thread writes only the result.
            0 if operand.end <= result.start || result.end <= operand.start => unsafe {
                arena.unwritten(operand)
            },
            0 => None,
            _ => sources.get(space as usize - 1)?.get(operand),
        };
        operands.push(operand?).ok()?;
    }
    // SAFETY: the threads that share a recipe give its result to one loop, with the same arguments.
    let (y, floats, words) =
        unsafe { (arena.part(result.clone())?, arena.part(result.clone())?, arena.part(result)?) };
    match (*Loop::ALL.get(call as usize)?, &operands[..]) {
        (Loop::Map, operands) => map::run(arguments, operands, y, worker),
        (Loop::Float, operands) => convolve(read(arguments)?, true, operands, floats, worker),
        (Loop::FloatUnpacked, operands) => convolve(read(arguments)?, false, operands, floats, worker),
        (Loop::Integer, &[x, weights]) => {
            read::<integer::Convolution>(arguments)?.run(x, try_cast_slice(weights).ok()?, y, worker)
        }
        (Loop::IntegerAdd, &[a, b]) => read::<integer::Add>(arguments)?.run(a, b, y, worker),
        (Loop::IntegerPack, &[filters, bias, multipliers, shifts]) => {
            let [bias, multipliers, shifts] =
                [bias, multipliers, shifts].map(|head| try_cast_slice(head).ok());
            read::<integer::Convolution>(arguments)?.pack_into(
                filters,
                [bias?, multipliers?, shifts?],
                words,
                worker,
            )
        }
        (Loop::Bilinear, &[x]) => {
            let (resize, taps) = arguments.split_at_checked(size_of::<Bilinear>() / 4)?;
            read::<Bilinear>(resize)?.run(taps.as_chunks().0, x, y, worker)
        }
        (Loop::Warp, &[frame, map]) => {
            read::<Warp>(arguments)?.run(frame, *try_cast_slice(map).ok()?.first_chunk()?, y, worker)
        }
        (Loop::Suppression, &[table, state]) => {
            let (&limit, boxes) = try_cast_slice(table).ok()?.split_first()?;
            read::<Suppression>(arguments)?.run(
                boxes.as_chunks().0,
                limit,
                try_cast_slice(state).ok()?,
                y,
                worker,
            )
        }
        (Loop::Embedding, operands) => read::<Embedding>(arguments)?.run(operands, floats, worker),
        (Loop::Linear, operands) => read::<Linear>(arguments)?.run(operands, floats, worker),
        (Loop::Append, operands) => read::<Attention>(arguments)?.append(operands, y, worker),
        (Loop::Attention, operands) => read::<Attention>(arguments)?.attend(operands, floats, worker),
        _ => None,
    }
}

fn convolve(
    convolution: &float::Convolution,
    is_packed: bool,
    operands: &[&[u8]],
    y: Output<'_, f32>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    let mut floats = heapless::Vec::<&[f32], 16>::new();
    operands.iter().try_for_each(|bytes| floats.push(try_cast_slice(bytes).ok()?).ok())?;
    let (&[x, filters], stages) = floats.split_first_chunk()?;
    let weights = if is_packed {
        Weights::Packed(filters)
    } else {
        let depth = convolution.window.results as usize;
        Weights::Plain {
            filters: Strided { elements: Floats::F32(filters), matrix: 0, side: 1, depth },
            bias: None,
        }
    };
    convolution.run(x, weights, stages, y, worker)
}

fn read<T: Pod>(arguments: &[u32]) -> Option<&T> {
    bytemuck::try_from_bytes(bytemuck::cast_slice(arguments)).ok()
}
