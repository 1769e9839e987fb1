//! The work on a frame, as one graph: motion, and the model's picture, the model and its answer if there is one.

use anyhow::{Context, Result, bail};
use kernlet::graph::camera::{Affine, Channels, Frame, Picture, picture};
use kernlet::graph::detect::{Detection, Detector, Suppression, top_k};
use kernlet::graph::{Compiled, Element, Expr, Graph, Quantisation, Reduction, Value};
use kernlet::ops::program::Session;
use kernlet::{Bundle, Device, DeviceError, Imported, Mapping, Route, Tensor, tflite};

/// The width and height in which frames are compared.
const SMALL: usize = 96;
/// A change of up to this many grey levels is the sensor's noise.
const NOISE: i32 = 24;
/// Fewer changed pixels than one in this many are not motion.
const STILL: usize = 200;

/// A `.tflite` file, and how to read its outputs.
pub(crate) struct Model {
    pub file: Vec<u8>,
    /// In place of the family that its outputs suggest.
    pub detector: Option<Detector>,
    pub rule: Suppression,
    /// The real values of black and white, in place of what its metadata or its input's type suggests.
    pub range: Option<[f32; 2]>,
}

/// What the graph gives after the sums of the motion.
#[derive(Clone, Copy)]
enum Answer {
    Nothing,
    /// The scores of nobody and of a person.
    Person,
    /// The best class and its score.
    Class,
    /// A table of this many columns, and whether it overflowed.
    Boxes(usize),
}

/// The graph for one layout of frames.
pub(crate) struct Plan {
    pub graph: Graph,
    pub labels: Vec<String>,
    frame: Frame,
    /// The number of the output that has the sums of the motion.
    first: usize,
    answer: Answer,
    /// From the model's picture to the frame.
    map: Affine,
}

impl Plan {
    pub(crate) fn new(frame: Frame, model: Option<&Model>) -> Result<Self> {
        let import = |model: &Model| tflite::import_graph(&model.file, &tflite::Options::new());
        let (mut graph, inputs, outputs) = match model.map(import).transpose()? {
            Some(imported) => (imported.graph, imported.inputs, imported.outputs),
            None => Default::default(),
        };
        let [ports, results] =
            [graph.inputs(), graph.outputs()].map(|all| Vec::from_iter(all.iter().map(|port| port.1)));
        let labels = outputs.into_iter().map(|output| output.labels).find(|labels| !labels.is_empty());
        let bytes = graph.bound_input("frame", Element::U8, &[frame.bytes()])?;
        add_motion(&mut graph, bytes, &frame)?;
        let (first, map) = (results.len(), Affine::resize(frame.size, frame.size));
        let mut plan =
            Self { graph, labels: labels.unwrap_or_default(), frame, first, answer: Answer::Nothing, map };
        let Some(model) = model else { return Ok(plan) };

        let wanted = if let [input] = ports[..] { Picture::for_input(input) } else { None };
        let mut wanted = wanted.context("the model must take one picture, grey or in colour")?;
        // TFLite's own libraries give a uint8 input the pixels, whatever the metadata says.
        match (model.range, inputs[0].normalisation.as_ref().filter(|_| wanted.element != Element::U8)) {
            (Some([black, white]), _) => {
                let deviation = 255.0 / (white - black);
                (wanted.mean, wanted.deviation) = ([-black * deviation; 3], [deviation; 3]);
            }
            (_, Some(own)) => {
                let each = |list: &Vec<f32>| std::array::from_fn(|n| list[n % list.len()]);
                (wanted.mean, wanted.deviation) = (each(&own.mean), each(&own.deviation));
            }
            _ => {}
        }
        plan.add_answer(model, &wanted, &results)?;
        let map = plan.graph.constant_from(&[6], &plan.map.0)?;
        let made = picture(&mut plan.graph, bytes, &frame, map, &wanted)?;
        plan.graph.feed(ports[0], made)?;
        Ok(plan)
    }

    fn add_answer(&mut self, model: &Model, wanted: &Picture, results: &[Value]) -> Result<()> {
        let graph = &mut self.graph;
        if let Some(detector) = model.detector.or_else(|| Detector::recognise(wanted.size, results)) {
            // An SSD is trained on stretched pictures, and the others on padded ones.
            let fit = if detector == Detector::Ssd { Affine::resize } else { Affine::letterbox };
            let [table, has_overflowed] = detector.decode(graph, wanted.size, results, &model.rule)?;
            (self.answer, self.map) = (Answer::Boxes(table.shape()[1]), fit(self.frame.size, wanted.size));
            return Ok(graph
                .output("boxes", table)
                .and_then(|()| graph.output("overflow", has_overflowed))?);
        }
        let scores = match *results {
            [scores] if scores.shape().last() == Some(&scores.len()) => scores,
            _ => bail!(
                "the model's outputs are neither one list of scores nor those of a detector that `--detector` knows"
            ),
        };
        let Quantisation { scale, zero_point, .. } = scores.quantisation();
        let real = |score: Expr| {
            if scores.element().is_float() { score } else { (score - zero_point).to_f32() * scale }
        };
        let is_person = (wanted.channels, scores.len()) == (Channels::Grey, 2) && self.labels.is_empty();
        let answer = if is_person {
            graph.map(Element::F32, &[2], |at| real(scores.at(at)))?
        } else {
            let [score, class] = top_k(graph, scores, 1)?;
            graph
                .map(Element::F32, &[2], |at| at[0].eq(0).select(class.at(at).to_f32(), real(score.at(at))))?
        };
        self.answer = if is_person { Answer::Person } else { Answer::Class };
        self.map = Affine::resize(self.frame.size, wanted.size);
        Ok(graph.output("answer", answer)?)
    }
}

