//! WAV files as a model's input.

use std::f32::consts::TAU;

use hound::{SampleFormat, WavSpec, WavWriter};

use super::graphs::bare;
use super::writer::Tensor;
use crate::harness::Folder;

const INT16: i8 = 7;

fn wav(channels: u16, sample_rate: u32, samples: impl IntoIterator<Item = i16>) -> Vec<u8> {
    let mut file = std::io::Cursor::new(Vec::new());
    let spec = WavSpec { channels, sample_rate, bits_per_sample: 16, sample_format: SampleFormat::Int };
    let mut writer = WavWriter::new(&mut file, spec).unwrap();
    samples.into_iter().for_each(|sample| writer.write_sample(sample).unwrap());
    writer.finalize().map(|()| file.into_inner()).unwrap()
}

fn hearing(input: Tensor, file: Vec<u8>) -> Folder {
    Folder::new().with("m.tflite", bare(input).bytes()).with("x.wav", file)
}

const LINE: &str = "infer m.tflite --in x.wav --out y.npy --backend soft";

#[test]
fn a_sound_is_mixed_to_one_channel_and_cut_into_rows() {
    let stereo = wav(2, 16_000, [-32768, -32768, 100, 300, 16384, 16384]);
    let folder = hearing(Tensor::floats(&[1, 2]).of(INT16), stereo.clone());
    folder.succeeds(LINE);
    assert_eq!(folder.array::<i16>("y.npy").1, [-32768, 200, 16384, 0]);
    let folder = hearing(Tensor::int8(&[3], 1.0 / 64.0, 5), stereo);
    folder.succeeds(LINE);
    assert_eq!(folder.array::<i8>("y.npy").1, [-59, 5, 37]);
}

#[test]
fn another_rate_keeps_a_low_tone_and_drops_one_that_is_too_high() {
    let tone = |hertz: f32, seconds: f32| (TAU * hertz * seconds).sin() / 4.0;
    let samples = (0..4410)
        .map(|n| n as f32 / 44_100.0)
        .map(|t| ((tone(440.0, t) + tone(11_000.0, t)) * 32_768.0) as i16);
    let folder = hearing(Tensor::floats(&[1600]), wav(1, 44_100, samples));
    folder.succeeds(LINE);
    let heard = folder.array::<f32>("y.npy").1;
    assert!(
        heard.len() == 1600 && (20..1580).all(|n| (heard[n] - tone(440.0, n as f32 / 16_000.0)).abs() < 1e-3)
    );
}

#[test]
fn a_sound_that_will_not_do_is_refused() {
    let whole = wav(1, 16_000, [1; 8]);
    for (shape, file, words) in [
        (&[4][..], whole[..whole.len() - 3].to_vec(), "cut short"),
        (&[4], wav(1, 16_000, []), "no samples"),
        (&[4], wav(1, 1, [0; 20_000]), "too many"),
        (&[2, 4], whole.clone(), "a sound is a list"),
    ] {
        hearing(Tensor::floats(shape), file).fails(LINE, 1, &["x.wav", words]);
    }
    hearing(Tensor::floats(&[4]), whole).fails("infer m.tflite --in x.wav --out x.wav", 1, &["x.wav"]);
}
