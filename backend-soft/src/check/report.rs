//! All that the checker found, over any number of dispatches.

use core::fmt;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use serde::Serialize;

use super::finding::format_name;
use super::{Finding, Problem, Severity};
use crate::fixed::Format;
use crate::watch::{Site, printable};

/// The values that one line of a kernel computed in fixed point, or would have if none had saturated.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LineRange {
    /// The name of the entry point.
    pub kernel: String,
    /// The line.
    pub site: Site,
    /// The least value.
    pub low: f32,
    /// The greatest value.
    pub high: f32,
    /// The most fraction bits that leave room for both; none if no format does.
    pub fraction_bits: Option<u8>,
}

/// The findings of a checked device.
///
/// It displays them all, and the ranges of kernels that lose values in fixed point. `{:#}` shows every range.
#[derive(Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Dispatch by dispatch: errors first, and then in the order of the source.
    pub findings: Vec<Finding>,
    /// In fixed point, one for each line that computes floats.
    pub ranges: Vec<LineRange>,
}

impl Report {
    /// Whether no finding is an error.
    pub fn passed(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity != Severity::Error)
    }

    /// Whether there is no finding, not even a warning.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    /// The most fraction bits with which every line's values fit; none if no format is wide enough.
    pub fn fraction_bits(&self) -> Option<u8> {
        narrowest(self.ranges.iter())
    }

    /// One line of JSON with the fields of this type. A number that is not finite becomes `null`.
    #[inline]
    pub fn to_json(&self) -> String {
        crate::watch::json(self)
    }

    /// Adds a finding, or counts it as a repeat of one from an earlier dispatch.
    pub(super) fn add(&mut self, new: Finding) {
        let first = |finding: &Finding| match &finding.problem {
            Problem::Race { accesses, .. } => Some(accesses[0].site.clone()),
            _ => None,
        };
        let repeats = |old: &&mut Finding| {
            (&old.kernel, &old.variable, old.severity) == (&new.kernel, &new.variable, new.severity)
                && old.problem.kind() == new.problem.kind()
                && same_line(&old.site, &new.site)
                && first(old).zip(first(&new)).is_none_or(|(old, new)| same_line(&old, &new))
        };
        match self.findings.iter_mut().find(repeats) {
            Some(old) => old.count += new.count,
            None => self.findings.push(new),
        }
    }

    /// Widens the range of a line.
    pub(super) fn cover(&mut self, kernel: &str, site: Site, low: f32, high: f32) {
        let known = self.ranges.iter().position(|old| old.kernel == kernel && same_line(&old.site, &site));
        let place = known.unwrap_or(self.ranges.len());
        if known.is_none() {
            self.ranges.push(LineRange { kernel: kernel.into(), site, low, high, fraction_bits: None });
        }
        let range = &mut self.ranges[place];
        (range.low, range.high) = (range.low.min(low), range.high.max(high));
        let fits = |&bits: &u8| {
            let end = (1u32 << (31 - bits)) as f32;
            -end <= range.low && range.high < end
        };
        range.fraction_bits = (Format::MIN_FRACTION_BITS as u8..=Format::MAX_FRACTION_BITS as u8).rfind(fits);
    }

    fn table(&self, f: &mut fmt::Formatter<'_>, kernel: &str) -> fmt::Result {
        let ranges = self.ranges.iter().filter(|range| range.kernel == kernel);
        let width = ranges.clone().map(|range| range.site.to_string().chars().count()).max().unwrap_or(0);
        writeln!(f, "values in kernel `{}`, and the finest format that fits them:", printable(kernel))?;
        for LineRange { site, low, high, fraction_bits, .. } in ranges.clone() {
            let (fit, text) = (
                fraction_bits.map_or("none".into(), format_name),
                site.text.as_ref().or(site.spirv.as_ref()),
            );
            let (site, text) = (site.to_string(), printable(text.map_or("", |text| text.trim())));
            writeln!(f, "  {site:width$} {low:>13?} to {high:<13?} {fit:6}  {text}")?;
        }
        match narrowest(ranges) {
            Some(bits) => {
                writeln!(f, "  = every line fits {}, which has {bits} fraction bits\n", format_name(bits))
            }
            None => writeln!(f, "  = no format fits every line: scale the values down\n"),
        }
    }
}

fn narrowest<'a>(ranges: impl Iterator<Item = &'a LineRange>) -> Option<u8> {
    ranges.map(|range| range.fraction_bits).min().unwrap_or(Some(Format::MAX_FRACTION_BITS as u8))
}

fn same_line(a: &Site, b: &Site) -> bool {
    (a.line, &a.file, &a.text) == (b.line, &b.file, &b.text) && (a.line.is_some() || a == b)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}\n"))?;
        let mut shown = Vec::new();
        for LineRange { kernel, .. } in &self.ranges {
            let loses = |finding: &Finding| {
                finding.kernel == *kernel
                    && matches!(finding.problem, Problem::Saturation { .. } | Problem::Underflow { .. })
            };
            if !shown.contains(&kernel) && (f.alternate() || self.findings.iter().any(loses)) {
                shown.push(kernel);
                self.table(f, kernel)?;
            }
        }
        let count =
            |severity| match self.findings.iter().filter(|finding| finding.severity == severity).count() {
                1 => format!("1 {severity}"),
                count => format!("{count} {severity}s"),
            };
        write!(f, "{}, {}", count(Severity::Error), count(Severity::Warning))
    }
}

/// The same as `Display`, so that a failed assertion shows the source lines.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
