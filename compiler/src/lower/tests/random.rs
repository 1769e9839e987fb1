//! Random kernels that lean on the optimiser: small numbers, guarded indices, counters and early exits.

use fastrand::Rng;

use super::{FLOAT, UNOPTIMISED, machine};
use crate::lower::lower;
use crate::{harden, testing};

const VARIABLES: [&str; 5] = ["a", "b", "c", "d", "e"];

struct Writer {
    rng: Rng,
    /// Loop counters in scope.
    counters: Vec<String>,
    may_call: bool,
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn leaf(&mut self) -> String {
        match self.rng.u32(..10) {
            0..3 if !self.counters.is_empty() => {
                format!("u32({})", self.counters[self.rng.usize(..self.counters.len())])
            }
            0..5 => self.pick(&VARIABLES).into(),
            5 => self.pick(&["lane", "input[1]", "arrayLength(&input)"]).into(),
            // A call keeps the front end from evaluating, and refusing, what overflows.
            6 => format!(
                "same({})",
                self.pick(&["0x7fffffffu", "0x80000000u", "0xffffffffu", "0xfffffffeu", "32u"])
            ),
            _ => format!("same({}u)", self.rng.u32(..9)),
        }
    }

    fn word(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        let (x, y) = (self.word(depth), self.word(depth / 2));
        match self.rng.u32(..16) {
            0..5 => format!(
                "({x} {} {y})",
                self.pick(&["+", "+", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"])
            ),
            5 => format!("u32(i32({x}) {} i32({y}))", self.pick(&["/", "%"])),
            6 => format!("u32(i32({x}) >> {y})"),
            7 => format!("{}({x}, {y})", self.pick(&["min", "max"])),
            8 => format!("u32({}(i32({x}), i32({y})))", self.pick(&["min", "max"])),
            9 => format!("select({x}, {y}, {})", self.condition(depth)),
            10 => format!("{}[{x}]", self.pick(&["input", "own", "TABLE"])),
            11 => format!("grid[{x}][{y}]"),
            12 => format!("output[lane][{x}]"),
            _ => x,
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let comparison = self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
        match self.rng.u32(..8) {
            0 if depth > 0 => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.pick(&["&&", "||"]),
                self.condition(depth - 1)
            ),
            1 if depth > 0 => format!("!{}", self.condition(depth - 1)),
            2..4 => format!("(i32({}) {comparison} i32({}))", self.word(depth), self.leaf()),
            _ => format!("({} {comparison} {})", self.word(depth), self.leaf()),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        (0..self.rng.u32(1..5)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let (variable, other, x) = (self.pick(&VARIABLES), self.pick(&VARIABLES), self.word(2));
        let (condition, inner) = (self.condition(1), depth.wrapping_sub(1));
        match self.rng.u32(..if depth == 0 { 10 } else { 17 }) {
            0 => format!("{{ let old = {variable}; {variable} = {other}; {other} = old; }}"),
            1 => format!("own[{}] = {x};", self.word(1)),
            2 => format!("grid[{}][{}] = {x};", self.leaf(), self.leaf()),
            3 => format!("output[lane][{}] += {x};", self.word(1)),
            4 | 5 if !self.counters.is_empty() => {
                format!(
                    "if {condition} {{ {variable}++; {} }}",
                    self.pick(&["break;", "continue;", "return b;"])
                )
            }
            4 => format!("if {condition} {{ {variable} = {}; }}", self.leaf()),
            6 if self.may_call => format!("{variable} = helper(lane, {x});"),
            5..10 => format!("{variable} {} {x};", self.pick(&["=", "+="])),
            10 => format!("if {condition} {{ {} }} else {{ {} }}", self.block(inner), self.block(inner)),
            11 => format!(
                "if {condition} {{ {} {} }}",
                self.block(inner),
                self.pick(&["", "", "", "return c;"])
            ),
            12 => format!(
                "switch {x} {{ case 0u, 2u: {{ {} }} case 1u: {{}} default: {{ {} }} }}",
                self.block(inner),
                self.block(inner)
            ),
            _ => {
                let (k, limit) = (format!("k{depth}"), self.word(1));
                self.counters.push(k.clone());
                let body = self.block(inner);
                self.counters.pop();
                match self.rng.u32(..4) {
                    0 => format!("for (var {k} = 0u; {k} < {limit} % 6u; {k}++) {{ {body} }}"),
                    1 => format!(
                        "for (var {k} = {}; {k} < 5; {k} += {}) {{ {body} }}",
                        self.rng.i32(-2..2),
                        self.rng.i32(1..3)
                    ),
                    2 => format!("for (var {k} = 3; {k} >= -1; {k}--) {{ {body} }}"),
                    _ => format!(
                        "{{ var {k} = 0u; loop {{ {body} continuing {{ {k}++; break if {k} > 3u || {condition}; }} }} }}"
                    ),
                }
            }
        }
    }

    fn function(&mut self, name: &str, depth: u32) -> String {
        format!(
            "fn {name}(lane: u32, start: u32) -> u32 {{
                var a = start; var b = input[0]; var c = 1u; var d = 0u; var e = lane; var own: array<u32, 4>;
                {} {} return a ^ (b << 4u) ^ (c << 8u) ^ (own[d] << 12u); }}\n",
            self.block(depth),
            self.block(depth)
        )
    }
}

fn program(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), counters: Vec::new(), may_call: false };
    let helper = writer.function("helper", 1);
    writer.may_call = true;
    helper
        + &writer.function("work", 3)
        + "@group(0) @binding(0) var<storage> input: array<u32>;
        @group(0) @binding(1) var<storage, read_write> output: array<array<u32, 4>, 8>;
        var<private> grid: array<array<u32, 3>, 5>;
        const TABLE = array(5u, 0u, 0x80000001u, 2u, 7u);
        fn same(x: u32) -> u32 { return x; }
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) lane: u32) {
            let result = work(lane, input[lane]);
            output[lane][0] ^= result;
        }"
}

/// `KERNLET_PROGRAMS` asks for a longer run.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("KERNLET_PROGRAMS")
        .map_or(usual, |count| count.parse::<std::num::NonZeroU64>().unwrap().get())
}

fn bindings() -> [Vec<u32>; 2] {
    [vec![3, 2, 0, u32::MAX, 1, 1 << 31, 6], vec![1; 32]]
}

#[test]
fn optimisation_keeps_results_and_its_own_promises() {
    for seed in seeds(25) {
        let text = program(seed);
        let shader = testing::wgsl(&text);
        let [plain, optimised] = [UNOPTIMISED, FLOAT].map(|options| lower(&shader, options).unwrap());
        assert_eq!(
            machine::run(&optimised, &bindings()),
            machine::run(&plain, &bindings()),
            "seed {seed}:\n{text}"
        );
    }
}

#[test]
fn what_spirv_opt_makes_of_a_kernel_gives_the_same() {
    let mut compared = 0;
    for seed in seeds(6) {
        let shader = testing::wgsl(&program(seed));
        let expected = machine::run(&lower(&shader, UNOPTIMISED).unwrap(), &bindings());
        let Some(module) = testing::optimise(&harden::harden(&shader, false).unwrap().bytes) else { return };
        let shader = testing::spirv(&module);
        if shader.bindings.len() == 2 {
            assert_eq!(super::run(&shader, &bindings()), expected, "seed {seed}");
            compared += 1;
        }
    }
    assert!(compared > 0, "no program kept both of its bindings");
}
