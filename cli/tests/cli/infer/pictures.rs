//! How a picture becomes a model's input.

use std::io::Cursor;

use image::codecs::bmp::BmpEncoder;
use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ExtendedColorType, GrayImage, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, RgbaImage,
};

use super::writer::Tensor;
use super::{classifier, edged, mirror};
use crate::harness::Folder;

const GREY: [usize; 4] = [1, 1, 3, 1];

pub(super) fn file(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn ramp() -> GrayImage {
    GrayImage::from_raw(3, 1, vec![0, 51, 255]).unwrap()
}

/// What a model of this shape is given, and the warnings.
fn given(shape: &[usize], name: &str, bytes: &[u8], flags: &str) -> (Vec<i8>, String) {
    let folder = Folder::new().with("m.tflite", mirror(shape)).with(name, bytes);
    let output = folder.succeeds(&format!("infer m.tflite --backend soft --in {name} --out y.npy {flags}"));
    (folder.array("y.npy").1, String::from_utf8(output.stderr).unwrap())
}

fn seen(shape: &[usize], picture: impl Into<DynamicImage>, flags: &str) -> Vec<i8> {
    given(shape, "x.png", &file(picture, ImageFormat::Png), flags).0
}

#[test]
fn every_way_to_store_a_picture_gives_the_same_input() {
    let (ramp, mut palette) = (DynamicImage::from(ramp()), Vec::new());
    let colours = [[255; 3], [0; 3], [51; 3]];
    let mut encoder = BmpEncoder::new(&mut palette);
    encoder.encode_with_palette(&[1, 2, 0], 3, 1, ExtendedColorType::L8, Some(&colours)).unwrap();
    for (name, bytes) in [
        ("grey.png", file(ramp.to_luma8(), ImageFormat::Png)),
        ("deep.png", file(ramp.to_luma16(), ImageFormat::Png)),
        ("alpha.png", file(ramp.to_luma_alpha8(), ImageFormat::Png)),
        ("DEEP.PNG", file(ramp.to_rgba16(), ImageFormat::Png)),
        ("colour.Bmp", file(ramp.to_rgb8(), ImageFormat::Bmp)),
        ("palette.bmp", palette),
        ("nameless", file(ramp.to_rgb8(), ImageFormat::Bmp)),
        ("misnamed.npy", file(ramp.to_rgb8(), ImageFormat::Png)),
        ("array.png", crate::harness::npy("|i1", &[-128i8, -77, 127])),
        ("misnamed.jpg", file(ramp.to_rgb8(), ImageFormat::Png)),
    ] {
        assert_eq!(given(&GREY, name, &bytes, ""), (vec![-128, -77, 127], String::new()), "{name}");
    }
}

#[test]
fn colour_and_size_follow_the_model() {
    let primaries = RgbImage::from_raw(3, 1, vec![255, 0, 0, 0, 255, 0, 0, 0, 255]).unwrap();
    assert_eq!(seen(&GREY, primaries.clone(), ""), [-51, 21, -99]);
    assert_eq!(seen(&[1, 1, 3, 3], primaries, ""), [127, -128, -128, -128, 127, -128, -128, -128, 127]);
    assert_eq!(seen(&[1, 1, 3, 3], ramp(), ""), [[-128; 3], [-77; 3], [127; 3]].as_flattened());

    // Stripes a pixel wide fill the top half, and must blend to grey where sampling would pick one of them.
    let striped = RgbImage::from_fn(90, 64, |x, y| Rgb([if y < 32 && x % 2 == 0 { 240 } else { 0 }; 3]));
    let (small, _) = given(&[1, 4, 3, 1], "x.JPEG", &file(striped, ImageFormat::Jpeg), "");
    assert!(small[..3].iter().all(|level| (-14..=-2).contains(level)), "{small:?}");
    assert!(small[9..].iter().all(|&level| level < -124), "{small:?}");
}

#[test]
fn clear_pixels_show_white() {
    let black = RgbaImage::from_raw(3, 1, vec![0, 0, 0, 0, 0, 0, 0, 204, 0, 0, 0, 255]).unwrap();
    assert_eq!(seen(&GREY, black, ""), [127, -77, -128]);
}

#[test]
fn a_picture_is_turned_upright() {
    // One entry: the orientation is 3, upside down.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x03\0\0\0\0\0\0\0";
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    encoder.set_exif_metadata(exif.into()).unwrap();
    encoder.write_image(&ramp(), 3, 1, ExtendedColorType::L8).unwrap();
    assert_eq!(given(&GREY, "x.png", &bytes, "").0, [127, -77, -128]);
}

#[test]
fn the_pixels_flag_says_what_black_and_white_stand_for() {
    assert_eq!(seen(&GREY, ramp(), "--pixels full"), [-128, -77, 127]);
    assert_eq!(seen(&GREY, ramp(), "--pixels signed"), [0, 51, -1]);
    assert_eq!(seen(&GREY, ramp(), "--pixels -10,10"), [-28, -20, 12]);
    assert_eq!(seen(&GREY, ramp(), "--pixels 0,255"), [-8, 94, 127]);
    Folder::new().fails("infer m.tflite --in x.png --pixels 0,nan", 2, &["BLACK,WHITE"]);
}

#[test]
fn an_input_of_floats_gets_the_range_that_the_model_keeps() {
    let folder = Folder::new().with("m.tflite", edged(Tensor::floats(&GREY)));
    let folder = folder.with("x.png", file(ramp(), ImageFormat::Png));
    for (flags, expected) in [("", [-60.0, -34.5, 67.5]), ("--pixels 0,10", [0.0, 2.0, 10.0])] {
        folder.succeeds(&format!("infer m.tflite --backend soft --in x.png --out y.npy {flags}"));
        assert_eq!(folder.array::<f32>("y.npy").1, expected);
    }
}

#[test]
fn int8_values_saved_as_a_picture_are_told_from_photographs_and_drawings() {
    let read = |shade: fn(u32) -> u8, flags: &str| {
        let picture = GrayImage::from_fn(32, 8, |x, _| Luma([shade(x)]));
        given(&[1, 8, 32, 1], "x.bmp", &file(picture, ImageFormat::Bmp), flags)
    };
    let (photograph, warnings) = read(|x| x as u8 * 8, "");
    assert_eq!((photograph[0], photograph[31], &*warnings), (-128, 120, ""));

    let saved = |x| (x as u8 * 8) ^ 0x80;
    let (values, warnings) = read(saved, "");
    assert_eq!(values, photograph);
    assert!(warnings.contains("--pixels signed"), "{warnings}");
    assert_eq!(read(saved, "--pixels full").0[0], 0);

    let (drawing, warnings) = read(|x| if x % 4 < 2 { 0 } else { 255 }, "");
    assert_eq!((&drawing[1..3], &*warnings), (&[-128, 127][..], ""));
}

#[test]
fn a_picture_that_is_cut_anywhere_is_refused() {
    let picture = RgbImage::from_fn(16, 16, |x, y| Rgb([x * 16, y * 16, x * y].map(|level| level as u8)));
    let [png, bmp, jpeg] =
        [ImageFormat::Png, ImageFormat::Bmp, ImageFormat::Jpeg].map(|format| file(picture.clone(), format));
    // A camera's thumbnail, which has an end of its own, comes first.
    let segment = [&[0xff, 0xe9], &(jpeg.len() as u16 + 2).to_be_bytes()[..], &jpeg].concat();
    let camera = [&jpeg[..2], &segment, &jpeg[2..]].concat();
    let plain = given(&GREY, "x.jpe", &jpeg, "");
    assert_eq!(given(&GREY, "x", &[&camera[..], b"a video"].concat(), ""), plain);
    let torn = [&jpeg[..jpeg.len() - 30], &[0xff, 0xd9]].concat();
    let folder = Folder::new().with("m.tflite", mirror(&GREY)).with("torn", torn);
    folder.fails("infer m.tflite --in torn", 1, &["cut short"]);
    for whole in [png, bmp, jpeg, camera] {
        for len in
            [1, 2, 5, 12, 13].into_iter().chain((40..whole.len()).step_by(97)).map(|lost| whole.len() - lost)
        {
            let folder = Folder::new().with("m.tflite", mirror(&GREY)).with("cut", &whole[..len]);
            folder.fails("infer m.tflite --in cut --out y.npy", 1, &["cannot read cut"]);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_very_wide_picture_takes_modest_memory() {
    // Changing its height first would take 3 GB.
    let wide = GrayImage::from_fn(200_000, 1, |x, _| Luma([if x < 100_000 { 0 } else { 255 }]));
    let folder =
        Folder::new().with("m.tflite", mirror(&[1, 1000, 4, 1])).with("x.png", file(wide, ImageFormat::Png));
    let line = folder.command("infer m.tflite --backend soft --threads 1 --in x.png --out y.npy --top 0");
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", "ulimit -v 1000000 && exec \"$0\" \"$@\""])
        .arg(line.get_program())
        .args(line.get_args());
    assert!(limited.current_dir(folder.path(".")).output().unwrap().status.success());
    assert_eq!(folder.array::<i8>("y.npy").1, [-128, -96, 95, 127].repeat(1000));
}

#[test]
fn a_bad_picture_or_a_model_that_takes_none_is_named() {
    let (png, mut huge) = (file(ramp(), ImageFormat::Png), file(ramp(), ImageFormat::Bmp));
    huge[18..26].copy_from_slice(bytemuck::cast_slice(&[60_000u32; 2]));
    let folder = Folder::new().with("m.tflite", mirror(&GREY)).with("flat.tflite", classifier());
    let folder = folder.with("x.png", &png).with("cut.png", &png[..40]).with("empty.jpg", "");
    let folder = folder.with("x.gif", "GIF89a").with("huge.bmp", huge);
    for name in ["none.png", "cut.png", "empty.jpg", "x.gif", "huge.bmp"] {
        folder.fails(&format!("infer m.tflite --in {name} --out y.npy"), 1, &["cannot read", name]);
    }
    folder.fails("infer m.tflite --in x.png --out ./x.png", 1, &["destroy the input x.png"]);
    folder.fails("infer flat.tflite --in x.png", 1, &["x.png", "[1, 2]", "height"]);
}
