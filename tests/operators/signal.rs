//! Cases for the operators on signals.

use crate::rig::*;

family!(cases);

fn cases(all: &mut Cases) {
    complex(all);
    transforms(all);
    frames(all);
    filter_bank(all);
    levels(all);
    streams(all);
}

/// Adds an operator of TFLite Micro's own. It finds options by their order, so none may be left out.
fn signal(
    m: &mut Maker,
    name: &'static str,
    inputs: &[i32],
    options: &[(&str, i32)],
    results: &[Tensor],
) -> Vec<i32> {
    let options: Vec<_> = options.iter().map(|&(key, value)| (key, Flex::Int(value))).collect();
    m.reference = Some(Reference::Micro);
    m.custom(name, inputs, &flexbuffer(&options), results.into())
}

/// An input with numbers of every length up to `bits`, after the given ones.
fn of_all_sizes(m: &mut Maker, tensor: Tensor, bits: usize, first: &[f64]) -> i32 {
    let drawn =
        (first.len()..tensor.len() * m.runs).map(|n| m.random(0.0..=(2u64 << (n * 7 % bits)) as f64).floor());
    let values: Vec<_> = first.iter().copied().chain(drawn).collect();
    m.input_of(tensor, &values)
}

fn complex(all: &mut Cases) {
    for (title, code) in [("abs", COMPLEX_ABS), ("real", REAL), ("imag", IMAG)] {
        all.add(format!("complex-{title}"), |m| {
            let z = m.input(tensor(COMPLEX64, &[2, 5]));
            m.op(code, &[z], NO_OPTIONS, result(FLOAT32));
        });
    }
    for (title, parts) in [("huge", [3e30, -4e30, 0.0, 0.0]), ("tiny", [3e-30, 4e-30, 0.0, -1e-30])] {
        all.add(format!("complex-abs-{title}"), |m| {
            let z = m.input_of(tensor(COMPLEX64, &[2]), &parts);
            m.op(COMPLEX_ABS, &[z], NO_OPTIONS, result(FLOAT32));
        });
    }
    let shapes: [(&[usize], _); 5] = [
        (&[3, 1, 32], [1, 32]),
        (&[4, 8], [4, 8]),
        (&[2, 3, 5], [8, 16]),
        (&[2, 1, 5, 9], [2, 4]),
        (&[2, 2], [2, 2]),
    ];
    for (shape, lengths) in shapes {
        all.add(format!("rfft2d-{shape:?}-{lengths:?}"), |m| {
            let inputs = [m.input(tensor(FLOAT32, shape)), m.ints(&lengths)];
            m.op(RFFT2D, &inputs, NO_OPTIONS, result(COMPLEX64));
        });
    }
}

fn transforms(all: &mut Cases) {
    for element in [FLOAT32, INT16, INT32] {
        let top = match element {
            FLOAT32 => 1.0,
            INT16 => 32767.0,
            _ => 1e9,
        };
        // Their halves have every kind of radix.
        for (length, given) in [(4, 4), (16, 11), (60, 60), (50, 49)] {
            let options = [("T", element.into()), ("fft_length", length as i32)];
            all.add(format!("rfft-{}-{length}", name(element)), |m| {
                let x = m.input_in(tensor(element, &[2, given]), -top..=top);
                signal(m, "SignalRfft", &[x], &options, &[tensor(element, &[2, length + 2])]);
            });
            all.add(format!("irfft-{}-{length}", name(element)), |m| {
                let x = m.input_in(tensor(element, &[2, length + 2]), -top..=top);
                signal(m, "SignalIrfft", &[x], &options, &[tensor(element, &[2, length])]);
            });
        }
    }
    for (operator, given, made) in [("SignalRfft", 0, 2), ("SignalIrfft", 2, 0)] {
        for (length, count) in [(8, 24), (512, 1)] {
            all.add(format!("{operator}-clipped-{length}"), |m| {
                let shape = [count, length + given];
                let sample = |_| if m.random(0.0..=1.0) < 0.5 { i16::MIN } else { i16::MAX };
                let samples: Vec<_> = (0..count * shape[1]).map(sample).collect();
                let x = m.input_of(tensor(INT16, &shape), &samples);
                let options = [("T", INT16.into()), ("fft_length", length as i32)];
                signal(m, operator, &[x], &options, &[tensor(INT16, &[count, length + made])]);
            });
        }
    }
    for (length, refusal) in [(5, "must be even"), (28, "a prime factor above 5")] {
        all.add(format!("rfft-of-{length}"), |m| {
            let x = m.input(tensor(INT16, &[5]));
            signal(m, "SignalRfft", &[x], &[("T", INT16.into()), ("fft_length", length)], &[result(INT16)]);
            m.refusal = Some(refusal);
        });
    }
}

