//! Writes the bytes of a package.

use std::vec::Vec;

use super::interface::{self, ELEMENTS};
use super::{Binding, CHECKED, DEBUG_TAG, FORMAT_VERSION, Form, HEADER, INTERFACE_TAG, MAGIC, SECTION};
use crate::checksum::checksum;

/// Builds a package. For compilers; users get packages from `kernlet-compiler`.
#[derive(Clone, Debug)]
pub struct PackageWriter {
    /// Tag, then features, scratch and fraction bits, then the body.
    sections: Vec<(u32, [u32; 3], Vec<u8>)>,
}

impl PackageWriter {
    /// Starts a package. `declarations` has the used bindings first, in slot order.
    pub fn new(
        name: &str,
        workgroup_size: [u32; 3],
        workgroup_memory: u32,
        declarations: &[Binding<'_>],
    ) -> Self {
        let start = interface::HEADER + interface::RECORD * declarations.len();
        let mut names = Vec::new();
        let mut place = |name: &[u8]| {
            let offset = start + names.len();
            names.extend_from_slice(name);
            [offset as u32, name.len() as u32]
        };
        let used = declarations.iter().take_while(|binding| !binding.access.is_empty()).count();
        let mut body = Vec::new();
        put(&mut body, workgroup_size);
        put(&mut body, [workgroup_memory, used as u32, declarations.len() as u32]);
        put(&mut body, place(name.as_bytes()));
        for binding in declarations {
            let element =
                ELEMENTS.iter().position(|&e| Some(e) == binding.element).map_or(0, |i| i as u8 + 1);
            put(&mut body, [binding.group, binding.binding, binding.min_size, binding.stride]);
            body.extend([binding.kind as u8, binding.access.bits()]);
            body.extend(binding.role.encode(element));
            put(&mut body, place(binding.name));
        }
        body.append(&mut names);
        Self { sections: std::vec![(INTERFACE_TAG, [0; 3], body)] }
    }

    /// Adds a form.
    pub fn form(&mut self, form: Form<'_>) -> &mut Self {
        let needs = [form.features.bits(), form.scratch, form.fraction_bits.into()];
        self.sections.push((form.kind as u32, needs, form.bytes.to_vec()));
        self
    }

    /// Adds debug data.
    pub fn debug(&mut self, bytes: &[u8]) -> &mut Self {
        self.sections.push((DEBUG_TAG, [0; 3], bytes.to_vec()));
        self
    }

    /// The finished package.
    pub fn finish(&self) -> Vec<u8> {
        let start = HEADER + SECTION * self.sections.len();
        let (mut table, mut bodies) = (Vec::new(), Vec::new());
        for (tag, needs, body) in &self.sections {
            put(&mut table, [*tag, (start + bodies.len()) as u32, body.len() as u32]);
            put(&mut table, *needs);
            bodies.extend_from_slice(body);
            bodies.resize(bodies.len().next_multiple_of(4), 0);
        }
        let mut bytes = MAGIC.to_vec();
        put(&mut bytes, [0, (start + bodies.len()) as u32, FORMAT_VERSION, self.sections.len() as u32]);
        bytes.extend(table.into_iter().chain(bodies));
        let sum = checksum(&bytes[CHECKED..]);
        bytes[MAGIC.len()..CHECKED].copy_from_slice(&sum.to_le_bytes());
        bytes
    }
}

fn put<const N: usize>(bytes: &mut Vec<u8>, words: [u32; N]) {
    bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
}
