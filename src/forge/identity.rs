//! Tells which object a YAML document or template is, without parsing or rendering it.

use std::sync::LazyLock;

use regex::Regex;

/// Its first `kind` and its first `name`, as they are written.
#[derive(PartialEq, Eq, Hash)]
pub struct WrittenIdentity([String; 2]);

impl WrittenIdentity {
    pub fn of(document: &str) -> Option<Self> {
        static FIELDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            ["kind", "name"].map(|key| {
                Regex::new(&format!(r#"(?m)^(?:[^#\n]*?[\s{{,])??"?{key}"?:[ \t]*([^,}}#\r\n]+)"#))
                    .expect("the pattern is a constant")
            })
        });
        let [kind, name] = FIELDS.each_ref().map(|field| {
            Some(field.captures(document)?[1].trim_matches([' ', '"', '\'']).to_owned())
        });
        Some(Self([kind?, name?]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_outlasts_a_change_of_style_and_ignores_comments() {
        let block = WrittenIdentity::of("# name: old\nkind: Job\nmetadata:\n  name: a # why\n");
        let flow = WrittenIdentity::of(r#"{"kind": "Job", "metadata": {"name": "a"}}"#);
        assert!(block.is_some() && block == flow);
        assert!(block != WrittenIdentity::of("kind: Job\nmetadata: {name: b}\n"));
    }
}
