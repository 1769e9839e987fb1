//! Recurrent layers, unrolled over their steps.

use super::products::matrix_product;
use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    ("GRU", |op| layer(op, Cell::Gru)),
    ("LSTM", |op| layer(op, Cell::Lstm)),
    ("RNN", |op| layer(op, Cell::Plain)),
];

const MAX_STEPS: usize = 4096;

/// Each is its number of gates.
#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Plain = 1,
    Gru = 3,
    Lstm = 4,
}

type Activation = fn(&Expr) -> Expr;

/// Those of every direction in turn.
fn activations(op: &Op<'_>, cell: Cell, directions: usize) -> Result<Vec<Activation>> {
    let usual: &[Activation] = match cell {
        Cell::Plain => &[Expr::tanh],
        Cell::Gru => &[Expr::sigmoid, Expr::tanh],
        Cell::Lstm => &[Expr::sigmoid, Expr::tanh, Expr::tanh],
    };
    let Some(named) = op.attribute("activations") else { return Ok(usual.repeat(directions)) };
    ensure!(named.texts.len() >= usual.len() * directions, "it has too few activations");
    let activation = |name: &String| -> Result<Activation> {
        match &*name.to_lowercase() {
            "sigmoid" => Ok(Expr::sigmoid),
            "tanh" => Ok(Expr::tanh),
            "relu" => Ok(|x| x.max(0)),
            _ => unsupported(format!("with the activation {name}")),
        }
    };
    named.texts[..usual.len() * directions].iter().map(activation).collect()
}

