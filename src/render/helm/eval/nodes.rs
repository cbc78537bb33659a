//! Runs a file, node by node.

use std::rc::Rc;
use std::sync::Arc;

use super::evaluator::{Evaluator, Flow, Frame};
use crate::model::Location;
use crate::render::helm::budget::{Bounded, Budget};
use crate::render::helm::chart::{Member, Template};
use crate::render::helm::value::{Flavor, Link, MarkKind, Reads, Run, Text, Value};
use crate::syntax::gotmpl::{Node, NodeKind, Pipeline, Tag};
use crate::text::{Span, lines};

impl Evaluator<'_> {
    /// What one file prints. Once a bound is passed, that is one unknown.
    pub fn file(&mut self, member: &Member, template: &Arc<Template>, dot: Option<&Value>) -> Text {
        if let Some(dot) = dot.filter(|_| self.stopped.is_none()) {
            match self.run_file(member, template, dot) {
                Ok(text) => return text,
                Err(runaway) => {
                    let location = self
                        .location()
                        .unwrap_or_else(|| Location::of_file(template.file.path.clone()));
                    self.give_up(location, format!("this template {}", runaway.0));
                }
            }
        }
        let mut text = Text::default();
        self.stopped.iter().for_each(|why| text.mark(0, why, MarkKind::Lines));
        text
    }

    fn run_file(
        &mut self,
        member: &Member,
        template: &Arc<Template>,
        dot: &Value,
    ) -> Bounded<Text> {
        let names = [
            ("Name", member.name_of(template).into()),
            ("BasePath", format!("{}/templates", member.path).into()),
        ];
        if let Some(top) = dot.as_dict() {
            top.put("Template", Some(Value::dict(names, Flavor::Plain)));
        }
        self.position = None;
        let mut frame = Frame::new(template, false, dot);
        self.block(&mut frame, &template.nodes, dot)?;
        self.printed += frame.out.len();
        Budget::fits(self.printed)?;
        // Pieces and objects are made of it, which take more room.
        self.budget.bytes(frame.out.weight() * 3)?;
        Ok(frame.out)
    }

    /// Runs nodes in a scope of their own.
    pub(super) fn block<'t>(
        &mut self,
        frame: &mut Frame<'t>,
        nodes: &'t [Node],
        dot: &Value,
    ) -> Bounded<Flow> {
        let scope = frame.variables.len();
        let flow = self.nested(|evaluator| {
            evaluator.budget.steps(1 + nodes.len() / 4)?;
            for node in nodes {
                match evaluator.node(frame, node, dot)? {
                    Flow::Next => {}
                    jump => return Ok(jump),
                }
            }
            Ok(Flow::Next)
        });
        frame.variables.truncate(scope);
        flow
    }

    fn node<'t>(&mut self, frame: &mut Frame<'t>, node: &'t Node, dot: &Value) -> Bounded<Flow> {
        match &node.kind {
            NodeKind::Text if !node.trimmed.is_empty() => self.text(frame, node)?,
            NodeKind::Action(tag, pipeline) => {
                self.move_to(frame, node.span);
                let value = self.statement(frame, pipeline, dot)?;
                if pipeline.variables.is_empty() {
                    self.print(frame, *tag, &value)?;
                }
            }
            NodeKind::Call { tag, name, argument } => {
                self.template_call(frame, *tag, name, argument.as_ref(), dot)?
            }
            NodeKind::Define { name, body, .. } if body.pipeline.is_some() => {
                self.template_call(frame, body.tag, name, body.pipeline.as_ref(), dot)?;
            }
            NodeKind::Control { branches, .. } => return self.branches(frame, branches, dot),
            NodeKind::Jump(tag) => {
                let is_break = tag.span.of(&frame.template.file.text).contains("break");
                return Ok(if is_break { Flow::Break } else { Flow::Continue });
            }
            NodeKind::Text | NodeKind::Comment(_) | NodeKind::Define { .. } => {}
        }
        Ok(Flow::Next)
    }

    fn text(&mut self, frame: &mut Frame, node: &Node) -> Bounded<()> {
        let start = frame.out.len();
        self.budget.bytes(node.trimmed.len() + 128)?;
        frame.out.string.push_str(node.trimmed.of(&frame.template.file.text));
        if !frame.is_inline {
            frame.out.runs.push(Run {
                span: Span::new(start, frame.out.len()),
                link: Some(Link::new(frame.template, node.span, true)),
                source: node.trimmed.start,
                reads: Reads::None,
            });
        }
        Budget::fits(frame.out.len())
    }

    fn template_call<'t>(
        &mut self,
        frame: &mut Frame<'t>,
        tag: Tag,
        name: &str,
        argument: Option<&'t Pipeline>,
        dot: &Value,
    ) -> Bounded<()> {
        self.move_to(frame, tag.span);
        let argument =
            argument.map_or(Ok(Value::NIL), |pipeline| self.statement(frame, pipeline, dot))?;
        let printed = self.include(name, &argument)?;
        self.print(frame, tag, &printed)
    }

    fn print(&mut self, frame: &mut Frame, tag: Tag, value: &Value) -> Bounded<()> {
        let text = match value.is_nil() {
            true => {
                Value::from("<no value>").doubted(value.unknown.clone()).to_text(self.budget)?
            }
            false => value.to_text(self.budget)?,
        };
        let text = if may_start_lines(frame, tag, &text) { as_lines(&text) } else { text };
        self.budget.bytes(text.weight() + 128)?;
        frame.reads.add(&value.reads);
        if frame.is_inline {
            frame.out.append(&text);
        } else {
            frame.out.print(&text, &Link::new(frame.template, tag.span, false), &value.reads);
        }
        Budget::fits(frame.out.len())
    }
}

/// Whether a stand-in would be glued to the line before, by an action that is written on a
/// line of its own. What it stands for then brings its own line break.
fn may_start_lines(frame: &Frame, tag: Tag, text: &Text) -> bool {
    tag.trims_left
        && text.is_stand_in()
        && lines::opens_line(&frame.template.file.text, tag.span.start)
        && !lines::opens_line(&frame.out.string, frame.out.len())
}

fn as_lines(stand_in: &Text) -> Rc<Text> {
    let mut text = Text::default();
    stand_in.marks.iter().for_each(|mark| text.mark(0, &mark.why, MarkKind::Lines));
    Rc::new(text)
}
