//! The usual form: a pod computes its claim once, and the few lines that change read it.

use std::collections::BTreeSet;

use super::pod::{EditablePod, Misfit, PodReader};
use super::writer::{Writer, tag};
use super::written::WrittenPod;
use crate::catalog::Catalog;
use crate::render::helm::Template;
use crate::sources::helm::helper::{Coverage, Naming};
use crate::sources::helm::source::{Block, Calls, Expression, Line, Outline, Printer};
use crate::syntax::gotmpl::{Command, Keyword, Node, NodeKind};
use crate::text::{Edit, Span};

pub struct InPlace<'e> {
    pub calls: &'e Calls<'e>,
    pub naming: &'e Naming,
    pub catalog: &'e Catalog,
}

impl<'e> InPlace<'e> {
    /// The edits for the pods of one file, each at its offset. `coverage` gains what they need.
    pub fn edit(
        &self,
        outline: &Outline<'e>,
        pods: &[(usize, &WrittenPod)],
        coverage: &mut Coverage,
    ) -> Result<Vec<Edit>, Misfit> {
        let reader = PodReader { outline, calls: self.calls, coverage, catalog: self.catalog };
        let read = |(spec, written): &(usize, &WrittenPod)| reader.read(*spec, written);
        let editable = pods.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let free = |stem: &str| {
            let mut names = [format!("${stem}")]
                .into_iter()
                .chain((2..).map(|number| format!("${stem}{number}")));
            names.find(|name| !outline.text.contains(&format!("{name} "))).unwrap_or_default()
        };
        let (claim, templates, owner) = (free("dra"), free("claimTemplates"), free("claimOwner"));

        let (mut writer, mut closing) = (Writer::new(outline.text), Writer::new(outline.text));
        let (mut bodies, mut roots) = (BTreeSet::new(), BTreeSet::new());
        for (pod, (_, written)) in editable.iter().zip(pods) {
            let (root, spec) = (&outline.lines[pod.root], &outline.lines[pod.spec]);
            let body = self.whole_objects(outline, pod)?;
            let specs = editable.iter().map(|other| other.spec);
            let last = specs.filter(|at| body.contains(outline.lines[*at].span)).max();
            let end = self.end_of_objects(outline, root.start, last.unwrap_or(pod.spec))?;
            if outline.extent(pod.spec).of(outline.text).contains(&self.naming.quoted("claim")) {
                return Err("it has gained a container since it was migrated");
            }
            let entered = outline
                .blocks(spec.start)
                .strip_prefix(&outline.blocks(root.start)[..])
                .ok_or("it is not inside its object")?
                .to_vec();
            // A variable ends with its block, and two pods may want one template.
            let is_collected = pods.len() > 1 || !entered.is_empty();
            let print =
                |claim: &str| tag(format!("include {} {claim}", self.naming.quoted("template")));
            if !is_collected {
                closing.insert(end, 0, &[print(&claim)]);
            } else if bodies.insert(body) {
                writer.insert(root.start, 0, &[tag(format!("{templates} := dict"))]);
                closing.insert(
                    end,
                    0,
                    &[tag(format!("range {templates}")), print("."), tag("end")],
                );
            }

            let mut facts = [
                Some(pod.owner.name.clone()),
                pod.owner.namespace.clone(),
                pod.owner.annotations.clone(),
            ];
            if entered.iter().any(Block::changes_dot) {
                let fields = ["name", "namespace", "annotations"];
                let known = fields
                    .iter()
                    .zip(&facts)
                    .filter_map(|(field, fact)| Some((*field, fact.clone()?)));
                let declaration = tag(format!("{owner} := {}", Expression::dict(known).bare()));
                if roots.insert(pod.root) {
                    writer.insert(root.start, 0, &[declaration]);
                }
                for (field, fact) in fields.iter().zip(&mut facts) {
                    *fact = fact.take().map(|_| Expression::operand(format!("{owner}.{field}")));
                }
            }
            let collect = is_collected
                .then(|| tag(format!("$_ := set {templates} (toJson {claim}.metadata) {claim}")));
            writer.insert(
                spec.span.end,
                pod.column,
                &self.claim_lines(pod, written, &claim, facts, collect),
            );
            pod.resources.iter().for_each(|resources| resources.edit(outline, &claim, &mut writer));
            pod.tolerations.edit(outline, &claim, &mut writer);
            coverage.features.extend(&pod.features);
        }
        Ok([writer.edits, closing.edits].concat())
    }

