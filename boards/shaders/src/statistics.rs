//! Reads the line in which one of Mesa's compilers reports on a shader.

use std::fmt;

#[derive(Debug, PartialEq)]
pub(crate) struct Statistics {
    instructions: f64,
    /// The compiler's estimate for one pass through the code, if it gives one.
    cycles: Option<f64>,
    /// More threads hide more of the memory's delay, and each has fewer registers.
    threads: f64,
    pub(crate) spills: u32,
    fills: u32,
}

impl Statistics {
    pub(crate) const HEADING: &str =
        "| Kernel | Instructions | Cycles | Threads | Spills:fills |\n|---|---|---|---|---|";

    /// The line is a heading, and then figures with their names, such as `4 threads`, between commas.
    pub(crate) fn parse(message: &str) -> Option<Self> {
        let (_, figures) = message.split_once("shader: ")?;
        let field = |name: &str| {
            figures.split(',').find_map(|field| field.trim().strip_suffix(name)?.strip_suffix(' '))
        };
        let number = |name: &str| field(name)?.parse().ok();
        let (spills, fills) = field("spills:fills")?.split_once(':')?;
        Some(Self {
            instructions: number("inst")?,
            cycles: number("cycles").or_else(|| number("inst-and-stalls")).or_else(|| number("bundles")),
            threads: number("threads")?,
            spills: spills.parse().ok()?,
            fills: fills.parse().ok()?,
        })
    }
}

/// The cells of a row of the table.
impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instructions, cycles, threads, spills, fills } = self;
        let cycles = cycles.map_or(String::new(), |cycles| format!("{cycles:.0}"));
        write!(f, "{instructions} | {cycles} | {threads} | {spills}:{fills}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spill_is_read_from_each_compilers_line_and_other_messages_are_passed_over() {
        for (figures, row) in [
            (
                "69 inst, 2 threads, 6 max-temps, 3:4 spills:fills, 1 sfu-stalls, 70 inst-and-stalls",
                "69 | 70 | 2 | 3:4",
            ),
            ("43 inst, 25 bundles, 1 registers, 4 threads, 0 loops, 1:9 spills:fills", "43 | 25 | 4 | 1:9"),
            ("61 inst, 6.000000 cycles, 0.187500 fma, 2 threads, 0:0 spills:fills", "61 | 6 | 2 | 0:0"),
        ] {
            assert_eq!(
                Statistics::parse(&format!("MESA_SHADER_COMPUTE shader: {figures}")).unwrap().to_string(),
                row
            );
        }
        assert_eq!(Statistics::parse("Falling back to strategy 'lower thread count'"), None);
    }
}
