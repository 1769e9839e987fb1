//! Looks up the types, constants, names and decorations of a module by id.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::{InstructionExt, malformed};
use crate::error::{Error, Result};
use crate::limits;
use crate::value::Scalar;

/// A declared type. The types inside it are named by id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Void,
    Bool,
    Int {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
    },
    Vector {
        of: Word,
        len: u32,
    },
    /// `len` columns of the vector type `of`.
    Matrix {
        of: Word,
        len: u32,
    },
    Array {
        of: Word,
        len: u32,
    },
    RuntimeArray {
        of: Word,
    },
    Struct {
        members: Vec<Word>,
    },
    Pointer {
        class: StorageClass,
        to: Word,
    },
    Function {
        result: Word,
        parameters: Vec<Word>,
    },
    Cooperative {
        of: Word,
        rows: u32,
        columns: u32,
    },
}

/// The value of a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    /// The bits, with zeros above the type's width. A boolean is 0 or 1.
    Scalar(u64),
    /// The ids of the parts.
    Composite(Vec<Word>),
    /// A composite of zeros.
    Null,
}

/// An id, and a member's number if it is a member that is meant.
type Target = (Word, Option<u32>);

/// The facts about a module's ids. It owns them, so the module can be changed while it is in use.
#[derive(Clone, Default)]
pub(crate) struct Index {
    types: FxHashMap<Word, Type>,
    /// For each type: how deeply it nests, its scalars outside a run-time array, and its members at any depth.
    measures: FxHashMap<Word, (u32, u64, u64)>,
    value_types: FxHashMap<Word, Word>,
    constants: FxHashMap<Word, Constant>,
    decorations: FxHashMap<(Target, Decoration), u32>,
    names: FxHashMap<Target, String>,
}

impl Index {
    /// Knows only names and decorations; [`Self::declare`] adds the rest.
    pub(crate) fn of_annotations(module: &Module) -> Self {
        let mut index = Self::default();
        for note in module.annotations.iter().chain(&module.debug_names) {
            let member =
                matches!(note.op(), Op::MemberDecorate | Op::MemberName).then(|| note.literal(1)).flatten();
            let target = (note.arg(0), member);
            match note.operands.get(1 + usize::from(member.is_some())..).unwrap_or_default() {
                [Operand::LiteralString(name)] if !name.is_empty() => {
                    index.names.insert(target, name.clone());
                }
                [Operand::Decoration(decoration), rest @ ..] => {
                    let value = match *rest {
                        [Operand::LiteralBit32(value)] => value,
                        [Operand::BuiltIn(built_in)] => built_in as u32,
                        _ => 0,
                    };
                    index.decorations.insert((target, *decoration), value);
                }
                _ => {}
            }
        }
        index
    }

    /// Takes note of an instruction's result, and checks it if it is a type.
    pub(crate) fn declare(&mut self, instruction: &Instruction) -> Result<()> {
        let id = instruction.id();
        if instruction.op().is_type() {
            let ty = self.read_type(instruction).ok_or_else(|| {
                malformed(format!("the Op{} %{id} is not a valid type", instruction.class.opname))
            })?;
            return self.add_type(id, ty);
        }
        let Some(ty) = instruction.result_type else { return Ok(()) };
        self.set_type(id, ty);
        let scalar = self.scalar(ty);
        let constant = match (instruction.op(), &instruction.operands[..], scalar) {
            (Op::ConstantTrue, _, Some(Scalar::Bool)) => Constant::Scalar(1),
            (Op::ConstantFalse, _, Some(Scalar::Bool)) | (Op::ConstantNull, _, Some(_)) => {
                Constant::Scalar(0)
            }
            (Op::Constant, &[Operand::LiteralBit64(value)], Some(_)) => Constant::Scalar(value),
            (
                Op::Constant,
                &[Operand::LiteralBit32(value)],
                Some(Scalar::Int { bits, .. } | Scalar::Float { bits }),
            ) => Constant::Scalar(u64::from(value) & (u64::MAX >> (64 - bits))),
            (Op::ConstantNull, ..) if self.is_sized(ty) => Constant::Null,
            (Op::ConstantComposite, ..) if self.are_parts(ty, instruction) => {
                Constant::Composite(instruction.args().collect())
            }
            (op, ..) if op.is_constant() => {
                return Err(malformed(format!("the Op{op:?} %{id} does not fit its type")));
            }
            _ => return Ok(()),
        };
        self.constants.insert(id, constant);
        Ok(())
    }

    pub(crate) fn set_type(&mut self, value: Word, ty: Word) {
        self.value_types.insert(value, ty);
    }

