//! The kiosk example's loop makes no heap allocation, from reading a frame to reporting on it.
//!
//! The counter sees every thread, so this program has one test.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/counting.rs"]
mod counting;
#[allow(dead_code, reason = "decoding a folder's pictures allocates")]
#[path = "../../examples/kiosk/frames.rs"]
mod frames;
mod model;
#[path = "../../examples/kiosk/pipeline.rs"]
mod pipeline;
#[path = "../../examples/kiosk/watch.rs"]
mod watch;

use std::io::{self, Read, Write};

use common::Target;
use frames::{Format, Frames};
use kernlet::Options;
use kernlet::ops::Pixels;

/// Notes the count of allocations at the end of each line.
struct Counts(Vec<usize>);

impl Write for Counts {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        if text.ends_with(b"\n") {
            self.0.push(counting::allocations());
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn frames_allocate_nothing(target: &Target) {
    let format = Format { width: 64, height: 48, pixels: Pixels::Yuyv };
    let stream = Frames::stream(io::repeat(99).take(12 * format.frame_len() as u64), format);
    for frames in [stream, Frames::scene()] {
        let mut counts = Counts(Vec::with_capacity(12));
        let open = |wanted: &Options| target.try_open_with(|options| options.pool = wanted.pool);
        watch::watch(frames, Some(model::brightness()), open, &mut counts).unwrap();
        assert!(counts.0[0] > 0);
        assert_eq!(counts.0, [counts.0[0]; 12], "on {}", target.name);
    }
}

#[test]
fn frames_allocate_nothing_on_any_backend() {
    for name in ["vulkan", "vulkan_staged", "gles", "soft", "fixed"] {
        Target::named(name).check(frames_allocate_nothing);
    }
}
