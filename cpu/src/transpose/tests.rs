//! Transposes against their definition.

use super::transpose;
use crate::testing::{assert_equal, refuses, results};

#[test]
fn matrices_of_any_sides_are_transposed() {
    let sides = [1, 2, 3, 4, 5, 16, 37, 53];
    let small = sides.into_iter().flat_map(|rows| sides.map(|columns| [3, rows, columns]));
    for shape @ [matrices, rows, columns] in
        small.chain([[2, 531, 70], [2, 4100, 3], [2, 2, 4100], [2, 1, 3000]])
    {
        let x: Vec<_> = (1..).take(matrices * rows * columns).collect();
        let each = |at| x[(at / (rows * columns) * rows + at % rows) * columns + at / rows % columns];
        let got = results(&vec![0; x.len()], |y, worker| transpose(shape, &x, y, worker));
        assert_equal(got, &(0..x.len()).map(each).collect::<Vec<_>>(), shape);
    }
}

#[test]
fn short_matrices_are_refused() {
    assert!(refuses(29, |y, worker| transpose([1, 5, 6], &[0; 30], y, worker)));
    assert!(refuses(30, |y, worker| transpose([1, 5, 6], &[0; 29], y, worker)));
    assert!(refuses(30, |y, worker| transpose([usize::MAX, 5, 6], &[0; 30], y, worker)));
}
