//! Names a chart's helper after what it holds, and keeps a stored one up to date.

use std::sync::Arc;

use super::helper::known::KnownCase;
use super::helper::text::wrap;
use super::helper::{self, Coverage, Naming, Stored, USUAL};
use super::needs::Needs;
use super::plain;
use super::rules::{EDITED_HELPER, STALE_HELPER};
use crate::config::Settings;
use crate::model::{Finding, Location, Severity};
use crate::text::{SourceFile, Span, lines};

/// The next step for a run that lacks an option of the stored helper.
pub const KEEP_OR_DROP: &str =
    "give that option again or set it in gpu2dra.toml; to drop it, run `gpu2dra --write --refresh`";

pub fn written_with(option: &str) -> String {
    format!("was written with `{option}`, which this run lacks or changes")
}

pub struct Upkeep<'u>(pub Needs<'u>);

impl Upkeep<'_> {
    pub fn generate(
        &self,
        naming: &Naming,
        coverage: &Coverage,
        neighbour: Option<&SourceFile>,
    ) -> SourceFile {
        helper::generate(naming, coverage, self.0.settings, &self.0.cx.config.catalog, neighbour)
    }

    /// Named templates are global to a release, so two charts may share a name only for the same text.
    /// Any helper but the default one therefore has a hash of itself in its names, and of the
    /// `templates` that have become named ones.
    pub fn naming(
        &self,
        current: &Naming,
        coverage: &Coverage,
        templates: &[Arc<SourceFile>],
    ) -> Naming {
        let Needs { cx, deployed, .. } = self.0;
        let unhashed = current.hashing(None);
        let mut content = self.generate(&unhashed, coverage, None).text;
        let usual = Coverage { accelerators: [USUAL.to_owned()].into(), ..Coverage::default() };
        let usual =
            helper::generate(&unhashed, &usual, &Settings::default(), &cx.config.catalog, None);
        if content == usual.text && !deployed.has_namesake {
            return unhashed;
        }
        let enclosure = format!("{}source/", current.opening());
        for template in templates.iter().filter(|file| file.text.contains(&enclosure)) {
            content += &template.text.replace(&current.opening(), "").replace('\r', "");
        }
        if deployed.has_namesake {
            content += &deployed.chart.folder.to_string_lossy().replace('\\', "/");
        }
        current.hashing(Some(&content))
    }

    /// Whether it is what the current options and release would write for `coverage`.
    pub fn is_current(&self, stored: &Stored, coverage: &Coverage) -> bool {
        stored.is(&self.generate(&Naming::of_stored(stored), coverage, None))
    }

    /// The `edited` files and, if the helper must change, that and each template that calls it.
    pub fn with_renewed_helper(
        &self,
        stored: &Stored,
        coverage: &Coverage,
        edited: Vec<Arc<SourceFile>>,
    ) -> Vec<Arc<SourceFile>> {
        let is_left_alone = stored.is_edited
            || self.0.missing_flag().is_some()
            || self.0.missing_option().is_some();
        if is_left_alone || self.is_current(stored, coverage) && !self.0.deployed.shares_names {
            return edited;
        }
        let is_edited = |file: &Arc<SourceFile>| edited.iter().any(|own| own.path == file.path);
        let others = self.0.deployed.chart.templates.iter().map(|template| &template.file);
        let others = others.filter(|file| file.path != stored.file.path && !is_edited(file));
        let all = Vec::from_iter(edited.iter().chain(others).cloned());
        let old = Naming::of_stored(stored);
        let new = self.naming(&old, coverage, &all);
        let renamed = all.iter().filter_map(|file| {
            renamed(file, &old, &new).or_else(|| is_edited(file).then(|| file.clone()))
        });
        renamed.chain([Arc::new(self.generate(&new, coverage, Some(&stored.file)))]).collect()
    }

    /// For a helper that is not written anew only because this run lacks one of its options.
    pub fn left_alone(&self) -> Option<Finding> {
        self.0.missing_option()?;
        let is_renewable =
            self.0.missing_flag().is_none() && self.0.deployed.chart.archive.is_none();
        self.finding(self.0.stored.filter(|_| is_renewable)?)
    }

    /// `None` if it is outside PATH.
    pub fn finding(&self, stored: &Stored) -> Option<Finding> {
        let location = Location::new(&stored.file, Span::new(0, lines::end(&stored.file.text, 0)));
        if !self.0.cx.repository.in_scope(&location.path) {
            return None;
        }
        if stored.is_edited {
            let message = "this helper has been edited, so gpu2dra leaves it alone";
            let help = "restore the helper from history to have it updated again";
            return Some(Finding::new(&EDITED_HELPER, location, message, help));
        }
        let version = self.0.settings.claims.version;
        let api = version.api_version();
        // A pod that goes without such a case gets a whole device for a share.
        let wanted = self.0.coverage(&[]);
        let is_new =
            |case: &KnownCase| stored.coverage.known.iter().all(|old| old.when != case.when);
        let new_cases = Vec::from_iter(wanted.known.iter().filter(|case| is_new(case)));
        let lacks_case = !wanted.shared.is_subset(&stored.coverage.shared)
            || new_cases.iter().any(|case| self.is_misserved(case, stored));
        let (severity, message) = if !stored.writes(api) {
            (
                Severity::Error,
                format!("this helper does not write {api}, which Kubernetes {version} takes"),
            )
        } else if self.0.has_stale_ladders() {
            let cause = plain::CAUSE;
            (
                Severity::Error,
                format!("this helper can print `firstAvailable`, which {cause} does not take"),
            )
        } else if lacks_case {
            (
                Severity::Error,
                "this helper gives a pod another claim than its limit stands for".into(),
            )
        } else if stored.coverage.reads_placement() && !new_cases.is_empty() {
            let message =
                "this helper has no case for some values, whose pods keep their node selectors";
            // The DRA nodes may lack a label that was to be replaced, and the pod then stays Pending.
            let keeps_replaced = new_cases.iter().any(|case| !case.replaces.is_empty());
            (if keeps_replaced { Severity::Error } else { Severity::Warning }, message.into())
        } else if let Some(option) = self.0.missing_option() {
            (Severity::Warning, format!("this helper {}", written_with(option)))
        } else if self.0.deployed.shares_names {
            (
                Severity::Warning,
                "another chart of the release gives this helper's names to other text".into(),
            )
        } else {
            (
                Severity::Warning,
                "this helper was written for other options, or by another release".into(),
            )
        };
        let help = match self.0.missing_option() {
            Some(option) if severity == Severity::Error => {
                format!("run `gpu2dra --write` with the `{option}` that it was written with")
            }
            Some(_) => KEEP_OR_DROP.into(),
            None => "run `gpu2dra --write` to write it anew".into(),
        };
        Some(Finding { severity, ..Finding::new(&STALE_HELPER, location, message, help) })
    }

    /// Whether a pod of a case that the helper lacks can get devices that it did not ask for. One whose
    /// node selectors are not lifted keeps them, and so cannot.
    fn is_misserved(&self, case: &KnownCase, stored: &Stored) -> bool {
        let Settings { lift_node_selectors, align_nics, .. } = self.0.settings;
        let takes_other_claim = |old: &KnownCase| {
            old.when.placement.is_none()
                && old.when.limits == case.when.limits
                && old.claims != case.claims
        };
        case.when.placement.is_none()
            || case.when.has_filters()
            || !lift_node_selectors
                && !align_nics
                && stored.coverage.known.iter().any(takes_other_claim)
    }
}

/// `None` if that changes nothing.
fn renamed(file: &SourceFile, old: &Naming, new: &Naming) -> Option<Arc<SourceFile>> {
    let (old, new) = (old.opening(), new.opening());
    let rename = |line: &str| {
        if !line.contains(&old) {
            return line.to_owned();
        }
        let content = line.trim_end_matches(['\r', '\n']);
        wrap(&content.replace(&old, &new)).join(lines::newline(&file.text, 0))
            + &line[content.len()..]
    };
    let is_renamed = old != new && file.text.contains(&old);
    is_renamed
        .then(|| Arc::new(file.with_text(file.text.split_inclusive('\n').map(rename).collect())))
}
