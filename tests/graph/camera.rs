//! Pictures from camera frames, beside a plain conversion and interpolation in `f64`.

use kernlet::graph::camera::{Affine, Channels, Encoding, Frame, Picture, PixelFormat, picture};
use kernlet::graph::{Convolution, Element, Graph, Quantisation, Target, Value};
use kernlet::ops::program::Session;

use crate::common::{self, on_targets};
use crate::programs::{evaluate, floats, run};

on_targets!(every_format_gives_its_colours_under_a_map_that_changes: vulkan, gles, soft, fixed);
on_targets!(a_picture_feeds_a_graph_that_was_built_before_it: vulkan, gles, soft, fixed);
on_targets!(a_bound_frame_is_read_where_it_lies: vulkan, gles, soft, fixed);

const SIZE: [usize; 2] = [22, 14];

/// A frame of noise with a gap after each row, and the red, green and blue of its pixels.
fn noise(frame: &Frame) -> (Vec<u8>, Vec<[f64; 3]>) {
    use PixelFormat::*;
    let mut rng = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..frame.bytes()).map(|_| rng.u8(..)).collect();
    let ([width, height], pitch) = (frame.size, frame.pitch);
    let pixel = |at: usize| {
        let (x, y) = (at % width, at / width);
        let (row, chroma) = (&bytes[y * pitch..], &bytes[(height * pitch).min(bytes.len())..]);
        let [luma, u, v] = match frame.format {
            Nv12 => [row[x], chroma[y / 2 * pitch + (x & !1)], chroma[y / 2 * pitch + (x | 1)]],
            Nv21 => [row[x], chroma[y / 2 * pitch + (x | 1)], chroma[y / 2 * pitch + (x & !1)]],
            I420 => [row[x], chroma[y / 2 * pitch / 2 + x / 2], chroma[(height + y) / 2 * pitch / 2 + x / 2]],
            Yuyv => [row[2 * x], row[x / 2 * 4 + 1], row[x / 2 * 4 + 3]],
            Uyvy => [row[2 * x + 1], row[x / 2 * 4], row[x / 2 * 4 + 2]],
            Rgb => return [0, 1, 2].map(|n| row[3 * x + n].into()),
            Bgr => return [2, 1, 0].map(|n| row[3 * x + n].into()),
            Rgba => return [0, 1, 2].map(|n| row[4 * x + n].into()),
            _ => return [row[x].into(); 3],
        }
        .map(f64::from);
        let [luma, u, v] = match frame.is_full_range {
            true => [luma, u - 128.0, v - 128.0],
            false => [(luma - 16.0) / 219.0, (u - 128.0) / 224.0, (v - 128.0) / 224.0].map(|x| x * 255.0),
        };
        let [a, b, c, d] = match frame.encoding {
            Encoding::Bt601 => [1.402, 0.344_136, 0.714_136, 1.772],
            _ => [1.5748, 0.187_324, 0.468_124, 1.8556],
        };
        [luma + a * v, luma - b * u - c * v, luma + d * u].map(|level| level.clamp(0.0, 255.0))
    };
    let colours = (0..width * height).map(pixel).collect();
    (bytes, colours)
}

/// One channel at a point of the frame, or `None` outside it.
fn sample(colours: &[[f64; 3]], point: [f32; 2], channel: usize) -> Option<f64> {
    let [x, y] =
        [0, 1].map(|n| (0.0..SIZE[n] as f32).contains(&point[n]).then_some(f64::from(point[n]) - 0.5));
    let [x, y] = [x?.clamp(0.0, SIZE[0] as f64 - 1.0), y?.clamp(0.0, SIZE[1] as f64 - 1.0)];
    let weight = |at: usize| {
        (1.0 - (x - (at % SIZE[0]) as f64).abs()).max(0.0)
            * (1.0 - (y - (at / SIZE[0]) as f64).abs()).max(0.0)
    };
    Some(colours.iter().enumerate().map(|(at, colour)| weight(at) * colour[channel]).sum())
}

fn take(graph: &mut Graph, frame: &Frame, wanted: &Picture) -> kernlet::graph::Result<Value> {
    let bytes = graph.input("frame", Element::U8, &[frame.bytes()])?;
    let map = graph.input("map", Element::F32, &[6])?;
    picture(graph, bytes, frame, map, wanted)
}

fn inputs(bytes: &[u8], map: Affine) -> Vec<Vec<u8>> {
    vec![bytes.into(), bytemuck::cast_slice(&map.0).into()]
}

