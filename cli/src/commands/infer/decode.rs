//! Decodes a picture's file, and refuses one that is cut short.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// The picture, upright.
pub(crate) fn decode(file: &[u8]) -> Result<DynamicImage> {
    let format = image::guess_format(file).ok().filter(ImageFormat::reading_enabled);
    let format =
        format.context("it is not a NumPy `.npy` file, nor a PNG, JPEG or BMP picture, nor a WAV file")?;
    // The decoders stop at the last pixel, and JPEG's makes up the pixels that it lacks.
    let end = match format {
        ImageFormat::Jpeg => jpeg_end(file),
        ImageFormat::Png => png_end(file),
        _ => Some(file.len()),
    };
    ensure!(end.is_some_and(|end| end <= file.len()), "it is cut short");
    let mut decoder = ImageReader::with_format(Cursor::new(file), format).into_decoder()?;
    let ((width, height), bytes) = (decoder.dimensions(), decoder.total_bytes());
    // A damaged header could otherwise ask for more memory than there is.
    let too_large = || format!("its {width} × {height} pixels take {bytes} bytes");
    image::Limits::default().reserve(bytes).with_context(too_large)?;
    Vec::<u8>::new().try_reserve_exact(bytes as usize).with_context(too_large)?;
    ensure!(format != ImageFormat::Jpeg || !scan_breaks_off(file), "its pixels are cut short or damaged");
    let orientation = decoder.orientation()?;
    let mut decoded = DynamicImage::from_decoder(decoder)?;
    decoded.apply_orientation(orientation);
    Ok(decoded)
}

/// Where the marker that ends the picture ends. Cameras put other data after it, and a thumbnail's in a segment.
fn jpeg_end(file: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        at += file.get(at..)?.iter().position(|&byte| byte == 0xff)? + 1;
        match *file.get(at)? {
            0xd9 => return Some(at + 1),
            // An escaped byte of a scan, a fill byte, and the markers that have no segment.
            0x00 | 0xff | 0x01 | 0xd0..=0xd8 => {}
            _ => at += 1 + usize::from(u16::from_be_bytes(*file.get(at + 1..)?.first_chunk()?)),
        }
    }
}

/// Whether a JPEG runs out of pixels before its end marker, as a camera's torn frame does.
///
/// Only the decoder's strict mode tells. That also objects to harmless quirks, and its errors differ only in words.
fn scan_breaks_off(file: &[u8]) -> bool {
    let options = DecoderOptions::default().set_strict_mode(true).jpeg_set_out_colorspace(ColorSpace::Luma);
    let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
    JpegDecoder::new_with_options(ZCursor::new(file), options).decode().is_err_and(|error| {
        let text = error.to_string().to_lowercase();
        ["premature", "exhausted", "bad huffman code"].iter().any(|words| text.contains(words))
    })
}

/// Where the last chunk ends. A chunk is a length, a name, the data and a checksum.
fn png_end(file: &[u8]) -> Option<usize> {
    let mut at = 8;
    loop {
        let (len, rest) = file.get(at..)?.split_first_chunk()?;
        at = at.checked_add(u32::from_be_bytes(*len) as usize)?.checked_add(12)?;
        if rest.starts_with(b"IEND") {
            return Some(at);
        }
    }
}