fn frames(all: &mut Cases) {
    for shift in [0, 12, 15] {
        all.add(format!("window-{shift}"), |m| {
            let inputs =
                [m.input(tensor(INT16, &[2, 3, 7])), m.constant_in(tensor(INT16, &[7]), -9000.0..=9000.0)];
            signal(m, "SignalWindow", &inputs, &[("shift", shift)], &[tensor(INT16, &[2, 3, 7])]);
        });
    }
    all.add("auto-scale", |m| {
        let frames = [
            [0, 0, 0, 0, 0],
            [0, 1, 0, -1, 0],
            [-1024, -3, 5, 1023, 0],
            [7, 32767, 0, 0, 1],
            [9000, -32768, 3, -20, 1],
            [-32768, -9000, -300, -2, 1],
            [-32768, -900, -900, -2, 1],
            [5, -32768, -30, -20, -10],
            [1, 2, 3, 4, -32768],
        ];
        m.runs = frames.len();
        let x = m.input_of(tensor(INT16, &[5]), frames.as_flattened());
        signal(m, "SignalFftAutoScale", &[x], &[], &[tensor(INT16, &[5]), tensor(INT32, &[])]);
    });
    all.add("energy", |m| {
        let x = m.input_of(tensor(INT16, &[8]), &[-32768, -32768, 3, -4, 0, 0, 32767, 1200]);
        signal(m, "SignalEnergy", &[x], &[("start_index", 0), ("end_index", 4)], &[tensor(UINT32, &[4])]);
    });
}

/// Three channels over bins 2 to 15.
fn channels(m: &mut Maker, energies: i32, least_weight: f64) -> i32 {
    let mut inputs = vec![energies];
    inputs.extend([(); 2].map(|()| m.constant_in(tensor(INT16, &[16]), least_weight..=32767.0)));
    inputs.extend(
        [[2, 4, 7, 9], [0, 2, 6, 9], [2, 4, 0, 7]].map(|bands| m.constant_of(tensor(INT16, &[4]), &bands)),
    );
    signal(m, "SignalFilterBank", &inputs, &[("num_channels", 3)], &[tensor(UINT64, &[3])])[0]
}

fn filter_bank(all: &mut Cases) {
    for least_weight in [0.0, -32768.0] {
        all.add(format!("filter-bank-from-{least_weight}"), |m| {
            m.runs = 3;
            let energies = m.input_in(tensor(UINT32, &[16]), 0.0..=u32::MAX.into());
            channels(m, energies, least_weight);
        });
    }
    all.add("filter-bank-past-the-spectrum", |m| {
        let energies = m.input(tensor(UINT32, &[15]));
        channels(m, energies, 0.0);
        m.refusal = Some("band 3 runs past");
    });
    all.add("energy-to-amplitudes", |m| {
        let (x, range) = (m.input(tensor(INT16, &[40])), [("start_index", 2), ("end_index", 16)]);
        let energies = signal(m, "SignalEnergy", &[x], &range, &[tensor(UINT32, &[20])])[0];
        let inputs = [channels(m, energies, 0.0), m.int(2)];
        signal(m, "SignalFilterBankSquareRoot", &inputs, &[], &[tensor(UINT32, &[3])]);
    });
    all.add("square-root", |m| {
        m.runs = 2;
        let edges = [
            0.0,
            1.0,
            2.0,
            3.0,
            6.0,
            7.0,
            4_294_967_295.0,
            4_294_967_296.0,
            1e12 + 1e6,
            1e12 + 1e6 + 1.0,
            -1.0,
        ];
        let inputs =
            [of_all_sizes(m, tensor(UINT64, &[50]), 62, &edges), m.input_of(tensor(INT32, &[]), &[0, 3])];
        signal(m, "SignalFilterBankSquareRoot", &inputs, &[], &[tensor(UINT32, &[50])]);
    });
}

