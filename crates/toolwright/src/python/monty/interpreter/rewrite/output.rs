//! The rewritten text, and the way back from a place in it to a line of the script.

use ruff_text_size::TextSize;

/// A script as Monty is to run it.
pub(crate) struct Rewritten {
    pub(crate) code: String,
    /// To be run before the code, and before the inputs are set.
    pub(crate) setup: String,
    source: String,
    pieces: Vec<Piece>,
}

/// Where a run of the code starts, and where it came from.
struct Piece {
    in_code: usize,
    in_source: usize,
    is_copy: bool,
}

impl Rewritten {
    /// Gives the number and the text of the script's line, for a line and a column of the code. All count from 1.
    pub(crate) fn source_line(&self, line: usize, column: usize) -> (usize, &str) {
        let line_start: usize = self.code.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let before = self.code.get(line_start..).unwrap_or_default().chars().take(column.saturating_sub(1));
        let offset = line_start + before.map(char::len_utf8).sum::<usize>();
        let piece = self.pieces.iter().rfind(|piece| piece.in_code <= offset);
        let in_source =
            piece.map_or(0, |piece| piece.in_source + if piece.is_copy { offset - piece.in_code } else { 0 });
        let index = self.source.bytes().take(in_source).filter(|byte| *byte == b'\n').count();
        (index + 1, self.source.lines().nth(index).unwrap_or_default())
    }
}

/// Copies the source up to a cursor, which may also jump, and takes new text in between.
pub(super) struct Output<'a> {
    source: &'a str,
    cursor: usize,
    code: String,
    pieces: Vec<Piece>,
}

impl<'a> Output<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, cursor: 0, code: String::new(), pieces: Vec::new() }
    }

    pub(super) fn copy_to(&mut self, offset: TextSize) {
        if let Some(text) = self.source.get(self.cursor..offset.to_usize()).filter(|text| !text.is_empty()) {
            self.pieces.push(Piece { in_code: self.code.len(), in_source: self.cursor, is_copy: true });
            self.code.push_str(text);
            self.cursor = offset.to_usize();
        }
    }

    pub(super) fn jump_to(&mut self, offset: TextSize) {
        self.cursor = offset.to_usize();
    }

    pub(super) fn write(&mut self, text: &str) {
        // As in `return"a".title()`, where a name comes to stand in the place of the quote.
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        if self.code.ends_with(is_word) && text.starts_with(is_word) {
            self.code.push(' ');
        }
        self.pieces.push(Piece { in_code: self.code.len(), in_source: self.cursor, is_copy: false });
        self.code.push_str(text);
    }

    /// Gives nothing if the script is as it was.
    pub(super) fn finish(mut self, setup: String) -> Option<Rewritten> {
        if self.pieces.iter().all(|piece| piece.is_copy) && setup.is_empty() {
            return None;
        }
        self.copy_to(TextSize::of(self.source));
        Some(Rewritten { code: self.code, setup, source: self.source.to_owned(), pieces: self.pieces })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_lead_back_past_lines_that_were_added() {
        let mut output = Output::new("a\né + b\nc");
        output.copy_to(2.into());
        output.write("new\nnew\n");
        let script = output.finish(String::new()).unwrap();
        assert_eq!(script.code, "a\nnew\nnew\né + b\nc");
        let lines = [(1, 1), (3, 2), (4, 5), (5, 1)].map(|(line, column)| script.source_line(line, column));
        assert_eq!(lines, [(1, "a"), (2, "é + b"), (2, "é + b"), (3, "c")]);
    }
}
