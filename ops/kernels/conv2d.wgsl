// 2D convolution of [batch, height, width, channels]. An invocation makes four channels of one pixel.
// Each pair is (x, y).
struct Params {
    size: vec2u, window: vec2u, out_size: vec2u, stride: vec2u, dilation: vec2u, padding: vec2u,
    pixels: u32, channels: u32, filters: u32, activation: u32, has_bias: u32, unused: u32,
}

@group(0) @binding(0) var<storage> picture: array<f32>;
// The filters.
@group(0) @binding(1) var<storage> x: array<f32>;
@group(0) @binding(2) var<storage> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
var<immediate> p: Params;

@compute @workgroup_size(64)
fn conv2d(place: Place) {
    let job = group_of(place) * 64u + place.me;
    let fours = (p.filters + 3u) / 4u;
    let pixel = job / fours;
    if pixel >= p.pixels {
        return;
    }
    let f = job % fours * 4u + STEPS;
    let row = pixel / p.out_size.x;
    // In the padding before the picture, this wraps round to a large number.
    let corner = vec2(pixel % p.out_size.x, row % p.out_size.y) * p.stride - p.padding;
    let top = row / p.out_size.y * p.size.y;
    var sum = select(vec4f(), vec4(bias[f.x], bias[f.y], bias[f.z], bias[f.w]), p.has_bias != 0u);
    var weights = f * (p.window.x * p.window.y * p.channels);
    for (var j = 0u; j < p.window.y; j++) {
        for (var i = 0u; i < p.window.x; i++) {
            let at = corner + vec2(i, j) * p.dilation;
            if all(at < p.size) {
                let first = ((top + at.y) * p.size.x + at.x) * p.channels;
                for (var c = 0u; c < p.channels; c++) {
                    sum = fma(vec4(picture[first + c]), load4(weights + c), sum);
                }
            }
            weights += p.channels;
        }
    }
    store4(pixel * p.filters + f, f < vec4(p.filters), activate(sum, p.activation));
}
