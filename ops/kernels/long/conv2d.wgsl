
// A workgroup makes one channel of one pixel.
alias Sum = f32;
const BATCH = 8u;
fn batch(k: u32) -> Sum { return terms_8(k); }

var<private> window_corner: vec2u;
var<private> picture_top: u32;
var<private> first_weight: u32;

fn term(k: u32) -> Sum {
    let tap = k / p.channels;
    let at = window_corner + vec2(tap % p.window.x, tap / p.window.x) * p.dilation;
    var product = 0.0;
    if all(at < p.size) {
        product = picture[((picture_top + at.y) * p.size.x + at.x) * p.channels + k % p.channels] * x[first_weight + k];
    }
    return product;
}

@compute @workgroup_size(LANES)
fn conv2d_long(place: Place) {
    let at = group_of(place);
    let pixel = at / p.filters;
    if pixel >= p.pixels {
        return;
    }
    let row = pixel / p.out_size.x;
    let weights = p.window.x * p.window.y * p.channels;
    window_corner = vec2(pixel % p.out_size.x, row % p.out_size.y) * p.stride - p.padding;
    picture_top = row / p.out_size.y * p.size.y;
    first_weight = at % p.filters * weights;
    let sum = join_terms(weights, place.me) + select(0.0, bias[at % p.filters], p.has_bias != 0u);
    if place.me == 0u {
        y[at] = activate(vec4(sum), p.activation).x;
    }
}
