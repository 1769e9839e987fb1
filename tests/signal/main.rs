//! The signal front end, in plain Rust and as a graph's nodes, gives what `record.py` recorded from its references.
#![allow(unreachable_pub, reason = "the modules are private to this test")]

#[path = "../common/mod.rs"]
mod common;
mod native;
mod nodes;

use kernlet::signal::{Mel, Taper};

const TAPERS: [Taper; 3] = [Taper::Hann, Taper::Hamming, Taper::Blackman];
const SPEECH: Mel = Mel::new(16_000, 20.0, 4000.0);
/// With 64 bands, some of its triangles have hardly a bin.
const EVERYTHING: Mel = Mel::new(16_000, 0.0, 8000.0);

fn file<T: bytemuck::Pod>(name: &str) -> Vec<T> {
    let path = format!("{}/tests/signal/expected/{name}", env!("CARGO_MANIFEST_DIR"));
    bytemuck::pod_collect_to_vec(&std::fs::read(path).unwrap())
}

fn recorded(name: &str) -> Vec<f32> {
    file(&format!("{name}.f32"))
}

fn pcm() -> Vec<i16> {
    file("sound.i16")
}

fn sound(len: usize) -> Vec<f32> {
    pcm()[..len].iter().map(|&sample| f32::from(sample) / 32_768.0).collect()
}

fn taps() -> [f64; 32] {
    std::array::from_fn(|n| (n as f64 - 10.0) * ((n % 3) as f64 - 0.5) / 300.0)
}

fn sections() -> [[f64; 6]; 2] {
    let numbers = recorded("sections");
    std::array::from_fn(|row| std::array::from_fn(|n| numbers[6 * row + n].into()))
}

#[track_caller]
fn assert_close(got: &[f32], wanted: &[f32], tolerance: f32) {
    assert!(got.len() == wanted.len() && !got.is_empty(), "{} numbers, not {}", got.len(), wanted.len());
    for (n, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        assert!((got - wanted).abs() <= tolerance, "number {n} is {got}, not {wanted}");
    }
}
