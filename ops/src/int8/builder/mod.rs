//! Puts a model together an op at a time, and plans its memory.

mod arithmetic;
mod axes;
mod bands;
mod edges;
mod filters;
mod fit;
mod graph;
mod window;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::vec::Vec;

use bytemuck::Pod;
use kernlet_core::{ElementType, Error, Planned, Result, plan};

pub use self::arithmetic::{Fused, Multiplier, exponentials};
pub use self::filters::Filters;
pub use self::graph::Description;
pub use self::window::Window;
use super::commands::Generated;
use super::model::List;
use super::params::GROUP_BYTES;
use super::parts::{COMMAND, Dispatch, NOTHING, Op, PAD, PLANS, Slot, WEIGHTS};
use super::port::MAX_RANK;
use super::{Layer, Model, Port, Quantisation};
use crate::launch::{extent, product, require};

/// Planning is quadratic in this.
const MAX_SLOTS: usize = 2048;
const MAX_TENSOR_BYTES: usize = 1 << 30;
const MAX_WEIGHT_WORDS: usize = 1 << 26;
const TOO_HEAVY: &str = "a model's weights must take at most 256 MiB";

/// A tensor of the model that a [`Builder`] is making.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    builder: u32,
    port: Port,
    /// For a constant, its first byte among the weights.
    at: u32,
}

impl Value {
    /// Its type, shape and quantisation.
    pub const fn port(&self) -> &Port {
        &self.port
    }
}

/// Makes a [`Model`], with the meaning and the rounding that TFLite Micro gives each op.
///
/// Pictures are `[batch, height, width, channels]`. An op's last argument is the quantisation of its result.
///
/// ```
/// use kernlet_core::ElementType;
/// use kernlet_ops::int8::{Builder, Filters, Fused, Quantisation, Window};
///
/// let mut builder = Builder::new();
/// let x = builder.input(ElementType::I8, &[1, 8, 8, 1], Quantisation::new(1.0 / 128.0, 0))?;
/// let edges = Filters::new(&[1, 3, 3, 1], &[-1, 0, 1, -2, 0, 2, -1, 0, 1], &[0.25]);
/// let y = builder.conv(x, &edges, Window::VALID, Fused::Relu, Quantisation::new(1.0 / 128.0, -128))?;
/// let y = builder.max_pool(y, [2, 2], Window::VALID.stride([2, 2]), Fused::None)?;
/// let model = builder.finish(&[y])?;
/// assert_eq!(model.outputs()[0].shape(), [1, 3, 3, 1]);
/// # Ok::<(), kernlet_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Builder {
    number: u32,
    reuses_input: bool,
    activation_limit: Option<usize>,
    inputs: Vec<Port>,
    layers: Vec<Layer>,
    params: Vec<u32>,
    weights: Vec<i32>,
    scratch_words: usize,
    command_slots: u8,
    /// In bytes. A tensor starts at a multiple of its element's size.
    widest_element: usize,
    /// Each slot's bytes, and the first and last layer at which it is alive.
    slots: Vec<(usize, u32, u32)>,
}

/// One layer, as an op describes it.
struct NewLayer<'a> {
    name: &'static str,
    op: &'static Op,
    reads: [u16; 2],
    params: &'a [u32],
    macs: u64,
    /// The bytes of the result that one workgroup makes.
    group_bytes: usize,
}

impl<'a> NewLayer<'a> {
    fn new(name: &'static str, op: &'static Op, reads: [u16; 2], params: &'a impl Pod) -> Self {
        let params = bytemuck::cast_slice(core::slice::from_ref(params));
        Self { name, op, reads, params, macs: 0, group_bytes: GROUP_BYTES }
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// With nothing in it.
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self {
            number: NEXT.fetch_add(1, Ordering::Relaxed),
            reuses_input: false,
            activation_limit: None,
            inputs: Vec::new(),
            layers: Vec::new(),
            params: Vec::new(),
            weights: Vec::new(),
            scratch_words: 0,
            command_slots: command_slots(1, 0),
            widest_element: 0,
            slots: Vec::new(),
        }
    }

    /// Lets activations overwrite the inputs, which takes the least memory. It is off by default.
    pub fn reuse_input(&mut self, on: bool) {
        self.reuses_input = on;
    }

    /// Makes [`Model::activation_bytes`] at most this, with the same outputs. If it cannot, the error names a size that does.
    ///
    /// Layers then write over their inputs, and run together in bands of rows, as far as it takes. Each band is one of
    /// the model's layers, and such a model runs only in software.
    pub fn activation_limit(&mut self, bytes: usize) {
        self.activation_limit = Some(bytes);
    }

