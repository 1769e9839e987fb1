//! The kiosk example's loop makes no heap allocation, from reading a frame to reporting on it.
//!
//! The counter sees every thread, so this program has one test.
#![allow(dead_code, reason = "it runs only the part of the example that must not allocate")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/counting.rs"]
mod counting;
#[path = "../../examples/kiosk/frames.rs"]
mod frames;
mod model;
#[path = "../../examples/kiosk/pipeline.rs"]
mod pipeline;
#[path = "../../examples/kiosk/report.rs"]
mod report;
#[path = "../../examples/kiosk/times.rs"]
mod times;
#[path = "../../examples/kiosk/watch.rs"]
mod watch;
#[path = "../models/writer.rs"]
mod writer;

use std::io::{self, Read, Write};

use common::Target;
use frames::Frames;
use kernlet::Options;
use kernlet::graph::camera::{Frame, PixelFormat};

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
    let frame = Frame::new(PixelFormat::Yuyv, [64, 48]);
    let stream = || Frames::stream(io::repeat(222).take(12 * frame.bytes() as u64), frame);
    for (frames, settings, is_json) in [
        (stream(), model::detector(), true),
        (stream(), model::detector(), false),
        (Frames::scene(false), model::brightness(1), false),
    ] {
        let mut report = report::Report { out: Counts(Vec::with_capacity(13)), is_json };
        let open = &mut |wanted: &Options| target.try_open_with(|options| options.pool = wanted.pool);
        watch::watch(&mut frames.unwrap(), &settings, open, &mut report).unwrap();
        let counts = &report.out.0[usize::from(is_json)..];
        assert!(counts[0] > 0);
        assert_eq!(counts, [counts[0]; 12], "on {}", target.name);
    }
}

#[test]
fn frames_allocate_nothing_on_any_backend() {
    for name in ["vulkan", "vulkan_staged", "gles", "soft", "fixed"] {
        Target::named(name).check(frames_allocate_nothing);
    }
}
