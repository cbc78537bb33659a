//! Questions about the line that holds an offset.

pub fn start(text: &str, offset: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..offset]).map_or(0, |at| at + 1)
}

/// The start of the following line, or the end of the text.
pub fn next(text: &str, offset: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[offset..]).map_or(text.len(), |at| offset + at + 1)
}

/// Each line with its line break.
pub fn whole(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let line;
        (line, text) = text.split_at(next(text, 0));
        (!line.is_empty()).then_some(line)
    })
}

/// Before the line break.
pub fn end(text: &str, offset: usize) -> usize {
    let rest = &text[offset..next(text, offset)];
    offset + rest.strip_suffix("\r\n").or(rest.strip_suffix('\n')).unwrap_or(rest).len()
}

/// In bytes, from 0.
pub fn column(text: &str, offset: usize) -> usize {
    offset - start(text, offset)
}

pub fn indentation(text: &str, offset: usize) -> &str {
    let line = &text[start(text, offset)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Counts eight at a time, since indentation is a third of most YAML.
pub fn leading_spaces(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let others = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; 8]);
        if others != 0 {
            return index * 8 + others.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| **byte == b' ').count()
}

/// Whether only indentation precedes `offset`.
pub fn opens_line(text: &str, offset: usize) -> bool {
    let before = text[..offset].trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with('\n')
}

/// The line break of this line, or of the one before where it has none.
pub fn newline(text: &str, offset: usize) -> &'static str {
    let through = &text[..next(text, offset)];
    let through = if through.ends_with('\n') { through } else { &text[..start(text, offset)] };
    if through.ends_with("\r\n") { "\r\n" } else { "\n" }
}
