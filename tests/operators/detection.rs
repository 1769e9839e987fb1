//! Cases for the operators that pick detections.

use crate::rig::Flex::{Bool, Float, Int};
use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    top_k(all);
    suppression(all);
    post_process(all);
}

fn top_k(all: &mut Cases) {
    let add = |m: &mut Maker, x: i32, k: i32, index: i8| {
        let (k, values) = (m.int(k), m.like(x));
        m.reference = Some(Reference::LiteRt);
        m.op_with_results(TOPK_V2, &[x, k], NO_OPTIONS, vec![values, result(index)]);
    };
    for element in [FLOAT32, INT8, UINT8, INT16, INT32, INT64] {
        all.add(format!("top-k-{}", name(element)), |m| {
            let x = m.input(tensor(element, &[2, 3, 70]));
            add(m, x, 7, INT32);
        });
    }
    for (length, k) in [(1, 1), (9, 9), (65, 1), (131, 5), (1500, 20), (300, 300)] {
        all.add(format!("top-{k}-of-{length}-with-ties"), |m| {
            let x = m.input_in(tensor(INT32, &[length]), -40.0..=40.0);
            add(m, x, k, INT32);
        });
    }
    all.add("top-k-of-extremes", |m| {
        let x = m.input_of(tensor(FLOAT32, &[6]), &[-0.0, f64::NEG_INFINITY, 0.0, -1.0, f64::INFINITY, -0.0]);
        add(m, x, 6, INT16);
    });
    all.add("top-k-of-too-few", |m| {
        let x = m.input(tensor(FLOAT32, &[3]));
        add(m, x, 4, INT32);
        m.refusal = Some("it takes 4 elements of 3");
    });
}

fn suppression(all: &mut Cases) {
    for sigma in [None, Some(0.0), Some(0.3)] {
        for (count, most, overlap, score) in
            [(30, 6, 0.3, 0.0), (20, 25, 0.1, 0.4), (5, 3, 0.5, 2.0), (12, 12, 0.9, 0.1)]
        {
            all.add(format!("suppression-{sigma:?}-{most}-of-{count}"), |m| {
                m.runs = 2;
                let boxes = m.input_in(tensor(FLOAT32, &[count, 4]), 0.0..=1.0);
                let scores = m.input_in(tensor(FLOAT32, &[count]), 0.0..=1.0);
                let mut inputs =
                    vec![boxes, scores, m.int(most), m.input_of(tensor(FLOAT32, &[]), &[overlap])];
                inputs.extend(
                    [Some(score), sigma].iter().flatten().map(|&x| m.constant_of(tensor(FLOAT32, &[]), &[x])),
                );
                let (code, results) = match sigma {
                    None => (NON_MAX_SUPPRESSION_V4, &[INT32, INT32][..]),
                    Some(_) => (NON_MAX_SUPPRESSION_V5, &[INT32, FLOAT32, INT32][..]),
                };
                m.op_with_results(code, &inputs, NO_OPTIONS, results.iter().copied().map(result).collect());
            });
        }
    }
}

#[derive(Clone, Copy)]
struct Detector {
    element: i8,
    boxes: usize,
    /// How many numbers describe a box. Those past four are key points.
    width: usize,
    classes: usize,
    has_background: bool,
    most: i32,
    classes_per_box: i32,
    /// Regular suppression, with this many detections for each class.
    regular: Option<i32>,
    min_score: f32,
    max_overlap: f32,
}

impl Detector {
    fn add(self, m: &mut Maker) {
        let is_float = self.element == FLOAT32;
        let typed = |shape: &[usize], scale, zero_point| match tensor(self.element, shape) {
            float if is_float => float,
            integers => integers.quantised(scale, zero_point),
        };
        let one = if is_float { 1.0 } else { 255.0 };
        let offsets = m.input(typed(&[1, self.boxes, self.width], 0.02, 120));
        let columns = self.classes + usize::from(self.has_background);
        let scores = m.input_in(typed(&[1, self.boxes, columns], 1.0 / 256.0, 0), 0.0..=one);
        let anchors = m.constant_in(typed(&[self.boxes, 4], 1.0 / 256.0, 0), 0.3 * one..=0.7 * one);
        let mut options = vec![
            ("num_classes", Int(self.classes as i32)),
            ("max_detections", Int(self.most)),
            ("max_classes_per_detection", Int(self.classes_per_box)),
            ("nms_score_threshold", Float(self.min_score)),
            ("nms_iou_threshold", Float(self.max_overlap)),
            ("y_scale", Float(10.0)),
            ("x_scale", Float(8.0)),
            ("h_scale", Float(5.0)),
            ("w_scale", Float(4.0)),
        ];
        if let Some(count) = self.regular {
            options.extend([("use_regular_nms", Bool(true)), ("detections_per_class", Int(count))]);
        }
        let inputs = [offsets, scores, anchors];
        m.custom("TFLite_Detection_PostProcess", &inputs, &flexbuffer(&options), vec![result(FLOAT32); 4]);
    }
}

fn post_process(all: &mut Cases) {
    let plain = Detector {
        element: FLOAT32,
        boxes: 60,
        width: 4,
        classes: 5,
        has_background: true,
        most: 8,
        classes_per_box: 1,
        regular: None,
        min_score: 0.1,
        max_overlap: 0.4,
    };
    let detectors = [
        ("fast", plain),
        ("fast-key-points", Detector { width: 8, has_background: false, ..plain }),
        ("fast-one-class", Detector { classes: 1, ..plain }),
        ("fast-many-classes", Detector { classes: 90, ..plain }),
        ("regular", Detector { regular: Some(100), ..plain }),
        ("regular-two-each", Detector { regular: Some(2), has_background: false, ..plain }),
        ("regular-few-pass", Detector { regular: Some(100), min_score: 0.985, most: 12, ..plain }),
        ("regular-few-boxes", Detector { regular: Some(100), boxes: 2, classes: 2, ..plain }),
        ("regular-none-pass", Detector { regular: Some(3), min_score: 2.0, ..plain }),
    ];
    for (title, detector) in detectors {
        for element in [FLOAT32, UINT8] {
            all.add(format!("post-process-{title}-{}", name(element)), |m| {
                Detector { element, ..detector }.add(m)
            });
        }
    }
    all.add("post-process-fast-three-classes-each", |m| Detector { classes_per_box: 3, ..plain }.add(m));
    all.add("post-process-fast-few-pass", |m| Detector { min_score: 0.985, ..plain }.add(m));
    all.add("post-process-no-overlap-allowed", |m| {
        Detector { max_overlap: 0.0, ..plain }.add(m);
        m.refusal = Some("nms_iou_threshold cannot be 0");
    });
}
