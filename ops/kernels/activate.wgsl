// An activation of each element. An invocation takes eight, a workgroup's width apart.
struct Params { len: u32, activation: u32 }

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<immediate> p: Params;

@compute @workgroup_size(128)
fn activation(place: Place) {
    let first = group_of(place) * 1024u + place.me + STEPS * 128u;
    let second = first + 512u;
    let a = load4(first);
    let b = load4(second);
    store4(first, first < vec4(p.len), activate(a, p.activation));
    store4(second, second < vec4(p.len), activate(b, p.activation));
}
