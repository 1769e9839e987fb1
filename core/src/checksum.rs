//! The checksum of packages, programs and cache files.

/// Firmware spares the 1 KiB table, and pays with a slower check when it loads a package.
#[cfg(target_os = "none")]
type Speed = crc::NoTable;
#[cfg(not(target_os = "none"))]
type Speed = crc::Table<1>;

const CRC: crc::Crc<u32, Speed> = crc::Crc::<u32, Speed>::new(&crc::CRC_32_ISO_HDLC);

/// CRC-32 as zlib computes it.
pub fn checksum(bytes: &[u8]) -> u32 {
    CRC.checksum(bytes)
}
