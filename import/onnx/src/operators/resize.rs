//! Resizing, one axis at a time by tables that are worked out at import; and sampling at places that a tensor gives.

use super::*;

pub(super) const OPERATORS: &[Entry] =
    &[("GridSample", grid_sample), ("Resize", resize), ("Upsample", resize)];

/// How a result's place becomes a place in the input.
const TRANSFORMS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];
/// The most entries in the tables of one axis.
const MAX_TAPS: usize = 1 << 22;

struct Rule {
    mode: &'static str,
    transform: &'static str,
    rounding: &'static str,
    cubic: f64,
    excludes_outside: bool,
    is_smoothed: bool,
}

/// One axis of a resize.
#[derive(Clone, Copy)]
struct Axis {
    from: usize,
    to: usize,
    scale: f64,
    /// The part of the input that is taken, as shares of it.
    region: [f64; 2],
}

impl Rule {
    fn place(&self, axis: &Axis, result: f64) -> f64 {
        let (Axis { scale, region: [start, end], .. }, last) = (*axis, axis.from as f64 - 1.0);
        let (width, centred) = (scale * axis.from as f64, (result + 0.5) / scale - 0.5);
        match self.transform {
            "pytorch_half_pixel" if axis.to == 1 => 0.0,
            "align_corners" if width == 1.0 => 0.0,
            "align_corners" => result * last / (width - 1.0),
            "asymmetric" => result / scale,
            "tf_half_pixel_for_nn" => centred + 0.5,
            "tf_crop_and_resize" if width == 1.0 => (start + end) / 2.0 * last,
            "tf_crop_and_resize" => (start + result * (end - start) / (width - 1.0)) * last,
            "half_pixel_symmetric" => centred + axis.from as f64 / 2.0 * (1.0 - axis.to as f64 / width),
            _ => centred,
        }
    }

    /// How many times wider the filter is made, and how far it then reaches to each side.
    fn reach(&self, axis: &Axis) -> (f64, usize) {
        let stretch = if self.is_smoothed { axis.scale.recip().max(1.0) } else { 1.0 };
        (stretch, (stretch * if self.mode == "cubic" { 2.0 } else { 1.0 }).ceil() as usize)
    }

    /// The pixels that make the result at this place, with their weights.
    fn taps(&self, axis: &Axis, place: f64) -> Vec<(i32, f32)> {
        let nearest = match self.rounding {
            "floor" => place.floor(),
            "ceil" => place.ceil(),
            "round_prefer_ceil" => (place + 0.5).floor(),
            _ => (place - 0.5).ceil(),
        };
        if self.mode == "nearest" {
            return vec![(nearest as i32, 1.0)];
        }
        let ((stretch, reach), a) = (self.reach(axis), self.cubic);
        let weight = |pixel: f64| match (pixel - place).abs() / stretch {
            _ if self.excludes_outside && !(0.0..axis.from as f64).contains(&pixel) => 0.0,
            x if self.mode == "linear" => (1.0 - x).max(0.0),
            x @ ..=1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            x @ ..2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * a,
            _ => 0.0,
        };
        let pixels = (1..=2 * reach).map(|tap| place.floor() + tap as f64 - reach as f64);
        let total: f64 = pixels.clone().map(weight).sum();
        pixels.map(|pixel| (pixel as i32, (weight(pixel) / total) as f32)).collect()
    }
}

fn resize(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, is_old, outside) = (op.input(0)?, op.version() < 11, op.float("extrapolation_value", 0.0));
    let rule = Rule {
        mode: op.choice("mode", &["nearest", "linear", "cubic"])?,
        transform: op
            .choice("coordinate_transformation_mode", if is_old { &["asymmetric"] } else { TRANSFORMS })?,
        rounding: op.choice(
            "nearest_mode",
            if is_old { &["floor"] } else { &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] },
        )?,
        cubic: op.float("cubic_coeff_a", -0.75).into(),
        excludes_outside: op.flag("exclude_outside", false),
        is_smoothed: op.flag("antialias", false),
    };
    if !x.element.is_float() && rule.mode != "nearest" {
        return unsupported("that mixes integers");
    }
    let mut y = x.clone();
    for (n, axis) in resized_axes(op, &x, rule.transform == "tf_crop_and_resize")? {
        if axis.scale == 1.0 && axis.region == [0.0, 1.0] && rule.transform != "tf_half_pixel_for_nn" {
            continue;
        }
        ensure!(
            axis.from > 0
                && axis.scale > 0.0
                && (1..=MAX_TAPS).contains(&axis.to.saturating_mul(rule.reach(&axis).1)),
            "it cannot resize an axis of {} to {}",
            axis.from,
            axis.to
        );
        let places: Vec<f64> = (0..axis.to).map(|result| rule.place(&axis, result as f64)).collect();
        let (pixels, weights): (Vec<_>, Vec<_>) =
            places.iter().flat_map(|&place| rule.taps(&axis, place)).unzip();
        let is_outside: Vec<u8> =
            places.iter().map(|place| (!(0.0..=axis.from as f64 - 1.0).contains(place)).into()).collect();
        let (taps, pixels, weights, is_outside) = (
            pixels.len() / axis.to,
            op.list(Element::I32, &pixels)?,
            op.list(Element::F32, &weights)?,
            op.list(Element::Bool, &is_outside)?,
        );
        y = op.map(x.element, &resized(&y.shape, &[n], axis.to), &y.order, |at| {
            let pixel = |entry: &[Expr]| y.at(&moved(at, n, pixels.at(entry)));
            let term =
                |tap: &[Expr]| pixel(&[&at[n] * taps + &tap[0]]) * weights.at(&[&at[n] * taps + &tap[0]]);
            let mixed =
                if taps == 1 { pixel(&at[n..=n]) } else { Expr::reduce(Reduction::Sum, &[taps], term) };
            if rule.transform == "tf_crop_and_resize" {
                is_outside.at(&at[n..=n]).select(number(x.element, outside.into()), mixed)
            } else {
                mixed
            }
        })?;
    }
    Ok(y)
}

