//! Runs one kernel in the interpreter, natively in lanes and natively one by one.

use kernlet::soft::{Engine, FixedPoint, Float, NativeOnly, Options, Software};
use kernlet::{BackendKind, Device, DeviceError, Kernel};

use crate::Built;

pub(crate) type Outcome<T> = Result<T, DeviceError>;

/// A device and a kernel for each way of running `built`, the interpreter first.
pub(crate) fn ways(built: &Built, kind: BackendKind, soft: Options) -> [(&'static str, Device, Kernel); 3] {
    match kind {
        BackendKind::Fixed => ways_in(FixedPoint::default(), built, soft),
        _ => ways_in(Float, built, soft),
    }
}

fn ways_in<E: Engine + Copy>(engine: E, built: &Built, soft: Options) -> [(&'static str, Device, Kernel); 3] {
    const POOL: usize = 1 << 20;
    if kernlet::soft::adapter(false).driver.ends_with("scalar") {
        kernlet::testing::skip("simd", "this CPU runs no native code in lanes");
    }
    let (options, package) = (kernlet::Options::default(), (built.package)().unwrap());
    let interpreting = Device::new(Software::new(engine, POOL, soft).unwrap(), &options).unwrap();
    let roomy = Software::new(NativeOnly(engine), POOL, soft).unwrap();
    // Lanes need more than the least scratch memory.
    let least = kernlet::backend::Backend::form(&roomy, &package).unwrap().scratch as usize;
    let garbage = |bytes: usize| vec![0xdead_beef; bytes / 4].leak();
    let starved = Software::borrowing(NativeOnly(engine), garbage(POOL), garbage(least), soft);
    let native = |name, backend| {
        let device = Device::new(backend, &options).unwrap();
        let kernel = device.load(&package).unwrap();
        (name, device, kernel)
    };
    let interpreted = interpreting.compile(built.source).unwrap();
    [("interpreted", interpreting, interpreted), native("in lanes", roomy), native("one by one", starved)]
}

/// Checks that each word of native code's results is `alike` the interpreter's, and gives those.
#[track_caller]
pub(crate) fn compare_by(
    built: &Built,
    kind: BackendKind,
    run: impl Fn(&Device, Kernel) -> Outcome<Vec<u32>>,
    alike: impl Fn(usize, u32, u32) -> bool,
) -> Vec<u32> {
    let name = built.name;
    let [(_, expected), native @ ..] = ways(built, kind, Options::new()).map(|(way, device, kernel)| {
        (way, run(&device, kernel).unwrap_or_else(|error| panic!("`{name}` {way} on {kind}: {error}")))
    });
    for (way, words) in native {
        assert_eq!(words.len(), expected.len());
        for (at, (&got, &wanted)) in words.iter().zip(&expected).enumerate() {
            assert!(
                alike(at, got, wanted),
                "`{name}` {way} on {kind}: word {at} is {got:#x}, not {wanted:#x}"
            );
        }
    }
    expected
}

/// Checks that native code gives the interpreter's bits, and gives them.
#[track_caller]
pub(crate) fn compare(
    built: &Built,
    kind: BackendKind,
    run: impl Fn(&Device, Kernel) -> Outcome<Vec<u32>>,
) -> Vec<u32> {
    compare_by(built, kind, run, |_, got, wanted| got == wanted)
}

pub(crate) const BOTH: [BackendKind; 2] = [BackendKind::Soft, BackendKind::Fixed];