fn levels(all: &mut Cases) {
    for (clamping, bits) in [(0, 20), (1, 20), (0, 32)] {
        all.add(format!("spectral-subtraction-{clamping}-{bits}"), |m| {
            m.runs = 6;
            let x = of_all_sizes(m, tensor(UINT32, &[7]), bits, &[]);
            let options = [
                ("alternate_one_minus_smoothing", 10_384),
                ("alternate_smoothing", 6000),
                ("clamping", clamping),
                ("min_signal_remaining", 800),
                ("num_channels", 7),
                ("one_minus_smoothing", 15_384),
                ("smoothing", 1000),
                ("smoothing_bits", 10),
                ("spectral_subtraction_bits", 14),
            ];
            let results = [tensor(UINT32, &[7]), tensor(UINT32, &[7])];
            signal(m, "SignalFilterBankSpectralSubtraction", &[x], &options, &results);
        });
    }
    for shift in [0, 6, 33] {
        all.add(format!("pcan-{shift}"), |m| {
            let x = of_all_sizes(m, tensor(UINT32, &[70]), 19, &[900.0; 5]);
            let noise = of_all_sizes(m, tensor(UINT32, &[70]), 32, &[0.0, 1.0, 2.0, 3.0, u32::MAX.into()]);
            let gains = m.constant_in(tensor(INT16, &[125]), -8000.0..=30_000.0);
            signal(m, "SignalPCAN", &[x, noise, gains], &[("snr_shift", shift)], &[tensor(UINT32, &[70])]);
        });
    }
    for (bits, scale) in [(0, 1600), (3, 64), (1, 5000)] {
        all.add(format!("log-{bits}-{scale}"), |m| {
            let x = of_all_sizes(m, tensor(UINT32, &[200]), 32, &[0.0, 1.0, 2.0, u32::MAX.into()]);
            let options = [("input_correction_bits", bits), ("output_scale", scale)];
            signal(m, "SignalFilterBankLog", &[x], &options, &[tensor(INT16, &[200])]);
        });
    }
}

/// Gives the flag, and frames of 0 where it is false, since TFLite Micro leaves those unwritten.
fn give_whole_frames(m: &mut Maker, results: &[i32]) {
    let frames = m.writer.tensors[results[0] as usize].clone();
    let zeros = m.constant_of(frames.clone(), &vec![0; frames.len()]);
    let whole = m.op(SELECT_V2, &[results[1], results[0], zeros], NO_OPTIONS, frames);
    m.writer.outputs = vec![whole, results[1]];
}

fn streams(all: &mut Cases) {
    for length in [0, 3, 12] {
        all.add(format!("delay-{length}"), |m| {
            m.runs = 5;
            let x = m.input(tensor(INT16, &[2, 5]));
            signal(m, "SignalDelay", &[x], &[("delay_length", length)], &[tensor(INT16, &[2, 5])]);
        });
    }
    for (size, step, count, prefill) in [(7, 3, 2, 1), (3, 3, 1, 1), (7, 3, 1, 0), (8, 2, 2, 0), (2, 3, 2, 0)]
    {
        all.add(format!("framer-{size}-{step}-{count}-{prefill}"), |m| {
            m.runs = 5;
            let x = m.input(tensor(INT16, &[2, step * count]));
            let options = [("frame_size", size as i32), ("frame_step", step as i32), ("prefill", prefill)];
            let results = [tensor(INT16, &[2, count, size]), tensor(BOOL, &[])];
            let results = signal(m, "SignalFramer", &[x], &options, &results);
            give_whole_frames(m, &results);
        });
    }
    for (left, right, step) in [(0, 0, 1), (2, 0, 1), (1, 2, 2), (0, 2, 3), (2, 0, 3)] {
        all.add(format!("stacker-{left}-{right}-{step}"), |m| {
            m.runs = 9;
            let x = m.input(tensor(INT16, &[3]));
            let options = [
                ("num_channels", 3),
                ("stacker_left_context", left),
                ("stacker_right_context", right),
                ("stacker_step", step),
            ];
            let results = [tensor(INT16, &[3 * (left + right + 1) as usize]), tensor(BOOL, &[])];
            let results = signal(m, "SignalStacker", &[x], &options, &results);
            give_whole_frames(m, &results);
        });
    }
    for element in [FLOAT32, INT16] {
        for (size, step, count) in [(7, 2, 1), (7, 3, 4), (4, 4, 2), (5, 1, 2)] {
            all.add(format!("overlap-add-{}-{size}-{step}-{count}", name(element)), |m| {
                m.runs = 4;
                let x = m.input(tensor(element, &[2, count, size]));
                let options = [("T", element.into()), ("frame_step", step as i32)];
                signal(m, "SignalOverlapAdd", &[x], &options, &[tensor(element, &[2, count * step])]);
            });
        }
    }
}
