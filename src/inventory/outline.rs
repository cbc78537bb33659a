//! What encloses a place in a text of any language, told by indentation and brackets alone.

use crate::text::lines;

/// How many bytes of a long line are searched for the brackets around a place.
const REACH: usize = 512;
/// How many enclosing scopes are given.
const DEPTH: usize = 16;

/// A key, a list item, a bracket or a statement, with what is written inside it.
#[derive(Clone, Copy)]
pub struct Scope<'t> {
    /// The text that opens it, such as `limits:` or `Limits: ResourceList`. Empty for a list item.
    pub heading: &'t str,
    pub start: usize,
    indent: usize,
}

impl<'t> Scope<'t> {
    /// The heading's first word, which in YAML, JSON and HCL is the key.
    pub fn key(&self) -> &'t str {
        entry(self.heading).map_or(self.heading, |(key, _)| key).trim_matches(QUOTING)
    }

    /// False for a list item, a bare bracket, and the condition of `cond ? {` or `cond && {`.
    pub fn is_named(&self) -> bool {
        self.heading.contains(char::is_alphanumeric) && !self.heading.ends_with(['?', '&'])
    }

    /// Whether it opens a block scalar of YAML.
    pub fn opens_string(&self) -> bool {
        self.heading.trim_end_matches(['-', '+']).ends_with(['|', '>'])
    }
}

/// What the lines so far say of the Kubernetes object around them.
#[derive(Clone, Copy, Default)]
pub struct ObjectHeader<'t> {
    pub api_version: &'t str,
    pub kind: &'t str,
    pub name: &'t str,
    indent: usize,
}

/// Reads a text once, from its start to each place that is asked about.
pub struct Outline<'t> {
    text: &'t str,
    /// Of the line that was read last.
    line_start: usize,
    next_line: usize,
    /// Outermost first. Their headings still have their comments.
    scopes: Vec<Scope<'t>>,
    headers: Vec<ObjectHeader<'t>>,
}

const QUOTING: [char; 6] = ['"', '\'', '\\', ' ', ',', '\t'];

impl<'t> Outline<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, line_start: 0, next_line: 0, scopes: Vec::new(), headers: Vec::new() }
    }

    /// Reads through the line of `offset`, which may not lie before the last. Returns that line's start.
    pub fn advance_to(&mut self, offset: usize) -> usize {
        while self.next_line <= offset && self.next_line < self.text.len() {
            self.line_start = self.next_line;
            self.next_line = lines::next(self.text, self.line_start);
            self.read(self.text[self.line_start..self.next_line].trim_ascii_end());
        }
        self.line_start
    }

    /// The innermost object.
    pub fn object(&self) -> Option<ObjectHeader<'t>> {
        self.headers.iter().rev().find(|header| !header.api_version.is_empty()).copied()
    }

    /// The scopes around an offset in the line that was read last, innermost first.
    pub fn around(&self, offset: usize) -> Vec<Scope<'t>> {
        let mut found = self.within_line(offset);
        let earlier = self.scopes.iter().rev().filter(|scope| scope.start < self.line_start);
        let bare = |scope: &Scope<'t>| Scope { heading: without_comment(scope.heading), ..*scope };
        found.extend(earlier.take(DEPTH).map(bare));
        found
    }

    fn read(&mut self, line: &'t str) {
        let mut content = line[lines::leading_spaces(line.as_bytes())..].trim_ascii_start();
        let is_item = match content.as_bytes() {
            // The actions of a template stand at any indentation.
            [] | [b'#', ..] | [b'/', b'/', ..] | [b'{', b'{' | b'%', ..] => return,
            bytes => matches!(bytes, [b'-'] | [b'-', b' ', ..]),
        };
        let mut indent = line.len() - content.len();
        // The items of a list may stand at the indentation of its key.
        while self
            .scopes
            .pop_if(|it| {
                it.indent > indent || it.indent == indent && (!is_item || it.heading.is_empty())
            })
            .is_some()
        {}
        while self
            .headers
            .pop_if(|it| it.indent > indent || it.indent == indent && is_separator(content))
            .is_some()
        {}
        if is_item {
            self.scopes.push(Scope { heading: "", start: self.line_start + indent, indent });
            content = content[1..].trim_ascii_start();
            indent = line.len() - content.len();
        }
        self.read_header(content, indent);
        self.scopes.push(Scope { heading: content, start: self.line_start + indent, indent });
    }

    fn read_header(&mut self, content: &'t str, indent: usize) {
        let bare = content.trim_start_matches('"');
        if !["apiVersion", "kind", "name"].iter().any(|key| bare.starts_with(key)) {
            return;
        }
        // Most names are those of variables, ports and volumes.
        if bare.starts_with("name") && self.scopes.last().is_none_or(|it| it.heading.is_empty()) {
            return;
        }
        let Some((key, value)) = entry(content) else { return };
        let value = without_comment(value).trim_matches(QUOTING);
        let key = key.trim_matches(QUOTING);
        if key == "name" {
            let metadata = self.scopes.last().filter(|parent| parent.key() == "metadata");
            let owner = self.headers.last_mut().zip(metadata);
            if let Some((header, _)) = owner.filter(|(header, it)| header.indent == it.indent) {
                header.name = value;
            }
        } else if key == "kind" || key == "apiVersion" {
            let own = self.headers.pop_if(|header| header.indent == indent);
            let own = own.unwrap_or(ObjectHeader { indent, ..ObjectHeader::default() });
            self.headers.push(match key {
                "kind" => ObjectHeader { kind: value, ..own },
                _ => ObjectHeader { api_version: value, ..own },
            });
        }
    }

    /// The brackets that are open at `offset`, after the words in front of it: `--set limits.`.
    fn within_line(&self, offset: usize) -> Vec<Scope<'t>> {
        let from = self.text.ceil_char_boundary(offset.saturating_sub(REACH)).max(self.line_start);
        let before = &self.text[from..offset];
        let scope = |end: usize| {
            let start = before[..end].rfind([',', '{', '[', '(', '}']).map_or(0, |at| at + 1);
            Scope { heading: before[start..end].trim(), start: from + start, indent: 0 }
        };
        let words = Some(scope(before.len()));
        let mut found = Vec::from_iter(words.filter(|it| it.heading.contains(char::is_alphabetic)));
        let mut closed = 0;
        for (at, byte) in before.bytes().enumerate().rev() {
            match byte {
                b'}' | b']' | b')' => closed += 1,
                b'{' | b'[' | b'(' if closed > 0 => closed -= 1,
                b'{' | b'[' | b'(' => found.push(scope(at)),
                _ => {}
            }
        }
        found
    }
}

fn without_comment(line: &str) -> &str {
    let mut signs = memchr::memchr_iter(b'#', line.as_bytes());
    signs.find(|at| line[..*at].ends_with(' ')).map_or(line, |at| line[..at].trim_ascii_end())
}

/// The two sides of `key: value` or `key = value`.
fn entry(content: &str) -> Option<(&str, &str)> {
    content.split_once([':', '='])
}

/// `---`, or the word that ends a here-document.
fn is_separator(content: &str) -> bool {
    content.starts_with("---") || content.bytes().all(|byte| byte.is_ascii_uppercase())
}
