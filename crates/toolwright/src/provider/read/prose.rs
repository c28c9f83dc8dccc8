//! Notices a call that the model wrote as text, because the server's parser missed it.
//!
//! Such a call is never run: the text may be quoting a web page or a file. It only means that the reply is no answer.

use crate::provider::raw::Raw;

/// Tags that open a call whatever tool it names, if a call's body follows them at once.
const OPENING_TAGS: [&str; 5] = ["<tool_call>", "[TOOL_CALLS]", "<function=", "<|python_tag|>", "<function_call>"];

/// Pieces of the markup of chat templates. They count if the name of an offered tool comes soon after.
const MARKUP: [&str; 17] = [
    "tool_call>",
    "<|tool_call",
    "<tool_call ",
    "<tool_use>",
    "<tools>",
    "<TOOLCALL>",
    "[TOOL_CALL",
    "[TOOL_REQUEST]",
    "<function=",
    "<function name=",
    "invoke name=",
    "tool▁call▁begin",
    "<|python_tag|>",
    "<|START_ACTION|>",
    "to=functions.",
    "default_api",
    "functools[",
];

/// How far after the markup the name may stand.
const NAME_WITHIN_BYTES: usize = 160;

/// The keys under which models put a call's name, and its arguments, when they write it as JSON.
const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "args", "input"];

/// Tells whether a name is an offered tool's.
pub(super) type IsTool<'a> = &'a dyn Fn(&str) -> bool;

pub(super) fn has_call_in_prose(text: &str, reasoning: &str, is_tool: IsTool<'_>) -> bool {
    // A model may think about a call and then answer without one. Only a call that it stopped at was meant.
    let stops_at_reasoning = text.trim().is_empty() || reasoning.trim_end().ends_with(['>', '}']);
    holds_call(text, is_tool) || (stops_at_reasoning && holds_call(reasoning, is_tool))
}

fn holds_call(text: &str, is_tool: IsTool<'_>) -> bool {
    let has_opening_tag = OPENING_TAGS.iter().any(|tag| after_each(text, tag).any(starts_like_a_body));
    let has_markup = MARKUP.iter().any(|markup| after_each(text, markup).any(|after| names_tool(after, is_tool)));
    has_opening_tag || has_markup || ends_with_json_call(text, is_tool) || is_python_call(text, is_tool)
}

/// The text after each place where the markup stands. Markup in inline code is only being talked about.
fn after_each<'a>(text: &'a str, markup: &'a str) -> impl Iterator<Item = &'a str> {
    let is_inline_code = |start: usize| {
        let before = &text[..start];
        let before = before.strip_suffix('<').unwrap_or(before);
        before.ends_with('`') && !before.ends_with("```")
    };
    let starts = text.match_indices(markup).map(|(start, _)| start);
    starts.filter(move |start| !is_inline_code(*start)).map(move |start| &text[start + markup.len()..])
}

fn starts_like_a_body(text: &str) -> bool {
    let text = text.trim_start();
    text.is_empty() || text.starts_with(['{', '[', '<'])
}

fn names_tool(text: &str, is_tool: IsTool<'_>) -> bool {
    let near = &text[..text.floor_char_boundary(NAME_WITHIN_BYTES)];
    // Most templates put a dot or a colon beside the name, but Gemini's names may hold them.
    let names_within = |inner: &str| {
        let is_boundary = |c: char| !c.is_ascii_alphanumeric() && !inner.contains(c);
        near.split(is_boundary).any(is_tool)
    };
    names_within("_-") || names_within("_-.:")
}

/// Whether the text is a call in JSON, or stops at one on a line or in a code block of its own.
fn ends_with_json_call(text: &str, is_tool: IsTool<'_>) -> bool {
    let text = text.trim();
    let ending = match text.strip_suffix("```").and_then(|unclosed| unclosed.rsplit_once("```")) {
        Some((_, block)) => block.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_'),
        None => text.rfind("\n{").map_or(text, |start| &text[start..]),
    };
    [text.trim_matches('`'), ending].into_iter().filter_map(|text| Raw::parse(text).ok()).any(|value| {
        let calls = value.get("tool_calls").or(value);
        let call = calls.items().first().copied().unwrap_or(calls);
        is_json_call(call, is_tool) || is_json_call(call.get("function"), is_tool)
    })
}

fn is_json_call(value: Raw<'_>, is_tool: IsTool<'_>) -> bool {
    NAME_KEYS.iter().any(|key| is_tool(&value.get(key).text()))
        && ARGUMENT_KEYS.iter().any(|key| !value.get(key).is_null())
}

/// Whether all of the text is like `[order(item="tea")]`.
fn is_python_call(text: &str, is_tool: IsTool<'_>) -> bool {
    let call = text.trim().trim_start_matches('[').trim_end_matches(']');
    call.ends_with(')') && call.split_once('(').is_some_and(|(name, _)| is_tool(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_call(text: &str, reasoning: &str) -> bool {
        has_call_in_prose(text, reasoning, &|name| name == "order")
    }

    #[test]
    fn the_calls_of_common_templates_are_noticed() {
        for text in [
            r#"<tool_call>{"name": "unoffered"}</tool_call>"#,
            "<tool_call>order<arg_key>item</arg_key>",
            "Now.\n<function_calls>\n<invoke name=\"order\">",
            "<｜DSML｜invoke name=\"order\">",
            "<｜tool▁call▁begin｜>function<｜tool▁sep｜>order\n```json\n{}",
            "<|tool_call_begin|>functions.order:0<|tool_call_argument_begin|>{}",
            "<|channel|>commentary to=functions.order <|message|>{}",
            "[TOOL_CALLS]order[ARGS]{}",
            "```tool_code\nprint(default_api.order(item='tea'))\n```",
            r#"[{"name": "order", "parameters": {}}]"#,
            r#"{"tool_calls": [{"function": {"name": "order", "arguments": "{}"}}]}"#,
            "I will order it.\n```json\n{\"tool\": \"order\", \"args\": {}}\n```",
            "I will order it.\n{\n  \"name\": \"order\",\n  \"arguments\": {}\n}",
            "[order(item=\"tea\")]",
        ] {
            assert!(is_call(text, ""), "{text}");
        }
    }

    #[test]
    fn talk_about_calls_is_an_answer() {
        for text in [
            "Some models write a <tool_call> tag.",
            "Claude writes `<invoke name=\"order\">` there.",
            "<invoke name=\"reorder\">",
            r#"{"name": "order", "total": 3}"#,
            "```json\n{\"name\": \"order\", \"arguments\": {}}\n```\nThat is what a call looks like.",
            "I used order(item=\"tea\")",
            "",
        ] {
            assert!(!is_call(text, ""), "{text}");
        }
    }

    #[test]
    fn a_call_in_reasoning_counts_only_where_the_model_stopped_at_it() {
        let call = "<tool_call><function=order></function></tool_call>";
        assert!(is_call("", &format!("{call} Yes.")));
        assert!(is_call("Ordering now.", call));
        assert!(!is_call("It is ordered.", &format!("I sent {call} already.")));
    }
}
