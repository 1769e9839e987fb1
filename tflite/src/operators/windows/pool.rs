//! Pooling. As in the references, integers are not rescaled, and the activation is in the result's terms.

use kernlet_graph::Reduction;

use super::*;
use crate::operators::quantised::fused;

pub(super) fn average(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, ELEMENTS)?;
    pool(op, x, |window| {
        let (sum, count) = (window.sum(|x| x), window.count());
        if x.element().is_float() {
            return sum / count.to_f32();
        }
        let half = &count >> 1;
        (&sum + sum.gt(0).select(&half, -&half)) / count
    })
}

pub(super) fn max(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, ELEMENTS)?;
    pool(op, x, Window::max)
}

pub(super) fn l2(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, &[Element::F32])?;
    pool(op, x, |window| (window.sum(|x| &x * &x) / window.count().to_f32()).sqrt())
}

/// The part of one result's window that lies in the picture. Each pair is for rows, then for columns.
struct Window {
    x: Value,
    batch: Expr,
    channel: Expr,
    start: [Expr; 2],
    end: [Expr; 2],
    /// The most that any result's part has.
    taps: [usize; 2],
    is_padded: bool,
}

impl Window {
    fn count(&self) -> Expr {
        if self.is_padded {
            (&self.end[0] - &self.start[0]) * (&self.end[1] - &self.start[1])
        } else {
            product(&self.taps).into()
        }
    }

    fn sum(&self, term: impl FnOnce(Expr) -> Expr) -> Expr {
        Expr::reduce(Reduction::Sum, &self.taps, |tap| {
            let [y, x] = [0, 1].map(|n| &self.start[n] + &tap[n]);
            let term = term(self.x.at(&[&self.batch, &y, &x, &self.channel]));
            if self.is_padded { (y.lt(&self.end[0]) & x.lt(&self.end[1])).select(term, 0) } else { term }
        })
    }

    /// A tap past the end reads the last pixel again.
    fn max(&self) -> Expr {
        Expr::reduce(Reduction::Max, &self.taps, |tap| {
            let place = |n: usize| &self.start[n] + &tap[n];
            let [y, x] =
                [0, 1].map(|n| if self.is_padded { place(n).min(&self.end[n] - 1) } else { place(n) });
            self.x.at(&[&self.batch, &y, &x, &self.channel])
        })
    }
}

fn pool(op: &mut Op<'_, '_>, x: Value, result: impl FnOnce(&Window) -> Expr) -> Result<()> {
    let options: schema::Pool2DOptions = op.options()?;
    let ([batch, height, width, channels], activate) =
        (picture(x, "input")?, fused(op, options.fused_activation_function)?);
    ensure!(op.output_element(0)? == x.element(), "its input and its output must have one type");
    let (len, stride) = ([height, width], [options.stride_h, options.stride_w]);
    let size = [
        positive(options.filter_height, "window's height")?,
        positive(options.filter_width, "window's width")?,
    ];
    let span = |n: usize| Span::new(len[n], size[n], options.padding, stride[n], 1);
    let spans = [span(0)?, span(1)?];
    op.give_map(&[batch, spans[0].count, spans[1].count, channels], |at| {
        activate(result(&Window {
            x,
            batch: at[0].clone(),
            channel: at[3].clone(),
            start: [0, 1].map(|n| spans[n].start(&at[1 + n]).max(0)),
            end: [0, 1].map(|n| (spans[n].start(&at[1 + n]) + size[n]).min(len[n])),
            taps: [0, 1].map(|n| size[n].min(len[n])),
            is_padded: spans.iter().any(|span| span.padding != [0, 0]),
        }))
    })
}
