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
#[path = "../../examples/kiosk/watch.rs"]
mod watch;

use std::io::Cursor;

use common::{Target, on_every_backend};
use frames::{Format, Frames};
use image::{GrayImage, Luma};
use kernlet::ops::Pixels;
use kernlet::ops::int8::{Builder, Model, Quantisation};
use kernlet::{Device, DeviceError, ElementType, Options};

/// What a dark frame and two bright ones show. The change covers the frame, whose middle is (21, 15).
const SEEN: [&str; 3] = [
    "frame 0: still, nobody (0.00)",
    "frame 1: motion in 100% around (21, 15), a person (1.00)",
    "frame 2: still, a person (1.00)",
];

fn stream(pixels: Pixels, shades: &[u8], extra: usize) -> Frames {
    let format = Format { width: 42, height: 30, pixels };
    let frames = shades.iter().flat_map(|&shade| vec![shade; format.frame_len()]).chain(vec![0; extra]);
    Frames::stream(Cursor::new(frames.collect::<Vec<_>>()), format)
}

/// The report's lines, and after them the error if there is one.
fn watched(
    frames: Frames,
    model: Option<Model>,
    open: impl FnMut(&Options) -> kernlet::Result<Device>,
) -> Vec<String> {
    let mut out = Vec::new();
    let error = watch::watch(frames, model, open, &mut out).err().map(|error| format!("{error:#}"));
    String::from_utf8(out).unwrap().lines().map(String::from).chain(error).collect()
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
    assert_eq!(watched(stream(Pixels::Rgb, &[30, 220, 230], 0), Some(model::brightness()), on(target)), SEEN);
}

#[test]
fn every_layout_of_a_frame_is_read() {
    for pixels in [Pixels::Yuyv, Pixels::Nv12] {
        assert_eq!(watched(stream(pixels, &[30, 220, 230], 0), Some(model::brightness()), software), SEEN);
    }
}

#[test]
fn a_device_that_is_lost_at_any_dispatch_costs_no_frame() {
    const DISPATCHES_IN_A_FRAME: usize = 7;
    for lost_at in 0..3 * DISPATCHES_IN_A_FRAME {
        let mut lives = [lost_at, usize::MAX].into_iter();
        let open = |options: &Options| mortal(options, lives.next().unwrap());
        let lines = watched(stream(Pixels::Rgb, &[30, 220, 230], 0), Some(model::brightness()), open);
        // The previous picture went with the device.
        let second =
            if lost_at / DISPATCHES_IN_A_FRAME == 1 { "frame 1: still, a person (1.00)" } else { SEEN[1] };
        assert_eq!((lines, lives.next()), ([SEEN[0], second, SEEN[2]].map(String::from).into(), None));
    }
}

#[test]
fn a_hang_or_a_failure_of_the_driver_counts_as_a_loss() {
    for error in [DeviceError::Timeout, DeviceError::Driver { call: "submit", result: "no memory" }] {
        let mut lives = [1, usize::MAX].into_iter();
        let open = |options: &Options| proxy::doomed(options, lives.next().unwrap(), error);
        assert_eq!(watched(stream(Pixels::Rgb, &[30, 220, 230], 0), Some(model::brightness()), open), SEEN);
        assert_eq!(lives.next(), None);
    }
}

#[test]
fn it_waits_for_a_driver_that_is_still_resetting() {
    let mut lives = [Some(4), None, Some(0), Some(usize::MAX)].into_iter();
    let open = |options: &Options| {
        mortal(options, lives.next().unwrap().ok_or(DeviceError::Unavailable("no adapter"))?)
    };
    let lines = watched(stream(Pixels::Rgb, &[30, 30, 220], 0), None, open);
    assert_eq!(lines, ["frame 0: still", "frame 1: still", "frame 2: motion in 100% around (21, 15)"]);
    assert_eq!(lives.next(), None);
}

#[test]
fn a_short_last_frame_is_an_error_after_the_whole_ones() {
    let lines = watched(stream(Pixels::Rgb, &[30], 100), None, software);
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
    let lines = watched(Frames::folder(folder.path()).unwrap(), Some(model::brightness()), software);
    assert_eq!(lines[..3], SEEN);
    assert!(lines[3].starts_with("cannot read") && lines[3].contains("4.png"), "{lines:?}");
}

#[test]
fn a_model_that_is_no_person_detector_is_refused() {
    let mut builder = Builder::new();
    let x = builder.input(ElementType::I8, &[1, 2], Quantisation::new(0.125, 0)).unwrap();
    let y = builder.softmax(x, 1.0).unwrap();
    let lines = watched(Frames::scene(), Some(builder.finish(&[y]).unwrap()), software);
    assert!(lines[0].contains("must take a grey int8 picture"), "{lines:?}");
}