fn resized_axes(op: &mut Op<'_>, x: &Tensor, is_cropped: bool) -> Result<Vec<(usize, Axis)>> {
    let (axes, policy) = (
        axes(op.integers("axes", None)?, x.rank())?,
        op.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?,
    );
    let (stated, scales_at) =
        (op.attribute("scales").map(|scales| scales.floats.clone()), if op.version() < 11 { 1 } else { 2 });
    let mut floats = |n: usize, name: &str| {
        op.optional(n).map_or(Ok(Vec::new()), |given| op.known::<f32>(&given, Element::F32, name))
    };
    let (scales, region) = (
        stated.map_or_else(|| floats(scales_at, "scales"), Ok)?,
        if is_cropped { floats(1, "roi")? } else { Vec::new() },
    );
    let extents = sizes(&op.integers("sizes", 3)?.unwrap_or_default(), "sizes")?;
    ensure!(
        scales.len() + extents.len() == axes.len() && scales.len().min(extents.len()) == 0,
        "it needs a scale or a size for each of {} axes",
        axes.len()
    );
    let ratios = || extents.iter().zip(&axes).map(|(&to, &axis)| to as f64 / x.shape[axis] as f64);
    let axis = |(n, &axis): (usize, &usize)| {
        let from = x.shape[axis];
        let scale = match (scales.get(n), policy) {
            (Some(&scale), _) => scale.into(),
            (_, "not_larger") => ratios().fold(f64::INFINITY, f64::min),
            (_, "not_smaller") => ratios().fold(0.0, f64::max),
            _ => extents[n] as f64 / from as f64,
        };
        let to = (scale * from as f64 + if scales.is_empty() { 0.5 } else { 0.0 }) as usize;
        (
            axis,
            Axis {
                from,
                to,
                scale,
                region: [(n, 0.0), (axes.len() + n, 1.0)]
                    .map(|(n, default)| region.get(n).map_or(default, |&share| share.into())),
            },
        )
    };
    Ok(axes.iter().enumerate().map(axis).collect())
}

fn grid_sample(op: &mut Op<'_>) -> Result<Tensor> {
    let x = op.ranked(0, 3..=5)?;
    let (grid, rank, aligns) =
        (op.ranked(1, x.rank()..=x.rank())?, x.rank() - 2, op.flag("align_corners", false));
    ensure!(
        grid.shape[0] == x.shape[0] && grid.shape[rank + 1] == rank && x.len() > 0,
        "a grid of {:?} does not suit the shape {:?}",
        grid.shape,
        x.shape
    );
    let is_linear = op.choice("mode", &["linear", "bilinear", "nearest"])? != "nearest";
    let padding = op.choice("padding_mode", &["zeros", "border", "reflection"])?;
    op.map(x.element, &[&x.shape[..2], &grid.shape[1..=rank]].concat(), &x.order, |at| {
        let place = |n: usize| {
            let (share, len) = (
                (grid.at(&[&at[..1], &at[2..], &[(rank - 1 - n).into()]].concat()) + 1) * 0.5,
                x.shape[2 + n] as f32,
            );
            let share = if padding == "reflection" {
                (&share - (&share * 0.5).round_ties_even() * 2).abs()
            } else {
                share
            };
            let place = if aligns { share * (len - 1.0) } else { share * len - 0.5 };
            if padding == "zeros" { place.clamp(-2, len + 1.0) } else { place.clamp(0, len - 1.0) }
        };
        Expr::reduce(Reduction::Sum, &vec![1 + usize::from(is_linear); rank], |corner| {
            let (mut from, mut weight) = (at[..2].to_vec(), Expr::from(1.0));
            for (n, (place, corner)) in (0..rank).map(place).zip(corner).enumerate() {
                let pixel = if is_linear { place.floor() + corner.to_f32() } else { place.round_ties_even() };
                weight = is_inside(&pixel, x.shape[2 + n])
                    .select(if is_linear { weight * (-(&pixel - place).abs() + 1) } else { weight }, 0);
                from.push(pixel.to_i32());
            }
            x.at(&from) * weight
        })
    })
}
