//! A spinner on the terminal, for work that takes more than a second.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::text::printable;

const QUIET: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Reports a step that waits for the network on a line of its own, which a CI log keeps too.
pub fn announce(step: &str) {
    let over_spinner = if io::stderr().is_terminal() { "\r\x1b[2K" } else { "" };
    writeln!(io::stderr(), "{over_spinner}{}", printable(step)).ok();
}

/// Clears its line when it is dropped.
pub struct Progress(Option<(Sender<String>, JoinHandle<()>)>);

impl Progress {
    pub fn start(activity: &str) -> Self {
        let mut activity = activity.to_owned();
        let (sender, updates) = mpsc::channel();
        let spin = move || {
            let (started, spinner) = (Instant::now(), ProgressBar::new_spinner());
            spinner.set_style(
                ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
                    .unwrap_or_else(|_| ProgressStyle::default_spinner()),
            );
            loop {
                match updates.recv_timeout(TICK) {
                    Ok(update) => activity = update,
                    Err(RecvTimeoutError::Timeout) if started.elapsed() < QUIET => {}
                    Err(RecvTimeoutError::Timeout) => {
                        spinner.set_message(activity.clone());
                        spinner.tick();
                    }
                    Err(RecvTimeoutError::Disconnected) => return spinner.finish_and_clear(),
                }
            }
        };
        Self(io::stderr().is_terminal().then(|| (sender, thread::spawn(spin))))
    }

    pub fn set(&self, activity: String) {
        if let Some((sender, _)) = &self.0 {
            sender.send(activity).ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, spinner)) = self.0.take() {
            drop(sender);
            spinner.join().ok();
        }
    }
}
