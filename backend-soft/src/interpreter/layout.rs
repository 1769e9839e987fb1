//! Divides scratch memory among a program's needs, with the widest batch that fits.

use kernlet_core::bytecode::{Grouping, Header};

/// The words of vector registers that stay in a first-level cache, beside the data that they work on.
const CACHED_WORDS: u32 = 5 << 10;
/// Fewer lanes than this spend too much on decoding, whatever the cache holds.
const LEAST_WANTED: u32 = 128;
/// More lanes than this save no more on decoding, and waste more on divergence.
const MOST_WANTED: u32 = 512;

/// Where each part of scratch memory starts, in words. The scalar registers come first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// Lanes in a chunk.
    pub(super) width: u32,
    /// The most invocations in a batch, and the words in a vector register. A multiple of `width`.
    pub(super) lanes: u32,
    /// The vector registers.
    pub(super) vectors: u32,
    /// The vector after the program's own, which says where each lane waits. One more follows it, for a result
    /// on its way to the active lanes of a register.
    pub(super) waits: u32,
    pub(super) shared: u32,
    /// Private memory. Each word of it is a row, with a place for each invocation that may be alive.
    pub(super) private: u32,
    pub(super) row: u32,
    /// A row for each kept vector, if the batches of a workgroup take turns between barriers.
    pub(super) kept: u32,
    /// The scalars as they were at the last barrier, in that case.
    pub(super) snapshot: u32,
}

impl Layout {
    /// Lays out `words` of scratch memory, if they hold one chunk of `width` lanes. With a width of 1 that
    /// takes exactly [`Header::scratch`], and since that is below 2^32 bytes no sum here overflows before it is
    /// checked.
    pub(super) fn new(
        header: &Header,
        [invocations, subgroup]: [u32; 2],
        width: u32,
        words: u32,
    ) -> Option<Self> {
        let whole = |count: u32| (count + width - 1) & !(width - 1);
        let (group, shared) = (whole(invocations), whole(header.shared));
        let scalars = u32::from(header.scalars) * width;
        let registers = u32::from(header.vectors) + Header::HIDDEN_VECTORS;
        let room = words.checked_sub(scalars + shared)?;
        let fitting = |room: u32, each: u32| room.checked_div(each).unwrap_or(0) & !(width - 1);
        let wanted = fitting(CACHED_WORDS, registers).clamp(LEAST_WANTED, MOST_WANTED);
        let most = fitting(room, registers + header.private);
        let (lanes, row, kept) = match header.grouping {
            Grouping::Barriers if most >= group => (group, group, 0),
            Grouping::Barriers => {
                let saved = u32::from(header.scalars - header.constants) * width;
                let rows = (header.private + u32::from(header.kept)).checked_mul(group)?;
                (fitting(room.checked_sub(rows)?.checked_sub(saved)?, registers), group, header.kept.into())
            }
            Grouping::Separate => (most.min(wanted).min(group), most.min(wanted).min(group), 0),
            Grouping::Merged => (most.min(wanted), most.min(wanted), 0),
        };
        let lanes =
            if header.has_subgroups() && lanes < invocations { lanes & !(subgroup - 1) } else { lanes };
        let waits = scalars + u32::from(header.vectors) * lanes;
        let private = waits + 2 * lanes + shared;
        let kept_at = private + header.private * row;
        (lanes != 0).then_some(Self {
            width,
            lanes,
            vectors: scalars,
            waits,

            shared: waits + 2 * lanes,
            private,
            row,
            kept: kept_at,
            snapshot: kept_at + kept * row,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stated_need_is_exact_and_every_layout_stays_inside() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (scalars, vectors, invocations) = (rng.u16(1..20), rng.u16(..20), rng.u32(1..300));
            let (grouping, subgroup) = (
                rng.choice([Grouping::Separate, Grouping::Barriers, Grouping::Merged]).unwrap(),
                4 << rng.u32(..6),
            );
            let header = Header {
                grouping,
                #[cfg(feature = "std")]
                subgroups: grouping != Grouping::Merged && rng.bool(),
                scalars,
                vectors,
                kept: rng.u16(..=vectors),
                constants: rng.u16(..=scalars),
                shared: rng.u32(..50),
                private: rng.u32(..5),
                ..Header::default()
            };
            let need = header.scratch(invocations) / 4;
            assert!(
                Layout::new(&header, [invocations, subgroup], 1, need).is_some(),
                "{header:?} {invocations}"
            );
            for width in [1, 16] {
                let words = rng.u32(..need * 20);
                let Some(layout) = Layout::new(&header, [invocations, subgroup], width, words) else {
                    assert!(width > 1 || words < need);
                    continue;
                };
                assert!(
                    !header.has_subgroups() || layout.lanes >= invocations || layout.lanes % subgroup == 0
                );
                let turns = header.grouping == Grouping::Barriers && layout.lanes < invocations;
                let saved = if turns { u32::from(scalars - header.constants) * width } else { 0 };
                assert!(layout.snapshot + saved <= words, "{header:?} {invocations} {layout:?}");
                assert!(!turns || layout.snapshot - layout.kept == u32::from(header.kept) * layout.row);
            }
        }
    }
}
