//! Turns a dispatch's textures and samplers into the tensors and parameters that its kernel was compiled to take.

use crate::args::Value;
use crate::package::Binding;
use crate::tensor::View;
use crate::texture::Role;
use crate::{BindingProblem, MAX_PARAMS_BYTES};

/// What the textures that have been bound so far leave behind.
#[derive(Default)]
pub(super) struct Textures {
    /// A kernel with more textures than fit here has been refused when it was loaded.
    records: heapless::Vec<u8, MAX_PARAMS_BYTES>,
    latest: Option<View>,
}

impl Textures {
    /// The tensor or the bytes for a binding, from the argument that `next` finds if it takes one.
    pub(super) fn lower<'a, 'arg: 'a>(
        &'a mut self,
        binding: &Binding<'_>,
        next: impl FnOnce() -> Result<Value<'arg>, BindingProblem>,
    ) -> Result<Value<'a>, BindingProblem> {
        if binding.role == Role::TextureSizes {
            return Ok(Value::Bytes(&self.records));
        }
        match (binding.role, next()?) {
            (Role::Texture(ty), Value::Texture(texture)) => {
                self.records.extend_from_slice(&texture.record()).ok();
                Ok(Value::Tensor(self.latest.insert(texture.bound_to(ty)?)))
            }
            (Role::Texture(_), _) => Err(BindingProblem::NeedsTexture),
            (Role::Sampler, Value::Sampler(sampler)) => Ok(Value::Bytes(&sampler.0)),
            (Role::Sampler, _) => Err(BindingProblem::NeedsSampler),
            (_, Value::Sampler(_)) => Err(BindingProblem::NoSampler),
            (_, Value::Texture(texture)) => Ok(Value::Tensor(&texture.view)),
            (_, value) => Ok(value),
        }
    }
}
