//! External data, and files that are damaged or too large.

use kernlet::onnx::{Options, import, read};

use crate::models::{branching, calling, classifier};
use crate::write::*;

fn with_external(location: &str, offset: &str) -> Vec<u8> {
    let entry = |key, value| field(13, [field(1, key), field(2, value)].concat());
    let data = [entry("location", location), entry("offset", offset), number(14, 1)].concat();
    model(&[stored("w", FLOAT, &[2], data), node("Neg", "w", "y", &[]), output("y")])
}

#[test]
fn external_data_comes_only_from_the_models_folder() {
    let outer = tempfile::tempdir().unwrap();
    let (folder, beside) = (outer.path().join("model"), outer.path().join("beside"));
    std::fs::create_dir(&folder).unwrap();
    for path in [&folder.join("weights"), &beside] {
        std::fs::write(path, bytemuck::cast_slice(&[1f32, 2.0, 3.0])).unwrap();
    }
    let read = |location: &str, offset| {
        std::fs::write(folder.join("m.onnx"), with_external(location, offset)).unwrap();
        read(folder.join("m.onnx"), &Options::new()).map_err(|error| error.to_string())
    };
    assert_eq!(
        read("weights", "4").unwrap().evaluator().run(&[]).unwrap()[0],
        bytemuck::cast_slice::<f32, u8>(&[-2.0, -3.0])
    );
    assert!(read("weights", "8").unwrap_err().contains("ends past the 12 bytes of `weights`"));
    assert!(read("absent", "0").unwrap_err().contains("absent"));
    let mut outside = vec!["../beside", beside.to_str().unwrap(), "."];
    #[cfg(unix)]
    outside.push(std::os::unix::fs::symlink(&beside, folder.join("link")).map(|()| "link").unwrap());
    for location in outside {
        assert!(
            read(location, "0").unwrap_err().contains("not a file within the model's folder"),
            "{location}"
        );
    }
    assert!(
        import(&with_external("weights", "0"), &Options::new())
            .unwrap_err()
            .to_string()
            .contains("from its path")
    );
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let refusal = |parts: &[Vec<u8>]| import(&model(parts), &Options::new()).unwrap_err().to_string();
    assert!(refusal(&[floats("y", &[1 << 28], &[1.0]), output("y")]).contains("has 4 bytes"));
    assert!(
        refusal(&[list("n", &[1 << 30, 1 << 30]), node("ConstantOfShape", "n", "y", &[]), output("y")])
            .contains("must take 1 to")
    );
    assert!(refusal(&[field(1, "").repeat(1 << 20)]).contains("1048576 fields or more"));
    let steps = [
        input("x", FLOAT, "1000000 1 1"),
        floats("w", &[1, 1, 1], &[1.0]),
        node("RNN", "x w w", "y", &[]),
        output("y"),
    ];
    assert!(refusal(&steps).contains("RNN `y`"));
}

/// The node tests' models are damaged too, where they are at hand.
#[test]
fn a_damaged_file_is_imported_or_refused() {
    let mut seeds = vec![classifier(), branching("Mul"), calling(&node("Add", "a a", "b", &[]))];
    seeds.extend(
        crate::nodes::cases()
            .iter()
            .map(|case| std::fs::read(case.join("model.onnx")).unwrap())
            .filter(|bytes| bytes.len() < 2000),
    );
    let target = kernlet::graph::Target::device(&crate::open(kernlet::BackendKind::Soft));
    crate::driver::fuzz("onnx", 10_000, |random| {
        let mut bytes = random.choice(&seeds).unwrap().clone();
        let options = if bytes == seeds[0] { Options::new().dimension("batch", 1) } else { Options::new() };
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..bytes.len());
            bytes[at] = [random.u8(..), random.u8(..8), bytes[at].wrapping_add(1), bytes[at].wrapping_sub(1)]
                [random.usize(..4)];
        }
        import(&bytes, &options).is_ok_and(|graph| graph.compile(&target).is_ok())
    });
}
