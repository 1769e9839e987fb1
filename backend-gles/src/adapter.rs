//! Lists adapters, chooses one, and reads what it can do.

use std::ops::ControlFlow;

use glow::HasContext as _;
use kernlet_core::backend::{AdapterInfo, AdapterKind, with_lifecycle_lock};
use kernlet_core::{Error, Features, Limits, MAX_PARAMS_BYTES, Result};

use crate::Options;
use crate::context::{Context, Gl};
use crate::display::Platform;
use crate::egl_context::EglContext;
use crate::loader::{Direct, Loader};

/// Lists the adapters that offer OpenGL ES 3.1, or says why there is none.
pub fn adapters() -> Result<Vec<AdapterInfo>> {
    let mut list = Vec::new();
    let note = |adapter: Adapter| {
        list.push(adapter.info);
        ControlFlow::Continue(())
    };
    with_lifecycle_lock(|| search(Loader::new(&Direct)?, &Options::default(), note))?;
    list.sort_by_key(|info| info.kind);
    Ok(list)
}

/// A context, and what is behind it.
pub(crate) struct Adapter {
    pub(crate) context: Context,
    pub(crate) info: AdapterInfo,
}

impl Adapter {
    /// The application's context, or else the first GPU that fits the options, or else a software driver.
    pub(crate) fn choose(loader: Loader, options: &Options) -> Result<Self> {
        if let Some(external) = options.context {
            return Self::new(EglContext::borrow(loader, external, options.extensions)?, options);
        }
        let mut chosen = None;
        search(loader, options, |adapter| {
            let hardware = adapter.info.kind != AdapterKind::Software;
            if options.gpu.adapter.as_ref().is_none_or(|wanted| adapter.info.matches(wanted)) {
                chosen = Some(adapter);
                if hardware {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        })?;
        match chosen {
            None => Err(Error::Unavailable("no GLES adapter has that name")),
            Some(adapter) if adapter.info.kind == AdapterKind::Software && !options.gpu.allow_software => {
                Err(Error::Unavailable("the only GLES driver runs on the CPU"))
            }
            Some(adapter) => Ok(adapter),
        }
    }

    fn new(native: EglContext, options: &Options) -> Result<Self> {
        let context = Context::new(native, options)?;
        let limits = limits(&context.enter()?)?;
        let functions = &context.functions;
        let kind = kind(&functions.renderer);
        let mut features = Features::IMMEDIATES | Features::INDIRECT | Features::LOOP_BOUND;
        features.set(Features::PRECISE, functions.precise);
        features.set(Features::ALL_SUBGROUPS, functions.subgroups);
        features.set(Features::TIMESTAMPS, functions.timer_bits > 0);
        let unified = matches!(kind, AdapterKind::Integrated | AdapterKind::Software);
        features.set(Features::LEASES, unified && functions.persistent_maps && !options.gpu.force_staging);
        let info =
            AdapterInfo::new(functions.renderer.clone(), functions.version.clone(), kind, limits, features);
        Ok(Self { context, info })
    }
}

/// Offers `visit` each adapter in turn. It fails, with the first display's reason, if there is none.
fn search(
    loader: Loader,
    options: &Options,
    mut visit: impl FnMut(Adapter) -> ControlFlow<()>,
) -> Result<()> {
    let (mut seen, mut hardware, mut failure) = (Vec::new(), false, None);
    for platform in Platform::ALL {
        // Later platforms reach the same GPUs again, and the last may need a window system.
        if hardware || (platform == Platform::Default && !seen.is_empty()) {
            break;
        }
        let earlier = seen.len();
        for display in platform.displays(&loader) {
            let native = EglContext::create(loader, display, options.extensions);
            match native.and_then(|native| Adapter::new(native, options)) {
                Ok(adapter) if seen[..earlier].contains(&adapter.info.name) => {}
                Ok(adapter) => {
                    hardware |= adapter.info.kind != AdapterKind::Software;
                    seen.push(adapter.info.name.clone());
                    if visit(adapter).is_break() {
                        return Ok(());
                    }
                }
                Err(error) => {
                    log::debug!("a display of the platform {platform:?} is passed over: {error}");
                    failure.get_or_insert(error);
                }
            }
        }
    }
    if seen.is_empty() { Err(failure.unwrap_or(Error::Unavailable("EGL has no display"))) } else { Ok(()) }
}

/// GL says neither whether a driver is software nor where its memory is, so this goes by its name.
fn kind(renderer: &str) -> AdapterKind {
    const NAMES: [(AdapterKind, &[&str]); 3] = [
        (AdapterKind::Software, &["llvmpipe", "softpipe", "swiftshader", "software", "swr"]),
        (AdapterKind::Integrated, &["v3d", "mali", "vivante", "powervr", "adreno", "tegra", "apple"]),
        (AdapterKind::Discrete, &["nvidia", "geforce", "quadro"]),
    ];
    let renderer = renderer.to_lowercase();
    // Freedreno gives an Adreno's number alone, as in `FD630`.
    if renderer
        .strip_prefix("fd")
        .is_some_and(|model| model.starts_with(|first: char| first.is_ascii_digit()))
    {
        return AdapterKind::Integrated;
    }
    let found = NAMES.iter().find(|(_, names)| names.iter().any(|name| renderer.contains(name)));
    found.map_or(AdapterKind::Gpu, |(kind, _)| *kind)
}

fn limits(gl: &Gl<'_>) -> Result<Limits> {
    // SAFETY: each name below is one number.
    let get = |name| unsafe { gl.get_parameter_i64(name) }.clamp(0, i32::MAX.into()) as u32;
    // SAFETY: each name below is one number for each axis.
    let axes = |name| [0, 1, 2].map(|axis| unsafe { gl.get_parameter_indexed_i32(name, axis) }.max(0) as u32);
    let mut limits = Limits::PORTABLE;
    limits.workgroup_size = axes(glow::MAX_COMPUTE_WORK_GROUP_SIZE);
    limits.invocations = get(glow::MAX_COMPUTE_WORK_GROUP_INVOCATIONS);
    limits.workgroup_memory = get(glow::MAX_COMPUTE_SHARED_MEMORY_SIZE);
    limits.workgroups = axes(glow::MAX_COMPUTE_WORK_GROUP_COUNT);
    limits.storage_bindings =
        get(glow::MAX_COMPUTE_SHADER_STORAGE_BLOCKS).min(get(glow::MAX_SHADER_STORAGE_BUFFER_BINDINGS));
    // One uniform block stands in for the immediate block.
    limits.uniform_bindings = get(glow::MAX_COMPUTE_UNIFORM_BLOCKS).saturating_sub(1);
    // Some drivers' 4 GiB less a little comes back as a negative number.
    limits.storage_range = match get(glow::MAX_SHADER_STORAGE_BLOCK_SIZE) {
        0 => Limits::PORTABLE.storage_range,
        size => size,
    };
    limits.uniform_range = get(glow::MAX_UNIFORM_BLOCK_SIZE) & !15;
    limits.immediate_size = MAX_PARAMS_BYTES as u32;
    limits.storage_alignment = get(glow::SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT).max(4);
    limits.uniform_alignment = get(glow::UNIFORM_BUFFER_OFFSET_ALIGNMENT).max(4);
    gl.check("glGetInteger64v")?;
    if ![limits.storage_alignment, limits.uniform_alignment].iter().all(|n| n.is_power_of_two() && *n <= 4096)
    {
        return Err(Error::Unavailable("the GLES driver's buffer alignment is not a small power of two"));
    }
    Ok(limits)
}

#[cfg(test)]
mod tests {
    use super::{AdapterKind::*, kind};

    #[test]
    fn a_renderer_is_known_by_its_name() {
        for (renderer, expected) in [
            ("llvmpipe (LLVM 15.0.6, 256 bits)", Software),
            ("zink Vulkan 1.3 (llvmpipe (LLVM 15.0.6, 256 bits))", Software),
            ("V3D 7.1", Integrated),
            ("FD630", Integrated),
            ("FD740v3", Integrated),
            ("Adreno X1-85", Integrated),
            ("FDX 1", Gpu),
            ("Mali-G610 (Panfrost)", Integrated),
            ("NVIDIA Tegra Orin (nvgpu)/integrated", Integrated),
            ("NVIDIA H200/PCIe/SSE2", Discrete),
            ("AMD Radeon Graphics (radeonsi, LLVM 15.0.6)", Gpu),
        ] {
            assert_eq!(kind(renderer), expected, "{renderer}");
        }
    }
}
