//! The syntax tree of a Go template.

use crate::text::Span;

#[derive(Debug)]
pub struct Node {
    pub span: Span,
    /// For text, what the trim markers beside it leave of `span`.
    pub trimmed: Span,
    pub kind: NodeKind,
}

#[derive(Debug)]
pub enum NodeKind {
    /// Text as written, before trim markers take effect.
    Text,
    Comment(Tag),
    Action(Tag, Pipeline),
    /// `{{ template "name" argument }}`
    Call {
        tag: Tag,
        name: String,
        argument: Option<Pipeline>,
    },
    /// `break` or `continue`
    Jump(Tag),
    /// `if`, `with` or `range`, and its `else` branches.
    Control {
        branches: Vec<Branch>,
        end: Tag,
    },
    /// A `define`, or a `block`, which also runs where it stands and so has a pipeline.
    Define {
        name: String,
        body: Branch,
        end: Tag,
    },
}

/// One `{{ ... }}`.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    pub span: Span,
    pub trims_left: bool,
    pub trims_right: bool,
}

/// An opening tag and the nodes up to the next `else` or `end`.
#[derive(Debug)]
pub struct Branch {
    pub keyword: Keyword,
    pub tag: Tag,
    pub pipeline: Option<Pipeline>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    If,
    With,
    Range,
    Else,
    Define,
}

#[derive(Debug)]
pub struct Pipeline {
    /// The variables before `:=` or `=`.
    pub variables: Vec<String>,
    /// Whether they come before `:=`.
    pub declares: bool,
    /// Never empty.
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub struct Command {
    pub span: Span,
    /// Never empty.
    pub operands: Vec<Operand>,
}

/// A term and the fields selected from it: `.a.b` is the dot with the fields `a` and `b`.
#[derive(Debug)]
pub struct Operand {
    pub term: Term,
    pub fields: Vec<String>,
}

#[derive(Debug)]
pub enum Term {
    Dot,
    /// With its dollar sign.
    Variable(String),
    Function(String),
    /// Without quotes and escapes.
    String(String),
    /// A number, a character, a boolean or `nil`, as written.
    Constant(String),
    Parenthesized(Pipeline),
}

impl Node {
    /// The first and the last tag; they are the same one for an action, and text has none.
    pub fn outer_tags(&self) -> Option<(Tag, Tag)> {
        match &self.kind {
            NodeKind::Text => None,
            NodeKind::Comment(tag)
            | NodeKind::Action(tag, _)
            | NodeKind::Call { tag, .. }
            | NodeKind::Jump(tag) => Some((*tag, *tag)),
            NodeKind::Control { branches, end } => Some((branches[0].tag, *end)),
            NodeKind::Define { body, end, .. } => Some((body.tag, *end)),
        }
    }

    pub fn branches(&self) -> &[Branch] {
        match &self.kind {
            NodeKind::Control { branches, .. } => branches,
            NodeKind::Define { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    /// The pipelines of this node's own tags.
    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        let own = match &self.kind {
            NodeKind::Action(_, pipeline) => Some(pipeline),
            NodeKind::Call { argument, .. } => argument.as_ref(),
            _ => None,
        };
        own.into_iter().chain(self.branches().iter().filter_map(|branch| branch.pipeline.as_ref()))
    }

    /// This node and every node inside it, in source order.
    pub fn descendants(&self) -> Vec<&Node> {
        let inner =
            self.branches().iter().flat_map(|branch| &branch.nodes).flat_map(Node::descendants);
        std::iter::once(self).chain(inner).collect()
    }
}

impl Pipeline {
    /// The span of the commands, without the variables before them.
    pub fn span(&self) -> Span {
        Span {
            start: self.commands[0].span.start,
            end: self.commands[self.commands.len() - 1].span.end,
        }
    }

    /// Every command, including those in parentheses.
    pub fn all_commands(&self) -> Vec<&Command> {
        let mut found = Vec::new();
        for command in &self.commands {
            found.push(command);
            for operand in &command.operands {
                if let Term::Parenthesized(inner) = &operand.term {
                    found.extend(inner.all_commands());
                }
            }
        }
        found
    }
}

impl Command {
    pub fn function(&self) -> Option<&str> {
        match &self.operands[0] {
            Operand { term: Term::Function(name), fields, .. } if fields.is_empty() => Some(name),
            _ => None,
        }
    }

    pub fn arguments(&self) -> &[Operand] {
        &self.operands[1..]
    }
}

impl Operand {
    pub fn as_str(&self) -> Option<&str> {
        match &self.term {
            Term::String(text) => Some(text),
            _ => None,
        }
    }
}
