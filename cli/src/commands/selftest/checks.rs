//! One check for each kind of fault that drivers are known to have had.

use anyhow::{Result, ensure};
use kernlet::{Device, Grid};

use super::expect;

#[derive(Clone, Copy)]
pub(super) struct Check {
    pub(super) name: &'static str,
    pub(super) run: fn(&Device) -> Result<()>,
}

pub(super) const CHECKS: &[Check] = &[
    Check { name: "Workgroup atomics count every invocation", run: atomics },
    Check { name: "Barriers order a tree sum", run: barriers },
    Check { name: "Every element is computed in place", run: in_place },
    Check { name: "GELU, tanh, sigmoid and softmax hold far from zero", run: activations },
    Check { name: "Short tensors round-trip, and leave their neighbours alone", run: neighbours },
];

/// Runs a kernel whose one binding starts as `data`, and gives what it leaves there.
fn transform<T: kernlet::Element>(
    device: &Device,
    source: &str,
    data: &[T],
    groups: usize,
) -> Result<Vec<T>> {
    let tensor = device.tensor_from(data)?;
    device.run(device.compile(source)?, tensor, Grid::groups(groups))?;
    Ok(device.to_vec(tensor)?)
}

/// A Mali driver gave 1 for 16.
fn atomics(device: &Device) -> Result<()> {
    expect(
        "the counts",
        &transform(device, include_str!("atomics.wgsl"), &[0u32; 64 * 16], 64)?,
        &[16; 64 * 16],
    )
}

fn barriers(device: &Device) -> Result<()> {
    let numbers: Vec<u32> = (1..=64 * 32).collect();
    let sums: Vec<u32> = numbers.chunks(64).flat_map(|group| [group.iter().sum(); 64]).collect();
    expect("the sums", &transform(device, include_str!("tree.wgsl"), &numbers, 32)?, &sums)
}

/// A Raspberry Pi 4 computed only the first.
fn in_place(device: &Device) -> Result<()> {
    let next = |&n: &u32| (n != 1).then(|| if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 });
    let numbers: Vec<u32> = (1..=300).collect();
    let steps: Vec<u32> =
        numbers.iter().map(|&n| std::iter::successors(Some(n), next).count() as u32 - 1).collect();
    expect(
        "the step counts",
        &transform(device, include_str!("collatz.wgsl"), &numbers, numbers.len())?,
        &steps,
    )
}

/// On a Mali, `tanh` overflowed inside, and GELU became NaN below -13.
fn activations(device: &Device) -> Result<()> {
    let inputs = [-100.0f32, -20.0, -13.24, -1.5, 0.5, 13.24, 20.0, 100.0];
    let rows: Vec<f32> = inputs.iter().flat_map(|&x| [x; 4]).collect();
    let found = transform(device, include_str!("activations.wgsl"), &rows, inputs.len())?;
    for (x, found) in inputs.map(f64::from).into_iter().zip(found.chunks(4)) {
        let gelu = 0.5 * x * (1.0 + (0.797_884_560_8 * (x + 0.044_715 * x.powi(3))).tanh());
        let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
        let right =
            [("gelu", gelu), ("tanh", x.tanh()), ("sigmoid", sigmoid(x)), ("softmax", sigmoid(2.0 * x))];
        for ((name, right), &found) in right.into_iter().zip(found) {
            // A NaN fails this too.
            let close = (f64::from(found) - right).abs() <= 1e-3 * right.abs().max(1.0);
            ensure!(close, "{name}({x:.2}) is {found}, not {right:.4}");
        }
    }
    Ok(())
}

/// Memory that is not coherent is flushed in atoms of up to 256 bytes, and Broadcom's went stale. So the host
/// rewrites one tensor while the device works on those beside it, at sizes just around the atoms.
fn neighbours(device: &Device) -> Result<()> {
    let increment = device.compile(include_str!("increment.wgsl"))?;
    for words in [1, 15, 17, 63, 65] {
        let pattern = |seed: u32| (0..words).map(|n| seed * 1000 + n).collect::<Vec<u32>>();
        let (left, middle) = (device.tensor_from(&pattern(0))?, device.tensor_from(&pattern(0))?);
        let right = device.tensor_from(&pattern(0))?;
        for round in 1..=4 {
            let grid = Grid::groups(words as usize);
            device.run(increment, left, grid)?;
            device.run(increment, right, grid)?;
            device.submit();
            device.write(middle, &pattern(10 * round))?;
            let name = |which: &str| format!("the {which} tensor of {} bytes", 4 * words);
            expect(&name("written"), &device.to_vec(middle)?, &pattern(10 * round))?;
            device.run(increment, middle, grid)?;
            expect(&name("computed"), &device.to_vec(middle)?, &pattern(10 * round + 1))?;
            for tensor in [left, right] {
                expect(&name("neighbouring"), &device.to_vec(tensor)?, &pattern(round))?;
            }
        }
    }
    Ok(())
}
