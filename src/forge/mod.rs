//! Reviews on GitHub and GitLab. The files of a change are data: nothing in them is run.

mod api;
mod checkout;
mod github;
mod gitlab;
mod http;
mod hunks;
mod identity;
mod invocation;
mod markdown;
mod opt_out;
mod proposal;
mod publish;
mod review;
mod suggestion;
mod summary;
mod target;
mod touched;
mod undo;
mod wording;

use std::fmt::Display;
use std::io::Write;

pub use api::{Change, Forge};
pub use checkout::Checkout;
pub use github::GitHub;
pub use gitlab::GitLab;
pub use invocation::Invocation;
pub use publish::{Outcome, publish};
pub use review::Review;
pub use target::{Given, Target, variable};
pub use touched::keep_touched;
pub use undo::without_change;

pub fn warn(message: impl Display) {
    let line = crate::report::github::inert(&format!("warning: {message}"));
    writeln!(std::io::stderr(), "{line}").ok();
}
