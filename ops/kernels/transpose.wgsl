// Transposes matrices of 32-bit elements through square tiles, so that loads and stores both run along rows.
struct Params { matrices: u32, rows: u32, columns: u32 }
const SIDE = 32u;
const WIDTH = 64u;
// The rows that a workgroup moves at once, and how often it does so.
const BAND = WIDTH / SIDE;
const BANDS = SIDE / BAND;

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

// The spare column puts the elements of a column in different banks.
var<workgroup> tile: array<u32, SIDE * (SIDE + 1u)>;

@compute @workgroup_size(WIDTH)
fn transposed(place: Place) {
    let across = (p.columns + SIDE - 1u) / SIDE;
    let down = (p.rows + SIDE - 1u) / SIDE;
    let group = group_of(place);
    let matrix = group / down / across;
    let top = group % down * SIDE;
    let left = group / down % across * SIDE;
    let base = matrix * p.rows * p.columns;
    let i = place.me % SIDE;
    let j = place.me / SIDE;
    for (var n = 0u; n < BANDS; n++) {
        tile[(j + n * BAND) * (SIDE + 1u) + i] = x[base + (top + j + n * BAND) * p.columns + left + i];
    }
    workgroupBarrier();
    if matrix < p.matrices && top + i < p.rows {
        for (var n = 0u; n < BANDS; n++) {
            let column = j + n * BAND;
            if left + column < p.columns {
                y[base + (left + column) * p.rows + top + i] = tile[i * (SIDE + 1u) + column];
            }
        }
    }
}
