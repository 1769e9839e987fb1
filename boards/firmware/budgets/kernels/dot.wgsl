// The dot products of two rows of bytes, read as signed and as unsigned.

@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: array<u32, 2>;

@compute @workgroup_size(1)
fn main() {
    var signed = 0;
    var unsigned = 0u;
    for (var k = 0u; k < arrayLength(&a); k++) {
        signed += dot4I8Packed(a[k], b[k]);
        unsigned += dot4U8Packed(a[k], b[k]);
    }
    sums = array(u32(signed), unsigned);
}
