//! `doctor`: what is wrong, and then how each server is, what its configuration does to it, and which engine runs scripts.

use std::collections::BTreeSet;
use std::io::IsTerminal;

use anyhow::{anyhow, ensure};
use clap::ValueEnum;
use serde_json::json;
use toolwright::Tier;
use toolwright::cli_support::{ServerReport, approved_tools, engines_of, restricting_keys};
use toolwright::mcp::{ServerStatus, Upstream};
use toolwright::python::ExecutorBuilder;

use super::action::Action;
use super::format::Format;
use crate::home::trusted::Trusted;
use crate::output::{self, Status, shell_word, warn_once};
use crate::toolbox::{EngineFlags, Purpose, Registry, Toolbox};

const SHOWN_LOSSES: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Doctor {
    /// Show every tool and every loss
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

impl Action for Doctor {
    fn purpose(&self) -> Purpose {
        Purpose::LOOKING_AS_GATEWAY
    }

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let engines = engines_of(&ExecutorBuilder::new().engine(self.engine.engine()?).build_one_shot()?);
        let own: Vec<String> = toolbox.registry.specs().iter().map(|spec| spec.name().to_owned()).collect();
        let (config, servers) = (&toolbox.config, toolbox.all_servers());
        servers.ready().await;
        let reports = servers.set.reports();
        let has_servers = !reports.is_empty() || !config.skipped.is_empty() || !config.barred.is_empty();
        ensure!(
            has_servers || !own.is_empty() || !config.is_given,
            "there is nothing to examine; give --config FILE with an enabled server"
        );

        let problems = problems(toolbox, &reports);
        problems.iter().try_for_each(output::line)?;
        // The warnings go to standard error as in any command. A report that is saved must hold them too.
        let unmatched = toolbox.take_unmatched_rules();
        if !std::io::stdout().is_terminal() {
            for warning in config.warnings.iter().chain(&unmatched) {
                output::line(format_args!("warning: {warning}"))?;
            }
        }
        unmatched.into_iter().for_each(warn_once);
        if !problems.is_empty() {
            output::line("")?;
        }

        if !own.is_empty() {
            self.report("(given by flags)", &own, &toolbox.registry)?;
        }
        for (name, key) in &config.barred {
            output::line(format_args!("{name}: left out by {key:?}"))?;
        }
        for ServerReport { upstream, status, .. } in reports.iter().filter(|report| report.is_up()) {
            self.report(status.name(), status.tools(), &toolbox.registry)?;
            report_entry(upstream, status, &toolbox.registry)?;
        }
        let engine = engines.report().await.map_err(|cause| anyhow!(cause))?;
        output::line(format_args!("engine: {}, because {}", engine.name, self.engine.reason(&engine)))?;
        output::line(format_args!("  {}", engine.description))?;
        Ok(if problems.is_empty() { Status::Success } else { Status::Failed })
    }
}

/// The lines of all that is wrong.
fn problems(toolbox: &Toolbox, reports: &[ServerReport]) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, reason) in &toolbox.config.skipped {
        lines.push(format!("{name}: skipped: {reason}"));
    }
    for ServerReport { status, .. } in reports {
        lines.extend(status.error().map(|reason| format!("{}: failed: {reason}", status.name())));
        lines.extend(status.refused().iter().map(|reason| format!("{}: {reason}", status.name())));
    }
    for report in reports.iter().filter(|report| report.is_up()) {
        let name = report.status.name();
        let command = format!("toolwright trust {}{}", shell_word(name), toolbox.flags.config_words());
        let Some(trusted) = Trusted::of(&report.upstream) else {
            if !report.withheld.is_empty() {
                lines.push(format!("{name}: not trusted yet, so its tools are withheld. To accept them: {command}"));
            }
            continue;
        };
        let changes = trusted.changes_to(&Trusted::present(report), name);
        if !changes.is_empty() {
            lines.push(format!("{name}: changed since it was trusted at {}. To accept this: {command}", trusted.at));
            lines.extend(changes.into_iter().map(|line| format!("  {line}")));
        }
    }
    lines
}

impl Doctor {
    fn report(&self, source: &str, tools: &[String], registry: &Registry) -> anyhow::Result<()> {
        let names: BTreeSet<String> = tools.iter().cloned().collect();
        let view = registry.filtered(move |spec| names.contains(spec.name()));
        let specs = view.specs();
        output::line(format_args!(
            "{source}: ok, {} tools, {} bytes of definitions",
            specs.len(),
            json!(specs).to_string().len()
        ))?;
        if specs.is_empty() {
            return Ok(());
        }
        let limit = if self.verbose { usize::MAX } else { SHOWN_LOSSES };
        if self.verbose {
            specs.iter().try_for_each(|spec| {
                output::line(format_args!("  {} ({} bytes)", spec.name(), json!(spec).to_string().len()))
            })?;
        } else {
            output::line(format_args!("  {}", output::excerpt(&tools.join(", "), 400)))?;
        }
        for format in Format::value_variants() {
            let offer = format.provider().offer(&view)?;
            let losses = offer.losses();
            output::line(format_args!(
                "  {}: {}",
                format.name(),
                if losses.is_empty() { "nothing lost" } else { "loses" }
            ))?;
            losses
                .iter()
                .take(limit)
                .try_for_each(|loss| output::line(format_args!("    {}: {}", loss.tool(), loss.detail())))?;
            if losses.len() > limit {
                output::line(format_args!("    and {} more; --verbose shows all", losses.len() - limit))?;
            }
        }
        Ok(())
    }
}

/// Says what a server's configuration restricts, and what it allows without a question.
fn report_entry(upstream: &Upstream, status: &ServerStatus, registry: &Registry) -> anyhow::Result<()> {
    let must_ask = |tool: &String| registry.spec(tool).is_some_and(|spec| spec.tier() == Tier::Confirm);
    let asked: Vec<&str> = status.tools().iter().filter(|tool| must_ask(tool)).map(String::as_str).collect();
    let mut allowed = Vec::new();
    let mut unknown = Vec::new();
    for own_name in approved_tools(upstream) {
        let tool = format!("{}_{own_name}", upstream.name());
        if !status.tools().contains(&tool) {
            unknown.push(own_name.as_str());
        } else if !must_ask(&tool) {
            allowed.push(tool);
        }
    }
    for (label, names) in [
        ("restricted by", restricting_keys(upstream).join(", ")),
        ("always asked about", asked.join(", ")),
        ("allowed by autoApprove or alwaysAllow", allowed.join(", ")),
        ("named in autoApprove or alwaysAllow, but not offered", unknown.join(", ")),
    ] {
        if !names.is_empty() {
            output::line(format_args!("  {label}: {names}"))?;
        }
    }
    Ok(())
}
