// What the tiled products share: how they read their operands and write their results.

// Rows and columns past the edge hold anything, and reach only sums that are never stored.
fn fetch(is_a: bool, first: u32, k: u32) -> vec4f {
    if k >= p.k {
        return vec4f();
    }
    if is_a {
        let at = first + k * p.a.k + vec4(0u, 1u, 2u, 3u) * p.a.side;
        return vec4(a_at(at.x), a_at(at.y), a_at(at.z), a_at(at.w));
    }
    let at = first + k * p.b.k + vec4(0u, 1u, 2u, 3u) * p.b.side;
    return vec4(b_at(at.x), b_at(at.y), b_at(at.z), b_at(at.w));
}

fn biases(column: u32) -> vec4f {
    return vec4(bias_at(column), bias_at(column + 1u), bias_at(column + 2u), bias_at(column + 3u));
}

// Activates four neighbouring sums, and stores those that are inside `c`.
fn store_row(matrix: u32, row: u32, column: u32, sums: vec4f) {
    let values = activate(sums, p.activation);
    for (var n = 0u; n < 4u && column + n < p.n; n++) {
        store((matrix * p.m + row) * p.n + column + n, values[n]);
    }
}

