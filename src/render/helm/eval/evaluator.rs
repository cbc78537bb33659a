//! The state of one render.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use compact_str::CompactString;

use crate::model::{DataPath, Location, Unknown};
use crate::render::helm::budget::{Bounded, Budget, Runaway};
use crate::render::helm::chart::Template;
use crate::render::helm::functions::Effects;
use crate::render::helm::release::Layers;
use crate::render::helm::value::{Reads, Text, Value};
use crate::text::Span;

/// For blocks, parentheses and calls of named templates together.
const MAX_DEPTH: usize = 1000;
const MAX_FAILURES: usize = 256;
const MAX_CONDITIONS: usize = 200_000;
/// Enough for the deepest walk of a value, or parse of a template, in a debug build.
const STACK_RESERVE: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Failure {
    pub location: Location,
    pub message: String,
    pub is_runaway: bool,
}

#[derive(Clone)]
pub struct Condition {
    pub template: Arc<Template>,
    /// `Branch::tag.span` of the `if`, `else if`, `with` or `range`.
    pub tag: Span,
    /// Whether it was true, or for `range` not empty. `None` if unknown.
    pub taken: Option<bool>,
    /// The values that fed it, also absent ones, as paths in the root chart's values. At most 16.
    pub reads: Vec<DataPath>,
}

pub struct Evaluator<'a> {
    pub(super) layers: &'a Layers,
    pub(super) budget: &'a Budget,
    pub(super) effects: Effects,
    /// What is assumed of the APIs that only a cluster could tell of.
    pub serves_apis: Option<bool>,
    /// The named templates that are running.
    pub(super) callers: Vec<CompactString>,
    /// What `tpl` has parsed, by its text.
    pub(super) parsed: HashMap<String, Arc<Template>>,
    /// Those of them that are running and define templates.
    pub(super) inline_definitions: Vec<Arc<Template>>,
    /// How many branches are running whose condition is unknown, and how many of those only on trial.
    pub(super) undecided: usize,
    pub(super) on_trial: usize,
    /// Counts assignments to variables.
    pub(super) clock: u64,
    pub(super) printed: usize,
    /// The action that is running, in a file of the chart.
    pub(super) position: Option<(Arc<Template>, Span)>,
    /// Why nothing more is rendered.
    pub(super) stopped: Option<Arc<Unknown>>,
    depth: usize,
    failures: Vec<Failure>,
    conditions: Vec<Condition>,
    seen_conditions: HashSet<(*const Template, usize, Option<bool>, u64)>,
}

/// One running template.
pub(super) struct Frame<'t> {
    pub template: &'t Arc<Template>,
    /// Whether `tpl` parsed it, so that its spans are in no file.
    pub is_inline: bool,
    pub variables: Vec<Variable<'t>>,
    pub out: Text,
    /// What fed its output and its conditions.
    pub reads: Reads,
    /// What fed the conditions around the running node.
    pub guards: Reads,
    /// Why it is not known whether the running loop has met a `break` or `continue`.
    pub undecided_jump: Option<Arc<Unknown>>,
}

#[derive(Clone)]
pub(super) struct Variable<'t> {
    pub name: &'t str,
    pub value: Value,
    pub assigned_at: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
}

impl<'t> Frame<'t> {
    pub fn new(template: &'t Arc<Template>, is_inline: bool, dot: &Value) -> Self {
        Self {
            template,
            is_inline,
            variables: vec![Variable { name: "$", value: dot.clone(), assigned_at: 0 }],
            out: Text::default(),
            reads: Reads::None,
            guards: Reads::None,
            undecided_jump: None,
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(layers: &'a Layers, budget: &'a Budget) -> Self {
        let mut effects = Effects::default();
        effects.has_unknowns = layers.index.missing.is_some();
        Self {
            layers,
            budget,
            effects,
            serves_apis: None,
            callers: Vec::new(),
            parsed: HashMap::new(),
            inline_definitions: Vec::new(),
            undecided: 0,
            on_trial: 0,
            clock: 0,
            printed: 0,
            position: None,
            stopped: None,
            depth: 0,
            failures: Vec::new(),
            conditions: Vec::new(),
            seen_conditions: HashSet::new(),
        }
    }

    pub fn finish(self) -> (Vec<Failure>, Vec<Condition>) {
        (self.failures, self.conditions)
    }

    /// Ends the render. What is left of it is unknown.
    pub fn give_up(&mut self, location: Location, message: String) {
        self.stopped = Some(Arc::new(Unknown {
            cause: message.clone().into(),
            help: "end the loop or recursion, or leave the chart out with `--exclude`".into(),
            location: Some(location.clone()),
        }));
        self.failures.push(Failure { location, message, is_runaway: true });
    }

    pub(super) fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Bounded<T>) -> Bounded<T> {
        if self.depth == MAX_DEPTH {
            return Err(Runaway("nests calls and blocks deeper than the limit of 1000 levels"));
        }
        self.depth += 1;
        let result = stacker::maybe_grow(STACK_RESERVE, 8 * STACK_RESERVE, || run(self));
        self.depth -= 1;
        result
    }

    pub(super) fn move_to(&mut self, frame: &Frame, node: Span) {
        match &mut self.position {
            _ if frame.is_inline => {}
            Some((template, span)) if Arc::ptr_eq(template, frame.template) => *span = node,
            position => *position = Some((frame.template.clone(), node)),
        }
    }

    pub(super) fn location(&self) -> Option<Location> {
        self.position.as_ref().map(|(template, span)| Location::new(&template.file, *span))
    }

    /// Records that Helm stops here, unless it may never get here.
    pub(super) fn fail(&mut self, message: impl Into<String>) {
        if self.undecided == 0
            && self.failures.len() < MAX_FAILURES
            && let Some(location) = self.location()
        {
            let message = message.into();
            if !self.failures.iter().any(|old| old.location == location && old.message == message) {
                self.failures.push(Failure { location, message, is_runaway: false });
            }
        }
    }

    pub(super) fn unknown(
        &mut self,
        cause: String,
        help: impl Into<Cow<'static, str>>,
    ) -> Bounded<Arc<Unknown>> {
        self.budget.steps(16)?;
        self.effects.has_unknowns = true;
        Ok(Arc::new(Unknown { cause: cause.into(), help: help.into(), location: self.location() }))
    }

    /// Records a failure that leaves no sensible result.
    pub(super) fn failed(&mut self, message: String) -> Bounded<Value> {
        let why = self
            .unknown(format!("Helm stops here: {message}"), "correct the template or its values")?;
        self.fail(message);
        Ok(Value::stand_in(why))
    }

    pub(super) fn record(
        &mut self,
        frame: &Frame,
        tag: Span,
        taken: Option<bool>,
        reads: &Reads,
    ) -> Bounded<()> {
        let identity = (Arc::as_ptr(frame.template), tag.start, taken, reads.fingerprint());
        if !frame.is_inline
            && self.conditions.len() < MAX_CONDITIONS
            && self.seen_conditions.insert(identity)
        {
            let reads = reads.paths();
            self.budget.items(reads.iter().map(|path| path.0.len()).sum())?;
            self.conditions.push(Condition { template: frame.template.clone(), tag, taken, reads });
        }
        Ok(())
    }
}
