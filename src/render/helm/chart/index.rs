//! A chart's tree laid flat, with its templates in the order that Helm gives them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::model::{Chart, MissingDependency, Requirement};
use super::summaries;
use super::template::Template;
use crate::model::DataPath;

/// Aliases of aliases multiply.
const MAX_MEMBERS: usize = 10_000;
const MAX_FILES: usize = 200_000;

/// A chart under one alias.
pub struct Member {
    pub chart: Arc<Chart>,
    /// Its alias or name.
    pub key: String,
    pub requirement: Requirement,
    pub parent: Option<usize>,
    pub children: HashMap<String, usize>,
    /// Where its values are in the root's.
    pub scope: DataPath,
    /// What Helm calls its folder, such as `parent/charts/alias`.
    pub path: String,
}

/// A file of a member, or a named template in it.
#[derive(Clone)]
pub struct Definition {
    pub member: usize,
    pub template: Arc<Template>,
    pub is_file: bool,
}

#[derive(Default)]
pub struct Index {
    /// The root comes first, and each parent before its children.
    pub members: Vec<Member>,
    pub by_folder: HashMap<PathBuf, Vec<usize>>,
    /// What each name may call. The last one of an enabled chart counts.
    pub definitions: HashMap<String, Vec<Definition>>,
    /// Whether the tree is past the limits, so that some of it is left out.
    pub is_cut_short: bool,
    /// The first dependency that is not at hand.
    pub missing: Option<MissingDependency>,
    /// What is known of the named templates of such dependencies.
    pub summaries: Vec<Arc<Template>>,
    pub has_faults: bool,
}

impl Member {
    pub fn name_of(&self, template: &Template) -> String {
        format!("{}/{}", self.path, template.name)
    }
}

impl Index {
    pub fn of(chart: &Chart) -> Arc<Self> {
        let index = chart.index.0.get_or_init(|| Arc::new(Self::build(chart)));
        index.clone().downcast().expect("only an index is stored there")
    }

    fn build(root: &Chart) -> Self {
        let mut index = Self::default();
        index.members.push(Member {
            chart: Arc::new(root.clone()),
            key: root.name.clone(),
            requirement: Requirement::default(),
            parent: None,
            children: HashMap::new(),
            scope: DataPath::ROOT,
            path: root.name.clone(),
        });
        let (mut at, mut files) = (0, 0);
        while let Some(chart) = index.members.get(at).map(|member| member.chart.clone()) {
            index.by_folder.entry(chart.folder.clone()).or_default().push(at);
            for missing in &chart.missing {
                index.missing.get_or_insert_with(|| missing.clone());
                index.summaries.extend(summaries::of(missing));
            }
            index.has_faults |= !chart.faults.is_empty();
            for subchart in &chart.subcharts {
                let next = index.members.len();
                files += subchart.chart.templates.len();
                index.is_cut_short |= next >= MAX_MEMBERS || files > MAX_FILES;
                let parent = &mut index.members[at];
                if index.is_cut_short
                    || *parent.children.entry(subchart.key.clone()).or_insert(next) != next
                {
                    continue;
                }
                let member = Member {
                    chart: subchart.chart.clone(),
                    key: subchart.key.clone(),
                    requirement: subchart.requirement.clone(),
                    parent: Some(at),
                    children: HashMap::new(),
                    scope: parent.scope.key(&subchart.key),
                    path: format!("{}/charts/{}", parent.path, subchart.key),
                };
                index.members.push(member);
            }
            at += 1;
        }
        for (name, file) in index.files_of(0..index.members.len()) {
            index.define(name, file);
        }
        index
    }

    fn define(&mut self, file_name: String, file: Definition) {
        let template = &file.template;
        for name in template.defined_names() {
            let known = self.definitions.entry(name.into()).or_default();
            let is_blank = template.definition(name).is_none_or(|nodes| template.is_blank(nodes));
            known.insert(
                if is_blank { 0 } else { known.len() },
                Definition { is_file: false, ..file.clone() },
            );
        }
        self.definitions.entry(file_name).or_default().push(file);
    }

    /// The files of these members with their names, as Helm parses and runs them: the deepest
    /// first, and then against the alphabet.
    pub fn files_of(&self, members: impl Iterator<Item = usize>) -> Vec<(String, Definition)> {
        let mut files = Vec::new();
        for at in members {
            let member = &self.members[at];
            for template in &member.chart.templates {
                if !member.chart.is_library || template.is_partial() {
                    let file = Definition { member: at, template: template.clone(), is_file: true };
                    files.push((member.name_of(template), file));
                }
            }
        }
        files.sort_by_cached_key(|(name, _)| Reverse((name.matches('/').count(), name.clone())));
        files
    }

    /// A member and the members above it.
    pub fn lineage(&self, member: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(member), |&at| self.members[at].parent)
    }
}
