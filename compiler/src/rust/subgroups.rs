//! Rewrites ballots and shuffles as exchanges through workgroup memory, between subgroup barriers.
//!
//! Native code then splits its passes there as it does at any barrier. Each exchange has a memory of its own, so the
//! next one cannot overwrite what a later invocation has yet to read.

use crate::ir::Binary::{Add, And, Or, Shl, Sub, UShr};
use crate::ir::{
    Address, Atomic, Builder, Builtin, Encoding, Kernel, Memory, MemoryId, Op, Space, StmtKind, Subgroup,
    Term, Type, Value,
};

/// The lanes in the largest subgroup.
const MOST: u32 = 128;

pub(super) fn exchange_in_memory(kernel: &mut Kernel) {
    // The four words of a ballot follow one another, and share an exchange.
    let mut last_ballot: Option<(Value, u8, Address)> = None;
    Builder::rewrite(kernel, |b, kind| {
        let earlier = last_ballot.take();
        let StmtKind::Let(result, Op::Subgroup(operation)) = kind else { return b.push(kind) };
        let address = match operation {
            Subgroup::Ballot(word, vote) => {
                let votes =
                    earlier.filter(|&(same, before, _)| same == vote && before < word && follows_load(b));
                let votes = votes.map_or_else(|| collect_votes(b, vote), |(.., votes)| votes);
                last_ballot = Some((vote, word, votes.clone()));
                Address { offset: 4 * u32::from(word), ..votes }
            }
            Subgroup::Shuffle(value, source) => {
                let (memory, [index, first, last]) = (memory(b), place(b));
                b.push(StmtKind::Store(element(memory, index), value));
                b.push(StmtKind::SubgroupBarrier);
                let lane = b.binary(And, source, last);
                element(memory, b.binary(Add, first, lane))
            }
            Subgroup::Combine(..) => unreachable!("only a driver has {operation:?}"),
        };
        b.push(StmtKind::Let(result, Op::Load(address)));
    });
}

/// Whether the last statement that was rewritten is in this list, and so had the same lanes active.
fn follows_load(b: &Builder) -> bool {
    b.list.last().is_some_and(|stmt| matches!(stmt.kind, StmtKind::Let(..)))
}

/// Gives the place of the subgroup's four words.
fn collect_votes(b: &mut Builder, vote: Value) -> Address {
    let (memory, [index, first, last], [zero, one]) = (memory(b), place(b), [0, 1].map(|bits| b.word(bits)));
    let votes = element(memory, first);
    (0..4).for_each(|word| b.push(StmtKind::Store(Address { offset: 4 * word, ..votes.clone() }, zero)));
    b.push(StmtKind::SubgroupBarrier);
    let (lane, bit) = (b.binary(And, index, last), b.select(vote, one, zero));
    let (word, bit) = (b.with_word(UShr, lane, 5), b.binary(Shl, bit, lane));
    let own = element(memory, b.binary(Add, first, word));
    b.op(Type::Word, Op::Atomic(Atomic::Update(Or, bit), own));
    b.push(StmtKind::SubgroupBarrier);
    votes
}

/// A word for each lane of each subgroup, whatever their size.
fn memory(b: &mut Builder) -> MemoryId {
    let size = 4 * b.kernel.workgroup_size.iter().product::<u32>().next_multiple_of(MOST);
    let space = Space::Workgroup { zeroed: false };
    b.kernel.memories.push(Memory {
        name: "exchange".into(),
        id: 0,
        encoding: Encoding::IEEE,
        space,
        size,
        stride: 0,
    });
    MemoryId(b.kernel.memories.len() as u32 - 1)
}

/// The invocation's local index, that of its subgroup's first lane, and a subgroup's last lane.
fn place(b: &mut Builder) -> [Value; 3] {
    let [index, size] =
        [Builtin::LocalIndex, Builtin::SubgroupSize].map(|builtin| b.op(Type::Word, Op::Builtin(builtin)));
    let (last, zero) = (b.with_word(Sub, size, 1), b.word(0));
    let whole = b.binary(Sub, zero, size);
    [index, b.binary(And, index, whole), last]
}

fn element(memory: MemoryId, index: Value) -> Address {
    Address { memory, offset: 0, terms: vec![Term { index, stride: 4, length: None }], width: 4 }
}
