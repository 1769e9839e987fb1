//! What the verifier refuses by name. `tests/fuzz` forges packages at random.

use kernlet_core::package::{Form, PackageError, PackageWriter};
use kernlet_core::{Access, Error, Package};

use super::*;

const SOURCE: &str = "
    @group(0) @binding(0) var<storage> input: array<vec2u>;
    @group(0) @binding(1) var<storage, read_write> output: array<atomic<u32>>;
    var<workgroup> tile: array<u32, 20>;
    const PRIMES = array(2u, 3u, 5u, 7u, 11u, 13u);
    @compute @workgroup_size(20) fn main(@builtin(local_invocation_index) me: u32) {
        var own: array<u32, 4>;
        for (var i = 0u; i < 3; i++) {
            own[(me + i) % 4] = input[me + i].y + PRIMES[me % 6];
            if me % 2 == 0 { tile[me] += own[i]; }
            workgroupBarrier();
        }
        atomicCompareExchangeWeak(&output[me], 0, tile[19 - me] + u32(sin(f32(me)) + 2));
    }";

/// The same kernel with its form changed, and a checksum to match.
fn forge(kernel: &Compiled, output: Access, form: Form<'_>) -> Vec<u8> {
    let interface = kernel.package().interface();
    let mut bindings: Vec<_> = interface.declarations().collect();
    bindings[1].access = output;
    PackageWriter::new("main", interface.workgroup_size(), 80, &bindings).form(form).finish()
}

#[test]
fn a_write_to_a_binding_that_is_declared_read_only_is_refused() {
    let (kernel, device) = (compile(SOURCE), threaded(1, Options::new()));
    let forged = forge(&kernel, Access::READ, kernel.form(FormKind::Bytecode).unwrap());
    let error = device.load(&Package::parse(&forged).unwrap()).unwrap_err();
    assert!(matches!(error, Error::Package(PackageError::BadForm { offset: 1.., .. })), "{error}");
}

#[test]
fn an_understated_scratch_need_is_refused() {
    let (kernel, device) = (compile(SOURCE), threaded(1, Options::new()));
    let mut form = kernel.form(FormKind::Bytecode).unwrap();
    form.scratch -= 4;
    let error = device.load(&Package::parse(&forge(&kernel, Access::all(), form)).unwrap()).unwrap_err();
    assert!(matches!(error, Error::Package(PackageError::BadForm { offset: 0, .. })), "{error}");
}

#[test]
fn packages_run_in_place_at_every_alignment() {
    let (kernel, device) = (compile(SOURCE), borrowing(Float, 4096, Options::new()));
    let results = (0..8).map(|offset| {
        let bytes = &[&vec![0; offset], kernel.bytes()].concat().leak()[offset..];
        let (input, output) = (device.tensor_from(&[1u32; 50]).unwrap(), device.tensor::<u32>([20]).unwrap());
        let loaded = device.load(&Package::from_static(bytes).unwrap()).unwrap();
        device.run(loaded, (input, output), Grid::groups(1)).unwrap();
        device.to_vec(output).unwrap()[..4].to_vec()
    });
    // Invocations 18 and 16 read their own slot once and three times.
    assert_eq!(results.collect::<Vec<_>>(), vec![vec![2, 3 + 2, 2, 36 + 2]; 8]);
}