fn every_format_gives_its_colours_under_a_map_that_changes(target: &common::Target) {
    use PixelFormat::*;
    let (device, size @ [width, height]) = (target.open(), [9, 11]);
    let maps = [
        Affine::resize(SIZE, size),
        Affine::letterbox(SIZE, size),
        Affine::crop([14.1, 6.3], [17.0, 9.0], 0.7, size),
    ];
    for (n, format) in [Nv12, Nv21, I420, Yuyv, Uyvy, Rgb, Bgr, Rgba, Grey].into_iter().enumerate() {
        let mut frame = Frame::new(format, SIZE);
        (frame.pitch, frame.is_full_range) = (frame.pitch + 6, n % 2 == 1);
        frame.encoding = [Encoding::Bt601, Encoding::Bt709][n / 2 % 2];
        let mut wanted = Picture::new([Element::F32, Element::I8][n % 2], size);
        (wanted.is_planar, wanted.channels) = (n % 3 == 0, [Channels::Rgb, Channels::Bgr][n / 3 % 2]);
        (wanted.mean, wanted.deviation, wanted.border) =
            ([100.0, 120.0, 140.0], [64.0, 32.0, 128.0], [1, 114, 250]);
        wanted.quantisation = Quantisation::new(1.0 / 64.0, 3);
        let (mut graph, (bytes, colours)) = (Graph::new(), noise(&frame));
        let made = take(&mut graph, &frame, &wanted).unwrap();
        graph.output("picture", made).unwrap();
        let outputs = run(&device, &graph, &Target::device(&device), &maps.map(|map| inputs(&bytes, map)));
        for (map, output) in maps.iter().zip(outputs) {
            let got: Vec<f32> = if n % 2 == 0 {
                floats(&output[0])
            } else {
                output[0].iter().map(|&x| (x as i8).into()).collect()
            };
            assert_eq!(got.len(), 3 * width * height);
            for (at, got) in got.into_iter().enumerate() {
                let (pixel, channel) = if wanted.is_planar {
                    (at % (width * height), at / (width * height))
                } else {
                    (at / 3, at % 3)
                };
                let point = map.apply([pixel % width, pixel / width].map(|n| n as f32 + 0.5));
                let level = sample(
                    &colours,
                    point,
                    if wanted.channels == Channels::Bgr { 2 - channel } else { channel },
                );
                let level = level.map_or(wanted.border[channel].into(), |level| level as f32);
                let number = (level - wanted.mean[channel]) / wanted.deviation[channel];
                let (expected, error) = if n % 2 == 0 {
                    (number, 2e-3)
                } else {
                    ((number * 64.0 + 3.0).clamp(-128.0, 127.0), 0.6)
                };
                assert!(
                    (got - expected).abs() <= error,
                    "{format:?}, {map:?}: element {at} is {got}, not {expected}"
                );
            }
        }
    }
}

fn a_picture_feeds_a_graph_that_was_built_before_it(target: &common::Target) {
    let model = || {
        let mut graph = Graph::new();
        let x = graph.input("x", Element::U8, &[1, 14, 22, 3]).unwrap();
        let filters =
            graph.constant_from(&[3, 3, 3, 4], &Vec::from_iter((0..108).map(|n| (n - 50) as i8))).unwrap();
        let sums = graph.convolve(x, filters, &Convolution::default()).unwrap();
        graph.output("sums", sums).unwrap();
        (graph, x)
    };
    let (frame, (mut graph, x)) = (Frame::new(PixelFormat::Rgb, SIZE), model());
    let made = take(&mut graph, &frame, &Picture::new(Element::U8, SIZE)).unwrap();
    graph.feed(x, made).unwrap();
    let (device, (bytes, _)) = (target.open(), noise(&frame));
    let got = run(&device, &graph, &Target::device(&device), &[inputs(&bytes, Affine::resize(SIZE, SIZE))]);
    assert_eq!(got, evaluate(&model().0, &[vec![bytes]]));
}

#[test]
fn grey_is_the_luma_and_the_picture_is_one_step_on_a_gpu() {
    let (mut frame, mut graph, mut wanted) =
        (Frame::new(PixelFormat::Nv12, SIZE), Graph::new(), Picture::new(Element::U8, SIZE));
    (frame.is_full_range, wanted.channels) = (true, Channels::Grey);
    let (made, (bytes, _)) = (take(&mut graph, &frame, &wanted).unwrap(), noise(&frame));
    graph.output("picture", made).unwrap();
    let got =
        evaluate(&graph, &[Affine::resize(SIZE, SIZE), Affine([f32::NAN; 6])].map(|map| inputs(&bytes, map)));
    assert_eq!([&got[0][0][..], &got[1][0]], [&bytes[..22 * 14], &[0; 22 * 14]]);
    assert_eq!(graph.compile(&Target::board(kernlet::Board::PORTABLE)).unwrap().program().steps().len(), 1);
}

