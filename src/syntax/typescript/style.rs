//! How a file is formatted.

use super::tree::{Module, Node};
use crate::text;
use crate::text::{Edit, Span, lines};

/// The line widths that formatters are usually set to.
const WIDTHS: [usize; 3] = [80, 100, 120];

#[derive(Clone, Debug)]
pub struct Style {
    pub quote: char,
    /// `;` or nothing.
    pub semicolon: &'static str,
    pub trailing_commas: bool,
    /// Whether keys have quotes that they do not need.
    pub quoted_keys: bool,
    /// The space inside the braces of `{ a }`, or nothing.
    pub padding: &'static str,
    pub indent: String,
    pub newline: &'static str,
    pub width: usize,
}

impl Style {
    /// The style that [`Self::adopt`] takes code in.
    pub fn usual(width: usize) -> Self {
        Self {
            quote: '\'',
            semicolon: ";",
            trailing_commas: true,
            quoted_keys: false,
            padding: " ",
            indent: "  ".into(),
            newline: "\n",
            width,
        }
    }

    pub fn of(module: &Module) -> Self {
        let text = module.text();
        let of_kind = |kinds: &'static [&str]| {
            module.nodes().filter(move |node| kinds.contains(&node.kind()))
        };
        let objects =
            || of_kind(&["object", "named_imports"]).filter(|object| object.first().is_some());
        let last_tokens = objects()
            .filter(|object| object.is_spread_over_lines())
            .filter_map(|object| object.tokens().nth_back(1));
        let statements =
            of_kind(&["expression_statement", "import_statement", "lexical_declaration"]);
        let longest = text
            .lines()
            .filter(|line| !line.contains("//"))
            .map(|line| line.chars().count())
            .max()
            .unwrap_or(0);
        Self {
            quote: if mostly(of_kind(&["string"]).map(|it| it.text().starts_with('\''))) {
                '\''
            } else {
                '"'
            },
            semicolon: if mostly(statements.map(|it| it.text().ends_with(';'))) { ";" } else { "" },
            quoted_keys: !mostly(
                of_kind(&["pair"])
                    .filter_map(|pair| pair.field("key"))
                    .filter(|key| !key.text().contains('/'))
                    .map(|key| !key.is("string")),
            ),
            trailing_commas: mostly(last_tokens.map(|token| token.is(","))),
            padding: if mostly(
                objects()
                    .filter(|it| !it.is_spread_over_lines())
                    .map(|it| it.text().starts_with("{ ")),
            ) {
                " "
            } else {
                ""
            },
            indent: of_kind(&["class_body", "object", "statement_block"])
                .find_map(indent_step)
                .unwrap_or("  ")
                .to_owned(),
            newline: lines::newline(text, 0),
            width: WIDTHS.into_iter().find(|width| longest <= *width).unwrap_or(WIDTHS[2]),
        }
    }

    /// A string literal.
    pub fn quoted(&self, text: &str) -> String {
        let other = if self.quote == '"' { '\'' } else { '"' };
        let quote =
            if text.contains(self.quote) && !text.contains(other) { other } else { self.quote };
        format!("{quote}{}{quote}", escaped(text, quote))
    }

    /// Reformats code that is in the usual style.
    pub fn adopt(&self, code: &str) -> String {
        let module = Module::of_text("new.ts", code.to_owned());
        let edits: Vec<Edit> =
            module.nodes().flat_map(Node::tokens).filter_map(|token| self.respell(token)).collect();
        let respelled = text::apply(code, &edits).expect("tokens do not overlap");
        let indented = |line: &str| {
            let spaces = line.len() - line.trim_start_matches(' ').len();
            format!("{}{}{}", self.indent.repeat(spaces / 2), &line[spaces / 2 * 2..], self.newline)
        };
        respelled.lines().map(indented).collect()
    }

    fn respell(&self, token: Node) -> Option<Edit> {
        let Span { start, end } = token.span();
        let (before, after) = (&token.module.text()[..start], &token.module.text()[end..]);
        let is_tight = self.padding.is_empty()
            && token
                .parent()
                .is_some_and(|parent| !parent.is_block() && !parent.is_spread_over_lines());
        match token.kind() {
            "string" if token.first().is_some() || token.text() == "''" => {
                Some(Edit::replace(token.span(), self.quoted(&token.string()?)))
            }
            ";" if after.starts_with('\n') => Some(Edit::replace(token.span(), self.semicolon)),
            "," if !self.trailing_commas && after.trim_start().starts_with(['}', ']', ')']) => {
                Some(Edit::delete(token.span()))
            }
            "{" if is_tight && after.starts_with(' ') => {
                Some(Edit::delete(Span::new(end, end + 1)))
            }
            "}" if is_tight && before.ends_with(' ') => {
                Some(Edit::delete(Span::new(start - 1, start)))
            }
            _ => None,
        }
    }
}

/// `text` as it is written between two `quote`s.
pub(super) fn escaped(text: &str, quote: char) -> String {
    let escape = |c: char| match c {
        _ if c == '\\' || c == quote || (quote == '`' && c == '$') => format!("\\{c}"),
        _ if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// True also where there are no votes.
fn mostly(votes: impl Iterator<Item = bool>) -> bool {
    votes.map(|vote| if vote { 1 } else { -1 }).sum::<i64>() >= 0
}

fn indent_step(block: Node<'_>) -> Option<&str> {
    let text = block.module.text();
    let first = block.first().filter(|_| block.is_spread_over_lines())?.span().start;
    let step = lines::indentation(text, first)
        .strip_prefix(lines::indentation(text, block.span().end - 1))?;
    Some(step).filter(|step| !step.is_empty())
}

impl Node<'_> {
    /// Whether the closing bracket of this list or block starts a line.
    pub(super) fn is_spread_over_lines(self) -> bool {
        self.tokens()
            .next_back()
            .is_some_and(|closer| lines::opens_line(self.module.text(), closer.span().start))
    }
}
