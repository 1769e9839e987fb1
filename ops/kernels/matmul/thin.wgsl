// The product when `c` has few rows or columns: `lanes` invocations share each of its elements.
@compute @workgroup_size(128)
fn matmul_thin(place: Place) {
    // Neighbouring invocations read neighbouring elements of the larger operand.
    let along_k = select(p.b.k, p.a.k, p.m > p.n) == 1u;
    let share = share_of(place, Lines(p.matrices * p.m * p.n, p.k, select(2u, 1u, along_k), p.lanes, 1u, p.k));
    let column = share.job % p.n;
    let matrix = share.job / p.n / p.m;
    let i = matrix * p.a.matrix + share.job / p.n % p.m * p.a.side;
    let j = matrix * p.b.matrix + column * p.b.side;
    var sum = 0.0;
    for (var k = share.start + share.lane; k < share.end; k += p.lanes) {
        sum = fma(a_at(i + k * p.a.k), b_at(j + k * p.b.k), sum);
    }
    let total = tree(sum, SUM, share, p.lanes);
    if share.live && share.lane == 0u {
        store(share.job, activate(vec4(total + bias_at(column)), p.activation).x);
    }
}
