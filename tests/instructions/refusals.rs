//! What a backend cannot do is refused by name when the kernel is compiled.

use kernlet::compiler::Options;
use kernlet::{BackendKind, Features};

use crate::form::{Form, glsl_main, wgsl_main};
use crate::run::{compile, devices};

/// Each device refuses the kernel with one of the `names`, unless it is Vulkan with the `feature`.
fn refused(form: Option<Form>, feature: Option<Features>, names: &[&str]) {
    let Some(form) = form else { return };
    for device in devices() {
        let (kind, result) = (device.kind(), compile(&device, &form, &Options::new()));
        if kind == BackendKind::Vulkan && feature.is_some_and(|feature| device.features().contains(feature)) {
            result.unwrap();
            continue;
        }
        let Err(kernlet::Error::Compile(error)) = result else {
            panic!("{kind} gives {result:?} for {names:?}")
        };
        // The message alone, since the source line that goes with it would name anything.
        let message = error.message().to_lowercase();
        assert!(names.iter().any(|name| message.contains(name)), "{kind} does not name {names:?}: {error}");
    }
}

fn glsl(extension: &str, globals: &str, body: &str) -> Option<Form> {
    let source = glsl_main(globals, body).replacen('\n', &format!("\n#extension {extension} : require\n"), 1);
    Form::glsl(&source, "1.3")
}

#[test]
fn cube_maps_are_refused() {
    let globals = "@group(0) @binding(0) var sky: texture_cube<u32>;";
    refused(
        Some(Form::wgsl(&wgsl_main(globals, "sink[i] = textureDimensions(sky).x;"))),
        None,
        &["cube map"],
    );
}

#[test]
fn floats_of_64_bits_are_refused() {
    let source = glsl_main("", "sink[i] = uint(sqrt(double(i)));");
    refused(Form::glsl(&source, "1.0"), Some(Features::F64), &["f64", "64-bit", "float64"]);
}

#[test]
fn gles_without_its_extension_refuses_subgroups() {
    crate::common::Target::named("gles_plain").check(|target| {
        let error = target.open().compile(&wgsl_main("", "sink[i] = subgroupAdd(i);")).unwrap_err();
        assert!(error.to_string().contains("needs SUBGROUPS"), "{error}");
    });
}

#[test]
fn buffer_addresses_are_refused() {
    let globals = "layout(buffer_reference) buffer Node { uint value; }; layout(binding = 0) buffer Root { Node root; };";
    refused(
        glsl("GL_EXT_buffer_reference", globals, "sink[i] = root.value;"),
        None,
        &["physical", "address"],
    );
}

#[test]
fn float_atomics_are_refused() {
    let globals = "layout(binding = 0) buffer Sum { float sum; };";
    refused(glsl("GL_EXT_shader_atomic_float", globals, "atomicAdd(sum, 1.0);"), None, &["atomic"]);
}

#[test]
fn arrays_of_bindings_are_refused() {
    let source = glsl_main("layout(binding = 0) buffer Many { uint x; } many[2];", "sink[i] = many[1].x;");
    refused(Form::glsl(&source, "1.3"), None, &["binding arrays"]);
}
