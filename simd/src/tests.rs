//! Each instruction set against the meaning that the trait gives its operations.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use half::f16;

use crate::{Bytes, F32, I32, Level, MAX_LANES, Portable, Simd, dispatch};

type Words = [u32; MAX_LANES];

fn integers() -> Words {
    let edges = [0, 1, u32::MAX, i32::MAX as u32, (1 << 31) + 1, 1 << 30];
    core::array::from_fn(
        |_| if fastrand::bool() { fastrand::choice(edges).unwrap() } else { fastrand::u32(..) },
    )
}

/// Their products are exact, so that fusing changes nothing.
fn floats() -> Words {
    core::array::from_fn(|_| (fastrand::i8(1..) as f32 / fastrand::choice([4.0, -2.0]).unwrap()).to_bits())
}

fn positive() -> Words {
    floats().map(|bits| bits & !(1 << 31))
}

fn counts() -> Words {
    core::array::from_fn(|_| fastrand::u32(..32))
}

fn byte_indices() -> Words {
    core::array::from_fn(|_| fastrand::u32(..) & 0x0f0f_0f0f)
        .map(|word| if fastrand::bool() { word } else { word << 8 | 128 })
}

fn masks() -> Words {
    core::array::from_fn(|_| fastrand::u32(..2).wrapping_neg())
}

macro_rules! agree {
    ($($operation:ident($($operand:ident = $make:ident),+);)*) => {$(
        #[test]
        fn $operation() {
            fn apply<S: Simd>(simd: S, $($operand: Words),+) -> Vec<u32> {
                let part = |first: usize| S::lanes(simd.$operation($(simd.build(|n| $operand[first + n])),+));
                (0..MAX_LANES).step_by(S::LANES).flat_map(|first| part(first).as_ref().to_vec()).collect()
            }
            fastrand::seed(1);
            for level in Level::all().repeat(100) {
                $(let $operand = $make();)+
                let got = dispatch!(level, simd => apply(simd, $($operand),+));
                assert_eq!(got, apply(Portable, $($operand),+), "{}", level.name());
            }
        }
    )*};
}

agree! {
    add_f32(a = floats, b = floats); sub_f32(a = floats, b = floats); mul_f32(a = floats, b = floats);
    div_f32(a = floats, b = floats); mul_add_f32(a = floats, b = floats, c = floats);
    min_f32(a = floats, b = floats); max_f32(a = floats, b = floats); sqrt_f32(a = positive);
    floor_f32(a = floats); ceil_f32(a = floats); round_f32(a = floats);
    eq_f32(a = floats, b = floats); lt_f32(a = floats, b = floats); le_f32(a = floats, b = floats);
    f32_to_i32(a = floats); i32_to_f32(a = integers);
    add_i32(a = integers, b = integers); sub_i32(a = integers, b = integers); mul_i32(a = integers, b = integers);
    min_i32(a = integers, b = integers); max_i32(a = integers, b = integers);
    min_u32(a = integers, b = integers); max_u32(a = integers, b = integers);
    eq_i32(a = integers, b = integers); lt_i32(a = integers, b = integers);
    high_product_i32(a = integers, b = integers);
    shl_i32(a = integers, b = counts); shr_i32(a = integers, b = counts); shr_u32(a = integers, b = counts);
    and(a = integers, b = integers); or(a = integers, b = integers); xor(a = integers, b = integers);
    dot_i16(a = integers, b = integers); shuffle_bytes(a = integers, b = byte_indices);
    select(mask = masks, a = integers, b = integers);
}

#[test]
fn a_part_of_a_register_leaves_the_rest_alone() {
    fn check<S: Simd>(simd: S) {
        let numbers: Vec<i32> = (1..=S::LANES as i32).collect();
        for count in 0..=S::LANES {
            let padded = |with: i32| [&numbers[..count], &vec![with; S::LANES - count]].concat();
            let mut stored = vec![-1; S::LANES];
            I32::load(simd, &numbers).store_first(&mut stored[..count]);
            assert_eq!(stored, padded(-1));
            I32::load_first(simd, &numbers[..count]).store(&mut stored);
            assert_eq!(stored, padded(0));
        }
        assert_eq!(I32::load(simd, &numbers).reduce(i32::wrapping_add), numbers.iter().sum());
    }
    Level::all().into_iter().for_each(|level| dispatch!(level, simd => check(simd)));
}

#[test]
fn halves_are_zipped_and_blocks_come_from_their_own_offsets() {
    fn check<S: Simd>(simd: S) {
        let [even, odd] = [0, 1].map(|first| simd.build(|n| (2 * n + first) as u32));
        let (bytes, offsets): (Vec<u8>, _) = ((0..64).collect(), [7, 48, 0, 21]);
        // SAFETY: there are 16 bytes at each offset.
        let blocks = unsafe { simd.load_blocks(bytes.as_ptr(), offsets.as_ptr()) };
        for n in 0..S::LANES {
            let got = [simd.zip_low(even, odd), simd.zip_high(even, odd), blocks];
            let first_byte = offsets[n / 4] as usize + n % 4 * 4;
            assert_eq!(got.map(|x| I32(x, simd).lane(n) as usize & 0xff), [n, S::LANES + n, first_byte]);
        }
    }
    Level::all().into_iter().for_each(|level| dispatch!(level, simd => check(simd)));
}

