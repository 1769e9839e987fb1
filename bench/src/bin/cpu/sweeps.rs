//! Runs ops over neighbouring shapes, odd ones included, and finds the worst cliff between two of them.

use kernlet::ops::{Operator, Reduction, Sampling};

use crate::ops::{self, Form, Op};
use crate::run::{Group, Run, Times};

const FEW_ROWS: Group = Group { is_sweep: true, ..Group::new("1 to 64 rows by [1536, 576]", 1.1) };
const ODD: Group = Group { name: "Odd shapes", each: None, ..FEW_ROWS };
const CLIFFS: Group = Group::new("Cliffs", 1.5);
const ROWS: [usize; 20] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 31, 32, 33, 48, 63, 64];

/// One op at sizes that rise.
struct Sweep<'a> {
    /// With `N` for the size.
    name: &'a str,
    /// Each run of sizes are neighbours.
    sizes: &'a [&'a [usize]],
    /// The work grows with this power of the size.
    power: i32,
    op: &'a dyn Fn(usize) -> Op,
}

fn product(sides: [usize; 3]) -> Op {
    ops::product(sides, Form::default(), 1)
}

const ODD_SHAPES: &[Sweep<'_>] = &[
    Sweep {
        name: "Product, N³",
        sizes: &[&[31, 32, 33], &[63, 64, 65], &[127, 128, 129], &[511, 512, 513]],
        power: 3,
        op: &|n| product([n; 3]),
    },
    Sweep {
        name: "Product, N columns",
        sizes: &[&[1, 2, 3, 4], &[47, 48, 49]],
        power: 1,
        op: &|n| product([256, n, 256]),
    },
    Sweep {
        name: "Product, depth N",
        sizes: &[&[3, 4, 5], &[15, 16, 17]],
        power: 1,
        op: &|n| product([256, 256, n]),
    },
    Sweep {
        name: "3×3 on N×N×32",
        sizes: &[&[7, 8], &[27, 28, 29]],
        power: 2,
        op: &|n| ops::convolution(n, 32, 32, 3),
    },
    Sweep {
        name: "3×3 on 28×28×N",
        sizes: &[&[3, 4], &[31, 32, 33]],
        power: 1,
        op: &|n| ops::convolution(28, n, 32, 3),
    },
    Sweep {
        name: "N filters of 1×1",
        sizes: &[&[63, 64, 65]],
        power: 1,
        op: &|n| ops::convolution(28, 64, n, 1),
    },
    Sweep {
        name: "Add of a row of N",
        sizes: &[&[3, 4, 5], &[63, 64, 65]],
        power: 1,
        op: &|n| ops::arithmetic(Operator::Add, "add", &[1024, n], &[n]),
    },
    Sweep {
        name: "Sums of rows of N",
        sizes: &[&[7, 8, 9], &[255, 256, 257]],
        power: 1,
        op: &|n| ops::reduce(Reduction::Sum, "add", &[512, n], 1),
    },
    Sweep {
        name: "Softmax of rows of N",
        sizes: &[&[15, 16, 17], &[1000, 1024]],
        power: 1,
        op: &|n| ops::softmax(&[128, n]),
    },
    Sweep {
        name: "Transpose, N²",
        sizes: &[&[63, 64, 65], &[511, 512, 513]],
        power: 2,
        op: &|n| ops::transpose(&[n, n]),
    },
    Sweep {
        name: "FFT of N",
        sizes: &[&[400, 480, 512], &[1000, 1021, 1024]],
        power: 1,
        op: &|n| ops::fft(16, n),
    },
    Sweep { name: "FIR of N taps", sizes: &[&[31, 32, 33]], power: 1, op: &|n| ops::fir(16_383, n) },
    Sweep {
        name: "Bilinear resize to N×N",
        sizes: &[&[223, 224, 225]],
        power: 2,
        op: &|n| ops::resize(Sampling::Bilinear, [480, 640, 3], [n, n]),
    },
    Sweep {
        name: "Area resize of N channels",
        sizes: &[&[1, 2, 3, 4]],
        power: 1,
        op: &|n| ops::resize(Sampling::Area, [479, 641, n], [97, 129]),
    },
];

pub(crate) fn compare(run: &mut Run) {
    let mut cliffs = Vec::new();
    for (half, transposed) in [(false, false), (false, true), (true, false), (true, true)] {
        let name = format!(
            "N rows, {}{}",
            if half { "f16" } else { "f32" },
            if transposed { ", transposed" } else { "" }
        );
        let op = &|m| ops::product([m, 1536, 576], Form { transposed, half }, 1);
        cliffs.extend(Sweep { name: &name, sizes: &[&ROWS], power: 1, op }.worst_cliff(run, FEW_ROWS));
    }
    cliffs.extend(ODD_SHAPES.iter().filter_map(|sweep| sweep.worst_cliff(run, ODD)));
    for (name, times) in cliffs {
        run.add(CLIFFS, &name, Ok(times));
    }
}

impl Sweep<'_> {
    /// Adds a row for each size, and gives the size that is furthest over what a neighbour allows it.
    fn worst_cliff(&self, run: &mut Run, group: Group) -> Option<(String, Times)> {
        let mut steps = Vec::new();
        for sizes in self.sizes {
            let mut timed = Vec::new();
            for &size in *sizes {
                let name = format!("{}, N = {size}", self.name);
                if run.wants(group, &name) || run.wants(CLIFFS, &name) {
                    let outcome = (self.op)(size).race(run, 0.25);
                    timed.extend(run.add(group, &name, outcome).map(|times| (size, times.ours)));
                }
            }
            steps.extend(timed.array_windows().flat_map(|&[less, more]| allowances(less, more, self.power)));
        }
        let worst =
            steps.into_iter().max_by(|a, b| (a.seconds / a.allowed).total_cmp(&(b.seconds / b.allowed)))?;
        let times =
            Times { ours: worst.seconds, theirs: Some(worst.allowed), peer: "a neighbouring size".into() };
        Some((format!("{}: {} beside {}", self.name, worst.size, worst.neighbour), times))
    }
}

/// A size's time, beside the time that a neighbour's makes reasonable.
struct Allowance {
    size: usize,
    neighbour: usize,
    seconds: f64,
    allowed: f64,
}

/// Less work should take no more time, and more work no more time for each unit of it.
fn allowances(less: (usize, f64), more: (usize, f64), power: i32) -> [Allowance; 2] {
    let growth = (more.0 as f64 / less.0 as f64).powi(power);
    [
        Allowance { size: less.0, neighbour: more.0, seconds: less.1, allowed: more.1 },
        Allowance { size: more.0, neighbour: less.0, seconds: more.1, allowed: less.1 * growth },
    ]
}
