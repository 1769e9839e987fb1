//! The kiosk example's modules, as they are: what it sees, how it fails, and that it outlives its device.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../examples/kiosk/frames.rs"]
mod frames;
mod model;
#[path = "../../examples/kiosk/pipeline.rs"]
mod pipeline;
#[path = "../common/proxy.rs"]
mod proxy;
#[path = "../../examples/kiosk/report.rs"]
mod report;
#[path = "../../examples/kiosk/times.rs"]
mod times;
#[path = "../../examples/kiosk/watch.rs"]
mod watch;
#[path = "../models/writer.rs"]
mod writer;

use std::io::{Cursor, ErrorKind};

use common::{Target, on_every_backend};
use frames::{Arrival, Connection, Frames, Source};
use image::{GrayImage, Luma};
use kernlet::graph::camera::{Frame, PixelFormat};
use kernlet::{Device, DeviceError, Options};
use serde_json::{Value, json};
use watch::Settings;

/// What a dark frame and two bright ones show. The change covers the frame, whose middle is (21, 15).
const SEEN: [&str; 3] = [
    "frame 0: still, nobody (0.00)",
    "frame 1: motion in 100% around (21, 15), a person (1.00)",
    "frame 2: still, a person (1.00)",
];

fn stream(pixels: PixelFormat, shades: &[u8], extra: usize) -> Frames {
    let frame = Frame::new(pixels, [42, 30]);
    let frames = shades.iter().flat_map(|&shade| vec![shade; frame.bytes()]).chain(vec![0; extra]);
    Frames::stream(Cursor::new(frames.collect::<Vec<_>>()), frame).unwrap()
}

/// The report's lines, and after them the error if there is one.
fn reported(
    mut source: impl Source,
    (settings, is_json): (&Settings, bool),
    open: &mut dyn FnMut(&Options) -> kernlet::Result<Device>,
) -> Vec<String> {
    let mut report = report::Report { out: Vec::new(), is_json };
    let error =
        watch::watch(&mut source, settings, open, &mut report).err().map(|error| format!("{error:#}"));
    String::from_utf8(report.out).unwrap().lines().map(String::from).chain(error).collect()
}

/// The device that is only compiled for is in software, and never fails.
fn watched(
    frames: Frames,
    settings: Settings,
    mut open: impl FnMut(&Options) -> kernlet::Result<Device>,
) -> Vec<String> {
    reported(frames, (&settings, false), &mut |options| {
        if options.pool <= 256 { software(options) } else { open(options) }
    })
}

fn on(target: &Target) -> impl FnMut(&Options) -> kernlet::Result<Device> {
    |wanted| target.try_open_with(|options| options.pool = wanted.pool)
}

/// A device that is lost after this many dispatches.
fn mortal(options: &Options, dispatches: usize) -> kernlet::Result<Device> {
    proxy::doomed(options, dispatches, DeviceError::DeviceLost)
}

fn software(options: &Options) -> kernlet::Result<Device> {
    mortal(options, usize::MAX)
}

on_every_backend!(it_sees_motion_and_runs_the_model);

fn it_sees_motion_and_runs_the_model(target: &Target) {
    let frames = || stream(PixelFormat::Rgb, &[30, 220, 230], 0);
    assert_eq!(reported(frames(), (&model::brightness(1), false), &mut on(target)), SEEN);
    // The frame fills 22 of the picture's 32 rows, so 220 scores 0.59.
    let lines = reported(frames(), (&model::detector(), false), &mut on(target));
    assert_eq!(
        [&*lines[0], &lines[2]],
        ["frame 0: still", "frame 2: still, class 0 (0.62) from (10, 10) to (32, 20)"]
    );
}

#[test]
fn every_event_is_a_line_of_json() {
    /// A camera that is plugged in late, tears a frame, and is unplugged once.
    struct Flaky(Frames, usize);
    impl Source for Flaky {
        fn connect(&mut self) -> anyhow::Result<Connection> {
            self.1 += 1;
            if self.1 == 1 { Ok(Connection::Absent(ErrorKind::NotFound.into())) } else { self.0.connect() }
        }

        fn next(
            &mut self,
            n: usize,
            look: &mut dyn FnMut(usize) -> Result<(), DeviceError>,
        ) -> anyhow::Result<Arrival> {
            self.1 += 1;
            match self.1 {
                4 => Ok(Arrival::Short(7)),
                5 => Ok(Arrival::Lost(ErrorKind::NotConnected.into())),
                _ => self.0.next(n, look),
            }
        }
    }
    let events = |settings: Settings| {
        let settings = Settings { labels: Some(vec!["a \"cup\"".into(), "lamp".into()]), ..settings };
        let lines =
            reported(Flaky(stream(PixelFormat::Rgb, &[0, 255], 0), 0), (&settings, true), &mut software);
        Vec::from_iter(lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()))
    };
    let all = events(model::detector());
    let names =
        ["waiting for the camera", "watching", "frame", "short frame", "camera lost", "watching", "frame"];
    assert_eq!(Vec::from_iter(all.iter().map(|event| &event["event"])), names);
    assert_eq!(all[2], json!({"event": "frame", "frame": 0, "overflow": false, "boxes": []}));
    let found = json!([{"class": 0, "label": "a \"cup\"", "score": 0.6875, "corners": [10.5, 9.75, 31.5, 20.25], "points": []}]);
    assert_eq!((&all[6]["frame"], &all[6]["boxes"]), (&json!(1), &found));
    let last = events(model::brightness(3)).pop().unwrap();
    assert_eq!((&last["class"], &last["label"]), (&json!(1), &json!("lamp")));
}

