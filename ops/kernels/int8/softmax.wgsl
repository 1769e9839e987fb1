// Softmax along the last axis, in 256ths from -128. An invocation makes a row's length in whole words.
//
// The table has the exponential, in Q0.31, of each distance below a row's greatest value.
struct Params { len: u32, row: u32, table_at: u32 }

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage> weights: array<i32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

// 512 in Q12.19. With a sum this large, every share rounds to nothing.
const SWAMPED = 0x10000000;

fn exponential(index: u32, greatest: i32) -> i32 {
    return weights[p.table_at + u32(greatest - byte_of(x[index / 4u], index))];
}

// 1 / (2 × half) in Q0.31, for `half` from 0.5 to 1, by three of Newton's steps in Q2.29 from 48/17 - 32/17 × half.
fn reciprocal(half: i32) -> i32 {
    var guess = 1515870810 + high_product(half, -1010580540);
    for (var step = 0; step < 3; step++) {
        guess += high_product(guess, 0x20000000 - high_product(half, guess)) << 2u;
    }
    return select(guess << 1u, 0x7fffffff, guess >= 0x40000000);
}

fn invocation(place: Place) {
    let span = (p.row + 3u) & ~3u;
    let number = group_of(place) * 64u + place.me;
    if number > (p.len - 1u) / span {
        return;
    }
    let end = min(number * span + span, p.len);
    var index = number * span;
    var packed = 0u;
    while index < end {
        let first = index - index % p.row;
        var greatest = -128;
        for (var at = first; at < first + p.row; at++) {
            greatest = max(greatest, byte_of(x[at / 4u], at));
        }
        var sum = 0;
        for (var at = first; at < first + p.row; at++) {
            sum = min(sum + shift_down(exponential(at, greatest), 12u), SWAMPED);
        }
        let spare = countLeadingZeros(u32(sum));
        let scale = select(reciprocal(sum << (spare - 1u)), 0, sum == SWAMPED);
        for (; index < min(first + p.row, end); index++) {
            let share = shift_down(high_product(scale, exponential(index, greatest)), min(35u - spare, 31u));
            packed |= u32(min(share, 255) ^ 128) << ((index & 3u) * 8u);
            if (index & 3u) == 3u || index == end - 1u {
                y[index / 4u] = packed;
                packed = 0u;
            }
        }
    }
}
