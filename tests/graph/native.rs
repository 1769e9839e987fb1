//! Native steps on a host's processor: products with their epilogues, and the version that a board's program holds.

use fastrand::Rng;
use kernlet::graph::{Convolution, Element, Expr, Graph, Target, Value};
use kernlet::ops::program::{Program, Session};
use kernlet::{Board, DeviceError};

use crate::common;
use crate::programs::{evaluate, run, with_plain_zeros};

pub struct Layers {
    rng: Rng,
    pub graph: Graph,
    pub inputs: Vec<Vec<u8>>,
}

impl Layers {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), graph: Graph::new(), inputs: Vec::new() }
    }

    /// Floats are small whole numbers, so that their sums are exact in any order.
    pub fn tensor(&mut self, element: Element, shape: &[usize], is_input: bool) -> Value {
        let one = |_| match element {
            Element::F32 => f32::from(self.rng.i8(-3..=3)).to_le_bytes().to_vec(),
            Element::F16 => half::f16::from(self.rng.i8(-3..=3)).to_le_bytes().to_vec(),
            Element::I32 => self.rng.i32(-9999..9999).to_le_bytes().to_vec(),
            _ => (0..element.size()).map(|_| self.rng.u8(..)).collect(),
        };
        let bytes: Vec<u8> = (0..shape.iter().product()).flat_map(one).collect();
        if !is_input {
            return self.graph.constant(element, shape, &bytes).unwrap();
        }
        self.inputs.push(bytes);
        self.graph.input("x", element, shape).unwrap()
    }

    fn padded(&mut self, x: Value, sides: [[usize; 2]; 4], border: i32) -> Value {
        let shape: Vec<_> =
            x.shape().iter().zip(sides).map(|(extent, side)| extent + side[0] + side[1]).collect();
        let y = self.graph.map(x.element(), &shape, |at| {
            let inner: Vec<_> = at.iter().zip(sides).map(|(at, side)| at - side[0]).collect();
            let axes = inner.iter().zip(x.shape());
            axes.fold(Expr::from(true), |all, (at, &extent)| all & at.ge(0) & at.lt(extent))
                .select(x.at(&inner), border)
        });
        y.unwrap()
    }

    fn sums(&mut self, element: Element) -> Value {
        let [height, width, channels, count] = [6, 6, 20, 40].map(|most| self.rng.usize(1..most));
        let x = self.tensor(element, &[1, height, width, channels], true);
        let mut how = Convolution::default();
        if element.size() == 1 {
            (how.input_zero, how.filter_zero) = (self.rng.i32(0..128), self.rng.i32(0..2) * 100);
        }
        let [down, across] = [(); 2].map(|()| [(); 2].map(|()| self.rng.usize(..3)));
        let border = how.input_zero + i32::from(self.rng.u8(..4) == 0);
        let x = self.padded(x, [[0, 0], down, across, [0, 0]], border);
        let [rows, columns] = [1, 2].map(|axis| self.rng.usize(1..=x.shape()[axis].min(3)));
        let shape =
            if self.rng.bool() { [rows, columns, channels, count] } else { [rows, columns, 1, channels] };
        let is_input = self.rng.u8(..5) == 0;
        let filters =
            self.tensor(if element == Element::I16 { Element::I8 } else { element }, &shape, is_input);
        self.graph.convolve(x, filters, &how).unwrap()
    }

    /// A map of a few stages, or of something that no loop has.
    fn after_floats(&mut self, x: Value) -> Value {
        let &[_, height, width, channels] = x.shape() else { unreachable!() };
        let mut stages: Vec<(u8, Value)> = Vec::new();
        for _ in 0..self.rng.usize(1..4) {
            let (is_input, fewer) = (self.rng.bool(), self.rng.usize(..channels));
            let other = match self.rng.u8(..5) {
                0 => self.tensor(Element::F32, &[1], is_input),
                1 => self.tensor(Element::F32, &[width, 1], is_input),
                2 => self.tensor(Element::F32, &[channels], is_input),
                _ => {
                    let narrow = self.tensor(Element::F32, &[1, height, width, channels - fewer], is_input);
                    self.padded(narrow, [[0, 0], [0, 0], [0, 0], [0, fewer]], 0)
                }
            };
            stages.push((self.rng.u8(..8), other));
        }
        let y = self.graph.map(Element::F32, x.shape(), |at| {
            stages.iter().fold(x.at(at), |y, (kind, other)| match kind {
                0 | 1 => other.at(at) + y,
                2 => y * other.at(at),
                3 => y.ge(0).select(&y, &y * other.at(at)),
                4 => y.clamp(-20, 50),
                5 => y - 2,
                6 => other.at(at) - y,
                _ => y + x.at(at),
            })
        });
        y.unwrap()
    }

    fn requantised(&mut self, sums: Value, element: Element) -> Value {
        let count = if self.rng.bool() { sums.shape()[3] } else { 1 };
        let multipliers: Vec<i32> = (0..count).map(|_| self.rng.i32(1 << 30..)).collect();
        let shifts: Vec<i32> = (0..count).map(|_| self.rng.i32(-12..2)).collect();
        let [multipliers, shifts] =
            [multipliers, shifts].map(|each| self.graph.constant_from(&[count], &each).unwrap());
        let (bias, zero, is_bent) =
            (self.tensor(Element::I32, &[count], false), self.rng.i32(..2) & 63, self.rng.bool());
        let y = self.graph.map(element, sums.shape(), |at| {
            let (x, shift) = (sums.at(at) + bias.at(at), shifts.at(at));
            let scaled = (x << shift.max(0)).high_product(multipliers.at(at)).rounding_shift((-shift).max(0));
            let level = (scaled + zero).clamp(if element == Element::U8 { 0 } else { -128 }, 127);
            // So long a function of a byte becomes a table.
            if is_bent { ((&level * &level / 7 + &level).abs() % 100) >> 1 } else { level }
        });
        y.unwrap()
    }
}

