//! Unrolls a recurrence. Its steps differ only in where they read and write, so they share their kernels.

use super::*;

/// How many steps' results one map gathers.
const GATHERED: usize = 8;

/// Where time and the batch lie in an operator's input and output.
pub(super) struct Sequence {
    steps: usize,
    pub(super) batch: usize,
    /// `None` for an operator that takes one step, and has no axis for time.
    is_time_major: Option<bool>,
}

impl Sequence {
    pub(super) fn new(op: &mut Op<'_, '_>, x: Value, is_time_major: Option<bool>) -> Result<Self> {
        let (steps, batch) = match (is_time_major, x.shape()) {
            (None, &[batch, _]) => (1, batch),
            (Some(true), &[steps, batch, _]) | (Some(false), &[batch, steps, _]) => (steps, batch),
            (_, shape) => return malformed(format!("its input cannot have the shape {shape:?}")),
        };
        op.count_steps(steps)?;
        Ok(Self { steps, batch, is_time_major })
    }

    /// An element of a tensor that is laid out as the input is. `at` has its place in the batch and in the row.
    pub(super) fn at(&self, x: Value, time: usize, at: &[Expr]) -> Expr {
        match self.is_time_major {
            Some(false) => x.at(&[&at[0], &time.into(), &at[1]]),
            _ => x.at(&[&time.into(), &at[0], &at[1]]),
        }
    }

    /// Calls `step` for each time. Its results have a row for each of the batch, and are laid out as the input is.
    pub(super) fn unroll(
        &self,
        graph: &mut Graph,
        mut step: impl FnMut(&mut Graph, usize) -> Result<Value>,
    ) -> Result<Value> {
        // Each part has the shape [outer, its steps, inner].
        let outer = if self.is_time_major == Some(false) { self.batch } else { 1 };
        let mut parts = Vec::new();
        for time in 0..self.steps {
            let result = step(graph, time)?;
            parts.push(result.reshape(&[outer, 1, result.len() / outer])?);
        }
        while parts.len() > 1 {
            parts = parts.chunks(GATHERED).map(|parts| gather(graph, parts)).collect::<Result<_>>()?;
        }
        let width = parts[0].len() / self.steps / self.batch;
        Ok(match self.is_time_major {
            None => parts[0].reshape(&[self.batch, width]),
            Some(true) => parts[0].reshape(&[self.steps, self.batch, width]),
            Some(false) => parts[0].reshape(&[self.batch, self.steps, width]),
        }?)
    }
}

/// Joins tensors along the second of their three axes.
fn gather(graph: &mut Graph, parts: &[Value]) -> Result<Value> {
    let (first, steps) = (parts[0], parts.iter().map(|part| part.shape()[1]).sum());
    Ok(graph.map(first.element(), &[first.shape()[0], steps, first.shape()[2]], |at| {
        let mut start = first.shape()[1];
        parts[1..].iter().fold(first.at(at), |earlier, part| {
            let time = &at[1] - start;
            start += part.shape()[1];
            time.lt(0).select(earlier, part.at(&[&at[0], &time, &at[2]]))
        })
    })?)
}
