//! The triangles of a mel bank, as constants.

use crate::{Element, Expr, Graph, Result, Value};

/// For each band, its first bin and the weights from there on, which zeros fill up to `width`.
pub(super) struct Bank {
    first_bins: Value,
    weights: Value,
    pub width: usize,
}

impl Bank {
    /// `place` gives the triangle that rises over a bin, and the rising and the falling weight.
    pub(super) fn new<W: kernlet_core::Element>(
        graph: &mut Graph,
        [bins, bands]: [usize; 2],
        place: impl Fn(usize) -> Option<(usize, [W; 2])>,
    ) -> Result<Self> {
        graph.describe(Element::I32, &[bands, bins])?;
        let (mut first_bins, mut weights) = (vec![0; bands], vec![Vec::new(); bands]);
        for (bin, (rising, [rise, fall])) in (0..bins).filter_map(|bin| Some((bin, place(bin)?))) {
            for (band, weight) in [(rising, rise), (rising.wrapping_sub(1), fall)] {
                let Some(own) = weights.get_mut(band) else { continue };
                first_bins[band] = (bin - own.len()) as i32;
                own.push(weight);
            }
        }
        let width = weights.iter().map(Vec::len).fold(1, usize::max);
        weights.iter_mut().for_each(|own| own.resize(width, W::zeroed()));
        let weights = graph.constant_from(&[bands, width], &weights.concat())?;
        Ok(Self { first_bins: graph.constant_from(&[bands], &first_bins)?, weights, width })
    }

    /// The bin and the weight at a step along a band.
    pub(super) fn at(&self, band: &Expr, step: &Expr) -> (Expr, Expr) {
        (self.first_bins.at_index(band) + step, self.weights.at(&[band, step]))
    }
}
