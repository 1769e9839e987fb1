//! Times contenders in turn, so that a drift in clocks or load falls on all of them alike.

use std::time::Instant;

use crate::Result;

/// One run of one contender.
pub type Contender<'a> = &'a mut dyn FnMut() -> Result;

/// How a contender waits for the driver. Only those that wait alike are compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    /// It asks again and again, which takes a core.
    Polling,
    /// It sleeps in the driver.
    Blocking,
}

/// The median seconds that each contender takes, over `rounds` turns of `runs` runs each.
///
/// Each turn starts with one run that is not counted.
pub fn race<const N: usize>(
    rounds: usize,
    runs: usize,
    mut contenders: [Contender<'_>; N],
) -> Result<[f64; N]> {
    let mut seconds = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (contender, seconds) in contenders.iter_mut().zip(&mut seconds) {
            contender()?;
            for _ in 0..runs {
                let start = Instant::now();
                contender()?;
                seconds.push(start.elapsed().as_secs_f64());
            }
        }
    }
    Ok(seconds.map(median))
}

/// The middle value.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
