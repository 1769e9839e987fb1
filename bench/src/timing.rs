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

/// One contender's turn, in seconds. A peer in Python takes its turns in the same way.
#[derive(Clone, Copy)]
pub struct Turn {
    /// How long it runs before it is timed. It runs at least once.
    pub warm: f64,
    /// How long it is timed for. It gives at least one sample.
    pub length: f64,
    /// About how long a sample is. Shorter work is repeated, so that the clock's cost does not count.
    pub sample: f64,
}

impl Turn {
    /// The seconds of one run, in each sample.
    pub fn take(self, work: Contender<'_>) -> Result<Vec<f64>> {
        let (start, mut runs) = (Instant::now(), 0.0);
        while runs == 0.0 || start.elapsed().as_secs_f64() < self.warm {
            work()?;
            runs += 1.0;
        }
        let count = (self.sample * runs / start.elapsed().as_secs_f64()) as u32 + 1;
        let (start, mut seconds) = (Instant::now(), Vec::new());
        while seconds.is_empty() || start.elapsed().as_secs_f64() < self.length {
            let sample = Instant::now();
            (0..count).try_for_each(|_| work())?;
            seconds.push(sample.elapsed().as_secs_f64() / f64::from(count));
        }
        Ok(seconds)
    }
}

/// The middle value.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
