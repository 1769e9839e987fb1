//! Writes what happens, as lines for people or as JSON lines. A frame's line takes no allocation.

use std::fmt::Display;
use std::io::{Result, Write};

use crate::pipeline::{Found, Sighting};

pub(crate) struct Report<W> {
    pub out: W,
    pub is_json: bool,
}

impl<W: Write> Report<W> {
    /// Anything but a frame. People read it on standard error.
    pub(crate) fn event(&mut self, name: &str, n: usize, detail: impl Display) -> Result<()> {
        if self.is_json {
            return writeln!(
                self.out,
                "{}",
                serde_json::json!({"event": name, "frame": n, "detail": detail.to_string()})
            );
        }
        eprintln!("frame {n}: {name}: {detail}");
        Ok(())
    }

    pub(crate) fn frame(&mut self, n: usize, sighting: &Sighting<'_>, labels: &[String]) -> Result<()> {
        if self.is_json {
            json(&mut self.out, n, sighting, labels)
        } else {
            text(&mut self.out, n, sighting, labels)
        }
    }
}

fn text(
    out: &mut impl Write,
    n: usize,
    Sighting { motion, found }: &Sighting<'_>,
    labels: &[String],
) -> Result<()> {
    match motion {
        Some((share, [x, y])) => write!(out, "frame {n}: motion in {:.0}% around ({x}, {y})", 100.0 * share)?,
        None => write!(out, "frame {n}: still")?,
    }
    let class = |out: &mut dyn Write, class: usize, score: f32| match labels.get(class) {
        Some(name) => write!(out, ", {name} ({score:.2})"),
        None => write!(out, ", class {class} ({score:.2})"),
    };
    for (one, [left, top, right, bottom]) in found.boxes() {
        class(out, one.class, one.score)?;
        write!(out, " from ({left:.0}, {top:.0}) to ({right:.0}, {bottom:.0})")?;
    }
    match *found {
        Found::Person(score) => {
            write!(out, ", {} ({score:.2})", if score > 0.5 { "a person" } else { "nobody" })?
        }
        Found::Class(number, score) => class(out, number, score)?,
        Found::Boxes { has_overflowed: true, .. } => write!(out, ", and perhaps more")?,
        _ => {}
    }
    writeln!(out)
}

/// Numbers go through `serde_json` too, which writes `null` for one that is not finite.
fn json(
    out: &mut impl Write,
    n: usize,
    Sighting { motion, found }: &Sighting<'_>,
    labels: &[String],
) -> Result<()> {
    macro_rules! put {
        ($($text:expr, $value:expr;)*) => {{$(
            out.write_all($text.as_bytes())?;
            serde_json::to_writer(&mut *out, &$value)?;
        )*}};
    }
    put! { r#"{"event":"frame","frame":"#, n; }
    if let Some((share, centre)) = motion {
        put! { r#","motion":"#, share; r#","centre":"#, centre; }
    }
    match *found {
        Found::Nothing => {}
        Found::Person(score) => put! { r#","person":"#, score; },
        Found::Class(class, score) => {
            put! { r#","class":"#, class; r#","label":"#, labels.get(class); r#","score":"#, score; }
        }
        Found::Boxes { has_overflowed, map, .. } => {
            put! { r#","overflow":"#, has_overflowed; }
            write!(out, r#","boxes":["#)?;
            for (n, (one, corners)) in found.boxes().enumerate() {
                put! {
                    if n == 0 { r#"{"class":"# } else { r#",{"class":"# }, one.class;
                    r#","label":"#, labels.get(one.class); r#","score":"#, one.score; r#","corners":"#, corners;
                }
                write!(out, r#","points":["#)?;
                for (n, &point) in one.points.iter().enumerate() {
                    put! { if n == 0 { "" } else { "," }, map.apply(point); }
                }
                write!(out, "]}}")?;
            }
            write!(out, "]")?;
        }
    }
    writeln!(out, "}}")
}
