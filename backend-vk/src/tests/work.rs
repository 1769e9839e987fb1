//! What the driver is asked to do for a piece of work.

use super::*;

#[test]
fn a_whole_inference_is_one_submit() {
    need_driver!();
    for force_staging in [false, true] {
        let mut options = options();
        (options.gpu.pool, options.gpu.staging, options.gpu.force_staging) =
            (1 << 20, 64 << 10, force_staging);
        let device = harness::device(open(Quirks::default(), &options).unwrap());
        harness::inference::calls_each_once(&device, &["vkQueueSubmit"]);
    }
    assert_eq!(validation_messages(), 0);
}
