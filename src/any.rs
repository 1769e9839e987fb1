//! A backend that is chosen at run time: any [`Backend`] behind one type.
#![allow(unsafe_code, reason = "forwards the backend contract unchanged")]

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use kernlet_core::backend::{
    Backend, Capabilities, Command, External, Fault, LoadedKernel, Route, Span, Step, Ticket, Walk,
};
use kernlet_core::package::{Form, Interface};
use kernlet_core::{Error, Package, Resource, Result};

type Object = Arc<dyn Any + Send + Sync>;

trait ErasedKernel: Any + Send + Sync {
    fn interface(&self) -> Interface<'_>;
}

impl<K: LoadedKernel> ErasedKernel for K {
    fn interface(&self) -> Interface<'_> {
        LoadedKernel::interface(self)
    }
}

/// A kernel of whichever backend.
#[derive(Clone)]
pub struct AnyKernel(Arc<dyn ErasedKernel>);

impl LoadedKernel for AnyKernel {
    fn interface(&self) -> Interface<'_> {
        self.0.interface()
    }
}

/// The backend of a [`Device`](crate::Device).
pub struct AnyBackend(Box<dyn Erased>);

impl AnyBackend {
    pub(crate) fn new(backend: impl Backend) -> Self {
        Self(Box::new(Concrete(backend)))
    }

    /// The backend itself, if it is a `B`.
    pub fn downcast<B: Backend>(&self) -> Option<&B> {
        (&*self.0 as &dyn Any).downcast_ref::<Concrete<B>>().map(|concrete| &concrete.0)
    }
}

struct Concrete<B>(B);

/// A device gives a backend only the objects that it made, so this cannot fail in a device.
fn own<T: Any>(object: &dyn Any, resource: Resource) -> Result<&T> {
    object.downcast_ref().ok_or(Error::ForeignHandle(resource))
}

fn concrete<'a, B: Backend>(command: &Command<'a, AnyBackend>) -> Result<Command<'a, B>> {
    Ok(match *command {
        Command::Copy { from, to } => Command::Copy { from, to },
        Command::Fill { to, word } => Command::Fill { to, word },
        Command::Dispatch { kernel, bindings, groups } => {
            Command::Dispatch { kernel: own(&*kernel.0, Resource::Kernel)?, bindings, groups }
        }
        Command::ResetQueries(set) => Command::ResetQueries(own(&**set, Resource::QuerySet)?),
        Command::Timestamp { set, index } => {
            Command::Timestamp { set: own(&**set, Resource::QuerySet)?, index }
        }
        Command::Replay(bundle) => Command::Replay(own(&**bundle, Resource::Bundle)?),
        _ => return Err(kernlet_core::backend::UNKNOWN_COMMAND),
    })
}

/// Declares `Erased`, which is `Backend` without its types, and forwards between the two. A method with no
/// body is the same on both sides; a body adapts it to the concrete backend, which is named `$inner`.
macro_rules! forward {
    ($inner:ident; $([$($mode:tt)*] $name:ident $(<$life:lifetime>)? ($($arg:ident: $type:ty),*) -> $result:ty $(=> $body:expr)?;)*) => {
        trait Erased: Any + Send + Sync {
            $($($mode)* fn $name $(<$life>)? (&self, $($arg: $type),*) -> $result;)*
            fn enter(&self, goal: Ticket, nanos: u64, work: &mut dyn FnMut()) -> Result<()>;
            fn shut_down(&mut self);
        }

        #[allow(unused_unsafe, reason = "only some of the methods are unsafe")]
        impl<B: Backend> Erased for Concrete<B> {
            $($($mode)* fn $name $(<$life>)? (&self, $($arg: $type),*) -> $result {
                let $inner = &self.0;
                // SAFETY: the caller's promises are passed on as they are.
                unsafe { forward!(@first $($body,)? $inner.$name($($arg),*)) }
            })*

            fn enter(&self, goal: Ticket, nanos: u64, work: &mut dyn FnMut()) -> Result<()> {
                self.0.enter(goal, nanos, work)
            }

            fn shut_down(&mut self) {
                self.0.shut_down();
            }
        }

        #[allow(unused_unsafe, reason = "only some of the methods are unsafe")]
        // SAFETY: the backend inside makes the promises.
        unsafe impl Backend for AnyBackend {
            type Kernel = AnyKernel;
            type Bundle = Object;
            type QuerySet = Object;

            $($($mode)* fn $name $(<$life>)? (&self, $($arg: $type),*) -> $result {
                // SAFETY: the caller's promises are passed on as they are.
                unsafe { self.0.$name($($arg),*) }
            })*

            fn enter<R>(&self, goal: Ticket, nanos: u64, work: impl FnOnce() -> R) -> Result<R> {
                let (mut work, mut result) = (Some(work), None);
                self.0.enter(goal, nanos, &mut || result = work.take().map(|work| work()))?;
                result.ok_or(Error::WouldBlock)
            }

            fn shut_down(&mut self) {
                self.0.shut_down();
            }
        }
    };
    (@first $first:expr $(, $rest:expr)?) => { $first };
}

forward! {
    inner;
    [] name() -> &str;
    [] capabilities() -> Capabilities;
    [] form<'a>(package: &Package<'a>) -> Result<Form<'a>>;
    [] kernel_home(package: &Package<'_>) -> usize;
    [unsafe] load(package: &Package<'_>, home: Span) -> Result<AnyKernel>
        => inner.load(package, home).map(|kernel| AnyKernel(Arc::new(kernel)));
    [] query_set_home(count: u32) -> usize;
    [unsafe] query_set(count: u32, home: Span) -> Result<Object> => Ok(Arc::new(inner.query_set(count, home)?));
    [unsafe] timestamps(set: &Object, first: u32, nanos: &mut [u64]) -> Result<()>
        => inner.timestamps(own(&**set, Resource::QuerySet)?, first, nanos);
    [unsafe] record(commands: Walk<'_, AnyBackend>) -> Result<Option<Object>> => {
        let recorded = inner.record(&|take| commands(&mut |command| take(&concrete(command)?)))?;
        Ok(recorded.map(|bundle| Arc::new(bundle) as Object))
    };
    [unsafe] write(to: Span, bytes: &[u8]) -> Result<()>;
    [unsafe] read(from: Span, bytes: &mut [u8]) -> Result<()>;
    [unsafe] lease(span: Span) -> Result<NonNull<u8>>;
    [unsafe] end_lease(span: Span) -> Result<()>;
    [unsafe] import(memory: &Arc<dyn External>) -> Route;
    [unsafe] forget(memory: &Arc<dyn External>) -> ();
    [unsafe] execute(command: &Command<'_, AnyBackend>, ticket: Ticket) -> Result<Step, Fault>
        => inner.execute(&concrete(command).map_err(|error| Fault { from: ticket, error })?, ticket);
    [] abandon() -> ();
    [] flush(through: Ticket) -> Result<(), Fault>;
    [] poll() -> Result<Ticket, Fault>;
    [unsafe] take_fault() -> Option<Fault>;
    [] wait(goal: Ticket, nanos: u64) -> ();
    [] now() -> Option<u64>;
}
