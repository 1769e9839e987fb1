//! Runs a loop in every way that a backend may, for the tests.

use core::fmt::Debug;
use core::ops::Range;

use bytemuck::Pod;
use kernlet_simd::Level;

use crate::{Alone, Output, Parts, Scratch, Worker};

/// Ends the loop after every second range, as the end of a slice does.
struct Interrupted {
    parts: Alone,
    asked: usize,
    is_done: bool,
}

// SAFETY: it deals what `Alone` does.
#[allow(unsafe_code, reason = "the trait's promise")]
unsafe impl Parts for Interrupted {
    fn next(&mut self, count: usize, cost: usize) -> Option<Range<usize>> {
        self.asked += 1;
        if self.asked.is_multiple_of(3) {
            return None;
        }
        let parts = self.parts.next(count, cost);
        self.is_done = parts.is_none();
        parts
    }
}

/// What a loop makes of `start` on each level, with parts dealt singly and all at once. It must write nothing else.
pub(crate) fn results<T: Pod>(
    start: &[T],
    run: impl Fn(Output<'_, T>, &mut Worker<'_>) -> Option<()>,
) -> Vec<(&'static str, Vec<T>)> {
    let (mut results, mut scratch) = (Vec::new(), vec![0xff; 1 << 20]);
    let mut levels = Level::all();
    levels.dedup_by_key(|level| core::mem::discriminant(level));
    for (level, most) in levels.into_iter().flat_map(|level| [(level, 1), (level, usize::MAX)]) {
        let mut y = [start, &[T::zeroed(); 64]].concat();
        let mut parts = Interrupted { parts: Alone::new(most), asked: 0, is_done: false };
        while !parts.is_done {
            scratch[..1 << 16].fill(0xff);
            let mut worker = Worker { level, scratch: Scratch::new(&mut scratch), parts: &mut parts };
            run(y[..start.len()].as_mut().into(), &mut worker).expect("the loop takes these sizes");
        }
        let after = y.split_off(start.len());
        assert!(bytemuck::cast_slice::<T, u8>(&after).iter().all(|&byte| byte == 0));
        results.push((level.name(), y));
    }
    results
}

/// Whether a loop refuses its arguments, given a result of `len` elements.
pub(crate) fn refuses<T: Pod>(
    len: usize,
    run: impl FnOnce(Output<'_, T>, &mut Worker<'_>) -> Option<()>,
) -> bool {
    let (mut y, mut scratch, parts) = (vec![T::zeroed(); len], vec![0; 1 << 20], &mut Alone::new(1));
    run(
        y.as_mut_slice().into(),
        &mut Worker { level: Level::detect(), scratch: Scratch::new(&mut scratch), parts },
    )
    .is_none()
}

#[track_caller]
pub(crate) fn assert_equal<T: PartialEq + Debug>(
    results: Vec<(&str, Vec<T>)>,
    expected: &[T],
    case: impl Debug,
) {
    for (level, got) in results {
        assert_eq!(got.len(), expected.len());
        if let Some(at) = got.iter().zip(expected).position(|(got, expected)| got != expected) {
            panic!("{level}, {case:?}: element {at} is {:?}, not {:?}", got[at], expected[at]);
        }
    }
}

/// Each element may be off by `error × (1 + its value)`.
#[track_caller]
pub(crate) fn assert_close(results: Vec<(&str, Vec<f32>)>, expected: &[f64], error: f64, case: impl Debug) {
    for (level, got) in results {
        assert_eq!(got.len(), expected.len());
        for (at, (got, expected)) in got.into_iter().zip(expected).enumerate() {
            let is_near = (f64::from(got) - expected).abs() <= error * (1.0 + expected.abs());
            assert!(is_near, "{level}, {case:?}: element {at} is {got}, not {expected}");
        }
    }
}

/// Multiples of 1/16 within ±4, whose sums and products are exact.
pub(crate) fn floats(len: usize) -> Vec<f32> {
    (0..len).map(|_| f32::from(fastrand::i8(-64..=64)) / 16.0).collect()
}

pub(crate) fn bytes(len: usize) -> Vec<u8> {
    (0..len).map(|_| fastrand::u8(..)).collect()
}