    fn claim_lines(
        &self,
        pod: &EditablePod,
        written: &WrittenPod,
        claim: &str,
        owner: [Option<Expression>; 3],
        collect: Option<String>,
    ) -> Vec<String> {
        let [name, namespace, annotations] = owner;
        let owner = name.map(|name| ("owner", with_kind(name, written)));
        let optional = [("namespace", namespace), ("annotations", annotations)];
        let optional = optional.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let arguments =
            Expression::dict(pod.arguments.iter().cloned().chain(owner).chain(optional));
        let mut lines = vec![
            tag(format!(
                "{claim} := include {} {arguments} | fromYaml",
                self.naming.quoted("claim")
            )),
            tag(format!("if {claim}.name")),
        ];
        let is_collected = collect.is_some();
        lines.extend(collect);
        let claims = tag(format!("toYaml {claim}.resourceClaims | nindent {}", pod.column + 2));
        lines.push(format!("resourceClaims: {claims}"));
        lines.extend(pod.tolerations.own_key(claim, pod.column));
        if is_collected {
            lines.extend([
                tag(format!("else if {claim}.kept")),
                format!("# The limit is kept, because {{{{ {claim}.kept }}}}."),
            ]);
        }
        lines.push(tag("end"));
        lines
    }

    /// Where the templates are printed in the block around `root`, whose last pod is on the line `spec`.
    /// After a `---` that closes the block, the next object would join their document.
    fn end_of_objects(
        &self,
        outline: &Outline<'e>,
        root: usize,
        spec: usize,
    ) -> Result<usize, Misfit> {
        let (blocks, body) = (outline.blocks(root), outline.body(root));
        let (inside, after) = outline.lines[spec..]
            .split_at(outline.lines[spec..].partition_point(|line| line.start < body.end));
        let is_repeated =
            |block: &Block| matches!(block.branch().keyword, Keyword::Range | Keyword::Define);
        let may_separate = |line: &Line<'e>| {
            line.is_separator()
                || line.column().is_none_or(|column| column == 0)
                    && line.actions().any(|node| self.calls.reaches(node, &["\n---"]))
        };
        let may_be_followed = !after.is_empty() || blocks.iter().any(is_repeated);
        let Some(at) = inside.iter().rposition(may_separate).filter(|_| may_be_followed) else {
            return Ok(body.end);
        };
        let (separator, around) = (&inside[at], outline.blocks(inside[at].start));
        let comes_with_it =
            |line: &Line| line.key().is_some() && around.starts_with(&outline.blocks(line.start));
        if inside[at..].iter().any(comes_with_it) {
            Ok(body.end)
        } else if separator.is_separator() && around == blocks {
            Ok(separator.start)
        } else {
            Err("its block may end with `---`")
        }
    }

    /// The block around a pod's object, if it ends where a document does: the templates are printed there.
    fn whole_objects(&self, outline: &Outline, pod: &EditablePod) -> Result<Span, Misfit> {
        let root = outline.lines[pod.root].start;
        let (blocks, body) = (outline.blocks(root), outline.body(root));
        let definition = blocks.first().filter(|block| block.defined_name().is_some());
        let is_printed_bare = |node: &Node| match &node.kind {
            NodeKind::Action(_, pipeline) => {
                let printer = Printer::of(node);
                pipeline.variables.is_empty()
                    && printer.column.is_none_or(|column| column == 0)
                    && printer.commands.iter().map(Command::function).eq([Some("include")])
            }
            kind => matches!(kind, NodeKind::Call { .. }),
        };
        let print_whole_objects = |in_one_file: &[(&Template, &Node)]| {
            let Template { file, nodes, .. } = in_one_file[0].0;
            let caller = Outline::new(&file.text, nodes);
            in_one_file.iter().all(|(_, node)| {
                is_printed_bare(node) && caller.document_ends_at(node.span.start, node.span.end)
            })
        };
        let callers = definition.and_then(Block::defined_name).map(|name| self.calls.callers(name));
        let mut by_file = callers.unwrap_or_default().chunk_by(|a, b| std::ptr::eq(a.0, b.0));
        if !by_file.all(print_whole_objects) {
            return Err("its template is also printed inside something else");
        }
        if outline.document_ends_at(root, body.end) {
            Ok(body)
        } else {
            Err("its object goes on after the block that it starts in")
        }
    }
}

/// A Deployment and a Job may have one name, so the templates of other kinds are named after the kind too.
fn with_kind(name: Expression, written: &WrittenPod) -> Expression {
    let ending = match &Vec::from_iter(&written.kinds)[..] {
        [kind] if *kind != "Deployment" => {
            Expression::string(&format!("-{}", kind.to_ascii_lowercase())).to_string()
        }
        _ => return name,
    };
    let parts = match name.bare().strip_prefix("print ") {
        Some(parts) if !parts.contains('|') => parts.to_owned(),
        _ => name.to_string(),
    };
    // Two strings in a row read better as one.
    match parts.strip_suffix('"') {
        Some(open) if !open.contains(' ') => Expression::operand(format!("{open}{}", &ending[1..])),
        Some(open) => Expression::pipeline(format!("print {open}{}", &ending[1..])),
        None => Expression::pipeline(format!("print {parts} {ending}")),
    }
}