fn layer(op: &mut Op<'_>, cell: Cell) -> Result<Tensor> {
    let (is_batch_first, direction) =
        (op.flag("layout", false), op.choice("direction", &["forward", "reverse", "bidirectional"])?);
    let swapped = |x: Tensor| if is_batch_first { x.transposed(&[1, 0, 2]) } else { x };
    let (x, weights, recurrence) =
        (swapped(op.ranked(0, 3..=3)?), op.ranked(1, 3..=3)?, op.ranked(2, 3..=3)?);
    let (steps, batch, units, directions) =
        (x.shape[0], x.shape[1], recurrence.shape[2], 1 + usize::from(direction == "bidirectional"));
    let width = units.saturating_mul(cell as usize);
    let suits = op.integer("hidden_size", units as i64) == units as i64
        && weights.shape[..2] == [directions, width]
        && recurrence.shape[..2] == [directions, width];
    ensure!(
        suits && x.len() > 0 && units > 0,
        "weights of {:?} and {:?} do not suit it",
        weights.shape,
        recurrence.shape
    );
    ensure!(steps <= MAX_STEPS, "it has {steps} steps, but the limit is {MAX_STEPS}");
    if op.flag("input_forget", false) {
        return unsupported("with coupled gates");
    }
    let given = |n: usize, shape: &[usize]| {
        op.optional(n)
            .map(|x| within(if shape.len() == 3 && x.rank() == 3 { swapped(x) } else { x }, shape))
            .transpose()
    };
    let (bias, lens, peepholes) = (
        given(3, &[directions, width.saturating_mul(2)])?,
        given(4, &[batch])?,
        given(7, &[directions, units.saturating_mul(3)])?,
    );
    let firsts = [given(5, &[directions, batch, units])?, given(6, &[directions, batch, units])?];
    let (activations, resets_late, clip) = (
        activations(op, cell, directions)?,
        op.flag("linear_before_reset", false),
        op.attribute("clip").map(|clip| clip.float),
    );
    let (mut sequences, mut lasts) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (way, activations) in activations.chunks(activations.len() / directions).enumerate() {
        let activate =
            |n: usize, x: Expr| activations[n](&clip.iter().fold(x, |x, &clip| x.clamp(-clip, clip)));
        let listed = |list: &Option<Tensor>, place: Expr| {
            list.as_ref().map_or(0.0.into(), |list| list.at(&[way.into(), place]))
        };
        let mut matrix = |all: &Tensor, gates: std::ops::Range<usize>| {
            op.map(all.element, &[all.shape[2], gates.len() * units], &[], |at| {
                all.at(&[way.into(), &at[1] + gates.start * units, at[0].clone()])
            })
        };
        // A GRU's last gate may take the state only once that has been reset.
        let early = if cell == Cell::Gru && !resets_late { 2 } else { cell as usize };
        let (weights, feedback, late) = (
            matrix(&weights, 0..cell as usize)?,
            matrix(&recurrence, 0..early)?,
            matrix(&recurrence, early..cell as usize)?,
        );
        let driven = matrix_product(op, &x, &weights)?;
        let mut first = |n: usize| {
            op.map(x.element, &[1, batch, units], &[], |at| {
                firsts[n].as_ref().map_or(0.0.into(), |first| first.at(&moved(at, 0, way)))
            })
        };
        let (mut state, mut memory, mut outputs) = (first(0)?, first(1)?, Vec::new());
        let is_backward = way == 1 || direction == "reverse";
        for time in (0..steps).map(|step| if is_backward { steps - 1 - step } else { step }) {
            let half = |sums: &Tensor, at: &[Expr], gate: usize, half: usize| {
                let place = &at[2] + gate * units;
                sums.at(&[time.into(), at[1].clone(), place.clone()]) + listed(&bias, place + half * width)
            };
            let fed_back = matrix_product(op, &state, &feedback)?;
            let gate = |at: &[Expr], n: usize| half(&driven, at, n, 0) + half(&fed_back, at, n, 1);
            let if_running = |at: &[Expr], next: Expr, otherwise: Expr| {
                lens.iter().fold(next, |next, lens| lens.at(&at[1..2]).gt(time).select(next, &otherwise))
            };
            state = match cell {
                Cell::Plain => {
                    op.like(&state, |at| if_running(at, activate(0, gate(at, 0)), state.at(at)))?
                }
                Cell::Gru => {
                    let reset = op.like(&state, |at| {
                        activate(0, gate(at, 1))
                            * if resets_late { half(&fed_back, at, 2, 1) } else { state.at(at) }
                    })?;
                    let recalled = if resets_late {
                        reset
                    } else {
                        matrix_product(op, &reset, &late).and_then(|sums| {
                            op.like(&sums, |at| sums.at(at) + listed(&bias, &at[2] + (width + 2 * units)))
                        })?
                    };
                    op.like(&state, |at| {
                        let (update, new) = (
                            activate(0, gate(at, 0)),
                            activate(1, half(&driven, at, 2, 0) + recalled.at(at)),
                        );
                        if_running(at, (-&update + 1) * new + update * state.at(at), state.at(at))
                    })?
                }
                Cell::Lstm => {
                    let peeping = |at: &[Expr], n: usize, memory: &Tensor| {
                        activate(
                            0,
                            peepholes.iter().fold(gate(at, n), |sum, _| {
                                sum + listed(&peepholes, &at[2] + n * units) * memory.at(at)
                            }),
                        )
                    };
                    let next = |at: &[Expr]| {
                        peeping(at, 2, &memory) * memory.at(at)
                            + peeping(at, 0, &memory) * activate(1, gate(at, 3))
                    };
                    memory = op.like(&memory, |at| if_running(at, next(at), memory.at(at)))?;
                    op.like(&state, |at| {
                        if_running(at, peeping(at, 1, &memory) * activations[2](&memory.at(at)), state.at(at))
                    })?
                }
            };
            outputs.push(if lens.is_some() {
                op.like(&state, |at| if_running(at, state.at(at), 0.into()))?
            } else {
                state.clone()
            });
        }
        if is_backward {
            outputs.reverse();
        }
        sequences.push(
            movement::join(op, &outputs, 0).and_then(|all| op.reshape(&all, &[steps, 1, batch, units]))?,
        );
        lasts[0].push(state);
        lasts[1].push(memory);
    }
    op.others = lasts.iter().map(|each| movement::join(op, each, 0).map(swapped)).collect::<Result<_>>()?;
    movement::join(op, &sequences, 1).map(|y| if is_batch_first { y.transposed(&[2, 0, 1, 3]) } else { y })
}
