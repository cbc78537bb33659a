//! A pod's `tolerations`: what they hold, as an expression, and the edit that adds the claim's.

use std::collections::BTreeSet;

use serde_json::Value;

use super::writer::{Writer, tag};
use crate::dra;
use crate::model::Data;
use crate::sources::helm::source::{Block, Expression, Lifter, Outline, Part, Printer};
use crate::syntax::gotmpl::{Keyword, Operand, Pipeline, Term};
use crate::syntax::yaml;
use crate::text::Span;

pub struct Tolerations {
    /// `None` if the helper need not know them.
    pub data: Option<Expression>,
    form: Form,
}

enum Form {
    /// The claim's tolerations get a key of their own, and the lines of these keys give way to it.
    Replaced(Vec<usize>),
    /// The list that is printed is named at these places, each with whether it is an argument.
    Named(Vec<(Span, bool)>),
    /// A list that is written out, and gains an item at this offset and column.
    Extended(usize, usize),
    /// A list that is written out, and tolerates every accelerator of the helper.
    Sufficient,
}

impl Tolerations {
    /// `keys` are the pod's lines with that key, and `resources` the accelerators that the helper covers.
    pub fn read(lifter: &Lifter, keys: &[usize], resources: &BTreeSet<String>) -> Option<Self> {
        let outline = lifter.outline;
        if keys.iter().any(|key| outline.lines[*key].has_tags) {
            return None;
        }
        if let [key] = keys
            && let Some(found) =
                written_out(lifter, *key, resources).or_else(|| named(lifter, *key))
        {
            return Some(found);
        }
        let data = |key: &usize| {
            let printer = only_printer(outline, *key)?;
            Some(
                lifter
                    .data(printer, "fromYamlArray")?
                    .under(lifter.conditions(printer.node.span.start)?),
            )
        };
        let lists = keys.iter().rev().map(data).collect::<Option<Vec<_>>>()?;
        Some(Self { data: Expression::joined("or", lists), form: Form::Replaced(keys.to_vec()) })
    }

    /// Lines to print beside `resourceClaims`.
    pub fn own_key(&self, claim: &str, column: usize) -> Vec<String> {
        let line = format!(
            "tolerations: {}",
            tag(format!("toYaml {claim}.tolerations | nindent {}", column + 2))
        );
        Vec::from_iter(matches!(self.form, Form::Replaced(_)).then_some(line))
    }

    pub fn edit(&self, outline: &Outline, claim: &str, writer: &mut Writer) {
        let added = format!("{claim}.tolerations");
        match &self.form {
            Form::Replaced(keys) => {
                keys.iter().for_each(|key| {
                    writer.enclose(outline.extent(*key), &[tag(format!("if not {claim}.name"))])
                });
            }
            Form::Named(places) => places
                .iter()
                .for_each(|(span, is_argument)| writer.prefer(*span, &added, *is_argument)),
            Form::Extended(offset, column) => {
                let print =
                    format!("with {added} }}}}{{{{ toYaml . | nindent {column} }}}}{{{{ end");
                writer.insert(*offset, *column, &[tag(print)]);
            }
            Form::Sufficient => {}
        }
    }
}

fn only_printer<'t>(outline: &Outline<'t>, key: usize) -> Option<Printer<'t>> {
    match (&outline.lines[key].entry()?.1[..], &outline.lines[outline.below(key)]) {
        ([], [line]) => line.printer(),
        (inline, []) => Part::printer(inline),
        _ => None,
    }
}

/// A list that always starts with items that are written out.
fn written_out(lifter: &Lifter, key: usize, resources: &BTreeSet<String>) -> Option<Tolerations> {
    let outline = lifter.outline;
    let is_fixed = |at: &usize| {
        let line = &outline.lines[*at];
        line.actions().next().is_none()
            && !line.has_tags
            && lifter.entered(line.start).is_some_and(|blocks| blocks.is_empty())
    };
    let fixed = Vec::from_iter((key..outline.below(key).end).take_while(is_fixed));
    let text = fixed
        .iter()
        .map(|at| &outline.lines[*at])
        .map(|line| format!("{}{}\n", " ".repeat(line.margin), line.span.of(outline.text)));
    let data: Value = yaml::values(&String::from_iter(text)).ok()?.pop()?;
    let items = data["tolerations"].items();
    let is_tolerated = |resource: &String| items.iter().any(|item| dra::tolerates(item, resource));
    let form = if resources.iter().all(is_tolerated) {
        Form::Sufficient
    } else if fixed.len() == 1 + outline.below(key).len()
        && fixed.len() > 1
        && !resources.iter().any(is_tolerated)
    {
        Form::Extended(outline.extent(key).end, outline.lines[key + 1].margin)
    } else {
        return None;
    };
    Some(Tolerations { data: None, form })
}

/// A list that is printed from one value, under conditions that test nothing else.
fn named(lifter: &Lifter, key: usize) -> Option<Tolerations> {
    let (outline, text) = (lifter.outline, lifter.outline.text);
    let blocks = lifter.entered(outline.lines[key].start)?;
    let (list, data) = match only_printer(outline, key) {
        Some(printer) if lifter.entered(printer.node.span.start)? == blocks => {
            (printer.encoded(text)?, lifter.data(printer, "")?)
        }
        _ => {
            let range = ranged(lifter, key, blocks.len())?;
            (range.span(), lifter.pipeline(&range.commands)?)
        }
    };
    let is_alone = |block: &Block| {
        let lines = outline.lines
            [outline.lines.partition_point(|line| line.start < block.node.span.start)..]
            .iter()
            .take_while(|line| line.start < block.node.span.end);
        block.node.branches().len() == 1 && lines.count() == 1 + outline.below(key).len()
    };
    let places = match &blocks[..] {
        [] => vec![(list, true)],
        [block] if is_alone(block) => {
            let condition = block.branch().pipeline.as_ref()?;
            match block.branch().keyword {
                Keyword::With if list.of(text) == "." => vec![(condition.span(), false)],
                Keyword::If => vec![tested(condition, list.of(text), text)?, (list, true)],
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(Tolerations { data: Some(data), form: Form::Named(places) })
}

/// The pipeline of a `range` that prints all lines of the list.
fn ranged<'t>(lifter: &Lifter<'_, 't>, key: usize, depth: usize) -> Option<&'t Pipeline> {
    let lines = &lifter.outline.lines[lifter.outline.below(key)];
    let block = *lifter.entered(lines.first()?.start)?.get(depth)?;
    let prints_all = lines.iter().all(|line| block.body().contains(line.span))
        && block.branch().keyword == Keyword::Range;
    block.branch().pipeline.as_ref().filter(|_| prints_all)
}

/// Where `condition` names `list`, if it tests nothing else.
fn tested(condition: &Pipeline, list: &str, text: &str) -> Option<(Span, bool)> {
    let is_value = |operand: &&Operand| matches!(operand.term, Term::Dot | Term::Variable(_));
    let values =
        condition.all_commands().into_iter().flat_map(|command| &command.operands).filter(is_value);
    let source = condition.span().of(text);
    let at = source.find(list).filter(|at| {
        values.count() == 1
            && source[at + list.len()..].chars().next().is_none_or(|c| " )".contains(c))
    })?;
    let start = condition.span().start + at;
    Some((Span::new(start, start + list.len()), source != list))
}
