//! Carries each number of a file to its place in a binding, and back.

use anyhow::{Context, Result};
use kernlet::ElementType::{F32, I32, U32};

use super::Target;
use super::types::Scalar;
use crate::array::Array;
use crate::array::convert::convert_number;

/// How the items of a file become those of a binding.
pub(super) struct Placement {
    /// Each number of an item: where the file has it, and where the binding does.
    pub pairs: Vec<(Scalar, Scalar)>,
    pub file_stride: usize,
    pub binding_stride: usize,
}

impl Scalar {
    fn range(&self) -> std::ops::Range<usize> {
        self.offset..self.offset + self.element.size()
    }

    /// For a message: where it is, in the item of this number.
    fn place(&self, item: usize) -> String {
        if self.name.is_empty() {
            format!("element {item}")
        } else {
            format!("`{}` of element {item}", self.name)
        }
    }
}

impl Placement {
    pub(super) fn scatter(&self, file: &[u8]) -> Result<Vec<u8>> {
        let items = (file.len() / self.file_stride) as u64;
        let mut bytes = Array::zeros(kernlet::ElementType::U8, &[items, self.binding_stride as u64])?.bytes;
        let items = file.chunks_exact(self.file_stride).zip(bytes.chunks_exact_mut(self.binding_stride));
        for (n, (item, placed)) in items.enumerate() {
            for (from, to) in &self.pairs {
                convert_number((from.element, &item[from.range()]), (to.element, &mut placed[to.range()]))
                    .with_context(|| format!("in {}", to.place(n)))?;
            }
        }
        Ok(bytes)
    }

    /// The way back, on which nothing may be rounded.
    pub(super) fn gather(&self, bytes: &[u8], file: &mut [u8]) -> Result<()> {
        let items = file.chunks_exact_mut(self.file_stride).zip(bytes.chunks_exact(self.binding_stride));
        for (n, (item, placed)) in items.enumerate() {
            for (to, from) in &self.pairs {
                convert_number((from.element, &placed[from.range()]), (to.element, &mut item[to.range()]))
                    .and_then(|exact| {
                        exact.then_some(()).with_context(|| format!("{} would round it", to.element))
                    })
                    .with_context(|| {
                        format!("{} needs an input of {} or f64", from.place(n), from.element)
                    })?;
            }
        }
        Ok(())
    }

    /// Stops converting if the file plainly holds the bits of the binding's numbers, as NumPy's `view` leaves them.
    /// It says whether that is so.
    pub(super) fn keep_bits(&mut self, file: &[u8], target: &Target<'_>) -> bool {
        let mixed = self.pairs.iter().any(|pair| pair.1.element != self.pairs[0].1.element);
        let is_bits = |item: &[u8], (from, to): &(Scalar, Scalar)| {
            let word = item[from.range()].try_into().map_or(0, i32::from_le_bytes);
            let ordinary_float = (1e-20..1e20).contains(&f32::from_bits(word as u32).abs());
            match (from.element, to.element) {
                (U32, F32) => ordinary_float,
                (I32, F32) => ordinary_float && mixed,
                // As a float, this is subnormal or an unusual NaN.
                (F32, I32 | U32) => (1..1 << 22).contains(&word.unsigned_abs()),
                (I32, U32) | (U32, I32) => word < 0,
                _ => false,
            }
        };
        let mut items = file.chunks_exact(self.file_stride);
        let found = items.find_map(|item| self.pairs.iter().find(|pair| is_bits(item, pair)));
        let Some((from, to)) = found else { return false };
        target.warn(format_args!(
            "its {} values look like the bits of {} values, so they are not converted; `--raw` asks for that",
            from.element, to.element
        ));
        self.stop_converting();
        true
    }

    /// Makes it copy the numbers that have one size on both sides.
    pub(super) fn stop_converting(&mut self) {
        let alike = self.pairs.iter_mut().filter(|(from, to)| from.element.size() == to.element.size());
        alike.for_each(|(from, to)| to.element = from.element);
    }
}
