//! What only charts can give rise to.

use crate::model::rules;

rules! {
    /// The objects of a chart's template are piped through a converter in `_dra.tpl`.
    ///
    /// gpu2dra normally changes only a few lines of a template. For that it must see in the
    /// template where a pod's `resources` and `tolerations` come from, and the note says why it
    /// could not. The converter gives the same objects, but one with a claim comes out with its
    /// keys sorted and without comments.
    WRAPPED_TEMPLATE = note "wrapped-template";

    /// A migrated chart has a new value, `gpu2dra.enabled`, that turns its claims on and off.
    ///
    /// While the value is false, the chart renders what it did before, byte for byte. It starts as
    /// true, which suits a chart for your own clusters. Migrate a chart that you publish with
    /// `--opt-in`, so that an upgrade changes nothing for users without DRA.
    CHART_SWITCH = note "chart-switch";

    /// Flux will not deploy this change until the chart's version is raised.
    ///
    /// With the default `reconcileStrategy: ChartVersion`, Flux rebuilds a chart from Git only when
    /// `version` in `Chart.yaml` changes.
    CHART_VERSION = warning "chart-version";

    /// In a chart, node selectors become device selectors only for the values that gpu2dra has seen.
    ///
    /// If other values set other node selectors or another count, the pod keeps its node selectors
    /// and gets the usual claim, so it goes to the same nodes as before. To cover those values too,
    /// name them with `--values` and run `gpu2dra --write` again.
    UNLIFTED_SELECTORS = warning "unlifted-selectors";

    /// A chart's template cannot be migrated without changing what it renders.
    ///
    /// The finding says what in the template is in the way. Change that, and run gpu2dra again.
    /// With plain Helm or helmfile you can also leave the chart as it is, and use `gpu2dra -` as a
    /// post-renderer, which migrates the rendered objects.
    UNSUPPORTED_TEMPLATE = error "unsupported-template";

    /// A migrated chart no longer renders claims that match its limits.
    ///
    /// gpu2dra renders the chart with claims off and on, and compares the two. The usual cause is a
    /// later edit of the template lines around a claim, or values that those lines were not written
    /// for, such as a Kueue label. `gpu2dra --write --refresh` rewrites those lines.
    MISRENDERED_CHART = error "misrendered-chart";

    /// A chart's `_dra.tpl` is not what the current options and release of gpu2dra would write.
    ///
    /// `gpu2dra --write` generates the file again, unless the run lacks or changes an option that
    /// the file was written with. Put those in `gpu2dra.toml`, or add `--refresh` to drop them.
    /// This is an error if the file prints another API version than the one for the target
    /// Kubernetes version, can give a pod a claim that does not fit it, or leaves a pod with a node
    /// label that `--replace-node-selectors` is to remove.
    STALE_HELPER = warning "stale-helper";

    /// A chart's generated `_dra.tpl` has been edited, so gpu2dra no longer updates it.
    ///
    /// What the chart renders is still checked. To have the file updated again, restore it from
    /// your history, and express your change as options in `gpu2dra.toml`.
    EDITED_HELPER = warning "edited-helper";

    /// After `--refresh`, this template of a chart no longer makes claims.
    ///
    /// The first release of gpu2dra edited every workload of a chart. Now it edits a workload only
    /// if some known values give it an accelerator, and none do here. If values kept elsewhere give
    /// this workload a limit, that limit would no longer become a claim. Name those values with
    /// `--values`, or pass `--all-charts`.
    UNEDITED_TEMPLATE = warning "unedited-template";

    /// `--verify` could not render a chart, or the real Helm renders something other than expected.
    ///
    /// The chart is left as it is. `helm` must be on `$PATH`, and the chart's dependencies must be
    /// present. If the chart requires values, put them in a file and name it with `--values`.
    UNVERIFIED_CHART = error "unverified-chart";
}
