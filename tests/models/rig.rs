//! Every way of running a model, and one inference on any of them.

use kernlet::ops::int8::{Network, Port};
use kernlet::soft::{Float, Software};
use kernlet::{Board, Device, Options};

use crate::common::Target;

/// Makes a module for each function, with a test for each way of running a model. A function takes a `&Device`.
macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {$(
        crate::rig::on_every_device!(@ $test: vulkan, vulkan_1_0, gles, soft, fixed, soft_interpreted);
    )*};
    (@ $test:ident: $($target:ident),*) => {
        mod $test {$(
            #[test]
            fn $target() {
                crate::common::Target::named(stringify!($target))
                    .check(|target| super::$test(&crate::rig::open(target)));
            }
        )*}
    };
}

pub(crate) use on_every_device;

/// `vulkan_1_0` is also held to the portable profile. `soft` and `fixed` run native code.
pub(crate) fn open(target: &Target) -> Device {
    if target.name == "soft_interpreted" {
        let mut options = kernlet::soft::Options::new();
        options.interpret = true;
        return Device::new(Software::new(Float, 16 << 20, options).unwrap(), &Options::default()).unwrap();
    }
    target.open_with(|options| options.board = (target.name == "vulkan_1_0").then_some(Board::PORTABLE))
}

pub(crate) fn byte_len(port: &Port) -> usize {
    port.elements() * port.element().size()
}

/// Runs it on the bytes of its inputs, one after another, and gives those of its outputs.
pub(crate) fn infer(device: &Device, network: &Network, mut bytes: &[u8]) -> Vec<u8> {
    let feed = || {
        network.model().inputs().iter().enumerate().try_for_each(|(n, port)| {
            device.write(network.input_bytes(n)?, bytes.split_off(..byte_len(port)).unwrap())
        })
    };
    network.feed_and_run(&device.encoder(), feed).unwrap();
    assert!(bytes.is_empty());
    let outputs = 0..network.model().outputs().len();
    outputs.flat_map(|n| device.to_vec(network.output_bytes(n).unwrap()).unwrap()).collect()
}
