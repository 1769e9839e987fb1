//! What whole models need: layouts, open shapes, branches and functions.

use kernlet::BackendKind;
use kernlet::onnx::{Options, import};

use crate::write::*;

fn run(model: &[u8], options: &Options, inputs: &[&[f32]]) -> (Vec<f32>, Vec<String>) {
    let inputs: Vec<&[u8]> = inputs.iter().map(|input| bytemuck::cast_slice(input)).collect();
    let (outputs, steps) =
        crate::run(&crate::open(BackendKind::Soft), &import(model, options).unwrap(), &inputs).unwrap();
    (bytemuck::pod_collect_to_vec(&outputs[0]), steps)
}

fn refusal(parts: &[Vec<u8>], options: &Options) -> String {
    import(&model(parts), options).unwrap_err().to_string()
}

pub(crate) fn classifier() -> Vec<u8> {
    model(&[
        input("x", FLOAT, "batch 1 4 4"),
        floats("w", &[2, 1, 3, 3], &[[1.0; 9], [-1.0; 9]].concat()),
        floats("v", &[2, 2, 1, 1], &[1.0, 0.0, 2.0, 5.0]),
        node("Conv", "x w", "a", &[integers("pads", &[1; 4])]),
        node("Relu", "a", "b", &[]),
        node("MaxPool", "b", "c", &[integers("kernel_shape", &[2, 2]), integers("strides", &[2, 2])]),
        node("Conv", "c v", "d", &[]),
        node("Add", "d c", "e", &[]),
        node("GlobalAveragePool", "e", "f", &[]),
        node("Shape", "f", "n", &[integer("end", 1)]),
        list("rest", &[-1]),
        node("Concat", "n rest", "shape", &[integer("axis", 0)]),
        node("Reshape", "f shape", "y", &[]),
        output("y"),
    ])
}

#[test]
fn a_channels_first_model_has_no_transposes_and_no_shape_arithmetic() {
    let (y, steps) =
        run(&classifier(), &Options::new().dimension("batch", 2), &[&[[1.0; 16], [-1.0; 16]].concat()]);
    assert_eq!(y, [18.0, 18.0, 0.0, 54.0]);
    assert_eq!(steps.len(), 4, "two convolutions and two pools, not {steps:?}");
}

