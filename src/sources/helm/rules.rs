//! What only charts can give rise to.

use crate::model::rules;

rules! {
    /// A template's objects are piped through the chart's converter.
    ///
    /// The usual form changes a few lines, and needs to see in the template where a pod's
    /// `resources` and `tolerations` come from. The note says what stood in the way. The result is the
    /// same, but an object with a claim comes out with its keys sorted and without comments.
    WRAPPED_TEMPLATE = note "wrapped-template";

    /// A migrated chart has the value `gpu2dra.enabled`.
    ///
    /// While it is false the chart renders what it did before, byte for byte. It starts as true,
    /// which suits a chart for your own clusters. A published chart should be migrated with
    /// `--opt-in`, so that an upgrade changes nothing for users without DRA.
    CHART_SWITCH = note "chart-switch";

    /// Flux will not deploy this change until the chart's version is raised.
    ///
    /// With the default `reconcileStrategy: ChartVersion`, a chart from Git is built anew only when
    /// `version` in `Chart.yaml` changes.
    CHART_VERSION = warning "chart-version";

    /// In a chart, only the node selectors of known values are lifted.
    ///
    /// With other selectors or another count, a pod keeps its selectors and gets the usual claim, so
    /// it goes to the same nodes as before. `gpu2dra --write` adds their case once it sees those values.
    UNLIFTED_SELECTORS = warning "unlifted-selectors";

    /// A chart's template cannot be migrated without changing what it renders.
    ///
    /// The finding says why. Change that. With plain Helm or helmfile you can also leave the chart
    /// as it is, and use `gpu2dra -` as a post-renderer, which works on the finished objects.
    UNSUPPORTED_TEMPLATE = error "unsupported-template";

    /// A migrated chart renders something other than the migration of its limits.
    ///
    /// gpu2dra renders it with claims off and on, and compares the two. The usual cause is a later
    /// edit of the lines around a claim, or values that the lines do not provide for, such as a Kueue
    /// label. `gpu2dra --write --refresh` writes those lines anew.
    MISRENDERED_CHART = error "misrendered-chart";

    /// A chart's generated helper is not what the current options and release would write.
    ///
    /// `gpu2dra --write` writes it anew. Put the options of the first run in `gpu2dra.toml` to keep
    /// them. This is an error where the helper prints an API version other than the target's.
    STALE_HELPER = warning "stale-helper";

    /// A chart's generated helper has been edited, so gpu2dra no longer updates it.
    ///
    /// What the chart renders is still checked. To have it updated again, restore the file from
    /// history, and express the change as options in `gpu2dra.toml`.
    EDITED_HELPER = warning "edited-helper";

    /// `--refresh` takes the first release's lines out of a template, and has nothing to put there.
    ///
    /// The first release edited every workload of a chart. Now only those are edited that known
    /// values give an accelerator. If values elsewhere give this one a limit, it would stay a limit:
    /// name them with `--values`, or pass `--all-charts`.
    UNEDITED_TEMPLATE = warning "unedited-template";

    /// `--verify` could not render a chart, or the real Helm renders something else.
    ///
    /// The chart is left as it is. `helm` must be on the PATH, the chart's dependencies must be
    /// present, and values that it requires go in a file for `--values`.
    UNVERIFIED_CHART = error "unverified-chart";
}
