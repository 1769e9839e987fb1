//! Builds random graphs of every kind of node, with inputs for them.
//!
//! Floats are small whole numbers, so that sums of them are exact in any order.

use fastrand::Rng;

use super::{Convolution, Element, Expr, Graph, Reduction, Value};

const ELEMENTS: [Element; 10] = {
    use Element::{Bool, F16, F32, I8, I16, I32, I64, U8, U32};
    [Bool, I8, U8, I16, I32, U32, I64, F16, F32, Element::Fixed(12)]
};

/// A graph, and the bytes of its inputs in each of a few runs.
pub fn generate(seed: u64) -> (Graph, Vec<Vec<Vec<u8>>>) {
    let mut generator = Generator { rng: Rng::with_seed(seed), graph: Graph::new(), values: Vec::new() };
    generator.graph.reuse_inputs(seed % 3 == 1);
    let mut states = Vec::new();
    for _ in 0..2 {
        let (element, shape) = (generator.pick(&ELEMENTS), generator.shape());
        let initial = generator.constant(element, &shape);
        states.push(generator.graph.state(initial).unwrap());
        let (element, shape) = (generator.pick(&ELEMENTS), generator.shape());
        let input = generator.graph.input("x", element, &shape).unwrap();
        generator.values.extend([initial, states[states.len() - 1], input]);
    }
    for _ in 0..generator.rng.usize(4..12) {
        let value = generator.node();
        generator.values.push(value);
    }
    for state in states {
        let from = generator.operand();
        let next = generator.graph.map(state.element(), state.shape(), |at| {
            convert(
                &(integer(&state.at(at))
                    + integer(&from.at_index(at.iter().fold(Expr::from(0), |sum, x| sum + x)))),
                state.element(),
            )
        });
        generator.graph.update(state, next.unwrap()).unwrap();
    }
    for output in [generator.values[generator.values.len() - 1], generator.pick(&generator.values.clone())] {
        generator.graph.output("y", output).unwrap();
    }
    let inputs: Vec<Value> = generator.graph.inputs().iter().map(|&(_, value)| value).collect();
    let runs =
        (0..3).map(|_| inputs.iter().map(|input| generator.bytes(input.element(), input.len())).collect());
    let runs = runs.collect();
    (generator.graph, runs)
}

/// The element at `at` of tensors that are joined along an axis.
pub fn concatenation(parts: &[Value], axis: usize, at: &[Expr]) -> Expr {
    let mut start = 0;
    parts.iter().fold(parts[0].at(at), |before, part| {
        let mut own = at.to_vec();
        own[axis] = &at[axis] - start;
        let element = at[axis].lt(start).select(before, part.at(&own));
        start += part.shape()[axis];
        element
    })
}

fn integer(x: &Expr) -> Expr {
    x.to_i32()
}

/// An `i32` as the type that `element` takes.
fn convert(x: &Expr, element: Element) -> Expr {
    match element {
        Element::Bool => (x & 1).to_bool(),
        Element::U32 => x.to_u32(),
        Element::F16 | Element::F32 | Element::Fixed(_) => (x % 16).to_f32(),
        _ => x.clone(),
    }
}

struct Generator {
    rng: Rng,
    graph: Graph,
    values: Vec<Value>,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Most often the latest value, so that chains form.
    fn operand(&mut self) -> Value {
        let last = self.values.len() - 1;
        self.values[if self.rng.u8(..3) > 0 { last } else { self.rng.usize(..=last) }]
    }

    fn shape(&mut self) -> Vec<usize> {
        (0..self.rng.usize(1..=4)).map(|_| self.rng.usize(1..=5)).collect()
    }

    fn bytes(&mut self, element: Element, len: usize) -> Vec<u8> {
        let one = |_| match element {
            Element::Bool => vec![self.rng.u8(..2)],
            Element::F16 => self.pick(&[0u16, 0x3c00, 0xc000, 0x4500]).to_le_bytes().into(),
            Element::F32 => f32::from(self.rng.i8(-9..=9)).to_le_bytes().into(),
            Element::Fixed(_) => self.rng.i32(-40_000..40_000).to_le_bytes().into(),
            Element::I64 => i64::from(self.rng.i32(..)).to_le_bytes().into(),
            _ => (0..element.size()).map(|_| self.rng.u8(..)).collect(),
        };
        (0..len).flat_map(one).collect()
    }

    fn constant(&mut self, element: Element, shape: &[usize]) -> Value {
        let bytes = self.bytes(element, shape.iter().product());
        self.graph.constant(element, shape, &bytes).unwrap()
    }

