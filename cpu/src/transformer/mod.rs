//! The loops of a transformer. Each takes rows of floats, one for each token, and works only on those that are in use.

mod attention;
mod blocks;
mod cache;
mod floats;
mod linear;
#[cfg(test)]
mod tests;
pub mod weights;

pub use cache::Attention;
pub use linear::{Embedding, Linear};

/// The first word of an operand.
fn integer(bytes: &[u8]) -> Option<i32> {
    bytes.first_chunk().copied().map(i32::from_le_bytes)
}

/// How many of the rows of `tokens` are in use.
fn in_use(count: &[u8], tokens: u32) -> Option<usize> {
    Some(integer(count)?.max(0).cast_unsigned().min(tokens) as usize)
}

/// The first `rows × columns` floats of an operand.
fn floats(bytes: &[u8], rows: usize, columns: usize) -> Option<&[f32]> {
    bytemuck::try_cast_slice(bytes).ok()?.get(..rows.checked_mul(columns)?)
}
