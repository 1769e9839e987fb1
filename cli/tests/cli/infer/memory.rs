//! The pool that `kernlet infer` says a model needs.

use super::writer::{CONV, Tensor, Writer};
use super::{classifier, int8, printed};
use crate::harness::{BACKENDS, Folder};

pub(super) fn printed_pool(text: &str) -> usize {
    text.split_once("a pool of ").unwrap().1.split_once(' ').unwrap().0.parse().unwrap()
}

/// Three layers whose tensors all take `side` squared bytes, so that two at a time are the least.
fn chain(side: usize) -> Folder {
    let mut model = Writer::default();
    let picture = || Tensor::int8(&[1, side, side, 1], 1.0, 0);
    let weights = model.tensor(Tensor::weights(&[1, 1, 1, 1], &[1.0], &[-1]));
    let x = model.input(picture());
    (0..3).fold(x, |x, _| model.operator(CONV, &[x, weights, -1], &[1, 1, 1, 0, 1, 1], picture()));
    let x = int8(&format!("(2, {side}, {side})"), &vec![5; 2 * side * side]);
    Folder::new().with("m.tflite", model.bytes()).with("x.npy", x)
}

#[test]
fn software_needs_only_the_activations_that_are_alive_together() {
    let text = printed(&chain(10), "infer m.tflite --in x.npy --backend soft");
    assert_eq!(printed_pool(&text), 200, "{text}");
}

#[test]
fn the_printed_pool_is_enough_and_any_less_fails_with_that_size() {
    let tiny = Folder::new().with("m.tflite", classifier()).with("x.npy", int8("(2,)", &[1, 2]));
    for (folder, expected) in [(chain(10), vec![-5i8; 200]), (tiny, vec![1, 2, 3])] {
        for backend in BACKENDS.iter() {
            let line = format!("infer m.tflite --in x.npy --backend {backend}");
            let pool = printed_pool(&printed(&folder, &line));
            for less in [0, pool - 1] {
                let needs = format!("`pool` of {pool} bytes");
                folder.fails(&format!("{line} --pool {less} --out never.npy"), 1, &[&needs]);
            }
            assert_eq!(printed_pool(&printed(&folder, &format!("{line} --pool {pool} --out y.npy"))), pool);
            assert_eq!(folder.array::<i8>("y.npy").1, expected, "on {backend}");
        }
    }
}

#[test]
fn a_board_that_is_too_small_says_so() {
    chain(70).fails("infer m.tflite --in x.npy --backend fixed --board microbit", 1, &["9800", "8192"]);
}
