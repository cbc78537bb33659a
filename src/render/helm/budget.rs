//! The bounds that stop a runaway template.

use std::cell::Cell;

/// The longest string, and the most that one render prints.
pub const MAX_TEXT: usize = 16 << 20;
pub const MAX_ITEMS: usize = 500_000;
/// How deep a value may nest when it is walked. A dictionary that holds itself ends here.
const MAX_NESTING: usize = 128;
/// Work is counted in bytes made, and a step counts as this many.
const STEP: usize = 96;
const BASE_WORK: usize = 192 << 20;
const WORK_PER_FILE: usize = 256 << 10;
const MAX_WORK: usize = 640 << 20;

/// Completes "this template".
#[derive(Clone, Copy, Debug)]
pub struct Runaway(pub &'static str);

pub type Bounded<T> = Result<T, Runaway>;

/// What one render may still spend. Nothing is given back, so it bounds both time and memory.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn for_files(count: usize) -> Self {
        Self(Cell::new((BASE_WORK + count * WORK_PER_FILE).min(MAX_WORK)))
    }

    pub fn bytes(&self, count: usize) -> Bounded<()> {
        let left = self.0.get().checked_sub(count);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(Runaway("takes more steps or memory than the limit"))
    }

    pub fn steps(&self, count: usize) -> Bounded<()> {
        self.bytes(count.saturating_mul(STEP))
    }

    /// Pays for a string.
    pub fn text(&self, length: usize) -> Bounded<()> {
        Self::fits(length)?;
        self.bytes(length)
    }

    pub fn fits(length: usize) -> Bounded<()> {
        if length > MAX_TEXT {
            Err(Runaway("makes more text than the limit of 16 MiB"))
        } else {
            Ok(())
        }
    }

    /// Pays for a list.
    pub fn items(&self, count: usize) -> Bounded<()> {
        if count > MAX_ITEMS {
            return Err(Runaway("makes a list longer than the limit of 500,000 items"));
        }
        self.bytes(count * STEP / 2)
    }

    /// Pays for visiting a value at `depth`.
    pub fn visit(&self, depth: usize) -> Bounded<()> {
        if depth > MAX_NESTING {
            return Err(Runaway("nests values deeper than the limit of 128 levels"));
        }
        self.steps(1)
    }
}
