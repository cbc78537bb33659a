//! Node selector terms, as pods and ResourceSlices use them.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, Hash, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: Vec<Term>,
}

#[derive(Clone, Debug, Default, Deserialize, Hash, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

#[derive(Clone, Debug, Default, Deserialize, Hash, PartialEq, Eq)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl NodeSelector {
    /// For the node with this name and these labels.
    pub fn matches(&self, name: &String, labels: &BTreeMap<String, String>) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(name, labels))
    }
}

impl Term {
    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.match_expressions.iter().chain(&self.match_fields)
    }

    /// An empty term matches no node, and the only field that can be named is the node's name.
    fn matches(&self, name: &String, labels: &BTreeMap<String, String>) -> bool {
        self.requirements().next().is_some()
            && self.match_expressions.iter().all(|label| label.holds(labels.get(&label.key)))
            && self.match_fields.iter().all(|field| field.holds(Some(name)))
    }
}

impl Requirement {
    fn holds(&self, actual: Option<&String>) -> bool {
        let listed = || actual.is_some_and(|actual| self.values.contains(actual));
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = || number(actual).zip(number(self.values.first()));
        match self.operator.as_str() {
            "In" => listed(),
            "NotIn" => !listed(),
            "Exists" => actual.is_some(),
            "DoesNotExist" => actual.is_none(),
            "Gt" => numbers().is_some_and(|(actual, bound)| actual > bound),
            "Lt" => numbers().is_some_and(|(actual, bound)| actual < bound),
            _ => false,
        }
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |term: &Term| {
            term.requirements().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
        };
        f.write_str(&self.node_selector_terms.iter().map(describe).collect::<Vec<_>>().join(" or "))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.key, self.operator)?;
        if self.values.is_empty() { Ok(()) } else { write!(f, " [{}]", self.values.join(", ")) }
    }
}