/// Adds an output with the count of the pixels that have changed since the last frame, and the sums of their x and y.
fn add_motion(graph: &mut Graph, bytes: Value, frame: &Frame) -> kernlet::graph::Result<()> {
    let mut small = Picture::new(Element::U8, [SMALL; 2]);
    small.channels = Channels::Grey;
    let map = graph.constant_from(&[6], &Affine::resize(frame.size, small.size).0)?;
    let now = picture(graph, bytes, frame, map, &small)?.reshape(&small.size)?;
    let black = graph.constant_from(&small.size, &[0u8; SMALL * SMALL])?;
    let before = graph.state(black)?;
    graph.update(before, now)?;
    let sums = graph.map(Element::I32, &[3], |sum| {
        Expr::reduce(Reduction::Sum, &small.size, |at| {
            let term = sum[0].eq(0).select(1, sum[0].eq(1).select(&at[1], &at[0]));
            (now.at(at) - before.at(at)).abs().gt(NOISE).select(term, 0)
        })
    })?;
    graph.output("motion", sums)
}

/// What was seen in a frame. Places are in the frame's pixels.
pub(crate) struct Sighting<'a> {
    /// The share of the pixels that changed, and their centre.
    pub motion: Option<(f32, [usize; 2])>,
    pub found: Found<'a>,
}

pub(crate) enum Found<'a> {
    Nothing,
    /// With a score from 0 to 1.
    Person(f32),
    Class(usize, f32),
    Boxes {
        table: &'a [f32],
        columns: usize,
        map: Affine,
        has_overflowed: bool,
    },
}

impl Found<'_> {
    /// Each box, with its corners in the frame.
    pub(crate) fn boxes(&self) -> impl Iterator<Item = (Detection<'_>, [f32; 4])> {
        let (table, columns, map) = match *self {
            Self::Boxes { table, columns, map, .. } => (table, columns, map),
            _ => (&[][..], 0, Affine([0.0; 6])),
        };
        Detection::all(table, columns).map(move |one| (one, one.corners_in(&map)))
    }
}

/// A plan on a device. Once it is made, nothing allocates.
pub(crate) struct Pipeline<'a> {
    plan: &'a Plan,
    device: &'a Device,
    /// Each of the source's buffers, and the bundle that reads it.
    buffers: Vec<(Imported<'a>, Bundle)>,
    session: Session<'a>,
    /// The last frame's results.
    sums: [i32; 3],
    floats: Vec<f32>,
    has_overflowed: [u8; 1],
    frames: usize,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        plan: &'a Plan,
        compiled: &'a Compiled,
        device: &'a Device,
        buffers: Vec<Mapping>,
    ) -> Result<Self, DeviceError> {
        let mut session = Session::load(device, &compiled.program())?;
        let mut record = |buffer: Mapping| {
            let buffer = device.import(buffer)?;
            session.bind(0, buffer.tensor())?;
            device.record(|encoder| session.run(encoder)).map(|bundle| (buffer, bundle))
        };
        let buffers = buffers.into_iter().map(&mut record).collect::<Result<_, _>>()?;
        let floats =
            vec![0.0; plan.graph.outputs().get(plan.first + 1).map_or(0, |(_, answer)| answer.len())];
        Ok(Self { plan, device, buffers, session, sums: [0; 3], floats, has_overflowed: [0], frames: 0 })
    }

    pub(crate) fn route(&self) -> Route {
        self.buffers[0].0.route()
    }

    /// Runs the frame in one of the buffers, which may be filled again when this returns.
    pub(crate) fn look(&mut self, buffer: usize) -> Result<(), DeviceError> {
        let (device, session, plan, (buffer, bundle)) =
            (self.device, &self.session, self.plan, &mut self.buffers[buffer]);
        buffer.acquire()?;
        let answered =
            device.replay(*bundle).and_then(|()| device.read(session.output(plan.first)?, &mut self.sums));
        answered.and(buffer.release())?;
        if !self.floats.is_empty() {
            device.read(session.output(plan.first + 1)?, &mut self.floats)?;
        }
        if let Answer::Boxes(_) = plan.answer {
            let flag: Tensor<u8> = session.output(plan.first + 2)?;
            device.read(flag, &mut self.has_overflowed)?;
        }
        self.frames += 1;
        Ok(())
    }

    pub(crate) fn sighting(&self) -> Sighting<'_> {
        let ([count, sums @ ..], Plan { frame, answer, map, .. }) =
            (self.sums.map(|sum| sum as f32), self.plan);
        let centre =
            [0, 1].map(|axis| ((sums[axis] / count + 0.5) * frame.size[axis] as f32 / SMALL as f32) as usize);
        // The first frame has nothing to differ from.
        let moves = self.frames > 1 && count as usize * STILL >= SMALL * SMALL;
        let found = match *answer {
            Answer::Nothing => Found::Nothing,
            Answer::Person => Found::Person(self.floats[1]),
            Answer::Class => Found::Class(self.floats[0] as usize, self.floats[1]),
            Answer::Boxes(columns) => Found::Boxes {
                table: &self.floats,
                columns,
                map: *map,
                has_overflowed: self.has_overflowed != [0],
            },
        };
        Sighting { motion: moves.then_some((count / (SMALL * SMALL) as f32, centre)), found }
    }
}
