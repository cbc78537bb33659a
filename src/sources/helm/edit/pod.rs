//! One pod in the usual form: all that its claim is computed from, or why that cannot be told.

use super::owner::Owner;
use super::resources::{Resources, exclude_each_other};
use super::tolerations::Tolerations;
use super::written::{KUEUE_LABEL, WrittenPod, WrittenResources};
use crate::catalog::Catalog;
use crate::sources::helm::helper::{Coverage, Feature};
use crate::sources::helm::source::{Calls, Expression, Lifter, Outline};
use crate::syntax::gotmpl::{Command, Node, Operand, Pipeline, Term};
use crate::text::Span;

/// Fields of a pod that the edit adds to or passes on, and so must see.
const WATCHED: [&str; 4] = ["tolerations", "resourceClaims", "nodeName", "schedulerName"];

/// Completes "the usual form does not fit, because".
pub type Misfit = &'static str;

pub struct EditablePod {
    /// The line with the key above its fields, and the one at the top of its object.
    pub spec: usize,
    pub root: usize,
    pub column: usize,
    pub owner: Owner,
    /// For the helper's `claim`.
    pub arguments: Vec<(&'static str, Expression)>,
    pub features: Vec<Feature>,
    pub resources: Vec<Resources>,
    pub tolerations: Tolerations,
}

pub struct PodReader<'r, 't> {
    pub outline: &'r Outline<'t>,
    pub calls: &'r Calls<'t>,
    pub coverage: &'r Coverage,
    pub catalog: &'r Catalog,
}

impl PodReader<'_, '_> {
    pub fn read(&self, spec: usize, written: &WrittenPod) -> Result<EditablePod, Misfit> {
        let outline = self.outline;
        let block_key = |offset| {
            outline.line_at(offset).filter(|at| {
                let line = &outline.lines[*at];
                !line.has_tags && line.entry().is_some_and(|(_, value)| value.is_empty())
            })
        };
        let (spec, root) = block_key(spec)
            .zip(block_key(written.root))
            .ok_or("the pod is not written as a block")?;
        let column = outline
            .children(spec)
            .iter()
            .find_map(|at| outline.lines[*at].outer_column())
            .ok_or("its fields are computed")?;
        self.check_fields(spec, column)?;
        if !written.keeps.is_disjoint(&self.coverage.accelerators) {
            return Err("its operator needs the limit of some accelerators");
        }

        let lifter = Lifter { outline, to: outline.lines[spec].span.end };
        let (resources, asked) = self.resources(&lifter, spec, written)?;
        let inside = outline.nodes_within(Span::new(lifter.to, outline.extent(spec).end));
        if self.calls.changes_values(&inside) {
            return Err("a template that it calls changes the values");
        }
        let tolerations = Tolerations::read(
            &lifter,
            &outline.children_named(spec, "tolerations"),
            &self.coverage.taints(),
        )
        .ok_or("its tolerations are computed")?;
        let mut arguments = vec![
            ("values", self.values(&lifter).ok_or("its template is not given the chart's values")?),
            ("resources", asked),
        ];
        arguments.extend(tolerations.data.clone().map(|data| ("tolerations", data)));
        let mut features = Vec::new();
        for feature in [Feature::NodeName, Feature::SchedulerName] {
            let lines = outline.children_named(spec, feature.name());
            if !lines.is_empty() {
                arguments.push((
                    feature.name(),
                    lifter.value_of(&lines).ok_or("its node or scheduler is computed")?,
                ));
                features.push(feature);
            }
        }
        arguments.extend(self.plain(spec, root, written)?.map(|plain| ("plain", plain)));
        features.extend(
            arguments
                .iter()
                .any(|(name, _)| ["plain", "schedulerName"].contains(name))
                .then_some(Feature::Plain),
        );

        let may_be_hook =
            written.is_hook || written.kinds.iter().any(|kind| kind == "Job" || kind == "Pod");
        let owner = Owner::read(outline, root, may_be_hook).ok_or("its metadata is computed")?;
        let is_test = |annotations: &Expression| {
            !written.is_hook
                && annotations.bare().starts_with("dict ")
                && !annotations.bare().contains('|')
        };
        let owner = Owner {
            annotations: owner.annotations.filter(|annotations| !is_test(annotations)),
            ..owner
        };
        features.extend(owner.annotations.as_ref().map(|_| Feature::Hooks));
        Ok(EditablePod { spec, root, column, owner, arguments, features, resources, tolerations })
    }

