//! The scalars that the shortcut knows.

use std::borrow::Cow;
use std::iter::repeat_n;

use granit_parser::ScalarKind;

use super::cursor::{Cursor, END, is_blank};
use crate::syntax::yaml::parse::builder::block_scalar_span;
use crate::text::{Span, lines};

/// The bytes that a plain scalar is examined at.
static MAY_END_PLAIN: [bool; 256] = {
    let (mut table, mut rest) = ([false; 256], b"\n\r :,?[]{}".as_slice());
    while let [byte, others @ ..] = rest {
        (table[*byte as usize], rest) = (true, others);
    }
    table
};

pub(super) struct Scalar<'a> {
    pub value: Cow<'a, str>,
    pub style: ScalarKind,
    pub span: Span,
}

impl<'a> Cursor<'a> {
    /// Plain or quoted, on one line.
    pub fn scalar(&mut self, in_flow: bool) -> Option<Scalar<'a>> {
        let start = self.at;
        // At the margin, dots and dashes may mark the end or start of a document.
        let is_inside = start > self.line;
        let (value, style) = match self.peek(0) {
            b'"' => (self.quoted(b'"')?, ScalarKind::DoubleQuoted),
            b'\'' => (self.quoted(b'\'')?, ScalarKind::SingleQuoted),
            b'-' if is_inside && (self.peek(1).is_ascii_alphanumeric() || self.peek(1) == b'-') => {
                (self.plain(in_flow)?.into(), ScalarKind::Plain)
            }
            first
                if first.is_ascii_alphanumeric()
                    || b"_/$(+<~^=".contains(&first)
                    || (is_inside && first == b'.') =>
            {
                (self.plain(in_flow)?.into(), ScalarKind::Plain)
            }
            _ => return None,
        };
        Some(Scalar { value, style, span: Span::new(start, self.at) })
    }

    /// With only the commonest escapes.
    fn quoted(&mut self, quote: u8) -> Option<Cow<'a, str>> {
        let escape = if quote == b'"' { b'\\' } else { quote };
        let mut value = Cow::Borrowed("");
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let length = memchr::memchr3(quote, escape, b'\n', rest.as_bytes())?;
            value += &rest[..length];
            self.at += length + 1;
            value += match rest.as_bytes()[length..] {
                [b'\'', b'\'', ..] => "'",
                [last, ..] if last == quote => return Some(value),
                [b'\\', b'"', ..] => "\"",
                [b'\\', b'\\', ..] => "\\",
                [b'\\', b'n', ..] => "\n",
                _ => return None,
            };
            self.at += 1;
        }
    }

    fn plain(&mut self, in_flow: bool) -> Option<&'a str> {
        let start = self.at;
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            let may_end = |byte: &u8| MAY_END_PLAIN[usize::from(*byte)];
            self.at += rest.iter().position(may_end).unwrap_or(rest.len());
            match self.peek(0) {
                b'\n' | END => break,
                b':' if is_blank(self.peek(1)) => break,
                b' ' if self.peek(1) == b'#' => break,
                b',' | b']' | b'}' if in_flow => break,
                b'[' | b'{' | b':' | b'?' | b' ' if in_flow && !self.may_stand_in_flow() => {
                    return None;
                }
                _ => self.at += 1,
            }
        }
        let value = self.text[start..self.at].trim_ascii_end();
        self.at = start + value.len();
        Some(value)
    }

    /// Parsers differ on the other uses of these characters within a plain scalar.
    fn may_stand_in_flow(&self) -> bool {
        match (self.peek(0), self.peek(1)) {
            (b':', next) => next.is_ascii_alphanumeric() || next == b'/',
            (b' ', next) => next != b'-',
            _ => false,
        }
    }

    /// `|` or `>`, with or without `-`, whose first line is not blank. Moves to the token after it.
    pub fn block_scalar(&mut self, parent: usize) -> Option<Scalar<'a>> {
        let (text, start) = (self.text, self.at);
        let (style, keeps_break) = match text[start..lines::end(text, start)].trim_ascii_end() {
            "|" => (ScalarKind::Literal, true),
            "|-" => (ScalarKind::Literal, false),
            ">" => (ScalarKind::Folded, true),
            ">-" => (ScalarKind::Folded, false),
            _ => return None,
        };
        self.at = lines::next(text, start);
        let indentation = lines::leading_spaces(&text.as_bytes()[self.at..]);
        if indentation <= parent || is_blank(self.peek(indentation)) {
            return None;
        }
        let (mut value, mut breaks, mut may_fold) = (String::new(), 0, false);
        while self.at < text.len() {
            let whole = &text[self.at..lines::next(text, self.at)];
            let line = whole.trim_end_matches(['\r', '\n']);
            match lines::leading_spaces(line.as_bytes()) {
                // Parsers differ on a last line of spaces.
                spaces if spaces == whole.len() => return None,
                spaces if spaces == line.len() && spaces <= indentation => {}
                spaces if spaces >= indentation => {
                    let is_foldable = style == ScalarKind::Folded && spaces == indentation;
                    match may_fold && is_foldable {
                        true if breaks == 1 => value.push(' '),
                        is_folded => value.extend(repeat_n('\n', breaks - usize::from(is_folded))),
                    }
                    value.push_str(&line[indentation..]);
                    (breaks, may_fold) = (0, is_foldable);
                }
                spaces if spaces > parent => return None,
                _ => break,
            }
            breaks += usize::from(line.len() < whole.len());
            self.at += whole.len();
        }
        value.extend((keeps_break && breaks > 0).then_some('\n'));
        let span = block_scalar_span(text, start, self.at);
        self.line = self.at;
        self.next_line().map(|()| Scalar { value: value.into(), style, span })
    }
}
