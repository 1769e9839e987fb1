//! Writes a model as Rust, for `include_model!`.

use std::path::PathBuf;
use std::string::String;
use std::{format, fs, io};

use super::parts::OP_NAMES;
use super::{Layer, Model, Port};

impl Model {
    /// In a build script, saves it for [`include_model!`](crate::include_model) under `name`.
    pub fn save(&self, name: &str) -> io::Result<()> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            let message = format!("{name:?} cannot name a model: use letters, digits, `_` and `-`");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let out = std::env::var_os("OUT_DIR");
        let out = out.ok_or_else(|| io::Error::other("OUT_DIR is not set: call this from build.rs"))?;
        let folder = PathBuf::from(out).join("kernlet");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{name}.weights")), &*self.weights)?;
        fs::write(folder.join(format!("{name}.model.rs")), self.rust(name))
    }

    fn rust(&self, name: &str) -> String {
        format!(
            "model(\n    const {{ [&[{}], &[{}]] }},\n    const {{ &[{}] }},\n    &{:?},\n    (&{:?}, {:?}, {}),\n    \
             const {{ &Aligned(*include_bytes!(\"{name}.weights\")) }},\n    {},\n)\n",
            list(&self.inputs, port),
            list(&self.outputs, port),
            list(&self.layers, layer),
            &*self.params,
            &*self.slots,
            self.arena,
            self.scratch,
            self.reuses_input,
        )
    }
}

fn list<T>(items: &[T], print: fn(&T) -> String) -> String {
    items.iter().map(|item| format!("\n        {},", print(item))).collect()
}

fn port(Port { element, rank, extents, quantisation, slot }: &Port) -> String {
    let (scale, zero_point) = (quantisation.scale.to_bits(), quantisation.zero_point);
    format!(
        "port(ElementType::{element:?}, ({rank}, {extents:?}), (f32::from_bits({scale:#x}), {zero_point}), {slot})"
    )
}

fn layer(Layer { name, op, macs, result, dispatch }: &Layer) -> String {
    format!("layer({name:?}, &{}, {macs}, {}, {dispatch:?})", OP_NAMES[usize::from(op.number)], port(result))
}
