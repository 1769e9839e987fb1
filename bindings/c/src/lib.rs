//! Kernlet as a C library. `include/kernlet.h` is generated from this crate, and its first comment has the rules that
//! all calls share.
#![allow(unsafe_code, reason = "takes pointers from C")]
#![allow(unreachable_pub, reason = "`pub` puts an item in the header")]
#![allow(non_camel_case_types, reason = "variants have their names in C")]
#![allow(clippy::missing_safety_doc, reason = "the header states the one rule for pointers")]

mod commands;
mod devices;
mod handles;
mod pointers;
mod programs;
mod status;
mod tensors;
