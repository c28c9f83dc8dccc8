//! Reads statements from the terminal or from a pipe.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::statement::{Line, Progress, Statement};
use crate::output::warn;
use crate::toolbox::KEYBOARD;

/// Not every terminal marks a paste. A line that is there sooner than this after its prompt was not typed.
const TYPING_TIME: Duration = Duration::from_millis(15);

pub(super) struct Reader {
    editor: DefaultEditor,
    pub(super) is_terminal: bool,
    /// The line that showed the last block to be over.
    ahead: Option<Line>,
}

impl Reader {
    pub(super) fn new() -> anyhow::Result<Self> {
        Ok(Self { editor: DefaultEditor::new()?, is_terminal: std::io::stdin().is_terminal(), ahead: None })
    }

    /// The next whole statement, or `None` at the end of the input.
    pub(super) fn snippet(&mut self) -> anyhow::Result<Option<String>> {
        if KEYBOARD.try_lock().is_err() {
            warn("Press Enter to go on.");
        }
        let _reading = KEYBOARD.lock();
        let mut statement = Statement::default();
        loop {
            let line = match self.line(if statement.is_empty() { ">>> " } else { "... " }) {
                Ok(line) => line,
                Err(ReadlineError::Eof) => return Ok((!statement.is_empty()).then(|| statement.into_source())),
                Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
                Err(error) => return Err(error.into()),
            };
            match statement.add(line) {
                Progress::Incomplete => continue,
                Progress::Complete => {}
                Progress::CompleteBefore(line) => self.ahead = Some(line),
            }
            return Ok(Some(statement.into_source()));
        }
    }

    fn line(&mut self, prompt: &str) -> Result<Line, ReadlineError> {
        if let Some(line) = self.ahead.take() {
            return Ok(line);
        }
        let prompted = Instant::now();
        let text = self.editor.readline(if self.is_terminal { prompt } else { "" })?;
        let is_typed = self.is_terminal && prompted.elapsed() > TYPING_TIME;
        self.editor.add_history_entry(&text)?;
        Ok(Line { text: text.trim_start_matches('\u{feff}').to_owned(), is_typed })
    }
}
