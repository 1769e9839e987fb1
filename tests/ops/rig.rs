//! A device, random tensors with their values in f64, and comparison.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use kernlet::{Board, Device, Element, Encoder, Tensor};

use crate::common::Target;

/// Like `on_every_backend`, for functions that take a `&Rig`. `vulkan_1_0` is also held to the portable profile.
macro_rules! on_every_rig {
    ($($test:ident),* $(,)?) => {
        crate::rig::on_every_rig!(@ [vulkan, vulkan_1_0, gles, soft, fixed] $($test)*);
    };
    (@ $targets:tt $($test:ident)*) => {$(crate::rig::on_every_rig!(@one $test $targets);)*};
    (@one $test:ident [$($target:ident),*]) => {
        mod $test {
            #[test]
            #[cfg(feature = "check")]
            fn checked() {
                crate::rig::Rig::checked(super::$test);
            }
        $(
            #[test]
            fn $target() {
                crate::common::Target::named(stringify!($target))
                    .check(|target| super::$test(&crate::rig::Rig::open(target)));
            }
        )*}
    };
}

pub(crate) use on_every_rig;

pub(crate) struct Rig {
    device: Rc<dyn Deref<Target = Device>>,
    random: RefCell<fastrand::Rng>,
}

impl Deref for Rig {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.device
    }
}

impl Rig {
    pub(crate) fn open(target: &Target) -> Self {
        let device = target.open_with(|options| {
            options.pool = 96 << 20;
            options.board = (target.name == "vulkan_1_0").then_some(Board::PORTABLE);
        });
        Self::on(Rc::new(Box::new(device)))
    }

    /// With room for a few of the largest tensors that a device must bind, and the time to go through them.
    pub(crate) fn large(target: &Target) -> Self {
        Self::on(Rc::new(Box::new(
            target.open_with(|options| (options.pool, options.timeout) = (288 << 20, None)),
        )))
    }

    /// Runs a test under the checker, which must find no bug in the ops' kernels.
    #[cfg(feature = "check")]
    pub(crate) fn checked(test: fn(&Self)) {
        let mut options = kernlet::Options::default();
        options.backend = Some(kernlet::BackendKind::Soft);
        let checker = Rc::new(kernlet::check::Checker::open_with(&options).unwrap());
        test(&Self::on(checker.clone()));
        let report = checker.report().unwrap();
        assert!(report.passed(), "{report}");
    }

    pub(crate) fn over(device: Device) -> Self {
        Self::on(Rc::new(Box::new(device)))
    }

    fn on(device: Rc<dyn Deref<Target = Device>>) -> Self {
        Self { device, random: fastrand::Rng::with_seed(8).into() }
    }

    pub(crate) fn queue(&self) -> Encoder<'_> {
        self.device.encoder()
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.fraction_bits().is_some()
    }

    pub(crate) fn shaped<T: Element>(&self, values: &[T], shape: &[usize]) -> Tensor<T> {
        self.tensor_from(values).unwrap().reshape(shape).unwrap()
    }

    /// Multiples of 1/256 within ±`most`, which f16 and fixed point hold exactly up to ±8.
    pub(crate) fn values(&self, len: usize, most: i32) -> Vec<f64> {
        let mut random = self.random.borrow_mut();
        (0..len).map(|_| f64::from(random.i32(-256 * most..=256 * most)) / 256.0).collect()
    }

    pub(crate) fn bytes(&self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.random.borrow_mut().u8(..)).collect()
    }

    pub(crate) fn floats(&self, values: &[f64], shape: &[usize]) -> Tensor<f32> {
        self.shaped(&values.iter().map(|&value| value as f32).collect::<Vec<_>>(), shape)
    }

    pub(crate) fn input(&self, shape: &[usize], most: i32) -> (Tensor<f32>, Vec<f64>) {
        let values = self.values(shape.iter().product(), most);
        (self.floats(&values, shape), values)
    }

    /// Full of a value that no test expects, so that an element which is never written shows.
    pub(crate) fn output(&self, shape: &[usize]) -> Tensor<f32> {
        let tensor = self.tensor(shape).unwrap();
        self.fill(tensor, -7777.0).unwrap();
        tensor
    }

    /// `steps` is the error allowed, in steps of fixed point or else in 2^-21, both times 1 + the value.
    #[track_caller]
    pub(crate) fn assert_close(
        &self,
        tensor: Tensor<f32>,
        expected: &[f64],
        steps: f64,
        case: impl std::fmt::Debug,
    ) {
        let unit = if self.is_fixed() { 2f64.powi(-16) } else { 2f64.powi(-21) };
        assert_within(&self.to_vec(tensor).unwrap(), expected, steps * unit, case);
    }
}

#[track_caller]
pub(crate) fn assert_within<T: Copy + Into<f64>>(
    got: &[T],
    expected: &[f64],
    error: f64,
    case: impl std::fmt::Debug,
) {
    assert_eq!(got.len(), expected.len(), "{case:?}");
    for (at, (&got, &expected)) in got.iter().zip(expected).enumerate() {
        let got: f64 = got.into();
        let near = (got - expected).abs() <= error * (1.0 + expected.abs());
        assert!(near, "{case:?}: element {at} is {got}, not {expected}");
    }
}

pub(crate) fn activated(activation: kernlet::ops::Activation, x: f64) -> f64 {
    use kernlet::ops::Activation::*;
    match activation {
        Relu => x.max(0.0),
        Gelu => 0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
        Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Tanh => x.tanh(),
        _ => x,
    }
}
