//! How a camera lays out a frame, and what its bytes mean.

use kernlet_cpu::warp::Sample;

/// The layout of a frame's pixels. Each sample is a byte, and planes follow each other with no gap. Halves are rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// A plane of Y, then one with a U and a V for each 2×2 pixels.
    Nv12,
    /// The same, with V before U.
    Nv21,
    /// A plane of Y, then one of U and one of V for each 2×2 pixels. Those have half the pitch.
    I420,
    /// Y, U, Y and V for each two pixels.
    Yuyv,
    /// U, Y, V and Y for each two pixels.
    Uyvy,
    /// Red, green and blue.
    Rgb,
    /// Blue, green and red.
    Bgr,
    /// Red, green, blue and a byte that is ignored.
    Rgba,
    /// One byte from black to white.
    Grey,
}

/// The standard by which Y, U and V stand for colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// That of most webcams, and of JPEG.
    Bt601,
    /// That of HD video.
    Bt709,
}

impl Encoding {
    /// How much red, green and blue count in Y.
    pub(super) fn luma(self) -> [f64; 3] {
        match self {
            Self::Bt601 => [0.299, 0.587, 0.114],
            Self::Bt709 => [0.2126, 0.7152, 0.0722],
        }
    }
}

/// What a camera's frames are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The layout of its pixels.
    pub format: PixelFormat,
    /// Its width and its height.
    pub size: [usize; 2],
    /// The bytes from one row of its first plane to the next.
    pub pitch: usize,
    /// For a format with Y, U and V.
    pub encoding: Encoding,
    /// Whether those span 0 to 255. Otherwise Y spans 16 to 235, and U and V 16 to 240.
    pub is_full_range: bool,
}

impl Frame {
    /// With no gap between its rows, and in BT.601's limited range.
    pub fn new(format: PixelFormat, size: [usize; 2]) -> Self {
        let frame = Self { format, size, pitch: 0, encoding: Encoding::Bt601, is_full_range: false };
        Self { pitch: frame.row_bytes(), ..frame }
    }

    /// The bytes of one frame.
    pub fn bytes(&self) -> usize {
        let chroma = self.pitch.div_ceil(2).saturating_mul(self.size[1].div_ceil(2)).saturating_mul(2);
        self.pitch.saturating_mul(self.size[1]).saturating_add(if self.has_planes() { chroma } else { 0 })
    }

    fn has_planes(&self) -> bool {
        matches!(self.format, PixelFormat::Nv12 | PixelFormat::Nv21 | PixelFormat::I420)
    }

    fn is_yuv(&self) -> bool {
        self.has_planes() || matches!(self.format, PixelFormat::Yuyv | PixelFormat::Uyvy)
    }

    fn row_bytes(&self) -> usize {
        self.size[0].saturating_mul(match self.format {
            PixelFormat::Rgba => 4,
            PixelFormat::Rgb | PixelFormat::Bgr => 3,
            PixelFormat::Yuyv | PixelFormat::Uyvy => 2,
            _ => 1,
        })
    }

    /// Says why no frame of this kind has `bytes`.
    pub(super) fn check(&self, bytes: usize) -> Result<(), String> {
        let Self { format, size: [width, height], pitch, .. } = *self;
        Err(if width == 0 || height == 0 {
            format!("a frame of {width}×{height} has no pixels")
        } else if self.is_yuv() && !self.has_planes() && width % 2 == 1 {
            format!("{format:?} shares its colours between pairs of pixels, so it cannot be {width}×{height}")
        } else if pitch < self.row_bytes() {
            format!(
                "the pitch is {pitch}, but a row of {width} in {format:?} takes {} bytes",
                self.row_bytes()
            )
        } else if bytes < self.bytes() {
            format!(
                "the frame has {bytes} bytes, but {height} rows of {pitch} in {format:?} take {}",
                self.bytes()
            )
        } else {
            return Ok(());
        })
    }

    /// Where a pixel's Y, U and V are, or its red, green and blue. The frame has been checked.
    pub(super) fn samples(&self) -> [Sample; 3] {
        let (pitch, plane) = (self.pitch as u32, (self.pitch * self.size[1]) as u32);
        let each = |start: u32, step: u32| Sample { start, pitch, step, shifts: [0, 0] };
        let paired = |start: u32| Sample { shifts: [1, 0], ..each(start, 4) };
        let chroma = |start: u32, step: u32| Sample {
            start: plane + start,
            pitch: pitch.div_ceil(2) * step,
            step,
            shifts: [1, 1],
        };
        match self.format {
            PixelFormat::Nv12 => [each(0, 1), chroma(0, 2), chroma(1, 2)],
            PixelFormat::Nv21 => [each(0, 1), chroma(1, 2), chroma(0, 2)],
            PixelFormat::I420 => [each(0, 1), chroma(0, 1), chroma((self.bytes() as u32 - plane) / 2, 1)],
            PixelFormat::Yuyv => [each(0, 2), paired(1), paired(3)],
            PixelFormat::Uyvy => [each(1, 2), paired(0), paired(2)],
            PixelFormat::Rgb => [0, 1, 2].map(|start| each(start, 3)),
            PixelFormat::Bgr => [2, 1, 0].map(|start| each(start, 3)),
            PixelFormat::Rgba => [0, 1, 2].map(|start| each(start, 4)),
            PixelFormat::Grey => [each(0, 1); 3],
        }
    }

    /// Red, green and blue, each as a factor for each of the [samples](Self::samples) and a constant.
    pub(super) fn colours(&self) -> [[f64; 4]; 3] {
        if !self.is_yuv() {
            return [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
        }
        let [red, green, blue] = self.encoding.luma();
        let (black, luma, chroma) =
            if self.is_full_range { (0.0, 1.0, 1.0) } else { (16.0, 255.0 / 219.0, 255.0 / 224.0) };
        let [u, v] = [blue, red].map(|share| 2.0 * (1.0 - share) * chroma);
        let factors = [[0.0, v], [-u * blue / green, -v * red / green], [u, 0.0]];
        factors.map(|[u, v]| [luma, u, v, -black * luma - 128.0 * (u + v)])
    }
}
