//! The part of value numbering that drops proved bounds and flattens addresses.

use std::mem::take;

use super::number::Numbering;
use crate::ir::{Address, Binary, Op, Term, Type, Value};

impl Numbering<'_> {
    /// Leaves at most one term, with as little as possible left to compute for it.
    pub(super) fn simplify_address(&mut self, address: &mut Address) {
        let memory = &self.b.kernel[address.memory];
        // A constant offset stays within the bytes that every binding is sure to have.
        let last = memory.size.saturating_add(memory.stride).saturating_sub(address.width.into());
        let mut terms = take(&mut address.terms);
        terms.retain_mut(|term| self.simplify_term(term, &mut address.offset, last));
        if terms.len() > 1 {
            let stride = terms.iter().fold(0, |divisor, term| common_divisor(divisor, term.stride));
            let mut index = self.b.word(0);
            for term in terms {
                let clamped = term.length.map_or(term.index, |length| self.clamp(term.index, length));
                let scaled = self.with_word(Binary::Mul, clamped, term.stride / stride);
                index = self.op(Type::Word, Op::Binary(Binary::Add, index, scaled));
            }
            terms = vec![Term { index, stride, length: None }];
        }
        address.terms = terms;
    }

    fn clamp(&mut self, index: Value, length: Value) -> Value {
        let last = self.with_word(Binary::Sub, length, 1);
        self.op(Type::Word, Op::Binary(Binary::UMin, index, last))
    }

    /// Moves what is constant in a term into `offset`, up to `last`. Returns whether a term is left.
    fn simplify_term(&mut self, term: &mut Term, offset: &mut u32, last: u32) -> bool {
        if let Some(length) = term.length {
            let constant = |value| self.b.kernel.constant(value);
            if self.is_below(term.index, length) || constant(term.index) == Some(0) {
                term.length = None;
            } else if constant(term.index).and(constant(length)).is_some() || constant(length) == Some(1) {
                *term = Term { index: self.clamp(term.index, length), length: None, ..*term };
            } else {
                return true;
            }
        }
        let moved =
            |elements: u32| elements.checked_mul(term.stride)?.checked_add(*offset).filter(|o| *o <= last);
        if let Some(moved) = self.b.kernel.constant(term.index).and_then(moved) {
            *offset = moved;
            return false;
        }
        if let Some((base, step)) = self.constant_operand(Binary::Add, term.index)
            && self.range(base).high.checked_add(step).is_some()
            && let Some(moved) = moved(step)
        {
            (term.index, *offset) = (base, moved);
        }
        if let Some((base, factor)) = self.constant_operand(Binary::Mul, term.index)
            && self.range(base).high.checked_mul(factor).is_some()
            && let Some(stride) = term.stride.checked_mul(factor).filter(|stride| *stride <= last)
        {
            (term.index, term.stride) = (base, stride);
        }
        true
    }
}

fn common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
