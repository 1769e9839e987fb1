@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;
@group(0) @binding(2) var mixed: texture_storage_2d<r8unorm, write>;

@compute @workgroup_size(1) fn textures() {
    textureStore(mixed, vec2(0), textureSampleLevel(picture, linear, vec2(0.5), 0));
}
