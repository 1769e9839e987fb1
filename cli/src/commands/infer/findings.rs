//! What a model's outputs show in its picture: boxes, key points or a mask.

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kernlet::graph::camera::Affine;
use kernlet::graph::detect::{Detection, Detector, Suppression, resize_mask};
use kernlet::graph::{Element, Graph, Target, Value};
use kernlet::ops::program::Session;
use kernlet::{BackendKind, Options};

use super::labels::Labels;
use super::{picture, report};
use crate::array::Array;
use crate::device::MAX_ALIGNMENT;
use crate::model::{Outline, Port};

#[derive(clap::Args)]
#[command(next_help_heading = "Boxes")]
pub(super) struct BoxArgs {
    /// The family of detectors that the model is of [default: whichever its outputs have the shapes of]
    #[arg(long, value_name = "FAMILY", value_parser = family())]
    detector: Option<Detector>,
    /// The least score of a box, and of a key point that is drawn
    #[arg(long, value_name = "SCORE", default_value_t = 0.4, value_parser = share)]
    min_score: f32,
    /// Drop a box whose intersection over union with a better one is above this
    #[arg(long, value_name = "SHARE", default_value_t = 0.4, value_parser = share)]
    max_overlap: f32,
    /// The most boxes to keep
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    max_boxes: u16,
}

fn family() -> impl TypedValueParser<Value = Detector> {
    PossibleValuesParser::new(Detector::ALL.iter().map(|family| &*family.to_string().leak())).try_map(
        |name| Detector::ALL.iter().copied().find(|family| family.to_string() == name).ok_or("unknown"),
    )
}

fn share(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it takes a number from 0 to 1")
}

/// How to find something in a model's outputs.
pub(super) struct Finder {
    kind: Kind,
    /// It takes the model's outputs, and gives boxes or a mask.
    graph: Graph,
    /// From the model's input to the picture that was given.
    map: Affine,
    min_score: f32,
}

enum Kind {
    /// In a table with this many columns.
    Boxes(usize),
    /// In the first output, as a y, an x and a score in fractions of this size.
    Joints([usize; 2]),
    /// In the first output, with this many numbers for each, of which the first are an x and a y in pixels.
    Landmarks(usize),
    /// Whether its bytes are shares, and not classes.
    Mask(bool),
}

/// What one inference shows, in the pixels of the picture that was given.
#[derive(Default)]
pub(super) struct Findings {
    /// Each with its corners, its class and its score.
    pub boxes: Vec<([f32; 4], usize, f32)>,
    pub has_overflowed: bool,
    pub points: Vec<[f32; 2]>,
    /// For each pixel its class, and how far it belongs to that from 0 to 255.
    pub mask: Vec<[u8; 2]>,
}

impl Finder {
    /// Gives `None` if there is nothing to find. Key points and masks are only found to be drawn.
    pub(super) fn new(
        args: &BoxArgs,
        outline: &Outline,
        shown: Option<[usize; 2]>,
        draws: bool,
    ) -> Result<Option<Self>> {
        let mut graph = Graph::new();
        let size = outline
            .inputs
            .first()
            .and_then(|port| picture::size_of(&port.shape).ok())
            .map(picture::Size::sides);
        let outputs: Option<Vec<Value>> =
            outline.outputs.iter().map(|port| input(&mut graph, port)).collect();
        let (size, outputs) = match size.zip(outputs) {
            Some(both) => both,
            None if args.detector.is_none() && !draws => return Ok(None),
            None => bail!("`--detector` and `--draw` need a model whose first input is a picture"),
        };
        let (shown, first) = (shown.unwrap_or(size), &outline.outputs[0]);
        let is_mask =
            |output: &&Value| matches!(output.shape(), [1, (8..), (8..)] | [1, (8..), (8..), ..=256]);
        let kind = match (args.detector.or_else(|| Detector::recognise(size, &outputs)), &first.shape[..]) {
            (Some(detector), _) => {
                let rule = Suppression::new(args.min_score, args.max_overlap, args.max_boxes.into());
                let made = detector.decode(&mut graph, size, &outputs, &rule)?;
                made.into_iter().try_for_each(|value| graph.output("", value))?;
                Kind::Boxes(made[0].shape()[1])
            }
            _ if !draws => return Ok(None),
            (_, [1, 1, _, 3]) => Kind::Joints(size),
            // MediaPipe's hands, eyes and faces, and its poses.
            (_, [.., 63 | 213 | 1404 | 1434]) if report::is_list(first) => Kind::Landmarks(3),
            (_, [1, 195]) => Kind::Landmarks(5),
            _ => {
                let Some(&mask) = outputs.iter().find(is_mask) else {
                    bail!(
                        "there is nothing to draw: the outputs are no boxes, key points or mask; `--detector` names a family"
                    )
                };
                let map = graph
                    .constant_from(&[6], &Affine::resize([mask.shape()[2], mask.shape()[1]], shown).0)?;
                let resized = resize_mask(&mut graph, mask, map, shown)?;
                graph.output("", resized)?;
                let is_real =
                    mask.element().is_float() || mask.quantisation() != kernlet::graph::Quantisation::NONE;
                Kind::Mask(is_real && mask.len() == mask.shape()[1] * mask.shape()[2])
            }
        };
        Ok(Some(Self { kind, graph, map: Affine::resize(shown, size), min_score: args.min_score }))
    }

