// A ball that melts into a ring, over a chequered floor.
@group(0) @binding(0) var<storage, read_write> pixels: array<u32>;
var<immediate> size: vec2u;

const FAR = 30.0;

// How far `p` is from the nearest surface.
fn scene(p: vec3f) -> f32 {
    let ball = length(p - vec3(0.45, 1.0, 0.0)) - 0.6;
    let ring = length(vec2(length(p.xz) - 1.1, p.y - 0.5)) - 0.25;
    let blend = max(0.4 - abs(ball - ring), 0.0);
    return min(p.y, min(ball, ring) - blend * blend / 1.6);
}

// Steps along a ray, each time as far as is sure to be empty. Gives the length, and how narrowly it passed anything.
fn march(start: vec3f, ray: vec3f) -> vec2f {
    var along = 0.05;
    var clearance = 1.0;
    for (var n = 0; n < 128 && along < FAR; n++) {
        let room = scene(start + ray * along);
        clearance = min(clearance, 12.0 * room / along);
        if room < 0.001 * along {
            break;
        }
        along += room;
    }
    return vec2(along, max(clearance, 0.0));
}

@compute @workgroup_size(8, 8)
fn render(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= size) {
        return;
    }
    let screen = (vec2f(id.xy) - vec2f(size) / 2.0) / f32(size.y);
    let ray = normalize(vec3(screen.x, -screen.y - 0.42, 1.2));
    let eye = vec3(0.0, 2.0, -4.0);
    let depth = march(eye, ray).x;
    let p = eye + ray * depth;

    let e = vec2(0.01, 0.0);
    let normal = normalize(vec3(scene(p + e.xyy), scene(p + e.yxy), scene(p + e.yyx)) - scene(p));
    let sun = normalize(vec3(-0.6, 0.8, -0.3));
    let light = max(dot(normal, sun), 0.0) * march(p + normal * 0.03, sun).y;
    let square = f32(i32(floor(p.x) + floor(p.z)) & 1);
    let paint = select(vec3(0.9, 0.3, 0.1), vec3(0.3 + 0.3 * square), p.y < 0.05);
    let sky = vec3(0.55, 0.7, 0.9);
    let colour = mix(paint * (0.25 * sky + light), sky, smoothstep(4.0, 20.0, depth));
    pixels[id.y * size.x + id.x] = pack4x8unorm(vec4(sqrt(colour), 1.0));
}
