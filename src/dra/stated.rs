//! What an object says in one field, or why that cannot be told.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use crate::model::Unknown;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stated<T> {
    #[default]
    Absent,
    Known(T),
    Unclear(Unclear),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unclear {
    /// Text such as `${GPUS}`, which another tool replaces.
    Placeholder(String),
    /// The renderer could not tell. The stand-in is fit only to be shown.
    Unknown { stand_in: String, why: Arc<Unknown> },
    /// It has the wrong type.
    Malformed(Value),
}

/// The items of a list that can be seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed<T> {
    pub items: Vec<T>,
    /// Why there may be more.
    pub rest: Option<Unclear>,
}

impl<T> Stated<T> {
    pub fn known(&self) -> Option<&T> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }

    /// `None` if it is absent.
    pub fn get(&self) -> Result<Option<&T>, &Unclear> {
        if let Self::Unclear(why) = self { Err(why) } else { Ok(self.known()) }
    }

    /// Whether it gets its value later, so that no rule may judge it.
    pub fn is_pending(&self) -> bool {
        self.get().is_err_and(Unclear::is_pending)
    }
}

impl Stated<String> {
    /// The text, placeholder or stand-in; empty if there is none.
    pub fn shown(&self) -> &str {
        match self {
            Self::Known(text)
            | Self::Unclear(Unclear::Placeholder(text) | Unclear::Unknown { stand_in: text, .. }) => {
                text
            }
            _ => "",
        }
    }
}

impl From<&str> for Stated<String> {
    fn from(text: &str) -> Self {
        Self::Known(text.to_owned())
    }
}

impl Unclear {
    pub fn is_pending(&self) -> bool {
        !matches!(self, Self::Malformed(_))
    }
}

/// A clause that gives the cause.
impl fmt::Display for Unclear {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Placeholder(text) => write!(f, "`{text:.80}` is a placeholder"),
            Self::Unknown { why, .. } => f.write_str(&why.cause),
            Self::Malformed(value) => write!(f, "`{:.80}` is not valid there", value.to_string()),
        }
    }
}

impl<T> Listed<T> {
    /// Whether items may be added later.
    pub fn is_open(&self) -> bool {
        self.rest.as_ref().is_some_and(Unclear::is_pending)
    }

    /// The items, if they are all that there are.
    pub fn complete(&self) -> Result<&[T], &Unclear> {
        self.rest.as_ref().map_or(Ok(&self.items), Err)
    }
}

impl<T> Default for Listed<T> {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl<T> FromIterator<T> for Listed<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: Vec::from_iter(items), rest: None }
    }
}

impl<T> Deref for Listed<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}
