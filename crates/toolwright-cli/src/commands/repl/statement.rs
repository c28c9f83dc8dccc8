//! Gathers lines into whole statements.

use toolwright::cli_support::needs_more_lines;

const BLOCK_WORDS: [&str; 8] = ["async", "class", "def", "for", "if", "try", "while", "with"];
/// What may follow a block at its own level and still belong to it.
const CONTINUING_WORDS: [&str; 4] = ["elif", "else", "except", "finally"];

pub(super) struct Line {
    /// Several lines, if the terminal said that they were pasted.
    pub(super) text: String,
    /// A blank line ends a block only if a person typed it. In a file or a paste it is just a blank line.
    pub(super) is_typed: bool,
}

#[derive(Default)]
pub(super) struct Statement {
    source: String,
    /// It begins with a compound statement, which only a later line can show to be over.
    is_block: bool,
}

pub(super) enum Progress {
    Incomplete,
    Complete,
    /// It was complete without this line, which begins the next one.
    CompleteBefore(Line),
}

impl Statement {
    pub(super) fn is_empty(&self) -> bool {
        self.source.is_empty()
    }

    pub(super) fn into_source(self) -> String {
        self.source
    }

    pub(super) fn add(&mut self, line: Line) -> Progress {
        if self.is_block && could_end_block(&line) && !needs_more_lines(&self.source) {
            return if line.text.trim().is_empty() { Progress::Complete } else { Progress::CompleteBefore(line) };
        }
        // A paste of several lines has been confirmed with Enter already.
        if self.is_empty() && !line.text.contains('\n') {
            self.is_block = begins_block(&line.text);
        }
        // Parsing a long table again for each of its rows would take quadratic time.
        let is_row = !self.is_empty() && line.text.ends_with(',');
        self.source.push_str(&line.text);
        self.source.push('\n');
        if self.is_block || is_row {
            return Progress::Incomplete;
        }
        if !needs_more_lines(&self.source) {
            return Progress::Complete;
        }
        // A paste may stop just after the head of a block.
        self.is_block = line.text.contains('\n') && line.text.trim_end().ends_with(':');
        Progress::Incomplete
    }
}

fn first_word(line: &str) -> &str {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

fn begins_block(line: &str) -> bool {
    // `match` is also an ordinary name.
    let is_match = first_word(line) == "match" && needs_more_lines(&format!("{line}\n"));
    is_match || line.starts_with('@') || BLOCK_WORDS.contains(&first_word(line))
}

fn could_end_block(line: &Line) -> bool {
    if line.text.trim().is_empty() {
        return line.is_typed;
    }
    !line.text.starts_with([' ', '\t', '#']) && !CONTINUING_WORDS.contains(&first_word(&line.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The statements that are complete once the lines have come.
    fn gather(lines: &[&str], is_typed: bool) -> Vec<String> {
        let (mut whole, mut statement) = (Vec::new(), Statement::default());
        for text in lines {
            let mut next = Some(Line { text: (*text).into(), is_typed });
            while let Some(line) = next.take() {
                match statement.add(line) {
                    Progress::Incomplete => continue,
                    Progress::Complete => {}
                    Progress::CompleteBefore(line) => next = Some(line),
                }
                whole.push(std::mem::take(&mut statement).into_source());
            }
        }
        whole
    }

    #[test]
    fn only_a_typed_blank_line_ends_a_block() {
        let lines = ["def f():", "  a = 1", "", "  return a", "f()"];
        assert_eq!(gather(&lines, false), ["def f():\n  a = 1\n\n  return a\n", "f()\n"]);
        assert_eq!(gather(&lines[..3], true), ["def f():\n  a = 1\n"]);
    }

    #[test]
    fn a_paste_runs_as_one_snippet() {
        let paste = "def f():\n  a = 1\n\n  return a\n\nf()";
        assert_eq!(gather(&[paste], true), [format!("{paste}\n")]);
        assert_eq!(gather(&["x = 1\nif x:", "  a", "  b", ""], true), ["x = 1\nif x:\n  a\n  b\n"]);
    }

    #[test]
    fn brackets_strings_decorators_and_clauses_go_on() {
        for lines in [
            &["x = [1,", "", "2]"][..],
            &["x = '''a", "", "b'''"],
            &["x = 1 + \\", "2"],
            &["@cache", "def f():", "  pass"],
            &["if x: y = 1", "else: y = 2"],
            &["try:", "  f('''", "a''')", "# why", "except E:", "  pass"],
            &["match x:", "  case 1:", "    pass", "  case _:", "    pass"],
            &["match = ':'"],
            &["1 +* 2"],
            &[&["1"; 100_000].join("+")],
        ] {
            let statements = gather(&[lines, &["next"]].concat(), true);
            assert_eq!(statements, [lines.join("\n") + "\n", "next\n".into()]);
        }
    }
}
