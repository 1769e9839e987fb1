//! Memory from outside. Dma-bufs come from `udmabuf` and `vgem`, which `boards/linux` has.
#![allow(unsafe_code, reason = "makes the memory that is imported")]

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::NonNull;

use kernlet::{Device, DeviceError, Grid, Mapping, Route};
use memmap2::MmapMut;

use crate::common::{Target, on_every_target, skip};

on_every_target!(
    shared_memory_is_read,
    mapped_memory_is_read,
    dma_bufs_are_read,
    it_is_read_only_while_acquired
);

const PAGES: usize = 3 * 4096;
/// It ends inside a word.
const LEN: usize = 9001;
const COUNT: &str = "
    @group(0) @binding(0) var<storage> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&y) { y[id.x] = x[id.x] + arrayLength(&x); }
    }";

fn memfd() -> File {
    // SAFETY: the name is a C string, and the descriptor is new.
    let file = unsafe { File::from_raw_fd(libc::memfd_create(c"frame".as_ptr(), libc::MFD_ALLOW_SEALING)) };
    file.set_len(PAGES as u64).map(|()| file).unwrap()
}

fn pages(file: &File) -> MmapMut {
    // SAFETY: the tests write it only while it is released.
    unsafe { memmap2::MmapOptions::new().len(PAGES).map_mut(file) }.unwrap()
}

fn mapping(file: &File, len: usize) -> Result<Mapping, DeviceError> {
    // SAFETY: as in `pages`.
    unsafe { Mapping::of_file(file, len) }
}

fn udmabuf() -> Option<File> {
    let (maker, memory) = (File::open("/dev/udmabuf").ok()?, memfd());
    // SAFETY: the record of `UDMABUF_CREATE` is a memfd and flags, an offset and a size. It gives a new descriptor.
    unsafe {
        libc::fcntl(memory.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK);
        let record = [memory.as_raw_fd() as u64, 0, PAGES as u64];
        let made = libc::ioctl(maker.as_raw_fd(), libc::_IOW::<[u64; 3]>(b'u'.into(), 0x42), &record);
        (made >= 0).then(|| File::from_raw_fd(made))
    }
}

fn vgem() -> Option<File> {
    let nodes =
        std::fs::read_dir("/sys/devices/platform/vgem/drm").ok()?.flatten().map(|node| node.file_name());
    let name = { nodes }.find(|name| name.as_encoded_bytes().starts_with(b"card"))?;
    let card =
        File::options().read(true).write(true).open(std::path::Path::new("/dev/dri").join(name)).ok()?;
    // SAFETY: `DRM_IOCTL_MODE_CREATE_DUMB` takes a height, a width and the bits of a pixel, and gives a handle.
    // `DRM_IOCTL_PRIME_HANDLE_TO_FD` takes that and flags, and gives a new descriptor.
    unsafe {
        let mut dumb = [3u32, 1024, 32, 0, 0, 0, 0, 0];
        libc::ioctl(card.as_raw_fd(), libc::_IOWR::<[u32; 8]>(b'd'.into(), 0xb2), &mut dumb);
        let mut prime = [dumb[4], libc::O_RDWR as u32, 0];
        let status = libc::ioctl(card.as_raw_fd(), libc::_IOWR::<[u32; 3]>(b'd'.into(), 0x2d), &mut prime);
        (status == 0).then(|| File::from_raw_fd(prime[2] as i32))
    }
}

/// Three frames go through a bundle, a copy and a read. Nothing is left of the import afterwards.
fn stream(target: &Target, what: &str, memory: Mapping, bytes: &mut [u8]) -> Route {
    let device = target.open();
    let (y, copy) = (device.tensor::<u32>([LEN / 4]).unwrap(), device.tensor::<u8>([999]).unwrap());
    let (count, before) =
        (device.compile(COUNT).unwrap(), (device.pool_stats().used, device.live_tensors().count()));
    let mut imported = device.import(memory).unwrap();
    let (x, route) = (imported.tensor(), imported.route());
    println!("{what} on {}: {route}", target.name);
    assert_eq!(device.pool_stats().used == before.0, route == Route::InPlace);
    assert!(route == Route::InPlace || target.is_gpu());
    let bundle = device.record(|encoder| {
        encoder.run(count, (x, y), Grid::cover(y.len()))?;
        encoder.copy(x.slice(7..1006)?, copy)
    });
    for frame in 1..4 {
        bytes.iter_mut().enumerate().for_each(|(n, byte)| *byte = (n * frame + n / 256) as u8);
        let wanted = bytes.to_vec();
        imported.acquire().unwrap();
        assert_eq!(device.to_vec(x.slice(5000..5003).unwrap()).unwrap(), wanted[5000..5003]);
        device.replay(bundle.unwrap()).unwrap();
        if frame == 1 {
            device.submit().wait().and_then(|()| imported.try_release()).unwrap();
        }
        imported.release().unwrap();
        bytes.fill(0xee);
        let words = wanted
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word).wrapping_add(x.len().div_ceil(4) as u32));
        assert_eq!(device.to_vec(y).unwrap(), Vec::from_iter(words.take(y.len())), "{what}, frame {frame}");
        assert_eq!(device.to_vec(copy).unwrap(), wanted[7..1006]);
    }
    drop(imported);
    assert_eq!((device.pool_stats().used, device.live_tensors().count()), before);
    assert!(matches!(device.replay(bundle.unwrap()), Err(DeviceError::StaleHandle(_))));
    route
}

