//! Reports the patches that no longer apply, and removes those whose workload needs no claim any more.

use serde_json::{Value, json};

use super::advice;
use super::installation::Installation;
use super::patches::{self, Patch};
use super::proposal::{DocumentEdit, Proposal};
use super::rendered::RenderedObject;
use super::requests;
use super::stale::StalePatch;
use super::tested::CopiedValue;
use super::values::Operation;
use crate::model::{Data, DataPath, Problem};
use crate::render::kustomize::json_patch::keys;
use crate::sources::deployed::STALE_PATCH;

/// `is_removable` says whether [`propose`] has succeeded.
pub fn problem(release: &Installation, stale: &StalePatch, is_removable: bool) -> Problem {
    let StalePatch { patch, fault, exemption } = stale;
    let help = match (is_removable, exemption) {
        (true, _) => "undo that change, or run `gpu2dra --write` to remove the patch and its claim".into(),
        (false, None) => "undo that change; or delete this patch and the one that only names its workload, and migrate the release again with the same options".into(),
        (false, Some(exemption)) => format!(
            "undo that change; or {} and run `gpu2dra --write`, which removes the patch or says how to renew it. {exemption}",
            advice::ask_for_copy(release)
        ),
    };
    let workload = patch.target["name"].text();
    let message = format!("the release fails: the patch that gives `{workload}` its claim {fault}");
    Problem::new(&STALE_PATCH, DataPath::ROOT, message, help)
}

/// `None` unless a render shows that the release works without these patches, and gets no limit back.
pub fn propose(release: &Installation, stale: &[StalePatch]) -> Option<Proposal> {
    let is_removable = |it: &StalePatch| it.is_rendered() && is_only_for_claim(release, it.patch);
    if !stale.iter().all(is_removable) || !release.release.unknown_values.is_empty() {
        return None;
    }
    let all = release.patches().ok()?;
    let is_stale = |patch: &Patch| stale.iter().any(|it| it.patch == patch);
    let is_spare_guard = |guard: &Patch| {
        let mut guarded = all.iter().filter(|it| guard.guards(it)).peekable();
        guarded.peek().is_some() && guarded.all(is_stale)
    };
    let (gone, kept): (Vec<_>, Vec<_>) =
        all.iter().partition(|patch| is_stale(patch) || is_spare_guard(patch));

    let (lister, mut listed) = (release.written_lister(), release.patch_lister());
    let written = release.documents.get(&release.release.declaration)?;
    let edit = DocumentEdit::new(lister.clone(), removals(lister.at.get(&written.value), &gone));
    removals(&listed, &gone).iter().for_each(|(at, removal)| removal.apply(&mut listed, at));
    let patches = patches::listed(release.release, &listed, release.cx.repository).ok()?;

    let layers = release.layers();
    let objects = release.render(&layers, Some(&patches)).ok()??;
    let is_sound = patches.len() == kept.len()
        && !objects.iter().any(RenderedObject::is_broken)
        && requests::in_objects(release, &objects, Vec::new()).is_empty();
    let patches = Some(patches);
    is_sound.then(|| Proposal { edits: vec![edit], layers, patches, ..Proposal::default() })
}

/// Whether nothing would be lost with it that a person may have added.
fn is_only_for_claim(release: &Installation, patch: &Patch) -> bool {
    let operations = patch.body.items();
    let is_limit =
        |it: &&Value| CopiedValue::tested_by(it).is_some_and(|it| it.resource().is_some());
    let limits = Vec::from_iter(operations.iter().filter(is_limit));
    let (mut claims, catalog) = (0, &release.cx.config.catalog);
    let is_for_device = |key: &str| {
        let mut tested = operations.iter().filter_map(CopiedValue::tested_by);
        catalog.resource(key).is_some() || tested.any(|it| it.resource() == Some(key))
    };
    let is_ours = |operation: &Value| {
        let (path, value) = (keys(&operation["path"]), &operation["value"]);
        let added = if value.is_array() { value.items() } else { std::slice::from_ref(value) };
        let field = path.iter().rfind(|key| *key != "-").map_or("", String::as_str);
        match (operation["op"].text(), field) {
            ("test", _) | ("add", "claims" | "num-gpus" | "numProcPerNode") => true,
            ("remove", _) => limits.iter().any(|test| test["path"] == operation["path"]),
            ("add", "tolerations") => added.iter().all(|it| is_for_device(it["key"].text())),
            ("add", "resourceClaims") => {
                claims += added.len();
                claims <= limits.len()
            }
            _ => false,
        }
    };
    operations.iter().all(is_ours)
}

/// A post-renderer that is left with nothing goes too.
fn removals(lister: &Value, gone: &[&Patch]) -> Vec<(DataPath, Operation)> {
    let removal = |at: &DataPath| (at.parent(), Operation::RemoveItem(at.get(lister).clone()));
    let mut all = Vec::from_iter(gone.iter().map(|patch| removal(&patch.at)));
    let mut rest = lister.clone();
    all.iter().for_each(|(at, removal)| removal.apply(&mut rest, at));
    for renderer in DataPath::ROOT.expand(lister, "spec.postRenderers.*") {
        let is_emptied = *renderer.get(&rest) == json!({"kustomize": {}});
        if is_emptied && renderer.get(&rest) != renderer.get(lister) {
            all.retain(|(at, _)| !at.starts_with(&renderer));
            all.push(removal(&renderer));
        }
    }
    all
}
