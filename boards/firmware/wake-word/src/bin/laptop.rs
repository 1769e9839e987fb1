//! Listens to a WAV file: `cargo run -p wake-word --bin laptop --features laptop FILE.wav`.

use std::error::Error;

use wake_word::{Detector, RATE};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a WAV file")?;
    let mut file =
        hound::WavReader::open(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let hound::WavSpec { channels, sample_rate, bits_per_sample, .. } = file.spec();
    if (channels, sample_rate, bits_per_sample) != (1, RATE, 16) {
        let found = format!("{channels} of {bits_per_sample} bits at {sample_rate} Hz");
        return Err(format!("the file must have one channel of 16 bits at {RATE} Hz, but has {found}").into());
    }
    let samples: Vec<i16> = file.samples().collect::<Result<_, _>>()?;

    let (mut arena, mut scratch) = ([0; _], [0; _]);
    let mut detector = Detector::new(&mut arena, &mut scratch)?;
    pollster::block_on(detector.listen(&samples, |time| println!("heard at {time} ms")))?;
    println!("checksum: {}", detector.checksum());
    Ok(())
}
