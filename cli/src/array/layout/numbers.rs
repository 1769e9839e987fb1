//! Lays out an array of plain numbers. Its shape says whether it has the type's padding already.

use anyhow::{Result, ensure};
use kernlet::ElementType;
use kernlet::compiler::data_type::DataType;
use kernlet::package::BindingKind;

use super::placement::Placement;
use super::types::{Measure, Scalar};
use super::{LaidOut, Target};
use crate::array::Array;

/// What an array's shape says of its padding.
enum Packing {
    /// It has the numbers of this type, time after time, and the binding wants each this many bytes after the last.
    Packed(DataType, usize),
    Padded,
    /// Nothing: it is flat, say. It may be either, and is taken as padded.
    Unclear,
    /// It has no rows of so many numbers, with the padding or without. It is taken as padded.
    Misfit([usize; 2]),
}

pub(super) fn lay_out(mut array: Array, target: &Target<'_>) -> Result<LaidOut> {
    let binding = target.binding;
    // Such a buffer holds numbers and nothing else. Any other binding may be given its bytes ready made.
    let plain = binding.element.filter(|_| binding.kind == BindingKind::Storage);
    if let Some(element) = plain {
        array = array.convert(element, binding.stride as usize == 2 * element.size())?;
    } else {
        array = array.into_reals();
    }
    let flat = binding.element.map(|element| flat_type(element, &array, target));
    let (Some(given), Some(ty)) = (array.element(), target.ty.or(flat.as_ref())) else {
        return Ok(as_it_is(array, target));
    };
    let elements = ty.elements();
    let sizes = || elements.iter().map(|element| element.size());
    let size = sizes().min().filter(|&least| sizes().all(|size| size == least));
    let holds_bytes = sizes().all(|size| given.size() < size || given == ElementType::U64 && size < 8);
    let packing = packing(&array, ty, size.unwrap_or(given.size()), holds_bytes);
    match packing {
        Packing::Unclear => {
            target.warn("its shape does not say if it has the type's padding, so it is taken to; give each element a row");
        }
        Packing::Misfit([packed, padded]) => target.warn(format_args!(
            "its shape is {:?}, but an element has {packed} numbers, or {padded} with its padding",
            array.shape
        )),
        _ => {}
    }
    let place = |given| match (&packing, size) {
        (Packing::Packed(item, stride), _) => Some(packed(item, *stride, given)),
        (_, Some(size)) if !holds_bytes && plain.is_none() => padded(ty, array.len(), size, given),
        _ => None,
    };
    if plain.is_some() {
        let placement = place(given).filter(|placement| placement.file_stride != placement.binding_stride);
        return finish(array, placement, target);
    }
    let mut placement = place(given);
    let keeps_bits = placement.as_mut().is_some_and(|placement| placement.keep_bits(&array.bytes, target));
    match elements[..] {
        _ if keeps_bits => finish(array, placement, target),
        [element] if placement.is_some() || !holds_bytes => {
            let placement = place(element).filter(|_| matches!(packing, Packing::Packed(..)));
            finish(array.convert(element, false)?, placement, target)
        }
        _ if placement.is_none() => {
            let (len, wanted) = (array.len(), ty.count());
            ensure!(
                holds_bytes || len >= wanted || given.size() < 8,
                "it has {len} numbers, but the binding takes {wanted}"
            );
            Ok(as_it_is(array, target))
        }
        _ => {
            let laid = finish(array, placement, target)?;
            // Words that no conversion changes, such as zeros, are as good as bits, and come back as bits.
            Ok(if laid.bytes() == laid.array.bytes { LaidOut::raw(laid.array) } else { laid })
        }
    }
}

pub(super) fn pad(array: Array, target: &Target<'_>) -> Result<LaidOut> {
    let place = |(given, ty): (ElementType, &DataType)| {
        ty.elements().iter().all(|element| element.size() == given.size()).then_some(())?;
        let Packing::Packed(item, stride) = packing(&array, ty, given.size(), false) else { return None };
        let mut placement = packed(&item, stride, given);
        placement.stop_converting();
        Some(placement).filter(|placement| placement.file_stride != stride)
    };
    let placement = array.element().zip(target.ty).and_then(place);
    finish(array, placement, target)
}

fn finish(array: Array, placement: Option<Placement>, target: &Target<'_>) -> Result<LaidOut> {
    match placement {
        Some(placement) => LaidOut::placed(array, placement, target),
        None => Ok(LaidOut::raw(array)),
    }
}

