//! CEL device selectors: parsed and type-checked as the API server does, then judged against
//! what the drivers publish.

mod compile;
mod library;
mod operations;
mod parse;
mod published;
mod reads;
mod selection;
#[cfg(test)]
mod tests;
mod types;

pub use parse::{parse, with_stack_for};
pub use selection::{Defect, DefectKind, Selection, validate};

/// Checks a selector that is about to be written for the devices of `driver`, or of any driver.
/// A driver that the catalog does not know is not judged. The error says what to write instead.
pub fn vet(expression: &str, driver: Option<&str>) -> Result<(), String> {
    let defects = driver.map(Selection::of_driver).unwrap_or_default().narrow(expression)?;
    let refusals: Vec<String> = defects
        .into_iter()
        .filter(|defect| defect.kind.guard().is_none())
        .map(|defect| format!("{}; {}", defect.message, defect.advice))
        .collect();
    if refusals.is_empty() { Ok(()) } else { Err(refusals.join("\n")) }
}

/// The `has()` selectors that must come before `expression`, one for each optional name that it
/// reads unguarded. Without them, one device that lacks the name stops the pod on every node.
pub fn guards(expression: &str, driver: &str) -> Vec<String> {
    let defects = Selection::of_driver(driver).narrow(expression).unwrap_or_default();
    defects.iter().filter_map(|defect| defect.kind.guard()).map(str::to_owned).collect()
}

/// A CEL string literal in single quotes.
pub fn quote(text: &str) -> String {
    let mut literal = String::from('\'');
    for letter in text.chars() {
        match letter {
            '\'' | '\\' => literal.extend(['\\', letter]),
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\0'..='\x1f' | '\x7f'..='\u{9f}' => {
                literal.push_str(&format!("\\u{:04x}", u32::from(letter)));
            }
            _ => literal.push(letter),
        }
    }
    literal + "'"
}
