//! What every op does before a dispatch: checks on shapes, and the layout of its grid.

use kernlet_core::{Error, Grid, Params, Result};

/// The most workgroups that every device takes along an axis.
pub(crate) const AXIS: usize = 65_535;

/// A grid of at least `count` workgroups, which `parts/group.wgsl` numbers.
pub(crate) fn groups(count: usize) -> Grid {
    let rows = count.div_ceil(AXIS).max(1);
    Grid::groups([count.div_ceil(rows), rows])
}

/// Parameters that are all `u32`. Each is bounded by a tensor's length, and no device binds one that is longer.
pub(crate) fn words<const N: usize>(values: [usize; N]) -> Params<[u32; N]> {
    Params(values.map(|value| value as u32))
}

/// Refuses a size that is not the expected one. `what` reads before "is 3, but must be 4".
pub(crate) fn extent(what: &'static str, given: usize, expected: usize) -> Result<()> {
    if given == expected { Ok(()) } else { Err(Error::OperandExtent { what, given, expected }) }
}

/// Refuses a shape that does not have `N` axes. `what` reads as it does for [`extent`].
pub(crate) fn axes<const N: usize>(what: &'static str, shape: &[usize]) -> Result<[usize; N]> {
    shape.try_into().map_err(|_| Error::OperandExtent { what, given: shape.len(), expected: N })
}

/// Refuses a result, or a part of its shape, that is not as expected.
pub(crate) fn shape(given: &[usize], expected: &[usize]) -> Result<()> {
    extent("the result's number of axes", given.len(), expected.len())?;
    given
        .iter()
        .zip(expected)
        .try_for_each(|(&given, &expected)| extent("an extent of the result", given, expected))
}

/// The elements in a shape. It saturates only for a part of the shape of an empty tensor.
pub(crate) fn product(extents: &[usize]) -> usize {
    extents.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

/// No limit tells how many registers a GPU has. Only those with plenty take workgroups this large, and Mali's on Vulkan.
#[cfg(not(target_os = "none"))]
pub(crate) fn has_many_registers(device: &kernlet_core::Device<impl kernlet_core::backend::Backend>) -> bool {
    device.limits().invocations >= 1024 && !device.name().contains("Mali")
}

/// Whether it is a GPU whose memory only loads of four words keep busy, and that has the workgroups for those forms.
#[cfg(not(target_os = "none"))]
pub(crate) fn is_large(device: &kernlet_core::Device<impl kernlet_core::backend::Backend>) -> bool {
    !device.is_software() && has_many_registers(device)
}

/// Loads a faster form of a kernel, unless the device lacks what it needs.
#[cfg(not(target_os = "none"))]
pub(crate) fn load_if_able(
    device: &kernlet_core::Device<impl kernlet_core::backend::Backend>,
    package: &kernlet_core::Package<'_>,
) -> Result<Option<kernlet_core::Kernel>> {
    device.check(package).ok().map(|()| device.load(package)).transpose()
}

/// Refuses operands that break `rule`.
pub(crate) fn require(holds: bool, rule: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Operand(rule)) }
}

/// The package of the kernel with this name. On a host it has the body of that name too.
macro_rules! package {
    ($name:ident) => {{
        let package = $crate::kernels::$name()?;
        #[cfg(feature = "std")]
        let package = {
            use kernlet_soft::native::{Body, Native};
            static BODY: Native = Native::new(&[Body::float($crate::bodies::$name)]);
            package.with_native(&BODY)
        };
        package
    }};
}

/// Gives an op its `free`, which frees these fields, and the optional kernel after a `;`.
macro_rules! frees {
    ($op:ty: $($field:ident),* $(; $long:ident)?) => {
        impl $op {
            /// Unloads it, once the work that uses it has finished.
            pub fn free(
                self,
                device: &kernlet_core::Device<impl kernlet_core::backend::Backend>,
            ) -> kernlet_core::Result<()> {
                Ok(())$(.and(device.free(self.$field)))*$(.and(self.$long.free(device)))?
            }
        }
    };
}

pub(crate) use {frees, package};
