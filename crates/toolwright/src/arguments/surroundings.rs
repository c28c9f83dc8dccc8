//! Finds the one value in a call's text, among fences, template tokens and empty objects.

use serde_json::{Map, Value};

use super::Unreadable;
use super::finding::MendKind;
use super::findings::{Findings, Path};
use super::parse::Parser;

const FENCE: &str = "```";

/// Chat templates' tokens other than those of the form `<|name|>`.
const TOKENS: [&str; 11] = [
    "\u{feff}",
    "<tool_call>",
    "</tool_call>",
    "</function>",
    "</function_call>",
    "<s>",
    "</s>",
    "<eos>",
    "<end_of_turn>",
    "[TOOL_CALLS]",
    "[ARGS]",
];

pub(super) fn read_arguments(text: &str, max_depth: usize, findings: &mut Findings) -> Result<Value, Unreadable> {
    let mut parser = Parser::new(text, 0, max_depth, findings);
    if parser.rest().is_empty() {
        parser.slip(MendKind::NoArguments, &Path::ROOT)?;
        return Ok(Map::new().into());
    }
    skip_tokens(&mut parser)?;
    let fenced = open_fence(&mut parser)?;
    let mut value = parser.value(&Path::ROOT)?;
    while value.is_object() && parser.rest().starts_with('{') {
        parser.slip(MendKind::Concatenated, &Path::ROOT)?;
        let second_call = parser.error("a second object follows the first; make one call for each");
        match parser.value(&Path::ROOT)? {
            next if is_empty_object(&next) => {}
            next if is_empty_object(&value) => value = next,
            _ => return Err(second_call),
        }
    }
    while value.is_object() && parser.rest().starts_with('}') {
        parser.slip(MendKind::StrayText, &Path::ROOT)?;
        parser.skip(1);
    }
    if fenced {
        match parser.rest() {
            rest if rest.starts_with(FENCE) => parser.skip(FENCE.len()),
            rest if FENCE.starts_with(rest) => return Err(Unreadable::Cut),
            _ => return Err(parser.error("expected the end of the code fence")),
        }
    }
    skip_tokens(&mut parser)?;
    if !parser.rest().is_empty() {
        return Err(parser.error("text follows the end of the arguments; send one JSON object and nothing else"));
    }
    Ok(value)
}

fn is_empty_object(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty)
}

fn open_fence(parser: &mut Parser<'_>) -> Result<bool, Unreadable> {
    let Some(inside) = parser.rest().strip_prefix(FENCE) else { return Ok(false) };
    parser.slip(MendKind::CodeFence, &Path::ROOT)?;
    let language = inside.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    parser.skip(FENCE.len() + language);
    Ok(true)
}

fn skip_tokens(parser: &mut Parser<'_>) -> Result<(), Unreadable> {
    while let Some(length) = token_length(parser.rest()) {
        parser.slip(MendKind::StrayText, &Path::ROOT)?;
        parser.skip(length);
    }
    Ok(())
}

fn token_length(text: &str) -> Option<usize> {
    let barred = |open: &str, close: &str| {
        let inside = text.strip_prefix(open)?;
        let name = inside.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '▁' | '/'))).next()?;
        inside[name.len()..].starts_with(close).then_some(open.len() + name.len() + close.len())
    };
    let listed = TOKENS.iter().find(|token| text.starts_with(**token)).map(|token| token.len());
    listed.or_else(|| barred("<|", "|>")).or_else(|| barred("<｜", "｜>"))
}
