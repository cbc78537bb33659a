//! A workload of a Kustomize tree that may change, and the places that say what it asks for.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::layers::BuiltCopy;
use super::patch;
use crate::config::Config;
use crate::migrate;
use crate::model::DataPath;
use crate::render::kustomize::{Address, ListedPatch, ObjectOrigin, Workspace};

/// An object that has a limit where it is written or in some build, or whose claims change.
#[derive(Default)]
pub struct Candidate {
    /// One for each manifest or patch that names its accelerators. Those that ask for some come first.
    pub mentions: Vec<Mention>,
    pub patches: BTreeSet<Rc<ListedPatch>>,
    /// Each copy of it in each build, with the build's position in its family.
    pub copies: Vec<BuiltCopy>,
    /// A replacement that gives it a limit.
    pub replacement: Option<Address>,
}

pub struct Mention {
    pub address: Address,
    pub at: DataPath,
    /// False where it only removes an accelerator, sets its count to 0, or has claims.
    pub asks: bool,
}

impl Candidate {
    pub fn asks(&self) -> bool {
        self.mentions.iter().any(|mention| mention.asks)
    }

    pub fn find_mentions(&mut self, origin: &ObjectOrigin, workspace: &Workspace) {
        let catalog = workspace.catalog;
        let first_in = |address: &Address| {
            let found =
                patch::mentions(&workspace.get(address), &|name| catalog.resource(name).is_some());
            found.into_iter().next().map(|(at, asks)| Mention {
                address: address.clone(),
                at,
                asks,
            })
        };
        let patches = BTreeSet::from_iter(self.patches.iter().map(|listed| &listed.patch));
        self.mentions = [&origin.address].into_iter().chain(patches).filter_map(first_in).collect();

        let mut copies = self.copies.iter().map(|(_, copy)| copy);
        self.replacement =
            copies.clone().filter(|copy| !copy.replaced.is_empty()).find_map(|copy| {
                let limits = migrate::limits_in(&copy.value.read(), catalog);
                let field = copy
                    .replaced
                    .iter()
                    .find(|field| limits.iter().any(|limit| limit.starts_with(&field.at)));
                field.map(|field| field.replacement.clone())
            });
        // A limit that no text spells out, such as one that is copied, still counts.
        if !self.asks()
            && copies.any(|copy| !migrate::limits_in(&copy.value.read(), catalog).is_empty())
        {
            let address = self.replacement.as_ref().unwrap_or(&origin.address).clone();
            self.mentions.push(Mention { address, at: DataPath::ROOT, asks: true });
        }
        self.mentions.sort_by_key(|mention| !mention.asks);
    }

    /// Under `--refresh`, whatever gives the object its claims counts as a mention too.
    pub fn mention_refreshed_claims(
        &mut self,
        origin: &ObjectOrigin,
        workspace: &Workspace,
        config: &Config,
    ) {
        let patches = BTreeSet::from_iter(self.patches.iter().map(|listed| &listed.patch));
        for address in [&origin.address].into_iter().chain(patches) {
            if !config.settings(&address.file).refresh {
                continue;
            }
            let document = workspace.get(address);
            if patch::sets_claims(&document)
                && self.mentions.iter().all(|it| it.address != *address)
            {
                let lists = migrate::sites(&document, workspace.catalog).into_iter();
                let mut names = lists.flat_map(|site| {
                    site.claims().expand(&document, "*.resourceClaimTemplateName")
                });
                let at = names.next().unwrap_or_default();
                self.mentions.push(Mention { address: address.clone(), at, asks: false });
            }
        }
    }
}
