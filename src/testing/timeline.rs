//! Times named spans of a device's work with timestamps, and writes them for Perfetto.

use std::cell::RefCell;
use std::time::Duration;

use crate::backend::Backend;
use crate::{AnyBackend, DeviceError, QuerySet};

/// A stretch of a device's work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// What it was called.
    pub name: String,
    /// When it started, since the first span did.
    pub start: Duration,
    /// How long the device took over it.
    pub duration: Duration,
}

/// Spans of the work in a device's queue. They may nest.
///
/// ```
/// use kernlet::testing::Timeline;
///
/// let device = kernlet::open()?;
/// let x = device.tensor::<f32>([1024])?;
/// let timeline = Timeline::new(&device, 16)?;
/// timeline.span("frame", || timeline.span("clear", || device.fill(x, 1.0)))?;
/// assert!(timeline.to_perfetto()?.contains(r#""name":"clear""#));
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Debug)]
pub struct Timeline<'a, B: Backend = AnyBackend> {
    device: &'a kernlet_core::Device<B>,
    set: QuerySet,
    /// Span `n` has the timestamps `2n` and `2n + 1`.
    names: RefCell<Vec<String>>,
}

impl<'a, B: Backend> Timeline<'a, B> {
    /// One with room for from 1 to 2,048 spans. The device needs [`Features::TIMESTAMPS`](crate::Features).
    pub fn new(device: &'a kernlet_core::Device<B>, spans: usize) -> Result<Self, DeviceError> {
        Ok(Self { device, set: device.query_set(spans.saturating_mul(2))?, names: RefCell::default() })
    }

    /// Times the commands that `work` queues.
    pub fn span<R, E: From<DeviceError>>(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<R, E>,
    ) -> Result<R, E> {
        let first = 2 * self.names.borrow().len();
        self.device.timestamp(self.set, first)?;
        self.names.borrow_mut().push(name.into());
        let result = work();
        let ended = self.device.timestamp(self.set, first + 1);
        result.and_then(|result| Ok(ended.map(|()| result)?))
    }

    /// Waits for the work, and gives the spans in the order that they started.
    pub fn spans(&self) -> Result<Vec<Span>, DeviceError> {
        let names = self.names.borrow();
        let mut nanos = vec![[0; 2]; names.len()];
        self.device.read_timestamps(self.set, 0, nanos.as_flattened_mut())?;
        let span = |(name, [start, end]): (&String, [u64; 2])| Span {
            name: name.clone(),
            start: Duration::from_nanos(start),
            duration: Duration::from_nanos(end.saturating_sub(start)),
        };
        Ok(names.iter().zip(nanos).map(span).collect())
    }

    /// The spans in the Trace Event JSON format, which `ui.perfetto.dev` and `chrome://tracing` open.
    pub fn to_perfetto(&self) -> Result<String, DeviceError> {
        let micros = |time: Duration| format!("{}.{:03}", time.as_micros(), time.as_nanos() % 1000);
        let track = quoted(self.device.name());
        let mut json = format!(
            r#"{{"traceEvents":[{{"ph":"M","pid":1,"tid":1,"name":"thread_name","args":{{"name":{track}}}}}"#
        );
        for Span { name, start, duration } in self.spans()? {
            let (name, start, duration) = (quoted(&name), micros(start), micros(duration));
            json += &format!(
                ",\n{{\"ph\":\"X\",\"pid\":1,\"tid\":1,\"name\":{name},\"ts\":{start},\"dur\":{duration}}}"
            );
        }
        Ok(json + "]}\n")
    }
}

impl<B: Backend> Drop for Timeline<'_, B> {
    fn drop(&mut self) {
        // It fails only on a lost device, which has nothing left to free.
        _ = self.device.free(self.set);
    }
}

fn quoted(text: &str) -> String {
    let escape =
        |c: char| if c < ' ' || c == '"' || c == '\\' { format!("\\u{:04x}", c as u32) } else { c.into() };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
