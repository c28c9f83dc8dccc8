//! What the host may ask of Monty's parser, which reads all of Python's grammar.

use monty::{ReplContinuationMode, detect_repl_continuation_mode};

/// Whether source ends inside brackets or a long string, or just after a decorator or the head of a block.
pub fn needs_more_lines(source: &str) -> bool {
    detect_repl_continuation_mode(source) != ReplContinuationMode::Complete
}
