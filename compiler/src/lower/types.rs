//! Where the scalars of a type lie, in a value and in memory.

use rspirv::spirv::{Decoration, Word};
use rustc_hash::FxHashMap;

use super::unsupported;
use crate::error::{Error, Result};
use crate::ir::{self, Symbol};
use crate::limits::COPIED_NAME;
use crate::shader::Shader;
use crate::spirv::{Index, InstructionExt, Type, malformed, size};
use crate::value::Scalar;

pub(crate) struct Types<'a> {
    index: &'a Index,
    /// The scalars in each type. A 64-bit integer counts as two, here and throughout: its low word and its high word.
    counts: FxHashMap<Word, u32>,
    /// The scalars before each member of a struct.
    starts: FxHashMap<Word, Vec<u32>>,
}

/// A type at an offset in memory.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) ty: Word,
    pub(crate) offset: u32,
    /// Decorations give the layout; otherwise scalars are packed four bytes apart.
    explicit: bool,
    /// The decorations for a matrix here, or inside the arrays here.
    matrix_stride: Option<u32>,
    row_major: bool,
    /// This is a column of a row-major matrix, so its components lie a matrix stride apart.
    spread: bool,
}

impl Place {
    pub(crate) fn whole(ty: Word, explicit: bool) -> Self {
        Self { ty, offset: 0, explicit, matrix_stride: None, row_major: false, spread: false }
    }

    pub(super) fn is_packed(self) -> bool {
        !self.explicit
    }

    /// The bytes that one scalar takes here.
    pub(super) fn width(self, scalar: Scalar) -> u8 {
        if self.explicit { (bits(scalar) / 8) as u8 } else { 4 }
    }
}

pub(super) fn bits(scalar: Scalar) -> u32 {
    match scalar {
        Scalar::Bool => 32,
        Scalar::Int { bits, .. } | Scalar::Float { bits } => bits,
    }
}

/// The IR type that holds a scalar. A half is held as its bits, so that moving it never changes it.
pub(super) fn held_as(scalar: Scalar) -> ir::Type {
    match scalar {
        Scalar::Bool => ir::Type::Bool,
        Scalar::Float { bits: 32 } => ir::Type::Float,
        _ => ir::Type::Word,
    }
}

fn no_layout() -> Error {
    malformed("a type has no valid layout")
}

impl<'a> Types<'a> {
    pub(crate) fn new(shader: &'a Shader) -> Self {
        let index = &shader.index;
        let (mut counts, mut starts) = (FxHashMap::<Word, u32>::default(), FxHashMap::default());
        for ty in shader
            .module
            .types_global_values
            .iter()
            .filter(|global| global.op().is_type())
            .map(InstructionExt::id)
        {
            let count = match index.ty(ty) {
                Type::Int { bits: 64, .. } => 2,
                Type::Vector { of, len } | Type::Matrix { of, len } | Type::Array { of, len } => {
                    counts[of] * len
                }
                Type::Struct { members } => {
                    let mut end = 0;
                    starts.insert(ty, members.iter().map(|member| (end, end += counts[member]).0).collect());
                    end.max(1)
                }
                _ => index.scalars(ty),
            };
            counts.insert(ty, count);
        }
        Self { index, counts, starts }
    }

    pub(super) fn count(&self, ty: Word) -> u32 {
        self.counts.get(&ty).copied().unwrap_or(0)
    }

    /// The type of part `n` of a composite value, and how many scalars come before it.
    pub(super) fn part(&self, ty: Word, n: u32) -> Result<(Word, u32)> {
        let part = self.index.part(ty, n).ok_or_else(no_layout)?;
        Ok((part, self.starts.get(&ty).map_or_else(|| n * self.count(part), |starts| starts[n as usize])))
    }

    pub(crate) fn member(&self, place: Place, n: u32) -> Result<Place> {
        let (ty, start) = self.part(place.ty, n)?;
        let decoration = |decoration| self.index.member_decoration(place.ty, n, decoration);
        let mut member = Place::whole(ty, place.explicit);
        member.matrix_stride = decoration(Decoration::MatrixStride);
        member.row_major = decoration(Decoration::RowMajor).is_some();
        let offset = if place.explicit { decoration(Decoration::Offset) } else { start.checked_mul(4) };
        member.offset = offset.and_then(|offset| offset.checked_add(place.offset)).ok_or_else(no_layout)?;
        Ok(member)
    }

