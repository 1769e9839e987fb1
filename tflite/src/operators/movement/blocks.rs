//! The operators that move blocks of a picture into its channels or its batch, and back.

use super::*;
use crate::schema::{DepthToSpaceOptions, SpaceToDepthOptions};

/// Swaps the axis of a block's rows with that of the blocks across.
const INTERLEAVE: [usize; 6] = [0, 1, 3, 2, 4, 5];

pub(super) fn depth_to_space(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, block) = (op.input(0)?, positive(op.options::<DepthToSpaceOptions>()?.block_size, "block size")?);
    let ([batch, height, width, channels], area) = (picture(x)?, block.saturating_mul(block));
    ensure!(channels.is_multiple_of(area), "{channels} channels do not make blocks of {block} by {block}");
    let y = transposed(op, x.reshape(&[batch, height, width, block, block, channels / area])?, &INTERLEAVE)?;
    op.give(y.reshape(&[batch, height * block, width * block, channels / area])?)
}

pub(super) fn space_to_depth(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, block) = (op.input(0)?, positive(op.options::<SpaceToDepthOptions>()?.block_size, "block size")?);
    let [batch, height, width, channels] = picture(x)?;
    ensure!(height % block == 0 && width % block == 0, "blocks of {block} do not tile {height} by {width}");
    let y = transposed(
        op,
        x.reshape(&[batch, height / block, block, width / block, block, channels])?,
        &INTERLEAVE,
    )?;
    op.give(y.reshape(&[batch, height / block, width / block, block * block * channels])?)
}

fn picture(x: Value) -> Result<[usize; 4]> {
    x.shape().try_into().or_else(|_| malformed(format!("it takes 4 axes, not the shape {:?}", x.shape())))
}

pub(super) fn space_to_batch(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, border) = (op.input(0)?, pads::zero(op)?);
    let (blocks, sides) = blocks(op, x)?;
    let (batch, mut shape) = (x.shape()[0], x.shape().to_vec());
    shape[0] = batch.saturating_mul(product(&blocks));
    for (n, extent) in pads::padded(&x.shape()[1..], &sides).into_iter().enumerate() {
        ensure!(extent % blocks[n] == 0, "blocks of {} do not tile {extent}", blocks[n]);
        shape[n + 1] = extent / blocks[n];
    }
    op.give_map(&shape, |at| {
        let mut from = at.to_vec();
        from[0] = &at[0] % batch;
        for (n, &block) in blocks.iter().enumerate() {
            let within = &at[0] / (batch * product(&blocks[n + 1..])) % block;
            from[n + 1] = &at[n + 1] * block + within - sides[n][0];
        }
        pads::is_inside(&from, x.shape()).select(x.at(&from), border)
    })
}

pub(super) fn batch_to_space(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input(0)?;
    let ((blocks, crops), mut shape) = (blocks(op, x)?, x.shape().to_vec());
    ensure!(shape[0] % product(&blocks) == 0, "a batch of {} does not make blocks of {blocks:?}", shape[0]);
    shape[0] /= product(&blocks);
    for (n, crop) in crops.iter().enumerate() {
        let whole = shape[n + 1] * blocks[n];
        ensure!(crop[0] + crop[1] <= whole, "it crops {crop:?} from an extent of {whole}");
        shape[n + 1] = whole - crop[0] - crop[1];
    }
    op.give_map(&shape, |at| {
        let mut from = at.to_vec();
        for (n, &block) in blocks.iter().enumerate() {
            let uncropped = &at[n + 1] + crops[n][0];
            from[0] = &from[0] + &uncropped % block * (shape[0] * product(&blocks[n + 1..]));
            from[n + 1] = uncropped / block;
        }
        x.at(&from)
    })
}

/// A block's extent on each axis that follows the batch, and the borders there.
fn blocks(op: &mut Op<'_, '_>, x: Value) -> Result<(Vec<usize>, Vec<[usize; 2]>)> {
    let blocks = op.sizes(1, "block sizes")?;
    ensure!(
        blocks.len() < x.shape().len() && !blocks.contains(&0),
        "its block sizes do not suit the shape {:?}",
        x.shape()
    );
    let sides = pads::sides(op, 2, blocks.len())?;
    Ok((blocks, sides))
}
