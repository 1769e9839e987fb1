
// Combines millions of terms in few loop iterations; `src/long.rs` says why. The invocations of a workgroup share
// the terms, and each iteration takes a batch of them, written out by calls since a driver need not unroll a loop.
//
// A kernel supplies the type `Sum`, `term` and `join`, and a `batch` that calls the `terms_N` for its `BATCH`.
// No binding of llvmpipe passes 2^27 bytes, and a kernel's `BATCH` keeps one of that size under 50,000 iterations.
const LANES = 128u;

// What stands in for the terms past the last.
var<private> neutral: Sum;
var<private> term_count: u32;
var<workgroup> lane_sums: array<Sum, LANES>;

fn terms_1(k: u32) -> Sum {
    var value = neutral;
    if k < term_count {
        value = term(k);
    }
    return value;
}

fn terms_2(k: u32) -> Sum { return join(terms_1(k), terms_1(k + LANES)); }
fn terms_4(k: u32) -> Sum { return join(terms_2(k), terms_2(k + 2u * LANES)); }
fn terms_8(k: u32) -> Sum { return join(terms_4(k), terms_4(k + 4u * LANES)); }
fn terms_16(k: u32) -> Sum { return join(terms_8(k), terms_8(k + 8u * LANES)); }
fn terms_32(k: u32) -> Sum { return join(terms_16(k), terms_16(k + 16u * LANES)); }

// The whole workgroup calls this, and each invocation gets the result.
fn join_terms(count: u32, lane: u32) -> Sum {
    term_count = count;
    var sum = neutral;
    for (var k = lane; k < count; k += BATCH * LANES) {
        sum = join(sum, batch(k));
    }
    lane_sums[lane] = sum;
    workgroupBarrier();
    for (var half = LANES / 2u; half > 0u; half /= 2u) {
        if lane < half {
            lane_sums[lane] = join(lane_sums[lane], lane_sums[lane + half]);
        }
        workgroupBarrier();
    }
    let result = lane_sums[0];
    workgroupBarrier();
    return result;
}
