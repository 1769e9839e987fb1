//! From a 720p NV12 frame to a model's input and to boxes, beside OpenCV and LiteRT on one thread.

use std::path::Path;

use kernlet::graph::camera::{Affine, Frame, Picture, PixelFormat, picture};
use kernlet::graph::detect::{Detection, Detector, Suppression};
use kernlet::graph::{Element, Graph, Target, Value};
use kernlet::ops::program::Session;
use kernlet::tflite;
use kernlet_bench::Result;
use kernlet_bench::python::Message;
use serde_json::json;

use crate::run::{Group, Run, Times, open};

const PICTURE: Group = Group::new("Frame to picture", 0.5);
const BOXES: Group = Group::new("Frame to boxes", 0.85);
const DETECTORS: [&str; 2] = ["face_detection_short_range", "ssd_mobilenet_v1_uint8"];
const FRAME: [usize; 2] = [1280, 720];

pub(crate) fn compare(run: &mut Run) -> Result {
    run.row(PICTURE, "NV12 to a 224×224 int8 letterbox", |run| {
        let (work, mut graph) = (run.python.prepare("camera.letterbox", json!([224]))?, Graph::new());
        let mut wanted = Picture::new(Element::I8, [224; 2]);
        wanted.mean = [128.0; 3];
        let made = add_picture(&mut graph, &wanted, Affine::letterbox)?;
        graph.output("picture", made)?;
        race(run, &graph, &work, 0, |bytes| bytes)
    });
    if run.args.models.is_empty() && run.args.wheels.is_none() {
        return Ok(());
    }
    for path in run.python.models(&run.args.models, run.args.wheels.as_deref())? {
        if let Some(name) = DETECTORS.iter().find(|&&name| path.file_stem() == Some(name.as_ref())) {
            run.row(BOXES, &format!("`{name}`"), |run| boxes(run, &path));
        }
    }
    Ok(())
}

fn add_picture(
    graph: &mut Graph,
    wanted: &Picture,
    fit: fn([usize; 2], [usize; 2]) -> Affine,
) -> Result<Value> {
    let frame = Frame::new(PixelFormat::Nv12, FRAME);
    let bytes = graph.bound_input("frame", Element::U8, &[frame.bytes()])?;
    let map = graph.constant_from(&[6], &fit(FRAME, wanted.size).0)?;
    Ok(picture(graph, bytes, &frame, map, wanted)?)
}

/// The best box is checked.
fn boxes(run: &mut Run, path: &Path) -> Result<Times> {
    let mut graph = tflite::import_graph(&std::fs::read(path)?, &tflite::Options::new())?.graph;
    let (input, outputs) =
        (graph.inputs()[0].1, Vec::from_iter(graph.outputs().iter().map(|output| output.1)));
    let wanted = Picture::for_input(input).ok_or("the model takes no picture")?;
    let detector = Detector::recognise(wanted.size, &outputs).ok_or("the model is no detector")?;
    let work = run.python.prepare("camera.boxes", json!([path]))?;
    let least = work.facts["min_score"].as_f64().ok_or("the peer gives no least score")? as f32;
    let [table, _] = detector.decode(&mut graph, wanted.size, &outputs, &Suppression::new(least, 0.4, 20))?;
    graph.output("boxes", table)?;
    let made = add_picture(
        &mut graph,
        &wanted,
        if detector == Detector::Ssd { Affine::resize } else { Affine::letterbox },
    )?;
    graph.feed(input, made)?;
    race(run, &graph, &work, outputs.len(), |bytes| {
        let floats = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes));
        Detection::all(&floats, table.shape()[1])
            .take(1)
            .flat_map(|best| best.corners)
            .flat_map(f32::to_le_bytes)
            .collect()
    })
}

/// Both sides have the frame in place, and end with their result in place.
fn race(
    run: &mut Run,
    graph: &Graph,
    work: &Message,
    output: usize,
    checked: impl Fn(Vec<u8>) -> Vec<u8>,
) -> Result<Times> {
    let device = open(1)?;
    let compiled = graph.compile(&Target::device(&device))?;
    let mut session = Session::load(&device, &compiled.program())?;
    session.bind(0, device.tensor_from(&work.blocks[0])?)?;
    let frame = device.record(|encoder| session.run(encoder))?;
    let times = run.beside_python(&work.facts, 2.0, &mut || {
        Ok(device.replay(frame).and_then(|()| device.finish())?)
    })?;
    run.python.check(&[checked(device.to_vec(session.output_bytes(output)?)?)])?;
    Ok(times)
}
