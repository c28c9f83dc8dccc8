//! The `--mode` of `serve` and `ask`.

/// How the tools are offered to a model.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Mode {
    /// As search_tools, call_tool and run_python
    Code,
    /// Each as itself
    Direct,
}
