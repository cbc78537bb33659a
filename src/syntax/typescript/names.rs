//! What a file does with each name, so that no question about one has to search the file.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

/// Nodes are given by their numbers.
#[derive(Default)]
pub(super) struct NameIndex {
    /// By name, and then by the node in which it is visible: the words that declare it.
    pub declarations: HashMap<String, HashMap<usize, Vec<usize>>>,
    /// By the word that declares a name: the words that assign to it.
    pub assignments: OnceLock<HashMap<usize, Vec<usize>>>,
    pub getters: HashSet<String>,
    /// The names that are declared somewhere with a type that mentions `unknown`.
    pub typed_unknown: HashSet<String>,
    /// The contents of string literals.
    pub strings: HashSet<String>,
}
