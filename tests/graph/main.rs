//! Graphs give on every backend what the reference evaluator gives.
#![allow(unreachable_pub, reason = "the modules are private to this test")]

mod camera;
#[path = "../common/mod.rs"]
mod common;
mod detect;
mod expressions;
mod fixed_point;
mod generator;
mod gpu;
mod memory;
mod models;
mod native;
mod programs;
mod transformer;

use kernlet::graph::{Convolution, Element, Expr, Graph, Reduction, Value};