/// Long rows, odd sides and every element, under maps that leave the frame on all sides.
#[test]
fn the_processors_own_loop_gives_what_the_expression_does() {
    use PixelFormat::*;
    let (device, mut rng) = (common::Target::named("soft").open(), fastrand::Rng::with_seed(3));
    for (n, format) in
        [Nv12, Nv21, I420, Yuyv, Uyvy, Rgb, Bgr, Rgba, Grey].into_iter().cycle().take(36).enumerate()
    {
        let width = rng.usize(1..40);
        let frame = Frame::new(
            format,
            [if matches!(format, Yuyv | Uyvy) { 2 * width } else { width }, rng.usize(1..30)],
        );
        let mut wanted = Picture::new(
            [Element::F32, Element::I8, Element::U8, Element::F32][n / 9],
            [rng.usize(1..600), 5],
        );
        (wanted.is_planar, wanted.mean, wanted.border) = (rng.bool(), [100.0, 0.0, 30.0], [9, 99, 199]);
        wanted.channels = [Channels::Rgb, Channels::Bgr, Channels::Grey][rng.usize(..3)];
        let mut graph = Graph::new();
        let made = take(&mut graph, &frame, &wanted).unwrap();
        graph.output("picture", made).unwrap();
        let (bytes, size) =
            (Vec::from_iter((0..frame.bytes()).map(|_| rng.u8(..))), frame.size.map(|side| side as f32));
        let turned = Affine::crop(
            size.map(|side| side * 0.47),
            size.map(|side| side * 1.37),
            rng.f32() * 6.0,
            wanted.size,
        );
        let runs =
            [Affine::resize(frame.size, wanted.size), turned, Affine([f32::NAN; 6]), Affine([1e30; 6])]
                .map(|map| inputs(&bytes, map));
        for (got, expected) in
            run(&device, &graph, &Target::device(&device), &runs).iter().zip(evaluate(&graph, &runs))
        {
            let is_close = match wanted.element {
                Element::F32 => {
                    floats(&got[0]).iter().zip(floats(&expected[0])).all(|(a, b)| (a - b).abs() < 0.01)
                }
                _ => got[0].iter().zip(&expected[0]).all(|(a, b)| a.wrapping_sub(*b).wrapping_add(1) <= 2),
            };
            assert!(is_close, "{frame:?} to {wanted:?}");
        }
    }
}

/// One bundle for each of a camera's buffers, which no step copies.
fn a_bound_frame_is_read_where_it_lies(target: &common::Target) {
    let (device, frame, mut graph) = (target.open(), Frame::new(PixelFormat::Rgb, [21, 13]), Graph::new());
    let bytes = graph.bound_input("frame", Element::U8, &[frame.bytes()]).unwrap();
    let gains = graph.bound_input("gains", Element::I32, &[3]).unwrap();
    let map = graph.constant_from(&[6], &Affine::resize(frame.size, frame.size).0).unwrap();
    let made = picture(&mut graph, bytes, &frame, map, &Picture::new(Element::U8, frame.size)).unwrap();
    let sums =
        graph.map(Element::I32, made.shape(), |at| made.at(at) * gains.at(at) + bytes.at_index(0)).unwrap();
    graph.output("sums", sums).unwrap();
    for target in [Target::device(&device), Target::board(kernlet::Board::PORTABLE)] {
        let compiled = graph.compile(&target).unwrap();
        let mut session = Session::load(&device, &compiled.program()).unwrap();
        assert!(session.run(&device.encoder()).unwrap_err().to_string().contains("Session::bind"));
        let short = session.bind(0, device.tensor::<u8>([5]).unwrap()).unwrap_err();
        assert_eq!(short.to_string(), "the buffer has 5 bytes, but 819 are needed");
        session.bind(1, device.tensor_from(&[1, -2, 3]).unwrap()).unwrap();
        let recorded = [7usize, 11].map(|step| {
            let bytes = Vec::from_iter((1..=frame.bytes()).map(|n| (n * step) as u8));
            session.bind(0, device.tensor_from(&bytes).unwrap()).unwrap();
            (bytes, device.record(|encoder| session.run(encoder)).unwrap())
        });
        for (bytes, bundle) in recorded {
            device.replay(bundle).unwrap();
            let wanted = bytes
                .iter()
                .zip([1, -2, 3].iter().cycle())
                .map(|(&x, gain)| i32::from(x) * gain + i32::from(bytes[0]));
            assert_eq!(device.to_vec(session.output::<i32>(0).unwrap()).unwrap(), Vec::from_iter(wanted));
        }
    }
}