#[test]
fn an_open_dimension_is_named_and_so_is_a_wrong_option() {
    for (options, words) in [
        (Options::new(), "the input `x` leaves the dimension `batch` open"),
        (Options::new().dimension("bath", 1), "no dimension `bath`"),
        (Options::new().input_shape("z", &[1]), "no input `z`"),
        (Options::new().input_shape("x", &[1, 1, 5, 4]), "its axis 2 is 4"),
    ] {
        let error = import(&classifier(), &options).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

/// Every reshape of every transpose moves the right elements, whether or not it needs a copy.
#[test]
fn reshapes_follow_the_order_that_a_transpose_left() {
    let (from, x): ([usize; 3], Vec<f32>) = ([2, 3, 4], (0..24u8).map(f32::from).collect());
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let [_, b, c] = order.map(|axis| from[axis]);
        let place = |n: usize| {
            order
                .iter()
                .zip([n / (b * c), n / c % b, n % c])
                .map(|(&axis, at)| at * [12, 4, 1][axis])
                .sum::<usize>()
        };
        for shape in [
            &[24][..],
            &[6, 4],
            &[4, 6],
            &[2, 12],
            &[12, 1, 2],
            &[2, 2, 2, 3],
            &[3, 2, 2, 2],
            &[3, 8],
            &[8, 3],
            &[2, 3, 2, 2],
        ] {
            let parts = [
                input("x", FLOAT, "2 3 4"),
                list("shape", shape),
                node("Transpose", "x", "t", &[integers("perm", &order.map(|axis| axis as i64))]),
                node("Reshape", "t shape", "y", &[]),
                output("y"),
            ];
            let outputs = import(&model(&parts), &Options::new())
                .unwrap()
                .evaluator()
                .run(&[bytemuck::cast_slice(&x)])
                .unwrap();
            let expected: Vec<_> = (0..24).map(|n| x[place(n)]).collect();
            assert_eq!(
                bytemuck::pod_collect_to_vec::<u8, f32>(&outputs[0]),
                expected,
                "{order:?} to {shape:?}"
            );
        }
    }
}

pub(crate) fn branching(other: &str) -> Vec<u8> {
    let branch = |name, operator| subgraph(name, &[node(operator, "x x", "z", &[]), output("z")]);
    model(&[
        input("x", FLOAT, "2"),
        input("rate", FLOAT, ""),
        floats("usual", &[], &[16.0]),
        node("Equal", "rate usual", "is_usual", &[]),
        node("If", "is_usual", "y", &[branch("then_branch", "Add"), branch("else_branch", other)]),
        output("y"),
    ])
}

#[test]
fn a_branch_is_chosen_at_run_time_or_by_a_constant() {
    assert_eq!(run(&branching("Mul"), &Options::new(), &[&[3.0, 4.0], &[16.0]]).0, [6.0, 8.0]);
    assert_eq!(run(&branching("Mul"), &Options::new(), &[&[3.0, 4.0], &[8.0]]).0, [9.0, 16.0]);
    let error = import(&branching("Concat"), &Options::new()).unwrap_err().to_string();
    assert!(error.contains("If `y`") && error.contains("different shapes"), "{error}");
    assert_eq!(
        run(&branching("Concat"), &Options::new().constant("rate", &[8.0]), &[&[3.0, 4.0]]).0,
        [3.0, 4.0, 3.0, 4.0]
    );
}

/// With a function `Twice` that has this body, from `a` to `b`.
pub(crate) fn calling(body: &[u8]) -> Vec<u8> {
    let main =
        model(&[input("x", FLOAT, "1 2"), node("Twice", "x", "y", &[integer("along", 1)]), output("y")]);
    // A function keeps its nodes under another tag than a graph.
    let function =
        [field(1, "Twice"), field(4, "a"), field(5, "b"), [&[7 << 3 | 2], &body[1..]].concat()].concat();
    [main, field(25, function)].concat()
}

#[test]
fn a_function_takes_its_callers_attributes_and_cannot_call_itself() {
    let model =
        calling(&node("Concat", "a a", "b", &[field(5, [field(1, "axis"), field(21, "along")].concat())]));
    assert_eq!(import(&model, &Options::new()).unwrap().outputs()[0].1.shape(), [1, 4]);
    let error = import(&calling(&node("Twice", "a", "b", &[])), &Options::new()).unwrap_err().to_string();
    assert!(error.contains("nest more than 32 deep"), "{error}");
}

#[test]
fn what_is_missing_is_refused_by_name() {
    let (x, y, options) = (input("x", FLOAT, "2"), output("y"), &Options::new());
    let missing = [x.clone(), node("NonZero", "x", "a", &[]), node("Unique", "a", "y", &[]), y.clone()];
    assert!(refusal(&missing, options).ends_with("the operator NonZero; the operator Unique"));
    let newer = [x.clone(), node("Relu", "x", "y", &[integer("leak", 1)]), y.clone()];
    assert!(refusal(&newer, options).ends_with("Relu `y` with the attribute `leak`"));
    let computed = [x, input("shape", INT64, "1"), node("Reshape", "x shape", "y", &[]), y.clone()];
    assert!(refusal(&computed, options).ends_with("Reshape `y` whose `shape` is computed at run time"));
    let wide = [list("a", &[1 << 20]), node("Mul", "a a", "y", &[]), y];
    assert!(refusal(&wide, options).ends_with("Mul `y` on an int64 beyond 32 bits"));
}

#[test]
fn a_model_for_firmware_is_made_of_the_same_graph() {
    let graph = import(&classifier(), &Options::new().dimension("batch", 1)).unwrap();
    let model = graph.model(&kernlet::graph::ModelOptions::new()).unwrap();
    assert_eq!((model.inputs()[0].shape(), model.outputs()[0].shape()), (&[1, 1, 4, 4][..], &[1, 2][..]));
}
