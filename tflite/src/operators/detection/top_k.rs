//! The greatest few elements of each row.

use kernlet_graph::detect::top_k;

use super::*;

pub(super) fn convert(op: &mut Op<'_, '_>) -> Result<()> {
    use Element::{F16, F32, I8, I16, I32, I64, U8};
    let (x, k) = (op.input_of(0, &[F16, F32, I8, I16, I32, I64, U8])?, size(op.integer(1, "k")?, "k")?);
    let Some((&length, leading)) = x.shape().split_last() else { return malformed("its input has no axes") };
    ensure!(k <= length, "it takes {k} elements of {length}");
    let shape = [leading, &[k]].concat();
    let [_, places] = top_k(op.graph(), x, k.max(1))?;
    op.give_map(&shape, |at| x.at(&[&at[..leading.len()], &[places.at(at)]].concat()))?;
    op.give_map(&shape, |at| places.at(at))
}
