//! Turns nodes into steps that a host runs with tuned loops.

#[cfg_attr(not(test), expect(dead_code, reason = "programs have no native steps yet"))]
mod map;
