//! A V4L2 camera, whose buffers the device imports as dma-bufs.
#![allow(
    unsafe_code,
    reason = "makes the two requests that `linuxvideo` lacks, and lends buffers to the device"
)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use kernlet::graph::camera::{Frame, PixelFormat};
use kernlet::{DeviceError, Mapping};
use linuxvideo::format::{Format, PixFormat};
use linuxvideo::stream::ReadStream;
use linuxvideo::{BufType, CapabilityFlags};

use crate::frames::{Arrival, Connection, Source};

/// The formats that need no decoder, the smallest in colour first.
const FORMATS: [(&[u8; 4], PixelFormat); 9] = [
    (b"NV12", PixelFormat::Nv12),
    (b"NV21", PixelFormat::Nv21),
    (b"YU12", PixelFormat::I420),
    (b"YUYV", PixelFormat::Yuyv),
    (b"UYVY", PixelFormat::Uyvy),
    (b"RGB3", PixelFormat::Rgb),
    (b"BGR3", PixelFormat::Bgr),
    (b"XB24", PixelFormat::Rgba),
    (b"GREY", PixelFormat::Grey),
];
/// A camera that sends nothing for this many milliseconds is opened again.
const TIME_LIMIT: i32 = 5000;
const VIDEO_CAPTURE: u32 = 1;

pub(crate) struct Camera {
    pub path: PathBuf,
    /// What to ask for. The camera may choose the nearest that it has.
    pub size: Option<[usize; 2]>,
    pub pixels: Option<PixelFormat>,
    /// With the bytes of a frame, and the number of buffers.
    pub stream: Option<(ReadStream, usize, u32)>,
}

impl Camera {
    /// The inner error is of the kind that plugging the camera in again may cure.
    fn open(&self) -> Result<io::Result<(Frame, ReadStream)>> {
        let device = match linuxvideo::Device::open(&self.path) {
            Err(error) if error.raw_os_error() == Some(libc::ENOTTY) => {
                anyhow::bail!("it is not a V4L2 device")
            }
            Err(error) => return Ok(Err(error)),
            Ok(device) => device,
        };
        let facts = || {
            let formats = device.formats(BufType::VIDEO_CAPTURE).map(|format| Ok(format?.pixel_format()));
            io::Result::Ok((
                device.capabilities()?.device_capabilities(),
                formats.collect::<io::Result<Vec<_>>>()?,
            ))
        };
        let (abilities, offered) = match facts() {
            Ok(facts) => facts,
            Err(error) => return Ok(Err(error)),
        };
        ensure!(
            abilities.contains(CapabilityFlags::VIDEO_CAPTURE),
            "it does not capture video in a single plane"
        );
        let mut known = FORMATS
            .into_iter()
            .map(|(code, format)| (linuxvideo::format::PixelFormat::from_fourcc(*code), format));
        let (code, format) = known
            .find(|(code, format)| {
                offered.contains(code) && self.pixels.is_none_or(|wanted| wanted == *format)
            })
            .with_context(|| format!("none of its formats will do: {offered:?}"))?;
        let start = || {
            let Format::VideoCapture(now) = device.format(BufType::VIDEO_CAPTURE)? else {
                unreachable!("it was asked for")
            };
            let [width, height] =
                self.size.map_or([now.width(), now.height()], |size| size.map(|side| side as u32));
            let capture = device.video_capture(PixFormat::new(width, height, code))?;
            let given = capture.format();
            if given.pixel_format() != code {
                return Err(io::Error::other(format!(
                    "it gives {} in place of {code}",
                    given.pixel_format()
                )));
            }
            let mut frame = Frame::new(format, [given.width(), given.height()].map(|side| side as usize));
            frame.pitch = frame.pitch.max(given.bytes_per_line() as usize);
            Ok((frame, capture.into_stream()?))
        };
        Ok(start())
    }
}

