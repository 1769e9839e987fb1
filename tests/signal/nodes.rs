//! The front end as nodes of a graph, on every backend.

use kernlet::graph::{Element, Graph, Result, Target, Value, signal};
use kernlet::ops::program::Session;
use kernlet::signal::micro::{Frontend, Options, Tables};
use kernlet::{Device, signal::Mel};

use crate::common::{self, on_targets};
use crate::{EVERYTHING, SPEECH, TAPERS, assert_close, file, pcm, recorded, sections, sound, taps};

on_targets!(stages_give_numpys_numbers: vulkan, gles, soft, fixed);
on_targets!(filters_go_on_from_run_to_run: vulkan, gles, soft, fixed);
on_targets!(the_integer_front_end_gives_tflite_micros_bits: vulkan, gles, soft, fixed);

/// Runs the nodes that `build` adds on each `shape` of `x` in turn.
fn run<X: kernlet::Element, Y: kernlet::Element>(
    device: &Device,
    (x, shape): (&[X], &[usize]),
    build: impl FnOnce(&mut Graph, Value) -> Result<Value>,
) -> Vec<Y> {
    let mut graph = Graph::new();
    let input =
        graph.input("x", if size_of::<X>() == 2 { Element::I16 } else { Element::F32 }, shape).unwrap();
    let output = build(&mut graph, input).unwrap();
    graph.output("y", output).unwrap();
    let compiled = graph.compile(&Target::device(device)).unwrap();
    let (session, mut y) = (Session::load(device, &compiled.program()).unwrap(), Vec::new());
    for block in x.chunks_exact(input.len()) {
        device.write(session.input(0).unwrap(), block).unwrap();
        session.run(&device.encoder()).unwrap();
        y.extend(device.to_vec(session.output::<Y>(0).unwrap()).unwrap());
    }
    session.free(device).unwrap();
    y
}

fn tolerance(device: &Device) -> f32 {
    if device.fraction_bits().is_some() { 4e-3 } else { 4e-5 }
}

fn stages_give_numpys_numbers(target: &common::Target) {
    let device = &target.open();
    let close = |got: Vec<f32>, wanted: &[f32]| assert_close(&got, wanted, tolerance(device));
    for (taper, wanted) in TAPERS.into_iter().zip(recorded("windows").chunks(64)) {
        close(run(device, (&sound(64), &[1, 64]), |graph, x| signal::window(graph, x, taper)), wanted);
    }
    close(run(device, (&sound(1024), &[512, 2]), signal::fft), &recorded("fft"));
    close(run(device, (&recorded("fft"), &[1, 512, 2]), signal::inverse_fft), &sound(1024));
    close(run(device, (&sound(512), &[512]), signal::real_fft), &recorded("real_fft"));
    close(run(device, (&recorded("real_fft"), &[257, 2]), signal::magnitude), &recorded("magnitudes"));
    let levels = (&recorded("magnitudes")[..], &[257][..]);
    close(run(device, levels, |graph, x| signal::mel_bank(graph, x, EVERYTHING, 64)), &recorded("mel"));
    close(run(device, levels, |graph, x| signal::log(graph, x, 0.25)), &recorded("log"));
    close(run(device, (&sound(40), &[40]), |graph, x| signal::dct(graph, x, 13)), &recorded("dct"));
    // Q16.16 cannot hold the faint frames that follow.
    let frames = if device.fraction_bits().is_some() { 5 } else { 13 };
    let got = run(device, (&pcm()[..frames * 480], &[frames, 480]), |graph, x| {
        signal::mfcc(graph, x, SPEECH, 40, 10)
    });
    assert_close(&got, &recorded("mfcc_480")[..frames * 10], 10.0 * tolerance(device));
}

fn filters_go_on_from_run_to_run(target: &common::Target) {
    let (device, x) = (&target.open(), sound(600));
    for (block, factor) in [(20, 1), (150, 3)] {
        let got = run(device, (&x, &[block]), |graph, x| signal::fir(graph, x, &taps(), factor));
        assert_close(
            &got,
            &recorded("fir").into_iter().step_by(factor).collect::<Vec<_>>(),
            tolerance(device),
        );
    }
    // The second row is silent, and must stay so.
    let with_silence =
        |x: &[f32]| x.chunks(50).flat_map(|block| [block, &[0.0; 50]].concat()).collect::<Vec<_>>();
    let got = run(device, (&with_silence(&x), &[2, 50]), |graph, x| signal::biquads(graph, x, &sections()));
    assert_close(&got, &with_silence(&recorded("biquads")), tolerance(device));
}

fn features(device: &Device, options: &Options, channels: usize) -> Vec<u16> {
    let frames = pcm().windows(options.frame_len()).step_by(options.step_len()).collect::<Vec<_>>().concat();
    let build = |graph: &mut Graph, x| signal::micro_frontend(graph, x, options, channels);
    run::<_, i32>(device, (&frames, &[options.frame_len()]), build)
        .into_iter()
        .map(|x| x.try_into().unwrap())
        .collect()
}

fn the_integer_front_end_gives_tflite_micros_bits(target: &common::Target) {
    assert_eq!(features(&target.open(), &Options::DEFAULT, 40), file::<u16>("micro.u16"));
}

#[test]
fn both_integer_front_ends_agree_with_other_options() {
    let mut options = Options::DEFAULT;
    (options.mel, options.frame_ms, options.step_ms) = (Mel::new(8000, 50.0, 3900.0), 25, 20);
    for (enable_pcan, log_scale_shift) in [(true, None), (false, Some(4)), (false, None)] {
        (options.enable_pcan, options.log_scale_shift) = (enable_pcan, log_scale_shift);
        let (tables, pcm) = (Tables::<256, 61>::new(&options).unwrap(), pcm());
        let (mut frontend, mut samples) = (Frontend::new(&tables), &pcm[..]);
        let native: Vec<u16> = std::iter::from_fn(|| frontend.next_frame(&mut samples)).flatten().collect();
        assert_eq!(features(&common::Target::named("soft").open(), &options, 61), native);
    }
}

#[test]
fn a_wrong_operand_is_named() {
    let why = |element, shape: &[usize], build: fn(&mut Graph, Value) -> Result<Value>| {
        let mut graph = Graph::new();
        let x = graph.input("x", element, shape).unwrap();
        build(&mut graph, x).unwrap_err().to_string()
    };
    assert!(why(Element::F32, &[8], signal::fft).contains("[.., length, 2]"));
    assert!(why(Element::F32, &[7, 2], signal::fft).contains("prime factor above 5"));
    assert!(why(Element::F32, &[9], signal::real_fft).contains("even"));
    assert!(why(Element::I8, &[8], signal::real_fft).contains("floats"));
    assert!(why(Element::F32, &[8], |graph, x| signal::fir(graph, x, &[1.0], 0)).contains("whole number"));
    assert!(why(Element::F32, &[8], |graph, x| signal::dct(graph, x, 9)).contains("no 9 coefficients"));
    assert!(
        why(Element::F32, &[30_000], |graph, x| signal::biquads(graph, x, &sections())).contains("50000")
    );
    assert!(
        why(Element::I16, &[8], |graph, x| signal::micro_frontend(graph, x, &Options::DEFAULT, 40))
            .contains("480")
    );
}
