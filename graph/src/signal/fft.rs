//! Fast Fourier transforms of rows, as one map for each stage.
//!
//! Integers are fractions, which each stage divides by its radix. To give TFLite Micro's bits, the stages have the
//! radices of KISS FFT, and round where it does. Floats take the same path, undivided.
#![allow(missing_docs, reason = "it serves the importers, and may change")]

use std::f64::consts::PI;
use std::ops::{Add, Sub};

use super::levels::wrap_to_i16;
use crate::{Element, Expr, Graph, Result, Value, Wide};

/// Bounds the table of twiddle factors.
const MAX_LENGTH: usize = 1 << 20;

#[derive(Clone)]
struct Complex {
    re: Expr,
    im: Expr,
}

impl Complex {
    /// The pair at these coordinates, which leave out the last axis.
    fn load(pairs: Value, at: &[&Expr]) -> Self {
        let [re, im] = [0, 1].map(|part| pairs.at(&[at, &[&Expr::from(part)]].concat()));
        Self { re, im }
    }

    fn map(&self, function: impl Fn(&Expr) -> Expr) -> Self {
        Self { re: function(&self.re), im: function(&self.im) }
    }

    fn conjugate(&self) -> Self {
        Self { re: self.re.clone(), im: -&self.im }
    }

    fn times_i(&self) -> Self {
        Self { re: -&self.im, im: self.re.clone() }
    }

    /// The real part for 0, and the imaginary for 1.
    fn part(&self, part: &Expr) -> Expr {
        part.eq(0).select(&self.re, &self.im)
    }
}

impl Add for &Complex {
    type Output = Complex;

    fn add(self, other: Self) -> Complex {
        Complex { re: &self.re + &other.re, im: &self.im + &other.im }
    }
}

impl Sub for &Complex {
    type Output = Complex;

    fn sub(self, other: Self) -> Complex {
        Complex { re: &self.re - &other.re, im: &self.im - &other.im }
    }
}

/// A transform of `F32`, `I16` or `I32`.
#[derive(Clone, Copy, Debug)]
pub struct Fft {
    pub element: Element,
    pub is_inverse: bool,
}

/// Transforms.
impl Fft {
    /// Why there is no transform of so many complex points, in words that follow an operator's name.
    pub fn lack(points: usize) -> Option<String> {
        match radices(points) {
            _ if points > MAX_LENGTH => Some(format!("of more than {MAX_LENGTH} complex points")),
            None => Some("of a length with a prime factor above 5".into()),
            Some(_) => None,
        }
    }

    /// From `[rows, length]` to `[rows, length / 2 + 1, 2]`. Even and odd samples go through as the two parts of one
    /// complex signal, whose spectrum is then untangled.
    pub fn of_real(self, graph: &mut Graph, x: Value) -> Result<Value> {
        let (rows, half) = (x.shape()[0], x.shape()[1] / 2);
        let packed = self.of_complex(graph, x.reshape(&[rows, half, 2])?)?;
        let twiddles = self.untangling_twiddles(graph, half)?;
        graph.map(self.element, &[rows, half + 1, 2], |at| {
            let (bin, is_low) = fold(&at[1], half);
            let (even, odd) = self.untangle(packed, twiddles, &at[0], &bin, half);
            let inner = is_low.select((&even + &odd).part(&at[2]), (&even - &odd).conjugate().part(&at[2]));
            let Complex { re, im } = self.divided(&Complex::load(packed, &[&at[0], &0.into()]), 2);
            let end = at[2].eq(0).select(is_low.select(&re + &im, re - im), 0);
            bin.eq(0).select(end, self.half(&inner))
        })
    }

