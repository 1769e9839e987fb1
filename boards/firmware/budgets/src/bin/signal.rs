//! Counts the instructions of the signal front end, and compares its results with those that the host's tests have.
//!
//! It computes in floats on a target with an FPU, and otherwise in fixed point.
#![no_std]
#![no_main]

use core::hint::black_box;

use kernlet_core::{Fixed, Result};
use kernlet_signal::micro::{Frontend, Options, Tables};
use kernlet_signal::{Fft, Fir, Mel, Mfcc, checked};

#[cfg(target_abi = "eabihf")]
type Sample = f32;
#[cfg(not(target_abi = "eabihf"))]
type Sample = Fixed;

#[cfg(target_abi = "eabihf")]
const fn sample(value: f64) -> Sample {
    value as f32
}

#[cfg(not(target_abi = "eabihf"))]
const fn sample(value: f64) -> Sample {
    Fixed::from_f64(value)
}

/// A number in Q16.16, which is how results are compared.
fn bits(value: Sample) -> i32 {
    core::cfg_select! {
        target_abi = "eabihf" => { (value * 65_536.0) as i32 }
        _ => { value.to_bits() }
    }
}

/// An array whose element `$n` is `$element`, made when the image is built.
macro_rules! table {
    ($n:ident => $element:expr) => {{
        let $n = 0;
        let (mut table, mut $n) = ([$element; _], 0);
        while $n < table.len() {
            table[$n] = $element;
            $n += 1;
        }
        table
    }};
}

macro_rules! recorded {
    ($file:literal, $type:ty, $n:expr) => {
        <$type>::from_le_bytes(
            include_bytes!(concat!("../../../../../tests/signal/expected/", $file)).as_chunks().0[$n],
        )
    };
}

static PCM: [i16; 6400] = table!(n => recorded!("sound.i16", i16, n));
static SOUND: [Sample; 1024] = table!(n => sample(PCM[n] as f64 / 32_768.0));
static SPECTRUM: [Fixed; 1024] = table!(n => Fixed::from_f64(recorded!("fft.f32", f32, n) as f64));
static FILTERED: [Fixed; 512] = table!(n => Fixed::from_f64(recorded!("fir.f32", f32, n) as f64));
static COEFFICIENTS: [Fixed; 10] = table!(n => Fixed::from_f64(recorded!("mfcc_512.f32", f32, n) as f64));
static FEATURES: [u16; 38 * 40] = table!(n => recorded!("micro.u16", u16, n));

static FFT: Fft<Sample, 512> = Fft::new();
const TAPS: [f64; 32] = table!(n => (n as f64 - 10.0) * ((n % 3) as f64 - 0.5) / 300.0);
const FIR: Fir<Sample, 32> = checked(Fir::new(&TAPS));
static MFCC: Mfcc<Sample, 512, 40, 10> = checked(Mfcc::new(512, Mel::new(16_000, 20.0, 4000.0)));
static MICRO: Tables<512, 40> = checked(Tables::new(&Options::DEFAULT));

rig::main!(run);

fn run() -> Result<bool> {
    let (mut y, mut fir) = ([[const { sample(0.0) }; 2]; 512], FIR);
    let x = black_box(SOUND.as_chunks().0.first_chunk().expect("the sound is that long"));
    counted("fft", || black_box(&FFT).forward(x, &mut y))?;
    let mut right = are_close(y.as_flattened(), &SPECTRUM, 60);

    let y: &mut [_; 512] = y.as_flattened_mut().first_chunk_mut().expect("the spectrum is that long");
    counted("fir", || black_box(&mut fir).run(black_box(&SOUND[..512]), black_box(y)))?;
    right &= are_close(y, &FILTERED, 2);
    right &=
        are_close(&counted("mfcc", || black_box(&MFCC).run(black_box(&PCM[..512]), y))?, &COEFFICIENTS, 60);

    let (mut frontend, mut samples, mut most) = (Frontend::new(black_box(&MICRO)), &PCM[..], 0);
    for wanted in FEATURES.as_chunks().0 {
        let (features, instructions) = rig::instructions(|| frontend.next_frame(&mut samples));
        (right, most) = (right && features == Some(*wanted), most.max(instructions));
    }
    rig::figure("micro", most);
    Ok(right)
}

fn counted<R>(name: &str, work: impl FnOnce() -> R) -> R {
    let (result, instructions) = rig::instructions(work);
    rig::figure(name, instructions);
    result
}

fn are_close(got: &[Sample], wanted: &[Fixed], units: u32) -> bool {
    got.iter().zip(wanted).all(|(&got, wanted)| bits(got).abs_diff(wanted.to_bits()) <= units)
}
