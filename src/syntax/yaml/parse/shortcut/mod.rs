//! A shortcut for the YAML that most manifests are written in, which is several times as fast.
//!
//! It knows block and flow collections, block scalars, and other scalars on one line. At anything
//! else it gives `None`, and the general parser decides. Debug builds, and so all tests and fuzzing,
//! check that both give the same tree.

mod cursor;
mod scalar;

use cursor::{Cursor, END};
use granit_parser::ScalarKind;
use scalar::Scalar;

use crate::syntax::yaml::MAX_DEPTH;
use crate::syntax::yaml::tree::{Child, Document, Id, Kind, Node};
use crate::text::Span;

/// YAML allows a key 1,024 characters.
const LONGEST_KEY: usize = 1000;
/// How many bytes are checked for unusual ones at a time.
const CHUNK: usize = 256;

pub(super) fn parse(text: &str, section: Span, max_values: usize) -> Option<Document<'_>> {
    // Every value takes a byte or more, so a shorter section is within the limit.
    if section.len() > max_values || !is_printable(section.of(text)) {
        return None;
    }
    let (cursor, document) = (Cursor::new(text, section), Document::empty(text, section));
    let mut reader = Reader { cursor, document, entries: Vec::with_capacity(64), depth: 0 };
    reader.cursor.next_line()?;
    reader.document.marker = reader.cursor.marker();
    if reader.document.marker.is_some() {
        reader.cursor.next_line()?;
    }
    match reader.cursor.peek(0) {
        b'{' => reader.flow_to_next_line(None)?,
        _ => reader.block(None, true)?,
    };
    let Reader { cursor, document, .. } = reader;
    (cursor.peek(0) == END).then(|| Document { comments: cursor.comments, ..document })
}

/// Without tabs, control characters, or any line break but LF and CRLF.
fn is_printable(text: &str) -> bool {
    let is_usual = |byte: &u8| (b' '..=b'~').contains(byte) | (*byte == b'\n');
    let is_allowed = |at: usize| match text.get(at..).and_then(|rest| rest.chars().next()) {
        Some('\r') => text[at..].starts_with("\r\n"),
        Some('\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => false,
        letter => !letter.is_some_and(char::is_control),
    };
    text.as_bytes().chunks(CHUNK).zip((0..).step_by(CHUNK)).all(|(chunk, start)| {
        // Without an early exit, the first loop is vectorized.
        chunk.iter().fold(true, |all, byte| all & is_usual(byte))
            || chunk.iter().zip(start..).all(|(byte, at)| is_usual(byte) || is_allowed(at))
    })
}

/// Where the entries of the block collection around a node start. `None` for the root.
type Column = Option<usize>;

struct Reader<'a> {
    cursor: Cursor<'a>,
    document: Document<'a>,
    /// Those of the open collections, outermost first.
    entries: Vec<Child>,
    depth: usize,
}

/// A collection whose entries are being read.
struct Open {
    id: Id,
    first_entry: usize,
}

impl<'a> Reader<'a> {
    /// A node that opens a line or follows a dash.
    fn block(&mut self, parent: Column, must_be_collection: bool) -> Option<Id> {
        let (column, start) = (self.cursor.column(), self.cursor.at);
        if self.cursor.is_at(b'-') {
            return self.sequence();
        }
        if matches!(self.cursor.peek(0), b'[' | b'{') && !must_be_collection {
            return self.flow_to_next_line(parent);
        }
        let mut key = self.cursor.scalar(false)?;
        if !self.cursor.is_at(b':') && !must_be_collection {
            return self.cursor.next_line().map(|()| self.add(key));
        }
        let open = self.open(start, Kind::Mapping { flow: false, entries: Vec::new() })?;
        loop {
            let (start, id) = (key.span.start, self.add_key(key)?);
            self.block_entry(start, Some(id), column)?;
            if self.cursor.column() != column {
                return self.close_block(open, column);
            }
            key = self.cursor.scalar(false)?;
        }
    }

    fn sequence(&mut self) -> Option<Id> {
        let column = self.cursor.column();
        let open =
            self.open(self.cursor.at, Kind::Sequence { flow: false, entries: Vec::new() })?;
        while self.cursor.column() == column && self.cursor.is_at(b'-') {
            self.cursor.at += 1;
            self.block_entry(self.cursor.at - 1, None, column)?;
        }
        self.close_block(open, column)
    }

