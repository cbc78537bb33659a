//! A position in a section, and the white space and comments between its tokens.

use crate::text::{Span, lines};

/// Stands for the end of the section, which cannot hold this byte.
pub(super) const END: u8 = 0;

pub(super) struct Cursor<'a> {
    /// Up to the end of the section.
    pub text: &'a str,
    pub at: usize,
    /// Where the line of `at` starts.
    pub line: usize,
    /// Those that it has passed.
    pub comments: Vec<Span>,
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | END)
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, Span { start, end }: Span) -> Self {
        Self { text: &text[..end], at: start, line: start, comments: Vec::new() }
    }

    /// Any line break reads as LF.
    pub fn peek(&self, ahead: usize) -> u8 {
        match self.text.as_bytes().get(self.at + ahead) {
            Some(b'\r') => b'\n',
            byte => byte.copied().unwrap_or(END),
        }
    }

    /// `None`, which is less than any column, at the end.
    pub fn column(&self) -> Option<usize> {
        (self.at < self.text.len()).then(|| self.at - self.line)
    }

    pub fn is_at(&self, indicator: u8) -> bool {
        self.peek(0) == indicator && is_blank(self.peek(1))
    }

    /// Steps over the `---` that opens a document, if it is here.
    pub fn marker(&mut self) -> Option<Span> {
        let is_here = self.at == self.line && self.text[self.at..].starts_with("---");
        (is_here && is_blank(self.peek(3))).then(|| {
            self.at += 3;
            Span::new(self.at - 3, self.at)
        })
    }

    pub fn skip_spaces(&mut self) {
        self.at += lines::leading_spaces(&self.text.as_bytes()[self.at..]);
    }

    /// Moves to the next token, and gives its first byte.
    fn next_token(&mut self) -> u8 {
        let from = self.at;
        loop {
            match self.peek(0) {
                b' ' => self.skip_spaces(),
                b'\n' => {
                    self.at += 1 + usize::from(self.text.as_bytes()[self.at] == b'\r');
                    self.line = self.at;
                }
                b'#' if self.at > from || self.at == self.line => {
                    let comment = Span::new(self.at, lines::end(self.text, self.at));
                    self.comments.push(comment);
                    self.at = comment.end;
                }
                next => return next,
            }
        }
    }

    /// Moves to the next token, which must be the first on its line.
    pub fn next_line(&mut self) -> Option<()> {
        let from = self.at;
        (self.next_token() == END || self.line >= from).then_some(())
    }

    /// The same within a flow collection, whose lines must be deeper than the block around it. Only
    /// a closing bracket may be level with that.
    pub fn next_in_flow(&mut self, block: Option<usize>) -> Option<u8> {
        let next = self.next_token();
        let is_closer = matches!(next, b']' | b'}');
        (self.column() > block || (is_closer && self.column() == block)).then_some(next)
    }
}