#[test]
fn narrow_elements_are_stored_and_loaded_again() {
    macro_rules! round_trip {
        ($simd:ident, $x:expr, $store:ident, $load:ident, $type:ty) => {{
            let mut memory = [<$type>::default(); MAX_LANES];
            // SAFETY: the array has room for any set's lanes.
            unsafe {
                $simd.$store(memory.as_mut_ptr(), $x.0);
                $simd.$load(memory.as_ptr())
            }
        }};
    }
    fn check<S: Simd>(simd: S) {
        let x = I32::build(simd, |n| (n as i32 - 2).wrapping_mul(0x1234_5679));
        let floats = x.to_f32() / 1e6;
        let signed = I32(round_trip!(simd, x, store_i8, load_i8, i8), simd);
        let unsigned = I32(round_trip!(simd, x, store_u8, load_u8, u8), simd);
        let short = I32(round_trip!(simd, x, store_i16, load_i16, i16), simd);
        let halves = F32(round_trip!(simd, floats, store_f16, load_f16, f16), simd);
        for n in 0..S::LANES {
            let expected = [(x.lane(n) as i8).into(), (x.lane(n) as u8).into(), (x.lane(n) as i16).into()];
            assert_eq!([signed.lane(n), unsigned.lane(n), short.lane(n)], expected);
            assert_eq!(halves.lane(n), f16::from_f32(floats.lane(n)).to_f32());
        }
    }
    Level::all().into_iter().for_each(|level| dispatch!(level, simd => check(simd)));
}

#[test]
fn lanes_are_moved_to_where_they_are_named() {
    fn check<S: Simd>(simd: S) {
        let [a, b] = [0, S::LANES].map(|first| simd.build(|n| (first + n) as u32));
        let reversed = simd.build(|n| (S::LANES - 1 - n) as u32);
        for n in 0..S::LANES {
            let moved = [simd.evens(a, b), simd.odds(a, b), simd.permute(b, reversed)];
            assert_eq!(
                moved.map(|x| I32(x, simd).lane(n) as usize),
                [2 * n, 2 * n + 1, 2 * S::LANES - 1 - n]
            );
        }
    }
    Level::all().into_iter().for_each(|level| dispatch!(level, simd => check(simd)));
}

#[test]
fn shared_words_move_whole_and_masks_become_bits() {
    fn apply<S: Simd>(simd: S, words: &Words) -> (Words, u32) {
        let (mut copy, mut bits) = (Words::default(), 0);
        for first in (0..MAX_LANES).step_by(S::LANES) {
            // SAFETY: both arrays have a register from there on.
            let mask = unsafe {
                let mask = simd.load_shared(words[first..].as_ptr());
                simd.store_shared(copy[first..].as_mut_ptr(), mask);
                mask
            };
            bits |= simd.bits(mask) << first;
        }
        (copy, bits)
    }
    for level in Level::all().repeat(20) {
        let words = masks();
        let bits = (0..MAX_LANES).map(|lane| words[lane] & 1 << lane).sum();
        assert_eq!(dispatch!(level, simd => apply(simd, &words)), (words, bits), "{}", level.name());
    }
}

#[test]
fn every_byte_finds_its_entry_in_a_table() {
    fn apply<S: Bytes>(simd: S, table: &[u8; 256], bytes: &[u8]) -> Vec<u8> {
        let entries = |part: &[u8]| S::lanes(simd.look_up(table, simd.load_bytes(part))).as_ref().to_vec();
        bytes.chunks(S::BYTES).flat_map(entries).flat_map(u32::to_ne_bytes).collect()
    }
    for level in Level::all() {
        let (table, mut bytes) = (core::array::from_fn(|_| fastrand::u8(..)), Vec::from_iter(0..=255));
        fastrand::shuffle(&mut bytes);
        let expected: Vec<u8> = bytes.iter().map(|&byte| table[usize::from(byte)]).collect();
        assert_eq!(dispatch!(level, simd => apply(simd, &table, &bytes)), expected, "{}", level.name());
    }
}

/// So that an emulator which lacks one does not pass for one that has it.
#[test]
fn the_processor_has_the_levels_that_are_required() {
    let (required, all) = (std::env::var("KERNLET_REQUIRE").unwrap_or_default(), Level::all());
    for name in required.split(',').filter(|name| name.starts_with("avx") || name.starts_with("neon")) {
        assert!(all.iter().any(|level| level.name() == name), "it lacks {name}");
    }
    assert!(all.len() > 1 || !required.split(',').any(|name| name == "simd"), "it has no vectors");
}