#[test]
fn an_input_says_what_picture_it_takes() {
    let mut graph = Graph::new();
    for (element, shape, ends) in [
        (Element::I8, [1, 3, 1, 2], [-128i8, 127].repeat(3).iter().map(|&x| x as u8).collect()),
        (Element::U8, [1, 1, 2, 1], vec![0, 255]),
        (Element::F32, [1, 1, 2, 1], bytemuck::cast_slice(&[0f32, 1.0]).to_vec()),
    ] {
        let input = graph.quantised_input("", element, &shape, Quantisation::new(0.02, 17)).unwrap();
        let (frame, mut own) = (Frame::new(PixelFormat::Grey, [2, 1]), Graph::new());
        let made = take(&mut own, &frame, &Picture::for_input(input).unwrap()).unwrap();
        own.output("", made).unwrap();
        assert_eq!(evaluate(&own, &[inputs(&[0, 255], Affine::resize([2, 1], [2, 1]))]), [[ends]]);
    }
    assert_eq!(Picture::for_input(graph.input("", Element::F32, &[1, 40]).unwrap()), None);
}

#[test]
fn maps_lead_from_the_picture_to_the_frame() {
    let letterbox = Affine::letterbox([1280, 720], [160, 160]);
    assert_eq!(
        [[0.0, 35.0], [160.0, 125.0]].map(|point| letterbox.apply(point)),
        [[0.0, 0.0], [1280.0, 720.0]]
    );
    assert_eq!(letterbox.inverse().apply([1280.0, 720.0]), [160.0, 125.0]);
    // After a quarter turn clockwise, the picture's top left is the rectangle's top right.
    let corner =
        Affine::crop([50.0, 40.0], [20.0, 10.0], std::f32::consts::FRAC_PI_2, [8, 8]).apply([0.0, 0.0]);
    assert_eq!(corner.map(f32::round), [55.0, 30.0]);
}

#[test]
fn what_does_not_fit_is_refused_by_name() {
    let refusal = |change: fn(&mut Frame, &mut Picture)| {
        let (mut frame, mut wanted, mut graph) =
            (Frame::new(PixelFormat::I420, SIZE), Picture::new(Element::F32, SIZE), Graph::new());
        let [bytes, map] = [(Element::U8, 22 * 21), (Element::F32, 6)]
            .map(|(element, len)| graph.input("", element, &[len]).unwrap());
        change(&mut frame, &mut wanted);
        picture(&mut graph, bytes, &frame, map, &wanted).unwrap_err().to_string()
    };
    for (refusal, words) in [
        (refusal(|frame, _| frame.size[1] = 0), "no pixels"),
        (refusal(|frame, _| *frame = Frame::new(PixelFormat::Yuyv, [3, 2])), "cannot be 3×2"),
        (refusal(|frame, _| frame.pitch = 20), "takes 22 bytes"),
        (refusal(|frame, _| frame.pitch = 23), "take 490"),
        (refusal(|frame, _| frame.pitch = usize::MAX - 1), "has 462 bytes"),
        (refusal(|_, picture| picture.element = Element::Bool), "cannot hold Bool"),
        (refusal(|_, picture| picture.deviation[2] = 0.0), "must not be 0"),
        (refusal(|_, picture| picture.size[0] = 0), "takes 0 bytes"),
    ] {
        assert!(refusal.contains(words), "{refusal}");
    }
    let mut graph = Graph::new();
    let [x, other] = [2, 3].map(|len| graph.input("x", Element::F32, &[len]).unwrap());
    let y = graph.map(Element::F32, &[2], |at| x.at(at) + 1).unwrap();
    let [fine, coarse] = [0.5, 2.0]
        .map(|scale| graph.quantised_input("x", Element::I8, &[2], Quantisation::new(scale, 0)).unwrap());
    for (input, value, words) in [
        (x, y, "computed from it"),
        (y, x, "only an input"),
        (x, other, "cannot be fed F32 [3]"),
        (fine, coarse, "fed integers in"),
    ] {
        assert!(graph.feed(input, value).unwrap_err().to_string().contains(words));
    }
}
