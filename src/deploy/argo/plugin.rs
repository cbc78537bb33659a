//! Whether a config management plugin renders a chart as Argo CD itself would.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::deploy::reader::Reader;
use crate::deploy::release::ChartSource;
use crate::model::{Data, DataPath, Unknown};
use crate::render::kustomize::Address;
use crate::syntax::yaml;

const KIND: &str = "ConfigManagementPlugin";
/// Filters that put secrets or variables in place of placeholders, and change nothing else.
const FILLERS: [&str; 3] = ["argocd-vault-plugin", "argocd-secret-replacer", "envsubst"];

/// `None` unless a plugin renders the chart of `source`, and may give it other values.
pub fn doubt(
    reader: &Reader,
    source: &Value,
    address: &Address,
    chart: &ChartSource,
) -> Option<Unknown> {
    let name = source.get("plugin").filter(|it| it.is_object())?["name"].text();
    let is_meant = |plugin: &&Value| match name {
        "" => may_discover(reader, &plugin["spec"]["discover"], chart),
        _ => [
            plugin.name().into(),
            format!("{}-{}", plugin.name(), plugin["spec"]["version"].text()),
        ]
        .contains(&name.to_owned()),
    };
    let meant = Vec::from_iter(reader.plugins.get_or_init(|| all(reader)).iter().filter(is_meant));
    let (cause, help) = match meant
        .iter()
        .find(|plugin| !only_runs_helm(&plugin["spec"], &source["plugin"]["env"]))
    {
        Some(plugin) => (
            format!(
                "the plugin `{}` does more than `helm template`, and may give this chart any values",
                plugin.name()
            ),
            "if it leaves the pods' resources alone, take `plugin` out for one run of gpu2dra, and check the result with `argocd app diff`",
        ),
        None if meant.is_empty() => (
            "a plugin that is not in the repository renders this chart, and may give it any values"
                .into(),
            "commit its ConfigManagementPlugin; or, if it leaves the pods' resources alone, take `plugin` out for one run of gpu2dra",
        ),
        None => return None,
    };
    Some(reader.unknown(&address.join(&DataPath::ROOT.key("plugin")), cause, help))
}

/// In files of their own, in ConfigMaps, and in the values of Argo CD's chart.
fn all(reader: &Reader) -> Vec<Value> {
    let is_values = |path: &&_| std::path::Path::to_string_lossy(path).ends_with("values.yaml");
    let files = reader.repository.files().map(|path| &**path).filter(is_values);
    let files = files.filter_map(|path| reader.repository.read(path).ok());
    let values = files.filter(|file| file.text.contains("cmp:"));
    let values = Vec::from_iter(values.flat_map(|it| yaml::values(&it.text).unwrap_or_default()));
    let mut found = Vec::new();
    for document in reader.declared.iter().map(|(_, object)| &**object).chain(&values) {
        DataPath::walk(document, &mut |at, value| {
            if at.last_key() == Some("cmp") {
                let named = |(name, spec)| json!({"metadata": {"name": name}, "spec": spec});
                found.extend(value["plugins"].entries().map(named));
            } else if value["kind"] == KIND {
                found.push(value.clone());
            } else if value.text().contains(KIND) {
                let inner = yaml::values(value.text()).unwrap_or_default();
                found.extend(inner.into_iter().filter(|object| object["kind"] == KIND));
            }
        });
    }
    found
}

/// A rule may be any command, so only one that looks for a kustomization is ruled out.
fn may_discover(reader: &Reader, rule: &Value, chart: &ChartSource) -> bool {
    let text = rule.to_string();
    let lacks_kustomization = match chart {
        ChartSource::Local(folder) => {
            !reader.repository.files_under(folder).any(|file| reader.graph.is_kustomization(file))
        }
        _ => true,
    };
    let looks_for_kustomization = text.contains("kustomization") && !text.contains("Chart");
    rule.is_object() && !(looks_for_kustomization && lacks_kustomization)
}

/// `env` is what the Application passes to it.
fn only_runs_helm(spec: &Value, env: &Value) -> bool {
    let prepares = |step: &str| {
        let step = step.trim();
        step.is_empty() || step.starts_with("helm dep") || step.starts_with("helm repo ")
    };
    let generate = script(&spec["generate"], env);
    let mut steps = Vec::from_iter(generate.trim().split(['\n', ';', '&']));
    let mut stages = steps.pop().unwrap_or_default().split('|');
    script(&spec["init"], env).split(['\n', ';', '&', '|']).chain(steps).all(prepares)
        && stages.next().is_some_and(is_plain_template)
        && stages.all(|it| it.split_whitespace().next().is_some_and(|it| FILLERS.contains(&it)))
}

/// A command as one text, without the shell that runs it.
fn script(command: &Value, env: &Value) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{?ARGOCD_ENV_(\w+)\}?").expect("a valid pattern"));
    let value = |found: &Captures| {
        let entry = env.items().iter().find(|entry| entry["name"] == found[1]);
        entry.map_or("", |entry| entry["value"].text())
    };
    let words = command["command"].items().iter().chain(command["args"].items()).map(Data::text);
    let is_shell = |word: &&str| ["sh", "bash", "-c"].contains(&word.trim_start_matches("/bin/"));
    let text = Vec::from_iter(words.skip_while(is_shell)).join(" ").replace("\\\n", " ");
    VARIABLE.replace_all(&text, value).into_owned()
}

/// Whether it renders the folder with its own values, into the Application's namespace.
fn is_plain_template(command: &str) -> bool {
    let command = command.replace(['"', '\'', '{', '}'], "").replace('=', " ");
    let (mut words, mut has_namespace) = (command.split_whitespace(), false);
    if (words.next(), words.next()) != (Some("helm"), Some("template")) {
        return false;
    }
    while let Some(word) = words.next() {
        match word {
            "."
            | "./"
            | "$ARGOCD_APP_NAME"
            | "--name-template"
            | "--release-name"
            | "--include-crds"
            | "--dependency-update" => {}
            "--kube-version" | "--api-versions" => _ = words.next(),
            "-n" | "--namespace" => has_namespace = words.next() == Some("$ARGOCD_APP_NAMESPACE"),
            "-f" | "--values" if words.next() == Some("values.yaml") => {}
            _ => return false,
        }
    }
    has_namespace
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_counts_only_if_it_can_add_no_values_and_no_patches() {
        let runs = |init: &str, rest: &str| {
            let helm = format!("helm template ${{ARGOCD_APP_NAME}} . {rest}");
            let shell = |script| json!({"command": ["sh", "-c"], "args": [script]});
            let env = json!([{"name": "ARGS", "value": "--set a=1"}]);
            only_runs_helm(&json!({"init": shell(init), "generate": shell(&helm)}), &env)
        };
        let namespace = "--namespace=\"$ARGOCD_APP_NAMESPACE\"";
        assert!(runs(
            "helm dependency build",
            &format!("{namespace} $ARGOCD_ENV_UNSET | envsubst\n")
        ));
        assert!(!runs("", "") && !runs("./make-values.sh", namespace));
        for more in ["$ARGOCD_ENV_ARGS", "-f gpu.yaml", "| yq .", "> a; kustomize build"] {
            assert!(!runs("", &format!("{namespace} {more}")), "{more}");
        }
    }
}
