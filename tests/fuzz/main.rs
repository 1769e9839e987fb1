//! Seeded fuzzers for all that Kernlet reads.
//!
//! `KERNLET_FUZZ_SECONDS=600` runs for that much processor time: name one fuzzer, since they share the count. A failure
//! prints its seed, which `KERNLET_FUZZ_SEED=N KERNLET_FUZZ_CASES=1` repeats. The tests `operators` and `onnx` fuzz the
//! importers.
#![cfg(unix)]
#![allow(unreachable_pub, reason = "the generator is also a module of build scripts")]

mod cache;
mod calls;
#[allow(dead_code, reason = "only the models are used here")]
#[path = "../models/cases.rs"]
mod cases;
#[path = "../common/mod.rs"]
mod common;
#[path = "../../compiler/tests/compiler/corpus.rs"]
mod corpus;
mod driver;
mod exercise;
#[allow(dead_code, reason = "only the source of a program is used here")]
#[path = "../random/generator.rs"]
mod generator;
mod models;
mod packages;
mod programs;
mod spirv;
#[path = "../common/tally.rs"]
mod tally;
#[path = "../../compiler/tests/compiler/tools.rs"]
mod tools;
mod wgsl;
#[path = "../models/writer.rs"]
mod writer;
