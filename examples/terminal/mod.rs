//! Shows pixels in a terminal, two to a character.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

/// In pixels, which makes 80 columns and 22 lines.
pub(crate) const WIDTH: usize = 80;
pub(crate) const HEIGHT: usize = 44;

/// How many frames to show: the program's last argument if that is a number, or else no end in a terminal.
pub(crate) fn frames() -> usize {
    let given = std::env::args().next_back().and_then(|count| count.parse().ok());
    given.unwrap_or(if io::stdout().is_terminal() { usize::MAX } else { 1 })
}

/// Draws pixels whose lowest byte is red over the last frame, with `caption` below, and waits for the next.
pub(crate) fn show(pixels: &[u32], caption: &str) -> io::Result<()> {
    let mut text = b"\x1b[H".to_vec();
    for rows in pixels.chunks_exact(2 * WIDTH) {
        for (upper, lower) in rows.iter().zip(&rows[WIDTH..]) {
            let ([r, g, b, _], [s, h, c, _]) = (upper.to_le_bytes(), lower.to_le_bytes());
            write!(text, "\x1b[38;2;{r};{g};{b};48;2;{s};{h};{c}m▀")?;
        }
        writeln!(text, "\x1b[0m\x1b[K")?;
    }
    writeln!(text, "\x1b[J{caption}")?;
    io::stdout().write_all(&text)?;
    std::thread::sleep(Duration::from_millis(30));
    Ok(())
}
