use std::io::IsTerminal;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use serde_json::Value;

use super::action::Action;
use super::run::show;
use crate::output::{Status, warn};
use crate::toolbox::{KEYBOARD, SandboxFlags, Toolbox};

const BLOCKS: [&str; 8] = ["async", "class", "def", "for", "if", "try", "while", "with"];
/// What may follow a block at its own level and still belong to it.
const CONTINUATIONS: [&str; 4] = ["elif", "else", "except", "finally"];

#[derive(clap::Args)]
pub(crate) struct Repl {
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Action for Repl {
    const ENDS_ON_CTRL_C: bool = false;

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        toolbox.load(|_| true).await;
        let mut python = self.sandbox.builder(toolbox)?.build_repl()?;
        let mut reader =
            Reader { editor: DefaultEditor::new()?, is_typed: std::io::stdin().is_terminal(), ahead: None };
        if reader.is_typed {
            warn(format!(
                "Python with {} tools as functions. A blank line ends a block; Ctrl-D leaves.",
                toolbox.registry.specs().len()
            ));
        }
        loop {
            let snippet;
            (snippet, reader) = tokio::task::spawn_blocking(|| (reader.snippet(), reader)).await?;
            let Some(snippet) = snippet?.filter(|snippet| !matches!(snippet.trim(), "exit()" | "quit()")) else {
                return Ok(Status::Success);
            };
            tokio::select! {
                outcome = python.run(&toolbox.ctx, &snippet) => match outcome {
                    Ok(output) => show(output.stdout(), output.value())?,
                    Err(error) => {
                        show(error.stdout(), &Value::Null)?;
                        warn(error.to_string());
                    }
                },
                _ = tokio::signal::ctrl_c() => warn("Interrupted. The variables are lost."),
            }
        }
    }
}

struct Reader {
    editor: DefaultEditor,
    is_typed: bool,
    /// The line that showed the last block to be over.
    ahead: Option<String>,
}

impl Reader {
    /// The next whole statement, or `None` at the end of the input.
    fn snippet(&mut self) -> anyhow::Result<Option<String>> {
        if KEYBOARD.try_lock().is_err() {
            warn("Press Enter to go on.");
        }
        let (mut snippet, _reading) = (String::new(), KEYBOARD.lock());
        loop {
            let prompt = if !self.is_typed {
                ""
            } else if snippet.is_empty() {
                ">>> "
            } else {
                "... "
            };
            let line = match self.ahead.take().map_or_else(|| self.editor.readline(prompt), Ok) {
                Ok(line) => line.trim_start_matches('\u{feff}').to_owned(),
                Err(ReadlineError::Eof) => return Ok((!snippet.is_empty()).then_some(snippet)),
                Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
                Err(error) => return Err(error.into()),
            };
            if !snippet.is_empty() && !is_open(&snippet) && self.ends_block(&snippet, &line) {
                self.ahead = Some(line).filter(|line| !line.trim().is_empty());
                return Ok(Some(snippet));
            }
            self.editor.add_history_entry(&line)?;
            snippet = snippet + &line + "\n";
            let first_word = snippet.split([' ', ':', '(']).next().unwrap_or_default();
            let is_block = snippet.starts_with('@') || BLOCKS.contains(&first_word);
            if !is_block && !is_open(&snippet) {
                return Ok(Some(snippet));
            }
        }
    }

    fn ends_block(&self, snippet: &str, line: &str) -> bool {
        let follows_decorator = snippet.lines().last().is_some_and(|last| last.starts_with('@'));
        let continues = line.starts_with([' ', '\t', '#'])
            || CONTINUATIONS.contains(&line.split([' ', ':']).next().unwrap_or_default());
        if line.trim().is_empty() { self.is_typed } else { !continues && !follows_decorator }
    }
}

/// Whether the text ends inside brackets, a long string or a continued line.
fn is_open(mut text: &str) -> bool {
    let (mut depth, ends_in_backslash) = (0_i64, text.ends_with("\\\n"));
    while let Some(start) = text.find(['(', '[', '{', ')', ']', '}', '#', '"', '\'']) {
        let rest = &text[start..];
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote));
        text = match (quote, &rest[..1]) {
            (Some(quote), _) => match after_string(&rest[quote.len()..], quote) {
                Some(after) => after,
                None => return quote.len() == 3,
            },
            (_, "#") => rest.split_once('\n').map_or("", |(_, after)| after),
            (_, bracket) => {
                depth += if "([{".contains(bracket) { 1 } else { -1 };
                &rest[1..]
            }
        };
    }
    depth > 0 || ends_in_backslash
}

fn after_string<'a>(text: &'a str, quote: &str) -> Option<&'a str> {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if let Some(after) = text[at..].strip_prefix(quote) {
            return Some(after);
        } else if character == '\\' {
            characters.next();
        }
    }
    None
}
