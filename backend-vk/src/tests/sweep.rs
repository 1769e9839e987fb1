//! Each call to the driver, failed in turn.

use super::driver::{EVERY_FAULT, Fault};
use super::*;
#[test]
fn any_call_may_fail_with_transfers_in_place_and_a_cache() {
    need_driver!();
    let calls = harness::sweep(EVERY_FAULT, |folder| {
        let mut options = options();
        options.gpu.cache = Some(folder.into());
        open(Quirks { incoherent: true, ..Quirks::default() }, &options)
    });
    assert!(calls.is_superset(&["vkGetPipelineCacheData", "vkFlushMappedMemoryRanges"].into()), "{calls:?}");
    assert_eq!(validation_messages(), 0);
}

#[test]
fn any_call_may_fail_with_staged_transfers_and_no_cache() {
    need_driver!();
    let calls = harness::sweep(EVERY_FAULT, |_| {
        let mut options = options();
        options.gpu.force_staging = true;
        open(Quirks { incoherent: true, ..Quirks::default() }, &options)
    });
    assert!(
        calls.is_superset(&["vkInvalidateMappedMemoryRanges", "vkGetQueryPoolResults"].into()),
        "{calls:?}"
    );
    assert_eq!(validation_messages(), 0);
}

#[test]
fn any_call_may_fail_while_the_instance_is_made() {
    need_driver!();
    let options = options();
    for index in 0.. {
        driver::start(Some((index, Fault::OutOfMemory)));
        let outcome = kernlet_core::backend::with_lifecycle_lock(|| Instance::new(&options)).map(drop);
        if !driver::has_struck() {
            return assert_eq!((outcome, index > 2), (Ok(()), true));
        }
        assert!(matches!(outcome, Err(Error::Driver { call, .. }) if call == driver::calls()[index]));
        assert_eq!(driver::live(), []);
    }
}
