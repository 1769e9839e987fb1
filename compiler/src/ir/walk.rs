//! Visiting statements and their operands.

use super::{Address, Atomic, Kernel, Op, Stmt, StmtKind, Subgroup, Value};

/// Calls `visit` on every statement in order, on an `if`, block or loop before its contents.
pub(crate) fn walk<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in body {
        visit(stmt);
        for list in stmt.kind.lists() {
            walk(list, visit);
        }
    }
}

/// Whether `test` holds for any statement, at any depth.
pub(crate) fn any(list: &[Stmt], test: &impl Fn(&StmtKind) -> bool) -> bool {
    list.iter().any(|stmt| test(&stmt.kind) || stmt.kind.lists().any(|inner| any(inner, test)))
}

/// Whether control certainly does not run off the end of a simplified list.
pub(crate) fn leaves(list: &[Stmt]) -> bool {
    match list.last().map(|stmt| &stmt.kind) {
        Some(StmtKind::Break(_)) => true,
        Some(StmtKind::If(_, then, otherwise)) => leaves(then) && leaves(otherwise),
        _ => false,
    }
}

impl Kernel {
    /// Whether it needs its invocations to be in subgroups.
    pub(crate) fn has_subgroups(&self) -> bool {
        any(&self.body, &|kind| {
            use super::Builtin::{SubgroupCount, SubgroupId, SubgroupLane, SubgroupSize};
            matches!(
                kind,
                StmtKind::SubgroupBarrier
                    | StmtKind::Let(
                        _,
                        Op::Subgroup(_)
                            | Op::Builtin(SubgroupSize | SubgroupLane | SubgroupId | SubgroupCount)
                    )
            )
        })
    }

    /// How often each value is read.
    pub(crate) fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.values.len()];
        walk(&self.body, &mut |stmt| stmt.kind.operands(&mut |value| uses[value.index()] += 1));
        uses
    }
}

/// Expands to the operand visitors for shared or for mutable access, so that the two cannot drift apart.
macro_rules! visitors {
    ($operands:ident, $address:ident, $lists:ident, $item:ty, [$($deref:tt)?] $(, $mut:tt)?) => {
        impl Address {
            /// Visits each index and length.
            pub(crate) fn $operands(&$($mut)? self, visit: &mut impl FnMut($item)) {
                for term in &$($mut)? self.terms {
                    visit($($deref)? &$($mut)? term.index);
                    if let Some(length) = &$($mut)? term.length {
                        visit($($deref)? length);
                    }
                }
            }
        }

        impl Op {
            /// Visits each value that the operation reads.
            pub(crate) fn $operands(&$($mut)? self, visit: &mut impl FnMut($item)) {
                let mut each = |value: &$($mut)? Value| visit($($deref)? value);
                match self {
                    Op::Copy(a) | Op::Unary(_, a) | Op::Recode(_, _, a) => each(a),
                    Op::Binary(_, a, b) => [a, b].into_iter().for_each(each),
                    Op::Select(a, b, c) | Op::MulAdd(a, b, c) => [a, b, c].into_iter().for_each(each),
                    Op::Subgroup(Subgroup::Ballot(_, a) | Subgroup::Combine(_, _, a)) => each(a),
                    Op::Subgroup(Subgroup::Shuffle(a, b)) => [a, b].into_iter().for_each(each),
                    Op::Builtin(_) | Op::Size(_) => {}
                    Op::Load(address) => address.$operands(visit),
                    Op::Atomic(atomic, address) => {
                        match atomic {
                            Atomic::Load => {}
                            Atomic::Exchange(a) | Atomic::Update(_, a) => each(a),
                            Atomic::CompareExchange(a, b) => [a, b].into_iter().for_each(each),
                        }
                        address.$operands(visit);
                    }
                }
            }
        }

        impl StmtKind {
            /// Visits each value that the statement itself reads, leaving out nested statements.
            pub(crate) fn $operands(&$($mut)? self, visit: &mut impl FnMut($item)) {
                match self {
                    Self::Let(_, op) => op.$operands(visit),
                    Self::Set(_, value) | Self::If(value, ..) => visit($($deref)? value),
                    Self::Store(address, value) => {
                        address.$operands(visit);
                        visit($($deref)? value);
                    }
                    Self::Block(..) | Self::Loop(..) | Self::Break(_) => {}
                    Self::Barrier(_) | Self::SubgroupBarrier | Self::Fence(_) => {}
                }
            }

            /// The address that a load, store or atomic reaches.
            pub(crate) fn $address(&$($mut)? self) -> Option<&$($mut)? Address> {
                match self {
                    Self::Let(_, Op::Load(address) | Op::Atomic(_, address)) | Self::Store(address, _) => {
                        Some(address)
                    }
                    _ => None,
                }
            }

            /// The lists of statements directly inside this one.
            pub(crate) fn $lists(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Vec<Stmt>> {
                let lists = match self {
                    Self::If(_, then, otherwise) => [Some(then), Some(otherwise)],
                    Self::Block(_, body) | Self::Loop(_, body) => [Some(body), None],
                    _ => [None, None],
                };
                lists.into_iter().flatten()
            }
        }
    };
}

visitors!(operands, address, lists, Value, [*]);
visitors!(operands_mut, address_mut, lists_mut, &mut Value, [], mut);
