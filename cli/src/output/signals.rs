//! Tidies up before a Unix signal ends the command.
#![allow(unsafe_code, reason = "only a system call tells whether a signal is ignored")]

use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// Calls `tidy` on a thread of its own, with a function that ends the command as the signal would have.
pub(super) fn before_a_fatal_one(tidy: impl Fn(&dyn Fn()) + Send + 'static) -> io::Result<()> {
    let fatal = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(fatal)?;
    std::thread::Builder::new()
        .spawn(move || {
            for signal in signals.forever() {
                tidy(&|| _ = signal_hook::low_level::emulate_default_handler(signal));
            }
        })
        .map(drop)
}

/// Whether the command was started with the signal ignored, as `nohup` does it.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the present one there.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