fn as_it_is(array: Array, target: &Target<'_>) -> LaidOut {
    // These are what NumPy saves unless told otherwise, and are seldom what a block holds.
    if let Some(wide @ (ElementType::F64 | ElementType::I64)) = array.element() {
        target.warn(format_args!("it gives its bytes as they are, and they are {wide}"));
    }
    LaidOut::raw(array)
}

/// What stands in for the type where a package tells only its scalar.
fn flat_type(element: ElementType, array: &Array, target: &Target<'_>) -> DataType {
    let (binding, stride) = (target.binding, element.size());
    if target.ty.is_none() && array.shape.last() == Some(&3) && binding.stride as usize > 3 * stride {
        target.warn("the package has no SPIR-V to tell the binding's type, so rows of three get no padding");
    }
    let len = (binding.stride == 0).then_some(binding.min_size as usize / stride);
    DataType::Array { of: Box::new(DataType::Scalar(element)), len, stride }
}

/// `size` is that of a number in the binding. If the array `holds_bytes` perhaps, only an exact fit is packed.
fn packing(array: &Array, ty: &DataType, size: usize, holds_bytes: bool) -> Packing {
    let (len, levels) = (array.len(), ty.repeated());
    let either = |is_packed: Option<Packing>, is_padded: bool| match is_packed {
        Some(Packing::Packed(item, stride)) if is_padded && item.count() * size != stride => Packing::Unclear,
        is_packed => is_packed.unwrap_or(Packing::Padded),
    };
    if !ty.is_runtime_array() {
        let has_tail = ty.with_tail(1).count() != ty.count();
        let whole = ty.fitted(DataType::count, len).filter(|_| !(has_tail && holds_bytes));
        if whole.is_some() || levels.is_empty() || holds_bytes {
            let is_padded = has_tail && ty.fitted(DataType::size, len * size).is_some();
            return either(whole.map(|whole| Packing::Packed(whole.clone(), whole.size())), is_padded);
        }
    }
    let mut row = 1usize;
    for &extent in array.shape.iter().rev() {
        row = row.saturating_mul(extent as usize);
        if levels.iter().any(|&(_, stride)| row.checked_mul(size) == Some(stride)) && !holds_bytes {
            return Packing::Padded;
        }
        if let Some(&(item, stride)) = levels.iter().find(|(item, _)| item.count() == row) {
            return Packing::Packed(item.clone(), stride);
        }
    }
    let Some(&(item, stride)) = levels.first().filter(|_| !holds_bytes) else { return Packing::Padded };
    let is_packed = len.is_multiple_of(item.count()).then(|| Packing::Packed(item.clone(), stride));
    let row = array.shape.last().map_or(1, |&extent| extent as usize);
    let has_structure = item.count() * size != stride || matches!(item, DataType::Struct(_));
    if has_structure && is_packed.is_none() && !(row * size).is_multiple_of(stride) {
        return Packing::Misfit([item.count(), stride / size]);
    }
    // A fixed array that is too long to be packed has its padding, but perhaps not that of its last element.
    either(is_packed.filter(|_| ty.is_runtime_array()), (len * size).is_multiple_of(stride))
}

fn packed(item: &DataType, stride: usize, given: ElementType) -> Placement {
    let pair =
        |(n, to): (usize, Scalar)| (Scalar { offset: n * given.size(), element: given, ..to.clone() }, to);
    let pairs: Vec<_> = item.scalars().into_iter().enumerate().map(pair).collect();
    Placement { file_stride: pairs.len() * given.size(), binding_stride: stride, pairs }
}

/// For `len` numbers, of which each stands for `size` bytes of the binding.
fn padded(ty: &DataType, len: usize, size: usize, given: ElementType) -> Option<Placement> {
    let (item, stride) = match ty {
        DataType::Array { of, len: None, stride } => ((**of).clone(), *stride),
        _ => (ty.fitted(DataType::size, len * size).unwrap_or(ty.clone()), len * size),
    };
    // What is left of a run-time array that fits no length would be lost.
    let is_whole = item.with_tail(1).count() == item.count() && item.count() <= len;
    let pair =
        |to: Scalar| (Scalar { offset: to.offset / size * given.size(), element: given, ..to.clone() }, to);
    let pairs: Vec<_> = is_whole.then(|| item.scalars())?.into_iter().map(pair).collect();
    let fits = (len * size).is_multiple_of(stride) && pairs.iter().all(|pair| pair.1.offset < stride);
    fits.then_some(Placement { pairs, file_stride: stride / size * given.size(), binding_stride: stride })
}