    fn are_parts(&self, ty: Word, composite: &Instruction) -> bool {
        self.parts(ty) == Some(composite.operands.len() as u32)
            && composite.args().zip(0..).all(|(part, n)| {
                self.constants.contains_key(&part) && self.part(ty, n) == Some(self.type_of(part))
            })
    }

    fn read_type(&self, declaration: &Instruction) -> Option<Type> {
        let of = declaration.arg(0);
        let count = |n| {
            self.integer(declaration.arg(n)).and_then(|len| u32::try_from(len).ok()).filter(|&len| len > 0)
        };
        let width = || declaration.literal(1).filter(|len| (2..=4).contains(len));
        let bits = |least| {
            declaration.literal(0).filter(|bits| bits.is_power_of_two() && (least..=64).contains(bits))
        };
        Some(match declaration.op() {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Bool,
            Op::TypeInt => Type::Int { bits: bits(8)?, signed: declaration.literal(1)? != 0 },
            Op::TypeFloat => Type::Float { bits: bits(16)? },
            Op::TypeVector if self.scalar(of).is_some() => Type::Vector { of, len: width()? },
            Op::TypeMatrix if matches!(self.shape(of), Some((Scalar::Float { .. }, 2..))) => {
                Type::Matrix { of, len: width()? }
            }
            Op::TypeArray if self.is_sized(of) => Type::Array { of, len: count(1)? },
            Op::TypeRuntimeArray if self.is_sized(of) => Type::RuntimeArray { of },
            Op::TypeStruct => {
                let members: Vec<Word> = declaration.args().collect();
                let open =
                    members.last().is_some_and(|&last| matches!(self.ty(last), Type::RuntimeArray { .. }));
                let sized = &members[..members.len() - usize::from(open)];
                sized.iter().all(|&member| self.is_sized(member)).then_some(Type::Struct { members })?
            }
            Op::TypePointer => match (&declaration.operands[..], self.ty(declaration.arg(1))) {
                (_, Type::Void | Type::Pointer { .. } | Type::Function { .. }) => return None,
                (&[Operand::StorageClass(class), Operand::IdRef(to)], _) => Type::Pointer { class, to },
                _ => return None,
            },
            Op::TypeFunction => {
                Type::Function { result: of, parameters: declaration.args().skip(1).collect() }
            }
            Op::TypeCooperativeMatrixKHR if self.scalar(of).is_some() => {
                let [rows, columns] = [2, 3].map(|n| count(n).filter(|&len| len <= 4096));
                Type::Cooperative { of, rows: rows?, columns: columns? }
            }
            _ => return None,
        })
    }

    fn add_type(&mut self, id: Word, ty: Type) -> Result<()> {
        let measure = |id: &Word| self.measures.get(id).copied().unwrap_or_default();
        let (depth, scalars, members) = match &ty {
            Type::Vector { of, len } | Type::Matrix { of, len } | Type::Array { of, len } => {
                (measure(of).0 + 1, measure(of).1 * u64::from(*len), measure(of).2)
            }
            Type::RuntimeArray { of } => (measure(of).0 + 1, 0, measure(of).2),
            // An empty struct counts as one scalar, so that the count bounds the work of walking a type.
            Type::Struct { members } => (
                members.iter().map(|member| measure(member).0).max().unwrap_or(0) + 1,
                members.iter().map(|member| measure(member).1).sum::<u64>().max(1),
                members.iter().map(|member| measure(member).2 + 1).sum(),
            ),
            _ => (0, 1, 0),
        };
        if depth > limits::TYPE_DEPTH {
            return Err(Error::new(format!("types nest deeper than the limit of {}", limits::TYPE_DEPTH)));
        }
        if scalars > limits::TYPE_SCALARS {
            return Err(Error::new(format!(
                "a type holds {scalars} scalars, but the limit is {}",
                limits::TYPE_SCALARS
            )));
        }
        if members > limits::TYPE_MEMBERS {
            let limit = limits::TYPE_MEMBERS;
            return Err(Error::new(format!(
                "a struct and those inside it have {members} members, but the limit is {limit}"
            )));
        }
        self.measures.insert(id, (depth, scalars, members));
        self.types.insert(id, ty);
        Ok(())
    }

    /// The type that `id` declares; `Void` if it declares none.
    pub(crate) fn ty(&self, id: Word) -> &Type {
        self.types.get(&id).unwrap_or(&Type::Void)
    }

    /// The id of a value's type; 0 if it is no value.
    pub(crate) fn type_of(&self, value: Word) -> Word {
        self.value_types.get(&value).copied().unwrap_or(0)
    }

