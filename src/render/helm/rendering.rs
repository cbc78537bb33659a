//! One render of a chart.

use std::collections::HashMap;

use super::budget::{Budget, Runaway};
use super::chart::{Chart, Index};
use super::eval::{Condition, Evaluator, Failure};
use super::output::Printed;
use super::release::{Layers, Release, top_level_objects};
use crate::model::{DataPath, Location};

pub struct Rendering {
    /// Sorted by the names that Helm gives them.
    pub files: Vec<Printed>,
    /// Where Helm would have stopped, and where a bound stopped this render.
    pub failures: Vec<Failure>,
    /// Each `if`, `with` and `range` that was evaluated, also in named templates but not in what
    /// `tpl` parses. There is one for each distinct outcome and set of reads.
    pub conditions: Vec<Condition>,
    layers: Layers,
}

pub fn render(chart: &Chart, release: &Release) -> Rendering {
    render_assuming(chart, release, None)
}

/// `serves_apis` is the answer to each `.Capabilities.APIVersions.Has` that only a cluster could give.
pub fn render_assuming(chart: &Chart, release: &Release, serves_apis: Option<bool>) -> Rendering {
    let index = Index::of(chart);
    let layers = Layers::new(index.clone(), release.values.clone());
    let members = match &release.only {
        Some(folder) => index.by_folder.get(folder).cloned().unwrap_or_default(),
        None => (0..index.members.len()).collect(),
    };
    let mut files = index.files_of(members.into_iter().filter(|member| layers.is_enabled(*member)));
    files.retain(|(_, file)| !file.template.is_partial());

    let budget = Budget::for_files(files.len());
    let mut evaluator = Evaluator::new(&layers, &budget);
    evaluator.serves_apis = serves_apis;
    let objects = match index.is_cut_short {
        true => Err(Runaway("has more than the limit of 10,000 subcharts or 200,000 templates")),
        false => top_level_objects(&layers, release, &budget),
    };
    let objects = objects.unwrap_or_else(|runaway| {
        let location = Location::of_file(chart.folder.join("Chart.yaml").into());
        evaluator.give_up(location, format!("this chart {}", runaway.0));
        HashMap::new()
    });
    let mut printed = Vec::from_iter(files.into_iter().map(|(name, file)| {
        let member = &index.members[file.member];
        let text = evaluator.file(member, &file.template, objects.get(&file.member));
        Printed::new(name, file.template, member, text)
    }));
    printed.sort_by(|a, b| a.name.cmp(&b.name));
    let (failures, conditions) = evaluator.finish();
    tracing::debug!(
        "rendered {} with {} sets of values: {} files, {} failures",
        release.only.as_ref().unwrap_or(&chart.folder).display(),
        release.values.len(),
        printed.len(),
        failures.len()
    );
    Rendering { files: printed, failures, conditions, layers }
}

impl Rendering {
    /// Where the value at this path of the root chart's values was written: the strongest layer that has it.
    pub fn locate_value(&self, at: &DataPath) -> Option<Location> {
        self.layers.locate(at)
    }
}
