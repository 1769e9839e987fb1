//! What the importer does around the operators: its errors, its options, and a model's metadata.

use std::io::Write;

use kernlet::graph::{Element, UserKernel};
use kernlet::tflite::{Error, Imported, Options, import_graph};
use schema::metadata::{AssociatedFileType, ProcessUnitOptions};

use crate::common::{Target, on_targets};
use crate::rig::*;

fn model(make: impl FnOnce(&mut Maker)) -> Maker {
    let mut m = Maker::new("");
    make(&mut m);
    m.finish();
    m
}

fn import(m: &Maker, options: &Options) -> Result<Imported, Error> {
    import_graph(&m.writer.bytes(), options)
}

fn bytes(floats: &[f32]) -> Vec<u8> {
    bytemuck::cast_slice(floats).into()
}

/// The first output for one input.
fn infer(imported: &Imported, input: &[f32]) -> Vec<f64> {
    numbers(Element::F32, &evaluate(&imported.graph, &vec![vec![bytes(input)]]).unwrap()[0][0])
}

/// Its tensors are the input, the counts and the result.
fn repeat(m: &mut Maker, times: i32) {
    let inputs = [m.input(tensor(FLOAT32, &[2])), m.ints(&[times])];
    m.op(TILE, &inputs, NO_OPTIONS, result(FLOAT32));
}

#[test]
fn one_error_lists_all_that_is_lacking() {
    let m = model(|m| {
        let (words, x) = (m.input(tensor(schema::TensorType::STRING, &[2])), m.input(tensor(FLOAT32, &[2])));
        m.op(REVERSE_V2, &[words, x], NO_OPTIONS, m.like(words));
        let y = m.op(SKIP_GRAM, &[x], NO_OPTIONS, tensor(FLOAT32, &[2]));
        let y = m.custom("Mystery", &[y], &[], vec![tensor(FLOAT32, &[2])])[0];
        let y = m.op(
            CONCATENATION,
            &[y, y],
            table!(ConcatenationOptions { fused_activation_function: Activation::TANH }),
            result(FLOAT32),
        );
        // These counts might be constant, if their operator were known.
        let counts = m.op(9999, &[], NO_OPTIONS, tensor(INT32, &[1]));
        let (y, counts) =
            (m.op(TILE, &[y, counts], NO_OPTIONS, tensor(FLOAT32, &[8])), m.input(tensor(INT32, &[1, 2])));
        let (y, taken) =
            (m.op(PAD, &[y, counts], NO_OPTIONS, tensor(FLOAT32, &[9])), m.input(tensor(BOOL, &[1])));
        let [then, otherwise] = [SKIP_GRAM, HASHTABLE].map(|code| {
            m.subgraph(|m| {
                let x = m.input(tensor(FLOAT32, &[9]));
                m.op(code, &[x], NO_OPTIONS, tensor(FLOAT32, &[9]));
            })
        });
        m.op(
            IF,
            &[taken, y],
            table!(IfOptions { then_subgraph_index: then, else_subgraph_index: otherwise }),
            result(FLOAT32),
        );
    });
    let Err(Error::Unsupported(lacks)) = import(&m, &Options::new()) else { panic!() };
    let expected = [
        "CONCATENATION with the activation TANH",
        "PAD with computed borders",
        "REVERSE_V2 on STRING",
        "an input of STRING",
        "an output of STRING",
        "the operator CUSTOM `Mystery`",
        "the operator HASHTABLE",
        "the operator SKIP_GRAM",
        "the operator number 9999",
    ];
    assert_eq!(lacks, expected);
}

#[test]
fn a_file_that_contradicts_itself_names_the_operator() {
    type Edit = fn(&mut Writer);
    let edits: [(Edit, &str); 5] = [
        (|w| w.tensors[1].data.truncate(3), "tensor 1 has 3 bytes, and its shape needs 4"),
        (|w| w.operators[0].inputs[0] = 2, "tensor 2 is read before it is written"),
        (|w| w.operators[0].inputs[1] = ABSENT, "input 1 is missing"),
        (|w| w.operators[0].outputs.push(1), "it has 2 outputs, but makes 1"),
        (|w| w.tensors[1].scales = vec![-1.0], "tensor 1 has the scale -1"),
    ];
    for (edit, cause) in edits {
        let mut m = model(|m| repeat(m, 2));
        edit(&mut m.writer);
        let error = import(&m, &Options::new()).unwrap_err().to_string();
        assert_eq!(error, format!("the model is damaged: operator 0 (TILE): {cause}"));
    }
}

#[test]
fn a_constant_is_never_narrowed_in_silence() {
    let m = model(|m| {
        let inputs = [m.constant_of(tensor(INT64, &[2]), &[1.0, 1e10]), m.ints(&[2])];
        m.op(TILE, &inputs, NO_OPTIONS, result(INT64));
    });
    assert!(import(&m, &Options::new()).unwrap_err().to_string().ends_with("TILE on INT64 beyond 32 bits"));
}

