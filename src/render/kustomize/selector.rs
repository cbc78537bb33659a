//! Target selectors of patches and replacements.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::resource::{Resource, ResourceId, scalar_text};
use crate::model::Data;

/// What objects are indexed by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Facet {
    Name,
    Namespace,
    Kind,
    /// As `key=value`.
    Label,
    Annotation,
}

/// A term that each selected object has, or else the start of one.
pub struct IndexQuery {
    pub facet: Facet,
    pub term: String,
    pub is_prefix: bool,
}

/// A field of a selector: an anchored regular expression, nearly always a plain word.
enum NamePattern {
    Any,
    Exact(String),
    /// With the text that every match starts with.
    Regex(Regex, String),
}

impl NamePattern {
    fn new(text: &str) -> Self {
        let literal = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let Some(literal) = literal else { return Self::exact(text) };
        let is_repeated = text[literal..].starts_with(['*', '?', '{']);
        let start = if text.contains('|') { 0 } else { literal.saturating_sub(is_repeated.into()) };
        Regex::new(&format!("^(?:{text})$"))
            .map_or_else(|_| Self::exact(text), |regex| Self::Regex(regex, text[..start].into()))
    }

    fn exact(text: &str) -> Self {
        if text.is_empty() { Self::Any } else { Self::Exact(text.to_owned()) }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(exact) => exact == text,
            Self::Regex(regex, _) => regex.is_match(text),
        }
    }

    fn query(&self, facet: Facet) -> Option<IndexQuery> {
        match self {
            Self::Any => None,
            Self::Exact(term) => Some(IndexQuery { facet, term: term.clone(), is_prefix: false }),
            Self::Regex(_, start) => {
                Some(IndexQuery { facet, term: start.clone(), is_prefix: true })
            }
        }
    }
}

pub struct Selector {
    group: NamePattern,
    version: NamePattern,
    kind: NamePattern,
    name: NamePattern,
    namespace: NamePattern,
    labels: Vec<LabelRequirement>,
    annotations: Vec<LabelRequirement>,
}

impl Selector {
    pub fn new(target: &Value) -> Self {
        Self::with(target, NamePattern::new)
    }

    /// One whose fields are no patterns, as in the source of a replacement.
    pub fn exact(target: &Value) -> Self {
        Self::with(target, NamePattern::exact)
    }

    fn with(target: &Value, pattern: fn(&str) -> NamePattern) -> Self {
        let field = |name: &str| pattern(&scalar_text(&target[name]));
        Self {
            group: field("group"),
            version: field("version"),
            kind: field("kind"),
            name: field("name"),
            namespace: field("namespace"),
            labels: LabelRequirement::all_in(target["labelSelector"].text()),
            annotations: LabelRequirement::all_in(target["annotationSelector"].text()),
        }
    }

    /// Each of these finds at least the objects that are selected.
    pub fn queries(&self) -> Vec<IndexQuery> {
        let of_id = [
            (&self.name, Facet::Name),
            (&self.namespace, Facet::Namespace),
            (&self.kind, Facet::Kind),
        ];
        let labels = self.labels.iter().filter_map(|label| label.query(Facet::Label));
        let annotations =
            self.annotations.iter().filter_map(|label| label.query(Facet::Annotation));
        let of_id = of_id.into_iter().filter_map(|(pattern, facet)| pattern.query(facet));
        of_id.chain(labels).chain(annotations).collect()
    }

    /// Patches look at the first and the current name and namespace, in any combination.
    pub fn selects_for_patch(&self, resource: &Resource) -> bool {
        let ids = [resource.first_id(), &resource.id];
        self.selects_type(&resource.id)
            && ids.iter().any(|id| self.name.matches(&id.name))
            && ids.iter().any(|id| self.namespace.matches(&id.namespace))
            && self.selects_metadata(resource)
    }

    /// Replacements look at every identity that the object has had.
    pub fn selects_for_replacement(&self, resource: &Resource) -> bool {
        self.selects_any_id(resource) && self.selects_metadata(resource)
    }

