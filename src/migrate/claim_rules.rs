//! The rules about claims that gpu2dra has generated.

use crate::model::{Finding, Location, rules};

rules! {
    /// With `--refresh`: a generated claim is not what the current options and release give.
    ///
    /// `gpu2dra --write --refresh` adds a template under a new name, and makes the pod name it. The
    /// old template stays, because the pods of the previous revision still need it.
    STALE_CLAIM = error "stale-claim";

    /// With `--refresh`: a claim is left as it is.
    ///
    /// Someone has edited its template, or the way in which the containers use it, or the current
    /// options cannot be met for this workload. The finding says which. To start afresh, replace the
    /// claim with a limit and run `gpu2dra --write`.
    NOT_REFRESHED = warning "not-refreshed";

    /// A new claim would lack a selector, toleration, class or required topology of the old one.
    ///
    /// A resize carries these over by itself, and is refused only where they conflict with the current
    /// options or the new count. Pass the options that the finding names, or `--refresh` to give up the
    /// old ones. With `--refresh` this is a warning.
    DROPPED_OPTION = error "dropped-option";

    /// A resize leaves an init container fewer devices to share than it has now.
    ///
    /// An init container shares the claims of the containers after it, so nothing records how many
    /// devices it needs itself. Write its limit too.
    UNKNOWN_INIT_COUNT = error "unknown-init-count";

    /// Nothing in the repository names this generated template.
    ///
    /// A resize or a refresh leaves the previous template in place: until the rollout is over, and for
    /// a rollback, the old ReplicaSet makes its pods' claims from it. It holds no devices. Afterwards,
    /// `gpu2dra --write --prune` removes it.
    UNUSED_TEMPLATE = warning "unused-template";
}

/// With `is_pruned`, for the fix that removes it.
pub fn unused_template(name: &str, location: Location, is_pruned: bool) -> Finding {
    let message = format!("nothing names the generated template `{name}`");
    let help = "once no old pod or rollback needs it, run `gpu2dra --write --prune` to remove it";
    Finding { fixable: is_pruned, ..Finding::new(&UNUSED_TEMPLATE, location, message, help) }
}