    /// A deeper line here would continue a scalar, or be an error.
    fn close_block(&mut self, open: Open, column: Column) -> Option<Id> {
        let end = self.entries.last()?.span.end;
        (self.cursor.column() <= column).then(|| self.close(open, end))
    }

    /// Reads what follows the `:` or `-` of an entry.
    fn block_entry(&mut self, start: usize, key: Option<Id>, column: Column) -> Option<()> {
        let opening = self.cursor.at;
        self.cursor.skip_spaces();
        let value = match self.cursor.peek(0) {
            b'\n' | b'#' | END => {
                self.cursor.at = opening;
                self.cursor.next_line()?;
                let below = self.cursor.column();
                if below > column || (key.is_some() && below == column && self.cursor.is_at(b'-')) {
                    self.block(column, true)?
                } else {
                    let (value, style) = ("".into(), ScalarKind::Plain);
                    self.add(Scalar { value, style, span: Span::at(opening) })
                }
            }
            b'|' | b'>' => self.cursor.block_scalar(column?).map(|scalar| self.add(scalar))?,
            _ if key.is_none() => self.block(column, false)?,
            b'[' | b'{' => self.flow_to_next_line(column)?,
            _ => {
                let scalar = self.cursor.scalar(false)?;
                self.cursor.next_line()?;
                self.add(scalar)
            }
        };
        self.add_entry(start, key, opening, value);
        Some(())
    }

    fn flow_to_next_line(&mut self, parent: Column) -> Option<Id> {
        let id = self.flow(parent)?;
        self.cursor.next_line().map(|()| id)
    }

    fn flow(&mut self, parent: Column) -> Option<Id> {
        let (kind, closer) = match self.cursor.peek(0) {
            b'[' => (Kind::Sequence { flow: true, entries: Vec::new() }, b']'),
            b'{' => (Kind::Mapping { flow: true, entries: Vec::new() }, b'}'),
            _ => return self.cursor.scalar(true).map(|scalar| self.add(scalar)),
        };
        let open = self.open(self.cursor.at, kind)?;
        loop {
            self.cursor.at += 1;
            let (mut opening, mut key) = (self.cursor.at, None);
            if self.cursor.next_in_flow(parent)? == closer {
                break;
            }
            let start = self.cursor.at;
            if closer == b'}' {
                let scalar = self.cursor.scalar(true)?;
                key = Some(self.add_key(scalar)?);
                opening = self.cursor.at;
                self.cursor.next_in_flow(parent)?;
            }
            let value = self.flow(parent)?;
            self.add_entry(start, key, opening, value);
            match self.cursor.next_in_flow(parent)? {
                b',' => {}
                next if next == closer => break,
                _ => return None,
            }
        }
        self.cursor.at += 1;
        Some(self.close(open, self.cursor.at))
    }

    fn push(&mut self, span: Span, kind: Kind<'a>) -> Id {
        self.document.nodes.push(Node { span, start: span.start, anchored: false, kind });
        self.document.nodes.len() - 1
    }

    fn add(&mut self, Scalar { value, style, span }: Scalar<'a>) -> Id {
        self.push(span, Kind::Scalar { text: value, style, typed: style == ScalarKind::Plain })
    }

    /// Also steps over its `:`.
    fn add_key(&mut self, key: Scalar<'a>) -> Option<Id> {
        if !self.cursor.is_at(b':') || key.span.len() > LONGEST_KEY {
            return None;
        }
        self.cursor.at += 1;
        Some(self.add(key))
    }

    fn add_entry(&mut self, start: usize, key: Option<Id>, opening: usize, value: Id) {
        let span = Span::new(start, self.document.nodes[value].span.end);
        self.entries.push(Child { key, value, span, opening });
    }

    fn open(&mut self, start: usize, kind: Kind<'a>) -> Option<Open> {
        self.depth += 1;
        let open = Open { id: self.push(Span::at(start), kind), first_entry: self.entries.len() };
        (self.depth <= MAX_DEPTH).then_some(open)
    }

    fn close(&mut self, Open { id, first_entry }: Open, end: usize) -> Id {
        let node = &mut self.document.nodes[id];
        node.span.end = end;
        if let Kind::Mapping { entries, .. } | Kind::Sequence { entries, .. } = &mut node.kind {
            *entries = self.entries[first_entry..].to_vec();
        }
        self.entries.truncate(first_entry);
        self.depth -= 1;
        id
    }
}
