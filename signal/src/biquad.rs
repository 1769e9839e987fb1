//! Recursive filters, as cascades of second-order sections.

use kernlet_core::{Error, Result};

use crate::Sample;
use crate::sample::Factor;

/// A cascade that filters a stream, which starts with zeros. Each section is in direct form I.
#[derive(Clone, Copy, Debug)]
pub struct Biquads<T, const SECTIONS: usize> {
    factors: [[Factor; 5]; SECTIONS],
    /// The last two inputs of each section, and its last two results.
    history: [[T; 4]; SECTIONS],
}

impl<T: Sample, const SECTIONS: usize> Biquads<T, SECTIONS> {
    /// Takes rows of `[b0, b1, b2, a0, a1, a2]`, as SciPy's `output="sos"` gives them.
    ///
    /// Fixed point rounds each section's results to the sample's last place. Give no section a gain far below 1.
    pub const fn new(sections: &[[f64; 6]; SECTIONS]) -> Result<Self> {
        let (mut factors, mut n) = ([[Factor::ZERO; 5]; SECTIONS], 0);
        while n < 5 * SECTIONS {
            let section = normalised_section(&sections[n / 5]);
            if !Factor::suit::<T>(&section) {
                let rule = "a section's coefficients over its a0 must be finite, and in fixed point each below 8 \
                            and together below 16";
                return Err(Error::Operand(rule));
            }
            factors[n / 5][n % 5] = Factor::new::<T>(section[n % 5]);
            n += 1;
        }
        Ok(Self { factors, history: [[T::ZERO; 4]; SECTIONS] })
    }

    /// Filters the next samples of the stream in place. In fixed point the results saturate.
    pub fn run(&mut self, samples: &mut [T]) {
        for (&[b0, b1, b2, a1, a2], history) in self.factors.iter().zip(&mut self.history) {
            let [mut x1, mut x2, mut y1, mut y2] = *history;
            for sample in &mut *samples {
                let x = *sample;
                *sample = T::round(x.times(b0) + x1.times(b1) + x2.times(b2) + y1.times(a1) + y2.times(a2));
                (x1, x2, y1, y2) = (x, x1, *sample, y1);
            }
            *history = [x1, x2, y1, y2];
        }
    }

    /// Starts the stream again.
    pub fn reset(&mut self) {
        self.history = [[T::ZERO; 4]; SECTIONS];
    }
}

/// The factors of a section's input, of the two before it, and of its last two results.
pub const fn normalised_section(&[b0, b1, b2, a0, a1, a2]: &[f64; 6]) -> [f64; 5] {
    [b0 / a0, b1 / a0, b2 / a0, -a1 / a0, -a2 / a0]
}