    /// The first element of an array, matrix or vector, and the bytes to the next.
    pub(crate) fn element(&self, place: Place) -> Result<(Place, u32)> {
        let (ty, _) = self.part(place.ty, 0)?;
        let scalar_size = |ty| self.index.shape(ty).map(|(scalar, _)| bits(scalar) / 8);
        let mut element = Place { ty, ..place };
        let stride = match self.index.ty(place.ty) {
            Type::Cooperative { .. } => return Err(unsupported("a cooperative matrix")),
            _ if !place.explicit => self.count(ty).checked_mul(4),
            Type::Matrix { .. } if place.row_major => {
                element.spread = true;
                scalar_size(ty)
            }
            Type::Matrix { .. } => place.matrix_stride,
            Type::Vector { .. } if place.spread => place.matrix_stride,
            Type::Vector { .. } => scalar_size(ty),
            _ => self.index.decoration(place.ty, Decoration::ArrayStride),
        };
        Ok((element, stride.filter(|&stride| stride > 0).ok_or_else(no_layout)?))
    }

    /// The offset and type of each scalar of a value that lies at `place`.
    pub(super) fn leaves(&self, place: Place) -> Result<Vec<(u32, Scalar)>> {
        let count = self.count(place.ty);
        size::check_value(count)?;
        let mut leaves = Vec::with_capacity(count as usize);
        self.add_leaves(place, &mut leaves)?;
        Ok(leaves)
    }

    fn add_leaves(&self, place: Place, leaves: &mut Vec<(u32, Scalar)>) -> Result<()> {
        match (self.index.scalar(place.ty), self.index.ty(place.ty)) {
            (Some(Scalar::Int { bits: 64, .. }), _) => {
                let high = place.offset.checked_add(4).ok_or_else(no_layout)?;
                leaves.extend(
                    [place.offset, high].map(|offset| (offset, Scalar::Int { bits: 32, signed: false })),
                );
            }
            (Some(scalar), _) if bits(scalar) > 32 => {
                return Err(unsupported(format!("the 64-bit type {scalar}")));
            }
            (Some(scalar), _) => leaves.push((place.offset, scalar)),
            (_, Type::Struct { members }) if members.is_empty() => {
                return Err(unsupported("an empty struct"));
            }
            (_, Type::Struct { members }) => {
                for n in 0..members.len() as u32 {
                    self.add_leaves(self.member(place, n)?, leaves)?;
                }
            }
            _ => {
                let (first, stride) = self.element(place)?;
                for n in 0..self.index.parts(place.ty).ok_or_else(no_layout)? {
                    let offset = n.checked_mul(stride).and_then(|offset| offset.checked_add(first.offset));
                    self.add_leaves(Place { offset: offset.ok_or_else(no_layout)?, ..first }, leaves)?;
                }
            }
        }
        Ok(())
    }

    /// The type of each scalar of a value.
    pub(super) fn scalars(&self, ty: Word) -> Result<Vec<Scalar>> {
        Ok(self.leaves(Place::whole(ty, false))?.into_iter().map(|(_, scalar)| scalar).collect())
    }

    /// The name of each scalar of the value `id`, which the source calls `name`.
    pub(super) fn symbols(&self, id: Word, ty: Word, name: &str, symbols: &mut Vec<Symbol>) {
        let name = format!("{name:.COPIED_NAME$}");
        let Some(parts) = self.index.parts(ty) else {
            let first = symbols.len() as u32;
            return symbols.extend((first..first + self.count(ty)).map(|part| Symbol {
                name: name.clone(),
                id,
                part,
            }));
        };
        for n in 0..parts {
            let name = match (self.index.ty(ty), self.index.member_name(ty, n)) {
                (Type::Vector { .. }, _) => format!("{name}.{}", ["x", "y", "z", "w"][n as usize]),
                (Type::Struct { .. }, Some(member)) => format!("{name}.{member:.COPIED_NAME$}"),
                (Type::Struct { .. }, None) => format!("{name}.{n}"),
                _ => format!("{name}[{n}]"),
            };
            self.symbols(id, self.index.part(ty, n).unwrap_or(0), &name, symbols);
        }
    }
}
