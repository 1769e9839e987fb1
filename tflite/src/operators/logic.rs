//! Comparisons, choices, and operators on truth values and bits.

use super::elementwise::*;
use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    (Code::EQUAL, |op| compare(op, |a, b| a.eq(b))),
    (Code::NOT_EQUAL, |op| compare(op, |a, b| a.ne(b))),
    (Code::LESS, |op| order(op, |a, b| a.lt(b))),
    (Code::LESS_EQUAL, |op| order(op, |a, b| a.le(b))),
    (Code::GREATER, |op| order(op, |a, b| a.gt(b))),
    (Code::GREATER_EQUAL, |op| order(op, |a, b| a.ge(b))),
    (Code::LOGICAL_AND, |op| plain(op, &[Element::Bool], |a, b| a & b)),
    (Code::LOGICAL_OR, |op| plain(op, &[Element::Bool], |a, b| a | b)),
    (Code::LOGICAL_NOT, |op| {
        let x = operand(op, &[Element::Bool])?;
        op.give_map(x.shape(), |at| !x.at(at))
    }),
    (Code::BITWISE_XOR, |op| plain(op, WORDS, |a, b| a ^ b)),
    (Code::RIGHT_SHIFT, |op| {
        let most = 8 * op.output_element(0)?.size() - 1;
        plain(op, WORDS, |a, b| a >> b.clamp(0, most))
    }),
    (Code::SELECT, |op| {
        // A list of conditions picks whole rows.
        let (condition, rank) = (op.input_of(0, &[Element::Bool])?, op.input(1)?.shape().len());
        let mut shape = condition.shape().to_vec();
        shape.resize(rank.max(shape.len()), 1);
        select(op, condition.reshape(&shape)?)
    }),
    (Code::SELECT_V2, |op| op.input_of(0, &[Element::Bool]).and_then(|condition| select(op, condition))),
];

/// The integers of at most 32 bits.
const WORDS: &[Element] = &[Element::I8, Element::U8, Element::I16, Element::I32, Element::U32];

/// LiteRT orders `INT16` by its levels.
fn order(op: &mut Op<'_, '_>, holds: fn(Expr, Expr) -> Expr) -> Result<()> {
    let pair = [op.input(0)?, matching(op, 1)?];
    if pair[0].element() == Element::I16 { give_pairs(op, pair, holds) } else { compare(op, holds) }
}

fn compare(op: &mut Op<'_, '_>, holds: fn(Expr, Expr) -> Expr) -> Result<()> {
    let pair = [op.input(0)?, matching(op, 1)?];
    if !is_quantised(pair[0]) {
        return give_pairs(op, pair, holds);
    }
    // The references compare what the levels stand for, to the nearest 1/256.
    let [left, right] = pair.map(|x| widened(x, 8, x.quantisation().scale.into()));
    let (left, right) = (left?, right?);
    give_pairs(op, pair, |a, b| holds(left(a), right(b)))
}

fn select(op: &mut Op<'_, '_>, condition: Value) -> Result<()> {
    let (yes, no, element) = (op.input(1)?, op.input(2)?, op.output_element(0)?);
    ensure!(
        yes.element() == element && no.element() == element,
        "its choices must have the type of its output"
    );
    let shape = broadcast(condition.shape(), &broadcast(yes.shape(), no.shape())?)?;
    op.give_map(&shape, |at| condition.at(at).select(yes.at(at), no.at(at)))
}