    /// A key that is added must not be there already, under any values.
    fn check_fields(&self, spec: usize, column: usize) -> Result<(), Misfit> {
        let outline = self.outline;
        if !outline.children_named(spec, "resourceClaims").is_empty() {
            return Err("it can have claims of its own");
        }
        let passes_through = |node: &Node| {
            let commands = node.pipelines().flat_map(Pipeline::all_commands);
            commands
                .filter_map(Command::function)
                .any(|name| ["toYaml", "toJson", "tpl"].contains(&name))
        };
        let (mut list, mut is_opaque) = (None, false);
        for at in outline.children(spec) {
            let (line, previous) = (&outline.lines[at], &outline.lines[at - 1]);
            let follows_key = previous.entry().is_some_and(|(_, value)| value.is_empty());
            if line.is_item() || line.key().is_some() || follows_key {
                // A list whose items stand at the column of its key may go on in an action.
                list = (line.key().is_none() || line.is_item()).then_some(at);
                continue;
            }
            let tag = outline
                .blocks(line.start)
                .last()
                .map_or("", |block| block.branch().tag.span.of(outline.text));
            let names_spec = [tag, line.span.of(outline.text)]
                .iter()
                .any(|text| text.to_ascii_lowercase().contains("spec"));
            let is_field = line.column() == Some(column) && (list.is_none() || names_spec);
            is_opaque |= line
                .actions()
                .any(|node| self.calls.reaches(node, &WATCHED) || is_field && passes_through(node))
                || is_field && line.printer().is_none();
        }
        if is_opaque { Err("an action can print any field of the pod") } else { Ok(()) }
    }

    /// Whether other `resources`, or a template that prints containers, name a value that `seen` do.
    fn is_read_for_another_container(&self, spec: usize, seen: &[&Resources]) -> bool {
        let outline = self.outline;
        let words = seen.iter().flat_map(|own| own.data.bare().split([' ', '(', ')']));
        let values =
            words.map(|word| word.trim_start_matches('$')).filter(|it| it.starts_with(".Values."));
        let spellings =
            Vec::from_iter(values.flat_map(|it| [' ', ')', '}'].map(|end| format!("{it}{end}"))));
        let spellings = Vec::from_iter(spellings.iter().map(String::as_str));
        let reads = |at: usize| {
            let line = &outline.lines[at];
            if line.key() == Some("resources") {
                let text = outline.extent(at).of(outline.text);
                let is_beside = |own: &&Resources| {
                    !exclude_each_other(outline, &[line.start, outline.lines[own.line].start])
                };
                return spellings.iter().any(|it| text.contains(it)) && seen.iter().any(is_beside);
            }
            let list = || outline.lines[outline.parent(at)?].key();
            line.printer().is_some()
                && matches!(list(), Some("containers" | "initContainers"))
                && line.actions().any(|node| self.calls.reaches(node, &spellings))
        };
        outline.below(spec).filter(|at| seen.iter().all(|own| own.line != *at)).any(reads)
    }

