use std::collections::BTreeSet;

use anyhow::anyhow;
use clap::ValueEnum;
use serde_json::json;
use toolwright::cli_support::engines_of;
use toolwright::python::ExecutorBuilder;

use super::action::Action;
use super::format::Format;
use crate::output::{self, Status};
use crate::toolbox::{EngineFlags, Registry, Toolbox};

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
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let engines = engines_of(&ExecutorBuilder::new().engine(self.engine.engine()?).build_one_shot()?);
        let own: Vec<String> = toolbox.registry.specs().iter().map(|spec| spec.name().to_owned()).collect();
        let clients = &toolbox.start(|_| true).clients;
        clients.ready().await;
        let statuses = clients.statuses();
        if !own.is_empty() {
            self.report("(given by flags)", &own, &toolbox.registry)?;
        } else if toolbox.has_config && statuses.is_empty() && toolbox.skipped.is_empty() {
            anyhow::bail!("there is nothing to examine; give --config FILE with an enabled server");
        }
        for (name, reason) in &toolbox.skipped {
            output::line(format_args!("{name}: skipped: {reason}"))?;
        }
        for status in &statuses {
            match status.error() {
                Some(reason) => output::line(format_args!("{}: failed: {reason}", status.name()))?,
                None => self.report(status.name(), status.tools(), &toolbox.registry)?,
            }
            status.refused().iter().try_for_each(|reason| output::line(format_args!("  {reason}")))?;
        }
        let engine = engines.report().await.map_err(|cause| anyhow!(cause))?;
        output::line(format_args!("engine: {}, because {}", engine.name, self.engine.reason(&engine)))?;
        output::line(format_args!("  {}", engine.description))?;
        let is_well = toolbox.skipped.is_empty()
            && statuses.iter().all(|status| status.error().is_none() && status.refused().is_empty());
        Ok(if is_well { Status::Success } else { Status::Failed })
    }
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
