//! Migrates a release through the values that its chart has for claims.

use serde_json::Value;

use super::installation::Installation;
use super::layers::Layers;
use super::present::PresentTemplates;
use super::proposal::Proposal;
use super::requests::{self, Request};
use super::stand_in::{StandIn, StandIns, bjw_s};
use super::values::{Operation, is_set};
use super::{advice, companion};
use crate::catalog::charts::ChartAdapter;
use crate::deploy::Deployer;
use crate::migrate::proof::{self, Expected};
use crate::migrate::{Migrated, Outcome};
use crate::model::{Assurance, Data, DataPath, Problem, Unknowns};

const UNRENDERED: &str = "Values for charts that live elsewhere were edited without rendering those charts. Pass `--fetch-charts` or `--chart NAME=PATH` to have that checked.";
const PASSED_OVER: &str = "A copy from `--chart` is another version than its release asks for, so it was not used, and those values were edited without rendering. Pass that version to have them checked.";

/// The proposal, and those of its templates that the chart does not print.
pub fn propose(
    release: &Installation,
    present: &PresentTemplates,
    requests: &[Request],
) -> Result<(Proposal, Vec<Value>), Vec<Problem>> {
    let Some(reader) = release.current_row().and(release.stand_in_reader()) else {
        return Err(vec![advice::no_claims_in_values(release)]);
    };
    let mut layers = Layers::new(release);
    let values = release.merge(&layers.data);
    let stand_ins = reader.read(&values);
    within_reach(release, &reader, &values, &stand_ins, requests).map_err(|it| vec![it])?;
    let decisions = decide(release, present, &stand_ins)?;

    let catalog = &release.cx.config.catalog;
    let named = present.references.iter().filter_map(|it| layers.strongest_with(&it.at));
    let mut home = named.max().unwrap_or(0);
    for (stand_in, migrated) in stand_ins.iter().zip(&decisions) {
        let Some(migrated) = migrated else { continue };
        let old = release.merge(&layers.data);
        let mut new = old.clone();
        reader.write(stand_in, &migrated.object, &mut new, catalog);
        let own = requests.iter().filter(|request| holds(stand_in, request));
        home = own.filter_map(|request| layers.strongest_with(&request.at)).max().unwrap_or(home);
        layers.change(&old, &new, home).map_err(|it| vec![it])?;
    }
    prove(release, present, &stand_ins, &decisions, &layers.data).map_err(|it| vec![it])?;

    let assurance =
        Assurance::Structural(release.passed_over().map_or(UNRENDERED, |_| PASSED_OVER));
    let mut proposal = Proposal { assurance, ..Proposal::of(decisions.iter().flatten()) };
    let mut beside = proposal.templates.clone();
    // New templates go where the earlier ones are. Under helmfile, the values are simpler than a new chart.
    let prefers_values = present.files.is_empty()
        && (release.release.deployer == Deployer::Helmfile
            || release.kept.keeps_to_its_values
            || present.in_values.iter().any(|(_, it)| present.is_named(it)));

    if prefers_values && embed(release, &reader, &beside, &mut layers, home) {
        beside.clear();
    } else if let Err(problem) = companion::deploy_templates(release, present, &mut proposal) {
        // Kustomize's prefix also reaches what the chart prints.
        if release.release.deployer == Deployer::Kustomize
            || !embed(release, &reader, &beside, &mut layers, home)
        {
            return Err(vec![problem]);
        }
        beside.clear();
    }
    layers.finish(&mut proposal);
    Ok((proposal, beside))
}

fn holds(stand_in: &StandIn, request: &Request) -> bool {
    stand_in.resources.contains(&request.at.parent().parent())
        || stand_in.implied.iter().any(|limit| limit.at == request.at)
}

fn within_reach(
    release: &Installation,
    reader: &StandIns,
    values: &Value,
    stand_ins: &[StandIn],
    requests: &[Request],
) -> Result<(), Problem> {
    let name = release.chart_name();
    let switch =
        reader.row.not_with.iter().find(|key| is_set(DataPath::ROOT.keys(key).get(values)));
    let stray = requests.iter().find(|request| !stand_ins.iter().any(|it| holds(it, request)));
    let message = match (switch, stray) {
        (Some(switch), _) => format!("`{name}` prints no claims with `{switch}`"),
        (_, Some(stray)) if stray.at.0.is_empty() => {
            "the limit does not come from the release's values".into()
        }
        (_, Some(stray)) => {
            format!("`{name}` is not known to take a claim at `{}`", stray.at.parent().parent())
        }
        _ => return Ok(()),
    };
    Err(advice::external(message, advice::without_values(release)))
}