impl Source for Camera {
    fn connect(&mut self) -> Result<Connection> {
        self.stream = None;
        let cannot_use = || format!("cannot use {}", self.path.display());
        let (frame, stream) = match self.open().with_context(cannot_use)? {
            Ok(opened) => opened,
            Err(error) => return Ok(Connection::Absent(error)),
        };
        let count = (0..).take_while(|&index| is_with_driver(&stream, index).is_ok()).count() as u32;
        let exported = match (0..count).map(|index| export(&stream, index)).collect::<io::Result<Vec<_>>>() {
            Ok(exported) => exported,
            Err(error) => {
                return Ok(Connection::Absent(io::Error::other(format!("it exports no dma-buf: {error}"))));
            }
        };
        // SAFETY: `next` lets the device read a buffer only while it is out of the driver's queue.
        let buffers = exported.iter().map(|buffer| unsafe { Mapping::of_file(buffer, frame.bytes()) });
        let buffers = buffers.collect::<Result<_, _>>().with_context(cannot_use)?;
        self.stream = Some((stream, frame.bytes(), count));
        Ok(Connection::Ready(frame, buffers))
    }

    fn next(&mut self, _: usize, look: &mut dyn FnMut(usize) -> Result<(), DeviceError>) -> Result<Arrival> {
        let (stream, bytes, count) = self.stream.as_mut().context("the camera is not connected")?;
        let descriptor = stream.as_raw_fd();
        // SAFETY: it is given one record.
        if unsafe {
            libc::poll(&mut libc::pollfd { fd: descriptor, events: libc::POLLIN, revents: 0 }, 1, TIME_LIMIT)
        } == 0
        {
            return Ok(Arrival::Lost(io::ErrorKind::TimedOut.into()));
        }
        let arrival = stream.dequeue(|buffer| {
            if buffer.is_error() || buffer.len() < *bytes {
                return Ok(Arrival::Short(buffer.len()));
            }
            let index =
                (0..*count).find(|&index| is_with_driver(&descriptor, index).is_ok_and(|has_it| !has_it));
            Ok(Arrival::Seen(look(index.ok_or(io::ErrorKind::NotConnected)? as usize)))
        });
        Ok(arrival.unwrap_or_else(Arrival::Lost))
    }
}

/// Makes the V4L2 request with this number, which reads and writes a `T`.
///
/// # Safety
///
/// `T` has the layout that the request takes.
unsafe fn request<T>(camera: &impl AsRawFd, number: u32, mut record: T) -> io::Result<T> {
    // SAFETY: the caller's promise.
    let status =
        unsafe { libc::ioctl(camera.as_raw_fd(), libc::_IOWR::<T>(b'V'.into(), number), &mut record) };
    if status == 0 { Ok(record) } else { Err(io::Error::last_os_error()) }
}

/// `VIDIOC_EXPBUF`, whose record is a type, an index, a plane, flags, the descriptor and 11 spare words.
fn export(camera: &impl AsRawFd, index: u32) -> io::Result<OwnedFd> {
    let mut record = [0u32; 16];
    record[..4].copy_from_slice(&[VIDEO_CAPTURE, index, 0, (libc::O_RDWR | libc::O_CLOEXEC) as u32]);
    // SAFETY: that is its record, and the descriptor that it gives is new.
    unsafe { request(camera, 16, record).map(|record| OwnedFd::from_raw_fd(record[4] as i32)) }
}

/// Whether a buffer is queued or filled, by `VIDIOC_QUERYBUF`.
fn is_with_driver(camera: &impl AsRawFd, index: u32) -> io::Result<bool> {
    /// The index, the type, the bytes used, the flags and the field. Nothing after those is read.
    #[repr(C)]
    struct Buffer([u32; 5], libc::timeval, [u32; 6], libc::c_ulong, [u32; 3]);
    const QUEUED_OR_DONE: u32 = 2 | 4;
    let record =
        Buffer([index, VIDEO_CAPTURE, 0, 0, 0], libc::timeval { tv_sec: 0, tv_usec: 0 }, [0; 6], 0, [0; 3]);
    // SAFETY: that is its record.
    unsafe { request(camera, 9, record) }.map(|record| record.0[3] & QUEUED_OR_DONE != 0)
}
