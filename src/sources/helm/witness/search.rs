//! Changes one value at a time, and keeps the change that gets a render further along a way.

use serde_json::{Value, json};

use super::goals::{Goal, Turn, Way, progress};
use super::trace::Trace;
use crate::catalog::Catalog;
use crate::model::{DataPath, Step};
use crate::render::helm::Rendering;
use crate::sources::helm::deployment::Deployment;
use crate::sources::helm::edit::switch;
use crate::syntax::gotmpl::{Keyword, Term};

const MAX_RENDERS_FOR_CHART: usize = 600;
const MAX_RENDERS_FOR_WAY: usize = 60;
/// Functions whose arguments are numbers.
const NUMERIC: [&str; 8] = ["gt", "ge", "lt", "le", "int", "int64", "float64", "atoi"];

pub struct Search<'c> {
    catalog: &'c Catalog,
    renders_left: usize,
}

pub struct Witness {
    pub deployment: Deployment,
    /// With claims off.
    pub rendering: Rendering,
    pub trace: Trace,
}

impl<'c> Search<'c> {
    pub fn new(catalog: &'c Catalog) -> Self {
        Self { catalog, renders_left: MAX_RENDERS_FOR_CHART }
    }

    /// `None` once the search has used up its renders.
    pub fn render(&mut self, base: &Deployment, values: &Value) -> Option<Witness> {
        self.renders_left = self.renders_left.checked_sub(1)?;
        tracing::debug!("trying the made-up values {values}");
        let deployment = base.with(values.clone());
        let rendering = deployment.switched(false).render();
        if rendering.failures.iter().any(|failure| failure.is_runaway) {
            self.renders_left = 0;
            return None;
        }
        Some(Witness { deployment, trace: Trace::of(&rendering, self.catalog), rendering })
    }

    /// Takes the likeliest step toward every goal at once, for as long as that meets more of them.
    pub fn reach_many(
        &mut self,
        goals: &[(&Goal, Vec<Way>)],
        base: &Deployment,
        mut values: Value,
    ) -> Option<Witness> {
        let score = |trace: &Trace| {
            goals
                .iter()
                .map(|(goal, ways)| {
                    progress(&ways[0], trace) + usize::from(goal.is_met(ways, trace))
                })
                .sum::<usize>()
        };
        let mut witness = self.render(base, &values)?;
        loop {
            for (goal, ways) in goals {
                let turn = ways[0].get(progress(&ways[0], &witness.trace));
                match turn.and_then(|turn| Some((turn, reads(turn, &witness.trace).pop()?))) {
                    Some((turn, at)) => at.set(&mut values, candidates(turn, &at).swap_remove(0)),
                    None => goal
                        .idle_counts(&witness.trace)
                        .iter()
                        .filter(|at| is_settable(at))
                        .for_each(|at| at.set(&mut values, 1.into())),
                }
            }
            match self
                .render(base, &values)
                .filter(|next| score(&next.trace) > score(&witness.trace))
            {
                Some(next) => witness = next,
                None => return Some(witness),
            }
        }
    }

    pub fn reach(
        &mut self,
        goal: &Goal,
        ways: &[Way],
        base: &Deployment,
        start: Value,
    ) -> Option<Witness> {
        let (mut values, mut witness) =
            ways.iter().find_map(|way| self.follow(way, base, start.clone()))?;
        for count in goal.idle_counts(&witness.trace).into_iter().filter(is_settable) {
            count.set(&mut values, 1.into());
            witness = self.render(base, &values)?;
            if goal.is_met(ways, &witness.trace) {
                break;
            }
        }
        Some(witness)
    }

