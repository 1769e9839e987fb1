//! Listens for a wake word in 16-bit samples at 16 kHz. The chip and the laptop share all of this.
#![no_std]

use crc::{CRC_32_ISO_HDLC, Crc, Digest};
use kernlet_core::Result;
use kernlet_ops::int8::{Model, Runner};
use kernlet_signal::checked;
use kernlet_signal::micro::{Frontend, Options, Tables};

/// Samples a second.
pub const RATE: u32 = 16_000;
/// The length of the arena that a [`Detector`] borrows.
pub const ARENA_WORDS: usize = MODEL.activation_bytes() / 4;
/// The length of its scratch memory.
pub const SCRATCH_WORDS: usize = MODEL.scratch_bytes() / 4;

const CHANNELS: usize = 40;
/// The word is heard when the mean of so many scores passes this many 256ths, as the model's makers advise.
const SCORES: usize = 5;
const THRESHOLD: u32 = 218;
/// How long a decision then stands, in frames of 10 ms.
const HOLD: u64 = 100;
/// The executor's other tasks get a turn after about so many instructions.
const SLICE: u32 = 20_000;
/// A feature's factor in 65,536ths, and the zero point of the model's input.
const QUANTISATION: (u32, i32) = include!(concat!(env!("OUT_DIR"), "/quantisation.rs"));

static MODEL: Model = kernlet_ops::include_model!("wake-word");
static TABLES: Tables<512, CHANNELS> = checked(Tables::new(&Options::DEFAULT));
static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// The front end, the model and the decision.
pub struct Detector<'a> {
    frontend: Frontend<'static, 512, CHANNELS>,
    runner: Runner<'a>,
    frames: u64,
    scores: [u8; SCORES],
    /// The frame at which the word was last heard.
    heard: Option<u64>,
    digest: Digest<'static, u32>,
}

impl<'a> Detector<'a> {
    /// At the start of a stream.
    pub fn new(arena: &'a mut [u32; ARENA_WORDS], scratch: &'a mut [u32; SCRATCH_WORDS]) -> Result<Self> {
        let (frontend, runner) = (Frontend::new(&TABLES), Runner::new(&MODEL, arena, scratch)?);
        Ok(Self { frontend, runner, frames: 0, scores: [0; _], heard: None, digest: CRC.digest() })
    }

    /// Takes the next samples, and calls `heard` with the time in milliseconds whenever they end the wake word.
    pub async fn listen(&mut self, mut samples: &[i16], mut heard: impl FnMut(u64)) -> Result<()> {
        while let Some(features) = self.frontend.next_frame(&mut samples) {
            self.digest.update(bytemuck::cast_slice(&features));
            // The model takes a few frames at each inference.
            let rows = self.runner.input::<i8>(0)?.as_chunks_mut::<CHANNELS>().0;
            let (row, count) = ((self.frames % rows.len() as u64) as usize, rows.len());
            rows[row] = features.map(quantised);
            self.frames += 1;
            if row + 1 == count && self.infer().await? && !self.is_awake() {
                self.heard = Some(self.frames);
                heard(self.frames * u64::from(Options::DEFAULT.step_ms));
            }
        }
        Ok(())
    }

    /// Whether the word was heard in the last second.
    pub fn is_awake(&self) -> bool {
        self.heard.is_some_and(|frame| self.frames - frame < HOLD)
    }

    /// Of every feature and score so far.
    pub fn checksum(&self) -> u32 {
        self.digest.clone().finalize()
    }

    /// Whether the latest scores are high enough.
    async fn infer(&mut self) -> Result<bool> {
        self.runner.run_async(SLICE).await?;
        let score = self.runner.output::<u8>(0)?;
        self.digest.update(score);
        self.scores.rotate_left(1);
        self.scores[SCORES - 1] = score[0];
        Ok(self.scores.iter().map(|&score| u32::from(score)).sum::<u32>() > THRESHOLD * SCORES as u32)
    }
}

fn quantised(feature: u16) -> i8 {
    let (factor, zero_point) = QUANTISATION;
    let steps = (u32::from(feature).saturating_mul(factor) >> 15).div_ceil(2);
    (steps as i32 + zero_point).clamp(-128, 127) as i8
}
