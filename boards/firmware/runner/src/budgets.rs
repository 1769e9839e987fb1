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
    /// What the figure is divided by.
    per: u64,
    most: f64,
}

const fn budget(what: &'static str, image: &'static str, figure: &'static str, most: u32) -> Budget {
    Budget { what, image, figure, per: 1, most: most as f64 }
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
    // The figure that has been reached. The aim is 12 KiB: see docs/microcontrollers.md.
    budget("Flash with one native kernel, Cortex-M0 (bytes)", "native", "flash", 19 << 10),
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
    budget("Its flash without weights (bytes)", "keywords-size", "code", 40 << 10),
    budget("Person detection, Cortex-M4 (instructions)", "public-models", "person_detect", 15_000_000),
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
    println!("\n{:60}{:>10}{:>10}", "Budget, under QEMU", "Measured", "At most");
    for Budget { what, image, figure, per, most } in BUDGETS {
        let Some(figures) = known.get(image) else {
            println!("SKIPPED: the budget \"{what}\", since KERNLET_MODELS is not set");
            continue;
        };
        let total = figures.get(*figure).with_context(|| format!("`{image}` reported no `{figure}`"))?;
        // An image that counts nothing reports 0, which would be within any budget.
        ensure!(*total > 0 || *most == 0.0, "`{image}` measured no `{figure}`");
        let value = *total as f64 / *per as f64;
        let digits = if *per == 1 { 0 } else { 2 };
        println!("{what:60}{value:>10.digits$}{most:>10}{}", if value > *most { "  OVER" } else { "" });
        over += usize::from(value > *most);
    }
    // `no-panic` linked, or this would not be reached.
    println!("{:60}{:>10}{:>10}", "Reachable panics (a planted one fails the link)", 0, 0);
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
