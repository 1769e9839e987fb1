//! Rewrites a kernel's SPIR-V to use a [`Witness`](kernlet_core::backend::Witness), in a package of any release.
//!
//! Each load of a built-in value that depends on the grid gains the witness's offset. A new entry point calls the old
//! one, waits for the whole workgroup, and counts it.

use std::mem::take;

use crate::spirv::{BOUND, HEADER_WORDS, Words, class, decoration, instructions, op};

// Built-in values.
const NUM_WORKGROUPS: u32 = 24;
const WORKGROUP_ID: u32 = 26;
const GLOBAL_INVOCATION_ID: u32 = 28;
const LOCAL_INVOCATION_INDEX: u32 = 29;
// Scopes.
const DEVICE: usize = 1;
const WORKGROUP: usize = 2;

/// The witness's members: where each starts, and the built-in value that it is added to. The other is the count.
const MEMBERS: [(u32, Option<u32>); 4] =
    [(0, Some(WORKGROUP_ID)), (12, None), (16, Some(GLOBAL_INVOCATION_ID)), (32, Some(NUM_WORKGROUPS))];
const COUNT: usize = 1;

/// A pointer to a built-in vector, or to one of its components.
#[derive(Clone, Copy)]
struct Pointer {
    id: u32,
    member: usize,
    component: Option<u32>,
}

