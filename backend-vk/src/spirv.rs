//! Reads and writes SPIR-V's words, so that this crate needs no compiler.

pub(crate) const HEADER_WORDS: usize = 5;
/// Where the header says which ids are free.
pub(crate) const BOUND: usize = 3;

/// The opcodes that this crate meets.
pub(crate) mod op {
    pub(crate) const MEMORY_MODEL: u32 = 14;
    pub(crate) const ENTRY_POINT: u32 = 15;
    pub(crate) const EXECUTION_MODE: u32 = 16;
    pub(crate) const CAPABILITY: u32 = 17;
    pub(crate) const TYPE_VOID: u32 = 19;
    pub(crate) const TYPE_BOOL: u32 = 20;
    pub(crate) const TYPE_INT: u32 = 21;
    pub(crate) const TYPE_VECTOR: u32 = 23;
    pub(crate) const TYPE_RUNTIME_ARRAY: u32 = 29;
    pub(crate) const TYPE_STRUCT: u32 = 30;
    pub(crate) const TYPE_POINTER: u32 = 32;
    pub(crate) const TYPE_FUNCTION: u32 = 33;
    pub(crate) const CONSTANT: u32 = 43;
    pub(crate) const FUNCTION: u32 = 54;
    pub(crate) const FUNCTION_END: u32 = 56;
    pub(crate) const FUNCTION_CALL: u32 = 57;
    pub(crate) const VARIABLE: u32 = 59;
    pub(crate) const LOAD: u32 = 61;
    pub(crate) const STORE: u32 = 62;
    pub(crate) const COPY_MEMORY: u32 = 63;
    pub(crate) const ACCESS_CHAIN: u32 = 65;
    pub(crate) const IN_BOUNDS_ACCESS_CHAIN: u32 = 66;
    pub(crate) const DECORATE: u32 = 71;
    pub(crate) const MEMBER_DECORATE: u32 = 72;
    pub(crate) const VECTOR_EXTRACT_DYNAMIC: u32 = 77;
    pub(crate) const COPY_OBJECT: u32 = 83;
    pub(crate) const I_ADD: u32 = 128;
    pub(crate) const LOGICAL_OR: u32 = 166;
    pub(crate) const SELECT: u32 = 169;
    pub(crate) const I_EQUAL: u32 = 170;
    pub(crate) const U_GREATER_THAN: u32 = 172;
    pub(crate) const CONTROL_BARRIER: u32 = 224;
    pub(crate) const ATOMIC_I_INCREMENT: u32 = 232;
    pub(crate) const SELECTION_MERGE: u32 = 247;
    pub(crate) const LABEL: u32 = 248;
    pub(crate) const BRANCH: u32 = 249;
    pub(crate) const BRANCH_CONDITIONAL: u32 = 250;
    pub(crate) const RETURN: u32 = 253;
}

pub(crate) mod decoration {
    pub(crate) const BLOCK: u32 = 2;
    pub(crate) const BUFFER_BLOCK: u32 = 3;
    pub(crate) const ARRAY_STRIDE: u32 = 6;
    pub(crate) const BUILT_IN: u32 = 11;
    pub(crate) const ALIASED: u32 = 20;
    pub(crate) const NON_WRITABLE: u32 = 24;
    pub(crate) const NON_READABLE: u32 = 25;
    pub(crate) const BINDING: u32 = 33;
    pub(crate) const DESCRIPTOR_SET: u32 = 34;
    pub(crate) const OFFSET: u32 = 35;
}

/// Storage classes.
pub(crate) mod class {
    pub(crate) const INPUT: u32 = 1;
    pub(crate) const UNIFORM: u32 = 2;
    pub(crate) const PUSH_CONSTANT: u32 = 9;
}

/// The opcode and the operands of each instruction of a module.
pub(crate) fn instructions(module: &[u32]) -> impl Iterator<Item = (u32, &[u32])> + Clone {
    let mut rest = module.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (head, operands) = rest.split_off(..(*rest.first()? as usize >> 16).max(1))?.split_first()?;
        Some((head & 0xffff, operands))
    })
}

/// Assembles instructions. Ids count on from `last_id`.
#[derive(Default)]
pub(crate) struct Words {
    pub(crate) words: Vec<u32>,
    pub(crate) last_id: u32,
}

impl Words {
    pub(crate) fn put(&mut self, op: u32, operands: &[u32]) {
        self.words.push((operands.len() as u32 + 1) << 16 | op);
        self.words.extend(operands);
    }

    pub(crate) fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// An instruction with a new result id, which comes after its type if it has one.
    pub(crate) fn make(&mut self, op: u32, kind: Option<u32>, operands: &[u32]) -> u32 {
        let id = self.id();
        self.put(op, &[kind.as_slice(), &[id], operands].concat());
        id
    }
}
