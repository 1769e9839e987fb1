//! Marks the kernels of `exercises.wgsl`, or of another file: `exercises [FILE.wgsl]`.
//!
//! A kernel passes if its numbers are right and the checker finds no race, stray index or other fault.

use std::process::ExitCode;

use kernlet::check::Checker;
use kernlet::compiler::{Options, Source};
use kernlet::{Grid, Named};

/// A kernel's name, its workgroups, the lengths of its inputs and output, and each element of the answer.
type Exercise = (&'static str, [usize; 2], [usize; 2], fn(&[i32], &[i32], usize) -> i32);

const EXERCISES: [Exercise; 8] = [
    ("map", [1, 1], [64, 64], |a, _, i| 3 * a[i]),
    ("guard", [2, 1], [100, 100], |a, b, i| a[i] - b[i]),
    ("table", [2, 2], [12, 120], |a, b, i| a[i / 12] * b[i % 12]),
    ("reverse", [1, 1], [64, 64], |a, _, i| a[63 - i]),
    ("histogram", [2, 1], [128, 10], |a, _, i| a.iter().filter(|&&value| value == i as i32).count() as i32),
    ("sum", [2, 1], [128, 2], |a, _, i| a[i * 64..][..64].iter().sum()),
    ("scan", [1, 1], [64, 64], |a, _, i| a[..=i].iter().sum()),
    ("product", [2, 2], [256, 256], |a, b, i| (0..16).map(|k| a[i / 16 * 16 + k] * b[k * 16 + i % 16]).sum()),
];

fn mark(
    source: &Source<'_>,
    (name, groups, [inputs, outputs], answer): Exercise,
) -> Result<(), Box<dyn std::error::Error>> {
    let device = Checker::open()?;
    let kernel = device.compile_with(source, &Options::new().entry(name))?;
    let [a, b] = [(); 2].map(|()| (0..inputs).map(|_| fastrand::i32(0..10)).collect::<Vec<_>>());
    let (x, y, out) = (device.tensor_from(&a)?, device.tensor_from(&b)?, device.tensor::<i32>([outputs])?);
    // Arguments for declarations that the kernel does not use are ignored.
    let args = (Named("a", x), Named("b", y), Named("out", out), Named("counts", out));
    device.run(kernel, args, Grid::groups(groups))?;
    let report = device.report()?;
    if !report.is_clean() {
        return Err(report.to_string().into());
    }
    match device.to_vec(out)?.into_iter().enumerate().find(|&(i, got)| got != answer(&a, &b, i)) {
        Some((i, got)) => Err(format!("element {i} is {got}, but should be {}", answer(&a, &b, i)).into()),
        None => Ok(()),
    }
}

fn main() -> kernlet::Result<ExitCode> {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/exercises/exercises.wgsl");
    let source = Source::read(std::env::args().nth(1).unwrap_or(own.into()))?;
    for (n, exercise) in EXERCISES.into_iter().enumerate() {
        if let Err(why) = mark(&source, exercise) {
            println!("{}. {}: not yet\n{why}", n + 1, exercise.0);
            return Ok(ExitCode::FAILURE);
        }
        println!("{}. {}: passed", n + 1, exercise.0);
    }
    Ok(ExitCode::SUCCESS)
}
