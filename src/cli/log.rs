//! `--verbose`: the `tracing` events of this crate, on standard error.

use std::io;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub fn start() {
    let lines =
        tracing_subscriber::fmt::layer().without_time().with_target(false).with_writer(io::stderr);
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    // A program that calls `run` twice, or has a subscriber of its own, keeps the first.
    tracing_subscriber::registry().with(lines).with(own).try_init().ok();
}
