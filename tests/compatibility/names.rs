//! The paths by which one crate offers another's items. `cargo-semver-checks` does not see them.
#![allow(unused_imports, reason = "that they resolve is the check")]

use kernlet::check::{AccessKind, Conflict, Finding, Invocation, LineRange, Problem, Report, Severity, Site};
use kernlet::compiler::{Board as CompilerBoard, FormKind};
use kernlet::debug::{Invocation as DebugInvocation, Site as DebugSite};
#[cfg(feature = "gles")]
use kernlet::gles::glow;
#[cfg(feature = "vulkan")]
use kernlet::vulkan;
use kernlet::{
    Access, AdapterInfo, AdapterKind, Arg, Args, AsArg, Axes, BindingProblem, BindsTo, Board, Bundle,
    Capacities, Change, DeviceError, Element, ElementType, Features, Fixed, Grid, Handle, Kernel, Label,
    Limit, Limits, LiveTensor, MAX_BINDINGS, MAX_PARAMS_BYTES, MAX_RANK, Named, Package, Params, Planned,
    PoolStats, QuerySet, Resource, Setting, Tensor, TensorOptions, Usage, backend, compiler, f16,
    include_kernels, ops, package, plan, soft, tflite,
};
