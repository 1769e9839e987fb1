//! A folder to run the binary in, and `.npy` files written and read without the product's code.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use bytemuck::Pod;

/// Adds 1 to each `T` of `data`.
pub(crate) const INCREMENT: &str = "alias T = f32;
@group(0) @binding(0) var<storage, read_write> data: array<T>;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&data) { data[id.x] += T(1); }
}";

/// The backends in floats that this machine has. One that is missing fails if `KERNLET_REQUIRE` names it.
pub(crate) static BACKENDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let listed = String::from_utf8(Folder::new().succeeds("devices --json").stdout).unwrap();
    let listed: serde_json::Value = serde_json::from_str(&listed).unwrap();
    let present = |backend: &&str| {
        let found = listed.as_array().unwrap().iter().any(|device| device["backend"] == *backend);
        if !found {
            assert!(
                !std::env::var("KERNLET_REQUIRE").is_ok_and(|words| words.contains(backend)),
                "no {backend}"
            );
            let _ = writeln!(std::io::stderr(), "SKIPPED: there is no {backend} device");
        }
        found
    };
    ["soft", "vulkan", "gles"].into_iter().filter(present).collect()
});

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The names in the folder `within`, sorted.
    pub(crate) fn files(&self, within: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(within)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernlet"));
        command.args(line.split_whitespace()).current_dir(&self.0).env_remove("KERNLET_BACKEND");
        command
    }

    #[track_caller]
    pub(crate) fn succeeds(&self, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output
    }

    /// Asserts the exit status, the words of the message, and that no file appeared.
    #[track_caller]
    pub(crate) fn fails(&self, line: &str, status: i32, words: &[&str]) {
        let before = self.files(".");
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}: {message}");
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{line}: {words:?} are not all in: {message}"
        );
        assert_eq!((self.files("."), output.stdout), (before, Vec::new()), "{line}");
    }

    /// A saved array's header, without spaces, and its elements.
    pub(crate) fn array<T: Pod>(&self, name: &str) -> (String, Vec<T>) {
        let file = self.read(name);
        assert!(file.starts_with(b"\x93NUMPY\x01\x00"));
        let (header, data) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
        let header = String::from_utf8_lossy(header).split_whitespace().collect();
        (header, data.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }
}

/// A file with this `descr`, order and shape, all as Python text.
pub(crate) fn npy_as(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// A file of one axis.
pub(crate) fn npy<T: Pod>(descr: &str, data: &[T]) -> Vec<u8> {
    npy_as(&format!("'{descr}'"), "False", &format!("({},)", data.len()), bytemuck::cast_slice(data))
}
