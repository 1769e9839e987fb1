//! Overlapping triangles over the bins of a spectrum. A bin lies on the rising side of one, and the falling side of the last.

/// `BANDS` triangles over an FFT of `N`, whose weights are `W`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Triangles<W, const N: usize, const BANDS: usize> {
    first_bin: usize,
    /// The bins under the first triangle's rising side, and then those under each one's falling side.
    lead: u16,
    falls: [u16; BANDS],
    /// For each of those bins, the rising weight and the falling one.
    weights: [W; N],
    bins: usize,
}

impl<W: Copy, const N: usize, const BANDS: usize> Triangles<W, N, BANDS> {
    pub(crate) const fn empty(zero: W) -> Self {
        const { assert!(BANDS > 0 && N <= 1 << 16, "a bank has a band, and an FFT of at most 65,536") };
        Self { first_bin: 0, lead: 0, falls: [0; BANDS], weights: [zero; N], bins: 0 }
    }

    /// Adds the next bin, which is below `N / 2`. It lies where the triangle numbered `rising` rises, up to `BANDS`.
    pub(crate) const fn push(&mut self, bin: usize, rising: usize, [rise, fall]: [W; 2]) {
        if self.bins == 0 {
            self.first_bin = bin;
        }
        *if rising == 0 { &mut self.lead } else { &mut self.falls[rising - 1] } += 1;
        (self.weights[2 * self.bins], self.weights[2 * self.bins + 1]) = (rise, fall);
        self.bins += 1;
    }

    /// Gives each band its sum of the `level` of each bin, which `add` weighs.
    #[inline(always)]
    pub(crate) fn sums<B, L: Copy, S: Default>(
        &self,
        bins: &[B],
        level: impl Fn(&B) -> L,
        add: impl Fn(S, L, W) -> S,
        mut give: impl FnMut(usize, S),
    ) {
        let (mut bins, mut weights) =
            (bins.get(self.first_bin..).unwrap_or_default(), self.weights.as_chunks().0);
        let mut side = |width: u16, mut falling: S| {
            let (width, mut rising) = (..usize::from(width), S::default());
            let pairs = bins.split_off(width).unwrap_or_default().iter();
            for (bin, &[rise, fall]) in pairs.zip(weights.split_off(width).unwrap_or_default()) {
                let level = level(bin);
                (rising, falling) = (add(rising, level, rise), add(falling, level, fall));
            }
            (rising, falling)
        };
        let mut risen = side(self.lead, S::default()).0;
        for (band, &width) in self.falls.iter().enumerate() {
            let whole;
            (risen, whole) = side(width, risen);
            give(band, whole);
        }
    }
}
