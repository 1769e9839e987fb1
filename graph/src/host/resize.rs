//! Bilinear resizing. As a map it would gather four short rows for each pixel, which takes a host ten times as long.

use kernlet_cpu::bilinear::{Bilinear, Numbers};
use kernlet_cpu::recipe::Loop;

use super::NativeStep;
use crate::{Element, Graph, Value};

impl Graph {
    /// For importers: says that the map `result` is the pictures `x` resized, as [`Bilinear`] does with these taps for
    /// its rows and its columns.
    #[doc(hidden)]
    pub fn offer_bilinear(&mut self, result: Value, x: Value, taps: [Vec<[u32; 3]>; 2]) {
        let (numbers, &[batch, height, width, channels]) = (x.element(), x.shape()) else { return };
        let numbers = match numbers {
            Element::F32 => Numbers::F32,
            Element::I8 => Numbers::I8,
            Element::U8 => Numbers::U8,
            _ => return,
        };
        let [batch, height, width, channels, rows, columns] =
            [batch, height, width, channels, taps[0].len(), taps[1].len()].map(|extent| extent as u32);
        let resize = Bilinear { batch, input: [height, width], result: [rows, columns], channels, numbers };
        let step = NativeStep {
            call: Loop::Bilinear,
            arguments: [bytemuck::cast_slice(&[resize]), taps.concat().as_flattened()].concat(),
            operands: vec![x.node],
            scratch_bytes: resize.scratch_bytes(),
            cost: result.len() as u64,
        };
        self.offer_to_hosts(result, step);
    }
}
