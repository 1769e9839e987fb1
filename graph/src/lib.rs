//! Builds graphs of tensors, and compiles them to programs that run from a fixed pool.
//!
//! There are few kinds of node. A [map](Graph::map) gives each element as an [`Expr`] of its coordinates, which
//! covers arithmetic, broadcasting, every kind of movement, and [reductions](Expr::reduce). Beside it are
//! [convolution](Graph::convolve), [state](Graph::state) and [your own kernels](Graph::kernel).
//!
//! ```
//! use kernlet_graph::{Element, Expr, Graph, Reduction};
//!
//! let mut graph = Graph::new();
//! let x = graph.input("x", Element::F32, &[2, 3])?;
//! let squares = graph.map(Element::F32, &[2, 3], |at| x.at(at) * x.at(at))?;
//! let lengths = graph.map(Element::F32, &[2], |row| {
//!     Expr::reduce(Reduction::Sum, &[3], |column| squares.at(&[&row[0], &column[0]])).sqrt()
//! })?;
//! graph.output("lengths", lengths)?;
//!
//! let input = [1.0f32, 2.0, 2.0, 0.0, 3.0, 4.0];
//! let outputs = graph.evaluator().run(&[bytemuck::cast_slice(&input)])?;
//! assert_eq!(outputs[0], bytemuck::cast_slice::<f32, u8>(&[3.0, 5.0]));
//! # Ok::<(), kernlet_graph::Error>(())
//! ```
//!
//! Inside, `graph` holds the nodes and `formula` a map's simplified expression. `passes` rewrite the graph, `host`
//! and `gpu` choose tuned steps, `wgsl` prints kernels, and `compile` plans the memory and writes the program.

pub mod camera;
mod compile;
pub mod detect;
mod element;
mod error;
mod evaluate;
mod expr;
mod firmware;
mod fixed_point;
mod formula;
mod gpu;
mod graph;
mod host;
mod kernel;
mod passes;
mod product;
mod scalar;
pub mod signal;
mod target;
pub mod transformer;
mod value;
mod wgsl;
mod wide;

pub use compile::Compiled;
pub use element::Element;
pub use error::{Error, Result};
pub use evaluate::Evaluator;
pub use expr::Expr;
pub use firmware::ModelOptions;
pub use graph::Graph;
pub use kernel::UserKernel;
pub use kernlet_ops::int8::Quantisation;
pub use product::Convolution;
pub use scalar::Reduction;
pub use target::Target;
pub use value::Value;
#[doc(hidden)]
pub use wide::Wide;
