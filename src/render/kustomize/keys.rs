//! The keys of a kustomization that are modelled. Kustomize reads them in any letter case.

use serde_json::{Map, Value};

use crate::model::{Data, DataPath, Step};

const TOP: &str = "apiVersion kind metadata resources bases components crds configurations openapi \
    namespace namePrefix nameSuffix commonLabels labels commonAnnotations images imageTags replicas \
    patches patchesStrategicMerge patchesJson6902 replacements vars transformers validators \
    configMapGenerator secretGenerator generatorOptions generators helmCharts helmGlobals \
    helmChartInflationGenerator sortOptions buildMetadata";
const PATCH: &str = "path patch target options";
const SELECTOR: &str = "group version kind name namespace labelSelector annotationSelector";
const FIELD_OPTIONS: &str = "delimiter index create encoding";

/// The keys that each mapping may have, by its path.
const ALLOWED: [(&str, &str); 14] = [
    ("", TOP),
    ("patches.*", PATCH),
    ("patches.*.target", SELECTOR),
    ("patches.*.options", "allowNameChange allowKindChange"),
    ("patchesJson6902.*", PATCH),
    ("patchesJson6902.*.target", SELECTOR),
    ("labels.*", "pairs includeSelectors includeTemplates fields"),
    ("replacements.*", "path source sourceValue targets"),
    ("replacements.*.source", "group version kind name namespace fieldPath options"),
    ("replacements.*.source.options", FIELD_OPTIONS),
    ("replacements.*.targets.*", "select reject fieldPaths options"),
    ("replacements.*.targets.*.select", SELECTOR),
    ("replacements.*.targets.*.options", FIELD_OPTIONS),
    ("vars.*", "name objref fieldref"),
];

/// Further keys that are read: of generators, charts, configurations and transformers.
const OTHERS: &str = "literals files envs env behavior newName newTag digest count chartHome repo \
    chartName nameReference varReference templateLabels fieldSpecs prefix suffix unsetOnly \
    annotations imageTag replica";

/// Mappings whose keys are the user's own.
const FREE_FORM: [&str; 7] = [
    "metadata",
    "commonLabels",
    "commonAnnotations",
    "pairs",
    "labels",
    "annotations",
    "valuesInline",
];

/// Gives each known key its documented spelling. A second spelling of one key stays as it is.
pub fn normalized(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(normalized).collect(),
        Value::Object(entries) => {
            let mut result = Map::new();
            for (written, value) in entries {
                let key = documented(written)
                    .filter(|key| !entries.contains_key(*key) && !result.contains_key(*key))
                    .unwrap_or(written);
                let is_free = value.is_object() && FREE_FORM.contains(&key);
                result.insert(key.into(), if is_free { value.clone() } else { normalized(value) });
            }
            result.into()
        }
        scalar => scalar.clone(),
    }
}

fn documented(key: &str) -> Option<&'static str> {
    static KNOWN: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| {
        let lists = ALLOWED.iter().map(|(_, keys)| *keys).chain([OTHERS]);
        lists.flat_map(str::split_whitespace).collect()
    });
    KNOWN.iter().copied().find(|known| known.eq_ignore_ascii_case(key))
}

/// The first key of a normalized kustomization that is not modelled.
pub fn unmodelled(kustomization: &Value) -> Option<DataPath> {
    ALLOWED.iter().find_map(|(pattern, allowed)| {
        DataPath::ROOT.expand(kustomization, pattern).into_iter().find_map(|at| {
            let mut keys = at.get(kustomization).entries().map(|(key, _)| key);
            keys.find(|key| !allowed.split(' ').any(|known| known == *key)).map(|key| at.key(key))
        })
    })
}

/// A path into normalized data, as `written` spells it.
pub fn as_written(written: &Value, path: &DataPath) -> DataPath {
    path.0.iter().fold(DataPath::ROOT, |at, step| match step {
        Step::Key(key) => at.key(spelling(at.get(written), key)),
        Step::Index(index) => at.index(*index),
    })
}

/// Undoes [`normalized`] on data that has since been changed.
pub fn respell(changed: &Value, written: &Value) -> Value {
    match changed {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| respell(item, &written[index])).collect()
        }
        Value::Object(entries) => entries
            .iter()
            .map(|(key, value)| (spelling(written, key), value))
            .map(|(key, value)| (key, respell(value, &written[key])))
            .collect(),
        scalar => scalar.clone(),
    }
}

fn spelling<'v>(mapping: &'v Value, key: &'v str) -> &'v str {
    if mapping.get(key).is_some() {
        return key;
    }
    let mut keys = mapping.entries().map(|(written, _)| written.as_str());
    keys.find(|written| written.eq_ignore_ascii_case(key)).unwrap_or(key)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_read_in_any_case_and_written_back_as_they_were() {
        let written =
            json!({"nameprefix": "p-", "Patches": [{"Path": "p"}], "commonlabels": {"Name": "x"}});
        let read = normalized(&written);
        assert_eq!(
            read,
            json!({"namePrefix": "p-", "patches": [{"path": "p"}], "commonLabels": {"Name": "x"}})
        );
        assert_eq!(unmodelled(&read), None);
        assert_eq!(respell(&read, &written), written);
    }

    #[test]
    fn an_unknown_key_and_a_second_spelling_are_not_modelled() {
        let first = |written| unmodelled(&normalized(&written)).unwrap().to_string();
        assert_eq!(first(json!({"patches": [{"target": {"uid": 1}}]})), "patches[0].target.uid");
        assert_eq!(first(json!({"nameprefix": "a", "namePrefix": "b"})), "nameprefix");
    }
}