    fn follow(
        &mut self,
        way: &Way,
        base: &Deployment,
        mut values: Value,
    ) -> Option<(Value, Witness)> {
        let stop = self.renders_left.saturating_sub(MAX_RENDERS_FOR_WAY);
        let mut witness = self.render(base, &values)?;
        // `and` reads its next argument only once the one before holds, so more reads are progress too.
        let score = |trace: &Trace| {
            let done = progress(way, trace);
            (done, way.get(done).map_or(0, |turn| reads(turn, trace).len()))
        };
        while let Some(turn) = way.get(progress(way, &witness.trace)) {
            let (current, mut better) = (score(&witness.trace), None);
            let changes = reads(turn, &witness.trace).into_iter().rev().flat_map(|at| {
                candidates(turn, &at).into_iter().map(move |value| (at.clone(), value))
            });
            for (at, value) in changes {
                let mut changed = values.clone();
                at.set(&mut changed, value);
                let Some(tried) = self.render(base, &changed).filter(|_| self.renders_left >= stop)
                else {
                    break;
                };
                // A value of the wrong type may take the branch too, and then makes Helm stop.
                let is_clean = tried.trace.failures <= witness.trace.failures;
                if score(&tried.trace) > current && (is_clean || better.is_none()) {
                    better = Some((changed, tried));
                    if is_clean {
                        break;
                    }
                }
            }
            (values, witness) = better?;
        }
        Some((values, witness))
    }
}

/// The values that a condition looked at, without those that only lead to others.
fn reads(turn: &Turn, trace: &Trace) -> Vec<DataPath> {
    let all = turn.outcomes(trace).map_or(&[][..], |outcomes| &outcomes.reads);
    let is_leaf =
        |read: &&DataPath| !all.iter().any(|other| other != *read && other.starts_with(read));
    all.iter().filter(|read| is_settable(read)).filter(is_leaf).cloned().collect()
}

/// Values merge by key, so an item of a list cannot be set alone.
fn is_settable(at: &DataPath) -> bool {
    !at.0.is_empty() && at.0.iter().all(|step| matches!(step, Step::Key(key) if key != switch::KEY))
}

/// What to try for a value, the likeliest first.
fn candidates(turn: &Turn, at: &DataPath) -> Vec<Value> {
    let commands =
        Vec::from_iter(turn.branch.pipeline.iter().flat_map(|pipeline| pipeline.all_commands()));
    let terms =
        || commands.iter().flat_map(|command| &command.operands).map(|operand| &operand.term);
    let is_numeric = terms()
        .any(|term| matches!(term, Term::Function(name) if NUMERIC.contains(&name.as_str())));
    let written = terms().flat_map(|term| match term {
        Term::String(text) if !text.is_empty() => vec![text.as_str().into()],
        Term::Constant(number) => number
            .parse::<i64>()
            .map_or(Vec::new(), |number| vec![number.saturating_add(1).into(), number.into()]),
        _ => Vec::new(),
    });
    let key = at.last_key().unwrap_or_default().to_ascii_lowercase();
    let is_resources = key.ends_with("resources");
    let is_count = ["gpus", "count", "number"].iter().any(|word| key.ends_with(word));
    let usual = match (turn.is_taken, turn.branch.keyword) {
        (true, Keyword::Range)
            if turn.branch.pipeline.iter().any(|own| own.variables.len() == 2) =>
        {
            vec![json!({"a": 1}), json!({"a": {}}), json!([{"name": "a"}])]
        }
        (true, Keyword::Range) => vec![json!([{"name": "a"}]), json!(["a"])],
        (true, _) if is_resources => vec![json!({"limits": {"cpu": 1}})],
        (true, _) if is_numeric => vec![json!(1), json!(2), json!(true)],
        (true, _) if is_count => vec![json!(1), json!(true), json!(false), Value::Null],
        (true, _) => vec![json!(true), json!(false), json!(1), Value::Null],
        (false, _) => vec![json!(false), json!(true), json!(0), Value::Null],
    };
    let mut all: Vec<Value> = Vec::new();
    for value in written.filter(|_| turn.is_taken).chain(usual) {
        all.extend(Some(value).filter(|value| !all.contains(value)));
    }
    all
}
