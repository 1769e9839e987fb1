//! The code that the build helper generates compiles under the strictest settings.
#![no_std]
#![forbid(unsafe_code)]
#![deny(warnings)]

/// The kernels of `build.rs`. Their `Bindings` take what a device would:
///
/// ```
/// use kernlet_build_test::kernels::{r#loop, scale_up};
/// use kernlet_core::{Fixed, Tensor};
///
/// let _ = |samples: Tensor<f32>| scale_up::Bindings { samples };
/// let _ = |samples: Tensor<Fixed>| scale_up::Bindings { samples };
/// let _ = |samples: Tensor<i8>| r#loop::Bindings { samples };
/// ```
///
/// A tensor of another type does not compile:
///
/// ```compile_fail,E0277
/// use kernlet_build_test::kernels::scale_up;
/// use kernlet_core::Tensor;
///
/// let _ = |samples: Tensor<i32>| scale_up::Bindings { samples };
/// ```
pub mod kernels {
    kernlet_core::include_kernels!();
}

#[cfg(test)]
mod tests {
    use kernlet_core::ElementType;
    use kernlet_core::package::FormKind;

    use super::kernels;

    #[test]
    fn each_variant_is_a_trusted_package_that_lives_in_the_program() {
        for (package, width, element) in
            [(kernels::scale_up(), 64, ElementType::F32), (kernels::r#loop(), 8, ElementType::I32)]
        {
            let package = package.unwrap();
            assert!(package.static_bytes().is_some() && package.trusted_form(FormKind::Spirv).is_ok());
            assert_eq!(package.interface().workgroup_size(), [width, 1, 1]);
            assert_eq!(package.interface().bindings().next().unwrap().element, Some(element));
        }
    }
}
