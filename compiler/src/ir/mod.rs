//! The scalar, structured intermediate representation that every printer reads.
//!
//! A [`Kernel`] is one function, with calls inlined and vectors split. It describes one invocation.
//!
//! # Rules
//!
//! 1. A [`Value`] is a constant, a variable or a temporary. Any of them may be an operand.
//! 2. A temporary is defined by exactly one [`StmtKind::Let`], and is used only later in the same list
//!    of statements or in lists nested there. It never outlives its `if` arm, block or loop iteration,
//!    so a lane-batch interpreter may compute it for inactive lanes too.
//! 3. A variable is written by [`StmtKind::Set`], in active invocations only, and an operand that names
//!    it reads what it holds at that moment. Before its first `Set` it holds unspecified bits.
//! 4. No operation traps, and each has a result for all operands.
//! 5. Nothing follows a [`StmtKind::Break`] in its list.

mod build;
mod dump;
pub(crate) mod eval;
mod op;
pub(crate) mod pass;
mod verify;
mod walk;

pub(crate) use build::Builder;
pub(crate) use op::{Atomic, Binary, Builtin, Encoding, Lanes, Op, Subgroup, Unary};
pub(crate) use walk::{any, leaves, walk};

/// How a kernel's `f32` values are computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    /// IEEE single precision. A [`Type::Float`] has the same bits in a register as in memory.
    #[default]
    Float,
    /// Fixed point, with any format. Loads and stores still move raw bits: every conversion is an explicit
    /// [`Op::Recode`], and a float that is only moved travels as a [`Type::Word`].
    Fixed,
}

/// A lowered entry point.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kernel {
    /// Invocations in a workgroup, along each axis.
    pub workgroup_size: [u32; 3],
    /// The arithmetic it was lowered for.
    pub arithmetic: Arithmetic,
    /// Indexed by [`MemoryId`]. Every used binding is here, even if optimisation removed its accesses.
    pub memories: Vec<Memory>,
    /// Indexed by [`Value`].
    pub values: Vec<ValueInfo>,
    /// Every [`Label`] is below this.
    pub labels: u32,
    /// The statements. The invocation ends after the last.
    pub body: Vec<Stmt>,
}

/// A 32-bit scalar: an index into [`Kernel::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(pub u32);

/// An index into [`Kernel::memories`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemoryId(pub u32);

/// Names one block or loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Label(pub u32);

/// The type of a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// A truth value. As bits, true is all ones, so that the bitwise operations serve it too.
    Bool,
    /// 32 bits; signedness belongs to operations. Narrower integers and `f16` are zero-extended words.
    Word,
    /// A number in the kernel's [`Arithmetic`].
    Float,
}

/// What is known of a [`Value`].
#[derive(Clone, Debug)]
pub(crate) struct ValueInfo {
    /// Its type.
    pub ty: Type,
    /// Where it comes from.
    pub def: Def,
    /// Invocations of one workgroup that run in lockstep can share one register for it.
    ///
    /// Such a variable may be set under a divergent condition, but only where no inactive invocation
    /// will read it again. Its `Set` therefore needs no mask, but must be skipped if none is active.
    /// All operands of a uniform `Let` or `Set` are uniform. Loads from a uniform address count, so two
    /// batches that run at different times agree only if the kernel has no race. Constants always have
    /// this; without optimisation nothing else does.
    pub uniform: bool,
    /// What the source calls it.
    pub symbol: Option<Symbol>,
    /// In fixed point, how it holds a float of the source.
    pub encoding: Option<Encoding>,
}

/// The three kinds of [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Def {
    /// These bits. A float constant is given in IEEE form, in either arithmetic.
    Const(u32),
    /// Written by [`StmtKind::Set`].
    Variable,
    /// Defined by one [`StmtKind::Let`].
    Temporary,
}

/// A source name, for the debugger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// The path to this scalar, such as `sum`, `p.x` or `m[1].y`.
    pub name: String,
    /// The SPIR-V id of the variable or value.
    pub id: u32,
    /// Which of its scalars this is.
    pub part: u32,
}

