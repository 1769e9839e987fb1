//! Turns a clock's ticks into nanoseconds.

/// Replaces readings of a counter with nanoseconds since the earliest of them.
///
/// The counter has `bits` valid bits, from 1 to 64, and may have wrapped, as long as the readings span less
/// than half of its range.
pub fn ticks_to_nanos(readings: &mut [u64], bits: u32, picos_per_tick: u64) {
    let Some(&first) = readings.first() else { return };
    let unused = 64u32.saturating_sub(bits);
    let since_first =
        |ticks: u64| (ticks.wrapping_sub(first).wrapping_shl(unused) as i64).wrapping_shr(unused);
    let earliest = readings.iter().map(|&ticks| since_first(ticks)).min().unwrap_or(0);
    for reading in readings {
        let ticks = since_first(*reading).abs_diff(earliest);
        let whole = (ticks / 1000).saturating_mul(picos_per_tick);
        *reading = whole.saturating_add((ticks % 1000).saturating_mul(picos_per_tick) / 1000);
    }
}

#[cfg(test)]
mod tests {
    use super::ticks_to_nanos;

    #[test]
    fn a_36_bit_counter_may_wrap_between_readings() {
        let mut readings = [(1 << 36) - 10, 0xabc << 36 | 30];
        ticks_to_nanos(&mut readings, 36, 52_083);
        assert_eq!(readings, [0, 2083]);
    }

    #[test]
    fn the_earliest_reading_is_zero_wherever_it_stands() {
        let mut readings = [5_000_000_007, 7, 1007];
        ticks_to_nanos(&mut readings, 64, 1000);
        assert_eq!(readings, [5_000_000_000, 0, 1000]);
    }
}
