//! The work on a frame, as one bundle: grey, resize, motion detection, and the model if there is one.

use anyhow::{Result, bail};
use kernlet::ops::int8::{Model, Network};
use kernlet::ops::{Grey, Resize, Sampling};
use kernlet::{Bundle, Device, DeviceError, ElementType, Grid, Params, Tensor};

use crate::frames::Format;

/// Fewer changed pixels than one in this many are not motion.
const STILL: usize = 200;

/// What was seen in a frame.
pub(crate) struct Sighting {
    pub motion: Option<Motion>,
    /// The model's score for a person, from 0 to 1.
    pub person: Option<f32>,
}

pub(crate) struct Motion {
    /// The share of the pixels that changed.
    pub share: f32,
    /// Their centre, in the frame's pixels.
    pub centre: [usize; 2],
}

/// What stays the same from one device to the next.
pub(crate) struct Plan {
    format: Format,
    model: Option<Model>,
    /// The height and width that frames shrink to.
    small: [usize; 2],
}

impl Plan {
    pub(crate) fn new(format: Format, model: Option<Model>) -> Result<Self> {
        let small = model.as_ref().map_or(Ok([96, 96]), input_size)?;
        Ok(Self { format, model, small })
    }

    /// A pool that is enough on any device, since none aligns to more than 256 bytes.
    pub(crate) fn pool_bytes(&self) -> usize {
        let Format { width, height, .. } = self.format;
        let small = self.small[0] * self.small[1];
        let tensors = [self.format.frame_len(), width * height, small, small, 12];
        let network = self.model.as_ref().map_or(0, |model| {
            model.activation_bytes() + model.weight_bytes() + 256 * (model.layers().len() + 2)
        });
        tensors.map(|bytes| bytes.next_multiple_of(256)).iter().sum::<usize>() + network
    }
}

fn input_size(model: &Model) -> Result<[usize; 2]> {
    if let ([input], [output]) = (model.inputs(), model.outputs())
        && let &[1, height, width, 1] = input.shape()
        && (input.element(), output.element(), output.elements()) == (ElementType::I8, ElementType::I8, 2)
    {
        return Ok([height, width]);
    }
    bail!(
        "the model must take a grey int8 picture, [1, height, width, 1], and score nobody and a person in int8"
    )
}

/// A plan on a device. Once it is made, nothing allocates.
pub(crate) struct Pipeline<'a> {
    plan: &'a Plan,
    device: Device,
    bundle: Bundle,
    frame: Tensor<u8>,
    motion: Tensor<u32>,
    network: Option<Network>,
    has_previous: bool,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(plan: &'a Plan, device: Device) -> kernlet::Result<Self> {
        let to_grey = Grey::load(&device, plan.format.pixels)?;
        let resize = Resize::load(&device, Sampling::Area)?;
        let detect = device.compile(include_str!("motion.wgsl"))?;
        let to_int8 = device.compile(include_str!("to_int8.wgsl"))?;
        let network = plan.model.as_ref().map(|model| Network::load(&device, model)).transpose()?;

        let frame = device.tensor([plan.format.frame_len()])?;
        let grey = device.tensor([plan.format.height, plan.format.width])?;
        let (small, previous) = (device.tensor(plan.small)?, device.tensor::<u8>(plan.small)?);
        let motion = device.tensor([3])?;

        let bundle = device.record(|encoder| {
            to_grey.run(encoder, frame, grey)?;
            resize.run(encoder, grey, small)?;
            let words = Grid::cover(small.len().div_ceil(4));
            let size = Params([plan.small[1] as u32, small.len() as u32]);
            encoder.fill(motion, 0)?;
            encoder.run(detect, (small, previous, motion, size), words)?;
            let Some(network) = &network else { return Ok(()) };
            network.feed_and_run(encoder, || encoder.run(to_int8, (small, network.input::<i8>(0)?), words))
        })?;
        Ok(Self { plan, device, bundle, frame, motion, network, has_previous: false })
    }

    pub(crate) fn look(&mut self, frame: &[u8]) -> Result<Sighting, DeviceError> {
        self.device.write(self.frame, frame)?;
        self.device.replay(self.bundle)?;
        let mut sums = [0; 3];
        self.device.read(self.motion, &mut sums)?;
        // The first frame has nothing to differ from.
        let compared = std::mem::replace(&mut self.has_previous, true);
        Ok(Sighting { motion: self.motion(sums).filter(|_| compared), person: self.person()? })
    }

    fn motion(&self, sums: [u32; 3]) -> Option<Motion> {
        let [count, sum_x, sum_y] = sums.map(|sum| sum as f32);
        let [height, width] = self.plan.small;
        let enlarge =
            |sum: f32, from: usize, to: usize| ((sum / count + 0.5) * to as f32 / from as f32) as usize;
        (sums[0] as usize * STILL >= height * width).then(|| Motion {
            share: count / (height * width) as f32,
            centre: [
                enlarge(sum_x, width, self.plan.format.width),
                enlarge(sum_y, height, self.plan.format.height),
            ],
        })
    }

    fn person(&self) -> Result<Option<f32>, DeviceError> {
        let Some(network) = &self.network else { return Ok(None) };
        let mut scores = [0i8; 2];
        self.device.read(network.output(0)?, &mut scores)?;
        let quantisation = network.model().outputs()[0].quantisation();
        Ok(Some(quantisation.scale * (i32::from(scores[1]) - quantisation.zero_point) as f32))
    }
}