    /// The containers' `resources`, which must all stand for one claim, and what that claim is for.
    fn resources(
        &self,
        lifter: &Lifter,
        spec: usize,
        written: &WrittenPod,
    ) -> Result<(Vec<Resources>, Expression), Misfit> {
        let outline = self.outline;
        let read = |(offset, own): (&usize, &WrittenResources)| {
            let line =
                outline.line_at(*offset).filter(|line| outline.below(spec).contains(line))?;
            Some((
                Resources::read(lifter, line, own.is_listed, self.catalog)?,
                lifter.conditions(outline.lines[line].start)?,
            ))
        };
        let all = written
            .resources
            .iter()
            .map(read)
            .collect::<Option<Vec<_>>>()
            .ok_or("its resources are computed")?;
        let running = Vec::from_iter(
            written.resources.iter().filter(|(_, own)| !own.is_init).map(|(offset, _)| *offset),
        );
        let has_init = running.len() < all.len();
        let is_one_amount = all.iter().all(|(resources, _)| resources.data == all[0].0.data);
        // Under other values, a container that was not seen may print the same resources.
        let is_twin = |at: usize| {
            let twin = (outline.lines[at].key() == Some("resources"))
                .then(|| Resources::read(lifter, at, false, self.catalog))
                .flatten();
            twin.is_some_and(|twin| {
                all.iter().all(|(own, _)| own.line != at)
                    && all.iter().any(|(own, _)| own.data == twin.data)
            })
        };
        let is_any_list = |(offset, own): (&usize, &WrittenResources)| {
            let printer = outline.line_at(*offset).and_then(|at| outline.lines[at].printer());
            let data = printer.and_then(|it| it.encoded(outline.text));
            own.is_listed && data.is_some_and(|it| !it.of(outline.text).starts_with("(list "))
        };
        let seen = Vec::from_iter(all.iter().map(|(resources, _)| resources));
        if written.resources.iter().any(is_any_list)
            || self.is_read_for_another_container(spec, &seen)
            || !exclude_each_other(outline, &running)
            || has_init && !is_one_amount
            || outline.below(spec).any(is_twin)
        {
            return Err("several of its containers can have a limit");
        }
        let is_always_printed =
            is_one_amount && all.iter().any(|(_, conditions)| conditions.is_empty());
        let each = all.iter().map(|(resources, conditions)| match is_always_printed {
            true => resources.data.clone(),
            false => resources.data.clone().under(conditions.clone()),
        });
        let asked = Expression::joined("or", each).ok_or("it has no limit")?;
        Ok((all.into_iter().map(|(resources, _)| resources).collect(), asked))
    }

    /// The chart's values. A named template has them only where its caller put them.
    fn values(&self, lifter: &Lifter) -> Option<Expression> {
        let blocks = self.outline.blocks(lifter.to);
        let Some(definition) = blocks.first().filter(|block| block.defined_name().is_some()) else {
            return Some(Expression::operand("$.Values"));
        };
        let leads_to_values = |(command, operand): (&Command, &Operand)| {
            let fields =
                &operand.fields[..=operand.fields.iter().position(|field| field == "Values")?];
            let is_argument =
                !self.outline.blocks(command.span.start).iter().any(|block| block.changes_dot());
            match &operand.term {
                Term::Dot if is_argument => Some(Expression::operand("$").select(fields)),
                Term::Variable(_) => {
                    Some(lifter.term(&operand.term, command.span.start)?.select(fields))
                }
                _ => None,
            }
        };
        let pipelines =
            self.outline.nodes_within(definition.body()).into_iter().flat_map(Node::pipelines);
        let commands = pipelines.flat_map(Pipeline::all_commands);
        commands
            .flat_map(|command| command.operands.iter().map(move |operand| (command, operand)))
            .find_map(leads_to_values)
    }

    /// When the pod is under Kueue, or under a scheduler that its operator picks.
    fn plain(
        &self,
        spec: usize,
        root: usize,
        written: &WrittenPod,
    ) -> Result<Option<Expression>, Misfit> {
        let outline = self.outline;
        let lifter = Lifter { outline, to: outline.lines[spec].span.end };
        let start = (0..root).rev().find(|at| outline.lines[*at].is_separator()).unwrap_or(0);
        let body: Span = outline.body(outline.lines[root].start);
        let labels = (start..spec).filter(|at| {
            outline.lines[*at].key() == Some(KUEUE_LABEL) && body.contains(outline.lines[*at].span)
        });
        let labels = Vec::from_iter(labels);
        match (written.is_queued.contains(&true), written.is_queued.contains(&false)) {
            _ if !labels.is_empty() => {
                lifter.value_of(&labels).map(Some).ok_or("its queue is computed")
            }
            (true, true) => Err("only some values put it in a queue"),
            (is_queued, _) => Ok(is_queued.then(|| Expression::operand("true"))),
        }
    }
}