    /// Adds an input of `I8`. One of `U8` or `F32` must go through [`quantise`](Self::quantise) first.
    pub fn input(
        &mut self,
        element: ElementType,
        shape: &[usize],
        quantisation: Quantisation,
    ) -> Result<Value> {
        self.any_input((element, shape, describe(element, shape, quantisation)?.quantisation))
    }

    /// Adds a constant. [`add`](Self::add) reads it in place, and any other use costs a layer that copies it.
    pub fn constant(&mut self, shape: &[usize], bytes: &[i8], quantisation: Quantisation) -> Result<Value> {
        extent(
            "a constant's length",
            bytes.len(),
            describe(ElementType::I8, shape, quantisation)?.elements(),
        )?;
        self.any_constant((ElementType::I8, shape, quantisation), bytemuck::cast_slice(bytes), 4)
    }

    /// The same bytes in another shape, or standing for other numbers. It takes no memory and no time.
    pub fn reshape(&self, x: Value, shape: &[usize], quantisation: Quantisation) -> Result<Value> {
        self.own(&x)?;
        let port = describe(x.port.element, shape, quantisation)?;
        extent("the number of elements after a reshape", port.elements(), x.port.elements())?;
        Ok(Value { port: Port { slot: x.port.slot, ..port }, ..x })
    }

    /// Plans the memory of the model that gives these outputs.
    pub fn finish(mut self, outputs: &[Value]) -> Result<Model> {
        require(!outputs.is_empty(), "a model needs an output")?;
        let outputs: Vec<Port> = outputs.iter().map(|value| self.computed(value)).collect::<Result<_>>()?;
        let kept = if self.reuses_input { &[][..] } else { &self.inputs };
        for port in outputs.iter().chain(kept) {
            self.slots[port.slot()].2 = u32::MAX;
        }
        let end = self.layers.len() as u32;
        let mut lives: Vec<_> =
            self.slots.iter().map(|&(len, first, last)| Planned::new(len, first..=last.min(end))).collect();
        let mut slots: Vec<_> =
            self.slots.iter().map(|slot| Slot { bytes: slot.0 as u32, offsets: [0; _] }).collect();
        let mut arena = [0; PLANS];
        for (n, size) in arena.iter_mut().enumerate() {
            let bytes = plan(&mut lives, self.widest_element.max(4 << n))?;
            require(bytes <= i32::MAX as usize, "a model's activations must take under 2 GiB")?;
            *size = bytes as u32;
            slots.iter_mut().zip(&lives).for_each(|(slot, life)| slot.offsets[n] = life.offset() as u32);
        }
        if let Some(limit) = self.activation_limit.filter(|&limit| limit < arena[0] as usize) {
            let layout = fit::within(&self, limit, arena[0] as usize)?;
            arena = core::array::from_fn(|plan| if plan == 0 { layout.bytes as u32 } else { 0 });
            slots = self.split_into_bands(&layout)?;
        }
        // Whole cache lines, so that the pool which holds exactly the weights and the arena aligns as the arena does.
        self.weights.resize(self.weights.len().next_multiple_of(16), 0);
        let ops = self.layers.iter().map(|layer| layer.op.number).filter(|&number| number != COMMAND.number);
        Ok(Model {
            kernel_count: ops.collect::<BTreeSet<_>>().len() as u16,
            command_slots: self.command_slots,
            commands: List::Static(&[]),
            generated: Generated::Static(&[]),
            inputs: List::Shared(self.inputs.into()),
            outputs: List::Shared(outputs.into()),
            layers: List::Shared(self.layers.into()),
            params: List::Shared(self.params.into()),
            slots: List::Shared(slots.into()),
            weights: List::Shared(bytemuck::cast_slice(&self.weights).into()),
            arena,
            scratch: u32::try_from(self.scratch_words * 4).unwrap_or(!3),
            reuses_input: self.reuses_input,
        })
    }

    fn own(&self, value: &Value) -> Result<Port> {
        require(value.builder == self.number, "a value belongs to another builder").map(|()| value.port)
    }

    /// The port of a value among the activations, to which a constant is copied.
    fn computed(&mut self, value: &Value) -> Result<Port> {
        let port = self.own(value)?;
        if port.slot != WEIGHTS {
            return Ok(port);
        }
        // Padding the weights by a negative amount crops them.
        let len = (port.elements() * port.element.size()) as u32;
        let params =
            [[len, 1, 1, 1], [value.at.wrapping_neg(), 0, 0, 0], [value.at + len, 1, 1, 1], [len, 0, 0, 0]];
        Ok(self.push(NewLayer::new("constant", &PAD, [WEIGHTS, NOTHING], &params), port)?.port)
    }

