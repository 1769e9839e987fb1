//! Where a picture lies in its frame.

/// Maps a point of a picture to the frame that the picture was taken from, so it also maps a model's results back.
///
/// The point `(x, y)` goes to `(m[0]·x + m[1]·y + m[2], m[3]·x + m[4]·y + m[5])`. Pixel `(0, 0)` spans 0 to 1 on both axes.
/// Sizes and points are `[x, y]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine(pub [f32; 6]);

impl Affine {
    /// Stretches the whole frame over the picture.
    pub fn resize(frame: [usize; 2], picture: [usize; 2]) -> Self {
        let size = frame.map(|side| side as f32);
        Self::crop(size.map(|side| side / 2.0), size, 0.0, picture)
    }

    /// Puts the whole frame in the middle of the picture, as large as it fits without stretching.
    pub fn letterbox(frame: [usize; 2], picture: [usize; 2]) -> Self {
        let scale = f32::max(frame[0] as f32 / picture[0] as f32, frame[1] as f32 / picture[1] as f32);
        Self::crop(frame.map(|side| side as f32 / 2.0), picture.map(|side| side as f32 * scale), 0.0, picture)
    }

    /// Stretches a rectangle of the frame over the picture. It is turned clockwise about its centre by `radians`.
    pub fn crop(centre: [f32; 2], size: [f32; 2], radians: f32, picture: [usize; 2]) -> Self {
        let ((sin, cos), [x, y]) = (radians.sin_cos(), [0, 1].map(|axis| size[axis] / picture[axis] as f32));
        let turn = Self([cos * x, -sin * y, 0.0, sin * x, cos * y, 0.0]);
        let (middle, mut map) = (turn.apply(picture.map(|side| side as f32 / 2.0)), turn);
        (map.0[2], map.0[5]) = (centre[0] - middle[0], centre[1] - middle[1]);
        map
    }

    /// The map that leads back, from the frame to the picture. It is not finite if this one flattens the picture.
    #[must_use]
    pub fn inverse(&self) -> Self {
        let [a, b, x, c, d, y] = self.0.map(f64::from);
        Self([d, -b, b * y - d * x, -c, a, c * x - a * y].map(|term| (term / (a * d - b * c)) as f32))
    }

    /// Where a point of the picture lies in the frame.
    pub fn apply(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        [0, 3].map(|row| self.0[row] * x + self.0[row + 1] * y + self.0[row + 2])
    }
}
