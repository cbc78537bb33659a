//! Turns tree-sitter's concrete tree into the typed one.

use tree_sitter::{Node as Concrete, Parser};
use tree_sitter_language::LanguageFn;

use super::ast::{Branch, Command, Keyword, Node, NodeKind, Operand, Pipeline, Tag, Term};
use super::literal::unquote;
use crate::text::Span;

/// How deep blocks and parentheses may nest, so that walking the tree cannot overflow the stack.
const MAX_NESTING: usize = 256;

unsafe extern "C" {
    fn tree_sitter_gotmpl() -> *const ();
}

// SAFETY: the function is the one that tree-sitter generated from `grammars/gotmpl/grammar.js`.
const LANGUAGE: LanguageFn = unsafe { LanguageFn::from_raw(tree_sitter_gotmpl) };

#[derive(Debug)]
pub struct SyntaxError {
    pub span: Span,
    pub cause: String,
}

pub fn parse(text: &str) -> Result<Vec<Node>, SyntaxError> {
    let mut parser = Parser::new();
    parser
        .set_language(&LANGUAGE.into())
        .expect("the parser was generated for this version of tree-sitter");
    let tree = parser.parse(text, None).expect("the parser has a language and no time limit");
    let root = tree.root_node();
    if root.has_error() {
        return Err(first_error(root));
    }
    let mut reader = Reader { text, nesting: 0 };
    let mut nodes: Vec<Node> =
        children(root).into_iter().map(|node| reader.node(node)).collect::<Result<_, _>>()?;
    // tree-sitter skips a byte order mark, which is text like any other here.
    match nodes.first_mut() {
        Some(Node { span, kind: NodeKind::Text, .. }) => span.start = 0,
        Some(Node { span: Span { start: end @ 1.., .. }, .. }) => {
            let span = Span { start: 0, end: *end };
            nodes.insert(0, Node { span, trimmed: span, kind: NodeKind::Text });
        }
        _ => {}
    }
    trim(text, &mut nodes, false, false);
    Ok(nodes)
}

/// Applies the trim markers. The flags are those of the tags around `nodes`.
fn trim(text: &str, nodes: &mut [Node], trims_first: bool, trims_last: bool) {
    const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];
    let mut trims_start = trims_first;
    for at in 0..nodes.len() {
        let trims_end = (nodes.get(at + 1))
            .map_or(trims_last, |next| next.outer_tags().is_some_and(|(tag, _)| tag.trims_left));
        let node = &mut nodes[at];
        let (branches, end) = match &mut node.kind {
            NodeKind::Control { branches, end } => (branches.as_mut_slice(), *end),
            NodeKind::Define { body, end, .. } => (std::slice::from_mut(body), *end),
            NodeKind::Text => {
                let whole = node.span.of(text);
                let rest = if trims_start { whole.trim_start_matches(SPACE) } else { whole };
                let kept = if trims_end { rest.trim_end_matches(SPACE) } else { rest };
                let start = node.span.end - rest.len();
                node.trimmed = Span::new(start, start + kept.len());
                trims_start = false;
                continue;
            }
            NodeKind::Comment(tag)
            | NodeKind::Action(tag, _)
            | NodeKind::Call { tag, .. }
            | NodeKind::Jump(tag) => (&mut [][..], *tag),
        };
        let mut closing = end;
        for branch in branches.iter_mut().rev() {
            trim(text, &mut branch.nodes, branch.tag.trims_right, closing.trims_left);
            closing = branch.tag;
        }
        trims_start = end.trims_right;
    }
}

fn first_error(root: Concrete) -> SyntaxError {
    let mut node = root;
    while let Some(child) = node.children(&mut node.walk()).find(|child| child.has_error()) {
        node = child;
    }
    let unclosed = children(node).into_iter().rfind(|child| opens_block(child.kind()));
    let (node, cause) = match unclosed {
        Some(tag) => {
            (tag, "this block has no `{{ end }}`, or an action in it is malformed".to_owned())
        }
        None if node.is_missing() => (node, format!("`{}` is missing", node.kind())),
        None => (node, "this is not valid in a Go template".to_owned()),
    };
    SyntaxError { span: span(node), cause }
}

fn opens_block(kind: &str) -> bool {
    matches!(kind, "if_tag" | "with_tag" | "range_tag" | "define_tag" | "block_tag")
}

fn span(node: Concrete) -> Span {
    Span { start: node.start_byte(), end: node.end_byte() }
}

fn children(node: Concrete) -> Vec<Concrete> {
    node.named_children(&mut node.walk()).collect()
}

