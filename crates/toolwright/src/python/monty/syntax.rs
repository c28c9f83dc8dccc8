//! What the host may ask of Monty's parser, which reads all of Python's grammar.

use monty::{ReplContinuationMode, detect_repl_continuation_mode};

/// A syntax tree is freed by recursion, and can be as deep as its source is long.
const STACK_BYTES_PER_SOURCE_BYTE: usize = 256;
const LEAST_STACK_BYTES: usize = 4 << 20;

/// Whether source ends inside brackets or a long string, or just after a decorator or the head of a block.
pub fn needs_more_lines(source: &str) -> bool {
    let stack_bytes = source.len().saturating_mul(STACK_BYTES_PER_SOURCE_BYTE).max(LEAST_STACK_BYTES);
    std::thread::scope(|scope| {
        let parse = || detect_repl_continuation_mode(source) != ReplContinuationMode::Complete;
        let parser = std::thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, parse);
        // Source that cannot be parsed here is handed on, and the engine says what is wrong with it.
        parser.is_ok_and(|parser| parser.join().unwrap_or(false))
    })
}
