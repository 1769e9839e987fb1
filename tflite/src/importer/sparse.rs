//! Unfolds a sparse constant.
//!
//! Its elements are the leaves of a tree, which has a level for each axis and then one for each axis that is cut
//! into blocks. A dense level has every child, and a compressed one lists them.

use crate::fault::{Fault, Result, ensure, malformed};
use crate::schema::{
    DimensionType, Int32Vector, SparseIndexVector, SparsityParameters, Uint8Vector, Uint16Vector,
};
use crate::table::{Record, Table};
use crate::tensor::product;

struct Level {
    extent: usize,
    /// How many elements of the dense tensor lie between one child and the next.
    stride: usize,
    /// Where the children of each node above start in the second list, which has their coordinates.
    compressed: Option<[Vec<usize>; 2]>,
}

/// The bytes of the dense tensor, from those of the elements that are stored, which take `size` each.
pub(super) fn densify(
    sparsity: &SparsityParameters<'_>,
    shape: &[usize],
    stored: &[u8],
    size: usize,
) -> Result<Vec<u8>> {
    let levels = levels(sparsity, shape)?;
    let mut dense = vec![0; product(shape) * size];
    let mut leaves = stored.chunks_exact(size);
    let mut place = |at: usize| {
        let Some(leaf) = leaves.next() else { return malformed("a sparse tensor has too few elements") };
        dense[at * size..][..size].copy_from_slice(leaf);
        Ok(())
    };
    visit(&levels, 0, 0, &mut place).map(|()| dense)
}

/// Gives `place` the index of each leaf below the node that is number `node` of its level.
fn visit(
    levels: &[Level],
    node: usize,
    at: usize,
    place: &mut impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let Some((Level { extent, stride, compressed }, below)) = levels.split_first() else { return place(at) };
    let Some([starts, coordinates]) = compressed else {
        return (0..*extent)
            .try_for_each(|step| visit(below, node * extent + step, at + step * stride, place));
    };
    let children = starts.get(node..node + 2).and_then(|ends| coordinates.get(ends[0]..ends[1]));
    let Some(children) =
        children.filter(|children| children.len() <= *extent && children.iter().all(|step| step < extent))
    else {
        return malformed("a sparse tensor's indices lead outside it");
    };
    (starts[node]..)
        .zip(children)
        .try_for_each(|(child, step)| visit(below, child, at + step * stride, place))
}

fn levels(sparsity: &SparsityParameters<'_>, shape: &[usize]) -> Result<Vec<Level>> {
    let (rank, count) = (shape.len(), sparsity.dim_metadata.len());
    let is_whole = count == rank + sparsity.block_map.len() && count == sparsity.traversal_order.len();
    ensure!(
        is_whole && count <= 2 * rank && !shape.contains(&0),
        "a sparse tensor of shape {shape:?} has {count} levels"
    );
    let order: Vec<usize> = sparsity.traversal_order.iter().map(|axis| axis as usize).collect();
    ensure!((0..count).all(|axis| order.contains(&axis)), "a sparse tensor's axes have the order {order:?}");
    // The extent and stride of each axis, and then those of each block.
    let mut axes: Vec<_> = (0..rank).map(|axis| (shape[axis], product(&shape[axis + 1..]))).collect();
    for (block, axis) in (rank..).zip(sparsity.block_map.iter()) {
        let level = order.iter().position(|&other| other == block).unwrap_or_default();
        let size = sparsity.dim_metadata.get(level)?.dense_size as usize;
        let cut = axes[..rank].get_mut(axis as usize).filter(|(extent, _)| extent.is_multiple_of(size));
        let Some(cut) = cut else { return malformed("a sparse tensor's blocks do not divide it") };
        let stride = cut.1;
        *cut = (cut.0 / size, stride * size);
        axes.push((size, stride));
    }
    // No list can have a use for more.
    let most = product(shape) + 1;
    let level = |(level, &axis): (usize, &usize)| {
        let (about, (extent, stride)) = (sparsity.dim_metadata.get(level)?, axes[axis]);
        let compressed = match about.format {
            DimensionType::DENSE => None,
            _ => Some([
                indices(about.array_segments_type, about.array_segments, most)?,
                indices(about.array_indices_type, about.array_indices, most)?,
            ]),
        };
        Ok::<_, Fault>(Level { extent, stride, compressed })
    };
    order.iter().enumerate().map(level).collect()
}

fn indices(kind: SparseIndexVector, table: Option<Table<'_>>, most: usize) -> Result<Vec<usize>> {
    let table = table.unwrap_or_default();
    Ok(match kind {
        SparseIndexVector::Int32Vector => {
            Int32Vector::read(table)?.values.iter().take(most).map(|index| index as usize).collect()
        }
        SparseIndexVector::Uint16Vector => {
            Uint16Vector::read(table)?.values.iter().take(most).map(usize::from).collect()
        }
        SparseIndexVector::Uint8Vector => {
            Uint8Vector::read(table)?.values.iter().take(most).map(usize::from).collect()
        }
        _ => return malformed("a sparse tensor lacks its indices"),
    })
}
