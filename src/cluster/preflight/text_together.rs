//! The second half of the preflight for a terminal: all workloads at once, and the live objects.

use std::io::{self, Write};

use super::live_objects::{Notice, Topic};
use super::report::{Report, Together};
use crate::cluster::table;
use crate::cluster::together::{Balance, Forecast, Outlook, first_few};
use crate::text::{plural, printable};

/// JSON has them all.
const MAX_SETS: usize = 12;
const MAX_ROWS: usize = 20;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut sets = Vec::from_iter(&report.together.sets);
    sets.sort_by_key(|set| std::cmp::Reverse(set.verdict));
    sets.iter().take(MAX_SETS).try_for_each(|set| forecast(set, out))?;
    more(sets.len(), MAX_SETS, "set", out)?;
    if !report.notices.is_empty() {
        writeln!(out)?;
    }
    for Notice { topic, message, command, .. } in &report.notices {
        let (level, colon) =
            if *topic == Topic::StopsFirst { ("note", "") } else { ("warning", ":") };
        writeln!(out, "{level}: {}{colon}", printable(message))?;
        command.iter().try_for_each(|command| writeln!(out, "  {}", printable(command)))?;
    }
    if !report.not_checked.is_empty() {
        writeln!(out, "\nNot checked:")?;
    }
    report.not_checked.iter().try_for_each(|gap| writeln!(out, "  {}", printable(gap)))?;
    writeln!(out, "\n{}", printable(&conclusion(&report.together)))
}

fn forecast(set: &Forecast, out: &mut dyn Write) -> io::Result<()> {
    let condition = if set.applied_together { "" } else { ", if it shares this cluster" };
    let (workloads, pods) = (plural(set.workloads, "workload"), plural(set.pods, "pod"));
    writeln!(out, "\nTogether, {}{condition}: {workloads}, {pods}", printable(&set.name))?;
    if !set.pools.is_empty() {
        let mut pools = Vec::from_iter(&set.pools);
        pools.sort_by_key(|pool| pool.demand <= pool.free);
        let header = ["CLASS", "POOL", "SUPPLY", "IN USE", "FENCED", "FREE", "DEMAND", "SURGE"];
        rows(header, pools.into_iter().map(balance_cells), out)?;
    }
    let quotas = set.quotas.iter().map(|quota| {
        let [hard, free, demand] = [quota.hard, quota.free, quota.demand].map(|it| it.to_string());
        [format!("{}/{}", quota.namespace, quota.name), quota.key.clone(), hard, free, demand]
    });
    rows(["QUOTA", "KEY", "HARD", "FREE", "DEMAND"], quotas, out)?;
    let waiting = set.waiting.iter().map(|it| {
        [
            format!("{}/{}", it.kind, it.name),
            it.path.clone(),
            format!("{} of {}", it.waiting, it.pods),
        ]
    });
    rows(["WOULD WAIT", "PATH", "PODS"], waiting, out)?;
    if !set.concerns.is_empty() {
        writeln!(out)?;
    }
    for concern in set.concerns.iter().take(MAX_ROWS) {
        let level = if concern.level == Outlook::Shortfall { "warning: shortfall" } else { "risk" };
        writeln!(out, "{level}: {}", printable(&concern.message))?;
    }
    more(set.concerns.len(), MAX_ROWS, "concern", out)
}

fn balance_cells(balance: &Balance) -> [String; 8] {
    let Balance { class, pool, capacity, supply, in_use, fenced, free, demand, surge } = balance;
    let class = capacity.as_ref().map_or_else(|| class.clone(), |name| format!("{class} {name}"));
    let [supply, in_use, fenced, free, demand, surge] =
        [supply, in_use, fenced, free, demand, surge].map(ToString::to_string);
    [class, pool.clone(), supply, in_use, fenced, free, demand, surge]
}

fn rows<const N: usize>(
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let count = rows.len();
    if count > 0 {
        writeln!(out)?;
        table::write(header, rows.take(MAX_ROWS), out)?;
    }
    more(count, MAX_ROWS, "row", out)
}

fn more(count: usize, shown: usize, noun: &str, out: &mut dyn Write) -> io::Result<()> {
    match count.saturating_sub(shown) {
        0 => Ok(()),
        more => writeln!(out, "Not shown: {}; `--format json` has all.", plural(more, noun)),
    }
}

fn conclusion(Together { verdict, sets }: &Together) -> String {
    let worst =
        Vec::from_iter(sets.iter().filter(|set| set.verdict == *verdict).map(|set| &set.name));
    let place = if sets.len() > 1 { format!(" in {}", first_few(&worst)) } else { String::new() };
    match verdict {
        Outlook::Fits if sets.len() > 1 => "Each set fits together.".into(),
        Outlook::Fits => "They fit together.".into(),
        Outlook::Risk => format!("No shortfall is certain, but there is a risk{place}."),
        Outlook::Shortfall => format!("They do not fit together{place}."),
    }
}
