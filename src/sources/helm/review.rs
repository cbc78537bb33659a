//! Decides, before a chart renders, whether one of its objects is to be migrated, and what to say of it.

use super::loaded::Loaded;
use super::object::{Inlet, Object, USUAL, is_adjustable};
use super::outline::Part;
use super::page::Line;
use super::trial::Trial;
use super::values::ONE;
use crate::config::Settings;
use crate::migrate::Context;
use crate::migrate::findings::LEGACY_LIMIT;
use crate::model::{Demand, Finding, Migration, Workload};
use crate::text::{SourceFile, Span};

pub const POST_RENDER: &str = "use `gpu2dra -` as Helm's post-renderer";

pub enum Verdict {
    /// No values can give it a limit. The findings are about what merely looks like one.
    Unconcerned(Vec<Finding>),
    /// It stays as it is, and with it whatever is converted together with it.
    Kept(Option<Box<(Workload, Finding)>>),
    /// With its workload and findings if something here asks for an accelerator, and else empty.
    Wanted(Box<Migration>),
}

pub struct Reviewer<'r> {
    pub cx: &'r Context<'r>,
    pub chart: &'r Loaded<'r>,
    pub file: &'r SourceFile,
    pub settings: &'r Settings,
}

impl Reviewer<'_> {
    pub fn review(&self, object: &Object, inlets: &[Inlet]) -> Verdict {
        let is_convertible =
            object.rows().next().is_some() || object.is_opaque() || object.is_list();
        let opening =
            object.openings().into_iter().find(|part| is_convertible && is_adjustable(*part));
        let assumed = opening.map(|part| Inlet {
            part,
            demand: Demand { resource: USUAL.into(), count: ONE },
            mention: None,
        });
        let is_asked = !inlets.is_empty() || self.settings.all_charts;
        let Some(inlet) =
            inlets.first().or(assumed.as_ref()).filter(|_| is_asked || !object.is_opaque())
        else {
            return Verdict::Unconcerned(Vec::new());
        };
        let extent = extent(object.root);
        let is_ignored =
            |line: &Line| self.cx.ignores.silences(&LEGACY_LIMIT, &line.file.path, line.span);
        if self.cx.ignores.silences(&LEGACY_LIMIT, &self.file.path, extent)
            || inlets.iter().any(|inlet| is_ignored(inlet.part.line()))
        {
            return Verdict::Kept(None);
        }
        match Trial::new(self, object, inlet).verdict() {
            Verdict::Wanted(_) if !is_asked => Verdict::Wanted(Box::default()),
            // Whoever migrated it has allowed the hazard.
            Verdict::Kept(Some(refusal)) if refusal.1.rule.allowable && object.is_routed() => {
                Verdict::Kept(None)
            }
            Verdict::Kept(_) if inlets.is_empty() => Verdict::Kept(None),
            verdict => verdict,
        }
    }
}

/// What the document takes up in its file.
pub fn extent(root: Part) -> Span {
    let end = root.subtree().map(|part| part.line().extent().end).max().unwrap_or_default();
    Span::new(root.line().extent().start, end)
}