    /// As an entry of `reject`, where the identity and the labels each suffice.
    pub fn rejects(&self, resource: &Resource) -> bool {
        let patterns = [&self.group, &self.version, &self.kind, &self.name, &self.namespace];
        let names_id = patterns.iter().any(|pattern| !matches!(pattern, NamePattern::Any));
        let names_labels = !self.labels.is_empty() || !self.annotations.is_empty();
        names_id && self.selects_any_id(resource) || names_labels && self.selects_metadata(resource)
    }

    fn selects_any_id(&self, resource: &Resource) -> bool {
        resource.ids().any(|id| {
            self.selects_type(id)
                && self.name.matches(&id.name)
                && self.namespace.matches(&id.namespace)
        })
    }

    fn selects_metadata(&self, resource: &Resource) -> bool {
        let metadata = &resource.value["metadata"];
        self.labels.iter().all(|label| label.holds(&metadata["labels"]))
            && self.annotations.iter().all(|label| label.holds(&metadata["annotations"]))
    }

    /// Whether its group, version and kind admit `object`.
    pub fn admits_type_of(&self, object: &Value) -> bool {
        self.selects_type(&ResourceId::of(object))
    }

    fn selects_type(&self, id: &ResourceId) -> bool {
        let (group, version) = id.group_and_version();
        self.kind.matches(&id.kind) && self.group.matches(group) && self.version.matches(version)
    }
}

/// One part of a label selector: `!key`, `key`, `key=value`, `key notin (a, b)` and so on.
struct LabelRequirement {
    key: String,
    /// `None` for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl LabelRequirement {
    fn all_in(selector: &str) -> Vec<Self> {
        static PART: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(!)?\s*([^\s,=!()]+)\s*(?:(==?|!=)\s*([^\s,]*)|(in|notin)\s*\(([^)]*)\))?")
                .expect("the pattern is valid")
        });
        if selector.is_empty() {
            return Vec::new();
        }
        let read = |parts: regex::Captures| {
            let operator = parts.get(3).or(parts.get(5)).map(|operator| operator.as_str());
            let values = parts.get(4).or(parts.get(6)).map(|values| values.as_str().split(','));
            Self {
                key: parts[2].to_owned(),
                values: values.map(|values| values.map(|value| value.trim().to_owned()).collect()),
                is_negated: parts.get(1).is_some() || matches!(operator, Some("!=" | "notin")),
            }
        };
        PART.captures_iter(selector).map(read).collect()
    }

    fn holds(&self, labels: &Value) -> bool {
        let is_listed =
            |label| self.values.as_ref().is_none_or(|values| values.contains(&scalar_text(label)));
        labels.get(&self.key).is_some_and(is_listed) != self.is_negated
    }

    fn query(&self, facet: Facet) -> Option<IndexQuery> {
        let (value, is_prefix) = match self.values.as_deref() {
            _ if self.is_negated => return None,
            Some([value]) => (value.as_str(), false),
            _ => ("", true),
        };
        Some(IndexQuery { facet, term: format!("{}={value}", self.key), is_prefix })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn label_selectors_follow_kubernetes() {
        let labels = json!({"app": "llm", "tier": "gpu"});
        let holds =
            |selector| LabelRequirement::all_in(selector).iter().all(|part| part.holds(&labels));
        for selector in ["", "app", "app=llm", "app == llm,!zone", "tier in (cpu, gpu),x!=y"] {
            assert!(holds(selector), "{selector}");
        }
        for selector in ["zone", "!app", "app=llm,tier=cpu", "tier notin (gpu)", "app!=llm"] {
            assert!(!holds(selector), "{selector}");
        }
    }

    #[test]
    fn patterns_are_anchored() {
        let matches = |pattern: &str| NamePattern::new(pattern).matches("llm-gpu-1");
        assert!(matches("llm.*") && matches("web|llm-gpu-1") && matches(""));
        assert!(!matches("llm") && !matches("gpu.*") && !matches("("));
    }

    #[test]
    fn a_pattern_is_looked_up_by_the_text_that_every_match_starts_with() {
        let start = |pattern| NamePattern::new(pattern).query(Facet::Name).unwrap().term;
        assert_eq!(["llm-.*", "llms?", "llm.|web", ".*"].map(start), ["llm-", "llm", "", ""]);
    }
}
