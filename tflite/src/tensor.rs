//! A tensor as the file declares it, and its type, shape and quantisation in the builder's terms.

use std::ops::Deref;
use std::rc::Rc;

use kernlet_core::{ElementType, Error as Rule};
use kernlet_ops::int8::Quantisation;

use crate::Error;
use crate::fault::{Result, count};
use crate::schema::{QuantizationDetails, SparsityParameters, TensorType};
use crate::table::List;

/// The bytes of a constant.
#[derive(Clone)]
pub(crate) enum Data<'a> {
    Stored(&'a [u8]),
    Folded(Rc<[u8]>),
}

impl Deref for Data<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Stored(bytes) => bytes,
            Self::Folded(bytes) => bytes,
        }
    }
}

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
    pub(crate) data: Data<'a>,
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

    /// Its type, if a model can take or give that.
    pub(crate) fn edge_type(&self) -> Option<ElementType> {
        match self.element {
            TensorType::INT8 => Some(ElementType::I8),
            TensorType::UINT8 => Some(ElementType::U8),
            TensorType::FLOAT32 => Some(ElementType::F32),
            _ => None,
        }
    }

    pub(crate) fn element(&self) -> Result<ElementType> {
        Ok(self.edge_type().ok_or(Rule::Operand("a model's tensor holds i8, u8 or f32"))?)
    }

    pub(crate) fn shape(&self) -> Result<Vec<usize>> {
        self.shape.iter().map(|&extent| count(extent.into())).collect()
    }

    /// Its shape when it takes the elements of a tensor of the shape `made`, which settles any -1.
    pub(crate) fn shape_for(&self, made: &[usize]) -> Result<Vec<usize>> {
        // Old files write a scalar's shape as [0].
        if self.shape == [0] && product(made) == 1 {
            return Ok(Vec::new());
        }
        let known = |&extent: &i32| if extent == -1 { Ok(1) } else { count(extent.into()) };
        let mut shape = self.shape.iter().map(known).collect::<Result<Vec<_>>>()?;
        let unknown: Vec<_> = (0..shape.len()).filter(|&axis| self.shape[axis] == -1).collect();
        match unknown[..] {
            [] => {}
            [axis] => shape[axis] = (product(made) / product(&shape).max(1)).max(1),
            _ if made.len() == shape.len() => unknown.iter().for_each(|&axis| shape[axis] = made[axis]),
            _ => return Err(Rule::Operand("a shape may leave only one extent as -1").into()),
        }
        Ok(shape)
    }

    /// That of one step along its axis. Most tensors have only the first.
    pub(crate) fn quantisation(&self, channel: usize) -> Result<Quantisation> {
        if self.element()? == ElementType::F32 {
            return Ok(Quantisation::NONE);
        }
        let scale = self.scales.get(channel).ok_or(Rule::Operand("a tensor of bytes must have a scale"))?;
        let zero_point = self.zero_points.get(channel).or(self.zero_points.get(0)).unwrap_or(0);
        Ok(Quantisation::new(scale, zero_point.try_into().unwrap_or(i32::MAX)))
    }

    /// Refuses a constant whose bytes are not those of its shape, with elements of `size`.
    pub(crate) fn check_len(&self, size: usize) -> Result<()> {
        let (number, given, expected) =
            (self.number, self.data.len(), product(&self.shape()?).saturating_mul(size));
        if given == expected {
            return Ok(());
        }
        Err(Error::Damaged(format!("tensor {number} has {given} bytes, and its shape needs {expected}"))
            .into())
    }

    /// The numbers in a constant of `INT32` or `INT64`.
    pub(crate) fn integers(&self) -> Result<Vec<i64>> {
        let size = if self.element == TensorType::INT64 { 8 } else { 4 };
        self.check_len(size)?;
        Ok(match size {
            8 => self.data.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect(),
            _ => self.data.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes).into()).collect(),
        })
    }
}

/// The elements in a shape, saturating.
pub(crate) fn product(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}
