//! Checks that instructions have operands of the types that they take, so that later passes can rely on it.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{GlslStd450Op as Glsl, Op, StorageClass, Word};

use super::refuse::unsupported_operands;
use super::{BUILT_INS, Constant, Index, InstructionExt, Type, malformed, positioned};
use crate::error::{Error, Result};
use crate::source::Sources;
use crate::value::Scalar;

pub(crate) fn check_types(module: &Module, index: &Index, sources: &Sources, entry: Word) -> Result<()> {
    let misfit = |instruction: &Instruction| {
        let id = instruction.result_id.map_or(String::new(), |id| format!(" %{id}"));
        malformed(format!("the operands of the Op{}{id} do not fit it", instruction.class.opname))
    };
    let signatures: Vec<_> = module.functions.iter().filter_map(|function| function.def.as_ref()).collect();
    let signatures = signatures.iter().map(|definition| (definition.id(), definition.arg(1))).collect();
    let mut checker = Checker { index, signatures, returns: 0 };
    for variable in module.types_global_values.iter().filter(|global| global.op() == Op::Variable) {
        if index.pointee(variable.id()).is_some_and(|(class, _)| class == StorageClass::Input)
            && let Some(built_in) = index.built_in(variable.id())
            && !BUILT_INS.iter().any(|known| known.0 == built_in)
        {
            return Err(Error::new(format!("the built-in {built_in:?} is not supported")));
        }
        checker.variable(variable, false).ok_or_else(|| misfit(variable))?;
    }
    for function in &module.functions {
        let Some(definition) = &function.def else { continue };
        checker.returns = definition.ty();
        let parameters = function.parameters.iter().map(InstructionExt::ty).collect();
        let signature = Type::Function { result: definition.ty(), parameters };
        let plain = function.parameters.is_empty() && *index.ty(definition.ty()) == Type::Void;
        if *index.ty(definition.arg(1)) != signature || definition.id() == entry && !plain {
            return Err(misfit(definition));
        }
        let parameters = function.parameters.iter().map(|parameter| (parameter, None));
        for (instruction, at) in parameters.chain(positioned(function)) {
            if let Some(what) = unsupported_operands(index, instruction) {
                return Err(Error::new(format!("{what} not supported")).at(sources.locate(at)));
            }
            checker.check(instruction).ok_or_else(|| misfit(instruction).at(sources.locate(at)))?;
        }
    }
    Ok(())
}

fn ensure(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// The kind of scalar, without the signedness that SPIR-V takes from the opcode.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Bool,
    Int,
    Float,
}

/// A scalar, a vector or a cooperative matrix (which has 0 lanes).
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    class: Class,
    bits: u32,
    lanes: u32,
}

const BOOL: Shape = Shape { class: Class::Bool, bits: 1, lanes: 1 };

struct Checker<'a> {
    index: &'a Index,
    /// The type of each function.
    signatures: rustc_hash::FxHashMap<Word, Word>,
    returns: Word,
}

