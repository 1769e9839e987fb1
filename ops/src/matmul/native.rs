//! `matmul/tiled.wgsl` for CPUs with fused vector multiply-add. The crates that do this allocate, so it is here.
#![allow(
    unsafe_code,
    reason = "calls code for the CPU that it detects, and writes its own part of the result"
)]

use bytemuck::{Pod, Zeroable};
use kernlet_soft::native::{Body, Native, Output, Stop, Work};

use super::shapes::{Product, Strides};
use crate::Activation;

pub(super) static TILED: Native = Native::new(&[Body::float(run).with_scratch(size_of::<Scratch>() as u32)]);

/// The side of a workgroup's square.
const SIDE: usize = 64;
/// The most workgroups that are taken together, so that they share the copies of their operands.
const RUN: usize = 64;
/// The rows and columns of sums that stay in registers: 12 of AVX2's 16.
const ROWS: usize = 6;
const COLUMNS: usize = 16;
/// Steps along `k` for which a panel of `b` stays in the first cache.
const DEPTH: usize = 256;
/// The most columns and rows in a block.
const WIDE: usize = 16 * SIDE;
const TALL: usize = (4 * SIDE).next_multiple_of(ROWS);

type Sums = [[f32; COLUMNS]; ROWS];
/// The spare numbers keep a panel's rows in different sets of the cache.
type Row = [f32; DEPTH + 16];

#[derive(Clone, Copy)]
#[repr(C)]
struct Scratch {
    a: [[Row; ROWS]; TALL / ROWS],
    b: [[[f32; COLUMNS]; DEPTH]; WIDE / COLUMNS],
    sums: [[Sums; TALL / ROWS]; WIDE / COLUMNS],
}

// SAFETY: arrays of `f32` alone, with no padding.
unsafe impl Zeroable for Scratch {}
// SAFETY: likewise.
unsafe impl Pod for Scratch {}

struct Job<'a> {
    product: Product,
    a: &'a [f32],
    b: &'a [f32],
    bias: Option<&'a [f32]>,
    c: Output<'a, f32>,
    activation: u32,
}

/// A rectangle of one matrix of the result.
struct Block {
    matrix: usize,
    top: usize,
    left: usize,
    rows: usize,
    columns: usize,
}

/// Whether this CPU has what [`make`] needs.
pub(super) fn is_able() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::is_x86_feature_detected!("avx2") && std::is_x86_feature_detected!("fma");
    #[cfg(target_arch = "aarch64")]
    true
}

fn run(work: &mut Work<'_>) -> Result<(), Stop> {
    if !is_able() {
        return Err(Stop::Decline);
    }
    let [matrices, m, n, k, strides @ .., activation, has_bias, _] =
        work.params::<[u32; 13]>(4)?.map(|w| w as usize);
    let [a, b] = [0, 3].map(|at| Strides { matrix: strides[at], side: strides[at + 1], k: strides[at + 2] });
    let job = Job {
        product: Product { matrices, m, n, k, a, b },
        a: work.input(0)?,
        b: work.input(1)?,
        bias: Some(work.input(2)?).filter(|_| has_bias != 0),
        c: work.output(3)?,
        activation: activation as u32,
    };
    // A replay may bring any parameters. The bytecode clamps what this code would panic at.
    let holds = |operand: &[f32], strides: Strides, side: usize| {
        let steps = [(matrices, strides.matrix), (side, strides.side), (k, strides.k)];
        let last = steps.iter().try_fold(0usize, |at, &(count, stride)| {
            at.checked_add(count.checked_sub(1)?.checked_mul(stride)?)
        });
        last.is_some_and(|last| last < operand.len())
    };
    let strided = [a.k, b.side].iter().all(|&stride| stride > 0);
    let results = matrices.checked_mul(m).and_then(|rows| rows.checked_mul(n));
    let sound =
        holds(job.a, a, m) && holds(job.b, b, n) && strided && job.bias.is_none_or(|bias| bias.len() >= n);
    if !sound || results.is_none_or(|results| results > job.c.as_ptr().len()) || work.grid()[2] != 1 {
        return Err(Stop::Decline);
    }
    let words = work.take_scratch().get_mut(..size_of::<Scratch>() / 4).ok_or(Stop::Decline)?;
    let scratch: &mut Scratch = bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(words));
    let (across, down, pitch) = (n.div_ceil(SIDE), m.div_ceil(SIDE), work.grid()[0] as usize);
    // Fewer workgroups at a time as `k` grows, so that a slice stays within milliseconds.
    let most = (RUN * 1024 / k).clamp(1, RUN) as u32;
    while let Some(groups) = work.next_groups(most) {
        let [mut at, end] = [groups.x.start, groups.x.end].map(|x| groups.y as usize * pitch + x as usize);
        while at < end.min(matrices * down * across) {
            let (x, y) = (at % across, at / across % down);
            let wide = (end - at).min(across - x).min(WIDE / SIDE);
            let tall = if wide == across { ((end - at) / across).min(down - y).min(TALL / SIDE) } else { 1 };
            let (top, left) = (y * SIDE, x * SIDE);
            let (rows, columns) = ((tall * SIDE).min(m - top), (wide * SIDE).min(n - left));
            let block = Block { matrix: at / across / down, top, left, rows, columns };
            // SAFETY: the CPU has the features, and the block is made of squares that only this thread was given.
            unsafe { make(&job, &block, scratch) };
            work.spend(rows * columns * k / 8);
            at += wide * tall;
        }
    }
    Ok(())
}

