//! Instructions on whole vectors and matrices. A matrix is listed column by column.

use super::case::{Case, F, I, Type, U, between, ulp, whole};

const VEC2: Type = F.vector(2);
const VEC3: Type = F.vector(3);
const VEC4: Type = F.vector(4);
/// Their squares overflow Q16.16, though their lengths fit.
const LONG: Type = F.steps(-9000.0, 9000.0, 0.25);
/// Their squares vanish in Q16.16.
const SHORT: Type = F.steps(-0.001_953_125, 0.001_953_125, 1.0 / 65_536.0);
const INDEX: Type = I.among(&[0.0, 1.0, 2.0, 3.0, 4.0, -1.0, 1e9]);

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| x * y).sum()
}

fn length(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

fn scaled(a: &[f64], factor: f64) -> Vec<f64> {
    a.iter().map(|x| x * factor).collect()
}

/// `a + factor * b`.
fn plus(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(x, y)| x + factor * y).collect()
}

fn transpose(a: &[f64], rows: usize) -> Vec<f64> {
    (0..rows).flat_map(|row| a.iter().skip(row).step_by(rows).copied()).collect()
}

/// The product of `a`, which has `inner` columns, and `b`, which has `inner` rows.
fn product(a: &[f64], b: &[f64], inner: usize) -> Vec<f64> {
    let rows = transpose(a, a.len() / inner);
    b.chunks(inner).flat_map(|column| rows.chunks(inner).map(|row| dot(row, column))).collect()
}

/// The determinant of what is left without one column and one row, with the sign of their place.
fn cofactor(a: &[f64], column: usize, row: usize) -> f64 {
    let n = a.len().isqrt();
    let rest: Vec<_> = (0..n * n).filter(|k| k / n != column && k % n != row).map(|k| a[k]).collect();
    determinant(&rest) * [1.0, -1.0][(column + row) % 2]
}

fn determinant(a: &[f64]) -> f64 {
    if a.is_empty() { 1.0 } else { (0..a.len().isqrt()).map(|row| a[row] * cofactor(a, 0, row)).sum() }
}

fn inverse(a: &[f64]) -> Vec<f64> {
    let (n, whole) = (a.len().isqrt(), determinant(a));
    (0..n * n).map(|k| if whole == 0.0 { f64::NAN } else { cofactor(a, k % n, k / n) / whole }).collect()
}

fn refract(incident: &[f64], normal: &[f64], ratio: f64) -> Vec<f64> {
    let cosine = dot(normal, incident);
    let k = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
    if k < 0.0 {
        scaled(incident, 0.0)
    } else {
        plus(&scaled(incident, ratio), -ratio * cosine - k.sqrt(), normal)
    }
}

fn clamped(index: &[f64], length: usize) -> usize {
    (index[0] as i32 as u32 as usize).min(length - 1)
}

