//! The table of budgets, and the check of the measured figures against it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, ensure};

use crate::images::{self, Image};
use crate::{Figures, build};

struct Budget {
    what: &'static str,
    image: &'static str,
    figure: &'static str,
    /// An image whose `data` is taken from the figure.
    less: Option<&'static str>,
    /// What the figure is divided by.
    per: u64,
    most: f64,
}

const fn budget(what: &'static str, image: &'static str, figure: &'static str, most: u32) -> Budget {
    Budget { what, image, figure, less: None, per: 1, most: most as f64 }
}

/// The flash of a keyword image, less its weights and its test's bytes.
const fn without_weights(what: &'static str, image: &'static str, most: u32) -> Budget {
    Budget { less: Some("keywords-size"), ..budget(what, image, "flash", most) }
}

const MACS: u64 = 64 * 64 * 64;

const BUDGETS: &[Budget] = &[
    budget("Flash with the fixed-point interpreter, Cortex-M0 (bytes)", "interpreter", "flash", 48 << 10),
    budget("RAM beyond pool and scratch (bytes)", "interpreter", "ram", 1 << 10),
    budget("Stack at its deepest (bytes)", "stack", "stack", 2 << 10),
    budget("Float routines in a fixed-point image", "interpreter", "floats", 0),
    Budget {
        per: MACS,
        ..budget("Interpreted Q16.16 product, Cortex-M4 (instructions/MAC)", "matmul", "instructions", 90)
    },
    budget("Flash with one native kernel, Cortex-M0 (bytes)", "native", "flash", 19 << 10),
    budget("Flash with one native kernel, Cortex-M0, direct runner (bytes)", "direct", "flash", 4 << 10),
    budget("Longest critical section (instructions)", "sections", "device", 600),
    budget("Longest critical section, direct runner (instructions)", "sections", "direct", 0),
    budget("Complex FFT of 512, Cortex-M4F (instructions)", "signal", "fft", 38_000),
    budget("FIR of 32 taps × 512, Cortex-M4F (instructions)", "signal", "fir", 30_000),
    budget("MFCC frame, Cortex-M4F (instructions)", "signal", "mfcc", 38_000),
    budget("MFCC frame, Cortex-M0, in fixed point (instructions)", "signal-m0", "mfcc", 350_000),
    budget("Frame of the integer front end, Cortex-M0 (instructions)", "signal-m0", "micro", 200_000),
    Budget {
        per: MACS,
        ..budget("Native Q16.16 product, Cortex-M4 (instructions/MAC)", "native-matmul", "instructions", 18)
    },
    Budget {
        per: MACS,
        ..budget("The same through 16×16 tiles (instructions/MAC)", "native-tiled", "instructions", 18)
    },
    // Without the DSP instructions, two unpackings and a multiplication would take 3 by themselves.
    Budget {
        per: 4 * 2 * 1024,
        ..budget("Native packed dot products, Cortex-M4 (instructions/MAC)", "native-matmul", "dot", 3)
    },
    // A body that declined would still be exact, so only a count shows that the hand-written ones run.
    budget("A small int8 classifier, Cortex-M4 (instructions)", "own-models", "instructions", 430_000),
    // About a tenth above what has been reached, and well under CMSIS-NN: see docs/microcontrollers.md.
    budget("Keyword spotting, Cortex-M4 (instructions)", "keywords-size", "instructions", 5_250_000),
    without_weights("Its flash without weights (bytes)", "keywords-size", 40 << 10),
    without_weights(
        "Flash of the keyword image without weights, direct runner (bytes)",
        "keywords-direct",
        20 << 10,
    ),
    budget("Keyword spotting, Cortex-M33 (instructions)", "keywords-m33", "instructions", 5_000_000),
    budget("Keyword spotting, Cortex-M55 (instructions)", "keywords-m55", "instructions", 2_000_000),
    budget("Keyword spotting, RV32IMC (instructions)", "keywords-riscv", "instructions", 12_000_000),
    budget("Keyword spotting, Cortex-M0 (instructions)", "keywords-m0", "instructions", 20_000_000),
    budget("Person detection, Cortex-M4 (instructions)", "public-models", "person_detect", 15_000_000),
    budget("Activations of person_detect (bytes)", "public-models", "activations in bands", 28 << 10),
    // 15% more than the 13.5 million that it takes whole.
    budget(
        "Person detection in those, Cortex-M4 (instructions)",
        "public-models",
        "person_detect_in_bands",
        15_500_000,
    ),
    budget("ResNet-8, Cortex-M4 (instructions)", "public-models", "pretrainedResnet_quant", 17_000_000),
    budget("The longest slice of a public model (instructions)", "public-models", "slice", 400_000),
];

/// Prints every budget, and fails if one is passed. It runs the images that are not in `known`.
pub(crate) fn check(mut known: HashMap<&'static str, Figures>) -> Result<()> {
    for name in BUDGETS.iter().map(|budget| budget.image).chain(["no-panic"]) {
        let image = images::named(name)?;
        if let (Entry::Vacant(entry), true) = (known.entry(name), image.is_available()) {
            entry.insert(crate::run(image)?);
        }
    }
    planted_panic_fails_the_link()?;
    let mut over = 0;
    println!("\n{:68}{:>10}{:>10}", "Budget, under QEMU", "Measured", "At most");
    for Budget { what, image, figure, less, per, most } in BUDGETS {
        let Some(figures) = known.get(image) else {
            println!("SKIPPED: the budget \"{what}\", since KERNLET_MODELS is not set");
            continue;
        };
        let total = figures.get(*figure).with_context(|| format!("`{image}` reported no `{figure}`"))?;
        // An image that counts nothing reports 0, which would be within any budget.
        ensure!(*total > 0 || *most == 0.0, "`{image}` measured no `{figure}`");
        let value = (total - less.map_or(0, |image| known[image]["data"])) as f64 / *per as f64;
        let digits = if *per == 1 { 0 } else { 2 };
        println!("{what:68}{value:>10.digits$}{most:>10}{}", if value > *most { "  OVER" } else { "" });
        over += usize::from(value > *most);
    }
    // `no-panic` linked, or this would not be reached.
    println!("{:68}{:>10}{:>10}", "Reachable panics (a planted one fails the link)", 0, 0);
    ensure!(over == 0, "{over} over budget");
    Ok(())
}

/// Shows that the link of `no-panic` proves something.
fn planted_panic_fails_the_link() -> Result<()> {
    let planted = Image { features: "planted-panic", ..*images::named("no-panic")? };
    let output = build::cargo("build", &planted).output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        !output.status.success() && messages.contains("undefined symbol: a_panic_is_reachable"),
        "a planted panic did not fail the link:\n{messages}"
    );
    Ok(())
}