    /// From `[rows, length / 2 + 1, 2]` to `[rows, length]`. Floats come out `length` times too large.
    pub fn to_real(self, graph: &mut Graph, spectrum: Value) -> Result<Value> {
        let (rows, half) = (spectrum.shape()[0], spectrum.shape()[1] - 1);
        let twiddles = self.untangling_twiddles(graph, half)?;
        let packed = graph.map(self.element, &[rows, half, 2], |at| {
            let (bin, is_low) = fold(&at[1], half);
            let (even, odd) = self.untangle(spectrum, twiddles, &at[0], &bin, half);
            let inner = is_low.select((&even + &odd).part(&at[2]), (&even - &odd).conjugate().part(&at[2]));
            let [first, last] = [0, half].map(|bin| Complex::load(spectrum, &[&at[0], &bin.into()]).re);
            let ends = Complex { re: &first + &last, im: first - last }.map(|x| self.wrap(x));
            bin.eq(0).select(self.divided(&ends, 2).part(&at[2]), inner)
        })?;
        self.of_complex(graph, packed)?.reshape(&[rows, 2 * half])
    }

    /// Of `[rows, length, 2]`.
    pub fn of_complex(self, graph: &mut Graph, mut x: Value) -> Result<Value> {
        let (rows, length) = (x.shape()[0], x.shape()[1]);
        if let Some(lack) = Self::lack(length) {
            return Err(graph.error(format!("there is no FFT {lack}")));
        }
        let twiddles = self.twiddles(graph, length, |k| -2.0 * PI * k / length as f64)?;
        // A row holds `count` spectra of `width` bins. Spectrum `s` is that of every `count`th sample, from `s` on.
        let mut width = 1;
        for radix in radices(length).into_iter().flatten().rev() {
            let count = length / (width * radix);
            let narrower = x.reshape(&[rows, radix, count, width, 2])?;
            x = graph.map(self.element, &[rows, count, radix, width, 2], |at| {
                let (output, bin, part) = (&at[2], &at[3], &at[4]);
                let input = |n: usize| {
                    self.divided(&Complex::load(narrower, &[&at[0], &n.into(), &at[1], bin]), radix)
                };
                let twiddle = |n: usize| Complex::load(twiddles, &[&(bin * (n * count))]);
                let turned = (1..radix).map(|n| self.product(&input(n), &twiddle(n)));
                let inputs: Vec<_> = [input(0)].into_iter().chain(turned).collect();
                let root = |n: usize| Complex::load(twiddles, &[&(n * length / radix).into()]);
                let outputs = self.butterfly(&inputs, root);
                (1..radix)
                    .fold(outputs[0].part(part), |rest, n| output.eq(n).select(outputs[n].part(part), rest))
            })?;
            width *= radix;
        }
        x.reshape(&[rows, length, 2])
    }

    /// The transform of two to five numbers. `root` gives the powers of the root of unity of that order.
    fn butterfly(self, x: &[Complex], root: impl Fn(usize) -> Complex) -> Vec<Complex> {
        let both = |a: &Complex, b: &Complex| [a + b, a - b];
        let scaled = |z: &Complex, by: &Expr| z.map(|x| self.dot(&[(x, by)]));
        match x {
            [a, b, c] => {
                let [sum, difference] = both(b, c);
                let middle = a - &sum.map(|x| self.half(x));
                let [second, third] = both(&middle, &scaled(&difference, &root(1).im).times_i());
                vec![a + &sum, second, third]
            }
            [a, b, c, d] => {
                let ([even_sum, even_difference], [odd_sum, odd_difference]) = (both(a, c), both(b, d));
                let [first, third] = both(&even_sum, &odd_sum);
                let [plus, minus] = both(&even_difference, &odd_difference.times_i());
                if self.is_inverse {
                    vec![first, plus, third, minus]
                } else {
                    vec![first, minus, third, plus]
                }
            }
            [a, b, c, d, e] => {
                let ([outer_sum, outer_difference], [inner_sum, inner_difference]) = (both(b, e), both(c, d));
                let (one, two) = (root(1), root(2));
                let middle = |outer: &Complex, inner: &Complex| {
                    &(a + &scaled(&outer_sum, &outer.re)) + &scaled(&inner_sum, &inner.re)
                };
                let near = &scaled(&outer_difference, &one.im) + &scaled(&inner_difference, &two.im);
                let far = &scaled(&outer_difference, &two.im) - &scaled(&inner_difference, &one.im);
                let [second, fifth] = both(&middle(&one, &two), &near.times_i());
                let [third, fourth] = both(&middle(&two, &one), &far.times_i());
                vec![&(a + &outer_sum) + &inner_sum, second, third, fourth, fifth]
            }
            _ => both(&x[0], &x[1]).into(),
        }
    }

