//! 64-bit integers, and the instructions that give both halves of a narrow or a wide result.

use kernlet::{BackendKind, Features};

use crate::form::{Form, assembly_main};
use crate::run::Forms;

/// Pairs of operands: every two edges, and random ones of every length.
fn operands() -> Vec<[u64; 2]> {
    let mut edges = vec![
        3,
        10,
        63,
        65,
        0xffff_0000_ffff_0001,
        0x8000_0000_8000_0001,
        0x7fff_8000_0000_0000,
        0x0100_0001_0000_0001,
    ];
    edges.extend(
        [0u32, 16, 31, 32, 63]
            .iter()
            .flat_map(|&bit| [1u64 << bit, (1 << bit) - 1, (1u64 << bit).wrapping_neg()]),
    );
    let mut pairs: Vec<_> = edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])).collect();
    let mut random = fastrand::Rng::with_seed(64);
    pairs.resize_with(2048, || [(); 2].map(|()| random.u64(..) >> random.u32(..64).saturating_sub(8)));
    pairs
}

type Function = fn(u64, u64) -> u64;

/// Runs each GLSL expression of `a` and `b`, and of `x` and `y` which are those with a sign.
fn expect(rows: &[(&str, Function)], skips_fixed: bool) {
    let (pairs, count) = (operands(), rows.len());
    let body: String = rows
        .iter()
        .enumerate()
        .map(|(n, row)| format!("sink[{count} * i + {n}] = uint64_t({});\n", row.0))
        .collect();
    let forms = Forms::glsl(&format!(
        "#version 450
        #extension GL_ARB_gpu_shader_int64 : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer In {{ u64vec2 pairs[]; }};
        layout(binding = 1) buffer Out {{ uint64_t sink[]; }};
        struct Mixed {{ uint small; u64vec3 large; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            uint64_t a = pairs[i].x, b = pairs[i].y;
            int64_t x = int64_t(a), y = int64_t(b);
            Mixed mixed = Mixed(7u, u64vec3(pairs[i].yx, 9));
            mixed.large[uint(b) % 2u + 1u] += a;
            {body}
        }}"
    ));
    let buffers = [bytemuck::cast_slice(&pairs).to_vec(), vec![0; 2 * count * pairs.len()]];
    for outcome in forms.groups(pairs.len() / 64).needing(Features::INT64).run(&buffers) {
        let results = outcome.output.chunks(2).map(|words| u64::from(words[0]) | u64::from(words[1]) << 32);
        for (n, found) in results.enumerate().filter(|_| !skips_fixed || outcome.kind != BackendKind::Fixed) {
            let ([a, b], (text, reference)) = (pairs[n / count], rows[n % count]);
            assert_eq!(found, reference(a, b), "{text} of {a:#x} and {b:#x}, in {}", outcome.label);
        }
    }
}

#[test]
fn arithmetic_wraps_and_division_is_total() {
    expect(
        &[
            ("a + b", u64::wrapping_add),
            ("a - b", u64::wrapping_sub),
            ("a * b", u64::wrapping_mul),
            ("a / b", |a, b| a.checked_div(b).unwrap_or(a)),
            ("a % b", |a, b| a.checked_rem(b).unwrap_or(0)),
            ("a / 1000000007ul", |a, _| a / 1_000_000_007),
            ("x / y", |a, b| (a as i64).checked_div(b as i64).map_or(a, |quotient| quotient as u64)),
            ("x % y", |a, b| {
                let rest = (a as i64).checked_rem(b as i64).unwrap_or(0);
                (if rest != 0 && (rest ^ b as i64) < 0 { rest + b as i64 } else { rest }) as u64
            }),
            ("-x", |a, _| a.wrapping_neg()),
            ("abs(x)", |a, _| (a as i64).unsigned_abs()),
            ("sign(x)", |a, _| (a as i64).signum() as u64),
            ("min(a, b) ^ uint64_t(max(x, y))", |a, b| a.min(b) ^ (a as i64).max(b as i64) as u64),
            ("clamp(x, -5l, 4294967296l)", |a, _| (a as i64).clamp(-5, 1 << 32) as u64),
        ],
        false,
    );
}

#[test]
fn bits_comparisons_and_composites_keep_both_words() {
    expect(
        &[
            ("a << b", |a, b| a.wrapping_shl(b as u32)),
            ("a >> uint(b)", |a, b| a.wrapping_shr(b as u32)),
            ("x >> b", |a, b| (a as i64).wrapping_shr(b as u32) as u64),
            ("int(a) >> b", |a, b| (a as i32).wrapping_shr(b as u32) as u64),
            ("a & ~b | a >> 40", |a, b| a & !b | a >> 40),
            ("a < b", |a, b| (a < b).into()),
            ("a >= b", |a, b| (a >= b).into()),
            ("x <= y", |a, b| (a as i64 <= b as i64).into()),
            ("x > y", |a, b| (a as i64 > b as i64).into()),
            ("a != b", |a, b| (a != b).into()),
            ("packUint2x32(unpackUint2x32(a).yx)", |a, _| a.rotate_left(32)),
            ("mix(pairs[i], pairs[i].yx, bvec2(true, false)).x", |_, b| b),
            ("mixed.large.z + mixed.small", |a, b| if b % 2 == 1 { a.wrapping_add(16) } else { 16 }),
            ("pairs[i][uint(a) % 2u]", |a, b| if a % 2 == 0 { a } else { b }),
        ],
        false,
    );
}

