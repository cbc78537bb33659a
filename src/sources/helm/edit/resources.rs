//! A container's `resources`: what they hold, as an expression, and the edit that gives them the claim.

use std::collections::BTreeMap;

use super::writer::{Writer, tag};
use crate::catalog::Catalog;
use crate::migrate::SIDES;
use crate::sources::helm::helper::text::WIDTH;
use crate::sources::helm::source::{Expression, Lifter, Line, Outline, Part, Printer};
use crate::syntax::gotmpl::Keyword;
use crate::text::{Edit, Span, lines};

pub struct Resources {
    /// The line with the key, or with the action that prints the key.
    pub line: usize,
    /// What they hold where that line is printed.
    pub data: Expression,
    form: Form,
}

enum Form {
    /// `toYaml` of the operands at these places.
    Encoded(Vec<Span>),
    /// Anything else whose data is known whole. The claim's resources are printed in its place.
    Replaced,
    /// An action prints them among other fields of the container, or in the first of a list of containers.
    Container { printed: Expression, is_listed: bool, column: usize },
    /// Lines of `limits` and `requests`: those that may name a device, each with that name.
    Entries {
        column: usize,
        devices: Vec<(usize, Expression)>,
        /// Lines that print a whole mapping into a side, each with that mapping and its column.
        mappings: Vec<(usize, Expression, usize)>,
    },
}

impl Resources {
    pub fn read(lifter: &Lifter, line: usize, is_listed: bool, catalog: &Catalog) -> Option<Self> {
        let outline = lifter.outline;
        let own = Some(&outline.lines[line]).filter(|own| !own.has_tags && !own.is_item())?;
        let reader = Reader { lifter, outline, depth: lifter.entered(own.start)?.len(), catalog };
        let (data, form) = match own.printer() {
            Some(printer) => {
                let here = Lifter { outline, to: own.start };
                let decoder = if is_listed { "fromYamlArray" } else { "fromYaml" };
                let form = Form::Container {
                    printed: here.data(printer, decoder)?,
                    is_listed,
                    column: printer.column?,
                };
                let printed = lifter.data(printer, decoder)?;
                let container = if is_listed {
                    printed.piped("first")
                } else {
                    Expression::pipeline(printed.bare())
                };
                (container.select(&["resources".into()]), form)
            }
            None if own.key() == Some("resources") => reader
                .whole(line)
                .or_else(|| reader.sides(line))
                .or_else(|| reader.entries(line))?,
            None => return None,
        };
        Some(Self { line, data, form })
    }

    pub fn edit(&self, outline: &Outline, claim: &str, writer: &mut Writer) {
        let (line, has_claim) = (&outline.lines[self.line], tag(format!("if {claim}.name")));
        match &self.form {
            Form::Encoded(operands) => {
                operands
                    .iter()
                    .for_each(|span| writer.prefer(*span, &format!("{claim}.resources"), true));
            }
            Form::Replaced => {
                let print = tag(format!("toYaml {claim}.resources | nindent {}", line.margin + 2));
                writer.enclose(
                    outline.extent(self.line),
                    &[has_claim, "resources:".into(), format!("  {print}"), tag("else")],
                );
            }
            Form::Container { printed, is_listed, column } => {
                let container = if *is_listed { "(first $printed)" } else { "$printed" };
                let lines = [
                    has_claim,
                    tag(format!("$printed := deepCopy {printed}")),
                    tag(format!("$_ := set {container} \"resources\" {claim}.resources")),
                    tag(format!("toYaml $printed | nindent {column}")),
                    tag("else"),
                ];
                writer.enclose(line.span, &lines);
            }
            Form::Entries { column, devices, mappings } => {
                writer.insert(
                    line.span.end,
                    *column,
                    &[
                        has_claim,
                        "claims:".into(),
                        format!("  - name: {{{{ {claim}.name }}}}"),
                        tag("end"),
                    ],
                );
                let is_only_device = mappings.is_empty()
                    && devices
                        .iter()
                        .all(|(_, name)| *name == devices[0].1 && name.bare().starts_with('"'));
                let mut guards = BTreeMap::new();
                for (at, name) in devices {
                    let condition = match is_only_device {
                        true => format!("not {claim}.name"),
                        false => format!("ne (toString {claim}.resource) {name}"),
                    };
                    guards.insert(*at, (Some(condition), None));
                }
                for (at, mapping, column) in mappings {
                    let rest = format!(
                        "with omit {mapping} {claim}.resource }}}}{{{{ toYaml . | nindent {column} }}}}{{{{ end"
                    );
                    guards.insert(*at, (None, Some(rest)));
                }
                for (at, (condition, replacement)) in guards {
                    let span = outline.lines[at].span;
                    condition.iter().for_each(|condition| guard(outline, span, condition, writer));
                    replacement.iter().for_each(|rest| {
                        writer.enclose(
                            span,
                            &[format!(
                                "{has_claim}{{{{ {rest} }}}}{{{{ else }}}}",
                                has_claim = tag(format!("if {claim}.name"))
                            )],
                        )
                    });
                }
            }
        }
    }
}

