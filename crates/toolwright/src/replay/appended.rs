//! The text that a failed run appended to one file, so that its corrected script does not append it again.
//!
//! It is matched line by line. Where one write ends and the next begins is only a matter of buffering, and a corrected
//! script may well leave out a heading or have another time in its first line.

use std::collections::BTreeMap;
use std::ops::Bound;

#[derive(Clone, Default)]
pub(super) struct Appended {
    /// How often each whole line was appended and has not been matched.
    unmatched: BTreeMap<String, usize>,
    /// What followed the last line break. The file still ends with it.
    unfinished: String,
    /// The start of a line that may turn out to be one of those, and so has not been written yet.
    held_back: String,
    /// The script is in the middle of a line that is known to be new.
    is_in_new_line: bool,
}

impl Appended {
    /// Adds what the failed run appended next.
    pub(super) fn push(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.unfinished.push_str(piece);
            if piece.ends_with('\n') {
                *self.unmatched.entry(std::mem::take(&mut self.unfinished)).or_default() += 1;
            }
        }
    }

    /// What is to be written when the corrected script appends `text`.
    pub(super) fn without_repeats(&mut self, text: &str) -> String {
        let text = std::mem::take(&mut self.held_back) + text;
        let mut new = String::new();
        for line in text.split_inclusive('\n') {
            if !self.is_in_new_line && self.take(line) {
                continue;
            }
            let unfinished = std::mem::take(&mut self.unfinished);
            new.push_str(line.strip_prefix(&unfinished).unwrap_or(line));
            self.is_in_new_line = !line.ends_with('\n');
        }
        new
    }

    /// Says whether the file has this line, or one that starts so if the line is not whole yet.
    fn take(&mut self, line: &str) -> bool {
        if !line.ends_with('\n') {
            let next_in_order = self.unmatched.range::<str, _>((Bound::Included(line), Bound::Unbounded)).next();
            let is_a_start = next_in_order.is_some_and(|(whole, _)| whole.starts_with(line));
            if is_a_start || self.unfinished.starts_with(line) {
                line.clone_into(&mut self.held_back);
            }
            return !self.held_back.is_empty();
        }
        let Some(count) = self.unmatched.get_mut(line) else { return false };
        *count -= 1;
        if *count == 0 {
            self.unmatched.remove(line);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file's contents after both runs. A `|` ends a write.
    fn contents(failed: &str, corrected: &str) -> String {
        let mut appended = Appended::default();
        failed.split('|').for_each(|text| appended.push(text));
        failed.replace('|', "") + &corrected.split('|').map(|text| appended.without_repeats(text)).collect::<String>()
    }

    #[test]
    fn a_line_is_skipped_once_for_each_time_that_it_was_appended() {
        assert_eq!(contents("id\n1\n|2\n", "1|\n2\n3|\n"), "id\n1\n2\n3\n");
        assert_eq!(contents("at 1\na\n", "at 2\na\nb\n"), "at 1\na\nat 2\nb\n");
        assert_eq!(contents("a\nb\n", "b\na\na\n"), "a\nb\na\n");
    }

    #[test]
    fn a_line_that_only_starts_alike_is_written_whole() {
        assert_eq!(contents("paid |1\n", "paid |2\n"), "paid 1\npaid 2\n");
        assert_eq!(contents("10|\n", "1|\n|2|\n"), "10\n1\n2\n");
        assert_eq!(contents("b\n", "a|b\n"), "b\nab\n");
    }

    #[test]
    fn a_line_that_was_cut_short_is_finished() {
        assert_eq!(contents("a\n1 2 ", "a\n1 |2 |3 |4"), "a\n1 2 3 4");
    }
}
