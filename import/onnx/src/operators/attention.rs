//! Attention, and rotary embeddings. Their tensors are `[batch, heads, places, depth]`, or have the heads in their last axis.

use super::products::matrix_product;
use super::*;

pub(super) const OPERATORS: &[Entry] = &[("Attention", attention), ("RotaryEmbedding", rotary)];

/// Input `n`, with an axis of heads. The attribute `count` says how many those are, if it has none.
fn by_head(op: &mut Op<'_>, n: usize, count: &str) -> Result<Tensor> {
    let (x, heads) = (op.ranked(n, 3..=4)?, size(op.integer(count, 0), count)?);
    let &[batch, places, width] = &x.shape[..] else { return Ok(x) };
    Ok(op.reshape(&x, &[batch, places, heads, width / heads.max(1)])?.transposed(&[0, 2, 1, 3]))
}

/// Undoes that, if input 0 needed it.
fn as_given(op: &mut Op<'_>, y: Tensor) -> Result<Tensor> {
    if op.input(0)?.rank() == 4 {
        return Ok(y);
    }
    op.reshape(&y.transposed(&[0, 2, 1, 3]), &[y.shape[0], y.shape[2], y.shape[1].saturating_mul(y.shape[3])])
}

fn attention(op: &mut Op<'_>) -> Result<Tensor> {
    let (queries, mut keys, mut values) =
        (by_head(op, 0, "q_num_heads")?, by_head(op, 1, "kv_num_heads")?, by_head(op, 2, "kv_num_heads")?);
    let new = keys.shape[2];
    if op.optional(4).is_some() {
        let [past_keys, past_values] = [op.ranked(4, 4..=4)?, op.ranked(5, 4..=4)?];
        (keys, values) =
            (movement::join(op, &[past_keys, keys], 2)?, movement::join(op, &[past_values, values], 2)?);
    }
    let (&[batch, heads, places, depth], &[_, shared, len, _]) = (&queries.shape[..], &keys.shape[..]) else {
        unreachable!("`by_head` gives 4 axes")
    };
    let (scale, cap, is_causal) = (
        op.float("scale", (depth as f32).sqrt().recip()),
        op.float("softcap", 0.0),
        op.flag("is_causal", false),
    );
    let (shape, grouped) =
        ([batch, heads, places, len], |last: usize| [batch, shared, heads / shared.max(1), places, last]);
    // Heads that share their keys are rows of one product.
    let multiply = |op: &mut Op<'_>, x: &Tensor, by: &Tensor| {
        let (x, by) = (
            op.reshape(x, &grouped(x.shape[3]))?,
            op.reshape(by, &[&by.shape[..2], &[1], &by.shape[2..]].concat())?,
        );
        matrix_product(op, &x, &by).and_then(|y| op.reshape(&y, &[batch, heads, places, by.shape[4]]))
    };
    let products = multiply(op, &queries, &keys.transposed(&[0, 1, 3, 2]))?;
    let scaled = op.like(&products, |at| products.at(at) * scale)?;
    let capped =
        op.like(&scaled, |at| if cap > 0.0 { (scaled.at(at) / cap).tanh() * cap } else { scaled.at(at) })?;
    let (mask, lens) = (op.optional(3), op.optional(6).map(|lens| along(op, &lens, &shape, 0)).transpose()?);
    let mask_len = mask.as_ref().and_then(|mask| mask.shape.last().copied()).unwrap_or(len);
    let mask = mask.map(|mask| within(mask, &resized(&shape, &[3], mask_len))).transpose()?;
    let masked = op.like(&capped, |at| {
        let is_open = lens.iter().fold(at[3].lt(mask_len), |is_open, lens| is_open & at[3].lt(lens.at(at)));
        let is_open = if is_causal { is_open & at[3].le(&at[2] + (len - new)) } else { is_open };
        match &mask {
            Some(mask) if mask.element == Element::Bool => {
                (is_open & mask.at(at)).select(capped.at(at), f32::NEG_INFINITY)
            }
            mask => is_open.select(
                mask.iter().fold(capped.at(at), |score, mask| score + mask.at(at).to_f32()),
                f32::NEG_INFINITY,
            ),
        }
    })?;
    let shares = normalisations::softmax(op, &masked, &[3], false)?;
    let y = multiply(op, &shares, &values)?;
    let stage =
        [scaled, capped, masked, shares].into_iter().nth(op.integer("qk_matmul_output_mode", 0) as usize);
    op.others = [keys, values].into_iter().chain(stage).collect();
    as_given(op, y)
}

fn rotary(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, is_interleaved) = (by_head(op, 0, "num_heads")?, op.flag("interleaved", false));
    let turned = Some(size(op.integer("rotary_embedding_dim", 0), "rotary_embedding_dim")?)
        .filter(|&turned| turned > 0)
        .unwrap_or(x.shape[3]);
    let (tables, positions, half) = ([op.input(1)?, op.input(2)?], op.optional(3), turned / 2);
    ensure!(
        turned <= x.shape[3]
            && turned == 2 * half
            && tables.iter().all(|table| table.shape.last() == Some(&half)),
        "tables of {:?} cannot turn {turned} of {} numbers",
        tables[0].shape,
        x.shape[3]
    );
    let y = op.like(&x, |at| {
        let (pair, is_first) =
            if is_interleaved { (&at[3] / 2, (&at[3] % 2).eq(0)) } else { (&at[3] % half, at[3].lt(half)) };
        let (place, apart) = ([at[0].clone(), at[2].clone()], if is_interleaved { 1 } else { half as i32 });
        let row = positions.as_ref().map_or(place.to_vec(), |positions| vec![positions.at(&place)]);
        let [cosine, sine] =
            tables.each_ref().map(|table| table.at(&[&row[..], std::slice::from_ref(&pair)].concat()));
        let other = x.at(&moved(at, 3, &at[3] + is_first.select(apart, -apart))) * sine;
        at[3].lt(turned).select(x.at(at) * cosine + is_first.select(-&other, &other), x.at(at))
    })?;
    as_given(op, y)
}
