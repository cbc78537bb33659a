//! What a ResourceClaimTemplate takes from the object that owns the pod: its name, namespace and hooks.

use crate::sources::helm::source::{Expression, Lifter, Outline, Part};

/// Annotations that decide when an object is applied.
const PHASES: [&str; 4] = [
    "helm.sh/hook",
    "helm.sh/hook-weight",
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/sync-wave",
];

pub struct Owner {
    pub name: Expression,
    pub namespace: Option<Expression>,
    pub annotations: Option<Expression>,
}

impl Owner {
    /// `root` is a line with a key at the top of the object. Its annotations matter only if it `may_be_hook`.
    pub fn read(outline: &Outline, root: usize, may_be_hook: bool) -> Option<Self> {
        let lifter = Lifter { outline, to: outline.lines[root].start };
        let above = (0..root).rev().take_while(|at| !outline.lines[*at].is_separator());
        let metadata = above.into_iter().find(|at| {
            outline.lines[*at].key() == Some("metadata") && outline.lines[*at].column() == Some(0)
        })?;
        // An action among the fields could print any of them.
        if outline
            .children(metadata)
            .iter()
            .any(|at| outline.lines[*at].key().is_none() && outline.lines[*at].column().is_some())
        {
            return None;
        }
        let field = |name| outline.children_named(metadata, name);
        let namespace = match &field("namespace")[..] {
            [] => None,
            lines => Some(lifter.value_of(lines)?),
        };
        let is_conditional =
            |value: &Expression| ["and ", "or "].iter().any(|word| value.bare().starts_with(word));
        let mut annotations = Vec::new();
        for key in field("annotations").into_iter().filter(|_| may_be_hook) {
            annotations.extend(phases(&lifter, key)?);
        }
        let as_mapping =
            |part: Expression| Expression::call("default", [Expression::operand("dict"), part]);
        let annotations = match annotations.len() {
            0 | 1 => annotations.pop(),
            _ => Some(Expression::call(
                "mergeOverwrite",
                [Expression::pipeline("dict")]
                    .into_iter()
                    .chain(annotations.into_iter().map(as_mapping)),
            )),
        };
        Some(Self {
            name: lifter.value_of(&field("name"))?,
            namespace: namespace.map(|value| {
                if is_conditional(&value) { value.piped("default nil") } else { value }
            }),
            annotations,
        })
    }
}

/// Mappings that together hold the phases among the annotations at `key`.
fn phases(lifter: &Lifter, key: usize) -> Option<Vec<Expression>> {
    let outline = lifter.outline;
    let printed = |printer| {
        Some(lifter.data(printer, "fromYaml")?.under(lifter.conditions(printer.node.span.start)?))
    };
    let (_, inline) = outline.lines[key].entry()?;
    let mut mappings =
        if inline.is_empty() { Vec::new() } else { vec![printed(Part::printer(&inline)?)?] };
    let mut written = Vec::new();
    for at in outline.children(key) {
        match (outline.lines[at].key(), outline.lines[at].printer()) {
            (Some(name), _) if PHASES.contains(&name) => {
                let is_fixed = outline.lines[at].actions().next().is_none()
                    && lifter.conditions(outline.lines[at].start)?.is_empty();
                let value = lifter.value_of(&[at])?;
                written.push((name, if is_fixed { value } else { value.piped("default \"\"") }));
            }
            (Some(_), _) => {}
            (None, Some(printer)) => mappings.push(printed(printer)?),
            (None, None) => {
                let (mapping, range) = lifter.copied_mapping(&outline.lines[at])?;
                mappings.push(mapping.under(lifter.conditions(range)?));
            }
        }
    }
    mappings.extend((!written.is_empty()).then(|| Expression::dict(written)));
    Some(mappings)
}
