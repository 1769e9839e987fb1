
// A workgroup makes one element of `c`.
alias Sum = f32;
const BATCH = 16u;
fn batch(k: u32) -> Sum { return terms_16(k); }

var<private> first_a: u32;
var<private> first_b: u32;

fn term(k: u32) -> Sum {
    return a_at(first_a + k * p.a.k) * b_at(first_b + k * p.b.k);
}

@compute @workgroup_size(LANES)
fn matmul_long(place: Place) {
    let at = group_of(place);
    let matrix = at / p.n / p.m;
    if matrix >= p.matrices {
        return;
    }
    first_a = matrix * p.a.matrix + at / p.n % p.m * p.a.side;
    first_b = matrix * p.b.matrix + at % p.n * p.b.side;
    let sum = join_terms(p.k, place.me);
    if place.me == 0u {
        store(at, activate(vec4(sum + bias_at(at % p.n)), p.activation).x);
    }
}