impl Checker<'_> {
    fn shape(&self, ty: Word) -> Option<Shape> {
        let (scalar, lanes) = match *self.index.ty(ty) {
            Type::Cooperative { of, .. } => (self.index.scalar(of)?, 0),
            _ => self.index.shape(ty)?,
        };
        Some(match scalar {
            Scalar::Bool => Shape { lanes, ..BOOL },
            Scalar::Int { bits, .. } => Shape { class: Class::Int, bits, lanes },
            Scalar::Float { bits } => Shape { class: Class::Float, bits, lanes },
        })
    }

    fn of_class(&self, ty: Word, class: Class) -> Option<Shape> {
        self.shape(ty).filter(|shape| shape.class == class)
    }

    fn is_index(&self, value: Word) -> bool {
        matches!(self.index.ty(self.index.type_of(value)), Type::Int { .. })
    }

    /// Rows, columns and the scalar type of a matrix; a vector is one column.
    fn matrix(&self, ty: Word) -> Option<(u32, u32, Word)> {
        match *self.index.ty(ty) {
            Type::Matrix { of, len } => Some((self.index.parts(of)?, len, self.index.part(of, 0)?)),
            Type::Vector { of, len } => self.of_class(of, Class::Float).map(|_| (len, 1, of)),
            _ => None,
        }
    }

    fn variable(&self, variable: &Instruction, local: bool) -> Option<()> {
        let (index, initial) = (self.index, variable.arg(1));
        let (class, ty) = index.pointee(variable.id())?;
        ensure(variable.operands[0] == class.into() && local == (class == StorageClass::Function))?;
        ensure(initial == 0 || index.type_of(initial) == ty && index.constant(initial).is_some())?;
        ensure(match class {
            StorageClass::Function | StorageClass::Private => index.is_sized(ty),
            StorageClass::Workgroup => {
                index.is_sized(ty)
                    && matches!(index.constant(initial), None | Some(Constant::Null | Constant::Scalar(0)))
            }
            StorageClass::Input => {
                let &(_, lanes, _) =
                    BUILT_INS.iter().find(|known| Some(known.0) == index.built_in(variable.id()))?;
                initial == 0 && self.shape(ty)? == Shape { class: Class::Int, bits: 32, lanes }
            }
            _ => initial == 0,
        })
    }

    fn check(&self, instruction: &Instruction) -> Option<()> {
        let (index, op, result) = (self.index, instruction.op(), instruction.ty());
        let arg = |n| index.type_of(instruction.arg(n));
        let pointee =
            |n| index.pointee(instruction.arg(n)).map(|(_, ty)| ty).filter(|&ty| index.is_sized(ty));
        let follow = |from: usize, ty| {
            (from..instruction.operands.len()).try_fold(ty, |ty, n| index.part(ty, instruction.literal(n)?))
        };
        ensure(match op {
            Op::Variable => return self.variable(instruction, true),
            Op::Undef | Op::FunctionParameter => {
                index.is_sized(result) || index.pointee(instruction.id()).is_some()
            }
            Op::Load => pointee(0)? == result,
            Op::Store => pointee(0)? == arg(1),
            Op::CopyMemory => pointee(0)? == pointee(1)?,
            Op::AccessChain | Op::InBoundsAccessChain => {
                let (class, base) = index.pointee(instruction.arg(0))?;
                let step = |ty, step| index.select(ty, step).filter(|_| self.is_index(step));
                index.pointee(instruction.id())? == (class, instruction.args().skip(1).try_fold(base, step)?)
            }
            Op::ArrayLength => {
                let array = index.part(index.pointee(instruction.arg(0))?.1, instruction.literal(1)?)?;
                matches!(index.ty(array), Type::RuntimeArray { .. })
                    && matches!(index.ty(result), Type::Int { bits: 32, .. })
            }
            Op::FunctionCall => {
                let parameters = instruction.args().skip(1).map(|value| index.type_of(value)).collect();
                *index.ty(*self.signatures.get(&instruction.arg(0))?) == Type::Function { result, parameters }
            }
            Op::Return => *index.ty(self.returns) == Type::Void,
            Op::ReturnValue => arg(0) == self.returns && index.is_sized(arg(0)),
            Op::BranchConditional => self.shape(arg(0))? == BOOL,
            Op::Switch => self.is_index(instruction.arg(0)),
            Op::Phi => {
                index.is_sized(result)
                    && instruction.args().step_by(2).all(|value| index.type_of(value) == result)
            }
            Op::CopyObject => arg(0) == result,
            Op::CopyLogical => index.parts(arg(0))? == index.parts(result)?,
            Op::Select => {
                let lanes = self.of_class(arg(0), Class::Bool)?.lanes;
                arg(1) == result && arg(2) == result && (lanes == 1 || lanes == self.shape(result)?.lanes)
            }
            Op::CompositeExtract => follow(1, arg(0))? == result,
            Op::CompositeInsert => arg(1) == result && follow(2, result)? == arg(0),
            Op::CompositeConstruct => self.constructs(instruction)?,
            Op::VectorExtractDynamic => {
                self.shape(arg(0))?.lanes > 1
                    && index.part(arg(0), 0)? == result
                    && self.is_index(instruction.arg(1))
            }
            Op::VectorInsertDynamic => {
                self.shape(result)?.lanes > 1
                    && (arg(0), arg(1)) == (result, index.part(result, 0)?)
                    && self.is_index(instruction.arg(2))
            }
            Op::VectorShuffle => {
                let lanes = self.shape(arg(0))?.lanes + self.shape(arg(1))?.lanes;
                let picks = 2..instruction.operands.len();
                [arg(0), arg(1)]
                    .iter()
                    .all(|&ty| index.part(ty, 0).is_some() && index.part(ty, 0) == index.part(result, 0))
                    && picks.len() as u32 == self.shape(result)?.lanes
                    && picks
                        .filter_map(|n| instruction.literal(n))
                        .all(|pick| pick < lanes || pick == u32::MAX)
            }
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
                let store = usize::from(op == Op::CooperativeMatrixStoreKHR);
                self.shape(if store == 1 { arg(1) } else { result })?.lanes == 0
                    && self.shape(pointee(0)?)?.lanes > 0
                    && index.integer(instruction.arg(1 + store))? < 2
                    && self.of_class(arg(2 + store), Class::Int)?
                        == Shape { class: Class::Int, bits: 32, lanes: 1 }
            }
            Op::ExtInst => self.extended(instruction)?,
            _ if instruction.class.opname.starts_with("Atomic") => {
                let value = |operand: &Operand| {
                    if let Operand::IdRef(id) = operand { Some(index.type_of(*id)) } else { None }
                };
                let (target, mut values) = (pointee(0)?, instruction.operands[1..].iter().filter_map(value));
                self.shape(target)
                    .is_some_and(|shape| shape.class != Class::Bool && shape.lanes == 1 && shape.bits >= 32)
                    && values.all(|ty| ty == target)
                    && (op == Op::AtomicStore || result == target)
            }
            _ => self.arithmetic(instruction)?,
        })?;
        // Scopes and memory semantics are constants in every shader.
        ensure(instruction.operands.iter().all(|operand| match *operand {
            Operand::IdScope(id) | Operand::IdMemorySemantics(id) => index.integer(id).is_some(),
            _ => true,
        }))
    }

    fn constructs(&self, instruction: &Instruction) -> Option<bool> {
        let (index, result) = (self.index, instruction.ty());
        let mut parts = instruction.args().map(|part| index.type_of(part));
        Some(if let Type::Vector { of, len } = *index.ty(result) {
            let lanes = |ty| {
                (ty == of || index.part(ty, 0) == Some(of)).then(|| self.shape(ty))?.map(|shape| shape.lanes)
            };
            parts.try_fold(0, |sum, ty| Some(sum + lanes(ty)?))? == len
        } else {
            index.parts(result)? as usize == instruction.operands.len()
                && parts.zip(0..).all(|(ty, n)| index.part(result, n) == Some(ty))
        })
    }

    fn arithmetic(&self, instruction: &Instruction) -> Option<bool> {
        use Class::{Bool, Float, Int};
        let (index, result) = (self.index, instruction.ty());
        let arg = |n| index.type_of(instruction.arg(n));
        let all_are = |shape| instruction.args().all(|value| self.shape(index.type_of(value)) == Some(shape));
        let same = |class| Some(all_are(self.of_class(result, class)?));
        let lanewise = |from, to| {
            let operand = self.of_class(arg(0), from)?;
            Some(all_are(operand) && operand.lanes == self.of_class(result, to)?.lanes)
        };
        let product = |(rows, inner, of), (inner_too, columns, of_too), whole| {
            inner == inner_too && of == of_too && whole == (rows, columns, of)
        };
        let transposed = |ty| self.matrix(ty).map(|(rows, columns, of)| (columns, rows, of));
        let name = instruction.class.opname;
        Some(match instruction.op() {
            Op::SNegate
            | Op::IAdd
            | Op::ISub
            | Op::IMul
            | Op::UDiv
            | Op::SDiv
            | Op::UMod
            | Op::SRem
            | Op::SMod => same(Int)?,
            Op::Not | Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor | Op::BitReverse => same(Int)?,
            Op::FNegate
            | Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::FRem
            | Op::FMod
            | Op::QuantizeToF16 => same(Float)?,
            Op::LogicalNot | Op::LogicalAnd | Op::LogicalOr | Op::LogicalEqual | Op::LogicalNotEqual => {
                same(Bool)?
            }
            Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                let shape = self.of_class(result, Int)?;
                self.shape(arg(0))? == shape
                    && self.of_class(arg(1), Int)?.lanes == shape.lanes
                    && shape.lanes > 0
            }
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
                let (shape, values) = (self.of_class(result, Int)?, instruction.operands.len() - 2);
                (0..values).all(|n| self.shape(arg(n)) == Some(shape))
                    && instruction.args().skip(values).all(|value| self.is_index(value))
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.of_class(arg(0), Int).is_some_and(all_are)
                    && matches!(index.ty(result), Type::Struct { members } if members[..] == [arg(0); 2])
            }
            Op::IEqual | Op::INotEqual | Op::ULessThan | Op::ULessThanEqual | Op::UGreaterThan => {
                lanewise(Int, Bool)?
            }
            Op::UGreaterThanEqual | Op::SLessThan | Op::SLessThanEqual => lanewise(Int, Bool)?,
            Op::SGreaterThan | Op::SGreaterThanEqual => lanewise(Int, Bool)?,
            Op::IsNan | Op::IsInf => lanewise(Float, Bool)?,
            _ if name.starts_with("FOrd") || name.starts_with("FUnord") => lanewise(Float, Bool)?,
            Op::ConvertFToS | Op::ConvertFToU => lanewise(Float, Int)?,
            Op::ConvertSToF | Op::ConvertUToF => lanewise(Int, Float)?,
            Op::SConvert | Op::UConvert | Op::BitCount => lanewise(Int, Int)?,
            Op::FConvert => lanewise(Float, Float)?,
            Op::Any | Op::All => self.of_class(arg(0), Bool)?.lanes > 1 && self.shape(result)? == BOOL,
            Op::Bitcast => {
                let bits = |ty| {
                    self.shape(ty).filter(|shape| shape.class != Bool).map(|shape| shape.bits * shape.lanes)
                };
                bits(arg(0))? == bits(result)?
            }
            Op::Dot => arg(0) == arg(1) && self.matrix(arg(0))?.2 == result && self.shape(arg(0)).is_some(),
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                let operand = self.of_class(arg(0), Int)?;
                self.shape(arg(1))? == operand
                    && (operand.lanes > 1 || operand.lanes == 1 && operand.bits == 32)
                    && self.is_index(instruction.id())
                    && (!name.ends_with("Sat") || arg(2) == result)
            }
            Op::VectorTimesScalar | Op::MatrixTimesScalar => {
                arg(0) == result
                    && arg(1) == self.matrix(result).map(|matrix| matrix.2).or(index.part(result, 0))?
            }
            Op::MatrixTimesVector | Op::MatrixTimesMatrix => {
                product(self.matrix(arg(0))?, self.matrix(arg(1))?, self.matrix(result)?)
            }
            Op::VectorTimesMatrix => product(transposed(arg(0))?, self.matrix(arg(1))?, transposed(result)?),
            Op::OuterProduct => product(self.matrix(arg(0))?, transposed(arg(1))?, self.matrix(result)?),
            Op::Transpose => transposed(arg(0))? == self.matrix(result)?,
            // Nothing else takes a pointer, so every access to memory is one that reflection knows.
            _ => instruction.args().all(|value| index.pointee(value).is_none()),
        })
    }

    fn extended(&self, instruction: &Instruction) -> Option<bool> {
        use Glsl::*;
        let (index, op, result) = (self.index, instruction.glsl()?, instruction.ty());
        let args: Vec<Word> = instruction.args().skip(1).map(|value| index.type_of(value)).collect();
        let grammar = rspirv::grammar::GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(op as u32)?;
        ensure(args.len() == grammar.operands.len())?;
        let first = self.shape(args[0]);
        let all_are = |args: &[Word], shape| args.iter().all(|&ty| self.shape(ty) == Some(shape));
        let float = |ty| self.of_class(ty, Class::Float);
        let word = |class, lanes| Some(Shape { class, bits: 32, lanes });
        let exponent = |ty| Some(self.of_class(ty, Class::Int)?.lanes == first?.lanes);
        Some(match op {
            SAbs | SSign | UMin | UMax | SMin | SMax | UClamp | SClamp | FindILsb | FindSMsb | FindUMsb => {
                all_are(&args, self.of_class(result, Class::Int)?)
            }
            Length | Distance => all_are(&args, first?) && float(result)? == Shape { lanes: 1, ..first? },
            Cross => all_are(&args, float(result)?) && first?.lanes == 3,
            Refract => all_are(&args[..2], float(result)?) && float(args[2])?.lanes == 1,
            Determinant | MatrixInverse => {
                let (rows, columns, of) = self.matrix(args[0])?;
                rows == columns && result == if op == Determinant { of } else { args[0] }
            }
            Modf => float(result)? == first? && index.pointee(instruction.arg(3))?.1 == result,
            Frexp => float(result)? == first? && exponent(index.pointee(instruction.arg(3))?.1)?,
            Ldexp => float(result)? == first? && exponent(args[1])?,
            ModfStruct | FrexpStruct => {
                let Type::Struct { members } = index.ty(result) else { return None };
                let &[fraction, other] = &members[..] else { return None };
                float(fraction)? == first?
                    && if op == ModfStruct { other == fraction } else { exponent(other)? }
            }
            PackSnorm4x8 | PackUnorm4x8 => {
                first == word(Class::Float, 4) && self.shape(result) == word(Class::Int, 1)
            }
            PackSnorm2x16 | PackUnorm2x16 | PackHalf2x16 => {
                first == word(Class::Float, 2) && self.shape(result) == word(Class::Int, 1)
            }
            UnpackSnorm4x8 | UnpackUnorm4x8 => {
                first == word(Class::Int, 1) && self.shape(result) == word(Class::Float, 4)
            }
            UnpackSnorm2x16 | UnpackUnorm2x16 | UnpackHalf2x16 => {
                first == word(Class::Int, 1) && self.shape(result) == word(Class::Float, 2)
            }
            PackDouble2x32 => first == word(Class::Int, 2) && float(result)?.bits == 64,
            UnpackDouble2x32 => float(args[0])?.bits == 64 && self.shape(result) == word(Class::Int, 2),
            IMix | InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset => false,
            _ => all_are(&args, float(result)?),
        })
    }
}