/// One for each stand-in; `None` where it has no limit.
fn decide(
    release: &Installation,
    present: &PresentTemplates,
    stand_ins: &[StandIn],
) -> Result<Vec<Option<Migrated>>, Vec<Problem>> {
    let (mut decisions, mut blockers) = (Vec::new(), Vec::new());
    for stand_in in stand_ins {
        let in_values =
            |problem: Problem| Problem { at: stand_in.value_of(&problem.at), ..problem };
        decisions.push(match release.decide(&stand_in.object, Unknowns::NONE, &present.all()) {
            Outcome::Untouched(_) => None,
            Outcome::Refused(_, found) => {
                blockers.extend(found.into_iter().map(in_values));
                None
            }
            Outcome::Migrated(migrated) => {
                let is_needed =
                    |field: &&String| !stand_in.spec.key(field).get(&migrated.object).is_null();
                blockers.extend(
                    stand_in.lacks.iter().filter(is_needed).map(|field| lacking(release, field)),
                );
                Some(*migrated)
            }
        });
    }
    if blockers.is_empty() { Ok(decisions) } else { Err(blockers) }
}

fn lacking(release: &Installation, field: &str) -> Problem {
    let way_out = match field {
        "tolerations" => "if your GPU nodes have no taint, pass `--no-toleration`",
        _ => "drop `--node-selector` for this path",
    };
    advice::external(
        format!("`{}` has no value for the pod's `{field}`", release.chart_name()),
        format!("{way_out}; or {}", advice::without_values(release)),
    )
}

/// Reads the new values as the old ones were read.
fn prove(
    release: &Installation,
    present: &PresentTemplates,
    before: &[StandIn],
    decisions: &[Option<Migrated>],
    layers: &[Value],
) -> Result<(), Problem> {
    let catalog = &release.cx.config.catalog;
    let expected = before.iter().zip(decisions);
    let expected =
        expected.map(|(it, migrated)| Expected { before: &it.object, migrated: migrated.as_ref() });
    let unchanged = present.all().into_iter().map(|before| Expected { before, migrated: None });
    let expected = Vec::from_iter(expected.chain(unchanged));
    let stand_ins = release.stand_ins(&release.merge(layers));
    let mut after = Vec::from_iter(stand_ins.iter().map(|it| &it.object).chain(present.all()));
    for template in decisions.iter().flatten().flat_map(|migrated| &migrated.templates) {
        if !after.contains(&template) {
            after.push(template);
        }
    }
    let has_limit = after.iter().any(|object| !requests::paths(object, catalog).is_empty());
    let why = match proof::prove(&expected, &after, catalog).first() {
        Some(mismatch) => mismatch.to_string(),
        None if has_limit || decisions.iter().all(Option::is_none) => "a limit would stay".into(),
        None => return Ok(()),
    };
    let message =
        format!("the values of `{}` cannot express these claims: {why}", release.chart_name());
    Err(advice::external(message, advice::without_values(release)))
}

/// Puts the templates among the chart's extra objects. False if it has no place for them.
fn embed(
    release: &Installation,
    reader: &StandIns,
    templates: &[Value],
    layers: &mut Layers,
    home: usize,
) -> bool {
    let old = release.merge(&layers.data);
    let (mut new, mut templates) = (old.clone(), templates.to_vec());
    for template in templates.iter_mut().filter(|it| it.namespace() == reader.namespace) {
        companion::set_namespace(template, None);
    }
    // The charts pass these values through `tpl`.
    if templates.iter().any(|template| template.to_string().contains("{{")) {
        return false;
    }
    let is_library = reader.row.adapter == Some(ChartAdapter::BjwS) && reader.row.library.is_some();
    match (&reader.row.extra_objects, &release.version) {
        (Some(key), _) => templates
            .into_iter()
            .for_each(|it| Operation::Append(it).apply(&mut new, &DataPath::ROOT.keys(key))),
        (None, Some(version)) if is_library => {
            if let Err(why) = bjw_s::add_raw_resources(&mut new, &templates, version) {
                tracing::debug!("release `{}`: {why}", release.release.name);
            }
        }
        _ => {}
    }
    new != old && layers.change(&old, &new, home).is_ok()
}
