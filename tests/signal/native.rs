//! The front end in plain Rust, in both arithmetics.

use std::f64::consts::TAU;

use kernlet::signal::micro::{Frontend, Options, Tables};
use kernlet::signal::{Biquads, Dct, Fft, Fir, Mel, MelBank, Mfcc, RealFft, Sample, Window, log, magnitude};
use kernlet::{DeviceError, Fixed};

use crate::{EVERYTHING, SPEECH, TAPERS, assert_close, file, pcm, recorded, sections, sound, taps};

trait Number: Sample + Default {
    /// About its last place, among numbers near 1.
    const STEP: f32;
    fn of(x: f32) -> Self;
    fn float(self) -> f32;
}

impl Number for f32 {
    const STEP: f32 = 2e-7;
    fn of(x: f32) -> Self {
        x
    }
    fn float(self) -> f32 {
        self
    }
}

impl Number for Fixed {
    const STEP: f32 = 1.6e-5;
    fn of(x: f32) -> Self {
        Self::from_f64(x.into())
    }
    fn float(self) -> f32 {
        self.to_f64() as f32
    }
}

macro_rules! in_both {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn floats() {
                super::$test::<f32>();
            }

            #[test]
            fn fixed_point() {
                super::$test::<kernlet::Fixed>();
            }
        }
    )*};
}

in_both!(stages_give_numpys_numbers, every_length_of_fft_gives_the_sums, mfcc_gives_scipys_numbers);
in_both!(filters_give_scipys_numbers_in_blocks_of_any_size);

fn numbers<T: Number, const N: usize>(floats: &[f32]) -> [T; N] {
    std::array::from_fn(|n| T::of(floats[n]))
}

fn pairs<T: Number, const N: usize>(floats: &[f32]) -> [[T; 2]; N] {
    std::array::from_fn(|n| numbers(&floats[2 * n..]))
}

fn floats<T: Number>(numbers: &[T]) -> Vec<f32> {
    numbers.iter().map(|number| number.float()).collect()
}

fn stages_give_numpys_numbers<T: Number>() {
    let x = sound(1024);
    let windowed = TAPERS.map(|taper| {
        let mut frame = numbers::<T, 64>(&x);
        Window::new(taper).apply(&mut frame);
        frame
    });
    assert_close(&floats(windowed.as_flattened()), &recorded("windows"), T::STEP);

    let (mut spectrum, mut bins) = ([[T::default(); 2]; 512], [[T::default(); 2]; 257]);
    Fft::new().forward(&pairs(&x), &mut spectrum).unwrap();
    assert_close(&floats(spectrum.as_flattened()), &recorded("fft"), 60.0 * T::STEP);
    RealFft::<T, 512>::new().forward(&numbers(&x), &mut bins).unwrap();
    assert_close(&floats(bins.as_flattened()), &recorded("real_fft"), 60.0 * T::STEP);

    let mut levels = [T::default(); 257];
    magnitude(&pairs::<T, 257>(&recorded("real_fft")), &mut levels).unwrap();
    assert_close(&floats(&levels), &recorded("magnitudes"), 200.0 * T::STEP);
    levels = numbers(&recorded("magnitudes"));
    let bands = MelBank::<T, 512, 64>::new(EVERYTHING).unwrap().apply(&levels).unwrap();
    assert_close(&floats(&bands), &recorded("mel"), 60.0 * T::STEP);
    log(&mut levels, T::of(0.25));
    assert_close(&floats(&levels), &recorded("log"), 4.0 * T::STEP);
    assert_close(&floats(&Dct::<T, 40, 13>::new().apply(&numbers(&x))), &recorded("dct"), 2.0 * T::STEP);
}

fn every_length_of_fft_gives_the_sums<T: Number>() {
    fn spectrum(x: &[[f32; 2]], bins: usize) -> Vec<f32> {
        let bin = |k: usize| {
            let terms = x.iter().enumerate().map(|(n, &[re, im])| {
                let (sin, cos) = (-TAU * (k * n) as f64 / x.len() as f64).sin_cos();
                [f64::from(re) * cos - f64::from(im) * sin, f64::from(re) * sin + f64::from(im) * cos]
            });
            terms.fold([0.0; 2], |sum, term| [sum[0] + term[0], sum[1] + term[1]]).map(|part| part as f32)
        };
        (0..bins).flat_map(bin).collect()
    }
    fn check<T: Number, const N: usize, const REAL: usize>() {
        let (x, tolerance) = (sound(2 * N), 4.0 * T::STEP * (REAL as f32).sqrt());
        let (fft, mut y, mut back) = (Fft::<T, N>::new(), [[T::default(); 2]; N], [[T::default(); 2]; N]);
        fft.forward(&pairs(&x), &mut y).unwrap();
        assert_close(&floats(y.as_flattened()), &spectrum(x.as_chunks().0, N), tolerance);
        fft.inverse(&y, &mut back).unwrap();
        assert_close(&floats(back.as_flattened()), &x, 4.0 * T::STEP);
        let (real, mut bins): (Vec<_>, _) =
            (x.iter().map(|&x| [x, 0.0]).collect(), vec![[T::default(); 2]; N + 1]);
        RealFft::<T, REAL>::new().forward(&numbers(&x), &mut bins).unwrap();
        assert_close(&floats(bins.as_flattened()), &spectrum(&real, N + 1), tolerance);
    }
    check::<T, 4, 8>();
    check::<T, 8, 16>();
    check::<T, 16, 32>();
    check::<T, 32, 64>();
    check::<T, 128, 256>();
    check::<T, 1024, 2048>();
}

