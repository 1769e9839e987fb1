//! Holds each TFLite operator to what the reference runtimes gave for the same small model.
//!
//! To add a case, write it in its family's file, with the calls of [`rig::Maker`]:
//!
//! ```
//! for element in [FLOAT32, INT8, UINT8] {
//!     all.add(format!("softmax-{}", name(element)), |m| {
//!         let x = m.input(tensor(element, &[2, 5]));
//!         m.op(SOFTMAX, &[x], table!(SoftmaxOptions { beta: 1.0 }), result(element));
//!     });
//! }
//! ```
//!
//! Then record the family and run it. The name of a case seeds its numbers, so no other case changes.
//!
//! ```sh
//! pip install ai-edge-litert tflite-micro
//! python tests/operators/record.py activations
//! cargo test --workspace --test operators activations::evaluator    # or soft, vulkan, gles
//! ```
//!
//! `KERNLET_CASE=softmax` runs only the cases with that in their names.

#[path = "../common/mod.rs"]
mod common;
#[path = "../fuzz/driver.rs"]
mod driver;
mod fuzz;
mod importing;
mod rig;
#[path = "../models/writer.rs"]
mod writer;

mod activations;
mod arithmetic;
mod conversions;
mod detection;
mod functions;
mod logic;
mod models;
mod movement;
mod normalisations;
mod products;
mod recurrent;
mod reductions;
mod signal;
mod windows;

const FAMILIES: [fn() -> rig::Cases; 10] = [
    activations::all_cases,
    arithmetic::all_cases,
    detection::all_cases,
    models::all_cases,
    movement::all_cases,
    products::all_cases,
    recurrent::all_cases,
    reductions::all_cases,
    signal::all_cases,
    windows::all_cases,
];
