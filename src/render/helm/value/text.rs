//! A string that knows which node printed each part, and which parts are unknown.

use std::rc::Rc;
use std::sync::Arc;

use super::reads::Reads;
use crate::model::Unknown;
use crate::render::helm::chart::Template;
use crate::text::Span;

/// Printed for text that nothing is known about. It is a valid name and a plain YAML string.
pub const STAND_IN: &str = "unknown";
/// Callers beyond this many are not recorded.
const MAX_LINKS: usize = 64;
const MAX_SKIPPED_NESTING: usize = 32;

#[derive(Clone, Default)]
pub struct Text {
    pub string: String,
    /// Sorted, and not overlapping.
    pub runs: Vec<Run>,
    pub marks: Vec<Mark>,
    /// The true bytes, where they are not UTF-8.
    pub binary: Option<Rc<Vec<u8>>>,
}

/// A part of a text with one origin.
#[derive(Clone)]
pub struct Run {
    pub span: Span,
    pub link: Option<Rc<Link>>,
    /// For a text node, the offset in its file of the run's first byte.
    pub source: usize,
    pub reads: Reads,
}

/// A node that printed text, and the node that printed it before, in a named template.
pub struct Link {
    pub template: Arc<Template>,
    pub node: Span,
    pub is_text: bool,
    pub inner: Option<Rc<Link>>,
    pub depth: usize,
}

#[derive(Clone)]
pub struct Mark {
    pub span: Span,
    pub why: Arc<Unknown>,
    pub kind: MarkKind,
    /// The origin of a mark that may end up with no text, and so with no run.
    pub link: Option<Rc<Link>>,
    pub reads: Reads,
}

#[derive(Clone)]
pub enum MarkKind {
    /// Anything could stand here. `indent` tells the column at which its lines start.
    Guess { is_indented: bool },
    /// Anything could stand here, on lines of its own and at any indentation.
    Lines,
    /// The text is right, if its branch is taken.
    Taken { has_alternative: bool },
    /// What a branch would print here if it were taken. The span is empty.
    Skipped { text: Rc<Text>, has_alternative: bool },
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        Self { string, ..Self::default() }
    }
}

impl Text {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(string) => string.into(),
            Err(error) => Self {
                string: String::from_utf8_lossy(error.as_bytes()).into_owned(),
                binary: Some(Rc::new(error.into_bytes())),
                ..Self::default()
            },
        }
    }

    pub fn len(&self) -> usize {
        self.string.len()
    }

    pub fn bytes(&self) -> &[u8] {
        self.binary.as_ref().map_or(self.string.as_bytes(), |bytes| bytes)
    }

    pub fn is_stand_in(&self) -> bool {
        !self.marks.is_empty() && self.string == STAND_IN
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        let skipped = |mark: &Mark| match &mark.kind {
            MarkKind::Skipped { text, .. } => text.weight(),
            _ => 0,
        };
        self.len()
            + self.runs.len() * 128
            + self.marks.iter().map(|mark| 64 + skipped(mark)).sum::<usize>()
    }

    /// Marks everything from `start` on.
    pub fn mark(&mut self, start: usize, why: &Arc<Unknown>, kind: MarkKind) {
        self.marks.push(Mark {
            span: Span::new(start, self.len()),
            why: why.clone(),
            kind,
            link: None,
            reads: Reads::None,
        });
    }

    /// Records that `text` may be printed at `offset`.
    pub fn mark_skipped(
        &mut self,
        offset: usize,
        why: &Arc<Unknown>,
        text: Rc<Self>,
        has_alternative: bool,
    ) {
        let kind = match text.nesting() < MAX_SKIPPED_NESTING {
            true => MarkKind::Skipped { text, has_alternative },
            false => MarkKind::Lines,
        };
        self.marks.push(Mark {
            span: Span::at(offset),
            why: why.clone(),
            kind,
            link: None,
            reads: Reads::None,
        });
    }

    fn nesting(&self) -> usize {
        let nesting = |mark: &Mark| match &mark.kind {
            MarkKind::Skipped { text, .. } => 1 + text.nesting(),
            _ => 0,
        };
        self.marks.iter().map(nesting).max().unwrap_or(0)
    }

    /// Appends a string that these values fed.
    pub fn push_read(&mut self, string: &str, reads: &Reads) {
        let start = self.len();
        self.string.push_str(string);
        self.claim(start, reads);
    }

    /// Records that these values fed everything from `start` on.
    pub fn claim(&mut self, start: usize, reads: &Reads) {
        if !reads.is_empty() && start < self.len() {
            self.runs.push(Run {
                span: Span::new(start, self.len()),
                link: None,
                source: 0,
                reads: reads.clone(),
            });
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.adopt(other, self.len());
        self.string.push_str(&other.string);
    }

    /// Takes over the runs and marks of a text that stands at `offset`.
    pub fn adopt(&mut self, other: &Self, offset: usize) {
        self.runs.extend(
            other.runs.iter().map(|run| Run { span: shifted(run.span, offset), ..run.clone() }),
        );
        self.adopt_marks(other, offset);
    }

    fn adopt_marks(&mut self, other: &Self, offset: usize) {
        self.marks.extend(
            other
                .marks
                .iter()
                .map(|mark| Mark { span: shifted(mark.span, offset), ..mark.clone() }),
        );
    }

    /// Appends `other` as printed by `action`, which with `reads` is the origin of the parts that have none.
    pub fn print(&mut self, other: &Self, action: &Rc<Link>, reads: &Reads) {
        let (offset, mut done) = (self.len(), 0);
        let own = |span, reads: &Reads| Run {
            span: shifted(span, offset),
            link: Some(action.clone()),
            source: 0,
            reads: reads.clone(),
        };
        for run in &other.runs {
            if done < run.span.start {
                self.runs.push(own(Span::new(done, run.span.start), reads));
            }
            let mut printed = own(run.span, &run.reads);
            if let Some(inner) = &run.link {
                printed.source = run.source;
                printed.link = Some(action.around(inner));
            }
            self.runs.push(printed);
            done = run.span.end;
        }
        if done < other.len() {
            self.runs.push(own(Span::new(done, other.len()), reads));
        }
        let old_marks = self.marks.len();
        self.adopt_marks(other, offset);
        self.string.push_str(&other.string);
        self.marks[old_marks..].iter_mut().for_each(|mark| mark.pass_through(action, reads));
    }
}

impl Mark {
    /// Records that `action` prints it, and so also the text that it may stand for.
    fn pass_through(&mut self, action: &Rc<Link>, reads: &Reads) {
        self.link =
            Some(self.link.as_ref().map_or_else(|| action.clone(), |inner| action.around(inner)));
        if self.reads.is_empty() {
            self.reads = reads.clone();
        }
        if let MarkKind::Skipped { text, .. } = &mut self.kind {
            let mut printed = Text::default();
            printed.print(text, action, reads);
            *text = Rc::new(printed);
        }
    }
}

impl Link {
    pub fn new(template: &Arc<Template>, node: Span, is_text: bool) -> Rc<Self> {
        Rc::new(Self { template: template.clone(), node, is_text, inner: None, depth: 0 })
    }

    fn around(&self, inner: &Rc<Self>) -> Rc<Self> {
        if inner.depth == MAX_LINKS {
            return inner.clone();
        }
        Rc::new(Self {
            template: self.template.clone(),
            inner: Some(inner.clone()),
            depth: inner.depth + 1,
            ..*self
        })
    }
}

fn shifted(span: Span, by: usize) -> Span {
    Span::new(span.start + by, span.end + by)
}
