//! What a function is, and how it reads its arguments.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::effects::Effects;
use crate::render::helm::budget::{Budget, Runaway};
use crate::render::helm::value::{Dict, Flavor, Kind, Value};

/// No bound on the number of arguments.
pub const MANY: usize = usize::MAX;

pub type Outcome = Result<Value, Halt>;

pub enum Halt {
    /// Helm stops, and there is no sensible result.
    Failed(String),
    /// The result cannot be known offline.
    Unknown {
        guess: Value,
        cause: String,
        help: &'static str,
    },
    Runaway(Runaway),
}

impl From<Runaway> for Halt {
    fn from(runaway: Runaway) -> Self {
        Self::Runaway(runaway)
    }
}

/// How the unknowns and origins of the arguments reach the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    /// An unknown anywhere in an argument makes all of the result unknown.
    Deep,
    /// The same, except for the values inside lists and dictionaries, which are only moved.
    Shallow,
    /// The function passes them on itself, and pays for what it makes.
    Own,
}

pub struct Function {
    /// Separated by spaces.
    pub names: &'static str,
    pub arity: RangeInclusive<usize>,
    pub spread: Spread,
    pub run: fn(&mut Call) -> Outcome,
}

pub const fn deep(
    names: &'static str,
    arity: RangeInclusive<usize>,
    run: fn(&mut Call) -> Outcome,
) -> Function {
    Function { names, arity, spread: Spread::Deep, run }
}

pub const fn shallow(
    names: &'static str,
    arity: RangeInclusive<usize>,
    run: fn(&mut Call) -> Outcome,
) -> Function {
    Function { names, arity, spread: Spread::Shallow, run }
}

pub const fn own(
    names: &'static str,
    arity: RangeInclusive<usize>,
    run: fn(&mut Call) -> Outcome,
) -> Function {
    Function { names, arity, spread: Spread::Own, run }
}

/// An argument of the wrong type is recorded and read as empty, so that rendering goes on.
pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: &'a [Value],
    pub budget: &'a Budget,
    pub effects: &'a mut Effects,
}

impl<'a> Call<'a> {
    /// Records that Helm stops here.
    pub fn complain(&mut self, message: String) {
        self.effects.complaint.get_or_insert(message);
    }

    pub fn wrong_type(&mut self, at: usize, wanted: &str) {
        let found =
            if self.arguments[at].is_nil() { "nil" } else { self.arguments[at].kind_name() };
        self.complain(format!("`{}` takes {wanted}, not {found}", self.name));
    }

    pub fn failed(&self, reason: &str) -> Halt {
        Halt::Failed(format!("`{}` fails: {reason}", self.name))
    }

    pub fn text(&mut self, at: usize) -> &'a str {
        self.arguments[at].as_str().unwrap_or_else(|| {
            self.wrong_type(at, "a string");
            ""
        })
    }

    pub fn bytes(&mut self, at: usize) -> &'a [u8] {
        match &self.arguments[at].kind {
            Kind::Text(text) => text.bytes(),
            _ => self.text(at).as_bytes(),
        }
    }

    /// Any value, as `%v` prints it.
    pub fn shown(&self, at: usize) -> Result<String, Runaway> {
        self.arguments[at].display(self.budget)
    }

    pub fn int(&mut self, at: usize) -> i64 {
        if !matches!(self.arguments[at].kind, Kind::Int(..)) {
            self.wrong_type(at, "an integer");
        }
        self.arguments[at].to_int()
    }

    /// An integer, with zero for a negative one.
    pub fn count(&mut self, at: usize) -> usize {
        self.int(at).try_into().unwrap_or(0)
    }

    pub fn items(&mut self, at: usize) -> &'a [Value] {
        self.arguments[at].as_items().unwrap_or_else(|| {
            self.wrong_type(at, "a list");
            &[]
        })
    }

    /// Go takes nil for an empty map.
    pub fn dict(&mut self, at: usize) -> Rc<Dict> {
        self.arguments[at].as_dict().cloned().unwrap_or_else(|| {
            if !self.arguments[at].is_nil() {
                self.wrong_type(at, "a dictionary");
            }
            Dict::new::<&str>([], Flavor::Plain)
        })
    }
}