#[test]
fn floats_convert_to_the_nearest_and_back_with_saturation() {
    fn scaled(a: u64, b: u64) -> f32 {
        (a as i32 >> 8) as f32 * (1u64 << (b % 44)) as f32 * 0.25
    }
    expect(
        &[
            ("floatBitsToUint(float(a))", |a, _| (a as f32).to_bits().into()),
            ("floatBitsToUint(float(x))", |a, _| (a as i64 as f32).to_bits().into()),
            ("int64_t(ldexp(float(int(a) >> 8), int(b % 44ul) - 2))", |a, b| {
                (scaled(a, b) as i64).min(i64::MAX - ((1 << 39) - 1)) as u64
            }),
            ("ldexp(float(int(a) >> 8), int(b % 44ul) - 2)", |a, b| {
                (scaled(a, b) as u64).min(u64::MAX << 40)
            }),
        ],
        true,
    );
    expect(&[("int64_t(float(x >> 52) * 1.5)", |a, _| ((a as i64 >> 52) as f32 * 1.5) as i64 as u64)], false);
}

/// Digests both halves of an instruction on two values of `bits` bits, as `reference` gives them.
fn expect_halves(op: &str, bits: u32, reference: fn(i128, i128) -> i128) {
    let is_signed = op == "SMulExtended";
    let globals = format!(
        "%int = OpTypeInt {bits} 0\n%pair = OpTypeStruct %int %int\n%p = OpConstant %int {}\n%q = OpConstant %int {}\n%top = OpConstant %u32 {}",
        0x9e37_79b9_7f4a_7c15_u64 >> (64 - bits),
        0xc2b2_ae3d_27d4_eb4f_u64 >> (64 - bits),
        bits.saturating_sub(32),
    );
    let body = format!(
        "%wide = OpUConvert %int %i\n%a = OpIMul %int %wide %p\n%b = OpIMul %int %wide %q\n%both = Op{op} %pair %a %b
        %low = OpCompositeExtract %int %both 0\n%high = OpCompositeExtract %int %both 1\n%lead = OpShiftRightLogical %int %high %top
        %sum = OpIAdd %int %low %lead\n%all = OpIAdd %int %sum %high\n%result = OpUConvert %u32 %all"
    );
    let text = assembly_main("", &globals, &body, "1.3")
        .replace("OpMemoryModel", &format!("OpCapability Int{bits}\nOpMemoryModel"));
    let needs =
        [Features::INT8, Features::INT16, Features::empty(), Features::INT64][bits.ilog2() as usize - 3];
    Forms::of(Form::assembly(&text, "1.3")).needing(needs).expect_each(|i| {
        let read = |factor: u64| {
            let top = u64::from(i).wrapping_mul(factor >> (64 - bits)) << (64 - bits);
            (if is_signed { i128::from(top as i64) } else { i128::from(top) }) >> (64 - bits)
        };
        let (whole, mask) =
            (reference(read(0x9e37_79b9_7f4a_7c15), read(0xc2b2_ae3d_27d4_eb4f)), u64::MAX >> (64 - bits));
        let high = (whole >> bits) as u64 & if op == "ISubBorrow" { 1 } else { mask };
        ((whole as u64).wrapping_add(high >> bits.saturating_sub(32)).wrapping_add(high) & mask) as u32
    });
}

#[test]
fn sums_and_products_have_a_high_half_at_every_width() {
    for bits in [8, 16, 64] {
        expect_halves("IAddCarry", bits, |a, b| a + b);
        expect_halves("ISubBorrow", bits, |a, b| a - b);
        expect_halves("UMulExtended", bits, i128::wrapping_mul);
        expect_halves("SMulExtended", bits, i128::wrapping_mul);
    }
}

#[test]
fn wgsl_has_them_as_constants_indices_and_variables() {
    let body = "var sum = 0x100000000lu; for (var n = 0u; n < i; n++) { sum = sum * 3lu + u64(n); }
        var table = array(5li, -6li, 7li); table[i % 3u] -= i64(sum); sink[i] = u32(sum >> 20u) + u32(table[1] % 1000li);";
    Forms::wgsl_main("", body).needing(Features::INT64).expect_each(|i| {
        let sum = (0..i).fold(1u64 << 32, |sum, n| sum.wrapping_mul(3).wrapping_add(n.into()));
        let second = if i % 3 == 1 { (-6i64).wrapping_sub(sum as i64) } else { -6 };
        ((sum >> 20) as u32).wrapping_add((second % 1000) as u32)
    });
}