    /// What the even and the odd samples each add to a bin, from that bin of `z` and its mirror image.
    fn untangle(self, z: Value, twiddles: Value, row: &Expr, bin: &Expr, half: usize) -> (Complex, Complex) {
        let mirrored = Complex::load(z, &[row, &(Expr::from(half) - bin)]).conjugate().map(|x| self.wrap(x));
        let (own, mirrored) = (self.divided(&Complex::load(z, &[row, bin]), 2), self.divided(&mirrored, 2));
        let odd = self.product(&(&own - &mirrored), &Complex::load(twiddles, &[bin]));
        (&own + &mirrored, odd.map(|x| self.wrap(x)))
    }

    fn untangling_twiddles(self, graph: &mut Graph, half: usize) -> Result<Value> {
        self.twiddles(graph, half / 2 + 1, |k| -PI * (k / half as f64 + 0.5))
    }

    /// `count` points of the unit circle. `angle` gives those of the forward transform.
    fn twiddles(self, graph: &mut Graph, count: usize, angle: impl Fn(f64) -> f64) -> Result<Value> {
        let angles = (0..count).map(|k| if self.is_inverse { -angle(k as f64) } else { angle(k as f64) });
        let bytes = angles.flat_map(|angle| [angle.cos(), angle.sin()]).flat_map(|x| {
            let bits = match self.element {
                Element::F32 => (x as f32).to_bits(),
                _ => (0.5 + f64::from(self.one()) * x).floor() as i32 as u32,
            };
            bits.to_le_bytes().into_iter().take(self.element.size())
        });
        graph.constant(self.element, &[count, 2], &bytes.collect::<Vec<_>>())
    }
}

/// Arithmetic.
impl Fft {
    /// The integer that stands for the fraction nearest to 1.
    fn one(self) -> i32 {
        if self.element == Element::I16 { i16::MAX.into() } else { i32::MAX }
    }

    /// A sum of products, rounded once.
    fn dot(self, pairs: &[(&Expr, &Expr)]) -> Expr {
        let sum = || pairs[1..].iter().fold(pairs[0].0 * pairs[0].1, |sum, &(a, b)| sum + a * b);
        match self.element {
            Element::F32 => sum(),
            Element::I16 => (sum() + (1 << 14)) >> 15,
            _ => {
                let half = Wide::from(Expr::from(1 << 30));
                pairs
                    .iter()
                    .fold(half, |sum, &(a, b)| sum + Wide::from(a.clone()) * b.clone())
                    .shifted(31)
                    .to_i32()
            }
        }
    }

    fn product(self, z: &Complex, twiddle: &Complex) -> Complex {
        Complex {
            re: self.dot(&[(&z.re, &twiddle.re), (&z.im, &-&twiddle.im)]),
            im: self.dot(&[(&z.re, &twiddle.im), (&z.im, &twiddle.re)]),
        }
    }

    /// Leaves room for a sum of `radix` integers.
    fn divided(self, z: &Complex, radix: usize) -> Complex {
        let factor = Expr::from(self.one() / radix as i32);
        if self.element.is_float() { z.clone() } else { z.map(|x| self.dot(&[(x, &factor)])) }
    }

    fn half(self, x: &Expr) -> Expr {
        if self.element.is_float() { x * 0.5 } else { x >> 1 }
    }

    /// What storing it would leave.
    fn wrap(self, x: &Expr) -> Expr {
        if self.element == Element::I16 { wrap_to_i16(x.clone()) } else { x.clone() }
    }
}

/// The lower of a bin and its mirror image, and whether the bin is below the middle.
fn fold(bin: &Expr, half: usize) -> (Expr, Expr) {
    let mirrored = Expr::from(half) - bin;
    (bin.min(&mirrored), bin.lt(mirrored))
}

/// The last stage comes first. The references have no other radices either.
fn radices(mut length: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    for radix in [4, 2, 3, 5] {
        while length > 1 && length.is_multiple_of(radix) {
            radices.push(radix);
            length /= radix;
        }
    }
    (length == 1).then_some(radices)
}