/// A range of bytes that is reached by [`Address`].
#[derive(Clone, Debug)]
pub(crate) struct Memory {
    /// The source variable's name.
    pub name: String,
    /// Its SPIR-V id.
    pub id: u32,
    /// How it holds floats.
    pub encoding: Encoding,
    /// Who shares it.
    pub space: Space,
    /// Its size in bytes; if it ends in a run-time array, the offset of that array.
    pub size: u32,
    /// The stride of the run-time array, which has at least one element; 0 if there is none.
    pub stride: u32,
}

/// Where a [`Memory`] lives. Outside bindings, every access is to four bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// A storage binding.
    Storage {
        /// Its position in the interface.
        slot: u32,
        /// Whether the kernel has a store or an atomic on it.
        written: bool,
    },
    /// A uniform binding or the immediate block. Never written.
    Uniform {
        /// Its position in the interface.
        slot: u32,
    },
    /// Shared by a workgroup.
    Workgroup {
        /// Whether the consumer must zero it before the workgroup starts.
        zeroed: bool,
    },
    /// One copy for each invocation: a local that is large or indexed dynamically. Starts unspecified.
    Private,
    /// A table of these words. Never written.
    Constant(Vec<u32>),
}

/// The place `offset + Σ min(index, length - 1) × stride`, in bytes from the start of a memory.
///
/// It is aligned to the access's width, and inside the memory for all values of the indices that an
/// active invocation can have. An optimised kernel has at most one term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// The memory.
    pub memory: MemoryId,
    /// The constant part.
    pub offset: u32,
    /// One for each dynamic index, outermost first.
    pub terms: Vec<Term>,
    /// Bytes accessed: 4, or in a binding also 1 or 2, little-endian and zero-extended to a word.
    pub width: u8,
}

/// One dynamic index of an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    /// A word, taken as unsigned: a negative index is clamped to the last element.
    pub index: Value,
    /// Bytes from one element to the next.
    pub stride: u32,
    /// The number of elements, at least 1 and uniform; `None` if the index is proved to be in range.
    pub length: Option<Value>,
}

/// Where a statement came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    /// The source line, from 1; 0 if unknown.
    pub line: u32,
    /// The SPIR-V instruction's position among those inside functions, from 1; 0 if there is none.
    pub instruction: u32,
}

/// A statement and its place in the source.
#[derive(Clone, Debug)]
pub(crate) struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// Where it came from.
    pub origin: Origin,
}

/// What a statement does.
#[derive(Clone, Debug)]
pub(crate) enum StmtKind {
    /// Defines a temporary.
    Let(Value, Op),
    /// Writes the second value to the first, a variable of the same type.
    Set(Value, Value),
    /// Writes the low `width` bytes of a word, or the raw bits of a float.
    Store(Address, Value),
    /// Runs the first list if the condition is true, else the second. Either may be empty.
    If(Value, Vec<Stmt>, Vec<Stmt>),
    /// Runs the list once. `continue`, `return` and `switch` are breaks out of blocks.
    Block(Label, Vec<Stmt>),
    /// Runs the list again and again, until a break.
    Loop(Label, Vec<Stmt>),
    /// Goes on after the enclosing block or loop with this label, however many lie between.
    Break(Label),
    /// Waits for all invocations of the workgroup, and makes their earlier writes visible to each other.
    Barrier(Ordered),
    /// Waits for the active invocations of the subgroup, and makes their earlier writes visible to each other.
    SubgroupBarrier,
    /// Orders this invocation's accesses, as others see them, without waiting.
    Fence(Ordered),
}

/// The memory that the source asks a barrier or fence to order. Ordering more is always right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ordered {
    /// Workgroup memory.
    pub workgroup: bool,
    /// Storage bindings.
    pub storage: bool,
}

impl Kernel {
    /// The bits of `value`, if it is a constant.
    pub(crate) fn constant(&self, value: Value) -> Option<u32> {
        match self[value].def {
            Def::Const(bits) => Some(bits),
            _ => None,
        }
    }
}

impl std::ops::Index<Value> for Kernel {
    type Output = ValueInfo;

    fn index(&self, value: Value) -> &ValueInfo {
        &self.values[value.0 as usize]
    }
}

impl std::ops::Index<MemoryId> for Kernel {
    type Output = Memory;

    fn index(&self, memory: MemoryId) -> &Memory {
        &self.memories[memory.0 as usize]
    }
}
