// The mean or the greatest of each window. Taps in the padding do not count.
const GREATEST = false;

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;

fn quad(corner: Corner, number: u32) -> vec4i {
    let start = vec2u(max(vec2i(vec2u(corner.x, corner.y)), vec2i(0)));
    let end = min(vec2u(corner.x + p.columns, corner.y + p.rows), vec2u(p.width, p.height));
    var found = vec4i(select(0, -128, GREATEST));
    for (var down = start.y; down < end.y; down++) {
        let first = (corner.picture + down) * p.width * p.channels + number * 4u;
        for (var across = start.x; across < end.x; across++) {
            let values = bytes_of(word_at(first + across * p.channels));
            found = select(found + values, max(found, values), GREATEST);
        }
    }
    if GREATEST {
        return found;
    }
    let count = (end.x - start.x) * (end.y - start.y);
    return sign(found) * vec4i((vec4u(abs(found)) + count / 2u) / count);
}
