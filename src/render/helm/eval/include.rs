//! `include`, `template` and `tpl`.

use std::path::Path;
use std::sync::Arc;

use super::evaluator::{Evaluator, Frame};
use crate::render::helm::budget::Bounded;
use crate::render::helm::chart::Template;
use crate::render::helm::value::{Kind, MarkKind, Reads, Text, Value};
use crate::syntax::gotmpl::Node;
use crate::text::{Encoding, SourceFile};

/// How often a template may be inside itself in branches on trial, where no data ends a recursion.
const MAX_TRIAL_RECURSION: usize = 2;
/// What a byte of a template costs to parse, in bytes of the budget.
const PARSE_COST: usize = 128;

impl Evaluator<'_> {
    pub(super) fn include_named(&mut self, name: &Value, argument: &Value) -> Bounded<Value> {
        let printed = match (name.as_str(), name.doubt()) {
            (_, Some(why)) => Value::stand_in(why),
            (Some(text), None) => self.include(text, argument)?,
            (None, None) => {
                self.failed(format!("`include` takes a name, not a {}", name.kind_name()))?
            }
        };
        Ok(printed.fed_by(&name.reads))
    }

    pub(super) fn include(&mut self, name: &str, argument: &Value) -> Bounded<Value> {
        let layers = self.layers;
        let inline = self
            .inline_definitions
            .iter()
            .rfind(|template| template.definition(name).is_some())
            .cloned();
        let found = match &inline {
            Some(template) => template.definition(name).map(|nodes| (template, nodes)),
            None => (layers.index.definitions.get(name))
                .and_then(|all| all.iter().rfind(|definition| layers.is_enabled(definition.member)))
                .and_then(|found| match found.is_file {
                    true => Some((&found.template, found.template.nodes.as_slice())),
                    false => Some((&found.template, found.template.definition(name)?)),
                }),
        };
        // In a summary, a call of its own name stands for what the summary leaves open.
        let summary = || {
            let mut summaries = layers.index.summaries.iter();
            let summary = summaries.find_map(|it| Some((it, it.definition(name)?)));
            summary.filter(|_| self.callers.iter().all(|caller| *caller != name))
        };
        let is_inline = inline.is_some() || found.is_none();
        let Some((template, nodes)) = found.or_else(summary) else {
            return self.undefined(name, argument);
        };
        let is_endless =
            || self.callers.iter().filter(|caller| **caller == name).count() > MAX_TRIAL_RECURSION;
        if self.on_trial > 0 && is_endless() {
            let cause = format!("the template `{name}` calls itself on data that is not known");
            return Ok(Value::stand_in(
                self.unknown(cause, "set that data in the chart's values")?,
            ));
        }
        self.callers.push(name.into());
        let (text, reads) = self.run(template, nodes, is_inline, argument)?;
        self.callers.pop();
        Ok(Value::from(text).fed_by(&reads))
    }

    fn run(
        &mut self,
        template: &Arc<Template>,
        nodes: &[Node],
        is_inline: bool,
        dot: &Value,
    ) -> Bounded<(Text, Reads)> {
        self.budget.steps(4)?;
        let position = self.position.clone();
        let mut frame = Frame::new(template, is_inline, dot);
        self.block(&mut frame, nodes, dot)?;
        self.position = position;
        Ok((frame.out, frame.reads))
    }

    fn undefined(&mut self, name: &str, argument: &Value) -> Bounded<Value> {
        let help = if let Some(missing) = &self.layers.index.missing {
            let copy = missing.failure.clone().unwrap_or_else(|| {
                format!(
                    "a library can also come from `--chart {}=PATH` or `--fetch-charts`",
                    missing.name
                )
            });
            format!("run `helm dependency build`; {copy}")
        } else if self.layers.index.has_faults {
            "correct the files of the chart that cannot be read".into()
        } else {
            self.fail(format!("the template `{name}` is not defined"));
            "define it, or add the chart that does to `charts/`".into()
        };
        let why = self.unknown(format!("the template `{name}` is not defined"), help)?;
        Ok(Value::stand_in(why).fed_by(&argument.reads))
    }

    pub(super) fn tpl(&mut self, source: &Value, dot: &Value) -> Bounded<Value> {
        let Kind::Text(text) = &source.kind else {
            if source.unknown.is_none() {
                self.fail(format!("`tpl` takes a string, not a {}", source.kind_name()));
            }
            return Ok(Value { kind: Value::from("").kind, ..source.clone() });
        };
        self.budget.bytes(text.weight())?;
        if !text.string.contains("{{") {
            return Ok(Value {
                kind: Value::from(Text::clone(text).without_no_value()).kind,
                ..source.clone()
            });
        }
        let template = match self.parse(&text.string)? {
            Ok(template) => template,
            Err(cause) => return self.failed(format!("`tpl` cannot parse its text: {cause}")),
        };
        let outer = self.inline_definitions.len();
        self.inline_definitions.extend(template.defined_names().next().map(|_| template.clone()));
        let (mut printed, reads) = self.run(&template, &template.nodes, true, dot)?;
        self.inline_definitions.truncate(outer);
        printed.runs.clear();
        if let Some(why) = source.doubt() {
            printed.mark(0, &why, MarkKind::Guess { is_indented: false });
        }
        Ok(Value::from(printed.without_no_value()).fed_by(&source.reads).fed_by(&reads))
    }

    fn parse(&mut self, text: &str) -> Bounded<Result<Arc<Template>, String>> {
        if let Some(template) = self.parsed.get(text) {
            return Ok(Ok(template.clone()));
        }
        self.budget.bytes((text.len() + 64) * PARSE_COST)?;
        let file = SourceFile::new(Path::new("tpl").into(), text.into(), Encoding::Utf8);
        let parsed = Template::parse(Arc::new(file), "tpl".into())
            .map(Arc::new)
            .map_err(|error| error.cause);
        self.parsed.extend(parsed.iter().map(|template| (text.into(), template.clone())));
        Ok(parsed)
    }
}
