//! Prints results as the Markdown tables of the manual.

/// Starts a Markdown table.
pub fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// A positive number with three significant digits, or with all those before the point.
pub fn digits(value: f64) -> String {
    format!("{value:.0$}", (2.0 - value.log10().floor()) as usize)
}

/// Seconds, in the unit that suits them.
pub fn time(seconds: f64) -> String {
    let larger = [("s", 1.0), ("ms", 1e-3)].into_iter().find(|&(_, unit)| seconds >= unit);
    let (name, unit) = larger.unwrap_or(("µs", 1e-6));
    format!("{} {name}", digits(seconds / unit))
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// The geometric mean of some ratios, and their range.
pub fn summary(ratios: &[f64]) -> String {
    assert!(!ratios.is_empty(), "nothing was compared");
    let mean = geometric_mean(ratios);
    let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().fold(ratios[0], pick));
    format!("{}×, from {}× to {}×", digits(mean), digits(least), digits(most))
}
