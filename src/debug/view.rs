//! Reads variables as one invocation sees them, while its dispatch stands still.

use kernlet_core::bytecode::map::{Scalar, Shape, Variable};
use kernlet_core::bytecode::{Memory, Register};
use kernlet_soft::watch::{Dispatch, Lanes, Tensors};

use super::scope::{Place, Scopes};
use super::{DebugError, Value, refuse};

/// The most scalars and empty composites in one value.
const MOST: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) dispatch: &'a Dispatch,
    pub(super) scopes: &'a Scopes,
    pub(super) tensors: Tensors<'a>,
    /// The batch and its place, unless the dispatch has ended.
    pub(super) batch: Option<(&'a Lanes<'a>, Place)>,
    /// The number of the invocation.
    pub(super) focus: u32,
}

/// A variable or a part of one.
#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    pub(super) variable: &'a Variable,
    pub(super) shape: &'a Shape,
    pub(super) offset: u32,
}

impl<'a> View<'a> {
    pub(super) fn of(self, focus: u32) -> Self {
        Self { focus, ..self }
    }

    /// Where the invocation is, if it is in the batch.
    pub(super) fn place(&self) -> Option<Place> {
        let (lanes, place) = self.batch?;
        let (next, last) =
            (lanes.batch.position(self.focus.checked_sub(lanes.base)?)?, self.scopes.lines.len() - 1);
        Some(if lanes.lane(self.focus).is_some() {
            place
        } else {
            Place { at: next.min(last), ran: next > last }
        })
    }

