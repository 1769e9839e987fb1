//! Prints results as the tables of `docs/performance.md`.

/// Starts a Markdown table.
pub fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// A positive number with three significant digits, or with all those before the point.
pub fn digits(value: f64) -> String {
    format!("{value:.0$}", (2.0 - value.log10().floor()) as usize)
}

/// The geometric mean of some ratios, and their range.
pub fn summary(ratios: &[f64]) -> String {
    assert!(!ratios.is_empty(), "nothing was compared");
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().fold(ratios[0], pick));
    format!("{}×, from {}× to {}×", digits(mean), digits(least), digits(most))
}
