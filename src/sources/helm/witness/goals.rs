//! The places in templates that some render should reach, and the conditions on the way to each.

use super::trace::{Outcomes, Trace};
use crate::catalog::Catalog;
use crate::migrate::{self, SIDES};
use crate::model::{DataPath, Location, Step};
use crate::render::helm::Template;
use crate::sources::helm::helper::Stored;
use crate::sources::helm::mentions::{Mention, accelerators_in, is_accelerator, is_bystander};
use crate::sources::helm::source::{Calls, Outline, Part};
use crate::syntax::gotmpl::{Branch, Node, Operand, Pipeline};
use crate::text::Span;

/// How many calls deep, and by how many ways, a named template is followed to a file.
const MAX_CALLS: usize = 6;
const MAX_WAYS: usize = 4;

pub struct Goal<'t> {
    pub template: &'t Template,
    pub span: Span,
    pub purpose: Purpose,
    /// The deployment to start from, if not the first.
    pub deployment: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A line that is a limit wherever it is printed.
    Limit,
    /// Something that may print one.
    Lead,
}

/// A condition, and the outcome that leads on.
#[derive(Clone, Copy)]
pub struct Turn<'t> {
    pub template: &'t Template,
    pub branch: &'t Branch,
    pub is_taken: bool,
}

/// Outermost first.
pub type Way<'t> = Vec<Turn<'t>>;

pub fn find<'t>(
    templates: &[&'t Template],
    mentions: &[Mention],
    unreached: &[&Mention],
    covers_all: bool,
    catalog: &Catalog,
) -> Vec<Goal<'t>> {
    let named = mentions.iter().find(|mention| !mention.is_limit);
    let needles = catalog.needles();
    let names_device = |template: &&Template| {
        accelerators_in(&template.file.text, catalog).any(|name| catalog.device(name).is_some())
    };
    let has_device = !mentions.is_empty() || templates.iter().any(names_device);
    let mut goals = Vec::new();
    for template in
        templates.iter().copied().filter(|template| Stored::read(&template.file).is_none())
    {
        let text = &template.file.text;
        let names_any = needles.iter().any(|needle| text.contains(needle));
        if !names_any
            && !(text.contains("resources")
                && (covers_all || named.is_some() || !unreached.is_empty()))
        {
            continue;
        }
        let outline = Outline::new(text, &template.nodes);
        let mut add =
            |span, purpose, deployment| goals.push(Goal { template, span, purpose, deployment });
        for (at, line) in outline.lines.iter().enumerate() {
            let is_under_side = || {
                outline
                    .parent(at)
                    .and_then(|parent| outline.lines[parent].key())
                    .is_some_and(|key| SIDES.contains(&key))
            };
            let span = Span::new(line.start, line.span.end);
            let is_zero = || matches!(line.entry().as_ref().map(|(_, value)| &value[..]), Some([Part::Text(count)]) if count.trim_matches(['"', '\'']) == "0");
            match line.key() {
                // A share that only some values add is for the helper's guard, and no reason to refuse the device.
                Some(key)
                    if is_accelerator(key, catalog)
                        && has_device
                        && catalog.device(key).is_none() => {}
                Some(key) if is_accelerator(key, catalog) && !is_zero() => {
                    add(span, if is_under_side() { Purpose::Limit } else { Purpose::Lead }, None)
                }
                Some("resources") if covers_all => add(span, Purpose::Lead, None),
                Some(key)
                    if !is_bystander(key)
                        && migrate::written_limits(span.of(text), catalog).next().is_some() =>
                {
                    add(span, Purpose::Lead, None)
                }
                None if line.entry().is_some()
                    && (named.is_some()
                        || accelerators_in(span.of(text), catalog).next().is_some())
                    && is_under_side() =>
                {
                    add(span, Purpose::Lead, named.map(|mention| mention.deployment));
                }
                _ => {}
            }
        }
        for node in outline
            .nodes_within(Span::new(0, text.len()))
            .into_iter()
            .filter(|node| node.branches().is_empty())
        {
            let operands = Vec::from_iter(
                node.pipelines()
                    .flat_map(Pipeline::all_commands)
                    .flat_map(|command| &command.operands),
            );
            let is_in_toleration = outline
                .line_at(node.span.start)
                .is_some_and(|at| outline.lines[at].key() == Some("key"));
            if !is_in_toleration
                && operands
                    .iter()
                    .filter_map(|operand| operand.as_str())
                    .any(|text| accelerators_in(text, catalog).next().is_some())
            {
                add(node.span, Purpose::Lead, None);
            }
            let read = unreached.iter().find(|mention| {
                operands.iter().any(|operand| reads(operand, &mention.at.parent().parent()))
            });
            read.into_iter()
                .for_each(|mention| add(node.span, Purpose::Lead, Some(mention.deployment)));
        }
    }
    goals
}

fn reads(operand: &Operand, value: &DataPath) -> bool {
    let fields = operand.fields.iter().skip_while(|field| *field != "Values").skip(1);
    !value.0.is_empty()
        && fields
            .take(value.0.len())
            .map(|field| Step::Key(field.into()))
            .eq(value.0.iter().cloned())
}

impl<'t> Goal<'t> {
    /// None for a named template that nothing calls by its name.
    pub fn ways(&self, calls: &Calls<'t>) -> Vec<Way<'t>> {
        ways(self.template, self.span.start, calls, MAX_CALLS)
    }

    pub fn is_met(&self, ways: &[Way], trace: &Trace) -> bool {
        !trace.is_empty
            && ways.iter().any(|way| progress(way, trace) == way.len())
            && self.idle_counts(trace).is_empty()
    }

    pub fn idle_counts(&self, trace: &Trace) -> Vec<DataPath> {
        trace.idle_counts(&self.template.file.path, self.span)
    }

    pub fn location(&self) -> Location {
        Location::new(&self.template.file, self.span)
    }
}

fn ways<'t>(
    template: &'t Template,
    offset: usize,
    calls: &Calls<'t>,
    depth: usize,
) -> Vec<Way<'t>> {
    let blocks = Outline::blocks_in(&template.nodes, offset);
    let turns = blocks.iter().filter(|block| block.defined_name().is_none()).flat_map(|block| {
        let failed =
            block.earlier().iter().map(|branch| Turn { template, branch, is_taken: false });
        failed.chain(block.branch().pipeline.as_ref().map(|_| Turn {
            template,
            branch: block.branch(),
            is_taken: true,
        }))
    });
    let own = Vec::from_iter(turns);
    let Some(name) = blocks.first().and_then(|block| block.defined_name()) else {
        let is_partial = template
            .file
            .path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"));
        return if is_partial { Vec::new() } else { vec![own] };
    };
    let to_caller = |(caller, node): &(&'t Template, &'t Node)| {
        ways(caller, node.span.start + 1, calls, depth - 1)
    };
    let callers = calls.callers(name).iter().take(if depth == 0 { 0 } else { MAX_WAYS });
    callers.flat_map(to_caller).take(MAX_WAYS).map(|way| [way, own.clone()].concat()).collect()
}

/// How many of the way's first turns a render took.
pub fn progress(way: &Way, trace: &Trace) -> usize {
    let is_made = |turn: &&Turn| {
        turn.outcomes(trace)
            .is_some_and(|outcomes| if turn.is_taken { outcomes.held } else { outcomes.failed })
    };
    way.iter().take_while(is_made).count()
}

impl Turn<'_> {
    pub fn outcomes<'r>(&self, trace: &'r Trace) -> Option<&'r Outcomes> {
        trace.outcomes(&self.template.file.path, self.branch.tag.span)
    }
}