    /// The port of a value that an op on `I8` may read.
    fn operand(&mut self, value: &Value) -> Result<Port> {
        self.computed(value).and_then(signed)
    }

    fn place(&mut self, port: Port, layer: u32) -> Result<Value> {
        require(self.slots.len() < MAX_SLOTS, "a model has at most 2,048 inputs and layers")?;
        let port = Port { slot: self.slots.len() as u16, ..port };
        self.widest_element = self.widest_element.max(port.element.size());
        self.slots.push((port.elements() * port.element.size(), layer, layer));
        Ok(Value { builder: self.number, port, at: 0 })
    }

    /// Makes a slot last up to this layer at least.
    fn keep(&mut self, slot: u16, layer: u32) {
        // The weights are no slot.
        if let Some((.., last)) = self.slots.get_mut(usize::from(slot)) {
            *last = layer.max(*last);
        }
    }

    /// Adds `len` words to the weights, and gives the position of the first, which a `vec4` may start at.
    fn store(&mut self, len: usize, words: impl IntoIterator<Item = i32>) -> Result<u32> {
        let at = self.weights.len().next_multiple_of(4);
        require(at.saturating_add(len) <= MAX_WEIGHT_WORDS, TOO_HEAVY)?;
        self.weights.resize(at, 0);
        self.weights.extend(words);
        Ok(at as u32)
    }

    fn push(&mut self, step: NewLayer<'_>, result: Port) -> Result<Value> {
        let NewLayer { name, op, reads, params, macs, group_bytes } = step;
        let now = self.layers.len() as u32;
        let value = self.place(result, now)?;
        reads.into_iter().for_each(|slot| self.keep(slot, now));
        let tensors = if reads[1] == NOTHING { 2 } else { 3 };
        self.command_slots = self.command_slots.max(command_slots(tensors, params.len()));
        let start = self.params.len() as u32;
        self.params.extend(params);
        // WGSL rounds up a struct that holds vectors.
        self.params.resize(self.params.len().next_multiple_of(4), 0);
        let groups = (result.elements() * result.element.size()).div_ceil(group_bytes) as u32;
        let dispatch = Dispatch { reads, groups, params: [start, self.params.len() as u32] };
        self.layers.push(Layer { name, op, macs, result: value.port, dispatch });
        Ok(value)
    }
}

/// A command takes one of a device's slots, and one more for each tensor and for each 16 bytes of parameters.
fn command_slots(tensors: usize, param_words: usize) -> u8 {
    (1 + tensors + param_words.div_ceil(4)).try_into().unwrap_or(u8::MAX)
}

/// Checks the description of a tensor that has no slot yet, for a prebuilt op.
fn describe(element: ElementType, shape: &[usize], quantisation: Quantisation) -> Result<Port> {
    let quantisation = if element == ElementType::F32 { Quantisation::NONE } else { quantisation };
    let port = outline((element, shape, quantisation))?;
    require(
        quantisation.scale.is_normal() && quantisation.scale > 0.0,
        "a scale must be positive and finite",
    )?;
    require(levels(element)?.contains(&quantisation.zero_point), "a zero point must fit its tensor's type")?;
    Ok(port)
}

/// The same for any tensor, of which only the size matters.
fn outline((element, shape, quantisation): Description<'_>) -> Result<Port> {
    require(shape.len() <= MAX_RANK, "a model's tensor has at most 6 axes")?;
    let bytes = product(shape).saturating_mul(element.size());
    require((1..=MAX_TENSOR_BYTES).contains(&bytes), "a model's tensor takes from 1 byte to 1 GiB")?;
    let extents = core::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1));
    Ok(Port { element, rank: shape.len() as u8, extents, quantisation, slot: WEIGHTS })
}

fn signed(port: Port) -> Result<Port> {
    match port.element {
        ElementType::I8 => Ok(port),
        given => Err(Error::WrongElement { given, expected: ElementType::I8 }),
    }
}

/// The integers that a tensor of this type is quantised to.
fn levels(element: ElementType) -> Result<core::ops::RangeInclusive<i32>> {
    match element {
        ElementType::I8 => Ok(-128..=127),
        ElementType::U8 => Ok(0..=255),
        ElementType::F32 => Ok(0..=0),
        _ => Err(Error::Operand("a model's tensor holds i8, u8 or f32")),
    }
}

/// Up to four bytes, with zeros after them.
fn word(bytes: &[i8]) -> i32 {
    i32::from_le_bytes(core::array::from_fn(|n| bytes.get(n).map_or(0, |&byte| byte as u8)))
}
