//! Boxes, key points and masks, printed and drawn.

use image::{GrayImage, ImageFormat, Luma, RgbImage};

use super::pictures::file;
use super::printed;
use super::writer::{Tensor, Writer};
use crate::harness::{Folder, npy};

/// A model that takes a picture of 32×32, and gives its second input back. The picture is 320×160, and grey.
fn seeing(shape: &[usize], numbers: &[f32]) -> Folder {
    let mut model = Writer::default();
    model.input(Tensor::int8(&[1, 32, 32, 3], 1.0, 0));
    model.outputs = vec![model.input(Tensor::floats(shape))];
    let picture = file(GrayImage::from_pixel(320, 160, Luma([40])), ImageFormat::Png);
    Folder::new().with("m.tflite", model.bytes()).with("x.png", picture).with("y.npy", npy("<f4", numbers))
}

const LINE: &str = "infer m.tflite --in x.png --in y.npy --backend soft";

fn drawn(folder: &Folder, flags: &str) -> RgbImage {
    folder.succeeds(format!("{LINE} --draw out.png {flags}").trim());
    image::load_from_memory(&folder.read("out.png")).unwrap().into_rgb8()
}

#[test]
fn a_detectors_boxes_are_printed_and_drawn_in_the_pictures_own_pixels() {
    let mut head = [[0.0; 21]; 6];
    for (n, found) in
        [[8.0, 16.0, 8.0, 16.0, 0.0, 0.9], [24.0, 16.0, 4.0, 4.0, 0.5, 0.0]].into_iter().enumerate()
    {
        head.iter_mut().zip(found).for_each(|(row, number)| row[n] = number);
    }
    let folder = seeing(&[1, 6, 21], head.as_flattened()).with("names.txt", "cat\ndog\n");
    let lines = "input 0: box of class 1 (dog) 0.9000 from (40, 40) to (120, 120)\n\
                 input 0: box of class 0 (cat) 0.5000 from (220, 70) to (260, 90)\nmemory";
    let text = printed(&folder, &format!("{LINE} --labels names.txt"));
    assert!(text.contains(lines), "{text}");
    assert!(printed(&folder, &format!("{LINE} --max-boxes 1")).contains("more boxes than these 1"));
    assert!(printed(&folder, &format!("{LINE} --min-score 0.95")).contains("no box reaches"));
    let picture = drawn(&folder, "");
    assert_eq!(
        [(40, 100), (80, 100), (260, 85)].map(|at| picture[at].0),
        [[64, 200, 255], [40; 3], [255, 214, 10]]
    );
    folder.fails(&format!("{LINE} --detector ssd"), 1, &["ssd detector", "[1, 6, 21]"]);
    folder.fails(&format!("{LINE} --draw x.png"), 1, &["x.png"]);
}

#[test]
fn key_points_and_masks_are_drawn() {
    let picture = drawn(&seeing(&[1, 1, 2, 3], &[0.25, 0.5, 0.9, 0.75, 0.5, 0.1]), "");
    assert_eq!([(160, 40), (160, 120)].map(|at| picture[at].0), [[0, 255, 255], [40; 3]]);
    let picture = drawn(&seeing(&[1, 63], &[8.0, 24.0, 0.0].repeat(21)), "");
    assert_eq!(picture[(80, 120)].0, [0, 255, 255]);
    let picture = drawn(&seeing(&[1, 8, 8, 1], &[[0.0; 4], [1.0; 4]].concat().repeat(8)), "");
    assert!(picture[(100, 80)].0 == [40; 3] && picture[(220, 80)].0[2] > 150);
    seeing(&[1, 2], &[0.0; 2]).fails(&format!("{LINE} --draw out.png"), 1, &["nothing to draw"]);
}
