//! A backend that only fills, and finishes work only when its remote allows.
#![allow(unsafe_code, reason = "implements the backend contract, in safe code")]

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;
use std::vec::Vec;

use kernlet_core::backend::{Backend, Capabilities, Command, Fault, LoadedKernel, Span, Step, Ticket};
use kernlet_core::package::{Form, FormKind, Interface, PackageError};
use kernlet_core::{Capacities, Config, Device, Error, Features, Limits, Package, Result};

type Fill = (Span, u32);

#[derive(Default)]
pub(crate) struct Model {
    /// Work stays in flight.
    pub(crate) stalled: bool,
    /// The next flush of any work fails with this.
    pub(crate) flush_error: Option<Error>,
    /// The next poll of any work fails with this.
    pub(crate) poll_error: Option<Error>,
    pub(crate) submissions: usize,
    pub(crate) shut_down: bool,
    memory: Vec<u8>,
    open: Vec<(Ticket, Fill)>,
    in_flight: VecDeque<(Ticket, Vec<(Ticket, Fill)>)>,
    completed: Ticket,
}

#[derive(Clone, Default)]
pub(crate) struct Gpu(Arc<(Mutex<Model>, Condvar)>);

impl Gpu {
    pub(crate) fn model(&self) -> MutexGuard<'_, Model> {
        self.0.0.lock().unwrap()
    }

    pub(crate) fn resume(&self) {
        self.model().stalled = false;
        self.0.1.notify_all();
    }

    /// A device on a new GPU, and the remote for that GPU.
    pub(crate) fn open(change: impl FnOnce(&mut Capacities, &mut Config<'_>)) -> (Device<Self>, Self) {
        let (gpu, mut capacities, mut config) = (Self::default(), Capacities::default(), Config::default());
        change(&mut capacities, &mut config);
        (Device::with_capacities(gpu.clone(), &capacities, &config).unwrap(), gpu)
    }
}

#[derive(Clone)]
pub(crate) enum NoKernel {}

impl LoadedKernel for NoKernel {
    fn interface(&self) -> Interface<'_> {
        match *self {}
    }
}

// SAFETY: it lends no memory, and applies each fill before it reports it.
unsafe impl Backend for Gpu {
    type Kernel = NoKernel;
    type Bundle = ();
    type QuerySet = ();

    fn name(&self) -> &str {
        "scripted"
    }

    fn capabilities(&self) -> Capabilities {
        self.model().memory.resize(4096, 0xaa);
        Capabilities::new(Limits::PORTABLE, Features::empty(), 4096)
    }

    fn form<'a>(&self, _: &Package<'a>) -> Result<Form<'a>> {
        Err(PackageError::MissingForm(FormKind::Spirv).into())
    }

    unsafe fn load(&self, _: &Package<'_>, _: Span) -> Result<NoKernel> {
        unreachable!("no package has its form")
    }

    unsafe fn query_set(&self, _: u32, _: Span) -> Result<()> {
        unreachable!("it offers no timestamps")
    }

    unsafe fn timestamps(&self, (): &(), _: u32, _: &mut [u64]) -> Result<()> {
        unreachable!("it offers no timestamps")
    }

    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()> {
        self.model().memory[to.offset..to.end()].copy_from_slice(bytes);
        Ok(())
    }

    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self.model().memory[from.offset..from.end()]);
        Ok(())
    }

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        let &Command::Fill { to, word } = command else { unreachable!("the tests only fill") };
        let mut model = self.model();
        if model.in_flight.len() == 2 {
            return Ok(Step::Again);
        }
        model.open.push((ticket, (to, word)));
        Ok(Step::Done)
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        let model = &mut *self.model();
        let (work, mut result) = (std::mem::take(&mut model.open), Ok(()));
        if let Some(&(from, _)) = work.first() {
            result = model.flush_error.take().map_or(Ok(()), |error| Err(Fault { from, error }));
            if result.is_ok() {
                model.submissions += 1;
                model.in_flight.push_back((through, work));
            }
        }
        *model.in_flight.back_mut().map_or(&mut model.completed, |(newest, _)| newest) = through;
        result
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        let model = &mut *self.model();
        while let Some((through, work)) = model.in_flight.pop_front_if(|_| !model.stalled) {
            if let Some(error) = model.poll_error.take() {
                let from = work[0].0;
                model.in_flight.push_front((through, work));
                return Err(Fault { from, error });
            }
            for (_, (to, word)) in work {
                model.memory[to.offset..to.end()].as_chunks_mut().0.fill(word.to_ne_bytes());
            }
            model.completed = through;
        }
        Ok(model.completed)
    }

    fn wait(&self, _: Ticket, nanos: u64) {
        _ = self
            .0
            .1
            .wait_timeout_while(self.model(), Duration::from_nanos(nanos), |model| model.stalled)
            .unwrap();
    }

    fn shut_down(&mut self) {
        self.model().shut_down = true;
    }
}
