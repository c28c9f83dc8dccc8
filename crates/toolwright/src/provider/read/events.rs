//! Splits bytes into server-sent events, as model servers really write them.
//!
//! A parser that keeps to the standard would lose events here. Some servers leave out the blank line that ends an
//! event, and llama.cpp has a field `error`.

use std::borrow::Cow;
use std::mem;

use crate::provider::raw::Raw;

/// The data with which Chat Completions ends a stream.
const DONE: &str = "[DONE]";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Event {
    Data(String),
    Error(String),
    NotUtf8,
    Done,
}

#[derive(Default)]
pub(super) struct EventSplitter {
    line: Vec<u8>,
    /// The last byte was a carriage return, so a line feed next ends no further line.
    follows_return: bool,
    /// The `data` lines of the unfinished event.
    data: Vec<String>,
    /// The unfinished event is named `error`.
    is_error: bool,
    finished: Vec<Event>,
}

impl EventSplitter {
    /// Gives the events that these bytes complete.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> Vec<Event> {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let follows_return = mem::replace(&mut self.follows_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if follows_return => {}
                [line @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(line);
                    self.end_line();
                }
                unfinished => self.line.extend_from_slice(unfinished),
            }
        }
        mem::take(&mut self.finished)
    }

    /// Gives a last event that lacks only its line ends. One that is cut short is dropped.
    pub(super) fn end(&mut self) -> Vec<Event> {
        let is_cut_in_a_character = str::from_utf8(&self.line).is_err_and(|error| error.error_len().is_none());
        if !self.line.is_empty() && !is_cut_in_a_character {
            self.end_line();
        }
        if is_whole(&self.data.join("\n")) {
            self.end_event();
        }
        mem::take(&mut self.finished)
    }

    fn end_line(&mut self) {
        let bytes = mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let is_utf8 = matches!(line, Cow::Borrowed(_));
        match line.split_once(':') {
            // A replacement character could end up in a call's arguments.
            Some(("data", _)) if !is_utf8 => {
                self.end_whole_event();
                self.finished.push(Event::NotUtf8);
            }
            Some(("data", data)) => {
                self.end_whole_event();
                self.data.push(data.to_owned());
            }
            Some(("event", name)) => {
                self.end_whole_event();
                self.is_error = name.trim() == "error";
            }
            Some(("error", error)) => self.finished.push(Event::Error(error.trim().to_owned())),
            None if line.trim().is_empty() => self.end_event(),
            _ => {}
        }
    }

    /// Ends an event of one line that has no blank line after it.
    fn end_whole_event(&mut self) {
        if matches!(&self.data[..], [data] if is_whole(data)) {
            self.end_event();
        }
    }

    fn end_event(&mut self) {
        let data = mem::take(&mut self.data).join("\n");
        let is_error = mem::take(&mut self.is_error);
        match data.trim() {
            "" => {}
            DONE => self.finished.push(Event::Done),
            data if is_error => self.finished.push(Event::Error(data.to_owned())),
            data => self.finished.push(Event::Data(data.to_owned())),
        }
    }
}

fn is_whole(data: &str) -> bool {
    data.trim() == DONE || Raw::parse(data).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<Event> {
        let mut splitter = EventSplitter::default();
        let mut events: Vec<Event> = text.bytes().flat_map(|byte| splitter.feed(&[byte])).collect();
        events.extend(splitter.end());
        events
    }

    #[test]
    fn line_ends_comments_and_missing_blank_lines_change_nothing() {
        for text in [
            "data: {}\n\ndata: [DONE]\n\n",
            ": busy\r\nid: 1\r\ndata:{}\r\n\r\ndata: [DONE]",
            "event: chunk\rdata: {}\rdata: [DONE]\r",
        ] {
            assert_eq!(split(text), [Event::Data("{}".into()), Event::Done], "{text:?}");
        }
    }

    #[test]
    fn an_event_may_span_lines_and_a_cut_one_is_dropped() {
        assert_eq!(split("data:{\ndata:}\n\ndata: {\"a\":\n"), [Event::Data("{\n}".into())]);
    }

    #[test]
    fn data_that_is_not_utf8_is_reported_unless_it_is_only_cut() {
        let mut splitter = EventSplitter::default();
        assert_eq!(splitter.feed(b": \xff\ndata: \"\xff\"\n\ndata: \"\xc3"), [Event::NotUtf8]);
        assert_eq!(splitter.end(), []);
    }

    #[test]
    fn errors_come_by_name_or_by_field() {
        assert_eq!(split("event: error\ndata: a\n\nerror: b\n"), [Event::Error("a".into()), Event::Error("b".into())]);
    }
}
