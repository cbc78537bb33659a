//! Text of which parts may be known only at run time.

use std::fmt;

/// Shown in place of what is not known. It is never searched for: a program may write it too.
pub const STAND_IN: &str = "…";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    start: String,
    /// The known text that follows each unknown part.
    rest: Vec<String>,
}

impl Text {
    pub fn unknown() -> Self {
        Self { start: String::new(), rest: vec![String::new()] }
    }

    /// `None` if any part is unknown.
    pub fn known(&self) -> Option<&str> {
        self.is_known().then_some(&self.start)
    }

    pub fn is_known(&self) -> bool {
        self.rest.is_empty()
    }

    /// As an index into a list.
    pub fn index(&self) -> Option<usize> {
        self.known()?.parse().ok()
    }

    /// Whether `other` fits the known start and end of this text.
    pub fn may_be(&self, other: &Self) -> bool {
        if self.is_known() {
            return self == other;
        }
        other.start.starts_with(&self.start) && other.end().ends_with(self.end())
    }

    fn end(&self) -> &str {
        self.rest.last().unwrap_or(&self.start)
    }

    /// With `filling` for each unknown part.
    pub fn filled(&self, filling: &str) -> String {
        self.rest.iter().fold(self.start.clone(), |text, part| text + filling + part)
    }

    /// In bytes, with one for each unknown part.
    pub fn size(&self) -> usize {
        self.start.len() + self.rest.iter().map(|part| 1 + part.len()).sum::<usize>()
    }

    pub fn then(mut self, other: &Self) -> Self {
        self.rest.last_mut().unwrap_or(&mut self.start).push_str(&other.start);
        self.rest.extend(other.rest.iter().cloned());
        self
    }

    /// Splits the known parts, and passes each piece of them through `decode`.
    pub fn split(&self, separator: char, decode: impl Fn(&str) -> String) -> Vec<Self> {
        let mut pieces: Vec<Self> = Vec::new();
        for part in std::iter::once(&self.start).chain(&self.rest) {
            let mut known = part.split(separator).map(&decode);
            if let Some(unfinished) = pieces.last_mut() {
                unfinished.rest.extend(known.next());
            }
            pieces.extend(known.map(Self::from));
        }
        pieces
    }
}

impl From<String> for Text {
    fn from(start: String) -> Self {
        Self { start, rest: Vec::new() }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.known() == Some(other)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.filled(STAND_IN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn around(start: &str, end: &str) -> Text {
        Text::from(start).then(&Text::unknown()).then(&end.into())
    }

    #[test]
    fn no_character_makes_a_text_unknown() {
        let written = Text::from(around("a", "b").to_string());
        assert_eq!(written.known(), Some("a…b"));
        assert!(!written.may_be(&"axb".into()) && around("a", "b").may_be(&"axb".into()));
    }

    #[test]
    fn an_unknown_part_stays_in_its_piece() {
        let pieces = around("a/b", "c/d").split('/', str::to_owned);
        assert_eq!(pieces, ["a".into(), around("b", "c"), "d".into()]);
    }
}
