//! The guard that stands between an indirect dispatch's counts and the driver.
//!
//! One invocation reads the counts and writes them to a buffer of ours, or zeros if one is over its limit. It
//! then also leaves the counts and the limits as a verdict, which the host reads when the work has finished.
#![allow(unsafe_code, reason = "hands the guard's SPIR-V to the driver")]

use std::sync::Arc;

use ash::vk;
use kernlet_core::backend::{DiskCache, LoopReport, Space, Span};
use kernlet_core::{Error, Result};

use crate::context::Context;
use crate::kernel::Pipeline;
use crate::memory::{Buffer, Purpose};

/// Three counts and three limits, or zeros if every grid fitted.
pub(crate) type Verdict = [u32; 6];
/// Where the verdict lies, behind the checked counts.
pub(crate) const VERDICT_OFFSET: usize = 12;
/// Where a kernel with a loop bound reports a cut in the same buffer. No device's storage alignment is greater.
pub(crate) const LOOP_REPORT_OFFSET: usize = 256;
/// The guard's buffer, as the hazards know it. A GPU has no other use for this space.
pub(crate) const SPAN: Span =
    Span { space: Space::Borrowed, offset: 0, len: LOOP_REPORT_OFFSET + LoopReport::BYTES };

pub(crate) struct GridGuard {
    pub(crate) pipeline: Pipeline,
    pub(crate) buffer: Buffer,
}

impl GridGuard {
    pub(crate) fn new(context: &Arc<Context>, disk: Option<&DiskCache>) -> Result<Self> {
        // SAFETY: `spirv` is valid SPIR-V 1.0 with this layout, which the validation layer confirms in the tests.
        let pipeline = unsafe {
            Pipeline::new(
                context,
                &spirv(),
                &[vk::DescriptorType::STORAGE_BUFFER; 2],
                16,
                Default::default(),
                disk,
            )
        }?;
        Ok(Self { pipeline, buffer: Buffer::new(context, SPAN.len, Purpose::Private, false)? })
    }
}

pub(crate) fn judge(verdict: Verdict) -> Result<()> {
    let over = (0..3).find(|&axis| verdict[axis] > verdict[axis + 3]);
    over.map_or(Ok(()), |i| {
        Err(Error::GridTooLarge {
            axis: ['x', 'y', 'z'][i],
            groups: verdict[i] as usize,
            max: verdict[i + 3],
        })
    })
}

/// The opcodes that the guard uses.
#[derive(Clone, Copy)]
enum Op {
    MemoryModel = 14,
    EntryPoint = 15,
    ExecutionMode = 16,
    Capability = 17,
    TypeVoid = 19,
    TypeBool = 20,
    TypeInt = 21,
    TypeRuntimeArray = 29,
    TypeStruct = 30,
    TypePointer = 32,
    TypeFunction = 33,
    Constant = 43,
    Function = 54,
    FunctionEnd = 56,
    Variable = 59,
    Load = 61,
    Store = 62,
    AccessChain = 65,
    Decorate = 71,
    MemberDecorate = 72,
    IAdd = 128,
    LogicalOr = 166,
    Select = 169,
    UGreaterThan = 172,
    Label = 248,
    Return = 253,
}

/// Assembles one section of a module. Ids count on from `next`.
struct Words {
    words: Vec<u32>,
    next: u32,
}

impl Words {
    fn put(&mut self, op: Op, operands: &[u32]) {
        self.words.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.words.extend(operands);
    }

    /// An instruction with a new result id, which comes after its type if it has one.
    fn make(&mut self, op: Op, kind: Option<u32>, operands: &[u32]) -> u32 {
        self.next += 1;
        self.put(op, &[kind.as_slice(), &[self.next], operands].concat());
        self.next
    }
}

