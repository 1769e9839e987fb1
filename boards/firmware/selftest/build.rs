//! Compiles the self-test's kernels, runs them on this machine, and writes down what the chip must match.

#[path = "src/dispatch.rs"]
mod dispatch;

use std::error::Error;
use std::path::PathBuf;

use dispatch::{INPUT, dispatch, writes_floats};
use kernlet_compiler::build::Kernels;
use kernlet_core::{Capacities, Config, Device, Package};
use kernlet_soft::{Engine, FixedPoint, Float, Options, Software};

/// What a kernel should give, in double precision, so that host and chip cannot be wrong together.
type Reference = fn(&[f64]) -> Vec<f64>;

const KERNELS: [(&str, Reference); 5] = [
    ("scan", |input| (1..=input.len()).map(|len| input[..len].iter().sum()).collect()),
    ("softmax", |input| {
        let total = |row: &[f64]| row.iter().map(|x| x.exp()).sum::<f64>();
        input.chunks(16).flat_map(|row| row.iter().map(move |x| x.exp() / total(row))).collect()
    }),
    ("histogram", |input| {
        (-4..4).map(|bin| input.iter().filter(|x| x.floor() == f64::from(bin)).count() as f64).collect()
    }),
    ("functions", |input| {
        let functions = |x: f64, size: f64| {
            [x.sin(), x.cos(), x.exp(), x.tanh(), x.atan2(0.75), size.ln(), size.sqrt(), size.powf(1.5)]
        };
        input.iter().flat_map(|&x| functions(x, x.abs() + 0.5)).collect()
    }),
    ("collatz", |input| {
        let next = |&n: &u32| (n != 1).then(|| if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 });
        let steps = |n| std::iter::successors(Some(n), next).count() - 1;
        input.iter().map(|x| steps((x.abs() * 8.0) as u32 + 1) as f64).collect()
    }),
];

fn run(engine: impl Engine, package: &Package<'_>, reference: &[f64]) -> Result<Vec<u32>, Box<dyn Error>> {
    let backend = Software::new(engine, 1 << 16, Options::new())?;
    let device = Device::with_capacities(backend, &Capacities::default(), &Config::DEFAULT)?;
    let words = device.to_vec(dispatch(&device, package, reference.len())?)?;
    for (at, (&word, &right)) in words.iter().zip(reference).enumerate() {
        let value = if writes_floats(package) { f32::from_bits(word).into() } else { f64::from(word) };
        // Each of up to 32 inputs is rounded to 16 fraction bits.
        let close = (value - right).abs() <= 3e-4 * right.abs().max(1.0);
        assert!(close, "{}: element {at} is {value}, not {right}", device.name());
    }
    Ok(words)
}

fn main() -> Result<(), Box<dyn Error>> {
    let add = |kernels: Kernels, (name, _): &(&str, _)| kernels.file(format!("kernels/{name}.wgsl"));
    KERNELS.iter().fold(Kernels::new(), add).compile()?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let mut cases = String::new();
    for (name, reference) in KERNELS {
        let bytes = std::fs::read(out.join(format!("kernlet/{name}.knl")))?;
        let (package, reference) = (Package::parse(&bytes)?, reference(&INPUT.map(f64::from)));
        let fixed_point = run(FixedPoint::default(), &package, &reference)?;
        let floats = run(Float, &package, &reference)?;
        cases += &format!(
            "Case {{ name: {name:?}, package: kernels::{name}, writes_floats: {}, \
             fixed_point: &{fixed_point:?}, floats: &{floats:?} }},\n",
            writes_floats(&package)
        );
    }
    Ok(std::fs::write(out.join("cases.rs"), format!("&[\n{cases}]"))?)
}
