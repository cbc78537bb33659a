//! Rewrites what a template computes in one place so that it can be computed in another, further out.
//! Each method gives `None` where that cannot be done.

use super::expression::{Expression, Printer};
use super::line::{Line, Part};
use super::outline::{Block, Outline};
use crate::syntax::gotmpl::{Branch, Command, Keyword, NodeKind, Operand, Pipeline, Term};
use crate::text::Span;

/// These change their first argument, so an expression may mean something else after them.
pub const MUTATORS: [&str; 6] =
    ["set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"];
/// Variables that each use the one before twice would otherwise double the text each time.
const MAX_LENGTH: usize = 400;

pub struct Lifter<'o, 't> {
    pub outline: &'o Outline<'t>,
    /// Where the result will be evaluated.
    pub to: usize,
}

/// Where a variable gets its first value.
#[derive(Clone, Copy)]
struct Declaration<'t> {
    at: usize,
    /// `None` for the variables of a `range`.
    value: Option<&'t Pipeline>,
}

impl<'t> Lifter<'_, 't> {
    /// The blocks around `from` that are not around the destination.
    pub fn entered(&self, from: usize) -> Option<Vec<Block<'t>>> {
        let blocks = self.outline.blocks(from);
        Some(blocks.strip_prefix(&self.outline.blocks(self.to)[..])?.to_vec())
    }

    /// What must hold for `from` to run.
    pub fn conditions(&self, from: usize) -> Option<Vec<Expression>> {
        self.conditions_of(&self.entered(from)?)
    }

    pub fn conditions_of(&self, blocks: &[Block]) -> Option<Vec<Expression>> {
        let tested = |branch: &Branch| self.pipeline(&branch.pipeline.as_ref()?.commands);
        let mut conditions = Vec::new();
        for block in blocks {
            for earlier in block.earlier() {
                conditions.push(Expression::call("not", [tested(earlier)?]));
            }
            match block.branch().keyword {
                Keyword::If | Keyword::With => conditions.push(tested(block.branch())?),
                Keyword::Else => {}
                Keyword::Range | Keyword::Define => return None,
            }
        }
        Some(conditions)
    }

    fn is_mutated_on_the_way(&self, at: usize) -> bool {
        let between = Span::new(at.min(self.to), at.max(self.to));
        let mutates =
            |command: &Command| command.function().is_some_and(|name| MUTATORS.contains(&name));
        let nodes =
            self.outline.nodes_within(between).into_iter().flat_map(|node| node.pipelines());
        nodes.flat_map(Pipeline::all_commands).any(mutates)
    }

    pub fn pipeline(&self, commands: &[Command]) -> Option<Expression> {
        let at =
            Some(commands.first()?.span.start).filter(|at| !self.is_mutated_on_the_way(*at))?;
        let command = |command: &Command| {
            let operands = command.operands.iter().map(|operand| self.operand(operand, at));
            let mut operands = operands.collect::<Option<Vec<_>>>()?;
            let words = Vec::from_iter(operands.iter().map(Expression::to_string));
            if operands.len() == 1 {
                operands.pop()
            } else {
                Some(Expression::pipeline(words.join(" ")))
            }
        };
        let mut stages = commands.iter().map(command);
        let first = stages.next()?;
        let whole = stages.try_fold(first?, |all, stage| Some(all.piped(stage?.bare())))?;
        (whole.bare().len() <= MAX_LENGTH).then_some(whole)
    }

    fn first_argument(&self, command: &Command) -> Option<Expression> {
        let at = Some(command.span.start).filter(|at| !self.is_mutated_on_the_way(*at))?;
        self.operand(command.arguments().first()?, at)
    }

    fn operand(&self, operand: &Operand, at: usize) -> Option<Expression> {
        self.term(&operand.term, at).map(|base| base.select(&operand.fields))
    }

    pub fn term(&self, term: &Term, at: usize) -> Option<Expression> {
        match term {
            Term::Dot => match self.entered(at)?.into_iter().rfind(Block::changes_dot) {
                None => Some(Expression::operand(".")),
                Some(block) if block.branch().keyword == Keyword::Range => None,
                Some(block) => self.pipeline(&block.branch().pipeline.as_ref()?.commands),
            },
            Term::Variable(name) => self.variable(name, at),
            Term::Function(word) | Term::Constant(word) => Some(Expression::operand(word)),
            Term::String(text) => Some(Expression::string(text)),
            Term::Parenthesized(inner) if inner.variables.is_empty() => {
                // Parentheses before a field keep a missing value from being an error.
                self.pipeline(&inner.commands).map(|inner| Expression::pipeline(inner.bare()))
            }
            Term::Parenthesized(_) => None,
        }
    }

    fn variable(&self, name: &str, at: usize) -> Option<Expression> {
        let is_assigned = |a: usize, b: usize| {
            let pipelines = self
                .outline
                .nodes_within(Span::new(a.min(b), a.max(b)))
                .into_iter()
                .flat_map(|node| node.pipelines());
            pipelines
                .filter(|pipeline| !pipeline.declares)
                .any(|pipeline| pipeline.variables.iter().any(|own| own == name))
        };
        let (here, there) = (self.declaration(name, at), self.declaration(name, self.to));
        if here.map(|own| own.at) == there.map(|own| own.at) {
            return (!is_assigned(at, self.to)).then(|| Expression::operand(name));
        }
        let Declaration { at: declared, value } = here?;
        self.pipeline(&value.filter(|_| !is_assigned(declared, at))?.commands)
    }

    fn declaration(&self, name: &str, at: usize) -> Option<Declaration<'t>> {
        let declares = |pipeline: &&Pipeline| {
            pipeline.declares && pipeline.variables.iter().any(|own| own == name)
        };
        let among = |nodes: &'t [crate::syntax::gotmpl::Node]| {
            let earlier = &nodes[..nodes.partition_point(|node| node.span.end <= at)];
            earlier.iter().rev().find_map(|node| match &node.kind {
                NodeKind::Action(_, pipeline) if declares(&pipeline) => {
                    Some(Declaration { at: node.span.start, value: Some(pipeline) })
                }
                _ => None,
            })
        };
        for block in self.outline.blocks(at).iter().rev() {
            let of_tag = |branch: &'t Branch| {
                let value = branch.pipeline.as_ref().filter(declares)?;
                Some(Declaration {
                    at: branch.tag.span.start,
                    value: (branch.keyword != Keyword::Range).then_some(value),
                })
            };
            let found = among(&block.branch().nodes)
                .or_else(|| of_tag(block.branch()))
                .or_else(|| block.earlier().iter().rev().find_map(of_tag));
            if found.is_some() || block.defined_name().is_some() {
                return found;
            }
        }
        among(self.outline.nodes)
    }

    /// The text that an action prints, before it is indented.
    pub fn printed(&self, printer: Printer) -> Option<Expression> {
        let NodeKind::Call { name, argument, .. } = &printer.node.kind else {
            return self.pipeline(printer.commands);
        };
        let argument = argument.as_ref().map_or(Some(Expression::operand("nil")), |argument| {
            self.pipeline(&argument.commands)
        })?;
        Some(Expression::call("include", [Expression::string(name), argument]))
    }

    /// The data that an action prints as YAML. `decoder` reads it back if it is not `toYaml` of something.
    pub fn data(&self, printer: Printer, decoder: &str) -> Option<Expression> {
        match printer.commands {
            _ if printer.encoded(self.outline.text).is_none() => {
                Some(self.printed(printer)?.piped(decoder))
            }
            [only] => self.first_argument(only),
            several => self.pipeline(&several[..several.len() - 1]),
        }
    }

    /// `X` and the offset of its `range`, where the line is `{{ $key }}: {{ $value }}` in `range $key, $value := X`.
    pub fn copied_mapping(&self, line: &Line) -> Option<(Expression, usize)> {
        let block = self
            .outline
            .blocks(line.start)
            .pop()
            .filter(|block| block.branch().keyword == Keyword::Range)?;
        let pipeline = block.branch().pipeline.as_ref()?;
        let printed = line.actions().map(|node| {
            let NodeKind::Action(_, own) = &node.kind else { return None };
            let is_plain =
                own.commands[1..].iter().all(|command| command.function() == Some("quote"));
            match &own.commands[0].operands[..] {
                [Operand { term: Term::Variable(name), fields, .. }]
                    if is_plain && fields.is_empty() =>
                {
                    Some(name)
                }
                _ => None,
            }
        });
        let copies = line.entry().is_some() && printed.eq(pipeline.variables.iter().map(Some));
        Some((self.pipeline(&pipeline.commands).filter(|_| copies)?, block.node.span.start))
    }

    /// The value of a scalar that is made of `parts`.
    pub fn scalar(&self, parts: &[Part]) -> Option<Expression> {
        let mut parts = parts.to_vec();
        if let Some(&Part::Text(first)) = parts.first()
            && let Some(quote) = first.chars().next().filter(|c| ['"', '\''].contains(c))
        {
            parts[0] = Part::Text(&first[1..]);
            let Some(Part::Text(last)) = parts.last_mut() else { return None };
            *last = last.strip_suffix(quote)?;
        }
        let value = |part: &Part| match part {
            Part::Text(text) if text.contains(['\\', '"', '\'', '&', '*', '|', '>', '{', '[']) => {
                None
            }
            Part::Text(text)
                if text.parse::<u32>().is_ok_and(|number| number.to_string() == *text) =>
            {
                Some(Expression::operand(*text))
            }
            Part::Text(text) => Some(Expression::string(text)),
            Part::Action(node) => self.unquoted(Printer::of(node)),
        };
        let parts = parts.iter().filter(|part| !matches!(part, Part::Text("")));
        let starts = Vec::from_iter(parts.clone().map(|part| part.start(self.outline.text)));
        let shared = starts.iter().map(|start| self.outline.blocks(*start).len()).min()?;
        let under_own_conditions = |(part, start): (&Part, &usize)| {
            let conditions = self.conditions_of(&self.outline.blocks(*start)[shared..])?;
            Some(if conditions.is_empty() {
                value(part)?
            } else {
                value(part)?.under(conditions).piped("default \"\"")
            })
        };
        let mut values =
            parts.zip(&starts).map(under_own_conditions).collect::<Option<Vec<_>>>()?;
        // `print` puts a space between two values of which neither is a string.
        let is_safe =
            values.windows(2).all(|pair| pair.iter().any(|value| value.bare().starts_with('"')));
        match values.len() {
            0 | 1 => values.pop(),
            _ if is_safe => Some(Expression::call("print", values)),
            count => Some(Expression::call(
                "printf",
                [Expression::string(&"%v".repeat(count))].into_iter().chain(values),
            )),
        }
    }

    fn unquoted(&self, printer: Printer) -> Option<Expression> {
        let quotes = |command: &Command| matches!(command.function(), Some("quote" | "squote"));
        match printer.commands {
            [only] if quotes(only) && only.arguments().len() == 1 => self.first_argument(only),
            [rest @ .., last] if quotes(last) => self.pipeline(rest),
            _ => self.printed(printer),
        }
    }

    /// The value of the key that is on one of `lines`, or something empty where none of them is printed.
    pub fn value_of(&self, lines: &[usize]) -> Option<Expression> {
        let value = |at: &usize| {
            let line =
                Some(&self.outline.lines[*at]).filter(|_| self.outline.below(*at).is_empty())?;
            let (_, parts) = line.entry()?;
            let is_beside_key =
                |offset: usize| self.outline.blocks(offset) == self.outline.blocks(line.start);
            let is_whole = is_beside_key(line.span.end)
                && parts.iter().any(|part| is_beside_key(part.start(self.outline.text)));
            Some(self.scalar(&parts).filter(|_| is_whole)?.under(self.conditions(line.start)?))
        };
        // Of two equal keys the later one counts.
        Expression::joined("or", lines.iter().rev().map(value).collect::<Option<Vec<_>>>()?)
    }
}
