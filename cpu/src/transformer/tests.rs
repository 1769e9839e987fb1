use bytemuck::{bytes_of, cast_slice};
use kernlet_simd::Level;

use super::weights::{self, Format};
use super::{Attention, Linear};
use crate::testing::{assert_close, floats, refuses, results};
use crate::{Alone, Scratch, Worker};

const FORMATS: [Format; 5] = [Format::F32, Format::F16, Format::BF16, Format::Q8, Format::Q4];

fn decoded(format: Format, matrix: &[u8], row: usize, columns: usize) -> Vec<f32> {
    let mut weights = vec![0.0; columns];
    weights::decode_row(format, matrix, row, &mut weights).unwrap();
    weights
}

#[test]
fn weights_come_back_within_a_step_of_their_format() {
    let given: Vec<f32> = (0..19 * 64).map(|_| fastrand::f32() * 2.0 - 1.0).collect();
    for (format, step) in FORMATS.into_iter().zip([0.0, 0.0005, 0.004, 0.01, 0.2]) {
        let matrix = weights::encode(format, &given, 64).unwrap();
        assert_eq!(Some(matrix.len()), weights::bytes(format, 19, 64));
        let back = (0..19).flat_map(|row| decoded(format, &matrix, row, 64));
        assert!(back.zip(&given).all(|(back, given)| (back - given).abs() <= step), "{format:?}");
        assert_eq!(decoded(format, &weights::encode(format, &[0.0; 32], 32).unwrap(), 0, 32), [0.0; 32]);
    }
}

/// Tokens whose blocks reach 127 sixteenths are quantised with no loss.
#[test]
fn every_instruction_set_multiplies_every_format() {
    let (columns, rows) = (96, [21, 16, 3]);
    for (format, count) in FORMATS.into_iter().flat_map(|format| [1, 7, 70].map(|count| (format, count))) {
        let mut x = floats(71 * columns);
        x.iter_mut().step_by(32).for_each(|x| *x = -127.0 / 16.0);
        let matrices = rows.map(|rows| weights::encode(format, &floats(rows * columns), columns).unwrap());
        let mut expected = vec![9.0; 71 * 40];
        for (x, y) in x.chunks(columns).zip(expected.chunks_mut(40)).take(count) {
            let all = (0..3).flat_map(|n| (0..rows[n]).map(move |row| (n, row)));
            for (y, (n, row)) in y.iter_mut().zip(all) {
                let row = decoded(format, &matrices[n], row, columns);
                *y = row.iter().zip(x).map(|(&w, &x)| f64::from(w) * f64::from(x)).sum();
            }
        }
        let linear = Linear {
            tokens: 71,
            format: format as u32,
            columns: 96,
            results: 40,
            rows: [21, 16, 3],
            ..bytemuck::Zeroable::zeroed()
        };
        let count = count as i32;
        let operands = [bytes_of(&count), cast_slice(&x), &matrices[0], &matrices[1], &matrices[2]];
        let on = |level: Level| {
            let (mut y, mut scratch) = (vec![9.0; expected.len()], vec![0xff; linear.scratch_bytes()]);
            let worker =
                &mut Worker { level, scratch: Scratch::new(&mut scratch), parts: &mut Alone::new(3) };
            linear.run(&operands, y.as_mut_slice().into(), worker).unwrap();
            (level.name(), y)
        };
        assert_close(Level::all().into_iter().map(on).collect(), &expected, 1e-4, (format, count));
        let interrupted = results(&[9.0; 71 * 40], |y, worker| linear.run(&operands, y, worker));
        assert_close(interrupted, &expected, 1e-4, (format, count));
        assert!(refuses(count as usize * 40 - 1, |y, worker| linear.run(&operands, y, worker)));
        assert!(refuses(71 * 40, |y, worker| linear.run(&operands[..4], y, worker)));
    }
}

#[test]
fn every_instruction_set_attends_to_what_it_has_appended() {
    for (is_half, group) in [(0, 1), (1, 3)] {
        let (count, size, width) = (37, 40, (group + 2) * 2 * 40);
        let attention = Attention {
            tokens: 37,
            heads: 2,
            group: group as u32,
            head_size: 40,
            capacity: 37,
            rotated: 0,
            is_half,
            scale: 0.05,
        };
        let tokens = floats(count * width);
        let head = |token: usize, head: usize| {
            tokens[token * width + head * size..][..size].iter().map(|&x| f64::from(x))
        };
        let mut expected = Vec::new();
        for (token, own) in (0..count).flat_map(|token| (0..2 * group).map(move |own| (token, own))) {
            let key = 2 * group + own / group;
            let score = |other| head(token, own).zip(head(other, key)).map(|(q, k)| q * k).sum::<f64>();
            let weights: Vec<f64> = (0..=token).map(|other| (score(other) * 0.05).exp()).collect();
            let mixed = |at| {
                (0..=token).map(|other| weights[other] * head(other, key + 2).nth(at).unwrap()).sum::<f64>()
            };
            expected.extend((0..size).map(|at| mixed(at) / weights.iter().sum::<f64>()));
        }
        let operands = [bytes_of(&37), cast_slice(&tokens), bytes_of(&0), bytes_of(&0)];
        let empty = vec![0u8; attention.cache_len().unwrap() * 4];
        for (_, cache) in results(&empty, |cache, worker| attention.append(&operands, cache, worker)) {
            let operands = [&operands[..], &[&cache[..]]].concat();
            let got = results(&vec![0.0; expected.len()], |y, worker| attention.attend(&operands, y, worker));
            assert_close(got, &expected, 1e-4, attention);
            let longer = Attention { capacity: 1 << 31, ..attention };
            assert!(refuses(expected.len(), |y, worker| longer.attend(&operands, y, worker)));
        }
    }
}
