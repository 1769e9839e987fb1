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
use crate::spirv::class::{PUSH_CONSTANT, UNIFORM};
use crate::spirv::decoration::{ARRAY_STRIDE, BINDING, BLOCK, BUFFER_BLOCK, DESCRIPTOR_SET, OFFSET};
use crate::spirv::{Words, op};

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

/// The guard. Binding 0 holds the counts and binding 1
/// is our buffer; the push constants are the index of the first count, and the three limits.
fn spirv() -> Vec<u32> {
    let mut w = Words::default();
    let [void, flag] = [op::TYPE_VOID, op::TYPE_BOOL].map(|op| w.make(op, None, &[]));
    let word = w.make(op::TYPE_INT, None, &[32, 0]);
    let number: [u32; 9] = std::array::from_fn(|n| w.make(op::CONSTANT, Some(word), &[n as u32]));
    let array = w.make(op::TYPE_RUNTIME_ARRAY, None, &[word]);
    let [block, push_block] =
        [&[array][..], &[word; 4]].map(|members| w.make(op::TYPE_STRUCT, None, members));
    let [to_block, to_word, to_push, to_pushed] =
        [[UNIFORM, block], [UNIFORM, word], [PUSH_CONSTANT, push_block], [PUSH_CONSTANT, word]]
            .map(|pointee| w.make(op::TYPE_POINTER, None, &pointee));
    let [input, output, push] = [(to_block, UNIFORM), (to_block, UNIFORM), (to_push, PUSH_CONSTANT)]
        .map(|(pointer, class)| w.make(op::VARIABLE, Some(pointer), &[class]));
    let signature = w.make(op::TYPE_FUNCTION, None, &[void]);
    let main = w.make(op::FUNCTION, Some(void), &[0, signature]);
    w.make(op::LABEL, None, &[]);

    let [first, limits @ ..] = [0, 1, 2, 3].map(|member| {
        let pointer = w.make(op::ACCESS_CHAIN, Some(to_pushed), &[push, number[member]]);
        w.make(op::LOAD, Some(word), &[pointer])
    });
    let counts = [0, 1, 2].map(|axis| {
        let index = w.make(op::I_ADD, Some(word), &[first, number[axis]]);
        let pointer = w.make(op::ACCESS_CHAIN, Some(to_word), &[input, number[0], index]);
        w.make(op::LOAD, Some(word), &[pointer])
    });
    let [x, y, z] =
        [0, 1, 2].map(|axis| w.make(op::U_GREATER_THAN, Some(flag), &[counts[axis], limits[axis]]));
    let either = w.make(op::LOGICAL_OR, Some(flag), &[x, y]);
    let over = w.make(op::LOGICAL_OR, Some(flag), &[either, z]);
    for (index, if_over) in [[number[0]; 3], counts, limits].concat().into_iter().enumerate() {
        let pointer = w.make(op::ACCESS_CHAIN, Some(to_word), &[output, number[0], number[index]]);
        // A grid that fits passes through, and leaves an earlier verdict standing.
        let if_fits = counts.get(index).copied().unwrap_or_else(|| w.make(op::LOAD, Some(word), &[pointer]));
        let value = w.make(op::SELECT, Some(word), &[over, if_over, if_fits]);
        w.put(op::STORE, &[pointer, value]);
    }
    w.put(op::RETURN, &[]);
    w.put(op::FUNCTION_END, &[]);

    let [shader, logical, glsl450, compute, local_size] = [1, 0, 1, 5, 17];
    let mut head = Words { words: vec![0x0723_0203, 0x0001_0000, 0, w.last_id + 1, 0], last_id: 0 };
    head.put(op::CAPABILITY, &[shader]);
    head.put(op::MEMORY_MODEL, &[logical, glsl450]);
    head.put(op::ENTRY_POINT, &[compute, main, u32::from_le_bytes(*b"main"), 0]);
    head.put(op::EXECUTION_MODE, &[main, local_size, 1, 1, 1]);
    head.put(op::DECORATE, &[array, ARRAY_STRIDE, 4]);
    head.put(op::DECORATE, &[block, BUFFER_BLOCK]);
    head.put(op::MEMBER_DECORATE, &[block, 0, OFFSET, 0]);
    head.put(op::DECORATE, &[push_block, BLOCK]);
    (0..4).for_each(|member| head.put(op::MEMBER_DECORATE, &[push_block, member, OFFSET, 4 * member]));
    for (slot, variable) in [(0, input), (1, output)] {
        head.put(op::DECORATE, &[variable, DESCRIPTOR_SET, 0]);
        head.put(op::DECORATE, &[variable, BINDING, slot]);
    }
    [head.words, w.words].concat()
}
