//! The main command: show, write, check, filter or list.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::progress::Progress;
use super::session::{self, STDIN, Session};
use super::typed_options::TypedOptions;
use super::{Status, print, takes_colour};
use crate::engine::{self, since, write};
use crate::model::{Plan, Severity};
use crate::report::{self, Format, Mode, Part, Report};
use crate::repository::{Patch, UNREADABLE_FILE};
use crate::text::{path_argument, shell_word};
use crate::{cluster, inventory};

/// pre-commit may name hundreds of files.
const MAX_REPEATED_PATHS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders to migrate, or `-` to filter standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Apply the migration
    #[arg(long, conflicts_with = "check")]
    write: bool,
    /// Change nothing, and exit with 1 on any error finding
    #[arg(long)]
    check: bool,
    /// With --check, also fail on limits that must be migrated by hand
    #[arg(long, requires = "check")]
    strict: bool,
    /// List every accelerator request with its status, and what blocks the most
    #[arg(long, conflicts_with_all = ["write", "check", "since"])]
    inventory: bool,
    /// Only the findings and fixes that are new since this git ref
    #[arg(long, value_name = "REF", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    since: Option<String>,
    /// What goes to standard output [default: diff, or text with --check or --inventory]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    flags: TypedOptions,
}

impl Args {
    /// What another command needs to do the same to the same files, after a space.
    fn repeated(&self) -> String {
        let paths = self.paths.iter().map(|path| path.to_string_lossy()).filter(|path| path != "-");
        let mut paths = Vec::from_iter(paths.map(|path| path_argument(&path)));
        if paths.len() > MAX_REPEATED_PATHS {
            paths = vec!["PATH...".into()];
        }
        let words = self.flags.words.iter().cloned().chain(paths);
        words.map(|word| format!(" {}", shell_word(&word))).collect()
    }
}

pub fn run(args: Args) -> Result<Status> {
    let is_stream = args.paths.iter().any(|path| path == Path::new("-"));
    ensure!(
        !is_stream || args.paths.len() == 1,
        "`-` reads standard input, and cannot be given with other paths"
    );
    ensure!(
        !is_stream || !args.write,
        "`-` prints the migrated manifests, so there is nothing to --write"
    );
    ensure!(!is_stream || args.since.is_none(), "standard input has no history for --since");
    ensure!(
        args.inventory || args.format != Some(Format::Markdown),
        "`--format markdown` is a form of the inventory; add --inventory"
    );
    let mut locks = Vec::new();
    let mut plan_all = || match is_stream {
        true => Ok(vec![plan(Session::of_stdin(&args.flags.options)?, &args)?]),
        false => plan_paths(&args, &mut locks),
    };
    if args.inventory {
        let write = inventory_writer(args.format)?;
        let colour = takes_colour(&io::stdout());
        let report =
            Report { parts: plan_all()?, mode: Mode::Check, colour, arguments: args.repeated() };
        return print(|out| write(&report, out));
    }

    let is_filter = is_stream && !args.check && args.format.is_none();
    let mode = match args.check {
        true => Mode::Check,
        false if args.write || is_filter => Mode::Applied,
        false => Mode::Preview,
    };
    let format = args
        .format
        .or(args.check.then_some(Format::Text))
        .or((mode == Mode::Preview).then_some(Format::Diff));

    let (colour, arguments) = (takes_colour(&io::stdout()), args.repeated());
    let mut report = Report { parts: plan_all()?, mode, colour, arguments };
    let mut status = Status::Done;

    // A diff is made from the files as they are, so it comes before they are written.
    if format == Some(Format::Diff) {
        print(|out| Format::Diff.write(&report, out))?;
    }
    if args.write {
        let _progress = Progress::start("writing");
        let failures = report
            .parts
            .iter_mut()
            .map(|part| write::write(&part.repository, &mut part.plan))
            .filter(|written| !written);
        status = if failures.count() > 0 { Status::Failed } else { status };
    }
    if is_filter {
        status = filter(&report.parts[0])?;
    }
    if let Some(format) = format.filter(|format| *format != Format::Diff) {
        print(|out| format.write(&report, out))?;
    }

    report.colour = takes_colour(&io::stderr());
    let mut messages = io::BufWriter::new(io::stderr().lock());
    if matches!(format, None | Some(Format::Diff)) {
        report::findings(&report, args.check, &mut messages).ok();
    }
    report::summary(&report, &mut messages).and_then(|()| messages.flush()).ok();
    if args.check && report.count(Severity::Error) > 0 {
        status = Status::FoundErrors;
    }
    // The process is about to end, and freeing a large plan takes as long as printing it.
    std::mem::forget(report);
    Ok(status)
}

