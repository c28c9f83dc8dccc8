//! Finds the one value in a call's text, among fences, template tokens and empty objects.

use serde_json::{Map, Value};

use super::parser::{Parser, leading};
use super::unreadable::Unreadable;
use crate::arguments::findings::Findings;
use crate::arguments::mend::MendKind;
use crate::arguments::path::Path;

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

/// Parses the whole text of a call's arguments.
pub(crate) fn parse_arguments(text: &str, max_depth: usize, findings: &mut Findings) -> Result<Value, Unreadable> {
    let mut parser = Parser::new(text, max_depth, findings);
    if parser.rest().is_empty() {
        parser.allow_slip(MendKind::NoArguments, &Path::Root)?;
        return Ok(Map::new().into());
    }
    skip_tokens(&mut parser)?;
    let is_fenced = parser.rest().starts_with(FENCE);
    if is_fenced {
        open_fence(&mut parser)?;
    }
    let mut value = parser.value(&Path::Root)?;
    if value.is_object() {
        value = only_object_with_content(value, &mut parser)?;
        skip_spare_braces(&mut parser)?;
    }
    if is_fenced {
        close_fence(&mut parser)?;
    }
    skip_tokens(&mut parser)?;
    if !parser.rest().is_empty() {
        return Err(parser.error("text follows the end of the arguments; send one JSON object and nothing else"));
    }
    Ok(value)
}

/// Reads any objects that follow the first. Two with content may be two calls, so only empty ones are dropped.
fn only_object_with_content(first: Value, parser: &mut Parser<'_>) -> Result<Value, Unreadable> {
    let mut kept = first;
    while parser.rest().starts_with('{') {
        parser.allow_slip(MendKind::Concatenated, &Path::Root)?;
        // It is made now so as to point at the start of the object.
        let second_call = parser.error("a second object follows the first; make one call for each");
        let next = parser.value(&Path::Root)?;
        if is_empty_object(&kept) {
            kept = next;
        } else if !is_empty_object(&next) {
            return Err(second_call);
        }
    }
    Ok(kept)
}

fn is_empty_object(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty)
}

fn skip_spare_braces(parser: &mut Parser<'_>) -> Result<(), Unreadable> {
    while parser.rest().starts_with('}') {
        parser.allow_slip(MendKind::StrayText, &Path::Root)?;
        parser.skip(1);
    }
    Ok(())
}

fn open_fence(parser: &mut Parser<'_>) -> Result<(), Unreadable> {
    parser.allow_slip(MendKind::CodeFence, &Path::Root)?;
    let language = leading(&parser.rest()[FENCE.len()..], |c| c.is_ascii_alphanumeric() || c == '_');
    parser.skip(FENCE.len() + language.len());
    Ok(())
}

fn close_fence(parser: &mut Parser<'_>) -> Result<(), Unreadable> {
    let rest = parser.rest();
    if rest.starts_with(FENCE) {
        parser.skip(FENCE.len());
        Ok(())
    } else if FENCE.starts_with(rest) {
        Err(Unreadable::CutOff)
    } else {
        Err(parser.error("expected the end of the code fence"))
    }
}

fn skip_tokens(parser: &mut Parser<'_>) -> Result<(), Unreadable> {
    while let Some(length) = token_length(parser.rest()) {
        parser.allow_slip(MendKind::StrayText, &Path::Root)?;
        parser.skip(length);
    }
    Ok(())
}

/// The length of the chat template's token that `text` starts with.
fn token_length(text: &str) -> Option<usize> {
    if let Some(token) = TOKENS.iter().find(|token| text.starts_with(**token)) {
        return Some(token.len());
    }
    // Some templates use full-width bars.
    named_token_length(text, "<|", "|>").or_else(|| named_token_length(text, "<｜", "｜>"))
}

fn named_token_length(text: &str, open: &str, close: &str) -> Option<usize> {
    let inside = text.strip_prefix(open)?;
    let name = leading(inside, |c| c.is_alphanumeric() || matches!(c, '_' | '▁' | '/'));
    let is_closed = inside[name.len()..].starts_with(close);
    is_closed.then_some(open.len() + name.len() + close.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Value, Unreadable> {
        parse_arguments(text, 8, &mut Findings::with_mending(true))
    }

    #[test]
    fn what_says_nothing_is_skipped() {
        for text in [
            "```json\n{\"a\": 1}\n```",
            "\u{feff}<tool_call>{\"a\": 1}</tool_call><|im_end|>",
            r#"{"a": 1}<｜tool▁call▁end｜>"#,
            r#"{}{"a": 1}{}"#,
            r#"{"a": 1}}"#,
        ] {
            assert_eq!(parse(text), Ok(json!({ "a": 1 })), "{text}");
        }
    }

    #[test]
    fn what_may_say_something_is_refused() {
        for text in [r#"{"a": 1}{"a": 1}"#, r#"{"a": 1} // or 2"#, r#"{"a": 1}, "b": 2}"#, r#"{"a": 1}<|not a token|>"#]
        {
            assert!(matches!(parse(text), Err(Unreadable::Syntax(_))), "{text}");
        }
    }

    #[test]
    fn an_open_fence_is_cut_off() {
        assert_eq!(parse("```\n{}\n``"), Err(Unreadable::CutOff));
    }
}
