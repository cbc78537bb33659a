//! Spreads a change of the merged values over the layers that they are written in.

use serde_json::Value;

use super::installation::Installation;
use super::proposal::{DocumentEdit, Proposal};
use super::values::{self, Operation};
use super::{advice, documents, names};
use crate::deploy::{ValuesLayer, ValuesOrigin};
use crate::model::{Data, DataPath, Problem, Step};
use crate::syntax::yaml;

/// A release's layers of values while they are changed.
pub struct Layers<'r, 'a> {
    release: &'r Installation<'a>,
    pub data: Vec<Value>,
    operations: Vec<Vec<(DataPath, Operation)>>,
}

impl<'r, 'a> Layers<'r, 'a> {
    pub fn new(release: &'r Installation<'a>) -> Self {
        let data = release.layers();
        Self { release, operations: vec![Vec::new(); data.len()], data }
    }

    pub fn strongest_with(&self, at: &DataPath) -> Option<usize> {
        self.data.iter().rposition(|layer| !at.get(layer).is_null())
    }

    /// New values go to the layer `home`, or to a stronger one that would override them there.
    pub fn change(&mut self, old: &Value, new: &Value, home: usize) -> Result<(), Problem> {
        let layers = &self.release.release.values;
        let editable = |from: usize| {
            (from..layers.len())
                .chain((0..from).rev())
                .find(|at| documents::holder(&layers[*at]).is_some())
        };
        let home = editable(home).unwrap_or(home);
        let mut planned = Vec::new();
        for (at, value) in values::changed_leaves(old, new) {
            let Some(value) = value else {
                let holders =
                    (0..self.data.len()).filter(|layer| !at.get(&self.data[*layer]).is_null());
                planned.extend(holders.map(|layer| (layer, at.clone(), Operation::Remove)));
                continue;
            };
            let is_in_list = at.0.iter().any(|step| matches!(step, Step::Index(_)));
            let holder = (0..at.0.len())
                .rev()
                .take_while(|_| is_in_list)
                .find_map(|depth| self.strongest_with(&DataPath(at.0[..depth].to_vec())));
            let layer =
                holder.unwrap_or(self.strongest_with(&at).map_or(home, |layer| layer.max(home)));
            let present = self.data.get(layer).map_or(&[][..], |data| at.get(data).items());
            match value.items().strip_prefix(present).filter(|added| !added.is_empty()) {
                Some(added) => planned.extend(
                    added.iter().map(|it| (layer, at.clone(), Operation::Append(it.clone()))),
                ),
                None => planned.push((layer, at, Operation::Set(value))),
            }
        }
        // A limit that cannot be removed is the cause to name first.
        for (layer, at, _) in planned.iter().rev() {
            let message = format!(
                "`{at}` is set by a parameter, a patch or a template, which gpu2dra does not edit"
            );
            let problem = advice::external(message, "move it into the release's values");
            match layers.get(*layer).map(|layer| &layer.origin) {
                Some(ValuesOrigin::Computed(place)) => return Err(problem.caused_by(place, "here")),
                None => return Err(problem),
                Some(_) => {}
            }
        }
        let mut removed = planned.iter().filter(|(.., it)| matches!(it, Operation::Remove));
        if let Some((_, at, _)) = removed.find(|(layer, at, _)| self.is_variable(*layer, at)) {
            let message = format!("`{at}` comes from a variable, which a claim would not follow");
            return Err(advice::external(message, "write its value out"));
        }
        for (layer, at, operation) in planned {
            operation.apply(&mut self.data[layer], &at);
            self.operations[layer].push((at, operation));
        }
        Ok(())
    }

    /// Whether the deployer fills in the value at `at` of that layer.
    fn is_variable(&self, layer: usize, at: &DataPath) -> bool {
        let ValuesLayer { data, origin } = &self.release.release.values[layer];
        let written = match origin {
            ValuesOrigin::Mapping(written) => self.release.documents.value(written),
            ValuesOrigin::Text { string, within } => {
                let inner = yaml::values(self.release.documents.value(string).text());
                within.get(&inner.unwrap_or_default().pop().unwrap_or_default()).clone()
            }
            ValuesOrigin::Computed(_) => return false,
        };
        let value = values::as_written(&written, at).get(&written);
        value.is_string() && value != at.get(data)
    }

    pub fn finish(self, proposal: &mut Proposal) {
        let variable = names::variable_name(self.release);
        for (layer, mut operations) in self.release.release.values.iter().zip(self.operations) {
            let Some(target) = documents::holder(layer).filter(|_| !operations.is_empty()) else {
                continue;
            };
            for (at, operation) in &mut operations {
                if let (Some(variable), Operation::Set(value) | Operation::Append(value)) =
                    (&variable, operation)
                {
                    // The key tells whether a bare string is a template's name.
                    let key = at.last_key().unwrap_or_default();
                    let mut entry = serde_json::json!({key: value.take()});
                    names::respell(&mut entry, variable);
                    *value = entry[key].take();
                }
            }
            let within = match &layer.origin {
                ValuesOrigin::Text { within, .. } => Some(within.clone()),
                _ => None,
            };
            proposal.edits.push(DocumentEdit { target: target.clone(), within, operations });
        }
        proposal.layers = self.data;
    }
}
