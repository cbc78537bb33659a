//! `gpu2dra preflight`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::args::Options;
use super::progress::Progress;
use super::session::{self, Session, warn};
use super::{Status, print};
use crate::cluster::preflight::{Format, Preflight};
use crate::cluster::{Activity, Cluster, Connection, Inventory, saved};
use crate::config::Config;
use crate::engine;
use crate::repository::UNREADABLE_FILE;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders with the workloads, or `-` for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with 1 also if the workloads certainly do not fit together
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<Status> {
    ensure!(
        args.options.layer().devices.is_none() || !args.connection.is_explicit(),
        "--devices stands in for the cluster, and cannot be given with --kubeconfig or --context"
    );
    let mut sessions = if args.paths == [Path::new("-")] {
        vec![Session::of_stdin(&args.options)?]
    } else {
        let places = session::places(&args.paths)?.into_iter();
        let sessions = places.map(|place| Session::open(place, &args.options));
        sessions
            .map(|session| Ok(without_saved_list(session?, &args.paths)))
            .collect::<Result<_>>()?
    };
    let first = sessions.first().context("there is nothing to read")?;
    let (inventory, source) = read_cluster(&first.config, &args.connection)?;
    if matches!(source, ActivitySource::Saved(_)) {
        // As a migration with this list would.
        sessions.iter_mut().for_each(|it| it.config.learn_sharing(inventory.driver_shares()));
    }
    let config = &sessions[0].config;
    let mut preflight = Preflight::new(inventory);
    for Session { repository, config } in &sessions {
        let progress = Progress::start("judging the workloads");
        // Without the gate, since a workload that it would refuse is to be shown with its reason.
        let plan = engine::plan(repository, config, None);
        preflight.judge(repository, config, &plan)?;
        drop(progress);
        for finding in plan.findings.iter().filter(|finding| finding.rule == &UNREADABLE_FILE) {
            let (path, line) = (repository.display(&finding.location.path), finding.location.line);
            warn(&format!("{}:{line} is not judged: {}", path.display(), finding.message));
        }
    }
    let progress = Progress::start("placing the workloads together");
    let activity = match source {
        ActivitySource::Saved(activity) => activity,
        ActivitySource::Live(cluster) => cluster.activity(&preflight.kinds()),
    };
    let report = preflight.conclude(&activity, &config.catalog, &kubectl_flags(&args.connection));
    drop(progress);
    print(|out| args.format.write(&report, out))?;
    let fails = report.has_misfits() || (args.strict && report.has_shortfall());
    Ok(if fails { Status::FoundErrors } else { Status::Done })
}

/// The workloads in a saved list are the cluster's, also where it lies among the manifests.
fn without_saved_list(Session { config, repository }: Session, paths: &[PathBuf]) -> Session {
    let list = config.devices.as_ref().filter(|list| !paths.contains(list));
    let list = list.and_then(|list| list.canonicalize().ok());
    let repository = match list.as_ref().and_then(|list| list.strip_prefix(repository.root()).ok())
    {
        Some(list) => repository.retaining(|path| path != list),
        None => repository,
    };
    Session { config, repository }
}

/// Where it is learnt what runs on the cluster.
enum ActivitySource {
    Saved(Activity),
    /// Asked last, once it is known which kinds of workload matter.
    Live(Box<Cluster>),
}

/// A cluster that is named on the command line wins over the saved list of gpu2dra.toml.
fn read_cluster(config: &Config, connection: &Connection) -> Result<(Inventory, ActivitySource)> {
    if let Some(file) = config.devices.as_ref().filter(|_| !connection.is_explicit()) {
        let _progress = Progress::start("reading the device list");
        let (inventory, activity) = saved::read_with_activity(file)?;
        return Ok((inventory, ActivitySource::Saved(activity)));
    }
    // Before the spinner, because a credential plugin may prompt.
    let cluster = Cluster::connect(connection)?;
    let progress = Progress::start("reading the cluster");
    let (inventory, warning) = cluster.inventory()?;
    drop(progress);
    warning.into_iter().for_each(warn);
    Ok((inventory, ActivitySource::Live(cluster.into())))
}

/// So that a command that is shown reaches the cluster that was read.
fn kubectl_flags(Connection { kubeconfig, context, .. }: &Connection) -> Vec<String> {
    let kubeconfig = kubeconfig.iter().map(|file| format!("--kubeconfig={}", file.display()));
    kubeconfig.chain(context.iter().map(|name| format!("--context={name}"))).collect()
}
