//! Kernels that between them reach every part of the front end.

pub(crate) const WGSL: &str = "
struct Item { position: vec3f, mass: f32, turn: mat3x2f, tags: array<u32, 3> }
struct Items { count: atomic<i32>, items: array<Item> }
struct Settings { scale: mat2x2f, rows: array<vec4i, 2>, pair: array<mat4x2f, 2> }
struct Shared { flag: bool, grid: array<array<vec2f, 5>, 7>, total: atomic<u32> }
@group(1) @binding(3) var<storage, read_write> world: Items;
@group(0) @binding(7) var<uniform> settings: Settings;
@group(0) @binding(2) var<storage, read> input: array<vec4u>;
var<immediate> offset: vec2u;
var<workgroup> common_state: Shared;
var<workgroup> tile: array<f32, 64>;
var<private> history: array<i32, 4>;
override width = 8u;
const TABLE = array(3, 1, 4, 1, 5);

fn bump(counts: ptr<function, array<i32, 3>>, at: u32) -> i32 {
    counts[at] += history[at] % TABLE[at];
    return counts[at] / history[at + 1];
}

fn double(value: ptr<private, i32>) { *value *= 2; }

@compute @workgroup_size(width, 4)
fn step(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let words = input[id.x + offset.x];
    let i = words[id.y];
    var counts = array(1, 2, 3);
    double(&history[i]);
    tile[local.y * width + local.x] = world.items[i].turn[i][i] + settings.pair[i][i].x;
    common_state.grid[i][i] = settings.scale[i];
    atomicAdd(&common_state.total, dot4U8Packed(words.x, words.y) + pack4xI8(settings.rows[i]));
    workgroupBarrier();
    for (var k = 0u; k < arrayLength(&world.items); k++) {
        switch k {
            case 0, 1: { continue; }
            default: { history[k] = bump(&counts, k) + dot4I8Packed(i, k); }
        }
        world.items[k].tags[i] = extractBits(i << k, i, k) + insertBits(i >> k, k, k, i) + u32(tile[k]);
    }
    let split = vec3i(world.items[i].position) % settings.rows[i].xyz;
    atomicMax(&world.count, clamp(split[i], split.y, i32(modf(tile[i]).whole)));
    world.items[(words / words.wzyx).x % i].mass = common_state.grid[1][i].y;
}";

pub(crate) const GLSL: &str = "#version 450
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 1) const int ROWS = 3;
layout(constant_id = 2) const bool FLIP = false;
layout(constant_id = 3) const float GAIN = 1.5;
const uvec2 SHAPE = uvec3(gl_WorkGroupSize.x, ROWS * 2 + 1, 9).yx;
const int CELLS = FLIP ? ROWS % 2 : -ROWS * -4 >> 1;
struct Item { vec3 position; float mass; mat2x3 turn; int tags[3]; };
layout(set = 1, binding = 3, row_major) buffer World { int count; Item items[]; } world;
layout(binding = 2) readonly buffer Input { ivec4 words[]; };
layout(binding = 4) writeonly buffer Output { mediump float results[]; };
layout(binding = 7) uniform Settings { mat3 scale; float weights[4]; } settings;
layout(push_constant) uniform Push { layout(offset = 8) uint offset; };
shared float tile[CELLS][SHAPE.x];
int history[4];

int bump(inout int counts[3], int at) {
    if (at < 0) return 0;
    counts[at] += history[at] % at;
    return counts[at] / history[at + 1];
}

void main() {
    ivec4 word = words[gl_GlobalInvocationID.x + offset];
    int i = (word + 1)[gl_LocalInvocationID.y + offset];
    int counts[3] = int[](1, 2, 3);
    Item item = world.items[i];
    Item first = world.items[0];
    Item other = FLIP || i > 2 ? item : first;
    tile[i][gl_LocalInvocationID.x] = item.turn[i][i] + settings.scale[i].y * settings.weights[i] * GAIN;
    barrier();
    for (int k = 0; k < world.items.length(); k++) {
        switch (k) {
            case 0: word[k] = i << k;
            case 1: continue;
            default: history[k] = bump(counts, k);
        }
        other.tags[k] = bitfieldExtract(i >> k, i, k) + bitfieldInsert(i, k, k, i) + int(tile[k][k]);
    }
    float whole;
    uint carry;
    results[uaddCarry(offset / uint(i), 7u, carry) % carry] = modf(tile[0][i], whole) + whole;
    atomicMax(world.count, clamp((word % word.wzyx).x, i, ivec3(item.position).y));
    world.items[uvec2(item.position).y] = i > 7 ? item : other;
}";