fn mfcc_gives_scipys_numbers<T: Number>() {
    let (mfcc, scratch) = (Mfcc::<T, 512, 40, 10>::new(480, SPEECH).unwrap(), &mut [T::default(); 512]);
    let got: Vec<T> = pcm().chunks_exact(480).flat_map(|frame| mfcc.run(frame, scratch).unwrap()).collect();
    assert_close(&floats(&got), &recorded("mfcc_480"), 800.0 * T::STEP);
    assert_eq!(
        mfcc.run(&[0; 512], scratch).err(),
        Some(DeviceError::LengthMismatch { given: 512, expected: 480 })
    );
}

fn filters_give_scipys_numbers_in_blocks_of_any_size<T: Number>() {
    let x = numbers::<T, 600>(&sound(600));
    for (block, factor) in [(600, 1), (1, 1), (31, 1), (32, 1), (47, 1), (600, 3), (4, 4), (40, 2), (120, 40)]
    {
        let (mut fir, mut y) = (Fir::new(&taps()).unwrap(), vec![T::default(); 600 / factor]);
        fir.run(&x[..50], &mut [T::default(); 50]).unwrap();
        fir.reset();
        x.chunks(block).zip(y.chunks_mut(block / factor)).for_each(|(x, y)| fir.run(x, y).unwrap());
        assert_close(&floats(&y), &recorded("fir").into_iter().step_by(factor).collect::<Vec<_>>(), T::STEP);

        let (mut biquads, mut y) = (Biquads::new(&sections()).unwrap(), x);
        biquads.run(&mut x.clone());
        biquads.reset();
        y.chunks_mut(block).for_each(|block| biquads.run(block));
        assert_close(&floats(&y), &recorded("biquads"), 100.0 * T::STEP);
    }
    let (mut delay, mut y) = (Fir::new(&[0., 0., 0., 0., 0., 0., 0., 0., 0., 0., 1.]).unwrap(), x);
    delay.run(&x, &mut y).unwrap();
    assert_eq!(floats(&y[10..]), floats(&x[..590]));
    assert!(delay.run(&x, &mut y[..7]).is_err() && delay.run(&x, &mut []).is_err());
}

#[test]
fn fixed_point_refuses_or_saturates_and_never_wraps() {
    let (loud, mut y) = ([[Fixed::<16>::from_f64(40.0); 2]; 512], [[Fixed::default(); 2]; 512]);
    assert!(Fft::new().forward(&loud, &mut y).unwrap_err().to_string().contains("could overflow"));
    assert!(RealFft::new().forward(&loud.map(|[x, _]| x), &mut y[..257]).is_err());
    Fft::new().inverse(&loud, &mut y).unwrap();
    assert_close(&floats(y[..2].as_flattened()), &[40.0, 40.0, 0.0, 0.0], 1e-4);

    let [least, most] = [i32::MIN, i32::MAX].map(Fixed::<16>::from_bits);
    let mut y = [least; 2];
    Fir::new(&[7.9, 7.9]).unwrap().run(&[most, most], &mut y).unwrap();
    assert_eq!(y, [most; 2]);
    magnitude(&[[least, least], [Fixed::default(); 2]], &mut y).unwrap();
    assert_eq!(y, [most, Fixed::default()]);
    assert_eq!(MelBank::<Fixed, 512, 1>::new(EVERYTHING).unwrap().apply(&[most; 257]), Ok([most]));

    let square: [i16; 4096] = std::array::from_fn(|n| if n / 5 % 2 == 0 { i16::MIN } else { i16::MAX });
    let fixed = Mfcc::<Fixed, 4096, 1, 1>::new(4096, EVERYTHING).unwrap().run(&square, &mut [most; _]);
    let float = Mfcc::<f32, 4096, 1, 1>::new(4096, EVERYTHING).unwrap().run(&square, &mut [0.0; _]);
    assert_close(&floats(&fixed.unwrap()), &float.unwrap(), 1e-3);
}

#[test]
fn a_table_that_cannot_be_made_says_why() {
    let why = |error: Option<DeviceError>| error.unwrap().to_string();
    assert!(why(Fir::<Fixed, 1>::new(&[8.0]).err()).contains("each below 8"));
    assert!(why(Fir::<f32, 1>::new(&[f64::NAN]).err()).contains("finite"));
    assert!(why(Biquads::<f32, 1>::new(&[[1.0, 0.0, 0.0, 0.0, 0.0, 0.0]]).err()).contains("a0"));
    assert!(
        why(MelBank::<f32, 64, 4>::new(Mel::new(8000, 0.0, 4001.0)).err()).contains("half the sample rate")
    );
    assert!(why(Mfcc::<f32, 64, 4, 2>::new(65, SPEECH).err()).contains("a frame has"));
    assert!(why(Tables::<1024, 40>::new(&Options::DEFAULT).err()).contains("least power of two"));
    let mut options = Options::DEFAULT;
    options.step_ms = 31;
    assert!(why(Tables::<512, 40>::new(&options).err()).contains("a step has"));
}

#[test]
fn the_integer_front_end_gives_tflite_micros_bits_in_blocks_of_any_size() {
    let tables = Tables::<512, 40>::new(&Options::DEFAULT).unwrap();
    for block in [1, 160, 481, 6400] {
        let (mut frontend, mut got) = (Frontend::new(&tables), Vec::new());
        for mut samples in pcm().chunks(block) {
            got.extend(std::iter::from_fn(|| frontend.next_frame(&mut samples)).flatten());
        }
        assert_eq!(got, file::<u16>("micro.u16"), "in blocks of {block}");
    }
}