/// The module with a witness at `binding`. Gives `None` for one that copies a built-in value without loading it.
pub(crate) fn watch(module: &[u32], binding: u32) -> Option<Vec<u32>> {
    let find = |wanted: u32, rest: &[u32]| {
        let is_it = |&(op, operands): &(u32, &[u32])| op == wanted && operands.get(1..) == Some(rest);
        instructions(module).find(is_it).map(|(_, operands)| operands[0])
    };
    let built_in = |which| find(op::DECORATE, &[decoration::BUILT_IN, which]);
    let mut w = Words { words: Vec::new(), last_id: *module.get(BOUND)? };

    // A module may declare each of these types only once.
    let mut shared = |op, operands: &[u32]| find(op, operands).unwrap_or_else(|| w.make(op, None, operands));
    let (void, flag, word) =
        (shared(op::TYPE_VOID, &[]), shared(op::TYPE_BOOL, &[]), shared(op::TYPE_INT, &[32, 0]));
    let (vector, signature) = (shared(op::TYPE_VECTOR, &[word, 3]), shared(op::TYPE_FUNCTION, &[void]));
    let number = [0, 1, 2, 3].map(|n| w.make(op::CONSTANT, Some(word), &[n]));
    let block = w.make(op::TYPE_STRUCT, None, &MEMBERS.map(|(_, of)| of.map_or(word, |_| vector)));
    let [to_block, to_vector, to_word] =
        [block, vector, word].map(|pointee| w.make(op::TYPE_POINTER, None, &[class::UNIFORM, pointee]));
    let witness = w.make(op::VARIABLE, Some(to_block), &[class::UNIFORM]);
    let new_index = built_in(LOCAL_INVOCATION_INDEX).is_none().then(|| {
        let to_input = w.make(op::TYPE_POINTER, None, &[class::INPUT, word]);
        w.make(op::VARIABLE, Some(to_input), &[class::INPUT])
    });
    let mut declarations = take(&mut w.words);

    w.put(op::DECORATE, &[block, decoration::BUFFER_BLOCK]);
    for (member, (offset, _)) in (0..).zip(MEMBERS) {
        w.put(op::MEMBER_DECORATE, &[block, member, decoration::OFFSET, offset]);
    }
    w.put(op::DECORATE, &[witness, decoration::DESCRIPTOR_SET, 0]);
    w.put(op::DECORATE, &[witness, decoration::BINDING, binding]);
    new_index.inspect(|&index| w.put(op::DECORATE, &[index, decoration::BUILT_IN, LOCAL_INVOCATION_INDEX]));
    let mut decorations = take(&mut w.words);

    let index = new_index.or(built_in(LOCAL_INVOCATION_INDEX))?;
    let (main, mut old_main, mut index_type) = (w.id(), None, word);
    let mut pointers = Vec::new();
    for (op, operands) in instructions(module) {
        let known = |id: u32| pointers.iter().copied().find(|pointer: &Pointer| pointer.id == id);
        match (op, operands) {
            (op::TYPE_VOID..=op::TYPE_FUNCTION, _) => w.words.append(&mut decorations),
            (op::FUNCTION, _) => w.words.append(&mut declarations),
            (op::ENTRY_POINT, &[model, entry, ref rest @ ..]) => {
                old_main = Some(entry);
                w.put(op, &[&[model, main], rest, new_index.as_slice()].concat());
                continue;
            }
            (op::EXECUTION_MODE, [_, rest @ ..]) => {
                w.put(op, &[&[main], rest].concat());
                continue;
            }
            (op::DECORATE, &[id, decoration::BUILT_IN, which]) => {
                let member = MEMBERS.iter().position(|&(_, of)| of == Some(which));
                pointers.extend(member.map(|member| Pointer { id, member, component: None }));
            }
            (op::VARIABLE, &[pointer, id, ..]) if id == index => {
                let is_it =
                    |&(op, own): &(u32, &[u32])| op == op::TYPE_POINTER && own.first() == Some(&pointer);
                index_type = *instructions(module).find(is_it)?.1.last()?;
            }
            (
                op::ACCESS_CHAIN | op::IN_BOUNDS_ACCESS_CHAIN | op::COPY_OBJECT,
                &[_, id, base, ref rest @ ..],
            ) => {
                let inner = |base: Pointer| Pointer {
                    id,
                    component: rest.first().copied().or(base.component),
                    ..base
                };
                pointers.extend(known(base).map(inner));
            }
            (op::COPY_MEMORY, &[_, source, ..]) if known(source).is_some() => return None,
            (op::LOAD, &[kind, id, source, ..]) => {
                if let Some(Pointer { member, component, .. }) = known(source) {
                    let own = w.make(op::LOAD, Some(kind), &operands[2..]);
                    let place = w.make(op::ACCESS_CHAIN, Some(to_vector), &[witness, number[member]]);
                    let all = w.make(op::LOAD, Some(vector), &[place]);
                    let offset =
                        component.map_or(all, |n| w.make(op::VECTOR_EXTRACT_DYNAMIC, Some(word), &[all, n]));
                    w.put(op::I_ADD, &[kind, id, own, offset]);
                    continue;
                }
            }
            _ => {}
        }
        w.put(op, operands);
    }

    let (count, end) = (w.id(), w.id());
    w.put(op::FUNCTION, &[void, main, 0, signature]);
    w.make(op::LABEL, None, &[]);
    w.make(op::FUNCTION_CALL, Some(void), &[old_main?]);
    w.put(op::CONTROL_BARRIER, &[number[WORKGROUP], number[WORKGROUP], number[0]]);
    let own = w.make(op::LOAD, Some(index_type), &[index]);
    let is_first = w.make(op::I_EQUAL, Some(flag), &[own, number[0]]);
    w.put(op::SELECTION_MERGE, &[end, 0]);
    w.put(op::BRANCH_CONDITIONAL, &[is_first, count, end]);
    w.put(op::LABEL, &[count]);
    let place = w.make(op::ACCESS_CHAIN, Some(to_word), &[witness, number[COUNT]]);
    w.make(op::ATOMIC_I_INCREMENT, Some(word), &[place, number[DEVICE], number[0]]);
    w.put(op::BRANCH, &[end]);
    w.put(op::LABEL, &[end]);
    w.put(op::RETURN, &[]);
    w.put(op::FUNCTION_END, &[]);

    let mut watched = [module.get(..HEADER_WORDS)?, &w.words].concat();
    watched[BOUND] = w.last_id + 1;
    Some(watched)
}
