//! Takes one device out of service with a DeviceTaintRule, and lists and lifts such rules.

mod apply;
mod effect;
mod holders;
mod rule;
mod standing;
mod target;
mod xid;

pub use apply::Application;
pub use effect::Effect;
pub use rule::{Fence, Marking, api_version};
pub use standing::{lift, list, rules_for};
pub use target::{by_name, by_uuid, uuid_of};
pub use xid::XIDS;
