//! A string in the style that go-yaml picks for it, folded where that folds it.

use std::sync::LazyLock;

use regex::Regex;

use crate::render::helm::value::Value;
use crate::text::lines;

const WIDTH: usize = 80;

/// `indentation` is that of continuation lines; a key, which has none, takes `None`.
pub fn write_string(out: &mut String, text: &str, indentation: Option<usize>, folds: bool) {
    let is_printable = text.chars().all(is_printable);
    let mut writer = ScalarWriter {
        column: out[lines::start(out, out.len())..].chars().count(),
        out,
        indentation: indentation.filter(|_| folds),
    };
    match indentation {
        Some(indentation)
            if text.contains('\n')
                && is_printable
                && !text.ends_with(' ')
                && !text.contains(" \n") =>
        {
            write_literal(writer.out, text, indentation);
        }
        _ if text.contains('\n') || !is_printable || reads_as_other_type(text) => {
            writer.double_quoted(text)
        }
        _ if can_be_plain(text) => writer.folded(text),
        _ => {
            writer.push('\'');
            writer.folded(&text.replace('\'', "''"));
            writer.push('\'');
        }
    }
}

fn is_printable(letter: char) -> bool {
    matches!(letter, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(letter, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

fn reads_as_other_type(text: &str) -> bool {
    const WORDS: &str = " ~ null Null NULL y Y yes Yes YES n N no No NO true True TRUE false False FALSE on On ON off Off OFF .nan .NaN .NAN .inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF";
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let base_60 = r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?";
        let time = r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(\.[0-9]+)?";
        let date = format!(
            "[0-9]{{4}}-(0?[1-9]|1[0-2])-[0-3]?[0-9]([Tt]{time}(Z|[-+][0-9]{{2}}:[0-9]{{2}})| {time})?"
        );
        Regex::new(&format!("^({base_60}|{date})$")).expect("the pattern is valid")
    });
    if text.len() <= 5 && WORDS.split(' ').any(|word| word == text) {
        return true;
    }
    text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
        && (Value::parse_int(text).is_some()
            || text.replace('_', "").parse().is_ok_and(f64::is_finite)
            || ((text.contains(':') || text.get(4..5) == Some("-")) && TIME.is_match(text)))
}

fn can_be_plain(text: &str) -> bool {
    let opens_with_indicator = text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?");
    !opens_with_indicator
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
}

fn write_literal(out: &mut String, text: &str, indentation: usize) {
    let chomping = match text.strip_suffix('\n') {
        None => "-",
        Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
        Some(_) => "",
    };
    out.extend(["|", if text.starts_with([' ', '\n']) { "2" } else { "" }, chomping, "\n"]);
    for line in text.split_inclusive('\n') {
        out.extend(std::iter::repeat_n(' ', if line == "\n" { 0 } else { indentation }));
        out.push_str(line);
    }
}

struct ScalarWriter<'a> {
    out: &'a mut String,
    column: usize,
    indentation: Option<usize>,
}

impl ScalarWriter<'_> {
    fn push(&mut self, letter: char) {
        self.out.push(letter);
        self.column += 1;
    }

    /// Starts a new line in place of the space at `at`, if the line is full.
    fn folds(&mut self, text: &str, at: usize) -> bool {
        let is_first_inner_space = at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ');
        let Some(indentation) =
            self.indentation.filter(|_| self.column > WIDTH && is_first_inner_space)
        else {
            return false;
        };
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n(' ', indentation));
        self.column = indentation;
        true
    }

    fn folded(&mut self, text: &str) {
        if !text.contains(' ') {
            return self.out.push_str(text);
        }
        for (at, letter) in text.char_indices() {
            if letter != ' ' || text[at + 1..].starts_with(' ') || !self.folds(text, at) {
                self.push(letter);
            }
        }
    }

    fn double_quoted(&mut self, text: &str) {
        const ESCAPED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
        self.push('"');
        for (at, letter) in text.char_indices() {
            let code = u32::from(letter);
            let escape = match ESCAPED
                .chars()
                .zip("0abtnvfre\"\\NLP".chars())
                .find(|(own, _)| *own == letter)
            {
                Some((_, name)) => format!("\\{name}"),
                None if letter == ' ' && self.folds(text, at) => {
                    if text[at + 1..].starts_with(' ') { "\\" } else { "" }.into()
                }
                None if is_printable(letter) => {
                    self.push(letter);
                    continue;
                }
                None if code <= 0xff => format!("\\x{code:02X}"),
                None if code <= 0xffff => format!("\\u{code:04X}"),
                None => format!("\\U{code:08X}"),
            };
            escape.chars().for_each(|letter| self.push(letter));
        }
        self.push('"');
    }
}
