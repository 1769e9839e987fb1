//! A stored program of native steps runs as it did, so no loop changes its number, its arguments or its packed weights.
//!
//! `format-1/native.knp` is never made again. `Graph::compile` made it for the software backend, from a graph that
//! takes each loop, stage and operation. `native.out` has the outputs that the evaluator gave, one after another.
//! `transformer.knp` and `transformer.out` do the same for the layers of a transformer, with each format of weights.

use kernlet::ops::program::{Program, Session};
use kernlet::{BackendKind, ElementType, Options};

fn input(element: ElementType, len: usize) -> Vec<u8> {
    match element {
        ElementType::F32 => {
            (0..len / 4).flat_map(|n| ((n * 37 % 23) as f32 / 4.0 - 2.625).to_le_bytes()).collect()
        }
        _ => (0..len).map(|n| (n * 37 + 11) as u8).collect(),
    }
}

#[test]
fn each_output_is_what_the_evaluator_gave() {
    check(include_bytes!("format-1/native.knp"), include_bytes!("format-1/native.out"));
}

#[test]
fn so_are_those_of_a_transformers_layers() {
    check(include_bytes!("format-1/transformer.knp"), include_bytes!("format-1/transformer.out"));
}

fn check(program: &[u8], mut expected: &[u8]) {
    let program = Program::parse(program).unwrap();
    let mut options = Options::default();
    options.backend = Some(BackendKind::Soft);
    let device = kernlet::open_with(&options).unwrap();
    let session = Session::load(&device, &program).unwrap();
    for (n, port) in program.inputs().enumerate() {
        let tensor = session.input_bytes(n).unwrap();
        device.write(tensor, &input(port.element(), tensor.len())).unwrap();
    }
    session.run(&device.encoder()).unwrap();
    for (n, port) in program.outputs().enumerate() {
        let got = device.to_vec(session.output_bytes(n).unwrap()).unwrap();
        let wanted = expected.split_off(..got.len()).unwrap();
        let is_near = |(a, b): (&[u8; 4], &[u8; 4])| {
            let [a, b] = [*a, *b].map(f32::from_le_bytes);
            (a - b).abs() <= 1e-5 * (1.0 + b.abs())
        };
        let floats_agree = port.element() == ElementType::F32
            && got.as_chunks().0.iter().zip(wanted.as_chunks().0).all(is_near);
        assert!(got == wanted || floats_agree, "{}", port.name());
    }
    assert!(expected.is_empty());
}