    /// Whether `ty` is data of a fixed size.
    pub(crate) fn is_sized(&self, ty: Word) -> bool {
        match self.ty(ty) {
            Type::Void | Type::RuntimeArray { .. } | Type::Pointer { .. } | Type::Function { .. } => false,
            Type::Struct { members } => {
                members.last().is_none_or(|&last| !matches!(self.ty(last), Type::RuntimeArray { .. }))
            }
            _ => true,
        }
    }

    /// The scalars in a type, outside any run-time array; 0 for what is no type.
    pub(crate) fn scalars(&self, ty: Word) -> u32 {
        self.measures.get(&ty).map_or(0, |&(_, scalars, _)| scalars as u32)
    }

    pub(crate) fn scalar(&self, ty: Word) -> Option<Scalar> {
        match *self.ty(ty) {
            Type::Bool => Some(Scalar::Bool),
            Type::Int { bits, signed } => Some(Scalar::Int { bits, signed }),
            Type::Float { bits } => Some(Scalar::Float { bits }),
            _ => None,
        }
    }

    /// The components of a scalar or vector type, and their number.
    pub(crate) fn shape(&self, ty: Word) -> Option<(Scalar, u32)> {
        match *self.ty(ty) {
            Type::Vector { of, len } => Some((self.scalar(of)?, len)),
            _ => Some((self.scalar(ty)?, 1)),
        }
    }

    /// How many parts a composite type of fixed size has.
    pub(crate) fn parts(&self, ty: Word) -> Option<u32> {
        match self.ty(ty) {
            Type::Vector { len, .. } | Type::Matrix { len, .. } | Type::Array { len, .. } => Some(*len),
            Type::Struct { members } => Some(members.len() as u32),
            Type::Cooperative { .. } => Some(1),
            _ => None,
        }
    }

    /// The type of part `n` of a composite type.
    pub(crate) fn part(&self, ty: Word, n: u32) -> Option<Word> {
        match self.ty(ty) {
            Type::Vector { of, len } | Type::Matrix { of, len } | Type::Array { of, len } => {
                (n < *len).then_some(*of)
            }
            Type::RuntimeArray { of } | Type::Cooperative { of, .. } => Some(*of),
            Type::Struct { members } => members.get(n as usize).copied(),
            _ => None,
        }
    }

    /// The type that the value `index` of an access chain selects in `ty`.
    pub(crate) fn select(&self, ty: Word, index: Word) -> Option<Word> {
        match self.ty(ty) {
            Type::Struct { .. } => self.part(ty, u32::try_from(self.integer(index)?).ok()?),
            _ => self.part(ty, 0),
        }
    }

    /// Where the value `pointer` points, and at what type.
    pub(crate) fn pointee(&self, pointer: Word) -> Option<(StorageClass, Word)> {
        match *self.ty(self.type_of(pointer)) {
            Type::Pointer { class, to } => Some((class, to)),
            _ => None,
        }
    }

    pub(crate) fn constant(&self, id: Word) -> Option<&Constant> {
        self.constants.get(&id)
    }

    /// The bits of an integer constant.
    pub(crate) fn integer(&self, id: Word) -> Option<u64> {
        match (self.constant(id)?, self.ty(self.type_of(id))) {
            (&Constant::Scalar(bits), Type::Int { .. }) => Some(bits),
            _ => None,
        }
    }

    /// The bits of each component of a scalar or vector constant.
    pub(crate) fn components(&self, id: Word) -> Option<Vec<u64>> {
        let (_, len) = self.shape(self.type_of(id))?;
        match self.constant(id)? {
            Constant::Scalar(bits) => Some(vec![*bits]),
            Constant::Null => Some(vec![0; len as usize]),
            Constant::Composite(parts) => parts.iter().map(|&part| self.components(part)?.pop()).collect(),
        }
    }

    /// The decoration's literal, or 0 for one that has none.
    pub(crate) fn decoration(&self, id: Word, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&((id, None), decoration)).copied()
    }

    pub(crate) fn member_decoration(&self, id: Word, member: u32, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&((id, Some(member)), decoration)).copied()
    }

    pub(crate) fn built_in(&self, id: Word) -> Option<BuiltIn> {
        BuiltIn::from_u32(self.decoration(id, Decoration::BuiltIn)?)
    }

    pub(crate) fn name(&self, id: Word) -> Option<&str> {
        self.names.get(&(id, None)).map(String::as_str)
    }

    pub(crate) fn member_name(&self, id: Word, member: u32) -> Option<&str> {
        self.names.get(&(id, Some(member))).map(String::as_str)
    }
}
