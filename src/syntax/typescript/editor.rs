//! Collects what is to change in one file, and turns it into edits that leave nothing unused.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::code::Code;
use super::lists::{ListEdit, footprint};
use super::style::Style;
use super::tree::{Module, Node, NodeId};
use crate::text::{Edit, Span, lines};

pub struct Editor<'p> {
    pub module: &'p Module,
    pub style: Style,
    /// By the number of the list's node.
    lists: BTreeMap<usize, ListEdit<'p>>,
    /// Edits within a statement.
    pub(super) insertions: Vec<Edit>,
    /// Items and statements that go, in the order in which they were removed.
    pub(super) removed: Vec<Node<'p>>,
    removed_ids: HashSet<NodeId>,
    /// Text whose comments go with it.
    discarded: Vec<Span>,
    /// Expressions and declared names that new code uses.
    pub(super) used: HashMap<NodeId, Span>,
    /// The file's imports of values, by module.
    pub(super) import_statements: HashMap<String, Vec<Node<'p>>>,
    /// The module, the exported name and the local name of each new import.
    pub(super) imports: Vec<[String; 3]>,
    /// New names, each with the block that declares it (`true`) and those around that (`false`).
    names: HashSet<(String, NodeId, bool)>,
    /// The last number that was put after a wanted name in a block.
    numbers: HashMap<(String, NodeId), usize>,
    statements: Vec<NewStatement<'p>>,
}

struct NewStatement<'p> {
    neighbour: Node<'p>,
    is_after: bool,
    code: Code,
    /// A line of comment above it.
    heading: Option<String>,
    /// The removed items whose comments it takes over.
    takes_comments_of: Vec<Node<'p>>,
}

impl<'p> Editor<'p> {
    pub fn new(module: &'p Module) -> Self {
        let mut import_statements: HashMap<String, Vec<Node>> = HashMap::new();
        let statements = module.root().children();
        for import in
            statements.filter(|it| it.is("import_statement") && it.child("type").is_none())
        {
            if let Some(source) =
                import.descendants().find(|part| part.plays("source")).and_then(Node::string)
            {
                import_statements.entry(source).or_default().push(import);
            }
        }
        let (lists, insertions, removed, removed_ids, used, imports, names, numbers, statements) =
            Default::default();
        Self {
            module,
            style: Style::of(module),
            lists,
            insertions,
            removed,
            removed_ids,
            discarded: Vec::new(),
            used,
            import_statements,
            imports,
            names,
            numbers,
            statements,
        }
    }

