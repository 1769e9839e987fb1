
// c[m, n] = activation(a[m, k] × b[k, n] + bias[n]), for each matrix of a batch.
// An operand's strides lead to its next matrix, its next row of `c` or column of `c`, and its next k.
struct Strides { matrix: u32, side: u32, k: u32 }
struct Params { matrices: u32, m: u32, n: u32, k: u32, a: Strides, b: Strides, activation: u32, has_bias: u32, lanes: u32 }
var<immediate> p: Params;

// The first row and column of a workgroup's part of `c`, and its matrix.
struct Corner { row: u32, column: u32, matrix: u32 }

fn corner_of(place: Place, rows: u32, columns: u32) -> Corner {
    let across = (p.n + columns - 1u) / columns;
    let down = (p.m + rows - 1u) / rows;
    let group = group_of(place);
    return Corner(group / across % down * rows, group % across * columns, group / across / down);
}

// Adds the outer product of `a` and `b` to four rows of four.
fn outer(sums: mat4x4f, a: vec4f, b: vec4f) -> mat4x4f {
    return mat4x4(fma(a.xxxx, b, sums[0]), fma(a.yyyy, b, sums[1]), fma(a.zzzz, b, sums[2]), fma(a.wwww, b, sums[3]));
}
