//! Small frames on Kernlet, the bare driver and wgpu. All three run one kernel, and wait in the same way.

use std::time::Duration;

use kernlet_bench::Result;
use kernlet_bench::frames::{self, Dispatches};
use kernlet_bench::peer::{Loops, Wgpu};
use kernlet_bench::report::{digits, header};
use kernlet_bench::timing::{Wait, race};
use kernlet_bench::workloads::INCREMENT;

use crate::bare::Bare;
use crate::open;

const FRAMES: [(&str, usize, Dispatches); 3] = [
    ("Round trip", 1, Dispatches::Queued),
    ("100 dispatches", 100, Dispatches::Queued),
    ("100 dispatches from a bundle", 100, Dispatches::Replayed),
];

pub fn compare(wgpu: &Wgpu) -> Result {
    let spinning =
        |spin| open(|options| (options.adapter, options.spin) = (Some(wgpu.name.clone()), Some(spin)));
    let waits = [
        ("polling", Wait::Polling, spinning(Duration::from_secs(1))?),
        ("blocking", Wait::Blocking, spinning(Duration::ZERO)?),
    ];
    let (bare, job) = (Bare::open(&wgpu.name)?, wgpu.job(INCREMENT, Loops::Bounded, &[], 1024, 1024));
    header(&[
        "Frame",
        "Waiting",
        "Kernlet",
        "Bare Vulkan",
        "wgpu",
        "Time against bare",
        "Speed against wgpu",
    ]);
    for (title, times, dispatches) in FRAMES {
        let commands = bare.record(times)?;
        for (waiting, wait, device) in &waits {
            let mut on_bare =
                frames::checked(times, |input, output| bare.run(commands, *wait, input, output));
            let mut on_wgpu = frames::checked(times, |input, output| {
                wgpu.write(&job, 0, input);
                wgpu.run(&job, times, [1, 1], *wait, output)
            });
            let mut on_kernlet = frames::on(device, times, dispatches)?;
            let runs = if times == 1 { 400 } else { 100 };
            let micros = race(5, runs, [&mut on_kernlet, &mut on_bare, &mut on_wgpu])?.map(|time| time * 1e6);
            let [time, speed] = [micros[0] / micros[1], micros[2] / micros[0]];
            let micros = micros.map(digits).join(" µs | ");
            println!("| {title} | {waiting} | {micros} µs | {time:.2}× | {speed:.2}× |");
        }
    }
    Ok(())
}
