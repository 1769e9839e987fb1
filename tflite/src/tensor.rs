//! A tensor as the file declares it.

use crate::schema::{QuantizationDetails, SparsityParameters, TensorType};
use crate::table::List;

#[derive(Clone)]
pub(crate) struct Tensor<'a> {
    pub(crate) number: usize,
    pub(crate) name: List<'a, u8>,
    pub(crate) element: TensorType,
    /// -1 stands for an extent that follows from the operator's input.
    pub(crate) shape: Vec<i32>,
    /// The same with -1 for each extent that a user may choose, if there is any.
    pub(crate) shape_signature: List<'a, i32>,
    /// Empty unless it is a constant.
    pub(crate) data: &'a [u8],
    pub(crate) scales: List<'a, f32>,
    pub(crate) zero_points: List<'a, i64>,
    /// The axis that its scales lie along.
    pub(crate) axis: i32,
    /// Any quantisation that is not by a scale for each step along one axis.
    pub(crate) details: QuantizationDetails,
    pub(crate) variable: bool,
    pub(crate) sparsity: Option<SparsityParameters<'a>>,
}

impl Tensor<'_> {
    /// The axes whose extent the converter left open, and wrote as 1 or -1.
    pub(crate) fn open_axes(&self) -> Vec<usize> {
        let is_open = |&axis: &usize| {
            matches!((self.shape[axis], self.shape_signature.get(axis)), (-1, _) | (1, Some(-1)))
        };
        (0..self.shape.len()).filter(is_open).collect()
    }

    /// Its shape when it takes the elements of a tensor of the shape `made`, which settles any -1.
    pub(crate) fn shape_for(&self, made: &[usize]) -> Option<Vec<usize>> {
        // Old files write a scalar's shape as [0].
        if self.shape == [0] && product(made) == 1 {
            return Some(Vec::new());
        }
        let known = |&extent: &i32| if extent == -1 { Some(1) } else { extent.try_into().ok() };
        let mut shape = self.shape.iter().map(known).collect::<Option<Vec<_>>>()?;
        let unknown: Vec<_> = (0..shape.len()).filter(|&axis| self.shape[axis] == -1).collect();
        match unknown[..] {
            [] => {}
            [axis] => shape[axis] = (product(made) / product(&shape).max(1)).max(1),
            _ if made.len() == shape.len() => unknown.iter().for_each(|&axis| shape[axis] = made[axis]),
            _ => return None,
        }
        Some(shape)
    }
}

/// The elements in a shape, saturating.
pub(crate) fn product(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}