    fn list(&mut self, list: Node<'p>) -> &mut ListEdit<'p> {
        let unchanged = ListEdit { list, removed: Vec::new(), appended: Vec::new() };
        self.lists.entry(list.index).or_insert(unchanged)
    }

    pub(super) fn is_gone(&self, node: Node<'p>) -> bool {
        std::iter::once(node).chain(node.ancestors()).any(|it| self.removed_ids.contains(&it.id()))
    }

    /// Removes a statement, or an item of a list.
    pub fn remove(&mut self, node: Node<'p>) {
        let Some(parent) = node.parent().filter(|_| self.removed_ids.insert(node.id())) else {
            return;
        };
        self.removed.push(node);
        if node.is("import_statement") {
            node.descendants().for_each(|list| drop(self.lists.remove(&list.index)));
        }
        if !parent.is_block() {
            self.list(parent).removed.push(node);
        }
    }

    /// Removes a statement together with the comments above it and in it.
    pub fn discard(&mut self, statement: Node<'p>) {
        self.remove(statement);
        self.discarded.push(footprint(statement));
    }

    pub fn replace(&mut self, expression: Node<'p>, code: &Code) {
        if self.removed_ids.insert(expression.id()) {
            self.removed.push(expression);
            self.insertions.push(Edit::replace(expression.span(), code.flat(&self.style)));
        }
    }

    /// Appends an item to an object or an array, once.
    pub fn append(&mut self, list: Node<'p>, item: Code) {
        let appended = &mut self.list(list).appended;
        if !appended.contains(&item) {
            appended.push(item);
        }
    }

    pub fn surround(&mut self, node: Node<'p>, before: &Code, after: &Code) {
        for (offset, code) in [(node.span().start, before), (node.span().end, after)] {
            let edit = Edit::insert(offset, code.flat(&self.style));
            self.insertions.extend(Some(edit).filter(|edit| !edit.text.is_empty()));
        }
    }

    /// The source of an expression, for new code. What it names stays declared.
    pub fn reuse(&mut self, expression: Node<'p>) -> Code {
        self.used.insert(expression.id(), expression.span());
        Code::raw(expression.text())
    }

    /// `wanted`, with a number after it if it would shadow another name or be shadowed.
    pub fn fresh_name(&mut self, wanted: &str, block: Node<'p>) -> String {
        let is_new = |name: &String, block: Node, is_declared_there| {
            self.names.contains(&(name.clone(), block.id(), is_declared_there))
        };
        let is_free = |name: &String| {
            !is_new(name, block, false)
                && !std::iter::once(block).chain(block.ancestors()).any(|it| is_new(name, it, true))
                && !self.module.words(name).any(Node::is_variable)
        };
        let numbered =
            |number| if number == 1 { wanted.to_owned() } else { format!("{wanted}{number}") };
        let last = self.numbers.entry((wanted.to_owned(), block.id())).or_default();
        *last = (*last + 1..).find(|number| is_free(&numbered(*number))).unwrap_or_default();
        let name = numbered(*last);
        self.names.insert((name.clone(), block.id(), true));
        self.names.extend(block.ancestors().map(|outer| (name.clone(), outer.id(), false)));
        name
    }

    /// Puts a statement above another and its comments.
    pub fn insert_before(&mut self, neighbour: Node<'p>, heading: Option<String>, code: Code) {
        let (is_after, takes_comments_of) = (false, Vec::new());
        self.statements.push(NewStatement {
            neighbour,
            is_after,
            code,
            heading,
            takes_comments_of,
        });
    }

    pub fn insert_after(
        &mut self,
        neighbour: Node<'p>,
        code: Code,
        takes_comments_of: Vec<Node<'p>>,
    ) {
        self.statements.push(NewStatement {
            neighbour,
            is_after: true,
            code,
            heading: None,
            takes_comments_of,
        });
    }

    pub fn finish(mut self) -> Vec<Edit> {
        self.remove_unused();
        let mut edits = self.new_imports();
        let mut deletions: Vec<Edit> =
            self.lists.values().flat_map(|list| list.edits(&self.style)).collect();
        let statements =
            self.removed.iter().filter(|node| node.parent().is_some_and(Node::is_block));
        let neighbours: HashSet<NodeId> =
            self.statements.iter().map(|new| new.neighbour.id()).collect();
        deletions.extend(statements.map(|statement| {
            Edit::delete(self.statement_footprint(*statement, neighbours.contains(&statement.id())))
        }));
        // Each comment that would be lost, with the start of the deletion that holds it.
        let mut lost: HashMap<Span, usize> = HashMap::new();
        for Edit { span, .. } in deletions.iter().rev() {
            lost.extend(self.comments_in(*span).map(|comment| (comment, span.start)));
        }
        for comment in
            self.used.values().chain(&self.discarded).flat_map(|span| self.comments_in(*span))
        {
            lost.remove(&comment);
        }
        for statement in &self.statements {
            let own = statement
                .takes_comments_of
                .iter()
                .filter(|item| std::ptr::eq(item.module, self.module));
            let mut comments =
                Vec::from_iter(own.flat_map(|item| self.comments_in(footprint(*item))));
            comments.retain(|comment| lost.remove(comment).is_some());
            comments.sort();
            edits.push(self.statement(statement, &comments));
        }
        let left = self.module.comments.iter().filter_map(|it| Some((*it, *lost.get(it)?)));
        edits.extend(left.map(|(comment, start)| self.rescue(comment, start)));
        let mut made = HashSet::new();
        edits.extend(self.insertions.iter().filter(|edit| made.insert(*edit)).cloned());
        edits.extend(deletions);
        edits
    }

    fn comments_in(&self, span: Span) -> impl Iterator<Item = Span> {
        let all = &self.module.comments;
        let rest = &all[all.partition_point(|comment| comment.start < span.start)..];
        rest.iter().copied().take_while(move |comment| span.contains(*comment))
    }

    /// What to delete for a statement. The comments above an import stay, as they may be the file's
    /// header, and a blank line goes too where two would meet.
    fn statement_footprint(&self, statement: Node<'p>, is_replaced: bool) -> Span {
        let text = self.module.text();
        let Span { mut start, mut end } = footprint(statement);
        if statement.is("import_statement") {
            start = start.max(lines::start(text, statement.span().start));
        }
        let is_blank = |offset: usize| {
            text[lines::start(text, offset)..lines::next(text, offset)].trim().is_empty()
        };

        let follows_gap =
            start > 0 && (is_blank(start - 1) || text[..start].trim_end().ends_with('{'));
        if follows_gap && !is_replaced && text[..end].ends_with('\n') && is_blank(end) {
            end = lines::next(text, end);
        }
        Span::new(start, end)
    }

    fn statement(&self, statement: &NewStatement, comments: &[Span]) -> Edit {
        let (text, style) = (self.module.text(), &self.style);
        let NewStatement { neighbour, is_after, code, heading, .. } = statement;
        let Span { start, end } = neighbour.span();
        let indent = lines::indentation(text, start);
        let code = format!("{}{}", code.laid_out(style, indent), style.semicolon);
        let heading = heading.as_ref().map(|words| format!("// {words}"));
        let taken = comments.iter().map(|comment| comment.of(text).trim_end());
        let own = taken.chain(heading.as_deref()).chain([code.as_str()]);
        let block: String = own.map(|line| format!("{indent}{line}{}", style.newline)).collect();
        let is_alone = lines::opens_line(text, start);
        match neighbour.line_end(end) {
            _ if !is_after && is_alone => {
                Edit::insert(neighbour.start_with_comments(), format!("{block}{}", style.newline))
            }
            _ if !is_after => Edit::insert(start, format!("{}{indent}", block.trim_start())),
            Some(line_end) if is_alone && line_end < text.len() => {
                Edit::insert(lines::next(text, line_end), block)
            }
            Some(line_end) => {
                Edit::insert(line_end, format!("{}{}", style.newline, block.trim_end()))
            }
            None if comments.is_empty() => Edit::insert(
                end,
                format!("{} {code}", if neighbour.text().ends_with(';') { "" } else { ";" }),
            ),
            None => Edit::insert(end, format!("{}{block}{indent}", style.newline)),
        }
    }

    /// Keeps a comment that no new statement takes, in front of what was deleted with it.
    fn rescue(&self, comment: Span, start: usize) -> Edit {
        let text = self.module.text();

        let (indent, words) = (lines::indentation(text, start), comment.of(text).trim_end());
        Edit::insert(
            start,
            match (lines::column(text, start), words.starts_with("//")) {
                (0, _) => format!("{indent}{words}{}", self.style.newline),
                (_, true) => format!(" {words}{}{indent}", self.style.newline),
                (_, false) => format!(" {words} "),
            },
        )
    }
}
