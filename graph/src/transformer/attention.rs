//! Causal attention, with a cache of keys and values that lasts from run to run.

use kernlet_cpu::transformer as loops;

use super::{Form, Layer, operand, rows, sized, with_columns};
use crate::graph::Kind;
use crate::{Element, Graph, Result, Value};

/// The sizes of an [`attention`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attention {
    /// The heads of queries.
    pub heads: usize,
    /// The heads of keys and of values. Each serves `heads / key_heads` neighbouring heads of queries.
    pub key_heads: usize,
    /// The elements of a head: an even number, up to 256.
    pub head_size: usize,
    /// The positions that the cache holds.
    pub capacity: usize,
    /// What the cache holds: `F16` by default, or `F32`.
    pub cache: Element,
    /// What the scores are multiplied by: `1 / √head_size` by default.
    pub scale: f32,
    /// A [table](super::rotary_table) of `capacity` rows, by which queries and keys are [rotated](super::rotary).
    pub rotary: Option<Value>,
}

impl Attention {
    /// With these fields.
    pub fn new(heads: usize, key_heads: usize, head_size: usize, capacity: usize) -> Self {
        let scale = (head_size as f32).sqrt().recip();
        Self { heads, key_heads, head_size, capacity, cache: Element::F16, scale, rotary: None }
    }
}

/// Adds attention, in which each token sees itself and all positions before it.
///
/// A row of `tokens` has the queries, then the keys and then the values, each head after head. A row of the result has
/// `heads × head_size` elements. `start` is the first token's position: the tokens take the cache's places from there on,
/// and see what earlier runs put before it. So a smaller `start` forgets the end of a text, and 0 begins a new one.
///
/// A token whose position is outside the cache changes nothing, and its results are NaN.
pub fn attention(
    graph: &mut Graph,
    tokens: Value,
    start: Value,
    count: Option<Value>,
    how: &Attention,
) -> Result<Value> {
    let (Attention { heads, key_heads, head_size, capacity, cache, scale, rotary }, (len, width)) =
        (*how, rows(tokens));
    let require = |holds: bool, rule: String| if holds { Ok(()) } else { Err(graph.error(rule)) };
    let most = loops::Attention::MAX_HEAD;
    require(
        heads > 0 && heads.is_multiple_of(key_heads),
        format!("{heads} heads cannot share {key_heads} of keys"),
    )?;
    require(
        (2..=most).contains(&head_size) && head_size.is_multiple_of(2),
        format!("a head has {head_size} elements, but must have an even number up to {most}"),
    )?;
    let needed = heads.saturating_add(key_heads.saturating_mul(2)).saturating_mul(head_size);
    require(
        width == needed,
        format!("a token has {width} elements, but its queries, keys and values need {needed}"),
    )?;
    require(cache.is_float(), format!("a cache holds F16 or F32, not {cache:?}"))?;
    require(scale > 0.0 && scale.is_finite(), format!("the scores cannot be scaled by {scale}"))?;
    let rotated = rotary.map_or(0, |table| rows(table).1);
    require(
        rotary.is_none_or(|table| {
            rows(table).0 == capacity && rotated <= head_size && rotated.is_multiple_of(2)
        }),
        format!("the table of rotations must have {capacity} rows, of an even length up to {head_size}"),
    )?;
    let attention = loops::Attention {
        tokens: len as u32,
        heads: key_heads as u32,
        group: (heads / key_heads) as u32,
        head_size: head_size as u32,
        capacity: capacity.try_into().unwrap_or(u32::MAX),
        rotated: rotated as u32,
        is_half: (cache == Element::F16).into(),
        scale,
    };
    let state = graph.describe(cache, &[attention.cache_len().unwrap_or(usize::MAX)]);
    let state =
        state.map_err(|error| graph.error(format!("a cache of {capacity} positions: {}", error.cause())))?;

    let first = [super::count(graph, count, len)?, operand(graph, "the tokens", tokens, Element::F32)?];
    let start = sized(graph, "the start", start, Element::I32, 1)?;
    let table =
        rotary.map_or(Ok(start), |table| operand(graph, "the table of rotations", table, Element::F32))?;
    let zero = graph.constant_from(&[], &[0u32])?;
    let state = graph.push(state, Kind::State(zero.node), 0);
    let append = Layer::new(Form::Append(attention), first, &[], &[start, table, state]);
    let filled = append.add(graph, cache, state.shape(), 0)?;
    graph.update(state, filled)?;
    let (shape, macs) =
        (with_columns(tokens, heads * head_size), (len * heads * head_size).saturating_mul(2 * capacity));
    Layer::new(Form::Attention(attention), first, &[], &[start, table, filled]).add(
        graph,
        Element::F32,
        &shape,
        macs,
    )
}
