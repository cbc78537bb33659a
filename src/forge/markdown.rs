//! Markdown in which a repository's text stays text.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::printable;

/// A fenced block that nothing in `text` can close.
pub fn fence(info: &str, text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text).max(2) + 1);
    let end = if text.ends_with('\n') { "" } else { "\n" };
    format!("{ticks}{info}\n{text}{end}{ticks}\n")
}

/// A collapsed block, or nothing if there is no content. `title` is trusted.
pub fn details(title: &str, content: &str) -> String {
    match content.trim_end() {
        "" => String::new(),
        content => format!("\n<details><summary>{title}</summary>\n\n{content}\n\n</details>\n"),
    }
}

/// A code span on one line.
pub fn code(text: &str) -> String {
    let text = one_line(text);
    match longest_backtick_run(&text) {
        0 if !text.is_empty() => format!("`{text}`"),
        run => format!("{ticks} {text} {ticks}", ticks = "`".repeat(run + 1)),
    }
}

/// A message on one line, to follow other text. Its code spans are kept, and any word that could be markup,
/// a link or a mention becomes one: a backslash does not stop a forge from linking `@name` or `#1`.
pub fn prose(message: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?<span>\(?`[^`]+`(?:'s)?[.,;:?)]*)(?:\s|$)|\S+")
            .expect("the pattern is a constant")
    });
    let message = one_line(&message.replace('\n', " "));
    let words = TOKEN.captures_iter(&message).map(|token| match token.name("span") {
        Some(span) => span.as_str().to_owned(),
        None if is_plain(&token[0]) => token[0].to_owned(),
        None => code(&token[0]),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str) -> bool {
    let harmless = |letter: char| letter.is_alphanumeric() || ".,;:'\"()-/?=+".contains(letter);
    word.chars().all(harmless)
        && !word.contains("://")
        && !word.to_ascii_lowercase().contains("www.")
}

fn one_line(text: &str) -> String {
    printable(text).into_owned()
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_is_longer_than_any_run_inside() {
        assert_eq!(fence("diff", "a"), "```diff\na\n```\n");
        assert_eq!(fence("", "`````\n"), "``````\n`````\n``````\n");
    }

    #[test]
    fn a_name_cannot_leave_its_code_span() {
        assert_eq!(code("a`b\n/close"), "`` a`b\\n/close ``");
    }

    #[test]
    fn messages_keep_their_code_and_lose_their_markup() {
        assert_eq!(prose("Set `a: 1`, then\nretry (`b`)."), "Set `a: 1`, then retry (`b`).");
        assert_eq!(
            prose("`x`@all <b> #1 https://a.example"),
            "`` `x`@all `` `<b>` `#1` `https://a.example`"
        );
    }
}
