//! Target selectors of patches and replacements.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::resource::{Id, Resource};

/// A field of a selector: an anchored regular expression, nearly always a plain word.
enum Pattern {
    Any,
    Exact(String),
    Regex(Regex),
}

impl Pattern {
    fn new(field: &Value) -> Self {
        match field.as_str().unwrap_or_default() {
            "" => Self::Any,
            text if is_plain(text) && !text.contains('.') => Self::Exact(text.to_owned()),
            text => Regex::new(&format!("^(?:{text})$"))
                .map_or_else(|_| Self::Exact(text.to_owned()), Self::Regex),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(exact) => exact == text,
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

/// Whether a selector field spells out one name rather than a pattern.
fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}

pub struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    labels: String,
    annotations: String,
}

impl Selector {
    pub fn new(target: &Value) -> Self {
        let text = |field: &str| target[field].as_str().unwrap_or_default().to_owned();
        Self {
            group: Pattern::new(&target["group"]),
            version: Pattern::new(&target["version"]),
            kind: Pattern::new(&target["kind"]),
            name: Pattern::new(&target["name"]),
            namespace: Pattern::new(&target["namespace"]),
            labels: text("labelSelector"),
            annotations: text("annotationSelector"),
        }
    }

    /// Patches look at the first and the current name and namespace, in any combination.
    pub fn selects_for_patch(&self, resource: &Resource) -> bool {
        let current = resource.id();
        let ids = [resource.earlier_ids.first().unwrap_or(&current), &current];
        self.selects_type(&current)
            && ids.iter().any(|id| self.name.matches(&id.name))
            && ids.iter().any(|id| self.namespace.matches(&id.namespace))
            && self.selects_metadata(resource)
    }

    /// Replacements look at every identity that the object has had.
    pub fn selects_any_id(&self, resource: &Resource) -> bool {
        resource.ids().any(|id| {
            self.selects_type(&id)
                && self.name.matches(&id.name)
                && self.namespace.matches(&id.namespace)
        })
    }

    pub fn selects_metadata(&self, resource: &Resource) -> bool {
        let metadata = &resource.value["metadata"];
        labels_match(&self.labels, &metadata["labels"])
            && labels_match(&self.annotations, &metadata["annotations"])
    }

    fn selects_type(&self, id: &Id) -> bool {
        let (group, version) = id.group_and_version();
        self.kind.matches(&id.kind) && self.group.matches(group) && self.version.matches(version)
    }
}

/// One requirement of a label selector: `!key`, `key`, `key=value`, `key notin (a, b)` and so on.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(!)?\s*([^\s,=!()]+)\s*(?:(==?|!=)\s*([^\s,]*)|(in|notin)\s*\(([^)]*)\))?")
        .expect("the pattern is valid")
});

fn labels_match(selector: &str, labels: &Value) -> bool {
    selector.is_empty()
        || REQUIREMENT.captures_iter(selector).all(|parts| {
            let label = labels.get(&parts[2]).map(super::scalar_text);
            let operator = parts.get(3).or(parts.get(5)).map(|operator| operator.as_str());
            let found = match parts.get(4).or(parts.get(6)) {
                Some(values) => {
                    values.as_str().split(',').any(|v| Some(v.trim()) == label.as_deref())
                }
                None => label.is_some(),
            };
            found != (parts.get(1).is_some() || matches!(operator, Some("!=" | "notin")))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn label_selectors_follow_kubernetes() {
        let labels = json!({"app": "llm", "tier": "gpu"});
        for selector in ["", "app", "app=llm", "app == llm,!zone", "tier in (cpu, gpu),x!=y"] {
            assert!(labels_match(selector, &labels), "{selector}");
        }
        for selector in ["zone", "!app", "app=llm,tier=cpu", "tier notin (gpu)", "app!=llm"] {
            assert!(!labels_match(selector, &labels), "{selector}");
        }
    }

    #[test]
    fn patterns_are_anchored() {
        let matches = |pattern: &str| Pattern::new(&json!(pattern)).matches("llm-gpu-1");
        assert!(matches("llm.*") && matches("web|llm-gpu-1") && matches(""));
        assert!(!matches("llm") && !matches("gpu.*") && !matches("("));
    }
}
