//! What is known of any model before it runs: its ports, its steps, and what it needs of a device.

use kernlet::ops::int8::Quantisation;
use kernlet::{Capacities, ElementType};

use crate::device::MAX_ALIGNMENT;
use crate::output::inert;

pub(crate) struct Outline {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub steps: Vec<StepOutline>,
    pub weight_bytes: usize,
    /// The sizes of blocks that would hold all of its activations.
    pub(super) blocks: Vec<usize>,
    /// No fewer than it loads.
    pub(super) kernels: usize,
    /// No fewer than a bundle of one inference takes.
    pub(super) command_slots: usize,
}

impl Outline {
    /// A pool that is enough on any device. Only an open device knows the least.
    pub(crate) fn ample_pool(&self) -> usize {
        let blocks = self.blocks.iter().chain([&self.weight_bytes]);
        blocks.map(|bytes| bytes.next_multiple_of(MAX_ALIGNMENT)).sum()
    }

    /// Room for the model, with the usual room for other work beside it.
    pub(crate) fn capacities(&self) -> Capacities {
        let mut capacities = Capacities::default();
        capacities.objects = (capacities.objects + self.kernels).min(u16::MAX.into());
        capacities.commands += self.command_slots;
        capacities
    }

    pub(crate) fn macs(&self) -> u64 {
        self.steps.iter().fold(0, |sum, step| sum.saturating_add(step.macs))
    }
}

/// An input or an output.
#[derive(Clone)]
pub(crate) struct Port {
    pub name: String,
    pub element: ElementType,
    pub shape: Vec<usize>,
    pub quantisation: Quantisation,
    /// The least and the greatest real value that the model tells apart in it, if that is known.
    pub range: Option<(f32, f32)>,
    /// Its number among the places that steps read and write.
    pub place: usize,
}

impl Port {
    pub(super) fn new(
        name: &str,
        element: ElementType,
        shape: &[usize],
        quantisation: Quantisation,
        place: usize,
    ) -> Self {
        // NumPy has no fixed point, so it goes as the integers that it is stored as.
        let (element, quantisation) = match element {
            ElementType::Fixed(bits) => (ElementType::I32, Quantisation::new(0.5f32.powi(bits.into()), 0)),
            _ => (element, quantisation),
        };
        let mut port =
            Self { name: inert(name), element, shape: shape.into(), quantisation, range: None, place };
        port.range = port.levels().map(|(least, most)| (port.real(least), port.real(most)));
        port
    }

    pub(crate) fn elements(&self) -> usize {
        self.shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.elements() * self.element.size()
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self.element, ElementType::F16 | ElementType::F32 | ElementType::F64)
    }

    /// The least and the greatest element, if its elements are steps of a quantised value and not counts or indices.
    pub(crate) fn levels(&self) -> Option<(i32, i32)> {
        match self.element {
            ElementType::I8 => Some((i8::MIN.into(), i8::MAX.into())),
            ElementType::U8 => Some((0, u8::MAX.into())),
            ElementType::I16 => Some((i16::MIN.into(), i16::MAX.into())),
            ElementType::I32 if self.quantisation != Quantisation::NONE => Some((i32::MIN, i32::MAX)),
            _ => None,
        }
    }

    /// What an element stands for.
    pub(crate) fn real(&self, level: i32) -> f32 {
        self.quantisation.scale * (i64::from(level) - i64::from(self.quantisation.zero_point)) as f32
    }
}

/// One dispatch.
pub(crate) struct StepOutline {
    pub name: String,
    pub macs: u64,
    pub shape: Vec<usize>,
    /// The places of its operands. One holds what the last step before it wrote there.
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
}