#[test]
fn it_stops_after_so_many_frames_and_knows_their_times() {
    let settings = Settings { frames: Some(15), ..Settings::default() };
    assert_eq!(watched(Frames::scene(true).unwrap(), settings, software).len(), 15);
    let mut times = times::Times::new();
    (1..=2000).for_each(|n| times.add(std::time::Duration::from_micros(n)));
    assert_eq!(times.to_string(), "2000 frames: median 0.998 ms, 99.9th percentile 2.002 ms, worst 2.002 ms");
}

#[test]
fn every_layout_of_a_frame_is_read() {
    for pixels in [PixelFormat::Yuyv, PixelFormat::Nv12] {
        assert_eq!(watched(stream(pixels, &[30, 220, 230], 0), model::brightness(1), software), SEEN);
    }
}

#[test]
fn a_device_that_is_lost_at_any_dispatch_costs_no_frame() {
    let mut outcomes = Vec::new();
    for lost_at in 0.. {
        let mut lives = [lost_at, usize::MAX].into_iter();
        let open = |options: &Options| mortal(options, lives.next().unwrap());
        outcomes.push(watched(stream(PixelFormat::Rgb, &[30, 220, 230], 0), model::brightness(1), open));
        if lives.next().is_some() {
            break;
        }
    }
    outcomes.dedup();
    // If it is lost in the second frame, the first picture goes with it.
    assert_eq!(outcomes, [SEEN, [SEEN[0], "frame 1: still, a person (1.00)", SEEN[2]], SEEN]);
}

#[test]
fn a_hang_or_a_failure_of_the_driver_counts_as_a_loss() {
    for error in [DeviceError::Timeout, DeviceError::Driver { call: "submit", result: "no memory" }] {
        let mut lives = [1, usize::MAX].into_iter();
        let open = |options: &Options| proxy::doomed(options, lives.next().unwrap(), error);
        assert_eq!(watched(stream(PixelFormat::Rgb, &[30, 220, 230], 0), model::brightness(1), open), SEEN);
        assert_eq!(lives.next(), None);
    }
}

#[test]
fn it_waits_for_a_driver_that_is_still_resetting() {
    let mut lives = [Some(1), None, Some(0), Some(usize::MAX)].into_iter();
    let open = |options: &Options| {
        mortal(options, lives.next().unwrap().ok_or(DeviceError::Unavailable("no adapter"))?)
    };
    let lines = watched(stream(PixelFormat::Rgb, &[30, 30, 220], 0), Settings::default(), open);
    assert_eq!(lines, ["frame 0: still", "frame 1: still", "frame 2: motion in 100% around (21, 15)"]);
    assert_eq!(lives.next(), None);
}

#[test]
fn a_short_last_frame_is_an_error_after_the_whole_ones() {
    let lines = watched(stream(PixelFormat::Rgb, &[30], 100), Settings::default(), software);
    assert_eq!(lines[0], "frame 0: still");
    assert!(lines[1].starts_with("frame 1 ends after 100 of its 3780 bytes"), "{lines:?}");
}

#[test]
fn a_folder_is_read_in_order_up_to_a_bad_picture() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("0.txt"), "no picture").unwrap();
    assert!(Frames::folder(folder.path()).is_err_and(|error| error.to_string().contains("holds no picture")));

    for (name, width, shade) in [("3.JPG", 9, 230), ("1.bmp", 42, 30), ("2.png", 100, 220)] {
        GrayImage::from_pixel(width, 30, Luma([shade])).save(path(name)).unwrap();
    }
    std::fs::write(path("4.png"), "no picture").unwrap();
    let lines = watched(Frames::folder(folder.path()).unwrap(), model::brightness(1), software);
    assert_eq!(lines[..3], SEEN);
    assert!(lines[3].starts_with("cannot read") && lines[3].contains("4.png"), "{lines:?}");
}

#[test]
fn a_model_that_takes_no_picture_is_refused() {
    let lines = watched(Frames::scene(false).unwrap(), model::brightness(2), software);
    assert!(lines[0].contains("must take one picture"), "{lines:?}");
}
