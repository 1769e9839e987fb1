//! What follows a model, beside plain loops and answers that are worked out by hand.

use kernlet::graph::camera::{Affine, Frame, Picture, PixelFormat, picture};
use kernlet::graph::detect::{Detection, Detector, Suppression, resize_mask, suppress, top_k};
use kernlet::graph::{Element, Graph, Quantisation, Target, Value};

use crate::common::{self, on_targets};
use crate::programs::{Bytes, evaluate, floats, run};

on_targets!(the_best_scores_come_first: vulkan, gles, soft, fixed);
on_targets!(suppression_is_greedy_and_reports_overflow: vulkan, gles, soft, fixed);
on_targets!(every_family_gives_its_box: vulkan, gles, soft, fixed);
on_targets!(masks_go_back_to_the_frame: vulkan, gles, soft, fixed);
on_targets!(a_detection_aims_the_next_picture: vulkan, gles, soft, fixed);

fn bytes<T: bytemuck::Pod>(elements: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(elements).into()
}

/// The bytes of `results`, on the device and by the evaluator.
fn both(target: &common::Target, mut graph: Graph, results: &[Value], inputs: Bytes) -> [Bytes; 2] {
    results.iter().for_each(|&result| graph.output("", result).unwrap());
    let (device, runs) = (target.open(), [inputs]);
    [run(&device, &graph, &Target::device(&device), &runs), evaluate(&graph, &runs)]
        .map(|mut all| all.remove(0))
}

fn the_best_scores_come_first(target: &common::Target) {
    let scores = Vec::from_iter((0..2002).map(|n| (n * 37 % 251 - 125) as i8));
    for k in [1, 5] {
        let mut graph = Graph::new();
        let x = graph.quantised_input("x", Element::I8, &[2, 1001], Quantisation::new(0.5, 3)).unwrap();
        let results = top_k(&mut graph, x, k).unwrap();
        assert_eq!((results[0].quantisation(), results[1].shape()), (x.quantisation(), &[2, k][..]));
        let best = scores.chunks(1001).flat_map(|row| {
            let mut all = Vec::from_iter(row.iter().copied().zip(0i32..));
            all.sort_by_key(|&(score, _)| -i32::from(score));
            all.into_iter().take(k)
        });
        let (values, places): (Vec<i8>, Vec<i32>) = best.unzip();
        for got in both(target, graph, &results, vec![bytes(&scores)]) {
            assert_eq!(got, [bytes(&values), bytes(&places)]);
        }
    }
}

fn suppression_is_greedy_and_reports_overflow(target: &common::Target) {
    let mut rng = fastrand::Rng::with_seed(5);
    // The last has more rounds than one dispatch may take.
    for (count, capacity, has_classes) in
        [(1, 3, false), (70, 4, false), (300, 299, true), (300, 40, false), (40_000, 90, true)]
    {
        // Corners are in 64ths, so no overlap is within rounding of the limit.
        let corners = Vec::from_iter((0..count).map(|_| [(); 4].map(|()| rng.u8(..64) as f32 / 64.0)));
        let classes = Vec::from_iter((0..count).map(|_| if has_classes { rng.i32(0..3) } else { 0 }));
        let scores =
            Vec::from_iter((0..2 * count).map(|n| if count > 300 && n % 50 > 0 { 0 } else { rng.u8(..) }));
        let overlap = |a: usize, b: usize| {
            let span = |n: usize, axis: usize| {
                [corners[n][axis].min(corners[n][axis + 2]), corners[n][axis].max(corners[n][axis + 2])]
            };
            let area = |a: usize, b: usize| {
                [0, 1]
                    .map(|n| (span(a, n)[1].min(span(b, n)[1]) - span(a, n)[0].max(span(b, n)[0])).max(0.0))
                    .iter()
                    .product::<f32>()
            };
            area(a, b) / (area(a, a) + area(b, b) - area(a, b))
        };
        let (mut boxes, mut counts, mut overflows) = (Vec::new(), Vec::new(), Vec::new());
        for row in scores.chunks(count) {
            let (mut order, mut kept) =
                (Vec::from_iter((0..count).filter(|&n| row[n] >= 64)), Vec::<usize>::new());
            order.sort_by_key(|&n| !row[n]);
            for n in order {
                if !kept.iter().any(|&other| classes[n] == classes[other] && overlap(n, other) > 0.33337) {
                    kept.push(n);
                }
            }
            boxes.extend((0..capacity).map(|place| kept.get(place).map_or(-1, |&n| n as i32)));
            counts.push(kept.len().min(capacity) as i32);
            overflows.push(u8::from(kept.len() > capacity));
        }
        let mut graph = Graph::new();
        let a = graph.input("", Element::F32, &[count, 4]).unwrap();
        let b =
            graph.quantised_input("", Element::U8, &[2, count], Quantisation::new(1.0 / 256.0, 0)).unwrap();
        let c = has_classes.then(|| graph.constant_from(&[count], &classes).unwrap());
        let kept = suppress(&mut graph, a, b, c, &Suppression::new(0.25, 0.33337, capacity)).unwrap();
        for got in both(
            target,
            graph,
            &[kept.boxes, kept.count, kept.has_overflowed],
            vec![bytes(&corners), scores.clone()],
        ) {
            assert_eq!(got, [bytes(&boxes), bytes(&counts), overflows.clone()], "{count} boxes");
        }
    }
}

