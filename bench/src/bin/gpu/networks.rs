//! MobileNetV2 and ResNet-18 in `f32` beside PyTorch, from input on the device to output on the device.

use kernlet::graph::{Convolution, Element, Expr, Graph, Reduction, Value};
use kernlet::{AdapterKind, BackendKind};
use kernlet_bench::Result;
use kernlet_bench::python::{Message, Python};
use kernlet_bench::report::{header, time};
use kernlet_bench::timing::{Turn, median};
use serde_json::json;

use crate::models::Loaded;
use crate::open;

const TURN: Turn = Turn { warm: 0.05, length: 0.2, sample: 1e-3 };

pub fn compare() -> Result {
    let (device, mut python) =
        (open(|options| options.spin = Some(crate::models::POLLING))?, Python::start()?);
    let on_gpu =
        kernlet::adapters(BackendKind::Vulkan)?.iter().any(|adapter| adapter.kind != AdapterKind::Software);
    header(&["Network", "Dispatches", "Kernlet", "Peer", "Peer's time", "Ratio"]);
    for name in ["MobileNetV2", "ResNet-18"] {
        let work = python.prepare("networks.network", json!([name, on_gpu]))?;
        let network = Loaded::new(&device, &build(&work)?, &work.blocks[..1])?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..5 {
            ours.extend(TURN.take(&mut || network.run())?);
            theirs.extend(python.time(TURN)?);
        }
        python.check(&network.outputs()?)?;
        let (ours, theirs, peer) =
            (median(ours), median(theirs), work.facts["peer"].as_str().unwrap_or_default());
        println!(
            "| {name} | {} | {} | {peer} | {} | {:.2}× |",
            network.steps,
            time(ours),
            time(theirs),
            ours / theirs
        );
    }
    Ok(())
}

/// The graph of the peer's layers. Its arrays are the picture, and then each convolution's filters and bias.
fn build(work: &Message) -> Result<Graph> {
    let mut graph = Graph::new();
    let shape = |n: usize| serde_json::from_value::<Vec<usize>>(work.facts["inputs"][n]["shape"].clone());
    let (mut tensors, mut arrays) = (vec![graph.input("picture", Element::F32, &shape(0)?)?], 1..);
    for layer in work.facts["layers"].as_array().ok_or("the peer lists no layers")? {
        let number = |name: &str| layer[name].as_u64().map(|n| n as usize);
        let [source, side, stride] =
            ["source", "side", "stride"].map(|name| number(name).unwrap_or_default());
        let x: Value = tensors[source];
        let &[_, height, width, channels] = x.shape() else { unreachable!("every tensor is a picture") };
        let y = match layer["kind"].as_str() {
            // A coordinate past the edge is clamped, which changes no maximum.
            Some("max") => graph.map(Element::F32, &[1, height / stride, width / stride, channels], |at| {
                Expr::reduce(Reduction::Max, &[side, side], |tap| {
                    let [y, across] = [0, 1].map(|n| &at[1 + n] * stride + &tap[n] - side / 2);
                    x.at(&[&y, &across, &at[3]])
                })
            }),
            Some("mean") => graph.map(Element::F32, &[1, 1, 1, channels], |at| {
                let sum = Expr::reduce(Reduction::Sum, &[height, width], |n| x.at(&[&n[0], &n[1], &at[3]]));
                sum / (height * width) as f32
            }),
            _ => {
                let mut next = || -> Result<Value> {
                    let n = arrays.next().unwrap_or_default();
                    Ok(graph.constant(Element::F32, &shape(n)?, &work.blocks[n])?)
                };
                let (filters, bias, mut how) = (next()?, next()?, Convolution::default());
                (how.stride, how.padding) = ([stride; 2], [[side / 2; 2]; 2]);
                let sums = graph.convolve(x, filters, &how)?;
                graph.map(Element::F32, sums.shape(), |at| {
                    let y = number("residual")
                        .iter()
                        .fold(sums.at(at) + bias.at(at), |y, &n| y + tensors[n].at(at));
                    match layer["activation"].as_str() {
                        Some("relu") => y.max(0),
                        Some("relu6") => y.clamp(0, 6),
                        _ => y,
                    }
                })
            }
        };
        tensors.push(y?);
    }
    graph.output("scores", tensors[tensors.len() - 1])?;
    Ok(graph)
}