    pub(super) fn shape(&self, shape: u32) -> &'a Shape {
        &self.scopes.kernel.map.shapes[shape as usize]
    }

    pub(super) fn whole(&self, variable: &'a Variable) -> Reference<'a> {
        Reference { variable, shape: self.shape(variable.shape), offset: 0 }
    }

    /// What a name means here. A GLSL block without a name lends those of its members.
    pub(super) fn find(&self, name: &str) -> Result<Reference<'a>, DebugError> {
        let variables = &self.scopes.kernel.map.variables;
        let in_binding = |variable: &&Variable| matches!(memory(variable), Some(Memory::Binding(_)));
        let found = match self.place() {
            Some(place) => self.scopes.find(name, place),
            None => variables.iter().filter(in_binding).find(|variable| variable.name == name),
        };
        let member =
            || variables.iter().filter(in_binding).find_map(|block| self.member(self.whole(block), name));
        found.map(|variable| self.whole(variable)).or_else(member).ok_or_else(|| match self.place() {
            _ if !variables.iter().any(|variable| variable.name == name) => {
                refuse!("the kernel has no variable `{name}`")
            }
            Some(_) => refuse!("`{name}` is not in scope here"),
            None => refuse!(
                "`{name}` does not exist now: {} is not running",
                self.dispatch.invocation(self.focus)
            ),
        })
    }

    pub(super) fn member(&self, of: Reference<'a>, name: &str) -> Option<Reference<'a>> {
        let member = of.shape.members.iter().find(|member| member.name == name)?;
        Some(Reference {
            shape: self.shape(member.shape),
            offset: of.offset.checked_add(member.offset)?,
            ..of
        })
    }

    /// The elements of an array, a matrix or a vector.
    pub(super) fn len(&self, of: Reference<'a>) -> Option<u32> {
        match memory(of.variable) {
            Some(Memory::Binding(slot)) if of.shape.len == 0 => {
                self.tensors.size(slot).saturating_sub(of.offset).checked_div(of.shape.stride)
            }
            _ if of.shape.len == 0 => of.variable.home.as_ref()?.size.checked_div(of.shape.stride),
            _ => Some(of.shape.len),
        }
    }

    pub(super) fn element(&self, of: Reference<'a>, index: u32) -> Option<Reference<'a>> {
        let offset = of.offset.checked_add(index.checked_mul(of.shape.stride)?)?;
        Some(Reference { shape: self.shape(of.shape.members.first()?.shape), offset, ..of })
    }

    pub(super) fn read(&self, reference: Reference<'a>) -> Result<Value, DebugError> {
        self.gather(reference, &mut { MOST })
    }

    /// `len` elements that follow one another, from `first` on.
    pub(super) fn elements(&self, of: Reference<'a>, first: u32, len: u32) -> Result<Value, DebugError> {
        self.run(of, first, len, &mut { MOST })
    }

    fn run(&self, of: Reference<'a>, first: u32, len: u32, room: &mut usize) -> Result<Value, DebugError> {
        let (mut items, mut elements) =
            (Vec::new(), (first..).take(len as usize).map_while(|n| self.element(of, n)));
        while let Some(element) = elements.next().filter(|_| *room > 0) {
            items.push(self.gather(element, room)?);
        }
        Ok(Value::Array { items, len: len as usize })
    }

    fn gather(&self, of: Reference<'a>, room: &mut usize) -> Result<Value, DebugError> {
        *room = room.saturating_sub(usize::from(of.shape.members.is_empty()));
        if let Some(scalar) = &of.shape.scalar {
            let name = || self.scopes.kernel.path(of.variable, of.offset);
            return self.scalar(of, scalar).ok_or_else(|| refuse!("`{}` has no value here", name()));
        }
        if let Some(len) = self.len(of) {
            return self.run(of, 0, len, room);
        }
        let mut members = Vec::new();
        for member in &of.shape.members {
            if let Some(part) = self.member(of, &member.name).filter(|_| *room > 0) {
                members.push((member.name.clone(), self.gather(part, room)?));
            }
        }
        Ok(Value::Struct(members))
    }

    fn scalar(&self, of: Reference<'a>, scalar: &Scalar) -> Option<Value> {
        if scalar.bits == 64 {
            let word = |offset| match self
                .scalar(Reference { offset, ..of }, &Scalar { bits: 32, ..Scalar::default() })?
            {
                Value::Int(word) => Some(word),
                _ => None,
            };
            let bits = word(of.offset)? | word(of.offset.checked_add(4)?)? << 32;
            return Some(if scalar.signed || bits >= 0 {
                Value::Int(bits)
            } else {
                Value::Unsigned(bits as u64)
            });
        }
        let own =
            || self.batch.and_then(|(lanes, _)| Some((lanes.batch, self.focus.checked_sub(lanes.base)?)));
        let (bits, encoding) = match &of.variable.home {
            Some(home) => {
                let offset = home.offset.checked_add(of.offset)?;
                let word = match Memory::new(home.memory) {
                    Memory::Binding(slot) => self.tensors.word(slot, offset)?,
                    memory => {
                        own().and_then(|(batch, invocation)| batch.memory(memory, offset, invocation))?
                    }
                };
                (word >> (offset % 4 * 8), home.encoding)
            }
            None => {
                let (part, (batch, invocation)) =
                    (self.scopes.part(of.variable, of.offset, self.place()?), own()?);
                // A scalar that the kernel never touches has no register.
                let Some(part) = part else { return Some(Value::scalar(0, scalar, self.dispatch)) };
                (batch.register(Register(part.register), invocation)?, part.encoding)
            }
        };
        Some(Value::scalar(
            bits,
            &Scalar { encoding: scalar.encoding.map(|_| encoding), ..*scalar },
            self.dispatch,
        ))
    }

    /// Each name that `keep` picks and that means something here, with its value.
    pub(super) fn all(&self, keep: impl Fn(&Variable) -> bool) -> Vec<(String, Value)> {
        let variables = self.scopes.kernel.map.variables.iter().filter(|variable| keep(variable));
        let meant = variables.filter_map(|variable| {
            self.find(&variable.name).ok().filter(|found| std::ptr::eq(found.variable, variable))
        });
        meant.filter_map(|found| Some((found.variable.name.clone(), self.read(found).ok()?))).collect()
    }
}

pub(super) fn memory(variable: &Variable) -> Option<Memory> {
    variable.home.as_ref().map(|home| Memory::new(home.memory))
}
