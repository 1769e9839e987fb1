//! Draws ratios to a peer as bars.

/// In pixels: where bars start, the length of a ratio of 1, the pitch of rows, and the picture's width.
const LEFT: f64 = 330.0;
const WHOLE: f64 = 200.0;
const ROW: usize = 22;
const WIDTH: usize = 980;
/// A longer bar is cut off here. Its caption still has the figure.
const LONGEST: f64 = 2.0;

pub struct Bar {
    pub name: String,
    pub ratio: f64,
    pub caption: String,
    /// It is drawn in another colour.
    pub missed: bool,
}

/// An SVG picture, with a line at the ratio of 1.
pub fn draw(title: &str, bars: &[Bar]) -> String {
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('`', "");
    let (title, height, peer_at) = (escaped(title), ROW * (bars.len() + 1) + 16, LEFT + WHOLE);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" fill="#fff"/>
<text x="8" y="18" font-weight="bold">{title}</text><text x="{peer_at}" y="18" text-anchor="middle">1×</text>
<path d="M{peer_at} 24V{height}" stroke="#888" stroke-dasharray="4"/>
"##
    );
    for (n, bar) in bars.iter().enumerate() {
        let (y, width) = (ROW * (n + 1) + 8, WHOLE * bar.ratio.min(LONGEST));
        let (text, after) = (y + 13, LEFT + width.max(WHOLE) + 10.0);
        let (name, caption) = (escaped(&bar.name), escaped(&bar.caption));
        let colour = if bar.missed { "#d9730d" } else { "#2a6fb0" };
        svg += &format!(
            r#"<text x="8" y="{text}">{name}</text><rect x="{LEFT}" y="{y}" width="{width:.0}" height="16" fill="{colour}"/>
<text x="{after:.0}" y="{text}">{caption}</text>
"#
        );
    }
    svg + "</svg>\n"
}
