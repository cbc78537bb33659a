//! Small pieces of messages and names.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// `text` without what a terminal would obey or reorder.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// "1 file", "2 files".
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a", "a or b", "a, b or c".
pub fn listing(items: impl IntoIterator<Item = impl ToString>, conjunction: &str) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'c>(word: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let scored =
        candidates.into_iter().map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// The first six hex digits of the SHA-256. They end up in object names, so they never change.
pub fn short_hash(text: &str) -> String {
    hex(&Sha256::digest(text)[..3])
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// One argument of a shell command, on one line.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty()
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./=:,+@".contains(letter))
    {
        return word.to_owned();
    }
    if !word.contains(|letter: char| letter.is_ascii_control()) {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    let escaped = word.chars().map(|letter| match letter {
        '\'' | '\\' | '\0'..='\x1f' | '\x7f' => format!("\\x{:02x}", u32::from(letter)),
        _ => letter.into(),
    });
    format!("$'{}'", escaped.collect::<String>())
}

/// A path as an argument, which can be taken neither for a flag nor for nothing.
pub fn path_argument(path: &str) -> String {
    match path {
        "" => ".".into(),
        _ if path.starts_with('-') => format!("./{path}"),
        _ => path.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shell_words_are_quoted_only_when_needed() {
        assert_eq!(shell_word("k8s/app.yaml"), "k8s/app.yaml");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
        assert_eq!(shell_word("a\n'b"), r"$'a\x0a\x27b'");
    }

    #[test]
    fn a_path_is_never_a_flag_or_empty() {
        assert_eq!(["k8s/", "--write", ""].map(path_argument), ["k8s/", "./--write", "."]);
    }
}