    fn node(&mut self) -> Value {
        let (x, other, element) = (self.operand(), self.operand(), self.pick(&ELEMENTS));
        let (mut shape, axis) = (x.shape().to_vec(), self.rng.usize(..x.shape().len()));
        let with = |at: &[Expr], coordinate: Expr| [&at[..axis], &[coordinate], &at[axis + 1..]].concat();
        let (choice, few) = (self.rng.u8(..5), self.rng.usize(1..=3));
        let made = match self.rng.u8(..12) {
            0 => {
                let first =
                    (1..=x.len()).filter(|extent| x.len().is_multiple_of(*extent)).nth(few).unwrap_or(1);
                x.reshape(&[first, x.len() / first])
            }
            1 => {
                shape.swap(0, axis);
                self.graph.map(x.element(), &shape, |at| {
                    let mut at = at.to_vec();
                    at.swap(0, axis);
                    x.at(&at)
                })
            }
            2 => {
                let last = std::mem::replace(&mut shape[axis], x.shape()[axis].div_ceil(few)) * few - few;
                self.graph.map(x.element(), &shape, |at| x.at(&with(at, Expr::from(last) - &at[axis] * few)))
            }
            3 if x.len() < 500 => {
                shape[axis] += 2 * few;
                self.graph.map(x.element(), &shape, |at| {
                    let inner = &at[axis] - few;
                    let is_inside = inner.ge(0) & inner.lt(x.shape()[axis]);
                    is_inside.select(x.at(&with(at, inner)), convert(&Expr::from(3), x.element()))
                })
            }
            4 => self
                .graph
                .map(x.element(), &shape, |at| x.at(&with(at, integer(&other.at_index(&at[axis])) % 7))),
            5 => {
                let reduction = [Reduction::Sum, Reduction::Product, Reduction::Min, Reduction::Max]
                    [usize::from(choice % 4)];
                let extent = std::mem::replace(&mut shape[axis], 1);
                self.graph.map(element, &shape, |at| {
                    convert(
                        &Expr::reduce(reduction, &[extent], |k| integer(&x.at(&with(at, k[0].clone())))),
                        element,
                    )
                })
            }
            6 if x.len() < 500 => return self.convolution(x),
            7 | 8 if x.len() < 200 => {
                let axis = if choice > 0 { 0 } else { axis };
                let mut parts = vec![x];
                for _ in 0..few {
                    shape[axis] = self.pick(&[1, 2, 4]);
                    let from = self.operand();
                    let part = |at: &[Expr]| convert(&(integer(&from.at_index(&at[axis])) + 1), x.element());
                    parts.insert(
                        self.rng.usize(..=parts.len()),
                        self.graph.map(x.element(), &shape, part).unwrap(),
                    );
                }
                self.values.push(parts[0]);
                shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
                self.graph.map(x.element(), &shape, |at| concatenation(&parts, axis, at))
            }
            9 => {
                // Two readers keep `x` stored, and the second may overwrite it.
                let least =
                    |_: &[Expr]| Expr::reduce(Reduction::Min, &[x.len()], |k| integer(&x.at_index(&k[0])));
                let least = self.graph.map(Element::I32, &[], least).unwrap();
                self.graph
                    .map(x.element(), &shape, |at| convert(&(integer(&x.at(at)) - least.at(at)), x.element()))
            }
            _ => self.graph.map(element, &shape, |at| {
                let (a, b) = (integer(&x.at(at)), integer(&other.at_index(&at[axis] + few)));
                let result = match choice {
                    0 => &a * &b + 1,
                    1 => (&a / &b).max(&a % &b),
                    2 => (&a >> &b) ^ (a.to_u32() << few).leading_zeros().to_i32(),
                    3 => a.le(&b).select(a.abs(), -&b),
                    _ => ((&a % 9).to_f32() * 0.5 - (&b % 9).to_f32()).floor().to_i32(),
                };
                convert(&result, element)
            }),
        };
        made.unwrap()
    }

    fn convolution(&mut self, x: Value) -> Value {
        let mut shape = [1; 4];
        shape[4 - x.shape().len()..].copy_from_slice(x.shape());
        let element = self.pick(&[Element::I8, Element::U8, Element::F32]);
        let picture = self.graph.map(element, &shape, |at| convert(&integer(&x.at(at)), element)).unwrap();
        let groups = self.pick(&[1, shape[3]]);
        let taps =
            [self.rng.usize(1..=3), self.rng.usize(1..=3), shape[3] / groups, groups * self.rng.usize(1..=2)];
        let filters = self.constant(element, &taps);
        let mut how = Convolution::default();
        for (axis, taps) in taps[..2].iter().enumerate() {
            (how.stride[axis], how.dilation[axis]) = (self.rng.usize(1..=2), self.rng.usize(1..=2));
            let reach = (taps - 1) * how.dilation[axis];
            let before = self.rng.usize(..=reach);
            how.padding[axis] = [before, reach - before];
        }
        if element != Element::F32 {
            (how.input_zero, how.filter_zero) = (self.rng.i32(-9..9), self.rng.i32(-9..9));
        }
        let sums = self.graph.convolve(picture, filters, &how).unwrap();
        // The sign of a sum of zeros is not specified.
        let is_float = element == Element::F32;
        if is_float {
            self.graph.map(element, sums.shape(), |at| sums.at(at).to_i32().to_f32()).unwrap()
        } else {
            sums
        }
    }
}
