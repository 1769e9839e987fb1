//! Prints a run as Markdown, and draws it.

use std::collections::BTreeSet;

use kernlet_bench::chart::{self, Bar};
use kernlet_bench::report::{digits, geometric_mean, header, time};
use kernlet_simd::Level;

use crate::run::{Group, Row, Run};

/// The rows of one group, with their geometric mean and their worst if any has a peer.
struct Summary<'a> {
    group: Group,
    rows: Vec<&'a Row>,
    ratios: Option<(f64, &'a Row)>,
}

impl<'a> Summary<'a> {
    fn all(run: &'a Run) -> Vec<Self> {
        let mut groups: Vec<Group> = Vec::new();
        for row in &run.rows {
            groups.extend(Some(row.group).filter(|group| !groups.contains(group)));
        }
        let summary = |group: Group| {
            let rows: Vec<_> = run.rows.iter().filter(|row| row.group == group).collect();
            let ratios: Vec<_> = rows.iter().filter_map(|row| row.ratio()).collect();
            let worst =
                rows.iter().filter_map(|&row| Some((row.ratio()?, row))).max_by(|a, b| a.0.total_cmp(&b.0));
            Self { group, ratios: worst.map(|(_, worst)| (geometric_mean(&ratios), worst)), rows }
        };
        groups.into_iter().map(summary).collect()
    }

    fn misses_mean(&self) -> bool {
        self.ratios.zip(self.group.mean).is_some_and(|((mean, _), target)| mean > target)
    }

    fn verdict(&self) -> String {
        let count = |test: fn(&Row) -> bool| self.rows.iter().filter(|row| test(row)).count();
        let (failed, missed) = (count(|row| row.outcome.is_err()), count(misses));
        let mean = self.group.mean.map(|target| format!("mean {target}: {}", mark(self.misses_mean())));
        let each = self.group.each.map(|target| {
            let floor = self.group.floor;
            let over = if floor > 0.0 { format!(" over {}", time(floor)) } else { String::new() };
            let by = if missed > 0 { format!(" by {missed}") } else { String::new() };
            format!("each{over} {target}: {}{by}", mark(missed > 0))
        });
        // A target is not met by the rows that happened to run.
        let parts = [mean, each].into_iter().flatten().filter(|_| self.ratios.is_some());
        let parts = parts.filter(|part| failed == 0 || part.contains("missed"));
        parts.chain((failed > 0).then(|| format!("**{failed} failed**"))).collect::<Vec<_>>().join("; ")
    }
}

fn misses(row: &Row) -> bool {
    row.ratio().zip(row.target()).is_some_and(|(ratio, target)| ratio > target)
}

fn mark(missed: bool) -> &'static str {
    if missed { "**missed**" } else { "met" }
}

fn times(ratio: Option<f64>) -> String {
    ratio.map(|ratio| digits(ratio) + "×").unwrap_or_default()
}

pub(crate) fn print(run: &Run) {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let processor = model.map_or(std::env::consts::ARCH, |(_, name)| name);
    println!("On {processor}, with `{}`. A ratio is our time over the peer's.", Level::detect().name());

    let summaries = Summary::all(run);
    header(&["Group", "Rows", "Peer", "Geometric mean", "Worst", "At most"]);
    for summary in &summaries {
        let rows = summary.rows.iter().filter(|row| row.ratio().is_some());
        let peers: BTreeSet<_> =
            rows.clone().flat_map(|row| &row.outcome).map(|times| &*times.peer).collect();
        let (name, count, peers) = (summary.group.name, rows.count(), Vec::from_iter(peers).join("; "));
        let mean = times(summary.ratios.map(|(mean, _)| mean));
        let worst = summary.ratios.map(|(_, row)| format!("{}, {}", times(row.ratio()), row.name));
        println!(
            "| {name} | {count} | {peers} | {mean} | {} | {} |",
            worst.unwrap_or_default(),
            summary.verdict()
        );
    }

    header(&["Workload", "Kernlet", "Peer", "Ratio", "At most"]);
    for summary in &summaries {
        let is_shown = |row: &&&Row| run.args.all || !summary.group.is_sweep || row.outcome.is_err();
        for (n, row) in summary.rows.iter().filter(is_shown).enumerate() {
            if n == 0 {
                println!("| **{}** | | | | |", summary.group.name);
            }
            println!("| {} | {} |", row.name, cells(row));
        }
    }
    println!();
    run.notes.iter().for_each(|note| println!("- {note}"));
}

fn cells(row: &Row) -> String {
    match &row.outcome {
        Ok(both) => {
            let target =
                row.target().map(|target| format!("{target}: {}", mark(misses(row)))).unwrap_or_default();
            [time(both.ours), both.theirs.map(time).unwrap_or_default(), times(row.ratio()), target]
                .join(" | ")
        }
        Err(error) => format!("| | | **failed**: {}", error.replace(['\n', '|'], " ")),
    }
}

/// A bar for each row that has a peer. A sweep has one bar, for its mean.
pub(crate) fn chart(run: &Run) -> String {
    let mut bars = Vec::new();
    for summary in Summary::all(run) {
        let (Some((mean, worst)), group) = (summary.ratios, summary.group) else { continue };
        let missed = summary.misses_mean() || summary.rows.iter().any(|row| misses(row));
        let caption = format!("mean {}, worst {}", times(Some(mean)), times(worst.ratio()));
        bars.push(Bar { name: group.name.into(), ratio: mean, caption, missed });
        bars.extend(summary.rows.iter().filter(|_| !group.is_sweep).filter_map(|row| {
            let name = format!("\u{2003}{}", row.name);
            Some(Bar { name, ratio: row.ratio()?, caption: times(row.ratio()), missed: misses(row) })
        }));
    }
    chart::draw("Our time over the peer's; orange misses its target", &bars)
}
