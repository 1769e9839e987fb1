//! A user's own kernel as a node.

use std::sync::Arc;

use kernlet_core::Access;
use kernlet_core::package::{BindingKind, Interface};

use crate::error::Result;
use crate::graph::{Kind, NodeId};
use crate::{Element, Graph, Value};

/// A WGSL kernel for [`Graph::kernel`].
#[derive(Clone, Debug)]
#[must_use]
pub struct UserKernel {
    pub(crate) wgsl: String,
    pub(crate) groups: [u32; 3],
    pub(crate) params: Vec<u32>,
}

impl UserKernel {
    /// One that is dispatched as this many workgroups along each axis.
    pub fn new(wgsl: impl Into<String>, groups: [u32; 3]) -> Self {
        Self { wgsl: wgsl.into(), groups, params: Vec::new() }
    }

    /// Gives the words of its `var<immediate>`.
    pub fn params(self, words: &[u32]) -> Self {
        Self { params: words.into(), ..self }
    }
}

#[derive(Debug)]
pub(crate) struct Call {
    pub kernel: UserKernel,
    pub inputs: Vec<NodeId>,
    pub results: Vec<NodeId>,
}

impl Graph {
    /// Adds your own kernel, which reads `inputs` and makes a tensor for each of `results`.
    ///
    /// Its storage bindings take the inputs and then the results, in the order of their numbers. It must use them all,
    /// and write every element of each result, which holds leftovers until then. Each binding is whole 32-bit words,
    /// and fixed-point elements are `i32`.
    /// The WGSL is checked when the graph is compiled, and the [evaluator](Self::evaluator) cannot run it.
    pub fn kernel(
        &mut self,
        kernel: &UserKernel,
        inputs: &[Value],
        results: &[(Element, &[usize])],
    ) -> Result<Vec<Value>> {
        inputs.iter().try_for_each(|input| self.check_own(input))?;
        let values = results.iter().map(|&(element, shape)| self.describe(element, shape));
        let values: Vec<Value> = values.collect::<Result<_>>()?;
        let first = *values.first().ok_or_else(|| self.error("a kernel needs a result"))?;
        let call = Call {
            kernel: kernel.clone(),
            inputs: inputs.iter().map(|input| input.node).collect(),
            results: (first.node + 1..).take(values.len()).collect(),
        };
        self.push(first, Kind::Call(Arc::new(call)), 0);
        Ok(values.into_iter().map(|value| self.push(value, Kind::Result(first.node), 0)).collect())
    }
}

impl Call {
    /// Says how the kernel's bindings fail to suit its operands.
    pub(crate) fn check(&self, interface: &Interface<'_>) -> Result<(), String> {
        let of_kind = |kind: BindingKind| interface.bindings().filter(move |binding| binding.kind == kind);
        let (used, given) = (of_kind(BindingKind::Storage).count(), self.inputs.len() + self.results.len());
        if used != given || of_kind(BindingKind::Uniform).next().is_some() {
            return Err(format!(
                "the kernel must use {given} storage buffers and no uniform, but uses {used}"
            ));
        }
        if let Some(input) =
            of_kind(BindingKind::Storage).take(self.inputs.len()).find(|b| b.access.contains(Access::WRITE))
        {
            return Err(format!("the kernel writes `{}`, which is an input", input.name()));
        }
        let (needed, given) = (
            of_kind(BindingKind::Immediate).map(|block| block.min_size).sum::<u32>(),
            self.kernel.params.len() * 4,
        );
        if needed as usize == given {
            Ok(())
        } else {
            Err(format!("the kernel takes {needed} bytes of parameters, not {given}"))
        }
    }
}
