//! Paints what a model has found on its picture.

use std::convert::Infallible;

use embedded_graphics::mono_font::MonoTextStyleBuilder;
use embedded_graphics::mono_font::iso_8859_1::FONT_6X10;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, PrimitiveStyle, PrimitiveStyleBuilder, Rectangle};
use embedded_graphics::text::{Baseline, Text};
use image::{Rgb, RgbImage};

use super::findings::Findings;
use super::labels::Labels;

/// Bright enough for black text, and told apart with the commonest colour blindness.
const COLOURS: [[u8; 3]; 6] =
    [[255, 214, 10], [64, 200, 255], [255, 128, 80], [90, 230, 160], [240, 150, 255], [235; 3]];
/// A picture's shorter side has about this many of the dots that lines and letters are made of.
const DOTS: u32 = 240;

/// A picture whose dots are squares of so many pixels.
struct Canvas(RgbImage, u32);

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        Size::new(self.0.width().div_ceil(self.1), self.0.height().div_ceil(self.1))
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, dots: I) -> Result<(), Infallible> {
        let (area, side) = (self.bounding_box(), self.1);
        for Pixel(dot, colour) in dots.into_iter().filter(|dot| area.contains(dot.0)) {
            for n in 0..side * side {
                let pixel = self
                    .0
                    .get_pixel_mut_checked(dot.x as u32 * side + n % side, dot.y as u32 * side + n / side);
                pixel.into_iter().for_each(|pixel| *pixel = Rgb([colour.r(), colour.g(), colour.b()]));
            }
        }
        Ok(())
    }
}

pub(super) fn draw(mut picture: RgbImage, findings: &Findings, labels: Option<&Labels>) -> RgbImage {
    let tint = |class: usize| COLOURS[class % COLOURS.len()];
    for (pixel, &[class, share]) in picture.pixels_mut().zip(&findings.mask) {
        for (level, tint) in pixel.0.iter_mut().zip(tint(class.into())) {
            *level =
                (f32::from(*level) + (f32::from(tint) - f32::from(*level)) * f32::from(share) / 460.0) as u8;
        }
    }
    let side = (picture.width().min(picture.height()) / DOTS).max(1);
    let mut canvas = Canvas(picture, side);
    let last = Point::zero() + canvas.size() - Point::new(1, 1);
    // What lies outside is held to just beyond the edge, or a wild box would take long.
    let dot = |[x, y]: [f32; 2], margin: i32| {
        let (dot, margin) =
            (Point::new((x / side as f32) as i32, (y / side as f32) as i32), Point::new_equal(margin));
        dot.component_max(-margin).component_min(last + margin)
    };
    for &([left, top, right, bottom], class, score) in findings.boxes.iter().rev() {
        let ([red, green, blue], corner) = (tint(class), dot([left, top], 0));
        let colour = Rgb888::new(red, green, blue);
        let outline = Rectangle::with_corners(corner, dot([right, bottom], 0));
        let Ok(()) = outline.into_styled(PrimitiveStyle::with_stroke(colour, 1)).draw(&mut canvas);
        let name = labels.and_then(|labels| labels.name(class)).map_or(class.to_string(), String::from);
        let style = MonoTextStyleBuilder::new()
            .font(&FONT_6X10)
            .text_color(Rgb888::BLACK)
            .background_color(colour)
            .build();
        let baseline = if corner.y < 10 { Baseline::Top } else { Baseline::Bottom };
        let Ok(_) =
            Text::with_baseline(&format!("{name} {score:.2}"), corner, style, baseline).draw(&mut canvas);
    }
    let is_few = findings.points.len() < 100;
    let style = PrimitiveStyleBuilder::new()
        .fill_color(Rgb888::CYAN)
        .stroke_color(Rgb888::BLACK)
        .stroke_width(is_few.into());
    for &point in findings.points.iter().filter(|point| point.iter().all(|x| x.is_finite())) {
        let Ok(()) = Circle::with_center(dot(point, 4), if is_few { 5 } else { 2 })
            .into_styled(style.build())
            .draw(&mut canvas);
    }
    canvas.0
}
