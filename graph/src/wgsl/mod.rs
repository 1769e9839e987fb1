//! Prints steps as WGSL kernels: a `map`, a product in a `tile` for a GPU, or one of a transformer's `layers`.
//!
//! A kernel binds the whole arena and the whole block of constants, so it has two bindings whatever it reads, and a
//! tensor may start at any word. Offsets are parameters, so steps that differ only in those share a kernel.
//! Only a block that is too large for one binding is bound in parts. A bound input has a binding of its own.

mod layers;
mod map;
mod memory;
mod printer;
mod tile;

pub(crate) use layers::print_layer;
pub(crate) use map::{print, print_map};
pub(crate) use memory::{Layout, Place, Reach};
pub(crate) use tile::print_product;

/// The most workgroups that every device takes along an axis.
const AXIS: usize = 65_535;

/// The start of a kernel's entry point. The workgroups are numbered in one run, which may end with a few spare ones.
fn main(size: usize, has_subgroups: bool) -> String {
    let [globals, arguments, statements] = if has_subgroups {
        [
            "var<private> subgroup: u32;\nvar<private> subgroups: u32;\n\n",
            "    @builtin(subgroup_id) id: u32,\n    @builtin(num_subgroups) count: u32,\n",
            "    subgroup = id;\n    subgroups = count;\n",
        ]
    } else {
        [""; 3]
    };
    format!(
        "{globals}@compute @workgroup_size({size})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) me: u32,
{arguments}) {{
{statements}    let workgroup = group.y * groups.x + group.x;"
    )
}

pub(crate) struct Printed {
    pub wgsl: String,
    pub params: Vec<u32>,
    pub groups: [u32; 3],
    pub reads_constants: bool,
    /// The numbers of the bound inputs that it reads, in the order of its bindings.
    pub inputs: Vec<usize>,
}

/// A grid of at least `count` workgroups.
fn grid(count: usize) -> [u32; 3] {
    let rows = count.div_ceil(AXIS);
    [count.div_ceil(rows) as u32, rows as u32, 1]
}
