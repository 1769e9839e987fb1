//! The Kernlet command line.

fn main() {}
