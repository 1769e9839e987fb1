//! Measures a binding's type, and lists its scalars.

use std::sync::Arc;

use kernlet::ElementType;
use kernlet::compiler::data_type::DataType;

/// A number in an item of a file or of a binding.
#[derive(Clone)]
pub(super) struct Scalar {
    pub offset: usize,
    pub element: ElementType,
    /// The innermost field or member that it is in, or else empty.
    pub name: Arc<str>,
}

/// A run-time array counts as empty, until [`with_tail`](Measure::with_tail) gives it a length.
pub(super) trait Measure: Sized {
    fn is_runtime_array(&self) -> bool;
    /// How many scalars it has.
    fn count(&self) -> usize;
    /// Its bytes, with the padding of every array's last element.
    fn size(&self) -> usize;
    /// The types of its scalars, each once.
    fn elements(&self) -> Vec<ElementType>;
    fn list_scalars(&self, offset: usize, name: &Arc<str>, list: &mut Vec<Scalar>);
    fn with_tail(&self, len: usize) -> Self;
    /// The types that it is a plain repetition of, outermost first, each with its stride.
    fn repeated(&self) -> Vec<(&Self, usize)>;

    fn scalars(&self) -> Vec<Scalar> {
        let mut list = Vec::new();
        self.list_scalars(0, &"".into(), &mut list);
        list
    }

    /// Itself with a run-time array of the length, if any, at which `measure` gives `total`.
    fn fitted(&self, measure: fn(&Self) -> usize, total: usize) -> Option<Self> {
        let (head, each) = (measure(self), measure(&self.with_tail(1)) - measure(self));
        let whole = self.with_tail(total.checked_sub(head)?.checked_div(each).unwrap_or(0));
        (measure(&whole) == total).then_some(whole)
    }
}

impl Measure for DataType {
    fn is_runtime_array(&self) -> bool {
        matches!(self, Self::Array { len: None, .. })
    }

    fn count(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Array { of, len, .. } => len.unwrap_or(0) * of.count(),
            Self::Struct(members) => members.iter().map(|member| member.ty.count()).sum(),
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Scalar(element) => element.size(),
            Self::Array { len, stride, .. } => len.unwrap_or(0).saturating_mul(*stride),
            Self::Struct(members) => {
                members.iter().map(|member| member.offset.saturating_add(member.ty.size())).max().unwrap_or(0)
            }
        }
    }

    fn elements(&self) -> Vec<ElementType> {
        match self {
            Self::Scalar(element) => vec![*element],
            Self::Array { of, .. } => of.elements(),
            Self::Struct(members) => {
                let found: Vec<_> = members.iter().flat_map(|member| member.ty.elements()).collect();
                crate::array::ELEMENTS.into_iter().filter(|element| found.contains(element)).collect()
            }
        }
    }

    fn list_scalars(&self, offset: usize, name: &Arc<str>, list: &mut Vec<Scalar>) {
        match self {
            &Self::Scalar(element) => list.push(Scalar { offset, element, name: name.clone() }),
            Self::Array { of, len, stride } => {
                (0..len.unwrap_or(0)).for_each(|n| of.list_scalars(offset + n * stride, name, list));
            }
            Self::Struct(members) => {
                members
                    .iter()
                    .for_each(|member| member.ty.list_scalars(offset + member.offset, &member.name, list));
            }
        }
    }

    fn with_tail(&self, tail: usize) -> Self {
        let mut whole = self.clone();
        match &mut whole {
            Self::Array { len: len @ None, .. } => *len = Some(tail),
            Self::Struct(members) => {
                members.iter_mut().for_each(|member| member.ty = member.ty.with_tail(tail))
            }
            _ => {}
        }
        whole
    }

    fn repeated(&self) -> Vec<(&Self, usize)> {
        let Self::Array { of, stride, .. } = self else { return Vec::new() };
        let inner = if of.size() == *stride { of.repeated() } else { Vec::new() };
        [(&**of, *stride)].into_iter().chain(inner).collect()
    }
}
