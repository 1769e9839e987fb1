//! The operators that take frames of samples to spectra and back.

use kernlet_graph::signal::fft::Fft;

use super::*;

const SAMPLES: &[Element] = &[Element::F32, Element::I16, Element::I32];

/// A function of each complex number's real and imaginary parts.
pub(super) fn of_complex(op: &mut Op<'_, '_>, function: fn(Expr, Expr) -> Expr) -> Result<()> {
    let z = pairs(op, 0, TensorType::COMPLEX64)?;
    op.give_map(&ending(z.shape(), 1, &[]), |at| {
        let [real, imaginary] = [0, 1].map(|part| z.at(&[at, &[part.into()]].concat()));
        function(real, imaginary)
    })
}

pub(super) fn rfft_2d(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, &[Element::F32])?;
    let &[.., given_height, given_width] = x.shape() else {
        return malformed("its input must have two axes or more");
    };
    let [height @ (1..), width @ (1..)] = op.sizes(1, "lengths")?[..] else {
        return malformed("its lengths must be two positive numbers");
    };
    if width > 1 && width % 2 == 1 {
        return unsupported("of an odd width");
    }
    if let Some(lack) = Fft::lack(width.div_ceil(2)).or(Fft::lack(height)) {
        return unsupported(lack);
    }
    let (count, bins) = (x.len() / (given_height * given_width), width / 2 + 1);
    let (graph, fft) = (op.graph(), Fft { element: Element::F32, is_inverse: false });
    // A lone sample and the zero after it are already a spectrum.
    let planes = x.reshape(&[count, given_height, given_width])?;
    let padded = graph.map(Element::F32, &[count, height, width.max(2)], |at| {
        (at[1].lt(given_height) & at[2].lt(given_width.min(width))).select(planes.at(at), 0)
    })?;
    let mut spectra = if width == 1 { padded } else { fft.of_real(graph, rows(padded)?.0)? };
    if height > 1 {
        let columns =
            transposed(graph, spectra, [count, height, bins])?.reshape(&[count * bins, height, 2])?;
        let columns = fft.of_complex(graph, columns)?;
        spectra = transposed(graph, columns, [count, bins, height])?;
    }
    op.give(spectra.reshape(&ending(x.shape(), 2, &[height, bins, 2]))?)
}

/// Swaps the last two axes of a complex tensor.
fn transposed(graph: &mut Graph, z: Value, [count, height, width]: [usize; 3]) -> Result<Value> {
    let z = z.reshape(&[count, height, width, 2])?;
    Ok(graph.map(z.element(), &[count, width, height, 2], |at| z.at(&[&at[0], &at[2], &at[1], &at[3]]))?)
}

/// Its result has each bin's two parts side by side on the last axis.
pub(super) fn rfft(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, length) = (op.input_of(0, SAMPLES)?, fft_length(op)?);
    let (frames, given) = rows(x)?;
    let shape = [frames.shape()[0], length];
    let padded = op.graph().map(x.element(), &shape, |at| at[1].lt(given).select(frames.at(at), 0))?;
    let spectra = Fft { element: x.element(), is_inverse: false }.of_real(op.graph(), padded)?;
    op.give(spectra.reshape(&ending(x.shape(), 1, &[length + 2]))?)
}

pub(super) fn irfft(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, length) = (op.input_of(0, SAMPLES)?, fft_length(op)?);
    let (given, needed) = (rows(x)?.1, length + 2);
    ensure!(given == needed, "its spectra have {given} numbers, but a length of {length} needs {needed}");
    let spectra = x.reshape(&[x.len() / given, given / 2, 2])?;
    let frames = Fft { element: x.element(), is_inverse: true }.to_real(op.graph(), spectra)?;
    let frames = frames.reshape(&ending(x.shape(), 1, &[length]))?;
    if x.element().is_float() {
        return op.give_map(frames.shape(), |at| frames.at(at) / length as f32);
    }
    op.give(frames)
}

fn fft_length(op: &Op<'_, '_>) -> Result<usize> {
    let length = positive_option(op, "fft_length")?;
    ensure!(length % 2 == 0, "its fft_length is {length}, but must be even");
    Fft::lack(length / 2).map_or(Ok(length), unsupported)
}

pub(super) fn window(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, weights) = (op.input_of(0, &[Element::I16])?, op.input_of(1, &[Element::I16])?);
    let (shift, length) = (shift_option(op, "shift", 32)?, weights.len());
    ensure!(x.len() % length == 0, "its {} samples are not whole windows of {length}", x.len());
    let (frames, weights) = (x.reshape(&[x.len() / length, length])?, weights.reshape(&[length])?);
    let weighted = |at: &[Expr]| saturate_to_i16((frames.at(at) * weights.at(at)) >> shift);
    let frames = op.graph().map(Element::I16, frames.shape(), weighted)?;
    op.give(frames.reshape(x.shape())?)
}

/// Shifts samples left until the loudest fills 15 bits, and gives the count too.
pub(super) fn auto_scale(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, &[Element::I16])?;
    let greatest = |term: &dyn Fn(&Expr) -> Expr| Expr::reduce(Reduction::Max, &[x.len()], |n| term(&n[0]));
    // TFLite Micro's running peak overflows at -32,768. It forgets all before that sample, and then follows
    // negative samples for as long as they rise.
    let is_clipped = |n: &Expr| x.at_index(n).eq(i32::from(i16::MIN));
    let clipped = op.graph().map(Element::I32, &[], |_| greatest(&|n| is_clipped(n).select(n, -1)))?;
    let shift = op.graph().map(Element::I32, &[], |_| {
        let peak = greatest(&|n| {
            let sample = x.at_index(n);
            let counts = n.gt(clipped.at_index(0)) & (sample.ge(0) | sample.le(x.at_index(n - 1)));
            counts.select(sample.abs(), 0)
        });
        peak.eq(0).select(0, peak.leading_zeros() - 17)
    })?;
    op.give_map(x.shape(), |at| x.at(at) << shift.at_index(0))?;
    op.give(shift)
}

/// The squared magnitude of a range of bins. The others, which TFLite Micro leaves unwritten, are 0.
pub(super) fn energy(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, &[Element::I16])?;
    let (start, end, bins) = (size_option(op, "start_index")?, size_option(op, "end_index")?, x.len() / 2);
    ensure!(end <= bins, "its end_index is {end}, but there are {bins} bins");
    op.give_map(&[bins], |at| {
        let [real, imaginary] = [0, 1].map(|part| x.at_index(&at[0] * 2 + part));
        (at[0].ge(start) & at[0].lt(end)).select((&real * &real + &imaginary * &imaginary).to_u32(), 0)
    })
}
