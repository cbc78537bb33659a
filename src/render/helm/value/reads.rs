//! The paths of the values that fed a result.

use std::rc::Rc;

use crate::model::{DataPath, Step};

const MAX_READS: usize = 16;
const MAX_PATH: usize = 160;

/// A path that shares its start with others.
pub struct SharedPath {
    last: Option<(Rc<SharedPath>, Step)>,
    length: usize,
    /// Stands for the path in comparisons.
    hash: u64,
}

#[derive(Clone, Default)]
pub enum Reads {
    #[default]
    None,
    One(Rc<SharedPath>),
    Many(Rc<Vec<Rc<SharedPath>>>),
}

impl SharedPath {
    fn then(self: &Rc<Self>, step: Step) -> Rc<Self> {
        if self.length == MAX_PATH {
            return self.clone();
        }
        let hash = match &step {
            Step::Key(key) => {
                key.bytes().fold(mix(self.hash, 256), |hash, byte| mix(hash, byte.into()))
            }
            Step::Index(index) => mix(mix(self.hash, 257), *index as u64),
        };
        Rc::new(Self { last: Some((self.clone(), step)), length: self.length + 1, hash })
    }

    fn path(&self) -> DataPath {
        let links = std::iter::successors(self.last.as_ref(), |(parent, _)| parent.last.as_ref());
        let mut steps = Vec::from_iter(links.map(|(_, step)| step.clone()));
        steps.reverse();
        DataPath(steps)
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Reads {
    pub fn at(path: &DataPath) -> Self {
        let root = Rc::new(SharedPath { last: None, length: 0, hash: 1 });
        Self::One(path.0.iter().fold(root, |path, step| path.then(step.clone())))
    }

    /// For what no value fed. Unlike [`Self::None`], it is not filled in from what surrounds it.
    pub fn literal() -> Self {
        Self::at(&DataPath::ROOT)
    }

    fn all(&self) -> &[Rc<SharedPath>] {
        match self {
            Self::None => &[],
            Self::One(path) => std::slice::from_ref(path),
            Self::Many(paths) => paths,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Each path, one step longer.
    pub fn then(&self, step: Step) -> Self {
        match self {
            Self::None => Self::None,
            Self::One(path) => Self::One(path.then(step)),
            Self::Many(paths) => {
                Self::Many(Rc::new(paths.iter().map(|path| path.then(step.clone())).collect()))
            }
        }
    }

    pub fn add(&mut self, more: &Self) {
        if self.is_empty() {
            return self.clone_from(more);
        }
        for path in more.all() {
            if self.all().len() < MAX_READS && self.all().iter().all(|own| own.hash != path.hash) {
                match self {
                    Self::Many(paths) => Rc::make_mut(paths).push(path.clone()),
                    _ => {
                        *self =
                            Self::Many(Rc::new([self.all(), std::slice::from_ref(path)].concat()))
                    }
                }
            }
        }
    }

    /// Equal for equal paths in the same order.
    pub fn fingerprint(&self) -> u64 {
        self.all().iter().fold(0, |hash, path| mix(hash, path.hash))
    }

    /// Without the path of all values, which says nothing.
    pub fn paths(&self) -> Vec<DataPath> {
        self.all().iter().filter(|path| path.length > 0).map(|path| path.path()).collect()
    }
}
