//! Finding an adapter, and refusing to.

use kernlet_core::Setting;
use kernlet_core::backend::AdapterKind;
use khronos_egl as egl;

use super::*;

#[test]
fn the_preferred_adapter_runs_a_kernel() {
    need_driver!();
    let device = open(&options());
    assert_eq!(device.name(), crate::adapters().unwrap()[0].name);
    frame(&device, adder(&device), 1);
}

#[test]
fn a_render_node_opens_through_gbm() {
    need_driver!();
    let loader = crate::loader::Loader::new(&spy::Spy).unwrap();
    let displays = crate::display::Platform::Gbm.displays(&loader).into_iter();
    let mut natives = displays
        .flat_map(|display| crate::egl_context::EglContext::create(loader, display, Extensions::all()));
    let Some(native) = natives.next() else { return skip("no render node opens through GBM") };
    let _current = native.switch().unwrap();
    let current = loader.current().unwrap();
    // SAFETY: the context outlives the device.
    let context = unsafe { crate::ExternalContext::new(current.display, current.context) };
    let device = open(&Options { context: Some(context), ..options() });
    frame(&device, adder(&device), 1);
}

#[test]
fn it_opens_with_display_variables_unset_or_stale() {
    need_driver!();
    harness::passes_with_no_display("tests::start::the_preferred_adapter_runs_a_kernel", "gles");
}

#[test]
fn a_software_driver_is_taken_only_when_it_is_allowed() {
    need_driver!();
    for adapter in crate::adapters().unwrap() {
        let named = options_with(|gpu| {
            (gpu.adapter, gpu.allow_software) = (Some(adapter.name.to_uppercase()), false)
        });
        match try_open(&named) {
            Ok(device) => {
                assert_eq!((device.name(), adapter.kind == AdapterKind::Software), (&*adapter.name, false))
            }
            Err(error) => {
                assert!(adapter.kind == AdapterKind::Software && error.to_string().contains("CPU"))
            }
        }
    }
    let error = try_open(&options_with(|gpu| gpu.adapter = Some("no such GPU".into()))).unwrap_err();
    assert!(error.to_string().contains("name"), "{error}");
}

#[test]
fn a_refused_robust_context_is_asked_for_again_without() {
    need_driver!();
    let loader = crate::loader::Loader::new(&spy::Spy).unwrap();
    let displays = crate::display::Platform::ALL.into_iter().flat_map(|platform| platform.displays(&loader));
    let create = |display| crate::egl_context::EglContext::create(loader, display, Extensions::all());
    let display = { displays }.find(|&display| create(display).is_ok()).unwrap();
    if !loader.has(display, "EGL_EXT_create_context_robustness") {
        return skip("the driver has no robust contexts");
    }
    for code in [egl::BAD_ATTRIBUTE, egl::BAD_MATCH, egl::BAD_CONFIG] {
        spy::script(|script| script.refusals.push(("eglCreateContext", code)));
        assert!(create(display).is_ok());
        assert_eq!(spy::script(|script| script.refusals.len()), 0);
    }
}

#[test]
fn with_no_device_platform_the_next_is_tried() {
    need_driver!();
    let loader = crate::loader::Loader::new(&spy::Spy).unwrap();
    if crate::display::Platform::Surfaceless.displays(&loader).is_empty() {
        return skip("the driver has no surfaceless platform");
    }
    spy::script(|script| script.missing.push(c"eglQueryDevicesEXT"));
    let device = open(&options());
    frame(&device, adder(&device), 1);
}

#[test]
fn a_missing_function_is_an_error_or_a_missing_feature() {
    need_driver!();
    spy::script(|script| script.missing = vec![c"glBufferStorageEXT", c"glQueryCounterEXT"]);
    let device = open(&options());
    assert!(!device.features().intersects(Features::LEASES | Features::TIMESTAMPS));
    frame(&device, adder(&device), 1);
    for name in [c"glGetString", c"glDispatchCompute"] {
        spy::script(|script| script.missing = vec![name]);
        spy::script(|script| script.refusals.push(("eglGetDisplay", egl::BAD_DISPLAY)));
        assert!(try_open(&options()).unwrap_err().to_string().contains("lacks a function"));
    }
}

#[test]
fn a_setting_out_of_range_is_named() {
    for (options, expected) in [
        (options_with(|gpu| gpu.pool = 0), Setting::Pool),
        (options_with(|gpu| gpu.pool = 1 << 31), Setting::Pool),
        (options_with(|gpu| gpu.staging = 1), Setting::Staging),
        (options_with(|gpu| gpu.in_flight = 0), Setting::InFlight),
    ] {
        assert!(matches!(try_open(&options), Err(Error::BadSetting { setting, .. }) if setting == expected));
    }
}
