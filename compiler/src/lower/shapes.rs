//! Describes types for the debugger, in the layouts that lowering gives them.

use kernlet_core::bytecode::map::{self, Member, Shape};
use rspirv::spirv::Word;
use rustc_hash::FxHashMap;

use super::types::{Place, Types};
use crate::error::Result;
use crate::ir::Encoding;
use crate::shader::Shader;
use crate::spirv::{Index, Type};
use crate::value::Scalar;

pub(crate) struct Shapes<'a> {
    index: &'a Index,
    types: Types<'a>,
    /// By type, and whether it is packed. An array in a binding is missing: its member decides how it lies.
    known: FxHashMap<(Word, bool), u32>,
    pub list: Vec<Shape>,
}

impl<'a> Shapes<'a> {
    pub(crate) fn new(shader: &'a Shader) -> Self {
        Self {
            index: &shader.index,
            types: Types::new(shader),
            known: FxHashMap::default(),
            list: Vec::new(),
        }
    }

    /// The shape of a type, as its decorations lay it out or else packed.
    pub(crate) fn of(&mut self, ty: Word, explicit: bool) -> Result<u32> {
        self.at(Place::whole(ty, explicit))
    }

    /// How to read a scalar of this type. A float is taken to have its IEEE bits.
    pub(crate) fn scalar(scalar: Scalar) -> map::Scalar {
        map::Scalar {
            bits: if scalar == Scalar::Bool { 1 } else { scalar.bits() as u8 },
            signed: matches!(scalar, Scalar::Int { signed: true, .. }),
            encoding: matches!(scalar, Scalar::Float { .. }).then_some(Encoding::IEEE.0),
        }
    }

    fn at(&mut self, mut place: Place) -> Result<u32> {
        let (index, key) = (self.index, (place.ty, place.is_packed()));
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        place.offset = 0;
        let mut shape = Shape { scalar: index.scalar(place.ty).map(Self::scalar), ..Shape::default() };
        if let Type::Struct { members } = index.ty(place.ty) {
            for n in 0..members.len() as u32 {
                let member = self.types.member(place, n)?;
                let name = index.member_name(place.ty, n).map_or_else(|| n.to_string(), Into::into);
                shape.members.push(Member { name, offset: member.offset, shape: self.at(member)? });
            }
        } else if shape.scalar.is_none() {
            let (element, stride) = self.types.element(place)?;
            shape.members.push(Member { shape: self.at(element)?, ..Member::default() });
            (shape.stride, shape.len) = (stride, index.parts(place.ty).unwrap_or(0));
            shape.vector = matches!(index.ty(place.ty), Type::Vector { .. });
        }
        if place.is_packed() || shape.stride == 0 {
            self.known.insert(key, self.list.len() as u32);
        }
        self.list.push(shape);
        Ok(self.list.len() as u32 - 1)
    }
}
