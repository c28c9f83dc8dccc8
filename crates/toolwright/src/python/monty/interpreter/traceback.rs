//! Tracebacks that show the script as it was written, and none of the prelude.

use std::fmt::Write;

use monty_types::{MontyException, StackFrame};

use super::rewrite::Rewritten;
use crate::text::clip;

/// What has been fed to the interpreter, in order. Monty names each feed's file by its number.
#[derive(Default)]
pub(super) struct Feeds(Vec<Feed>);

enum Feed {
    Prelude,
    Unchanged,
    Rewritten(Rewritten),
}

impl Feeds {
    pub(super) fn add_prelude(&mut self) {
        self.0.push(Feed::Prelude);
    }

    pub(super) fn add_script(&mut self, rewritten: Option<Rewritten>) {
        self.0.push(rewritten.map_or(Feed::Unchanged, Feed::Rewritten));
    }

    pub(super) fn traceback(&self, error: &MontyException) -> String {
        let is_shown = |frame: &&StackFrame| !matches!(self.feed_of(frame), Some(Feed::Prelude));
        let frames: Vec<_> = error.traceback().iter().filter(is_shown).collect();
        let mut traceback = String::new();
        for (index, frame) in frames.iter().enumerate() {
            if index == 3 && frames.len() > 8 {
                let _ = writeln!(traceback, "  ... {} more frames", frames.len() - 8);
            }
            if index < 3 || index + 5 >= frames.len() {
                self.write_frame(&mut traceback, frame);
            }
        }
        traceback
    }

    fn write_frame(&self, traceback: &mut String, frame: &StackFrame) {
        let (number, line) = match self.feed_of(frame) {
            Some(Feed::Rewritten(script)) => {
                let (number, line) = script.source_line(frame.start.line as usize, frame.start.column as usize);
                (number, Some(line))
            }
            _ => (frame.start.line as usize, frame.preview_line.as_deref()),
        };
        let place = frame.frame_name.as_deref().unwrap_or("<module>");
        let place = if place == super::rewrite::POST_INIT { "__post_init__" } else { place };
        let _ = writeln!(traceback, "  File \"<script>\", line {number}, in {}", clip(place, 100));
        if let Some(line) = line {
            let _ = writeln!(traceback, "    {}", clip(line.trim(), 200));
        }
    }

    fn feed_of(&self, frame: &StackFrame) -> Option<&Feed> {
        let number = frame.filename.strip_prefix("<python-input-")?.strip_suffix('>')?;
        self.0.get(number.parse::<usize>().ok()?)
    }
}