/// Prints a line only under `condition`, in the `if` that it has to itself or else in a new one.
fn guard(outline: &Outline, line: Span, condition: &str, writer: &mut Writer) {
    let own = outline.blocks(line.start).pop().filter(|block| {
        let is_alone = block.body().of(outline.text).trim() == line.of(outline.text);
        is_alone && block.node.branches().len() == 1 && block.branch().keyword == Keyword::If
    });
    let tested = own
        .and_then(|block| block.branch().pipeline.as_ref())
        .filter(|pipeline| pipeline.variables.is_empty());
    match tested.map(|pipeline| pipeline.span()).filter(|span| {
        lines::end(outline.text, span.end) - lines::start(outline.text, span.start)
            + condition.len()
            < WIDTH - 10
    }) {
        Some(span) => {
            let old = span.of(outline.text);
            let both = match old.strip_prefix("and ").filter(|_| !old.contains('|')) {
                Some(operands) => format!("and ({condition}) {operands}"),
                None if old.contains(char::is_whitespace) => format!("and ({condition}) ({old})"),
                None => format!("and ({condition}) {old}"),
            };
            writer.edits.push(Edit::replace(span, both));
        }
        None => writer.enclose(line, &[tag(format!("if {condition}"))]),
    }
}

struct Reader<'r, 't> {
    lifter: &'r Lifter<'r, 't>,
    outline: &'r Outline<'t>,
    /// How many blocks lie between the claim and the key.
    depth: usize,
    catalog: &'r Catalog,
}