type Writer = fn(&Report, &mut dyn Write) -> Result<()>;

fn inventory_writer(format: Option<Format>) -> Result<Writer> {
    match format {
        None | Some(Format::Text) => Ok(report::inventory::text),
        Some(Format::Json) => Ok(report::inventory::json),
        Some(Format::Markdown) => Ok(report::inventory::markdown),
        Some(_) => bail!("--inventory takes `--format text`, `json` or `markdown`"),
    }
}

fn plan_paths(args: &Args, locks: &mut Vec<std::fs::File>) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let places = session::places(&args.paths)?;
    // In one order, so that two runs never each hold a root that the other waits for.
    for root in BTreeSet::from_iter(places.iter().filter(|_| args.write).map(|place| &place.root)) {
        locks.extend(write::lock(root)?);
        for done in write::recover(root)? {
            writeln!(io::stderr(), "{}", report::readable(&done)).ok();
        }
    }
    for place in places {
        let progress = Progress::start("searching");
        let session = Session::open(place, &args.flags.options)?;
        if args.write {
            write::remove_leftovers(&session.repository);
        }
        progress.set(format!("planning for {} files", session.repository.searched()));
        parts.push(plan(session, args)?);
    }
    Ok(parts)
}

fn plan(mut session: Session, args: &Args) -> Result<Part> {
    session.config.hides_edits =
        args.inventory || args.check && matches!(args.format, None | Some(Format::Text));
    let mut plan =
        if args.inventory { requests(&mut session)? } else { findings(&mut session, args)? };
    let Some(name) = &args.since else { return Ok(Part { repository: session.repository, plan }) };
    let baseline = since::baseline(&session.repository, &session.config, name)?;
    let repository = std::mem::replace(&mut session.repository, baseline);
    if plan.all_findings().next().is_some() || !plan.requests.is_empty() {
        let old = findings(&mut session, args)?;
        since::keep_new(&mut plan, &repository, (&old, &session.repository));
    }
    if !args.inventory {
        since::add_breakages(&mut plan, &session.config, &session.repository, &repository);
    }
    Ok(Part { repository, plan })
}

fn findings(session: &mut Session, args: &Args) -> Result<Plan> {
    let mut plan = session.plan()?;
    if args.strict {
        inventory::report_manual(&mut plan, &session.config);
    }
    Ok(plan)
}

/// A saved device list refuses here what it refuses in a migration.
fn requests(Session { repository, config }: &mut Session) -> Result<Plan> {
    let Some(devices) = config.devices.as_deref().map(cluster::saved::read).transpose()? else {
        return Ok(engine::inventory(repository, config, None));
    };
    config.restrict_to(devices.published());
    config.learn_sharing(devices.driver_shares());
    Ok(engine::inventory(repository, config, Some(&cluster::gate(&devices, &config.catalog))))
}

/// Prints the stream with the fixes. One that cannot be parsed passes through, and fails the command.
fn filter(Part { repository, plan }: &Part) -> Result<Status> {
    let input =
        repository.read(Path::new(STDIN)).map_err(|finding| anyhow::anyhow!(finding.message))?;
    let text = match Patch::all(plan.migrations.iter().map(|migration| &migration.fix)).first() {
        Some(patch) => patch.apply(repository)?.1.text,
        None => input.text.clone(),
    };
    print(|out| Ok(out.write_all(&input.encoding.encode(text))?))?;
    let is_unreadable = plan
        .findings
        .iter()
        .any(|finding| finding.rule == &UNREADABLE_FILE && finding.severity == Severity::Error);
    Ok(if is_unreadable { Status::Failed } else { Status::Done })
}
