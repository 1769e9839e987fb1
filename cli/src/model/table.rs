//! The table of a model's steps.

use std::time::Duration;

use super::Outline;

impl Outline {
    /// A line for each step and one for their total, with a column of times if those are given.
    pub(crate) fn table(&self, times: Option<&[Duration]>) -> String {
        let shapes: Vec<_> = self.steps.iter().map(|step| format!("{:?}", step.shape)).collect();
        let name_width = self.steps.iter().map(|step| step.name.chars().count()).fold(16, usize::max).min(60);
        let shape_width = shapes.iter().map(String::len).fold(18, usize::max);
        let line = |number: &str, name: &str, result: &str, macs: &str, time: Option<String>| {
            let time = time.map(|time| format!(" {time:>10}")).unwrap_or_default();
            format!("{number:>5}  {name:<name_width$} {result:<shape_width$} {macs:>12}{time}\n")
        };
        let micros = |time: Duration| format!("{:.1}", time.as_secs_f64() * 1e6);
        let mut text = line("layer", "op", "result", "MACs", times.map(|_| "µs".into()));
        for (n, (step, shape)) in self.steps.iter().zip(&shapes).enumerate() {
            let time = times.map(|times| micros(times[n]));
            text += &line(&n.to_string(), &step.name, shape, &step.macs.to_string(), time);
        }
        text + &line("total", "", "", &self.macs().to_string(), times.map(|times| micros(times.iter().sum())))
    }
}
