//! How long frames take, in a histogram of fixed size.

use std::fmt;
use std::time::Duration;

/// From one bucket to the next. The first is for a microsecond, and the last for minutes.
const GROWTH: f64 = 1.01;
const BUCKETS: usize = 2000;

pub(crate) struct Times {
    buckets: Vec<usize>,
    count: usize,
}

impl Times {
    pub(crate) fn new() -> Self {
        Self { buckets: vec![0; BUCKETS], count: 0 }
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn add(&mut self, time: Duration) {
        self.buckets[((time.as_secs_f64() * 1e6).log(GROWTH).round() as usize).min(BUCKETS - 1)] += 1;
        self.count += 1;
    }

    /// The milliseconds within which this share of the frames was done.
    fn within(&self, share: f64) -> f64 {
        let mut done = 0;
        let bucket = self.buckets.iter().take_while(|&count| {
            done += count;
            (done as f64) < share * self.count as f64
        });
        GROWTH.powi(bucket.count() as i32) / 1e3
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, most, all] = [0.5, 0.999, 1.0].map(|share| self.within(share));
        write!(
            f,
            "{} frames: median {median:.3} ms, 99.9th percentile {most:.3} ms, worst {all:.3} ms",
            self.count
        )
    }
}
