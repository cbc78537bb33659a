//! `--verify`: builds before and after with the real Kustomize.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::rules::UNFOLLOWED;
use super::survey::Survey;
use super::tree_copy::TreeCopy;
use crate::migrate;
use crate::migrate::proof::{self, Expected};
use crate::model::{Finding, Location, Migration, Plan, Render, Unknowns};
use crate::render::kustomize::{ObjectOrigin, Resource, ResourceId, Target};
use crate::syntax::yaml;

/// A fix, and the workloads that it migrates.
pub type Offer = (Migration, BTreeSet<ObjectOrigin>);

/// Moves the offers that fail into `plan` as refusals, and reports limits that nothing else does.
pub fn verify(survey: &Survey, offers: &mut Vec<Offer>, plan: &mut Plan) {
    let positions = offers.iter().enumerate();
    let offer_of: HashMap<ObjectOrigin, usize> = positions
        .flat_map(|(position, (_, all))| all.iter().map(move |origin| (origin.clone(), position)))
        .collect();
    let mut failures: HashMap<usize, String> = HashMap::new();
    let mut copies = None;
    for (position, (target, model)) in survey.builds.iter().enumerate() {
        let origins = model.resources.iter().map(|resource| &resource.lineage.origin);
        let involved =
            BTreeSet::from_iter(origins.filter_map(|origin| offer_of.get(origin).copied()));
        let may_hide_limits = model.inherited.has_unseen
            || model.resources.iter().any(|resource| resource.unknowns.iter().next().is_some());
        let is_checked =
            !survey.graph.is_base(target) && survey.cx.repository.in_scope(&target.kustomization);
        if involved.is_empty() && !(may_hide_limits && is_checked) {
            continue;
        }
        let result = match copies.get_or_insert_with(|| Copies::make(survey, offers)) {
            Ok(copies) => copies.check(survey, position, &offer_of),
            Err(error) => Err(anyhow!("cannot copy the files: {error:#}")),
        };
        match result {
            Ok((render, unreported)) => {
                involved
                    .first()
                    .into_iter()
                    .for_each(|first| offers[*first].0.renders.push(render.clone()));
                plan.findings.extend(
                    unreported.iter().filter(|_| is_checked).map(|id| survivor(target, id)),
                );
            }
            Err(error) => {
                tracing::debug!("--verify: {error:#}");
                for offer in involved {
                    failures.entry(offer).or_insert_with(|| format!("{error:#}"));
                }
            }
        }
    }
    for (position, offer) in std::mem::take(offers).into_iter().enumerate() {
        let help = "correct what made `--verify` fail, or run without --verify to see the change";
        match failures.get(&position) {
            Some(why) => plan.refuse(offer.0, |limit| {
                Finding::new(&UNFOLLOWED, limit, format!("--verify failed: {why}"), help)
            }),
            None => offers.push(offer),
        }
    }
}

fn survivor(target: &Target, id: &ResourceId) -> Finding {
    let message =
        format!("--verify failed: this builds {id} with a limit that gpu2dra cannot trace");
    let help = "bring what sets the limit into the repository, or pipe `kustomize build` through `gpu2dra -`";
    Finding::new(&UNFOLLOWED, Location::of_file(target.kustomization.clone()), message, help)
}

/// The family's files before and after the fixes.
struct Copies {
    before: TreeCopy,
    after: TreeCopy,
}

impl Copies {
    fn make(survey: &Survey, offers: &[Offer]) -> Result<Self> {
        let fixes = Vec::from_iter(offers.iter().map(|(migration, _)| &migration.fix));
        Ok(Self { before: TreeCopy::new(survey, &[])?, after: TreeCopy::new(survey, &fixes)? })
    }

    /// Also returns the objects that keep a limit of which the model knows nothing.
    fn check(
        &self,
        survey: &Survey,
        position: usize,
        offered: &HashMap<ObjectOrigin, usize>,
    ) -> Result<(Render, Vec<ResourceId>)> {
        let (target, model) = &survey.builds[position];
        let folder = target.folder();
        let name = survey.cx.repository.display(folder).join("").display().to_string();
        let before = self
            .before
            .build(survey, target)
            .with_context(|| format!("cannot build ./{name} as it is"))?;
        let after = self
            .after
            .build(survey, target)
            .with_context(|| format!("./{name} would no longer build"))?;
        let parse = |text| yaml::values(text).map_err(|error| anyhow!(error.message));
        let (old, new) =
            (Vec::from_iter(parse(&before)?.into_iter().map(Arc::new)), parse(&after)?);

        let modelled: HashMap<&ResourceId, &Rc<Resource>> =
            model.resources.iter().map(|resource| (&resource.id, resource)).collect();
        let counterpart = |object: &Value| modelled.get(&ResourceId::of(object)).copied();
        let decide = |object: &Arc<Value>| {
            let resource = counterpart(object)
                .filter(|resource| offered.contains_key(&resource.lineage.origin))?;
            let layered = survey.layered(position, resource);
            survey.decisions.as_built(layered, &object.clone().into(), Unknowns::NONE).to_prove()
        };
        let decided = Vec::from_iter(old.iter().map(decide));
        let expected = old
            .iter()
            .zip(&decided)
            .map(|(before, migrated)| Expected { before, migrated: migrated.as_ref() });
        let catalog = survey.workspace.catalog;
        if let Some(mismatch) =
            proof::prove(&Vec::from_iter(expected), &Vec::from_iter(&new), catalog).first()
        {
            bail!("./{name} would build to something else: {mismatch}");
        }

        let is_unreported = |object: &&Value| {
            let is_left = |resource: &Rc<Resource>| {
                let origin = &resource.lineage.origin;
                survey.candidates.contains_key(origin) && !offered.contains_key(origin)
            };
            !catalog.kind_of(object).is_some_and(|kind| kind.inert)
                && !migrate::limits_in(object, catalog).is_empty()
                && !counterpart(object).is_some_and(is_left)
        };
        let unreported = new.iter().filter(is_unreported).map(ResourceId::of).collect();
        Ok((Render { folder: folder.to_owned(), before, after }, unreported))
    }
}
