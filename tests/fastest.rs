//! Choosing the fastest device, and remembering it. The times are made up, or else no result depends on them.

use std::path::Path;
use std::time::Duration;

use kernlet::fastest::{Candidate, GraphTrial, Trial, candidates, choose};
use kernlet::graph::{Compiled, Element, Graph, Target};
use kernlet::ops::program::Session;
use kernlet::{BackendKind, Device, Options};

/// Devices whose names are their numbers. One with no time fails its trial.
#[derive(Default)]
struct Script {
    millis: Vec<Option<u64>>,
    program: u64,
    driver: &'static str,
    /// The device that does not open for use.
    broken: Option<usize>,
    measured: usize,
}

fn number(on: &Options) -> usize {
    on.adapter.as_ref().unwrap().parse().unwrap()
}

impl Trial for Script {
    type Ready = usize;
    type Error = String;

    fn identity(&mut self, _: &Options) -> Result<u64, String> {
        Ok(self.program)
    }

    fn measure(&mut self, on: &Options) -> Result<Duration, String> {
        self.measured += 1;
        self.millis[number(on)].map(Duration::from_millis).ok_or(format!("{} fails", number(on)))
    }

    fn take(&mut self, on: &Options) -> Result<usize, String> {
        Some(number(on)).filter(|&n| Some(n) != self.broken).ok_or("it does not open".into())
    }
}

impl Script {
    fn of(millis: &[u64]) -> Self {
        Self { millis: millis.iter().copied().map(Some).collect(), ..Self::default() }
    }

    /// The device that is chosen, and how many were timed.
    fn choose(mut self, options: &Options) -> Result<(usize, usize), String> {
        let candidate = |n: usize| Candidate {
            backend: BackendKind::Vulkan,
            name: n.to_string(),
            driver: self.driver.into(),
        };
        let candidates: Vec<_> = (0..self.millis.len()).map(candidate).collect();
        choose(options, &candidates, &mut self).map(|chosen| (chosen, self.measured))
    }
}

fn cached(folder: &Path) -> Options {
    let mut options = Options::default();
    options.cache = Some(folder.into());
    options
}

#[test]
fn the_fastest_is_taken_and_a_tie_goes_to_the_first() {
    let options = Options::default();
    assert_eq!(Script::of(&[5, 2, 3]).choose(&options), Ok((1, 3)));
    assert_eq!(Script::of(&[5, 2, 2]).choose(&options), Ok((1, 3)));
    assert_eq!(Script::of(&[5]).choose(&options), Ok((0, 0)));
}

#[test]
fn a_device_that_fails_is_passed_over_and_if_all_do_the_last_says_why() {
    let (options, script) = (Options::default(), |millis| Script { millis, ..Script::default() });
    assert_eq!(script(vec![None, Some(9), None]).choose(&options), Ok((1, 3)));
    assert_eq!(Script { broken: Some(1), ..Script::of(&[5, 2, 3]) }.choose(&options), Ok((2, 3)));
    assert_eq!(script(vec![None, None]).choose(&options), Err("1 fails".into()));
}

#[test]
fn the_choice_is_remembered_until_the_program_the_devices_or_the_options_change() {
    let folder = tempfile::tempdir().unwrap();
    let (options, later) = (cached(folder.path()), || Script::of(&[1, 2]));
    assert_eq!(Script::of(&[5, 2]).choose(&options), Ok((1, 2)));
    assert_eq!(later().choose(&options), Ok((1, 0)));

    assert_eq!(Script { program: 7, ..later() }.choose(&options), Ok((0, 2)));
    assert_eq!(Script { driver: "newer", ..later() }.choose(&options), Ok((0, 2)));
    assert_eq!(Script::of(&[1, 2, 3]).choose(&options), Ok((0, 3)));
    let mut fewer = options.clone();
    fewer.threads = Some(1);
    assert_eq!(later().choose(&fewer), Ok((0, 2)));
    assert_eq!(later().choose(&options), Ok((1, 0)));
}

#[test]
fn a_remembered_device_that_no_longer_opens_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let options = cached(folder.path());
    assert_eq!(Script::of(&[5, 2]).choose(&options), Ok((1, 2)));
    assert_eq!(Script { broken: Some(1), ..Script::of(&[5, 2]) }.choose(&options), Ok((0, 2)));
    assert_eq!(Script::of(&[5, 2]).choose(&options), Ok((0, 0)));
}

#[test]
fn a_damaged_or_unwritable_cache_only_costs_a_trial() {
    let folder = tempfile::tempdir().unwrap();
    let options = cached(folder.path());
    assert_eq!(Script::of(&[5, 2]).choose(&options), Ok((1, 2)));
    let file = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(&file).unwrap();
    // It now names the other device.
    *bytes.iter_mut().rfind(|byte| **byte == 1).unwrap() = 0;
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(Script::of(&[5, 2]).choose(&options), Ok((1, 2)));
    assert_eq!(Script::of(&[5, 2]).choose(&options), Ok((1, 0)));

    for _ in 0..2 {
        assert_eq!(Script::of(&[5, 2]).choose(&cached(&file.join("under a file"))), Ok((1, 2)));
    }
}

fn doubling() -> Graph {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[3]).unwrap();
    let y = graph.map(Element::F32, &[3], |at| x.at(at) * 2.0).unwrap();
    graph.output("y", y).unwrap();
    graph
}

fn assert_doubles(device: &Device, compiled: &Compiled) {
    let session = Session::load(device, &compiled.program()).unwrap();
    device.write(session.input::<f32>(0).unwrap(), &[1.0, -2.0, 0.25]).unwrap();
    session.run(&device.encoder()).unwrap();
    assert_eq!(device.to_vec(session.output::<f32>(0).unwrap()).unwrap(), [2.0, -4.0, 0.5]);
}

fn small(backend: BackendKind) -> Options {
    let mut options = Options::default();
    (options.backend, options.pool) = (Some(backend), 1 << 20);
    options
}

#[test]
fn real_trials_give_a_device_that_runs_the_work() {
    let missing = Candidate { backend: BackendKind::Gles, name: "no such GPU".into(), driver: String::new() };
    let real = [BackendKind::Vulkan, BackendKind::Soft].map(|backend| candidates(&small(backend)).unwrap());
    let all = [vec![missing], real.concat()].concat();
    let (folder, mut options, graph) = (tempfile::tempdir().unwrap(), small(BackendKind::Auto), doubling());
    options.cache = Some(folder.path().into());
    let (device, compiled) = choose(&options, &all, &mut GraphTrial::new(&graph)).unwrap();
    assert_doubles(&device, &compiled);
    let (again, _) = choose(&options, &all, &mut GraphTrial::new(&graph)).unwrap();
    assert_eq!(again.name(), device.name());

    // No GPU can load a program that has only the form for software.
    let (_, for_software) = kernlet::compile_for_fastest(&graph, &small(BackendKind::Soft)).unwrap();
    let device = choose(&options, &all, &mut for_software.program()).unwrap();
    assert_eq!(device.kind(), BackendKind::Soft);
    assert_doubles(&device, &for_software);
}

#[test]
fn a_stored_program_opens_a_device_whatever_the_machine_has() {
    let compiled = doubling().compile(&Target::board(kernlet::Board::PORTABLE)).unwrap();
    let options = small(BackendKind::Auto);
    assert_eq!(candidates(&options).unwrap().last().unwrap().backend, BackendKind::Soft);
    assert_doubles(&kernlet::open_fastest(&compiled.program(), &options).unwrap(), &compiled);
}
