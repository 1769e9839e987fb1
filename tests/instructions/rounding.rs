//! Results that depend on exactly where a float is rounded.

use kernlet::compiler::{FormKind, Native, Options};
use kernlet::{BackendKind, Features, Grid};

use crate::common::Target;
use crate::form::{Form, assembly_main, glsl_main};
use crate::run::{Forms, compile, floats};

/// A compensated sum, and a product less itself. Algebra drops the first's carry, and fusing leaves the second's.
const PRECISE: &str = "#version 450
    layout(binding = 0) buffer Numbers { float x[]; };
    void main() {
        precise float total = 0, lost = 0;
        for (int n = 3; n < x.length(); n++) {
            precise float wanted = x[n] + lost, grown = total + wanted;
            lost = wanted - (grown - total);
            total = grown;
        }
        precise float residue = x[0] * x[1] + x[2];
        x[0] = total;
        x[1] = residue;
    }";

#[test]
fn precise_arithmetic_is_neither_reordered_nor_fused_or_else_is_refused() {
    let Some(form) = Form::glsl(PRECISE, "1.0") else { return };
    let factor = 1.0 + 2f32.powi(-12);
    let numbers = [&[factor, factor, -(factor * factor), 16_777_216.0][..], &[1.0; 8]].concat();
    for target in
        ["vulkan", "gles", "gles_plain", "soft"].map(Target::named).into_iter().filter(Target::is_present)
    {
        let device = target.open();
        let kernel = compile(&device, &form, &Options::new());
        if target.kind == BackendKind::Gles && !device.features().contains(Features::PRECISE) {
            assert!(kernel.unwrap_err().to_string().contains("needs PRECISE"));
            continue;
        }
        let x = device.tensor_from(&numbers).unwrap();
        device.run(kernel.unwrap(), x, Grid::groups(1)).unwrap();
        assert_eq!(device.to_vec(x).unwrap()[..2], [16_777_224.0, 0.0], "on {}", target.name);
    }
}

#[test]
fn native_code_fuses_only_what_is_not_precise() {
    for (source, fused) in [(PRECISE.into(), false), (PRECISE.replace("precise ", ""), true)] {
        let Some(form) = Form::glsl(&source, "1.0") else { return };
        let options = Options::new().native(Native::Float).forms(&[FormKind::Glsl]);
        let compiled = kernlet::compiler::compile(&form.source, &options).unwrap();
        assert_eq!(compiled.rust().unwrap().contains("mul_add"), fused);
        assert_eq!(compiled.form(FormKind::Glsl).unwrap().features.is_empty(), fused);
    }
}

#[test]
fn packing_rounds_a_tie_up() {
    let inputs = [-0.5, 0.5, -0.25, 0.75, -1.0, 1.0, -2.0, 2.0, 0.0, -0.503_906_25, 0.496_093_75];
    for (wgsl, glsl, lanes, low, scale) in [
        ("pack4x8snorm", "packSnorm4x8", 4, -1.0, 127.0),
        ("pack4x8unorm", "packUnorm4x8", 4, 0.0, 255.0),
        ("pack2x16snorm", "packSnorm2x16", 2, -1.0, 32_767.0),
        ("pack2x16unorm", "packUnorm2x16", 2, 0.0, 65_535.0),
    ] {
        let parts: Vec<_> = (0..lanes).map(|lane| format!("x[(i + {lane}u) % {}u]", inputs.len())).collect();
        let body = |name| format!("sink[i] = {name}(vec{lanes}({}));", parts.join(", "));
        let in_wgsl = Form::wgsl(&crate::form::wgsl_main(
            "@group(0) @binding(0) var<storage> x: array<f32>;",
            &body(wgsl),
        ));
        let in_glsl =
            Form::glsl(&glsl_main("layout(binding = 0) buffer X { float x[]; };", &body(glsl)), "1.0");
        let bits = 32 / lanes;
        let field = |n: u32| {
            (0.5 + scale * f32::clamp(inputs[n as usize % inputs.len()], low, 1.0)).floor() as i32 as u32
        };
        let word = |i| (0..lanes).map(|lane| (field(i + lane) & ((1 << bits) - 1)) << (lane * bits)).sum();
        Forms::of([in_wgsl].into_iter().chain(in_glsl)).expect(&[floats(inputs)], &crate::run::each(word));
    }
}

#[test]
fn an_exponent_may_have_any_width() {
    for (bits, needs) in [(8, Features::INT8), (16, Features::INT16), (64, Features::INT64)] {
        let globals =
            format!("%f32 = OpTypeFloat 32\n%int = OpTypeInt {bits} 1\n%base = OpConstant %f32 1.5");
        let body = "%few = OpUMod %u32 %i %n8
            %signed = OpISub %u32 %few %n4
            %power = OpSConvert %int %signed
            %scaled = OpExtInst %f32 %glsl Ldexp %base %power
            %result = OpBitcast %u32 %scaled";
        let head = format!("OpCapability Int{bits}\n%glsl = OpExtInstImport \"GLSL.std.450\"\nOpMemoryModel");
        let text = assembly_main("", &globals, body, "1.3").replace("OpMemoryModel", &head);
        let Some(form) = Form::assembly(&text, "1.3") else { return };
        for device in crate::run::devices()
            .filter(|device| device.kind() != BackendKind::Vulkan || device.features().contains(needs))
        {
            let sink = device.tensor::<u32>([8]).unwrap();
            device.run(compile(&device, &form, &Options::new()).unwrap(), sink, Grid::groups(1)).unwrap();
            assert_eq!(
                device.to_vec(sink).unwrap()[..7],
                floats((-4..3).map(|power| 1.5 * 2f32.powi(power))),
                "{bits} bits on {}",
                device.kind()
            );
        }
    }
}

#[test]
fn frexp_gives_a_narrow_exponent() {
    let body = "int16_t power; float16_t fraction = frexp(float16_t(i + 1) / 8.0hf, power);
        sink[i] = uint(float(fraction) * 64) + 100 * uint(power + 2);";
    let head = "\n#extension GL_EXT_shader_explicit_arithmetic_types : require\n";
    let source = glsl_main("", body).replacen('\n', head, 1);
    Forms::glsl(&source).needing(Features::F16 | Features::INT16).expect_each(|i| {
        let top = (i + 1).ilog2();
        ((i + 1) << (5 - top)) + 100 * top
    });
}
