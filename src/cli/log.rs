//! `--verbose`: the `tracing` events of this crate, on standard error.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::report::readable;

/// Standard error, on which no name of a file acts as a command of a terminal or a job's runner.
struct Inert;

impl Write for Inert {
    /// Each call has one whole event.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        writeln!(io::stderr(), "{}", readable(String::from_utf8_lossy(event).trim_end()))?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

pub fn start() {
    let lines =
        tracing_subscriber::fmt::layer().without_time().with_target(false).with_writer(|| Inert);
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    // A program that calls `run` twice, or has a subscriber of its own, keeps the first.
    tracing_subscriber::registry().with(lines).with(own).try_init().ok();
}