/// What no compiler at hand writes.
pub(crate) const ASSEMBLY: &str = r#"
OpCapability Shader
OpCapability Int64
OpCapability Int16
OpCapability DotProduct
OpCapability DotProductInputAll
OpCapability DotProductInput4x8BitPacked
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "odd" %data %shared
OpExecutionModeId %main LocalSizeId %size %one %one
OpDecorate %count SpecId 5
OpDecorate %words ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %data DescriptorSet 0
OpDecorate %data Binding 0
%void = OpTypeVoid
%bool = OpTypeBool
%u32 = OpTypeInt 32 0
%i32 = OpTypeInt 32 1
%i16 = OpTypeInt 16 1
%u64 = OpTypeInt 64 0
%pair = OpTypeVector %u32 2
%halves = OpTypeVector %i16 2
%zero = OpConstant %u32 0
%one = OpConstant %u32 1
%far = OpConstant %u32 99
%count = OpSpecConstant %u32 6
%nested = OpTypeStruct %u32 %pair
%empty = OpConstantNull %nested
%filled = OpSpecConstantOp %nested CompositeInsert %count %empty 1 1
%part = OpSpecConstantOp %pair CompositeExtract %filled 1
%turned = OpSpecConstantOp %pair VectorShuffle %part %part 3 0
%sum = OpSpecConstantOp %pair IMul %turned %turned
%size = OpSpecConstantOp %u32 CompositeExtract %sum 0
%words = OpTypeRuntimeArray %u32
%cells = OpTypeArray %u32 %count
%no_cells = OpConstantNull %cells
%block = OpTypeStruct %words
%block_pointer = OpTypePointer StorageBuffer %block
%words_pointer = OpTypePointer StorageBuffer %words
%word_pointer = OpTypePointer StorageBuffer %u32
%cells_pointer = OpTypePointer Workgroup %cells
%cell_pointer = OpTypePointer Workgroup %u32
%data = OpVariable %block_pointer StorageBuffer
%shared = OpVariable %cells_pointer Workgroup %no_cells
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%start = OpLabel
%array = OpAccessChain %words_pointer %data %zero
%copy = OpCopyObject %words_pointer %array
%first = OpInBoundsAccessChain %word_pointer %copy %zero
%x = OpLoad %u32 %first
%wide = OpUConvert %u64 %x
%shifted = OpShiftLeftLogical %u64 %wide %x
%narrow = OpSConvert %i16 %x
%by_wide = OpAccessChain %word_pointer %copy %shifted
%by_narrow = OpAccessChain %cell_pointer %shared %narrow
%past_the_end = OpAccessChain %cell_pointer %shared %far
OpCopyMemory %by_wide %by_narrow Aligned 4 Aligned 4
%unknown = OpUndef %pair
%inserted = OpVectorInsertDynamic %pair %unknown %x %x
%test = OpULessThan %bool %x %far
%chosen = OpSelect %pair %test %inserted %part
%whole = OpSelect %nested %test %filled %empty
%picked = OpVectorExtractDynamic %u32 %chosen %x
%field = OpBitFieldUExtract %u32 %picked %narrow %wide
%packed = OpSUDotAccSat %u32 %x %x %field PackedVectorFormat4x8Bit
%shorts = OpBitcast %halves %packed
%dotted = OpSDot %i32 %shorts %shorts
%rest = OpSRem %u32 %dotted %x
OpStore %past_the_end %rest
OpReturn
OpFunctionEnd
"#;
