//! Lays out an array of NumPy records, field by field.

use std::sync::Arc;

use anyhow::{Result, ensure};
use kernlet::compiler::data_type::{DataType, Member};
use npyz::{DType, Field, TypeChar};

use super::placement::Placement;
use super::types::{Measure, Scalar};
use super::{LaidOut, Target};
use crate::array::{Array, number_of};

type Pairs = Vec<(Scalar, Scalar)>;

pub(super) fn lay_out(array: Array, target: &Target<'_>) -> Result<LaidOut> {
    // Only the data bounds the sizes in a header.
    ensure!(array.len() > 0, "it holds no records");
    let (size, numbers) = (size_of(&array.dtype), numbers_in(&array.dtype, 0));
    let whole = target.ty.filter(|ty| array.len() == 1 && !ty.is_runtime_array());
    let whole = whole.map(|ty| ty.fitted(DataType::count, numbers.len()).unwrap_or(ty.clone()));
    let items = whole.iter().map(|whole| (whole, whole.size()));
    let items: Vec<_> = items.chain(target.ty.into_iter().flat_map(DataType::repeated)).collect();
    for &(item, binding_stride) in &items {
        if let Some(pairs) = pair(&array.dtype, 0, item, 0) {
            let mut placement = Placement { pairs, file_stride: size, binding_stride };
            placement.keep_bits(&array.bytes, target);
            return LaidOut::placed(array, placement, target);
        }
    }

    // The records may have been laid out by hand, with fields for the padding.
    let coincides = |&(item, stride): &(&DataType, usize)| {
        let has = |wanted: &Scalar| {
            let found = numbers.binary_search_by_key(&wanted.offset, |number| number.offset);
            found.is_ok_and(|at| numbers[at].element == wanted.element)
        };
        let spaced = if array.len() == 1 { stride <= size } else { size.is_multiple_of(stride) };
        spaced && item.scalars().iter().all(has) && !contradicts(&array.dtype, item)
    };
    if items.iter().any(coincides) {
        return Ok(LaidOut::raw(array));
    }
    let (stride, least) = (target.binding.stride as usize, target.binding.min_size as usize);
    let (fits, wanted) =
        match items.iter().find(|item| matches!(item.0, DataType::Struct(_))).or(items.last()) {
            // A block's size may be rounded up to its alignment.
            Some(_) if whole.is_some() && stride == 0 => {
                ((least..=least.next_multiple_of(16)).contains(&size), least)
            }
            Some(&(_, stride)) if whole.is_none() => (size == stride, stride),
            None if target.ty.is_none() && stride == least => (size.is_multiple_of(stride), stride),
            _ => (array.bytes.len() >= least, least),
        };
    ensure!(
        fits,
        "its records take {size} bytes and the binding's {wanted}, and their fields {} do not match its members; \
         `--raw` gives the bytes as they are",
        array.dtype.descr()
    );
    if target.ty.is_some() {
        target.warn("its fields do not match the binding's members, so it gives its bytes as they are");
    }
    Ok(LaidOut::raw(array))
}

/// Joins the numbers of a field at `from` to those of a member at `to`: by name if it can, and else in order.
fn pair(dtype: &DType, from: usize, ty: &DataType, to: usize) -> Option<Pairs> {
    by_name(dtype, from, ty, to).or_else(|| {
        let numbers = numbers_in(dtype, from);
        (numbers.len() == ty.count() && !contradicts(dtype, ty)).then_some(())?;
        let moved = |(number, place): (Scalar, Scalar)| {
            let name = if number.name.is_empty() { place.name } else { number.name.clone() };
            (number, Scalar { offset: to + place.offset, element: place.element, name })
        };
        Some(numbers.into_iter().zip(ty.scalars()).map(moved).collect())
    })
}

fn by_name(dtype: &DType, from: usize, ty: &DataType, to: usize) -> Option<Pairs> {
    let parts: Option<Vec<Pairs>> = match (dtype, ty) {
        (DType::Record(fields), DataType::Struct(members)) => {
            let member =
                |member: &Member| match placed(fields, from).find(|(field, _)| is_named(field, member)) {
                    Some((field, at)) => {
                        let mut pairs = pair(&field.dtype, at, &member.ty, to + member.offset)?;
                        pairs
                            .iter_mut()
                            .filter(|pair| pair.1.name.is_empty())
                            .for_each(|pair| pair.1.name = member.name.clone());
                        Some(pairs)
                    }
                    None => member.name.trim_start_matches('_').starts_with("pad").then(Vec::new),
                };
            members.iter().map(member).collect()
        }
        (DType::Array(count, inner), DataType::Array { of, len, stride })
            if *len == Some(*count as usize) =>
        {
            (0..*count as usize)
                .map(|n| pair(inner, from + n * size_of(inner), of, to + n * stride))
                .collect()
        }
        _ => None,
    };
    parts.map(|parts| parts.concat()).filter(|pairs| !pairs.is_empty())
}

/// Whether fields with the names of members come in another order than those.
fn contradicts(dtype: &DType, ty: &DataType) -> bool {
    let (DType::Record(fields), DataType::Struct(members)) = (dtype, ty) else { return false };
    !fields.iter().filter_map(|field| members.iter().position(|member| is_named(field, member))).is_sorted()
}

fn is_named(field: &Field, member: &Member) -> bool {
    !field.name.is_empty() && field.name == *member.name
}

/// Each field with its offset.
fn placed(fields: &[Field], start: usize) -> impl Iterator<Item = (&Field, usize)> {
    fields.iter().scan(start, |at, field| Some((field, std::mem::replace(at, *at + size_of(&field.dtype)))))
}

fn size_of(dtype: &DType) -> usize {
    dtype.num_bytes().unwrap_or(0)
}

/// The numbers in an item at `start`, in order. Text and padding are none.
fn numbers_in(dtype: &DType, start: usize) -> Vec<Scalar> {
    fn list(dtype: &DType, start: usize, name: &Arc<str>, numbers: &mut Vec<Scalar>) {
        match dtype {
            _ if size_of(dtype) == 0 => {}
            DType::Plain(plain) => {
                let Some(element) = number_of(plain) else { return };
                let parts = 0..1 + usize::from(plain.type_char() == TypeChar::Complex);
                numbers.extend(parts.map(|n| Scalar {
                    offset: start + n * element.size(),
                    element,
                    name: name.clone(),
                }));
            }
            DType::Array(count, inner) => {
                (0..*count as usize).for_each(|n| list(inner, start + n * size_of(inner), name, numbers));
            }
            DType::Record(fields) => {
                placed(fields, start)
                    .for_each(|(field, at)| list(&field.dtype, at, &field.name[..].into(), numbers));
            }
        }
    }
    let mut numbers = Vec::new();
    list(dtype, start, &"".into(), &mut numbers);
    numbers
}
