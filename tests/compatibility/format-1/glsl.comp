#version 450
// The operations that WGSL does not reach.
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer In { uint a; uint b; float p; float q; uint grid[2][3][2]; } x;
layout(binding = 1) coherent buffer Out { uint y[]; };

void main() {
    umulExtended(x.a, x.b, y[0], y[1]);
    memoryBarrierBuffer();
    y[2] = floatBitsToUint(x.p * x.q);
    y[3] = uint(x.p != x.q);
    y[4] = x.grid[x.b - 6][x.b][x.a];
}
