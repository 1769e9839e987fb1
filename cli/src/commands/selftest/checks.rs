//! One check for each kind of fault that drivers are known to have had.

use anyhow::{Result, ensure};
use kernlet::{Device, Grid};

use super::{Warning, expect};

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
    Check { name: "A replay waits for the fill before it", run: fill_then_replay },
    Check { name: "Long loops run to their end", run: long_loop },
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

/// The Raspberry Pi's Vulkan driver lets a replay's first kernel overtake a fill, which has a queue of its own there.
fn fill_then_replay(device: &Device) -> Result<()> {
    let (increment, data) =
        (device.compile(include_str!("increment.wgsl"))?, device.tensor::<u32>([32_768])?);
    // The kernel takes the end of the tensor, which the fill reaches last.
    let end = data.slice(data.len() - 256..)?;
    let bundle = device.record(|encoder| encoder.run(increment, end, Grid::groups(end.len())))?;
    for round in 1..=8 {
        device.fill(data, round)?;
        device.replay(bundle)?;
        expect("the filled tensor's end", &device.to_vec(end)?, &[round + 1000; 256])?;
    }
    Ok(())
}

/// Mesa 22's llvmpipe and lavapipe end a kernel's loops once they have made 65,535 iterations between them.
fn long_loop(device: &Device) -> Result<()> {
    const STEPS: u32 = 70_000;
    const MESA_LIMIT: u32 = 65_535;
    let step = |state: u32, _| (state ^ state >> 15).wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    let after = |steps: u32| [steps, (0..steps).fold(1, step)];
    let found = transform(device, include_str!("count.wgsl"), &[STEPS, 1], 1)?;
    // The driver may count the last test of the condition as an iteration.
    if device.name().contains("llvmpipe") && found[0].abs_diff(MESA_LIMIT) <= 1 {
        return Err(Warning(
            "this driver silently ends a kernel's loops after 65,535 iterations in all, and the kernel then gives \
             wrong results. Keep each invocation under that, use a newer Mesa, or use `--backend soft`",
        )
        .into());
    }
    expect("the count and the state", &found, &after(STEPS))
}
