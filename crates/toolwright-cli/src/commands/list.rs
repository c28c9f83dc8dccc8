use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use serde_json::json;
use toolwright::ToolSpec;

use super::action::Action;
use super::format::Format;
use crate::output::{self, Status, excerpt, warn};
use crate::toolbox::Toolbox;

#[derive(clap::Args)]
pub(crate) struct List {
    /// Print a request's tools array, or Python stubs, rather than a table
    #[arg(long, value_parser = formats())]
    format: Option<String>,
}

fn formats() -> PossibleValuesParser {
    Format::value_variants().iter().filter_map(Format::to_possible_value).chain(["mcp".into(), "python".into()]).into()
}

impl Action for List {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        toolbox.load(|_| true).await;
        let (registry, specs) = (&toolbox.registry, toolbox.registry.specs());
        if specs.is_empty() {
            warn("warning: there are no tools; give --files, --config or --tools");
        }
        match self.format.as_deref() {
            None => table(&specs)?,
            Some("python") => output::data(&toolwright::python::stubs(registry))?,
            Some("mcp") => output::line(format_args!("{:#}", json!(specs)))?,
            Some(format) => {
                let offer = Format::from_str(format, false).map_err(anyhow::Error::msg)?.provider().offer(registry)?;
                output::line(format_args!("{:#}", json!(offer.definitions())))?;
            }
        }
        Ok(Status::Success)
    }
}

pub(super) fn table<'a>(specs: impl IntoIterator<Item = &'a ToolSpec> + Copy) -> anyhow::Result<()> {
    let width = specs.into_iter().map(|spec| spec.name().chars().count()).max().unwrap_or(0).min(48);
    specs.into_iter().try_for_each(|spec| {
        let tier = format!("{:?}", spec.tier()).to_lowercase();
        output::line(format!("{:width$}  {tier:7}  {}", spec.name(), excerpt(spec.description(), 80)).trim_end())
    })
}
