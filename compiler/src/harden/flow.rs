//! The order and dominance of a function's blocks, and mending a function that has gained branches.

use std::mem::take;

use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::editor::Editor;
use crate::spirv::{Constant, InstructionExt};

/// A function's blocks, each known by its position in the function.
pub(super) struct Flow {
    positions: FxHashMap<Word, usize>,
    /// Each block's place in an order where only back edges lead backwards; `usize::MAX` outside all constructs.
    pub ranks: Vec<usize>,
    /// The blocks that branch to each block.
    pub sources: Vec<Vec<usize>>,
    /// Each block's immediate dominator; `None` if no path reaches it.
    dominators: Vec<Option<usize>>,
}

impl Flow {
    pub(super) fn new(function: &Function) -> Self {
        let blocks = &function.blocks;
        let positions: FxHashMap<Word, usize> = blocks.iter().filter_map(Block::label_id).zip(0..).collect();
        let named = |code: &[Instruction]| -> Vec<usize> {
            code.iter().flat_map(InstructionExt::args).filter_map(|id| positions.get(&id).copied()).collect()
        };
        let mut sources = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            for to in named(&block.instructions[block.instructions.len() - 1..]) {
                if sources[to].last() != Some(&from) {
                    sources[to].push(from);
                }
            }
        }
        // A merge block is searched first and so ranks last, even if nothing branches to it.
        let onward = |at: usize| named(&blocks[at].instructions[end_of_code(&blocks[at])..]).into_iter();
        let (mut seen, mut path, mut order) = (vec![false; blocks.len()], vec![(0, onward(0))], Vec::new());
        while let Some((at, rest)) = path.last_mut() {
            if let Some(next) = rest.find(|&next| !std::mem::replace(&mut seen[next], true)) {
                path.push((next, onward(next)));
            } else {
                order.push(*at);
                path.pop();
            }
        }
        let (ranks, dominators) = (vec![usize::MAX; blocks.len()], vec![None; blocks.len()]);
        let mut flow = Self { positions, ranks, sources, dominators };
        for (rank, at) in order.into_iter().rev().enumerate() {
            let reached = flow.sources[at].iter().copied().filter(|&from| flow.dominators[from].is_some());
            flow.dominators[at] =
                if at == 0 { Some(0) } else { reached.reduce(|a, b| flow.common_dominator(a, b)) };
            flow.ranks[at] = rank;
        }
        flow
    }

    pub(super) fn position(&self, label: Word) -> usize {
        self.positions[&label]
    }

    /// Both blocks can be reached.
    fn common_dominator(&self, mut a: usize, mut b: usize) -> usize {
        while a != b && a != 0 && b != 0 {
            let later = if self.ranks[a] > self.ranks[b] { &mut a } else { &mut b };
            *later = self.dominators[*later].unwrap_or(0);
        }
        if a == b { a } else { 0 }
    }

    /// Whether every path to `block` passes through `earlier`.
    fn dominates(&self, earlier: usize, block: usize) -> bool {
        self.dominators[block].is_none()
            || self.dominators[earlier].is_some() && self.common_dominator(earlier, block) == earlier
    }
}

/// Where a block's merge instruction stands, or else its terminator.
pub(super) fn end_of_code(block: &Block) -> usize {
    let merge = block.instructions.iter().position(|i| matches!(i.op(), Op::LoopMerge | Op::SelectionMerge));
    merge.unwrap_or(block.instructions.len() - 1)
}

/// Passes through a variable each value whose definition no longer dominates a use of it.
pub(super) fn restore_dominance(editor: &mut Editor, function: &mut Function) {
    let code =
        function.blocks.iter().enumerate().flat_map(|(at, b)| b.instructions.iter().map(move |i| (at, i)));
    let definitions = code.filter_map(|(at, i)| Some((i.result_id?, (at, i.clone())))).collect();
    let [starts, ends] = [(); 2].map(|()| vec![Vec::new(); function.blocks.len()]);
    let mut spiller = Spiller {
        editor,
        flow: Flow::new(function),
        definitions,
        variables: FxHashMap::default(),
        starts,
        ends,
    };
    for (at, block) in function.blocks.iter_mut().enumerate() {
        for user in &mut block.instructions {
            for n in 0..user.operands.len() {
                // A phi reads each value at the end of the block that it comes from.
                let site = if user.op() == Op::Phi { spiller.flow.position(user.arg(n | 1)) } else { at };
                if let Operand::IdRef(value) = &mut user.operands[n] {
                    *value = spiller.available(*value, site);
                }
            }
        }
    }
    for ((block, start), end) in function.blocks.iter_mut().zip(spiller.starts).zip(spiller.ends) {
        let last = end_of_code(block);
        block.instructions.splice(last..last, end);
        let first = block.instructions.iter().rposition(|i| i.op() == Op::Phi).map_or(0, |phi| phi + 1);
        block.instructions.splice(first..first, start);
    }
}

struct Spiller<'a> {
    editor: &'a mut Editor,
    flow: Flow,
    definitions: FxHashMap<Word, (usize, Instruction)>,
    /// The variable that carries each spilled value.
    variables: FxHashMap<Word, Word>,
    /// Code to add at the start, and at the end, of each block.
    starts: Vec<Vec<Instruction>>,
    ends: Vec<Vec<Instruction>>,
}

impl Spiller<'_> {
    /// `value`, or its equal that is defined at the start of `block`.
    fn available(&mut self, value: Word, block: usize) -> Word {
        let far = self.definitions.get(&value).filter(|(home, _)| !self.flow.dominates(*home, block));
        let Some((home, mut definition)) = far.cloned() else { return value };
        let ty = definition.ty();
        let equal = if self.editor.index.pointee(value).is_some() {
            // No variable can hold a pointer, so it is formed again.
            for operand in definition.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
                *operand = self.available(*operand, block);
            }
            self.editor.emit_with(definition.op(), ty, definition.operands)
        } else {
            let variable = *self.variables.entry(value).or_insert_with(|| {
                let pointer = self.editor.pointer_type(StorageClass::Function, ty);
                let zero = Operand::IdRef(self.editor.constant(ty, Constant::Null));
                let variable =
                    self.editor.emit_with(Op::Variable, pointer, vec![StorageClass::Function.into(), zero]);
                self.starts[0].append(&mut self.editor.code);
                self.editor.statement(Op::Store, &[variable, value]);
                self.ends[home].append(&mut self.editor.code);
                variable
            });
            self.editor.emit(Op::Load, ty, &[variable])
        };
        self.starts[block].extend(take(&mut self.editor.code));
        equal
    }
}