#[test]
fn shapes_follow_from_the_inputs() {
    let mut m = model(|m| repeat(m, 2));
    m.writer.tensors[2].shape = vec![77];
    assert_eq!(infer(&import(&m, &Options::new()).unwrap(), &[1.0, 2.0]), [1.0, 2.0, 1.0, 2.0]);
    assert_eq!(infer(&import(&m, &Options::new().input_shape(0, &[1])).unwrap(), &[5.0]), [5.0, 5.0]);
    let error = import(&m, &Options::new().input_shape(1, &[1])).unwrap_err();
    assert_eq!(error.to_string(), "cannot import input 1: the model has 1");
}

#[test]
fn a_signature_picks_the_subgraph_and_names_its_ports() {
    let mut m = model(|m| {
        repeat(m, 1);
        m.subgraph(|m| repeat(m, 2));
    });
    let signature = |name: &str, subgraph: i32| {
        let port = |role: &str, tensor: i32| {
            vec![table!(TensorMap { name: &*format!("{name} {role}"), tensor_index: tensor })]
        };
        table!(SignatureDef {
            signature_key: name,
            subgraph_index: subgraph,
            inputs: port("in", 0),
            outputs: port("out", 2)
        })
    };
    m.writer.more = table!(Model { signature_defs: vec![signature("twice", 1), signature("once", 0)] });
    for (options, name, len) in [(Options::new(), "once", 2), (Options::new().signature("twice"), "twice", 4)]
    {
        let imported = import(&m, &options).unwrap();
        assert_eq!(imported.signatures, ["twice", "once"]);
        assert_eq!(imported.graph.inputs()[0].0, format!("{name} in"));
        assert_eq!(imported.graph.outputs()[0].0, format!("{name} out"));
        assert_eq!(infer(&imported, &[1.0, 2.0]), [1.0, 2.0, 1.0, 2.0][..len]);
    }
    let error = import(&m, &Options::new().signature("thrice")).unwrap_err();
    assert_eq!(error.to_string(), r#"the model has no signature `thrice`, but has ["twice", "once"]"#);
}

fn scale_by_three() -> Maker {
    model(|m| {
        let x = m.input(tensor(FLOAT32, &[4]));
        m.custom("Scale", &[x], &[3], vec![tensor(FLOAT32, &[4])]);
    })
}

#[test]
fn a_user_supplies_a_custom_operator_as_nodes() {
    let options = Options::new().custom("Scale", |graph, op| {
        let (element, shape) = &op.outputs[0];
        Ok(vec![graph.map(*element, shape, |at| op.inputs[0].at(at) * f32::from(op.options[0]))?])
    });
    assert_eq!(
        infer(&import(&scale_by_three(), &options).unwrap(), &[1.0, 2.0, 3.0, 4.0]),
        [3.0, 6.0, 9.0, 12.0]
    );

    let refusal = |options: Options| import(&scale_by_three(), &options).unwrap_err().to_string();
    let failing = refusal(Options::new().custom("Scale", |_, _| Err("too large".into())));
    assert_eq!(failing, "cannot import operator 0 (CUSTOM `Scale`): too large");
    assert!(
        refusal(Options::new().custom("Scale", |_, _| Ok(Vec::new())))
            .ends_with("gives [], but the model needs [F32]")
    );
}

on_targets!(a_user_supplies_a_custom_operator_as_wgsl: soft, vulkan, gles);

fn a_user_supplies_a_custom_operator_as_wgsl(target: &Target) {
    const WGSL: &str = "
        @group(0) @binding(0) var<storage> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        var<immediate> factor: u32;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { y[i] = x[i] * f32(factor); }";
    let options = Options::new().custom("Scale", |graph, op| {
        let kernel = UserKernel::new(WGSL, [1, 1, 1]).params(&[op.options[0].into()]);
        Ok(graph.kernel(&kernel, &op.inputs, &[(Element::F32, op.inputs[0].shape())])?)
    });
    let graph = import(&scale_by_three(), &options).unwrap().graph;
    let outputs = run_compiled(&target.open(), &graph, &vec![vec![bytes(&[1.0, 2.0, 3.0, 4.0])]]).unwrap();
    assert_eq!(outputs[0][0], bytes(&[3.0, 6.0, 9.0, 12.0]));
}

/// A model with normalisation for its input, and for its output labels of this kind in an archive at its end.
pub(crate) fn described(kind: i8, deviation: f32) -> Vec<u8> {
    let normalisation = table!(ProcessUnit {
        options_type: ProcessUnitOptions::NormalizationOptions,
        options: table!(NormalizationOptions { mean: &[120.0, 130.0][..], std: &[deviation][..] }),
    });
    let file = |name: &str, kind: i8| table!(AssociatedFile { name: name, r#type: kind });
    let files =
        vec![file("notes.txt", AssociatedFileType::DESCRIPTIONS), file("en.txt", kind), file("fr.txt", kind)];
    let subgraph = table!(SubGraphMetadata {
        input_tensor_metadata: vec![table!(TensorMetadata { process_units: vec![normalisation] })],
        output_tensor_metadata: vec![table!(TensorMetadata { associated_files: files })],
    });
    let mut m = model(|m| repeat(m, 2));
    m.writer.metadata.push((
        "TFLITE_METADATA",
        table!(ModelMetadata { subgraph_metadata: vec![subgraph] }).finish("M001"),
    ));
    let mut bytes = m.writer.bytes();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (name, text) in
        [("fr.txt", "chat"), ("notes.txt", "none"), ("en.txt", "cat\r\n\nsea lion\ndog\x1b[m\n")]
    {
        let (mut entry, config) = archive.new_file(name).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(text.as_bytes()).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

#[test]
fn metadata_gives_labels_and_normalisation() {
    for (kind, names_values) in
        [(AssociatedFileType::TENSOR_AXIS_LABELS, false), (AssociatedFileType::TENSOR_VALUE_LABELS, true)]
    {
        let Imported { inputs, outputs, .. } = import_graph(&described(kind, 64.0), &Options::new()).unwrap();
        let normalisation = inputs[0].normalisation.clone().unwrap();
        assert_eq!((normalisation.mean, normalisation.deviation), (vec![120.0, 130.0], vec![64.0]));
        assert_eq!(outputs[0].labels, ["cat", "", "sea lion", "dog [m"]);
        assert_eq!(outputs[0].labels_name_values, names_values);
        assert!(inputs[0].labels.is_empty() && outputs[0].normalisation.is_none());
    }
}

#[test]
fn damaged_metadata_is_refused_and_a_lost_archive_is_not() {
    let labels =
        |bytes: &[u8]| import_graph(bytes, &Options::new()).map(|imported| imported.outputs[0].labels.len());
    let refusal = |bytes: &[u8]| labels(bytes).unwrap_err().to_string();
    assert!(
        refusal(&described(AssociatedFileType::TENSOR_AXIS_LABELS, 0.0))
            .contains("deviations that are not 0")
    );
    let mut bytes = described(AssociatedFileType::TENSOR_AXIS_LABELS, 1.0);
    let at = bytes.windows(4).position(|word| word == b"lion").unwrap();
    bytes[at] ^= 1;
    assert!(refusal(&bytes).contains("cannot read its labels in `en.txt`"));
    assert_eq!(labels(&bytes[..at]).unwrap(), 0);
}

#[test]
fn a_model_is_not_called_damaged_when_an_open_extent_is_too_small() {
    let m = model(|m| {
        let open = table!(Tensor { shape_signature: &[-1, -1][..] });
        let inputs = [m.input(Tensor { more: open, ..tensor(FLOAT32, &[1, 1]) }), m.ints(&[-1, 2])];
        m.op(RESHAPE, &inputs, NO_OPTIONS, result(FLOAT32));
    });
    let error = import(&m, &Options::new()).unwrap_err().to_string();
    assert!(error.starts_with("cannot import input 0: the file leaves its shape open"), "{error}");
    assert_eq!(
        import(&m, &Options::new().input_shape(0, &[1, 6])).unwrap().graph.outputs()[0].1.shape(),
        [3, 2]
    );
}

/// LiteRT has few of these operators for such types.
#[test]
fn both_halves_of_a_wide_element_are_moved() {
    for element in [COMPLEX64, UINT64] {
        let m = model(|m| {
            let (x, axes, axis) = (m.input(tensor(element, &[2])), m.ints(&[0]), m.int(0));
            let y = m.op(REVERSE_V2, &[x, axes], NO_OPTIONS, m.like(x));
            let y = m.op(CONCATENATION, &[x, y], table!(ConcatenationOptions {}), m.like(x));
            m.op_with_results(SPLIT, &[axis, y], table!(SplitOptions { num_splits: 2 }), vec![m.like(x); 2]);
        });
        let input = bytes(&[1.0, 2.0, 3.0, 4.0]);
        let outputs =
            evaluate(&import(&m, &Options::new()).unwrap().graph, &vec![vec![input.clone()]]).unwrap();
        assert_eq!(outputs[0], [input, bytes(&[3.0, 4.0, 1.0, 2.0])]);
    }
}

/// The references refuse this.
#[test]
fn signed_bytes_of_different_scales_are_joined_by_what_they_stand_for() {
    let m = model(|m| {
        let inputs = [(1.0, 0), (2.0, 5)]
            .map(|(scale, zero)| m.input_of(tensor(INT8, &[2]).quantised(scale, zero), &[-3, 100]));
        m.op(CONCATENATION, &inputs, table!(ConcatenationOptions {}), m.like(inputs[0]));
    });
    let outputs = evaluate(&import(&m, &Options::new()).unwrap().graph, &m.inputs).unwrap();
    assert_eq!(numbers(Element::I8, &outputs[0][0]), [-3.0, 100.0, -16.0, 127.0]);
}
