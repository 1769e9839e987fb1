//! A second kernel of an op, which only some GPUs load.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Kernel, Result};

/// In firmware it has no size.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Optional {
    #[cfg(not(target_os = "none"))]
    pub(crate) kernel: Option<Kernel>,
}

impl Optional {
    pub(crate) fn kernel(self) -> Option<Kernel> {
        #[cfg(not(target_os = "none"))]
        return self.kernel;
        #[cfg(target_os = "none")]
        None
    }

    pub(crate) fn free(self, device: &Device<impl Backend>) -> Result<()> {
        self.kernel().map_or(Ok(()), |kernel| device.free(kernel))
    }
}

/// Loads the kernel of this name if it is `wanted`, which in firmware it never is. If that fails, it frees what follows.
macro_rules! load_optional {
    ($device:expr, $wanted:expr, $name:ident, $loaded:expr) => {{
        #[cfg(target_os = "none")]
        let form = Ok::<_, kernlet_core::Error>($crate::optional::Optional::default());
        #[cfg(not(target_os = "none"))]
        let form = $wanted
            .then(|| $device.load(&$crate::kernels::$name()?))
            .transpose()
            .map(|kernel| $crate::optional::Optional { kernel })
            .inspect_err(|_| $loaded.into_iter().for_each(|kernel| _ = $device.free(kernel)));
        form
    }};
}

pub(crate) use load_optional;
