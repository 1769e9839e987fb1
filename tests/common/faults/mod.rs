//! Fails each call to a driver in turn. Each GPU backend's tests include this, and lay a layer of their own
//! between the backend and its driver.

pub(crate) mod driver;
pub(crate) mod inference;
pub(crate) mod scenario;
pub(crate) mod watchdog;

use std::collections::BTreeSet;
use std::io::Write as _;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use driver::Fault;
use kernlet_core::backend::Backend;
use kernlet_core::{Capacities, Config, Device, Error, Result};

/// A run that takes this long has hung.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Ends a test, visibly, on a machine with no driver.
macro_rules! need_driver {
    () => {
        if !$crate::tests::has_driver() {
            return;
        }
    };
}
pub(crate) use need_driver;

/// Whether `what` was found. If not, this says so, or fails if `KERNLET_REQUIRE` names it.
pub(crate) fn is_present(what: &str, found: Result<()>) -> bool {
    let Err(error) = found else { return true };
    let required = std::env::var("KERNLET_REQUIRE").unwrap_or_default().contains(what);
    assert!(!required, "{what} is required, but {error}");
    skip(&error.to_string());
    false
}

/// Writes past the test harness's capture.
pub(crate) fn skip(reason: &str) {
    let test = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {reason}", test.name().unwrap_or_default()).unwrap();
}

/// Runs a test of this program again, with the display variables unset, and then naming things that are gone.
pub(crate) fn passes_with_no_display(test: &str, backend: &str) {
    let folder = tempfile::tempdir().unwrap();
    for stale in [false, true] {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", test]).env("KERNLET_REQUIRE", backend);
        for name in ["DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"] {
            child.env_remove(name).envs(stale.then(|| (name, folder.path().join("gone"))));
        }
        // Under an emulator a program cannot start its own kind.
        let Ok(output) = child.output() else { return skip("this program cannot start itself") };
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
}

pub(crate) fn device<B: Backend>(backend: B) -> Device<B> {
    Device::with_capacities(backend, &Capacities::default(), &Config::DEFAULT).unwrap()
}

/// Runs the scenario once for each call that it makes to the driver, with that call failing.
///
/// The `faults` take turns, or with `KERNLET_EVERY_FAULT` set each call meets all of them. `open` is given an
/// empty folder for a cache. Returns the names of the calls.
pub(crate) fn sweep<B: Backend>(
    faults: &'static [Fault],
    open: impl Fn(&Path) -> Result<B> + Send + 'static,
) -> BTreeSet<&'static str> {
    let (progress, news) = channel();
    let ways = if std::env::var_os("KERNLET_EVERY_FAULT").is_some() { faults.len() } else { 1 };
    let worker = std::thread::spawn(move || {
        let calls = run(None, &open);
        assert_eq!(run(None, &open), calls, "the scenario does not repeat itself");
        for (index, call) in calls.iter().enumerate() {
            for &fault in faults.iter().cycle().skip(index).take(ways) {
                progress.send(format!("{fault:?} at call {index}, {call}")).unwrap();
                assert_eq!(run(Some((index, fault)), &open)[..=index], calls[..=index]);
            }
        }
        let names: BTreeSet<_> = calls.iter().copied().collect();
        println!("{} calls to {} functions, each with {ways} of {faults:?}", calls.len(), names.len());
        names
    });
    let mut case = "no fault".to_owned();
    loop {
        match news.recv_timeout(TIME_LIMIT) {
            Ok(next) => case = next,
            Err(RecvTimeoutError::Timeout) => panic!("it hangs with {case}"),
            Err(RecvTimeoutError::Disconnected) => {
                return worker.join().unwrap_or_else(|_| panic!("it fails with {case}"));
            }
        }
    }
}

/// One life of a device, and after a loss the next one's. Gives the calls that the first made.
fn run<B: Backend>(plan: Option<(usize, Fault)>, open: &impl Fn(&Path) -> Result<B>) -> Vec<&'static str> {
    let folder = tempfile::tempdir().unwrap();
    driver::start(plan);
    let usable = match open(folder.path()) {
        Ok(backend) => live(&device(backend)),
        Err(error) => {
            let named = matches!(error, Error::Driver { .. } | Error::DeviceLost | Error::Unavailable(_));
            assert!(named && driver::has_struck(), "{error}");
            false
        }
    };
    assert_eq!(driver::live(), [], "objects are leaked");
    let calls = driver::calls();
    if !usable {
        driver::start(None);
        assert_eq!(scenario::brief(&device(open(folder.path()).unwrap())), [], "a new device fails");
        assert_eq!(driver::live(), [], "a new device leaks");
    }
    calls
}

/// Runs the scenario, and says whether the device is still usable. It leaves work in flight for the drop.
fn live<B: Backend>(device: &Device<B>) -> bool {
    let opened = driver::live();
    let errors = scenario::whole(device);
    let named = |error: &Error| matches!(error, Error::Driver { .. } | Error::DeviceLost | Error::Poisoned);
    assert!(errors.iter().all(|error| named(error) && driver::has_struck()), "{errors:?}");
    if driver::is_lost() || errors.contains(&Error::DeviceLost) {
        assert_eq!(device.tensor::<u32>([1]).and_then(|x| device.to_vec(x)), Err(Error::DeviceLost));
        return false;
    }
    if driver::has_struck() {
        driver::heal();
        // A failure that no call has returned yet is owed to the next fence.
        _ = device.finish();
        assert_eq!(scenario::brief(device), [], "the device does not recover from {errors:?}");
    }
    assert_eq!((driver::live(), device.pool_stats().used), (opened, 0), "what was freed is still held");
    if device.tensor::<u32>([1]).is_ok() {
        device.submit();
    }
    !driver::is_lost()
}