#[rustfmt::skip]
pub fn vectors() -> Vec<Case> {
    let direction = F.steps(-0.75, 0.75, 0.125).vector(3);
    let mut cases = vec![
        whole("dot | = | OpDot", [VEC4; 2], F, |[a, b]| vec![dot(a, b)]),
        whole("a * b | = | OpVectorTimesScalar", [VEC3, F], VEC3, |[a, b]| scaled(a, b[0])),
        whole("cross | = | Cross", [VEC3; 2], VEC3,
            |[a, b]| [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).into()),
        whole("length | = | Length", [F], F, |[a]| vec![a[0].abs()]).within(|_, r| 5.0 * ulp(r)),
        whole("distance | = | Distance", [LONG.vector(3); 2], F, |[a, b]| vec![length(&plus(a, -1.0, b))])
            .formula(|_, r| 8.0 * ulp(r)),
        whole("faceForward | faceforward | FaceForward", [VEC3; 3], VEC3,
            |[n, i, reference]| scaled(n, if dot(reference, i) < 0.0 { 1.0 } else { -1.0 })),
        whole("reflect | = | Reflect", [VEC3; 2], VEC3, |[i, n]| plus(i, -2.0 * dot(n, i), n)),
        whole("refract | = | Refract", [direction, direction, F.steps(0.5, 1.5, 0.25)], VEC3,
            |[i, n, ratio]| refract(i, n, ratio[0])).formula(|_, _| 16.0 * ulp(1.0)),
        whole("mix | = | -", [VEC2, VEC2, F], VEC2, |[a, b, t]| plus(a, t[0], &plus(b, -1.0, a))),
        whole("$R(b.y, a.zx, b.x) | = | OpVectorShuffle a b 4 2 0 3", [VEC3, VEC2], VEC4,
            |[a, b]| vec![b[1], a[2], a[0], b[0]]),
        whole("$R(a, b, c) | = | OpCompositeConstruct", [U, U.vector(2), U], U.vector(4), |parts| parts.concat()),
        whole("- | - | OpCompositeInsert b a 1", [VEC3, F], VEC3, |[a, b]| vec![a[0], b[0], a[2]]),
        whole("- | - | OpCopyObject", [VEC2], VEC2, |[a]| a.into()),
        whole("a[b] | = | OpVectorExtractDynamic", [VEC3, INDEX], F, |[a, k]| vec![a[clamped(k, 3)]]),
        whole("- | (r = a, r[c] = b, r) | OpVectorInsertDynamic", [U.vector(4), U, INDEX], U.vector(4),
            |[a, b, k]| (0..4).map(|i| if i == clamped(k, 4) { b[0] } else { a[i] }).collect()),
    ];
    for vector in [VEC2, between(-3.0, 3.0).vector(3), LONG.vector(4), F.steps(-3e4, 3e4, 1.0).vector(3), SHORT.vector(3)] {
        cases.push(whole("length | = | Length", [vector], F, |[a]| vec![length(a)])
            .formula(|_, r| 7.0 * ulp(r)));
        cases.push(whole("normalize | = | Normalize", [vector], vector, |[a]| scaled(a, length(a).recip()))
            .formula(|_, r| 10.0 * ulp(r)));
    }
    cases
}

#[rustfmt::skip]
pub fn matrices() -> Vec<Case> {
    let (wide, tall) = (F.matrix(3, 2), F.matrix(2, 3));
    let mut cases = vec![
        whole("transpose | = | OpTranspose", [tall], wide, |[a]| transpose(a, 3)),
        whole("a * b | = | OpMatrixTimesScalar", [tall, F], tall, |[a, b]| scaled(a, b[0])),
        whole("a * b | = | OpMatrixTimesVector", [wide, VEC3], VEC2, |[a, b]| product(a, b, 3)),
        whole("a * b | = | OpVectorTimesMatrix", [VEC2, wide], VEC3, |[a, b]| product(a, b, 2)),
        whole("a * b | = | OpMatrixTimesMatrix", [tall, F.matrix(4, 2)], F.matrix(4, 3),
            |[a, b]| product(a, b, 2)),
        whole("- | outerProduct | OpOuterProduct", [VEC3, VEC2], tall, |[a, b]| product(a, b, 1)),
        whole("a - b | = | -", [wide; 2], wide, |[a, b]| plus(a, -1.0, b)),
        whole("- | matrixCompMult | -", [tall; 2], tall, |[a, b]| (0..6).map(|k| a[k] * b[k]).collect()),
        whole("a[b] | = | -", [wide, INDEX], VEC2, |[a, k]| a[2 * clamped(k, 3)..][..2].into()),
        whole("- | - | OpCompositeInsert b a 1 2", [tall, F], tall, |[a, b]| [&a[..5], b].concat()),
    ];
    for n in 2..=4 {
        let square = F.steps(-2.0, 2.0, 0.125).matrix(n, n);
        cases.push(whole("determinant | = | Determinant", [square], F, |[a]| vec![determinant(a)]));
        cases.push(whole("- | inverse | MatrixInverse", [square], square, |[a]| inverse(a))
            .formula(|_, r| 4.0 * ulp(r)));
    }
    cases
}
