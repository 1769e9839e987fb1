//! The arguments of a dispatch.

use crate::tensor::View;
use crate::{Element, Tensor};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Tensor(&'a View),
    Bytes(&'a [u8]),
    #[cfg(feature = "textures")]
    Texture(&'a crate::Texture),
    #[cfg(feature = "textures")]
    Sampler(&'a crate::Sampler),
}

/// One argument with its type erased, for lists that are built at run time.
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) value: Value<'a>,
}

impl<'a> Arg<'a> {
    /// Parameters that are already laid out as bytes.
    pub const fn bytes(bytes: &'a [u8]) -> Self {
        Self { name: None, value: Value::Bytes(bytes) }
    }

    /// The same argument, for the variable of this name.
    #[must_use]
    pub const fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }
}

/// A value for a uniform or immediate block, copied when the dispatch is queued.
///
/// Its layout must be that of the block, so a struct needs `#[repr(C)]`.
#[derive(Clone, Copy, Debug)]
pub struct Params<T>(pub T);

/// An argument for the variable of this name. Arguments without a name fill the other bindings in order.
#[derive(Clone, Copy, Debug)]
pub struct Named<'a, A>(pub &'a str, pub A);

/// Something that can be bound: a [`Tensor`], [`Params`], a texture or a sampler, any of them [`Named`], or an [`Arg`].
pub trait AsArg {
    /// Erases its type.
    fn as_arg(&self) -> Arg<'_>;
}

impl<T: Element> AsArg for Tensor<T> {
    fn as_arg(&self) -> Arg<'_> {
        Arg { name: None, value: Value::Tensor(&self.view) }
    }
}

impl<T: bytemuck::NoUninit> AsArg for Params<T> {
    fn as_arg(&self) -> Arg<'_> {
        Arg::bytes(bytemuck::bytes_of(&self.0))
    }
}

impl<A: AsArg> AsArg for Named<'_, A> {
    fn as_arg(&self) -> Arg<'_> {
        self.1.as_arg().named(self.0)
    }
}

impl AsArg for Arg<'_> {
    fn as_arg(&self) -> Arg<'_> {
        *self
    }
}

/// The arguments of a dispatch: one [`AsArg`], a tuple of up to 12, or a slice of [`Arg`].
pub trait Args {
    /// Calls `with` on the list.
    fn with_args<R>(&self, with: impl FnOnce(&[Arg<'_>]) -> R) -> R;
}

impl<A: AsArg> Args for A {
    fn with_args<R>(&self, with: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        with(&[self.as_arg()])
    }
}

impl Args for &[Arg<'_>] {
    fn with_args<R>(&self, with: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        with(self)
    }
}

/// Implements `Args` for the tuple of all its parameters, and for each shorter one.
macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name: AsArg),*> Args for ($($name,)*) {
            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn with_args<R>(&self, with: impl FnOnce(&[Arg<'_>]) -> R) -> R {
                let ($($name,)*) = self;
                with(&[$($name.as_arg()),*])
            }
        }
    };
}

tuples!(A B C D E F G H I J K L);
