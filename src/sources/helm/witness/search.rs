//! Changes one value at a time, and keeps the change that gets a render further along a way.

use serde_json::{Value, json};

use super::goals::{Goal, Turn, Way, progress};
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

type Witness = (Deployment, Rendering);

impl<'c> Search<'c> {
    pub fn new(catalog: &'c Catalog) -> Self {
        Self { catalog, renders_left: MAX_RENDERS_FOR_CHART }
    }

    /// With claims off. `None` once the search has used up its renders.
    pub fn render(&mut self, base: &Deployment, values: &Value) -> Option<Witness> {
        self.renders_left = self.renders_left.checked_sub(1)?;
        let deployment = base.with(values.clone());
        let rendering = deployment.switched(false).render();
        if rendering.failures.iter().any(|failure| failure.is_runaway) {
            self.renders_left = 0;
            return None;
        }
        Some((deployment, rendering))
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
        for count in goal.idle_counts(&witness.1, self.catalog).into_iter().filter(is_settable) {
            count.set(&mut values, 1.into());
            witness = self.render(base, &values)?;
            if goal.is_met(ways, &witness.1, self.catalog) {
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
        let score = |rendering: &Rendering| {
            let done = progress(way, rendering);
            (done, way.get(done).map_or(0, |turn| reads(turn, rendering).len()))
        };
        while let Some(turn) = way.get(progress(way, &witness.1)) {
            let (current, mut better) = (score(&witness.1), None);
            let changes = reads(turn, &witness.1).into_iter().rev().flat_map(|at| {
                candidates(turn, &at).into_iter().map(move |value| (at.clone(), value))
            });
            for (at, value) in changes {
                let mut changed = values.clone();
                at.set(&mut changed, value);
                let tried = self.render(base, &changed).filter(|_| self.renders_left >= stop)?;
                // A value of the wrong type may take the branch too, and then makes Helm stop.
                let is_clean = tried.1.failures.len() <= witness.1.failures.len();
                if score(&tried.1) > current && (is_clean || better.is_none()) {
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
fn reads(turn: &Turn, rendering: &Rendering) -> Vec<DataPath> {
    let mut all: Vec<DataPath> = Vec::new();
    for read in turn
        .outcomes(rendering)
        .flat_map(|condition| &condition.reads)
        .filter(|read| is_settable(read))
    {
        if !all.contains(read) {
            all.push(read.clone());
        }
    }
    all.iter()
        .filter(|read| !all.iter().any(|other| other != *read && other.starts_with(read)))
        .cloned()
        .collect()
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
    let is_resources =
        at.last_key().is_some_and(|key| key.to_ascii_lowercase().ends_with("resources"));
    let usual = match (turn.is_taken, turn.branch.keyword) {
        (true, Keyword::Range)
            if turn.branch.pipeline.iter().any(|own| own.variables.len() == 2) =>
        {
            vec![json!({"a": 1}), json!({"a": {}}), json!([{"name": "a"}])]
        }
        (true, Keyword::Range) => vec![json!([{"name": "a"}]), json!(["a"])],
        (true, _) if is_resources => vec![json!({"limits": {"cpu": 1}})],
        (true, _) if is_numeric => vec![json!(1), json!(2), json!(true)],
        (true, _) => vec![json!(true), json!(false), json!(1), Value::Null],
        (false, _) => vec![json!(false), json!(true), json!(0), Value::Null],
    };
    let mut all: Vec<Value> = Vec::new();
    for value in written.filter(|_| turn.is_taken).chain(usual) {
        all.extend(Some(value).filter(|value| !all.contains(value)));
    }
    all
}
