//! How a matrix of weights is stored.
//!
//! Floats lie row by row. Block weights lie in *panels* of 16 rows, so that a vector holds one word of many rows and no
//! sum crosses its lanes. A panel has a *block* for each 32 columns: groups of one word for each row, and then an `f16`
//! scale for each row. A word of 8-bit levels has four columns. One of 4-bit levels has eight, with the first four in the
//! low halves of its bytes.

use half::{bf16, f16};

/// The rows of a panel.
pub const PANEL: usize = 16;
/// The columns of a block.
pub const BLOCK: usize = 32;

/// How the weights of a matrix are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// 32-bit floats, row by row.
    F32 = 0,
    /// 16-bit floats, row by row.
    F16 = 1,
    /// The upper halves of 32-bit floats, row by row.
    BF16 = 2,
    /// 8 bits each, with a scale for each 32 of a row.
    Q8 = 3,
    /// 4 bits each, with a scale for each 32 of a row.
    Q4 = 4,
}

/// The format with this number.
pub(super) fn format(number: u32) -> Option<Format> {
    [Format::F32, Format::F16, Format::BF16, Format::Q8, Format::Q4].get(number as usize).copied()
}

/// The bits of a weight, apart from its scale.
pub const fn bits(format: Format) -> usize {
    match format {
        Format::F32 => 32,
        Format::F16 | Format::BF16 => 16,
        Format::Q8 => 8,
        Format::Q4 => 4,
    }
}

/// Whether it has levels and scales.
pub const fn has_blocks(format: Format) -> bool {
    bits(format) <= 8
}

/// The bytes of a block whose levels have these bits.
pub const fn block_bytes(bits: usize) -> usize {
    PANEL * (BLOCK * bits / 8 + 2)
}

/// The size of a matrix, if its columns are whole blocks.
pub fn bytes(format: Format, rows: usize, columns: usize) -> Option<usize> {
    let blocks = (columns > 0 && columns.is_multiple_of(BLOCK)).then_some(columns / BLOCK)?;
    if has_blocks(format) {
        rows.div_ceil(PANEL).checked_mul(blocks)?.checked_mul(block_bytes(bits(format)))
    } else {
        rows.checked_mul(blocks)?.checked_mul(BLOCK * bits(format) / 8)
    }
}

/// The byte of a block that has a row's level for a column, and the bit at which that starts.
const fn place(bits: usize, row: usize, column: usize) -> (usize, usize) {
    let per_word = 32 / bits;
    ((column / per_word * PANEL + row) * 4 + column % 4, column % per_word / 4 * 4)
}

const fn scale_place(bits: usize, row: usize) -> usize {
    block_bytes(bits) - 2 * (PANEL - row)
}

/// Stores whole rows of `columns` weights, which are whole blocks. Fails with a weight that the format cannot hold.
pub fn encode(format: Format, weights: &[f32], columns: usize) -> Result<Vec<u8>, f32> {
    let greatest = match format {
        Format::F32 => f32::MAX,
        Format::BF16 => bf16::MAX.to_f32(),
        _ => f16::MAX.to_f32(),
    };
    if let Some(&weight) = weights.iter().find(|weight| !(-greatest..=greatest).contains(weight)) {
        return Err(weight);
    }
    Ok(match format {
        Format::F32 => weights.iter().flat_map(|weight| weight.to_le_bytes()).collect(),
        Format::F16 => weights.iter().flat_map(|&weight| f16::from_f32(weight).to_le_bytes()).collect(),
        Format::BF16 => weights.iter().flat_map(|&weight| bf16::from_f32(weight).to_le_bytes()).collect(),
        Format::Q8 => encode_blocks::<8>(weights, columns),
        Format::Q4 => encode_blocks::<4>(weights, columns),
    })
}

fn encode_blocks<const BITS: usize>(weights: &[f32], columns: usize) -> Vec<u8> {
    let panel_bytes = columns / BLOCK * block_bytes(BITS);
    let mut bytes = vec![0; (weights.len() / columns).div_ceil(PANEL) * panel_bytes];
    for (row, weights) in weights.chunks_exact(columns).enumerate() {
        let blocks = bytes[row / PANEL * panel_bytes..].chunks_exact_mut(block_bytes(BITS));
        for (block, weights) in blocks.zip(weights.as_chunks().0) {
            let (levels, scale) = quantise(weights, (1 << (BITS - 1)) as f32);
            for (column, level) in levels.into_iter().enumerate() {
                let (byte, bit) = place(BITS, row % PANEL, column);
                block[byte] |= level << bit;
            }
            block[scale_place(BITS, row % PANEL)..][..2].copy_from_slice(&scale.to_le_bytes());
        }
    }
    bytes
}

/// Levels from 0 up to `2 × zero`, and the scale with which `level − zero` is nearest to the weights.
fn quantise(weights: &[f32; BLOCK], zero: f32) -> ([u8; BLOCK], f16) {
    // There is one more level below zero than above, so the weight of most magnitude gets the lowest.
    let extreme = weights.iter().fold(0.0f32, |most, &x| if x.abs() > most.abs() { x } else { most });
    let factor = if extreme.abs() > 1e-30 { -zero / extreme } else { 0.0 };
    let levels = weights.map(|weight| (weight * factor + zero + 0.5).min(2.0 * zero - 1.0) as u8);
    let (mut products, mut squares) = (0.0, 0.0);
    for (weight, level) in weights.iter().zip(levels) {
        let steps = f32::from(level) - zero;
        (products, squares) = (products + weight * steps, squares + steps * steps);
    }
    (levels, f16::from_f32(products / squares.max(1.0)))
}

/// Reads one row of a matrix, which has as many columns as `weights` has room for.
pub fn decode_row(format: Format, matrix: &[u8], row: usize, weights: &mut [f32]) -> Option<()> {
    let (bits, rows) = (bits(format), if has_blocks(format) { PANEL } else { 1 });
    let stored = matrix.chunks_exact(bytes(format, rows, weights.len())?).nth(row / rows)?;
    let halves = stored.as_chunks().0;
    for (column, weight) in weights.iter_mut().enumerate() {
        *weight = match format {
            Format::F32 => f32::from_le_bytes(stored.as_chunks().0[column]),
            Format::F16 => f16::from_le_bytes(halves[column]).to_f32(),
            Format::BF16 => bf16::from_le_bytes(halves[column]).to_f32(),
            Format::Q8 | Format::Q4 => {
                let (block, (byte, bit)) =
                    (column / BLOCK * block_bytes(bits), place(bits, row % PANEL, column % BLOCK));
                let level = i32::from(stored[block + byte]) >> bit & ((1 << bits) - 1);
                let scale = f16::from_le_bytes(halves[(block + scale_place(bits, row % PANEL)) / 2]);
                (level - (1 << (bits - 1))) as f32 * scale.to_f32()
            }
        };
    }
    Some(())
}
