//! Draws each figure as a bar, as a share of its peer.

use crate::Figure;

/// In pixels: where bars start, the length of 100%, and the pitch of rows.
const LEFT: f64 = 230.0;
const WHOLE: f64 = 300.0;
const ROW: usize = 28;

pub(crate) fn draw(figures: &[Figure]) -> String {
    let (height, peer_at) = (ROW * (figures.len() + 1) + 12, LEFT + WHOLE);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}" font-family="sans-serif" font-size="13">
<title>The speed of Kernlet's ops, as a share of their peers'</title>
<rect width="860" height="{height}" fill="#fff"/>
<text x="{peer_at}" y="18" text-anchor="middle">100%</text>
<path d="M{peer_at} 24V{height}" stroke="#888" stroke-dasharray="4"/>
"##
    );
    for (n, Figure { name, unit, ours, peer, theirs }) in figures.iter().enumerate() {
        let (y, share) = (ROW * (n + 1), ours / theirs);
        let (text, width, percent) = (y + 15, WHOLE * share, 100.0 * share);
        let after = LEFT + width.max(WHOLE) + 10.0;
        svg += &format!(
            r##"<text x="8" y="{text}">{name}</text><rect x="{LEFT}" y="{y}" width="{width:.0}" height="20" fill="#2a6fb0"/>
<text x="{after:.0}" y="{text}">{ours:.1} {unit}, {percent:.0}% of {peer}</text>
"##
        );
    }
    svg + "</svg>\n"
}