/// # Safety
///
/// On x86-64 the CPU has AVX2 and FMA. Nothing else reaches the block of `job.c` meanwhile.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn make(job: &Job<'_>, block: &Block, scratch: &mut Scratch) {
    let (bands, panels) = (block.rows.div_ceil(ROWS), block.columns.div_ceil(COLUMNS));
    for start in (0..job.product.k).step_by(DEPTH) {
        let depth = DEPTH.min(job.product.k - start);
        pack(job, block, start, depth, scratch);
        for (panel, sums) in scratch.b.iter().zip(&mut scratch.sums).take(panels) {
            for (band, sums) in scratch.a.iter().zip(sums).take(bands) {
                *sums = multiply(if start == 0 { Sums::zeroed() } else { *sums }, band, panel, depth);
            }
        }
    }
    for row in 0..block.rows {
        let first = (block.matrix * job.product.m + block.top + row) * job.product.n + block.left;
        // SAFETY: a row of the block, which the caller has to itself.
        let out = unsafe { job.c.range(first..first + block.columns) };
        for (out, sums) in out.chunks_mut(COLUMNS).zip(&scratch.sums) {
            copy(out, &sums[row / ROWS][row % ROWS], 1);
        }
        if let Some(bias) = job.bias {
            out.iter_mut().zip(&bias[block.left..]).for_each(|(sum, bias)| *sum += bias);
        }
        activate(out, job.activation);
    }
}

/// Copies the block's operands. What lies past its edges stays as it was, and reaches only sums that are dropped.
#[inline(always)]
fn pack(job: &Job<'_>, block: &Block, start: usize, depth: usize, scratch: &mut Scratch) {
    let Product { a, b, .. } = job.product;
    let first = block.matrix * a.matrix + block.top * a.side + start * a.k;
    for (row, to) in scratch.a.as_flattened_mut().iter_mut().take(block.rows).enumerate() {
        copy(&mut to[..depth], &job.a[first + row * a.side..], a.k);
    }
    let first = block.matrix * b.matrix + block.left * b.side + start * b.k;
    for k in 0..depth {
        for (left, panel) in (0..block.columns).step_by(COLUMNS).zip(&mut scratch.b) {
            let to = &mut panel[k][..COLUMNS.min(block.columns - left)];
            copy(to, &job.b[first + k * b.k + left * b.side..], b.side);
        }
    }
}

#[inline(always)]
fn copy(to: &mut [f32], from: &[f32], stride: usize) {
    match (stride, to.len()) {
        (1, COLUMNS) => to[..COLUMNS].copy_from_slice(&from[..COLUMNS]),
        (1, len) => to.copy_from_slice(&from[..len]),
        _ => to.iter_mut().zip(from.iter().step_by(stride)).for_each(|(to, from)| *to = *from),
    }
}

#[inline(always)]
fn multiply(sums: Sums, band: &[Row; ROWS], panel: &[[f32; COLUMNS]; DEPTH], depth: usize) -> Sums {
    let [mut s0, mut s1, mut s2, mut s3, mut s4, mut s5] = sums;
    for (k, right) in panel.iter().enumerate().take(depth) {
        let add = |sums: &mut [f32; COLUMNS], row: usize| {
            for column in 0..COLUMNS {
                sums[column] = band[row][k].mul_add(right[column], sums[column]);
            }
        };
        add(&mut s0, 0);
        add(&mut s1, 1);
        add(&mut s2, 2);
        add(&mut s3, 3);
        add(&mut s4, 4);
        add(&mut s5, 5);
    }
    [s0, s1, s2, s3, s4, s5]
}

/// `parts/activation.wgsl`.
#[inline(always)]
fn activate(values: &mut [f32], kind: u32) {
    let sigmoid = |x: f32| 1.0 / (1.0 + (-x).exp());
    let values = values.iter_mut();
    if kind == Activation::Relu as u32 {
        values.for_each(|x| *x = x.max(0.0));
    } else if kind == Activation::Gelu as u32 {
        values.for_each(|x| *x = x.max(-12.0) * sigmoid(*x * (1.595_769 + 0.071_354_81 * *x * *x)));
    } else if kind == Activation::Sigmoid as u32 {
        values.for_each(|x| *x = sigmoid(*x));
    } else if kind == Activation::Tanh as u32 {
        values.for_each(|x| *x = x.tanh());
    }
}
