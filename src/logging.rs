//! Writes trilby's log to standard error, if `TRILBY_LOG` asks for that.
//!
//! The crates log through the `log` facade, so a program that has its own logger gets the same lines.

use std::sync::Once;

use log::LevelFilter;

const VARIABLE: &str = "TRILBY_LOG";

/// It must come before a compilation, and before a device is opened.
pub(crate) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Some(name) = std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) else { return };
        match name.to_string_lossy().parse::<LevelFilter>() {
            // This fails only where the program has set a logger, which then stays.
            Ok(level) => _ = env_logger::Builder::new().filter_module("trilby", level).try_init(),
            Err(_) => eprintln!(
                "warning: {VARIABLE} is `{}`: choose off, info, debug or trace",
                name.display()
            ),
        }
    });
}
