//! Matrices of weights, which a program holds or reads from your tensors.

use kernlet_cpu::transformer::weights::{self, BLOCK};

use super::Format;
use crate::{Element, Error, Graph, Result, Value};

/// A matrix with a row for each result, as PyTorch has it. Its columns are a multiple of 32.
#[derive(Clone, Copy, Debug)]
pub struct Weights {
    pub(crate) bytes: Value,
    pub(crate) format: Format,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Weights {
    /// Adds a matrix of `[rows, columns]` that the program holds. The bytes are as [`encode`](Self::encode) gives them.
    pub fn constant(graph: &mut Graph, format: Format, shape: [usize; 2], bytes: &[u8]) -> Result<Self> {
        Self::new(graph, format, shape, |graph, len| graph.constant(Element::U8, &[len], bytes))
    }

    /// Adds one as a [bound input](Graph::bound_input) of bytes, which a program reads where they lie.
    pub fn bound(graph: &mut Graph, name: &str, format: Format, shape: [usize; 2]) -> Result<Self> {
        Self::new(graph, format, shape, |graph, len| graph.bound_input(name, Element::U8, &[len]))
    }

    fn new(
        graph: &mut Graph,
        format: Format,
        [rows, columns]: [usize; 2],
        add: impl FnOnce(&mut Graph, usize) -> Result<Value>,
    ) -> Result<Self> {
        let len =
            weights::bytes(format, rows, columns).ok_or_else(|| graph.error(misshapen(rows, columns)))?;
        Ok(Self { bytes: add(graph, len)?, format, rows, columns })
    }

    /// The bytes of a matrix, from its rows.
    ///
    /// A matrix can be encoded in parts, whose bytes follow each other. All parts but the last must then have a multiple
    /// of 16 rows.
    pub fn encode(format: Format, weights: &[f32], columns: usize) -> Result<Vec<u8>> {
        let (len, rows) = (weights.len(), weights.len() / columns.max(1));
        weights::bytes(format, rows, columns).ok_or_else(|| Error::new("", misshapen(rows, columns)))?;
        if len != rows * columns {
            return Err(Error::new("", format!("{len} weights are not whole rows of {columns}")));
        }
        weights::encode(format, weights, columns)
            .map_err(|weight| Error::new("", format!("a weight is {weight}, which {format:?} cannot hold")))
    }

    /// Where a row starts, or the panel that it ends. That is at most a panel past the last.
    pub(crate) fn offset(&self, row: usize) -> usize {
        weights::bytes(self.format, row, self.columns).expect("the whole matrix has a size")
    }
}

fn misshapen(rows: usize, columns: usize) -> String {
    format!("weights of shape [{rows}, {columns}] must have a multiple of {BLOCK} columns, and fit in memory")
}
