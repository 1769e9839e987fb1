//! Resizing. Places that the references find in floats are tables made at import, so every device reads the same pixels.

use super::*;

/// Along one axis. It bounds the tables, and keeps places within 32 bits when they have ten more for their fractions.
const MAX_EXTENT: usize = 1 << 20;

/// How the results along one axis lie over the input.
#[derive(Clone, Copy)]
struct Axis {
    count: usize,
    /// The results are `over / under` pixels apart.
    over: usize,
    under: usize,
    /// Whether a pixel lies at its centre, and not at its corner.
    is_centred: bool,
}

impl Axis {
    /// Where a result lies, from the edge of the input.
    fn place(&self, result: usize) -> f32 {
        (result as f32 + self.offset()) * (self.over as f32 / self.under as f32)
    }

    fn offset(&self) -> f32 {
        if self.is_centred { 0.5 } else { 0.0 }
    }

    /// Where a result lies among the input's pixels, in 1,024ths, as the references have it for signed integers.
    fn fixed_place(&self, result: &Expr) -> Expr {
        let [first, step] = self.fixed_steps();
        (result * step + first).max(0)
    }

    fn fixed_steps(&self) -> [i32; 2] {
        let step = ((1024 * self.over + self.under / 2) / self.under) as i32;
        [if self.is_centred { step / 2 - 512 } else { 0 }, step]
    }

    /// What a host's loop mixes for each result, out of `len` pixels.
    fn taps(&self, len: usize, is_signed: bool) -> Vec<[u32; 3]> {
        let ([first, step], last) = (self.fixed_steps(), len as u32 - 1);
        let tap = |result: usize| {
            let fixed = (result as i32).wrapping_mul(step).wrapping_add(first).max(0) as u32;
            let place = self.place(result) - self.offset();
            let before = place.floor().max(0.0);
            let [before, after, share] = match is_signed {
                true => [fixed >> 10, (fixed >> 10) + 1, fixed & 1023],
                false => [before as u32, place.ceil() as u32, (place - before).to_bits()],
            };
            [before.min(last), after.min(last), share]
        };
        (0..self.count).map(tap).collect()
    }

    fn table<T: kernlet_core::Element>(
        &self,
        op: &mut Op<'_, '_>,
        entry: impl Fn(f32) -> T,
    ) -> Result<Value> {
        let entries: Vec<T> = (0..self.count).map(|result| entry(self.place(result))).collect();
        Ok(op.graph().constant_from(&[self.count], &entries)?)
    }
}

/// The input, the result's shape, and its rows and columns.
fn operands(
    op: &mut Op<'_, '_>,
    align_corners: bool,
    is_centred: bool,
) -> Result<(Value, [usize; 4], [Axis; 2])> {
    let x = op.input_of(0, ELEMENTS)?;
    let [batch, height, width, channels] = picture(x, "input")?;
    let [rows @ (1..), columns @ (1..)] = op.sizes(1, "size")?[..] else {
        return malformed("its size must be two positive numbers");
    };
    ensure!(op.output_element(0)? == x.element(), "its input and its output must have one type");
    if height.max(width).max(rows).max(columns) > MAX_EXTENT {
        return unsupported(format!("with more than {MAX_EXTENT} rows or columns"));
    }
    let axes = [(height, rows), (width, columns)].map(|(len, count)| {
        let ends = usize::from(align_corners && count > 1);
        Axis { count, over: len - ends, under: count - ends, is_centred }
    });
    Ok((x, [batch, rows, columns, channels], axes))
}

pub(super) fn nearest(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::ResizeNearestNeighborOptions = op.options()?;
    let (x, shape, [down, across]) = operands(op, options.align_corners, options.half_pixel_centers)?;
    let pixel = |place: f32| if options.align_corners { place.round() as i32 } else { place as i32 };
    let (rows, columns) = (down.table(op, pixel)?, across.table(op, pixel)?);
    op.give_map(&shape, |at| x.at(&[&at[0], &rows.at_index(&at[1]), &columns.at_index(&at[2]), &at[3]]))
}

pub(super) fn bilinear(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::ResizeBilinearOptions = op.options()?;
    ensure!(
        !(options.align_corners && options.half_pixel_centers),
        "it cannot both align corners and centre pixels"
    );
    let (x, shape, axes) = operands(op, options.align_corners, options.half_pixel_centers)?;
    let is_signed = matches!(x.element(), Element::I8 | Element::I16);
    let y = match is_signed {
        true => op.graph().map(x.element(), &shape, |at| signed_bilinear(x, &axes, at))?,
        false => float_bilinear(op, x, shape, &axes)?,
    };
    op.graph().offer_bilinear(y, x, [0, 1].map(|n| axes[n].taps(x.shape()[1 + n], is_signed)));
    op.give(y)
}

fn float_bilinear(op: &mut Op<'_, '_>, x: Value, shape: [usize; 4], axes: &[Axis; 2]) -> Result<Value> {
    let mut table = |axis: &Axis| axis.table(op, |place| place - axis.offset());
    let places = [table(&axes[0])?, table(&axes[1])?];
    Ok(op.graph().map(x.element(), &shape, |at| {
        // The two pixels along each axis, with their weights.
        let [rows, columns] = [0, 1].map(|n| {
            let place = places[n].at_index(&at[1 + n]);
            let first = place.floor().max(0);
            let share = &place - &first;
            [(first.to_i32(), -&share + 1), (place.ceil().to_i32(), share)]
        });
        let term = |row: usize, column: usize| {
            let ((y, down), (x_at, across)) = (&rows[row], &columns[column]);
            x.at(&[&at[0], y, x_at, &at[3]]).to_f32() * down * across
        };
        let sum = term(0, 0) + term(1, 0) + term(0, 1) + term(1, 1);
        if x.element().is_float() { sum } else { (sum + 0.5).to_i32() }
    })?)
}

/// The weighted sum has 20 bits of fraction, and is rounded with halves away from zero.
fn signed_bilinear(x: Value, axes: &[Axis; 2], at: &[Expr]) -> Expr {
    let [down, across] = [0, 1].map(|n| axes[n].fixed_place(&at[1 + n]));
    let mix = |place: &Expr, [first, second]: [Expr; 2]| (&first << 10) + (second - first) * (place & 1023);
    let lines = [0, 1].map(|row| {
        mix(
            &across,
            [0, 1].map(|column| x.at(&[&at[0], &((&down >> 10) + row), &((&across >> 10) + column), &at[3]])),
        )
    });
    // A sum of `INT16` needs 36 bits, so the lines are mixed in two parts.
    let low = mix(&down, lines.each_ref().map(|line| line & 1023));
    let high = mix(&down, lines.map(|line| line >> 10)) + (&low >> 10);
    let is_negative_half = high.lt(0) & (low & 1023).eq(0);
    (high + 512 - is_negative_half.to_i32()) >> 10
}