    pub(super) fn finds_boxes(&self) -> bool {
        matches!(self.kind, Kind::Boxes(_))
    }

    /// What each row of the results shows.
    pub(super) fn find(&self, ports: &[Port], results: &[Array]) -> Result<Vec<Findings>> {
        let firsts = results[0].bytes.chunks(ports[0].bytes());
        let firsts =
            firsts.map(|bytes| report::reals(bytes, &ports[0]).map(|x| x as f32).collect::<Vec<_>>());
        let with_points = |points: &mut dyn Iterator<Item = [f32; 2]>| Findings {
            points: points.map(|point| self.map.apply(point)).collect(),
            ..Findings::default()
        };
        Ok(match self.kind {
            Kind::Joints([width, height]) => {
                let joint = |&[y, x, score]: &[f32; 3]| {
                    (score >= self.min_score).then_some([x * width as f32, y * height as f32])
                };
                firsts.map(|all| with_points(&mut all.as_chunks().0.iter().filter_map(joint))).collect()
            }
            Kind::Landmarks(each) => {
                firsts.map(|all| with_points(&mut all.chunks(each).map(|one| [one[0], one[1]]))).collect()
            }
            Kind::Mask(is_shares) => self.run(ports, results, |outputs| {
                let pixel =
                    |&byte: &u8| if is_shares { [1, byte] } else { [byte, if byte == 0 { 0 } else { 255 }] };
                Findings { mask: outputs[0].iter().map(pixel).collect(), ..Findings::default() }
            })?,
            Kind::Boxes(columns) => self.run(ports, results, |outputs| {
                let table: Vec<f32> = bytemuck::pod_collect_to_vec(&outputs[0]);
                let found = Detection::all(&table, columns);
                Findings {
                    boxes: found
                        .clone()
                        .map(|one| (one.corners_in(&self.map), one.class, one.score))
                        .collect(),
                    has_overflowed: outputs[1][0] != 0,
                    ..with_points(&mut found.flat_map(|one| one.points).copied())
                }
            })?,
        })
    }

    /// Runs the graph in software, on each row.
    fn run(
        &self,
        ports: &[Port],
        results: &[Array],
        read: impl Fn(&[Vec<u8>]) -> Findings,
    ) -> Result<Vec<Findings>> {
        let mut options = Options::default();
        (options.backend, options.pool) = (Some(BackendKind::Soft), MAX_ALIGNMENT);
        let probe = kernlet::open_with(&options)?;
        let compiled = self.graph.compile(&Target::device(&probe))?;
        options.pool += compiled.program().pool_bytes(&probe)?.next_multiple_of(MAX_ALIGNMENT);
        let device = kernlet::open_with(&options)?;
        let session = Session::load(&device, &compiled.program())?;
        let row = |row: usize| {
            for (n, (port, result)) in ports.iter().zip(results).enumerate() {
                device.write(session.input_bytes(n)?, &result.bytes[row * port.bytes()..][..port.bytes()])?;
            }
            session.run(&device.encoder())?;
            let outputs = (0..self.graph.outputs().len()).map(|n| device.to_vec(session.output_bytes(n)?));
            Ok(read(&outputs.collect::<Result<Vec<_>, _>>()?))
        };
        (0..results[0].bytes.len() / ports[0].bytes()).map(row).collect()
    }
}

fn input(graph: &mut Graph, port: &Port) -> Option<Value> {
    use Element::{F16, F32, I8, I16, I32, I64, U8};
    let element =
        [F16, F32, I8, I16, I32, I64, U8].into_iter().find(|element| element.stored() == port.element)?;
    graph.quantised_input("", element, &port.shape, port.quantisation).ok()
}

impl Findings {
    /// A line for each box.
    pub(super) fn describe(&self, row: usize, labels: Option<&Labels>) -> String {
        let line = |&([left, top, right, bottom], class, score): &([f32; 4], usize, f32)| {
            let class = report::class(class, score.into(), labels);
            format!("input {row}: box of {class} from ({left:.0}, {top:.0}) to ({right:.0}, {bottom:.0})\n")
        };
        let last = match (self.boxes.len(), self.has_overflowed) {
            (0, _) => format!("input {row}: no box reaches `--min-score`\n"),
            (count, true) => {
                format!("input {row}: there may be more boxes than these {count}, for which there is room\n")
            }
            _ => String::new(),
        };
        self.boxes.iter().map(line).chain([last]).collect()
    }
}
