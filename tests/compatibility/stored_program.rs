//! A stored program of format 1 opens whole, and runs on every backend.
//!
//! `format-1/balance.knp` is never made again. `Graph::compile` made it for the portable board, from this graph:
//!
//! ```text
//! input  counts:  i8 [2, 3], with a scale of 0.5 and a zero point of -1
//! state  kept:    i32 [2], which starts as [100, -100]
//! output balance: i32 [2] = kept[row] + sum of counts[row, column] * [1, 10, 100][column], and the next `kept`
//! output sign:    bool [2] = balance < 0
//! ```
#![allow(unsafe_code, reason = "vouches for a program that our compiler made")]

use kernlet::ops::program::{Program, Session};
use kernlet::testing::Backends;
use kernlet::{Device, ElementType, Result};

const BALANCE: &[u8] = include_bytes!("format-1/balance.knp");

#[test]
fn its_ports_steps_and_notes_are_read() {
    let program = Program::parse(BALANCE).unwrap();
    let ports = program.inputs().chain(program.outputs());
    let ports: Vec<_> = ports.map(|port| (port.name(), port.element(), port.shape().to_vec())).collect();
    assert_eq!(
        ports,
        [
            ("counts", ElementType::I8, vec![2, 3]),
            ("balance", ElementType::I32, vec![2]),
            ("sign", ElementType::U8, vec![2]),
        ]
    );
    let quantisation = program.inputs().next().unwrap().quantisation();
    assert_eq!((quantisation.scale, quantisation.zero_point), (0.5, -1));
    assert_eq!(
        program.steps().map(|step| step.name()).collect::<Vec<_>>(),
        ["balance", "sign", "update of a state"]
    );
    assert_eq!(program.notes(), r#"{"labels":[[],["left","right"]]}"#);
}

fn balance(device: &Device) -> Result<()> {
    // SAFETY: our compiler made it, from WGSL.
    let session = Session::load(device, &unsafe { Program::parse(BALANCE).unwrap().assume_trusted() })?;
    for _ in 0..2 {
        for (balance, sign) in [([21, -34], [0, 1]), ([-58, 32], [1, 0])] {
            device.write(session.input::<i8>(0)?, &[1, 2, -1, -4, -3, 1])?;
            session.run(&device.encoder())?;
            assert_eq!(device.to_vec(session.output::<i32>(0)?)?, balance);
            assert_eq!(device.to_vec(session.output::<u8>(1)?)?, sign);
        }
        session.reset(&device.encoder())?;
    }
    Ok(session.free(device)?)
}

#[test]
fn it_computes_what_its_graph_says() {
    Backends::all().run(balance);
}