pub fn layer(seed: u64) -> (Graph, Vec<Vec<u8>>) {
    let mut layers = Layers::new(seed);
    let element = [Element::F32, Element::I8, Element::F32, Element::U8, Element::I16][seed as usize % 5];
    let mut y = layers.sums(element);
    for _ in 0..if element == Element::F32 { 3 } else { 1 } {
        if layers.rng.u8(..6) == 0 {
            layers.graph.output("early", y).unwrap();
        }
        y = if element == Element::F32 { layers.after_floats(y) } else { layers.requantised(y, element) };
    }
    // Zeros of either sign are equal.
    let y = layers.graph.map(Element::I32, y.shape(), |at| y.at(at).to_i32()).unwrap();
    layers.graph.output("y", y).unwrap();
    (layers.graph, layers.inputs)
}

#[test]
fn random_epilogues_give_what_the_evaluator_gives() {
    let device = common::Target::named("soft").open();
    for seed in 0..common::setting("KERNLET_RANDOM_COUNT", 400) {
        let (graph, inputs) = layer(seed);
        let runs = [inputs];
        let got = run(&device, &graph, &Target::device(&device), &runs);
        assert_eq!(
            with_plain_zeros(&graph, got),
            with_plain_zeros(&graph, evaluate(&graph, &runs)),
            "seed {seed}"
        );
    }
}

#[test]
fn a_boards_program_runs_natively_only_where_that_is_wanted() {
    let (graph, inputs) = layer(1);
    let (target, runs) = (Target::board(Board::named("raspberry-pi-5").unwrap()), [inputs]);
    let compiled = graph.compile(&target).unwrap();
    let program = Program::parse(compiled.bytes()).unwrap();
    let soft = common::Target::named("soft");
    for (device, is_native) in [(soft.open(), true), (common::Target::named("fixed").open(), false)] {
        assert_eq!(program.for_device(&device).scratch_bytes() > 0, is_native);
        assert_eq!(run(&device, &graph, &target, &runs), evaluate(&graph, &runs));
    }
    let exact = soft.open_with(|options| options.pool = program.pool_bytes(&soft.open()).unwrap());
    Session::load(&exact, &program).unwrap();
}

#[test]
fn a_device_that_cannot_run_native_steps_says_why() {
    let soft = common::Target::named("soft");
    let compiled = layer(1).0.compile(&Target::device(&soft.open())).unwrap();
    let mut board = Board::named("mps2-an386").unwrap();
    board.limits.scratch = 64;
    let small = soft.open_with(|options| (options.board, options.pool) = (Some(board), 1 << 20));
    let refusal = Session::load(&small, &compiled.program()).unwrap_err();
    assert!(matches!(refusal, DeviceError::KernelOverLimit { max: 64, .. }), "{refusal}");
    common::Target::named("gles").check(|gles| {
        let compiled = layer(1).0.compile(&Target::device(&common::Target::named("soft").open())).unwrap();
        let refusal = Session::load(&gles.open(), &compiled.program()).unwrap_err();
        assert!(refusal.to_string().contains("compile it for a board"), "{refusal}");
    });
}
