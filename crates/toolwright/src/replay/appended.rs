//! The text that a failed run appended to one file, so that its corrected script does not append it again.
//!
//! The script's text is held back for as long as it repeats the earlier text. If it repeats that to its end, it is dropped.
//! If it differs first, all of it is written: a line that is in a file twice does less harm than one that is missing.

use std::collections::BTreeSet;

/// At how many of the earlier text's first lines or writes a repeat may begin. A script that finds its file there
/// already may leave out a heading.
const MAX_STARTS: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Appended {
    earlier: String,
    /// Where each line and each write of the earlier text ends. How writes are joined is only a matter of buffering.
    ends: BTreeSet<usize>,
    /// Where the repeat may have begun. There is nowhere left once it has ended or differed.
    starts: Vec<usize>,
    held_back: String,
}

impl Appended {
    /// Adds what the failed run appended next.
    pub(super) fn push(&mut self, text: &str) {
        for line in text.split_inclusive('\n') {
            if self.starts.len() < MAX_STARTS {
                self.starts.push(self.earlier.len());
            }
            self.earlier.push_str(line);
            self.ends.insert(self.earlier.len());
        }
    }

    /// What is to be written when the corrected script appends `text`.
    pub(super) fn without_repeats(&mut self, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        let held = self.held_back.len();
        let rest_after = |start: usize| self.earlier.get(start + held..).unwrap_or_default();
        let is_repeat_so_far =
            |start: usize| rest_after(start).starts_with(text) && self.ends.contains(&(start + held + text.len()));

        // The earliest start that still fits is the longest repeat, so it decides.
        self.starts.retain(|start| is_repeat_so_far(*start) || text.starts_with(rest_after(*start)));
        let Some(&start) = self.starts.first() else { return std::mem::take(&mut self.held_back) + text };
        if let Some(new) = text.strip_prefix(rest_after(start)) {
            *self = Self::default();
            return new.to_owned();
        }
        self.held_back.push_str(text);
        let (held, end) = (self.held_back.len(), self.earlier.len());
        self.starts.retain(|start| start + held < end);
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the corrected script adds to the file. A `|` ends a write.
    fn added(failed: &str, corrected: &str) -> String {
        let mut appended = Appended::default();
        failed.split('|').for_each(|text| appended.push(text));
        corrected.split('|').map(|text| appended.without_repeats(text)).collect()
    }

    #[test]
    fn a_repeat_is_left_out_however_it_is_buffered() {
        assert_eq!(added("1\n2\n", "1\n||2\n3|\n1\n"), "3\n1\n");
        assert_eq!(added("1 |2 ", "1 2 3 "), "3 ");
        assert_eq!(added("a\na\n", "a\n|a\n|a\n"), "a\n");
        assert_eq!(added("id\n1\n|2\n", "1\n|2\n|3\n"), "3\n");
        assert_eq!(added("1\n2\n", "1\n"), "");
    }

    #[test]
    fn text_that_differs_is_written_whole() {
        for (failed, corrected) in [
            ("paid |1\n", "paid |2\n"),
            ("id 10\n", "id 1"),
            ("\nA|\nB", "\nC"),
            ("- name: a\n|  paid: true\n", "- name: b\n|  paid: true\n"),
            ("---\na\n", "---\n|b\n"),
        ] {
            assert_eq!(added(failed, corrected), corrected.replace('|', ""), "{failed}");
        }
    }
}
