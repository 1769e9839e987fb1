//! The stages of a signal's front end as nodes. They compute what their namesakes in `kernlet-signal` do, on any backend.
//!
//! Each works along the last axis, on floats unless it says otherwise. A complex number is one more axis, of 2.
//!
//! ```
//! use kernlet_graph::signal::{self, Mel};
//! use kernlet_graph::{Element, Graph};
//!
//! let mut graph = Graph::new();
//! let frames = graph.input("frames", Element::I16, &[49, 480])?;
//! let features = signal::mfcc(&mut graph, frames, Mel::new(16_000, 20.0, 4000.0), 40, 10)?;
//! assert_eq!(features.shape(), [49, 10]);
//! # Ok::<(), kernlet_graph::Error>(())
//! ```

mod bank;
#[doc(hidden)]
pub mod fft;
mod filters;
#[doc(hidden)]
pub mod levels;
mod micro;
mod spectra;

pub use filters::{biquads, fir};
pub use kernlet_signal::{Mel, Taper};
pub use micro::micro_frontend;
pub use spectra::{dct, fft, inverse_fft, log, magnitude, mel_bank, mfcc, real_fft, window};

use crate::{Element, Graph, Result, Value};

/// A tensor of floats as rows along its last axis.
fn rows(graph: &Graph, x: Value) -> Result<(Value, [usize; 2])> {
    match x.shape().last() {
        Some(&len) if x.element().is_float() => Ok((x.reshape(&[x.len() / len, len])?, [x.len() / len, len])),
        _ => Err(graph.error("a signal holds floats, along at least one axis")),
    }
}

/// `y` in the shape of `x`, but for the last axis.
fn in_place_of_rows(y: Value, x: Value, axes: &[usize]) -> Result<Value> {
    y.reshape(&[&x.shape()[..x.shape().len() - 1], axes].concat())
}

fn table(graph: &mut Graph, shape: &[usize], entry: impl Fn(usize) -> f64) -> Result<Value> {
    let len = graph.describe(Element::F32, shape)?.len();
    graph.constant_from(shape, &(0..len).map(|n| entry(n) as f32).collect::<Vec<_>>())
}

fn zeroed_state(graph: &mut Graph, element: Element, shape: &[usize]) -> Result<Value> {
    let bytes = graph.describe(element, shape)?.len() * element.size();
    let zeros = graph.constant(element, shape, &vec![0; bytes])?;
    graph.state(zeros)
}