/// The guard, assembled here so that this crate needs no compiler. Binding 0 holds the counts and binding 1
/// is our buffer; the push constants are the index of the first count, and the three limits.
fn spirv() -> Vec<u32> {
    const UNIFORM: u32 = 2;
    const PUSH_CONSTANT: u32 = 9;
    let mut w = Words { words: Vec::new(), next: 0 };
    let [void, flag] = [Op::TypeVoid, Op::TypeBool].map(|op| w.make(op, None, &[]));
    let word = w.make(Op::TypeInt, None, &[32, 0]);
    let number: [u32; 9] = std::array::from_fn(|n| w.make(Op::Constant, Some(word), &[n as u32]));
    let array = w.make(Op::TypeRuntimeArray, None, &[word]);
    let [block, push_block] = [&[array][..], &[word; 4]].map(|members| w.make(Op::TypeStruct, None, members));
    let [to_block, to_word, to_push, to_pushed] =
        [[UNIFORM, block], [UNIFORM, word], [PUSH_CONSTANT, push_block], [PUSH_CONSTANT, word]]
            .map(|pointee| w.make(Op::TypePointer, None, &pointee));
    let [input, output, push] = [(to_block, UNIFORM), (to_block, UNIFORM), (to_push, PUSH_CONSTANT)]
        .map(|(pointer, class)| w.make(Op::Variable, Some(pointer), &[class]));
    let signature = w.make(Op::TypeFunction, None, &[void]);
    let main = w.make(Op::Function, Some(void), &[0, signature]);
    w.make(Op::Label, None, &[]);

    let [first, limits @ ..] = [0, 1, 2, 3].map(|member| {
        let pointer = w.make(Op::AccessChain, Some(to_pushed), &[push, number[member]]);
        w.make(Op::Load, Some(word), &[pointer])
    });
    let counts = [0, 1, 2].map(|axis| {
        let index = w.make(Op::IAdd, Some(word), &[first, number[axis]]);
        let pointer = w.make(Op::AccessChain, Some(to_word), &[input, number[0], index]);
        w.make(Op::Load, Some(word), &[pointer])
    });
    let [x, y, z] = [0, 1, 2].map(|axis| w.make(Op::UGreaterThan, Some(flag), &[counts[axis], limits[axis]]));
    let either = w.make(Op::LogicalOr, Some(flag), &[x, y]);
    let over = w.make(Op::LogicalOr, Some(flag), &[either, z]);
    for (index, if_over) in [[number[0]; 3], counts, limits].concat().into_iter().enumerate() {
        let pointer = w.make(Op::AccessChain, Some(to_word), &[output, number[0], number[index]]);
        // A grid that fits passes through, and leaves an earlier verdict standing.
        let if_fits = counts.get(index).copied().unwrap_or_else(|| w.make(Op::Load, Some(word), &[pointer]));
        let value = w.make(Op::Select, Some(word), &[over, if_over, if_fits]);
        w.put(Op::Store, &[pointer, value]);
    }
    w.put(Op::Return, &[]);
    w.put(Op::FunctionEnd, &[]);

    let [shader, logical, glsl450, compute, local_size] = [1, 0, 1, 5, 17];
    let [as_block, as_buffer_block, stride, binding, set, offset] = [2, 3, 6, 33, 34, 35];
    let mut head = Words { words: vec![0x0723_0203, 0x0001_0000, 0, w.next + 1, 0], next: 0 };
    head.put(Op::Capability, &[shader]);
    head.put(Op::MemoryModel, &[logical, glsl450]);
    head.put(Op::EntryPoint, &[compute, main, u32::from_le_bytes(*b"main"), 0]);
    head.put(Op::ExecutionMode, &[main, local_size, 1, 1, 1]);
    head.put(Op::Decorate, &[array, stride, 4]);
    head.put(Op::Decorate, &[block, as_buffer_block]);
    head.put(Op::MemberDecorate, &[block, 0, offset, 0]);
    head.put(Op::Decorate, &[push_block, as_block]);
    (0..4).for_each(|member| head.put(Op::MemberDecorate, &[push_block, member, offset, 4 * member]));
    for (slot, variable) in [(0, input), (1, output)] {
        head.put(Op::Decorate, &[variable, set, 0]);
        head.put(Op::Decorate, &[variable, binding, slot]);
    }
    [head.words, w.words].concat()
}
