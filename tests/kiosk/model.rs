//! Models for the kiosk that need no file.

use kernlet::graph::detect::Suppression;

use crate::pipeline::Model;
use crate::watch::Settings;
use crate::writer::{FULLY_CONNECTED, MEAN, RESHAPE, SOFTMAX, Tensor, Writer};

/// Settings with a model of a 32×32 picture, whose results are `gain × brightness + offset` for a brightness of 0 to 1.
fn linear(channels: usize, results: &[[f32; 2]], end: impl Fn(&mut Writer, i32) -> i32) -> Settings {
    let (mut model, count) = (Writer::default(), results.len());
    let x = model.input(Tensor::floats(&[1, 32, 32, channels]));
    let axes = model.tensor(Tensor::integers(&[3], &[1, 2, 3]));
    let x = model.operator(MEAN, &[x, axes], &[1], Tensor::floats(&[1; 4]));
    let [gains, offsets] = [(0, &[count, 1][..]), (1, &[count])].map(|(n, shape)| {
        model.tensor(Tensor {
            data: results.iter().flat_map(|pair| pair[n].to_le_bytes()).collect(),
            ..Tensor::floats(shape)
        })
    });
    let x = model.operator(FULLY_CONNECTED, &[x, gains, offsets], &[0], Tensor::floats(&[1, count]));
    end(&mut model, x);
    let model =
        Model { file: model.bytes(), detector: None, rule: Suppression::new(0.5, 0.4, 2), range: None };
    Settings { model: Some(model), ..Settings::default() }
}

/// Takes a bright picture for the second of two classes, which for a grey model is a person.
pub(crate) fn brightness(channels: usize) -> Settings {
    linear(channels, &[[-12.0, 6.0], [12.0, -6.0]], |model, x| {
        model.operator(SOFTMAX, &[x], &[1f32.to_bits() as i32], Tensor::floats(&[1, 2]))
    })
}

/// Has YOLOv8's head, and sees a box in the middle whose score is the picture's brightness.
pub(crate) fn detector() -> Settings {
    let results = [[0.0, 16.0], [0.0, 16.0], [0.0, 16.0], [0.0, 8.0], [1.0, 0.0]].map(|result| [result; 21]);
    linear(3, results.as_flattened(), |model, x| {
        let shape = model.tensor(Tensor::integers(&[3], &[1, 5, 21]));
        model.operator(RESHAPE, &[x, shape], &[], Tensor::floats(&[1, 5, 21]))
    })
}