fn child<'tree>(node: Concrete<'tree>, kind: &str) -> Option<Concrete<'tree>> {
    children(node).into_iter().find(|child| child.kind() == kind)
}

fn tag(node: Concrete) -> Tag {
    Tag {
        span: span(node),
        trims_left: child(node, "left_trim").is_some(),
        trims_right: child(node, "right_trim").is_some(),
    }
}

fn keyword(kind: &str) -> Option<Keyword> {
    match kind {
        "if_tag" | "else_if_tag" => Some(Keyword::If),
        "with_tag" | "else_with_tag" => Some(Keyword::With),
        "range_tag" => Some(Keyword::Range),
        "else_tag" => Some(Keyword::Else),
        "define_tag" | "block_tag" => Some(Keyword::Define),
        _ => None,
    }
}

struct Reader<'a> {
    text: &'a str,
    nesting: usize,
}

impl Reader<'_> {
    fn source(&self, node: Concrete) -> &str {
        &self.text[node.byte_range()]
    }

    fn nested<T>(
        &mut self,
        node: Concrete,
        read: impl FnOnce(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<T, SyntaxError> {
        if self.nesting == MAX_NESTING {
            return Err(SyntaxError {
                span: span(node),
                cause: format!("nested deeper than {MAX_NESTING} levels"),
            });
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    fn node(&mut self, node: Concrete) -> Result<Node, SyntaxError> {
        let kind = match node.kind() {
            "text" => NodeKind::Text,
            "comment" => NodeKind::Comment(tag(node)),
            "break" | "continue" => NodeKind::Jump(tag(node)),
            "action" => NodeKind::Action(
                tag(node),
                self.pipeline_in(node)?.expect("an action has a pipeline"),
            ),
            "template_call" => NodeKind::Call {
                tag: tag(node),
                name: self.name(node),
                argument: self.pipeline_in(node)?,
            },
            _ => self.nested(node, |reader| reader.block(node))?,
        };
        Ok(Node { span: span(node), trimmed: span(node), kind })
    }

    fn block(&mut self, node: Concrete) -> Result<NodeKind, SyntaxError> {
        let mut parts = children(node);
        let end = tag(parts.pop().expect("a block has an end"));
        let mut branches: Vec<Branch> = Vec::new();
        for &part in &parts {
            if let Some(keyword) = keyword(part.kind()) {
                branches.push(Branch {
                    keyword,
                    tag: tag(part),
                    pipeline: self.pipeline_in(part)?,
                    nodes: Vec::new(),
                });
            } else if let Some(branch) = branches.last_mut() {
                branch.nodes.push(self.node(part)?);
            }
        }
        Ok(match branches[0].keyword {
            Keyword::Define => {
                NodeKind::Define { name: self.name(parts[0]), body: branches.remove(0), end }
            }
            _ => NodeKind::Control { branches, end },
        })
    }

    fn name(&self, tag: Concrete) -> String {
        tag.child_by_field_name("name").map(|name| unquote(self.source(name))).unwrap_or_default()
    }

    fn pipeline_in(&mut self, parent: Concrete) -> Result<Option<Pipeline>, SyntaxError> {
        let Some(node) = child(parent, "pipeline") else { return Ok(None) };
        let mut pipeline =
            Pipeline { variables: Vec::new(), declares: false, commands: Vec::new() };
        for part in children(node) {
            if part.kind() == "command" {
                let operands = children(part).into_iter().map(|operand| self.operand(operand));
                pipeline.commands.push(Command {
                    span: span(part),
                    operands: operands.collect::<Result<_, _>>()?,
                });
            } else {
                pipeline.declares = part.kind() == "declaration";
                pipeline.variables =
                    children(part).into_iter().map(|name| self.source(name).to_owned()).collect();
            }
        }
        Ok(Some(pipeline))
    }

    fn operand(&mut self, node: Concrete) -> Result<Operand, SyntaxError> {
        let parts = if node.kind() == "selector" { children(node) } else { vec![node] };
        let source = self.source(parts[0]);
        let term = match parts[0].kind() {
            "dot" | "field" => Term::Dot,
            "variable" => Term::Variable(source.to_owned()),
            "function" => Term::Function(source.to_owned()),
            "string" | "raw_string" => Term::String(unquote(source)),
            "parenthesized" => {
                let inner = self.nested(node, |reader| reader.pipeline_in(parts[0]))?;
                Term::Parenthesized(inner.expect("parentheses hold a pipeline"))
            }
            _ => Term::Constant(source.to_owned()),
        };
        let fields = parts.iter().filter(|part| part.kind() == "field");
        Ok(Operand {
            term,
            fields: fields.map(|&field| self.source(field)[1..].to_owned()).collect(),
        })
    }
}
