//! The code that the build helper generates compiles under the strictest settings.
#![no_std]
#![forbid(unsafe_code)]
#![deny(warnings)]

/// The kernels of `build.rs`.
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