impl<'t> Reader<'_, 't> {
    /// `value`, where the line at `offset` is printed with the key.
    fn if_printed(&self, value: Expression, offset: usize) -> Option<Expression> {
        Some(
            value
                .under(self.lifter.conditions_of(self.lifter.entered(offset)?.get(self.depth..)?)?),
        )
    }

    /// The actions that are all of a key's value, if no two of them run together.
    fn printers(&self, key: usize) -> Option<Vec<Printer<'t>>> {
        let (_, inline) = self.outline.lines[key].entry()?;
        let below = self.outline.below(key).map(|at| self.outline.lines[at].printer());
        let printers =
            (!inline.is_empty()).then(|| Part::printer(&inline)).into_iter().chain(below);
        let printers: Vec<Printer> = printers.collect::<Option<_>>()?;
        let starts = Vec::from_iter(printers.iter().map(|printer| printer.node.span.start));
        (!printers.is_empty() && exclude_each_other(self.outline, &starts)).then_some(printers)
    }

    fn printed_data(&self, printers: &[Printer]) -> Option<Expression> {
        let data = |printer: &Printer| {
            self.if_printed(self.lifter.data(*printer, "fromYaml")?, printer.node.span.start)
        };
        Expression::joined("or", printers.iter().map(data).collect::<Option<Vec<_>>>()?)
    }

    fn whole(&self, key: usize) -> Option<(Expression, Form)> {
        let printers = self.printers(key)?;
        let operands = printers
            .iter()
            .map(|printer| printer.encoded(self.outline.text))
            .collect::<Option<_>>();
        Some((self.printed_data(&printers)?, operands.map_or(Form::Replaced, Form::Encoded)))
    }

    /// The lines of `limits` and `requests`, if the key has nothing else.
    fn side_lines(&self, key: usize) -> Option<Vec<usize>> {
        let is_side =
            |at: &usize| self.outline.lines[*at].key().is_some_and(|key| SIDES.contains(&key));
        let is_block = self.outline.lines[key].entry()?.1.is_empty();
        Some(self.outline.children(key)).filter(|sides| is_block && sides.iter().all(is_side))
    }

    fn sides(&self, key: usize) -> Option<(Expression, Form)> {
        let mut entries: Vec<(&str, Expression)> = Vec::new();
        for at in self.side_lines(key)? {
            let side = self.outline.lines[at]
                .key()
                .filter(|side| entries.iter().all(|(known, _)| known != side))?;
            let data = self.printers(at).and_then(|printers| self.printed_data(&printers));
            let data = data.or_else(|| match &self.outline.lines[self.outline.below(at)] {
                [only] => self.ranged(only),
                _ => None,
            })?;
            let is_conditional = data.bare().starts_with("and ");
            entries.push((side, if is_conditional { data.piped("default dict") } else { data }));
        }
        Some((Expression::dict(entries), Form::Replaced))
    }

    fn ranged(&self, line: &Line) -> Option<Expression> {
        self.lifter
            .copied_mapping(line)
            .and_then(|(mapping, range)| self.if_printed(mapping, range))
    }

    fn entries(&self, key: usize) -> Option<(Expression, Form)> {
        let sides = self.side_lines(key)?;
        let (mut counts, mut passed): (Vec<(Expression, Vec<Expression>)>, _) =
            (Vec::new(), Vec::new());
        let (mut devices, mut mappings) = (Vec::new(), Vec::new());
        for side in &sides {
            self.outline.lines[*side].entry().filter(|(_, inline)| inline.is_empty())?;
            let is_limits = self.outline.lines[*side].key() == Some("limits");
            for at in self.outline.below(*side) {
                let line: &Line = &self.outline.lines[at];
                if line.key().is_some_and(|key| self.catalog.resource(key).is_none()) {
                    continue;
                }
                // A guard stands at its line, so it needs expressions as they are written there.
                let here = Some(Lifter { outline: self.outline, to: line.start })
                    .filter(|_| !line.has_tags)?;
                if let Some(printer) = line.printer() {
                    mappings.push((at, here.data(printer, "fromYaml")?, line.column()?));
                    passed.extend(is_limits.then_some(self.printed_data(&[printer])?));
                    continue;
                }
                let (name, count) = line.entry()?;
                match line.key() {
                    Some(key) => devices
                        .extend(self.catalog.device(key).map(|_| (at, Expression::string(key)))),
                    None => devices.push((at, Expression::call("toString", [here.scalar(&name)?]))),
                }
                if !is_limits {
                    continue;
                } else if let Some(mapping) = self.ranged(line) {
                    passed.push(mapping);
                    continue;
                }
                let name = self.lifter.scalar(&name)?;
                let name = if line.key().is_some() {
                    name
                } else {
                    Expression::call("toString", [self.if_printed(name, line.start)?])
                };
                let count = self.if_printed(self.lifter.scalar(&count)?, line.start)?;
                match counts.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, known)) => known.insert(0, count),
                    None => counts.push((name, vec![count])),
                }
            }
        }
        let pairs = counts
            .into_iter()
            .flat_map(|(name, counts)| [Some(name), Expression::joined("or", counts)]);
        let passed = passed
            .into_iter()
            .map(|mapping| Expression::call("default", [Expression::operand("dict"), mapping]));
        let limits = Expression::joined(
            "merge",
            [Expression::call("dict", pairs.flatten())].into_iter().chain(passed),
        )?;
        let column = self.outline.lines[*sides.first()?].margin;
        Some((Expression::dict([("limits", limits)]), Form::Entries { column, devices, mappings }))
    }
}

/// Whether each two of the offsets lie in different branches of one `if`.
pub fn exclude_each_other(outline: &Outline, offsets: &[usize]) -> bool {
    let blocks = Vec::from_iter(offsets.iter().map(|offset| outline.blocks(*offset)));
    (0..blocks.len()).all(|a| {
        (0..a).all(|b| {
            blocks[a].iter().zip(&blocks[b]).any(|(a, b)| std::ptr::eq(a.node, b.node) && a != b)
        })
    })
}
