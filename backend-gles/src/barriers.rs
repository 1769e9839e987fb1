//! Chooses the bits of `glMemoryBarrier`.

use kernlet_core::Usage;
use kernlet_core::backend::Barrier;

/// The bits that a barrier needs, or 0. GL itself orders everything but a shader's stores, and a bit names
/// the *next* use.
pub(crate) fn bits(Barrier { from, to }: Barrier) -> u32 {
    let overtakes_a_load =
        to.contains(Usage::STORAGE_WRITE) && from.intersects(Usage::STORAGE_READ | Usage::UNIFORM);
    if !from.contains(Usage::STORAGE_WRITE) && !overtakes_a_load {
        return 0;
    }
    [
        (Usage::STORAGE_READ | Usage::STORAGE_WRITE, glow::SHADER_STORAGE_BARRIER_BIT),
        (Usage::UNIFORM, glow::UNIFORM_BARRIER_BIT),
        (Usage::INDIRECT, glow::COMMAND_BARRIER_BIT),
        (Usage::COPY_SRC | Usage::COPY_DST, glow::BUFFER_UPDATE_BARRIER_BIT),
    ]
    .into_iter()
    .filter(|(uses, _)| to.intersects(*uses))
    .fold(0, |all, (_, bit)| all | bit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_store_the_bit_names_the_next_use() {
        for (to, expected) in [
            (Usage::STORAGE_READ, 0x2000),
            (Usage::STORAGE_WRITE, 0x2000),
            (Usage::UNIFORM, 0x4),
            (Usage::INDIRECT, 0x40),
            (Usage::COPY_SRC, 0x200),
            (Usage::COPY_DST, 0x200),
            (Usage::all(), 0x2244),
        ] {
            assert_eq!(bits(Barrier { from: Usage::STORAGE_WRITE | Usage::COPY_DST, to }), expected, "{to}");
        }
    }

    #[test]
    fn a_store_waits_for_earlier_loads_and_copies_order_themselves() {
        for from in [Usage::STORAGE_READ, Usage::UNIFORM] {
            assert_eq!(bits(Barrier { from, to: Usage::STORAGE_WRITE }), 0x2000);
            assert_eq!(bits(Barrier { from, to: Usage::COPY_DST }), 0);
        }
        assert_eq!(bits(Barrier { from: Usage::COPY_SRC | Usage::COPY_DST, to: Usage::all() }), 0);
    }
}
