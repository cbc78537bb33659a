//! What a chart's helper must cover.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use serde_json::{Value, json};

use super::deployment::Deployed;
use super::helper::known::KnownCase;
use super::helper::{
    ALIGN_NICS_FLAG as ALIGN_NICS, Coverage, Feature, SHARING_FLAG as SHARING, Stored, USUAL,
    options,
};
use super::survey::{Sighting, View, is_whole};
use super::tailoring::{self, Tailoring};
use super::task::FileTask;
use crate::catalog::nics;
use crate::config::Settings;
use crate::dra::Allotment;
use crate::migrate::{self, Context, Outcome, Subject, sharing};
use crate::model::Unknowns;

const REPLACE: &str = "replace-node-selectors";
const LIFT: &str = "lift-node-selectors";

#[derive(Clone, Copy)]
pub struct Needs<'n> {
    pub cx: &'n Context<'n>,
    pub deployed: &'n Deployed,
    pub settings: &'n Settings,
    pub stored: Option<&'n Stored>,
    pub views: &'n [View],
}

impl<'n> Needs<'n> {
    fn sightings(&self) -> impl Iterator<Item = (&'n View, &'n Sighting)> + use<'n> {
        self.views.iter().flat_map(|view| view.sightings.iter().map(move |it| (view, it)))
    }

    /// The objects that the chart converts already, and those of the tasks that still have a form.
    pub fn served<'s>(&self, tasks: &[FileTask<'s>]) -> Vec<(&'s View, &'s Sighting)>
    where
        'n: 's,
    {
        let mut served = Vec::from_iter(self.sightings().filter(|(_, it)| it.is_converted));
        let wanted = tasks.iter().filter(|task| task.form.is_some()).flat_map(|task| &task.wanted);
        served.extend(wanted.map(|(view, sighting, _)| (*view, *sighting)));
        served
    }

    /// What it covers already, and what the tasks that still have a form ask for.
    pub fn coverage(&self, tasks: &[FileTask]) -> Coverage {
        let catalog = &self.cx.config.catalog;
        let mut coverage = self.stored.map(|stored| stored.coverage.clone()).unwrap_or_default();
        match self.settings.plain_for {
            Some(_) => coverage.features.insert(Feature::AlwaysPlain),
            None => coverage.features.remove(&Feature::AlwaysPlain),
        };
        let served = self.served(tasks);
        for task in tasks.iter().filter(|task| task.form.is_some()) {
            coverage.allowed.extend(self.settings.allow.iter().cloned());
            let demands = task.wanted.iter().flat_map(|(_, _, migrated)| &migrated.demands);
            let devices = demands.filter_map(|demand| catalog.device(&demand.resource));
            coverage.accelerators.extend(devices.map(|device| device.row.resource.clone()));
        }
        // Values elsewhere may ask for an accelerator that none here do.
        let unasked = catalog.accelerators().map(|row| &row.resource).filter(|resource| {
            (self.settings.all_charts || *resource == USUAL) && self.is_whole_anywhere(resource)
        });
        coverage.accelerators.extend(unasked.cloned());

        let mut cases = Vec::new();
        for (view, sighting) in &served {
            let own = self.cases(view, sighting);
            // Where a container also asks for an amount, its limits show that it wants a share.
            let stands_alone =
                |name: &&String| own.iter().any(|it| it.when.limits.keys().eq([*name]));
            let devices =
                sighting.shared.iter().filter(stands_alone).filter_map(|it| catalog.device(it));
            coverage.shared.extend(devices.map(|device| device.row.resource.clone()));
            cases.extend(own);
            if !sighting.shared.is_empty() {
                let object = &view.locator(sighting, self.cx).object.value;
                coverage.schedulers.extend(tailoring::sharing_schedulers(object, catalog));
            }
        }
        coverage.accelerators = &coverage.accelerators - &coverage.shared;
        coverage.whole = self.whole(&coverage.accelerators);
        let aligned = nics::rows(&self.cx.config.nics).filter(|row| row.class.is_some());
        coverage.nics =
            aligned.filter(|_| self.settings.align_nics).map(|it| it.resource.clone()).collect();
        let is_placed = served.iter().any(|(_, sighting)| sighting.is_shared_by_placement);
        coverage.known = self.known(cases, is_placed, &coverage);
        if coverage.known.is_empty() {
            coverage.schedulers.clear();
        }
        coverage.flags = self.flags(&coverage);
        coverage.options = options::words(self.settings, &coverage, catalog);
        coverage.refused = self.refused(&served, &coverage);
        coverage
    }

    /// The limits that must not stop the render, because a finding or an ignore comment accounts for them.
    fn refused(&self, served: &[(&View, &Sighting)], coverage: &Coverage) -> BTreeSet<String> {
        if !coverage.stops_at_unknown_limits() {
            return BTreeSet::new();
        }
        let served = BTreeSet::from_iter(served.iter().map(|(_, it)| ptr::from_ref(*it)));
        let amounts = |(view, sighting): (&View, &Sighting)| {
            let object = &view.locator(sighting, self.cx).object.value;
            tailoring::untabulated_amounts(object, coverage, &self.cx.config.catalog)
        };
        let kept = self.sightings().filter(|(_, it)| !served.contains(&ptr::from_ref(*it)));
        let stored = coverage.refused.iter().filter(|_| !self.settings.refresh).cloned();
        kept.flat_map(amounts).chain(stored).collect()
    }

    fn cases(&self, view: &View, sighting: &Sighting) -> Vec<KnownCase> {
        let Outcome::Migrated(migrated) = &sighting.outcome else { return Vec::new() };
        let object = &view.locator(sighting, self.cx).object.value;
        Tailoring { object, migrated, settings: self.settings, catalog: &self.cx.config.catalog }
            .cases()
    }

    /// Whether one of the object's containers needs a known case.
    pub fn needs_case(&self, view: &View, sighting: &Sighting, coverage: &Coverage) -> bool {
        self.cases(view, sighting).iter().any(|case| self.is_tailored(case, coverage))
    }

    pub fn has_tailored(&self, task: &FileTask, coverage: &Coverage) -> bool {
        task.wanted.iter().any(|(view, sighting, _)| self.needs_case(view, sighting, coverage))
    }

    /// Whether the table of counts has the wrong claim for the case, or none.
    fn is_tailored(&self, case: &KnownCase, coverage: &Coverage) -> bool {
        let catalog = &self.cx.config.catalog;
        let device = catalog.device(&case.claims[0].resource);
        device.is_some_and(|device| coverage.shared.contains(&device.row.resource))
            || !tailoring::is_tabulated(case, &coverage.whole, self.settings, catalog)
    }

    /// The tailored ones among `cases`, and the stored ones of values that this run does not have.
    /// They are `is_placed` if a node selector decides what one of their limits stands for.
    fn known(
        &self,
        mut cases: Vec<KnownCase>,
        is_placed: bool,
        coverage: &Coverage,
    ) -> Vec<KnownCase> {
        let is_tailored = Vec::from_iter(cases.iter().map(|case| self.is_tailored(case, coverage)));
        let mut by_limits = BTreeMap::new();
        let is_ambiguous = cases.iter().zip(&is_tailored).any(|(case, is_tailored)| {
            let own = is_tailored.then_some((&case.claims, &case.replaces));
            *by_limits.entry((&case.when.limits, case.when.plain)).or_insert(own) != own
        });
        let api = self.settings.claims.version.api_version();
        let keeps_stored = !self.settings.refresh
            && !self.has_stale_ladders()
            && self.stored.is_some_and(|it| it.writes(api));
        let reads_placement = is_ambiguous
            || is_placed
            || cases.iter().any(|case| case.when.has_filters())
            || keeps_stored && coverage.reads_placement()
            || self.settings.lift_node_selectors
            || self.settings.align_nics;
        cases.iter_mut().filter(|_| !reads_placement).for_each(|case| case.when.placement = None);

        let stored = coverage.known.iter().filter(|stored| {
            keeps_stored
                && stored.when.placement.is_some() == reads_placement
                && cases.iter().all(|case| case.when != stored.when)
        });
        let tailored =
            cases.iter().zip(is_tailored).filter_map(|(case, is_so)| is_so.then_some(case));
        let sorted =
            stored.chain(tailored).map(|case| (json!(case.when).to_string(), case.clone()));
        BTreeMap::from_iter(sorted).into_values().collect()
    }

    /// Whether the stored helper has ladders, and the chart has come under a queue or scheduler that takes none.
    pub fn has_stale_ladders(&self) -> bool {
        self.settings.plain_for.is_some()
            && self.stored.is_some_and(|it| !it.coverage.has(Feature::AlwaysPlain))
    }

    /// Those of this run that shape the helper.
    fn flags(&self, coverage: &Coverage) -> BTreeSet<String> {
        let has_cases = !coverage.known.is_empty();
        let matter = [
            (SHARING, has_cases || !coverage.whole.is_empty()),
            (ALIGN_NICS, true),
            (REPLACE, has_cases),
            (LIFT, has_cases && !self.has_flag(REPLACE)),
        ];
        let used = matter.into_iter().filter(|(flag, matters)| *matters && self.has_flag(flag));
        used.map(|(flag, _)| flag.to_owned()).collect()
    }

    fn has_flag(&self, flag: &str) -> bool {
        match flag {
            SHARING => self.settings.claims.sharing.is_some(),
            ALIGN_NICS => self.settings.align_nics,
            REPLACE => self.settings.replace_node_selectors,
            LIFT => self.settings.lift_node_selectors,
            _ => false,
        }
    }

    /// A flag that the stored helper was written with, and without which it is left as it is.
    /// `--refresh` drops only those that no share, NIC or replaced label depends on.
    pub fn missing_flag(&self) -> Option<&str> {
        let is_nic =
            |name: &String| nics::rows(&self.cx.config.nics).any(|it| it.resource == *name);
        let depends_on = |case: &KnownCase, flag: &str| match flag {
            SHARING => true,
            ALIGN_NICS => case.when.limits.keys().any(is_nic),
            REPLACE => !case.replaces.is_empty(),
            _ => false,
        };
        let known = &self.stored?.coverage.known;
        self.lacking_flags()
            .find(|flag| !self.settings.refresh || known.iter().any(|case| depends_on(case, flag)))
    }

    /// Those that the stored helper was written with, and this run was not given.
    pub fn lacking_flags(&self) -> impl Iterator<Item = &str> {
        let flags = self.stored.into_iter().flat_map(|stored| &stored.coverage.flags);
        flags.map(String::as_str).filter(|flag| !self.has_flag(flag))
    }

    /// Another option without which the stored helper is left as it is. `--refresh` drops any.
    pub fn missing_option(&self) -> Option<&str> {
        self.lacking_options().pop_first().filter(|_| !self.settings.refresh)
    }

    /// Those that the stored helper was written with, and that this run lacks or gives another value.
    pub fn lacking_options(&self) -> BTreeSet<&str> {
        let Some(Stored { coverage, .. }) = self.stored else { return BTreeSet::new() };
        let given = options::words(self.settings, coverage, &self.cx.config.catalog);
        let lacking = coverage.options.iter().filter(|word| !given.contains(*word));
        lacking.map(|word| options::name(word)).collect()
    }

    /// Whether any pod may have whole devices for a limit, as nothing such as time-slicing stands against it.
    fn is_whole_anywhere(&self, row: &str) -> bool {
        let pod = sample_pod(row);
        matches!(migrate::decide(self.cx, self.subject(&pod)), Outcome::Migrated(_))
            && sharing::allotments(self.cx, self.subject(&pod)).values().all(is_whole)
    }

    fn whole(&self, rows: &BTreeSet<String>) -> BTreeMap<String, Allotment> {
        let allotment = |row: &String| {
            let all = sharing::allotments(self.cx, self.subject(&sample_pod(row)));
            Some((row.clone(), all.into_values().find(is_whole)?))
        };
        rows.iter().filter_map(allotment).collect()
    }

    fn subject<'s>(&'s self, object: &'s Value) -> Subject<'s> {
        let (file, settings) = (&self.deployed.chart.folder, self.settings);
        Subject { object, unknowns: Unknowns::NONE, file, settings, namespaces: &[], salt: None }
    }
}

/// With one device of a row of the catalog.
fn sample_pod(row: &str) -> Value {
    let limits = json!({row.replace('*', "1g.10gb"): 1});
    let container = json!({"name": "main", "resources": {"limits": limits}});
    json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}})
}
