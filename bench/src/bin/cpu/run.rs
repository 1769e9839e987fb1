//! One run of the benchmark: which rows it takes, how two sides take turns, and what they gave.

use std::time::Instant;

use kernlet::{BackendKind, Device, Options};
use kernlet_bench::Result;
use kernlet_bench::python::Python;
use kernlet_bench::report::time;
use kernlet_bench::timing::{Contender, Turn, median};
use serde_json::{Value, json};

use crate::Args;

/// Each side has between these many turns, as the time allows.
const TURNS: [usize; 2] = [3, 25];

/// Rows of one kind, whose targets are for our time over the peer's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Group {
    pub name: &'static str,
    /// The target of the geometric mean.
    pub mean: Option<f64>,
    /// The target of each row that takes either side over [`Self::floor`] seconds.
    pub each: Option<f64>,
    pub floor: f64,
    /// The table has only its worst row.
    pub is_sweep: bool,
}

impl Group {
    pub(crate) const fn new(name: &'static str, each: f64) -> Self {
        Self { name, mean: None, each: Some(each), floor: 0.0, is_sweep: false }
    }
}

/// The median seconds of each side.
#[derive(Clone)]
pub(crate) struct Times {
    pub ours: f64,
    /// There is none if the peer cannot run it.
    pub theirs: Option<f64>,
    pub peer: String,
}

pub(crate) struct Row {
    pub group: Group,
    pub name: String,
    pub outcome: std::result::Result<Times, String>,
}

impl Row {
    pub(crate) fn ratio(&self) -> Option<f64> {
        let times = self.outcome.as_ref().ok()?;
        Some(times.ours / times.theirs?)
    }

    pub(crate) fn target(&self) -> Option<f64> {
        let times = self.outcome.as_ref().ok()?;
        self.group
            .each
            .filter(|_| times.theirs.is_some_and(|theirs| theirs.max(times.ours) > self.group.floor))
    }

    pub(crate) fn to_json(&self) -> Value {
        let (group, name) = (self.group.name, &self.name);
        match &self.outcome {
            Ok(Times { ours, theirs, peer }) => {
                json!({"group": group, "name": name, "ours": ours, "theirs": theirs, "peer": peer})
            }
            Err(error) => json!({"group": group, "name": name, "error": error}),
        }
    }
}

pub(crate) struct Run {
    pub args: Args,
    pub python: Python,
    pub rows: Vec<Row>,
    /// What a reader of the table must also know.
    pub notes: Vec<String>,
}

impl Run {
    pub(crate) fn wants(&self, group: Group, name: &str) -> bool {
        let (title, filters) = (format!("{}: {name}", group.name).to_lowercase(), &self.args.filters);
        filters.is_empty() || filters.iter().any(|filter| title.contains(filter))
    }

    /// Measures a row, if it is wanted. One that fails is kept with its error, and the rest still run.
    pub(crate) fn row(
        &mut self,
        group: Group,
        name: &str,
        measure: impl FnOnce(&mut Self) -> Result<Times>,
    ) -> Option<Times> {
        let outcome = self.wants(group, name).then(|| measure(self))?;
        self.add(group, name, outcome)
    }

    pub(crate) fn add(&mut self, group: Group, name: &str, outcome: Result<Times>) -> Option<Times> {
        let outcome = outcome.map_err(|error| error.to_string());
        let progress = outcome.as_ref().map_or_else(String::clone, |times| {
            time(times.ours)
                + &times.theirs.map(|theirs| format!(" beside {}", time(theirs))).unwrap_or_default()
        });
        eprintln!("{}: {name}: {progress}", group.name);
        self.rows.push(Row { group, name: name.into(), outcome: outcome.clone() });
        outcome.ok()
    }

    /// Takes turns with the workload that Python has prepared, for this share of a row's time.
    pub(crate) fn beside_python(&mut self, facts: &Value, share: f64, ours: Contender<'_>) -> Result<Times> {
        let (seconds, peer) = (self.args.seconds * share, facts["peer"].as_str().unwrap_or_default().into());
        let ours: Side<'_> = &mut |turn| turn.take(ours);
        if facts["runs"] == false {
            return alternate(seconds, &mut [ours]).map(|times| Times { ours: times[0], theirs: None, peer });
        }
        let times = alternate(seconds, &mut [ours, &mut |turn| self.python.time(turn)])?;
        Ok(Times { ours: times[0], theirs: Some(times[1]), peer })
    }
}

/// Takes one turn, and gives its samples.
pub(crate) type Side<'a> = &'a mut dyn FnMut(Turn) -> Result<Vec<f64>>;

/// The median of each side, over turns that take about `seconds` in all.
pub(crate) fn alternate(seconds: f64, sides: &mut [Side<'_>]) -> Result<Vec<f64>> {
    let each = seconds / (TURNS[1] * sides.len()) as f64;
    let turn = Turn { warm: each / 4.0, length: each * 3.0 / 4.0, sample: 1e-4 };
    let (start, mut samples) = (Instant::now(), vec![Vec::new(); sides.len()]);
    for _ in (0..TURNS[1]).take_while(|&n| n < TURNS[0] || start.elapsed().as_secs_f64() < seconds) {
        for (side, samples) in sides.iter_mut().zip(&mut samples) {
            samples.extend(side(turn)?);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

/// The options of a software device that has room for any row.
pub(crate) fn options(threads: usize) -> Options {
    let mut options = Options::default();
    (options.backend, options.threads) = (Some(BackendKind::Soft), Some(threads));
    options.capacities.objects = 1 << 13;
    options
}

pub(crate) fn open(threads: usize) -> Result<Device> {
    Ok(kernlet::open_with(&options(threads))?)
}