/// In a picture of 64×32, each model sees a box from (8, 4) to (24, 12) with a score of 0.75, and a worse one on top of it.
fn every_family_gives_its_box(target: &common::Target) {
    let rows = |count: usize, first: usize, row: &[f32], worse: usize| {
        let mut all = vec![0.0; count * row.len()];
        all[first * row.len()..][..2 * row.len()].copy_from_slice(&row.repeat(2));
        all[(first + 1) * row.len() + worse] = 0.6;
        all
    };
    let turned = |all: Vec<f32>, columns: usize| {
        Vec::from_iter((0..all.len()).map(|n| all[n % 42 * columns + n / 42]))
    };
    let mut logits = vec![-9.0; 112];
    logits[18..20].copy_from_slice(&[3f32.ln(), 0.5]);
    let mut yolox = vec![0.0; 42 * 7];
    yolox[9 * 7..][..7].copy_from_slice(&[1.0, 0.0, 2f32.ln(), 0.0, 1.0, 0.0, 0.75]);
    let boxes = [0.125, 0.125, 0.375, 0.375, 0.0, 0.0, 1.0, 1.0].to_vec();
    type Outputs = Vec<(Vec<usize>, Vec<f32>)>;
    let ssd: Outputs = vec![
        (vec![1, 2, 4], boxes),
        (vec![1, 2], vec![1.0, 0.0]),
        (vec![1, 2], vec![0.75, 0.7]),
        (vec![1], vec![1.0]),
    ];
    type Case = (Detector, Outputs, usize, &'static [[f32; 2]]);
    let cases: [Case; 7] = [
        (Detector::Ssd, [2, 0, 3, 1].map(|n| ssd[n].clone()).into(), 1, &[]),
        (Detector::Ssd, ssd, 1, &[]),
        // Anchors 18 and 19 are at (12, 12).
        (
            Detector::MediaPipe,
            vec![
                (vec![1, 112, 6], rows(112, 18, &[4.0, -4.0, 16.0, 8.0, 1.0, 2.0], 5)),
                (vec![1, 112, 1], logits),
            ],
            0,
            &[[13.0, 14.0]],
        ),
        (
            Detector::YoloV5,
            vec![(vec![1, 126, 7], rows(126, 9, &[16.0, 8.0, 16.0, 8.0, 0.9375, 0.1, 0.8], 4))],
            1,
            &[],
        ),
        (
            Detector::YoloV8,
            vec![(vec![1, 6, 42], turned(rows(42, 9, &[0.25, 0.25, 0.25, 0.25, 0.1, 0.75], 5), 6))],
            1,
            &[],
        ),
        (
            Detector::YoloV8Pose,
            vec![(vec![1, 8, 42], turned(rows(42, 9, &[16.0, 8.0, 16.0, 8.0, 0.75, 13.0, 14.0, 1.0], 4), 8))],
            0,
            &[[13.0, 14.0]],
        ),
        (Detector::YoloX, vec![(vec![1, 42, 7], yolox)], 1, &[]),
    ];
    for (detector, outputs, class, points) in cases {
        let mut graph = Graph::new();
        let values =
            Vec::from_iter(outputs.iter().map(|(shape, _)| graph.input("", Element::F32, shape).unwrap()));
        if !matches!(detector, Detector::YoloV8Pose | Detector::YoloX) {
            assert_eq!(Detector::recognise([64, 32], &values), Some(detector));
        }
        let results = detector.decode(&mut graph, [64, 32], &values, &Suppression::new(0.5, 0.4, 3)).unwrap();
        for got in both(target, graph, &results, outputs.iter().map(|(_, numbers)| bytes(numbers)).collect())
        {
            let table = Vec::from_iter(floats(&got[0]).iter().map(|x| (x * 100.0).round() / 100.0));
            let found = Vec::from_iter(
                Detection::all(&table, results[0].shape()[1])
                    .map(|one| (one.corners, one.score, one.class, one.points)),
            );
            assert_eq!(
                (found, got[1][0]),
                (vec![([8.0, 4.0, 24.0, 12.0], 0.75, class, points)], 0),
                "{detector}"
            );
        }
    }
}

fn masks_go_back_to_the_frame(target: &common::Target) {
    for (element, shape, given, wanted) in [
        (Element::I32, &[1, 1, 2][..], bytes(&[7, 15]), [7, 7, 15, 15, 0]),
        (Element::F32, &[1, 1, 2, 1], bytes(&[0f32, 0.8]), [0, 51, 153, 204, 0]),
        (Element::F32, &[1, 1, 2, 3], bytes(&[-9f32, 1.0, -1.0, -1.0, -9.0, -2.0]), [1, 2, 2, 0, 0]),
    ] {
        let mut graph = Graph::new();
        let (mask, map) = (
            graph.input("", element, shape).unwrap(),
            graph.constant_from(&[6], &Affine::resize([2, 1], [4, 1]).0),
        );
        let resized = resize_mask(&mut graph, mask, map.unwrap(), [5, 1]).unwrap();
        assert_eq!(both(target, graph, &[resized], vec![given]), [[wanted]; 2]);
    }
}

/// The box is the right half of a frame, whose levels are its columns.
fn a_detection_aims_the_next_picture(target: &common::Target) {
    let (mut graph, frame) = (Graph::new(), Frame::new(PixelFormat::Grey, [8, 8]));
    let head = graph.input("", Element::F32, &[1, 5, 6]).unwrap();
    let pixels = graph.input("", Element::U8, &[64]).unwrap();
    let [table, _] =
        Detector::YoloV8.decode(&mut graph, frame.size, &[head], &Suppression::new(0.5, 0.5, 1)).unwrap();
    let map = graph.map(Element::F32, &[2, 3], |at| {
        let [low, high] = [0, 2].map(|side| table.at_index(&at[0] + side));
        at[1].eq(2).select(&low, at[1].eq(&at[0]).select((high - &low) / 4, 0))
    });
    let mut wanted = Picture::new(Element::U8, [4, 4]);
    wanted.channels = kernlet::graph::camera::Channels::Grey;
    let made = picture(&mut graph, pixels, &frame, map.unwrap(), &wanted).unwrap();
    let inputs = vec![bytes(&[6f32, 4.0, 4.0, 8.0, 0.9].map(|x| [x; 6])), [0, 1, 2, 3, 4, 5, 6, 7].repeat(8)];
    assert_eq!(both(target, graph, &[made], inputs), [[[4, 5, 6, 7].repeat(4)], [[4, 5, 6, 7].repeat(4)]]);
}

#[test]
fn operands_that_do_not_suit_are_refused_by_name() {
    let mut graph = Graph::new();
    let [boxes, scores] = [&[3, 4][..], &[3]].map(|shape| graph.input("", Element::F32, shape).unwrap());
    let rule = |capacity| Suppression::new(0.5, 0.5, capacity);
    for (refusal, words) in [
        (top_k(&mut graph, scores, 4).unwrap_err(), "the best 4 cannot be taken from 3"),
        (
            suppress(&mut graph, boxes, boxes, None, &rule(1)).unwrap_err(),
            "do not suit scores of shape [3, 4]",
        ),
        (suppress(&mut graph, boxes, scores, None, &rule(0)).unwrap_err(), "a capacity of 1 to"),
        (resize_mask(&mut graph, boxes, scores, [2, 2]).unwrap_err(), "a mask is [1, height, width]"),
        (
            Detector::YoloX.decode(&mut graph, [8, 8], &[boxes], &rule(1)).unwrap_err(),
            "a yolox detector of 8×8 has no outputs",
        ),
    ] {
        assert!(refusal.cause().contains(words), "{refusal}");
    }
    assert_eq!(Detector::recognise([8, 8], &[boxes, scores]), None);
}
