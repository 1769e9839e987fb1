//! Small frames on Kernlet and on the bare driver.
//!
//! Both run two ways: with the context kept current, and switching to it and back in every frame.

use kernlet::Device;
use kernlet::gles::{Extensions, Gles, Options};
use kernlet_bench::Result;
use kernlet_bench::frames::{self, Dispatches};
use kernlet_bench::report::{digits, header};
use kernlet_bench::timing::{median, race};

use crate::bare::Bare;

const ROUNDS: usize = 7;
const MODES: [&str; 4] = [
    "Kernlet, guard held",
    "Kernlet, no guard",
    "Kernlet, no guard, `ROBUSTNESS` off",
    "Bare GLES, switching",
];

fn open(extensions: Extensions) -> Result<Device> {
    let mut options = Options::default();
    options.extensions = extensions;
    Ok(Device::new(Gles::open(&options)?, &kernlet::Options::default())?)
}

pub fn compare() -> Result {
    let (device, unwatched) = (open(Extensions::all())?, open(!Extensions::ROBUSTNESS)?);
    let (context, bare) = (device.gles_context().ok_or("not on GLES")?, Bare::open(device.name())?);
    println!("GLES on {}", device.name());
    header(&["Frame", "Contender", "Time", "Bare GLES", "Time against bare"]);
    for (title, times, dispatches, runs) in [
        ("Round trip", 1, Dispatches::Queued, 300),
        ("100 dispatches from a bundle", 100, Dispatches::Replayed, 100),
    ] {
        let (mut ours, mut ours_unwatched) =
            (frames::on(&device, times, dispatches)?, frames::on(&unwatched, times, dispatches)?);
        let micros =
            |frame: &mut dyn FnMut() -> Result| race(1, runs, [frame]).map(|[seconds]| seconds * 1e6);
        let mut turns = [const { Vec::new() }; 5];
        for _ in 0..ROUNDS {
            turns[0].push(bare.hold(|run| {
                micros(&mut frames::checked(times, |input, output| run(times, input, output)))
            })??);
            let guard = context.lock()?;
            turns[1].push(micros(&mut ours)?);
            drop(guard);
            turns[2].push(micros(&mut ours)?);
            turns[3].push(micros(&mut ours_unwatched)?);
            let switching = |input: &_, output: &mut _| bare.hold(|run| run(times, input, output))?;
            turns[4].push(micros(&mut frames::checked(times, switching))?);
        }
        let [bare, ours @ ..] = turns.map(median);
        for (mode, ours) in MODES.into_iter().zip(ours) {
            println!(
                "| {title} | {mode} | {} µs | {} µs | {:.2}× |",
                digits(ours),
                digits(bare),
                ours / bare
            );
        }
    }
    Ok(())
}