fn shared_memory_is_read(target: &Target) {
    let file = memfd();
    stream(target, "memfd", mapping(&file, LEN).unwrap(), &mut pages(&file));
}

fn mapped_memory_is_read(target: &Target) {
    for skipped in [0, 4] {
        let mut pages = MmapMut::map_anon(PAGES).unwrap();
        let bytes = &mut pages[skipped..];
        // SAFETY: the pages outlive the device, and are written only while they are released.
        let memory = unsafe { Mapping::of_memory(NonNull::from_mut(bytemuck::cast_slice_mut(bytes))) };
        let route = stream(target, ["pages", "words"][skipped / 4], memory, bytes);
        assert!(skipped == 0 || !target.is_gpu() || matches!(route, Route::HostCopy(_)));
    }
}

fn dma_bufs_are_read(target: &Target) {
    for (what, file) in [("udmabuf", udmabuf()), ("vgem", vgem())] {
        match file {
            Some(file) => {
                assert_eq!(
                    mapping(&file, PAGES + 1).unwrap_err(),
                    DeviceError::BufferTooShort { size: PAGES, needed: PAGES + 1 }
                );
                stream(target, what, mapping(&file, LEN).unwrap(), &mut pages(&file));
            }
            None => skip(what, "the kernel has no such device"),
        }
    }
}

fn it_is_read_only_while_acquired(target: &Target) {
    let (device, file): (Device, _) = (target.open(), memfd());
    let (count, y) = (device.compile(COUNT).unwrap(), device.tensor::<u32>([4]).unwrap());
    let mut imported = device.import(mapping(&file, PAGES).unwrap()).unwrap();
    let x = imported.tensor();
    assert_eq!(device.run(count, (x, y), Grid::groups(1)), Err(DeviceError::Leased));
    imported.acquire().unwrap();
    assert!(imported.acquire().unwrap_err().to_string().contains("acquired already"));
    assert!(device.run(count, (y, x), Grid::groups(1)).unwrap_err().to_string().contains("STORAGE_WRITE"));
    assert!(matches!(device.fill(x, 0), Err(DeviceError::MissingUsage(_))));
    assert_eq!(device.free(x), Err(DeviceError::NotOwner));
    if device.limits().storage_alignment > 4 {
        let refusal = device.run(count, (x.slice(4..).unwrap(), y), Grid::groups(1)).unwrap_err();
        assert!(refusal.to_string().contains("at offset 4,"), "{refusal}");
    }
    // The drop waits for this work.
    device.run(count, (x, y), Grid::groups(1)).unwrap();
    drop((imported, file));
    assert_eq!(device.to_vec(y).unwrap(), [PAGES as u32 / 4; 4]);
}

#[test]
fn what_cannot_be_imported_is_refused_by_name() {
    let (reader, _writer) = std::io::pipe().unwrap();
    let (folder, pipe) = (tempfile::tempdir().unwrap(), File::from(std::os::fd::OwnedFd::from(reader)));
    let unreadable = File::create(folder.path().join("frame")).unwrap();
    unreadable.set_len(8).unwrap();
    for (file, len, words) in [
        (memfd(), PAGES + 1, "the buffer has 12288 bytes, but 12289 are needed"),
        (pipe, 4, "the descriptor is not a dma-buf, a memfd or a file"),
        (File::open(folder.path()).unwrap(), 4, "the descriptor is not a dma-buf, a memfd or a file"),
        (unreadable, 4, "the descriptor cannot be mapped for reading"),
    ] {
        assert_eq!(mapping(&file, len).unwrap_err().to_string(), words);
    }
    let device = Target::named("soft").open();
    assert!(
        device.import(mapping(&memfd(), 0).unwrap()).unwrap_err().to_string().contains("at least one byte")
    );
}
