//! Go's string and character literals.

/// The text between the quotes, with its escapes resolved. An invalid escape stays as written.
pub fn unquote(literal: &str) -> String {
    let mut rest = &literal[1..literal.len() - 1];
    if literal.starts_with('`') {
        return rest.replace('\r', "");
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        rest = escape(after, &mut bytes).unwrap_or_else(|| {
            bytes.push(b'\\');
            after
        });
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Adds what the escape at the start of `text` stands for, and returns the text after it.
fn escape<'t>(text: &'t str, bytes: &mut Vec<u8>) -> Option<&'t str> {
    let first = text.chars().next()?;
    if let Some(at) = r#"abfnrtv\"'"#.find(first) {
        bytes.push(b"\x07\x08\x0c\n\r\t\x0b\\\"'"[at]);
        return Some(&text[1..]);
    }
    let (digits, radix) = match first {
        'x' => (1..3, 16),
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        _ => (0..3, 8),
    };
    let code = u32::from_str_radix(text.get(digits.clone())?, radix).ok()?;
    match first {
        'u' | 'U' => bytes.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes()),
        _ => bytes.push(code.try_into().ok()?),
    }
    Some(&text[digits.end..])
}
