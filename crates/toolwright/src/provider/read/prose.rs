//! Notices a call that the model wrote as text, because the server's parser missed it.
//!
//! Such a call is never run: the text may be quoting a web page or a file. It only means that the reply is no answer.

use crate::provider::raw::Raw;

/// Tags that open a call whatever tool it names, if a call's body follows them at once.
const OPENING_TAGS: [&str; 5] = ["<tool_call>", "[TOOL_CALLS]", "<function=", "<|python_tag|>", "<function_call>"];

/// Pieces of the markup of chat templates. They count if the name of an offered tool comes soon after.
const MARKUP: [&str; 24] = [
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
    "<|python_start|>",
    "<start_function_call>",
    "<function_calls>",
    "<tool_name>",
    "[Tool call",
    "[Calling tool",
    "commentary to=",
    "tool_code\n",
    "functools[",
];

/// How far after the markup the name may stand.
const NAME_WITHIN_BYTES: usize = 160;

/// The keys under which models put a call's name, and its arguments, when they write it as JSON.
const NAME_KEYS: [&str; 6] = ["name", "tool", "tool_name", "function", "action", "recipient_name"];
const ARGUMENT_KEYS: [&str; 5] = ["arguments", "parameters", "args", "input", "action_input"];
const WRAPPER_KEYS: [&str; 4] = ["function", "function_call", "functionCall", "tool_call"];
/// How many braces that open no JSON are tried. Each try may read to the end of the text.
const MAX_FALSE_STARTS: usize = 100;

/// Tells whether a name is an offered tool's.
pub(super) type IsTool<'a> = &'a dyn Fn(&str) -> bool;

pub(super) fn has_call_in_prose(text: &str, reasoning: &str, is_tool: IsTool<'_>) -> bool {
    // A model may think about a call and then answer without one. Only a call that it stopped at was meant.
    let stops_at_reasoning = text.trim().is_empty() || reasoning.trim_end().ends_with(['>', '}']);
    holds_call(text, is_tool) || (stops_at_reasoning && holds_call(reasoning, is_tool))
}

fn holds_call(text: &str, is_tool: IsTool<'_>) -> bool {
    let text = without_examples(text);
    let has_opening_tag = OPENING_TAGS.iter().any(|tag| after_each(&text, tag).any(starts_like_a_body));
    let has_markup = MARKUP.iter().any(|markup| after_each(&text, markup).any(|after| names_tool(after, is_tool)));
    has_opening_tag
        || has_markup
        || has_json_call(&text, is_tool)
        || has_name_before_arguments(&text, is_tool)
        || is_broken_json_call(&text, is_tool)
        || ends_with_python_call(&text, is_tool)
        || ends_with_tools_own_tag(&text, is_tool)
}

/// Leaves out inline code, and the code blocks that more text follows. What stands there is only being talked about.
fn without_examples(text: &str) -> String {
    let text = text.trim();
    let is_one_span = text.starts_with('`') && text.ends_with('`') && text.matches('`').count() == 2;
    if is_one_span {
        return text.trim_matches('`').to_owned();
    }
    let sections: Vec<&str> = text.strip_suffix("```").unwrap_or(text).split("```").collect();
    let mut kept = String::new();
    for (position, section) in sections.iter().enumerate() {
        let is_code_block = position % 2 == 1;
        if !is_code_block {
            kept.extend(section.split('`').step_by(2));
        } else if position + 1 == sections.len() {
            kept.push_str(section);
        }
    }
    kept
}

/// The text after each place where the markup stands.
fn after_each<'a>(text: &'a str, markup: &'a str) -> impl Iterator<Item = &'a str> {
    text.match_indices(markup).map(|(start, _)| &text[start + markup.len()..])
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

fn has_json_call(text: &str, is_tool: IsTool<'_>) -> bool {
    let mut rest = text;
    let mut false_starts = 0;
    while let Some(start) = rest.find('{')
        && false_starts < MAX_FALSE_STARTS
    {
        match Raw::parse_start(&rest[start..]) {
            Some((object, _)) if is_or_wraps_call(object, is_tool) => return true,
            Some((_, after)) => rest = after,
            None => {
                rest = &rest[start + 1..];
                false_starts += 1;
            }
        }
    }
    false
}

fn is_or_wraps_call(object: Raw<'_>, is_tool: IsTool<'_>) -> bool {
    let call = object.get("tool_calls").or(object.get("tool_uses")).items().first().copied().unwrap_or(object);
    is_json_call(call, is_tool) || WRAPPER_KEYS.iter().any(|key| is_json_call(call.get(key), is_tool))
}

fn is_json_call(value: Raw<'_>, is_tool: IsTool<'_>) -> bool {
    let is_definition = !value.get("description").is_null() || value.get("parameters").get("properties").is_object();
    !is_definition
        && NAME_KEYS.iter().any(|key| is_tool(value.get(key).text().trim_start_matches("functions.")))
        && ARGUMENT_KEYS.iter().any(|key| !value.get(key).is_null())
}

/// Whether all of the text is a call that is not valid JSON, which is often why the server missed it.
fn is_broken_json_call(text: &str, is_tool: IsTool<'_>) -> bool {
    let has_arguments = text.contains("arguments") || text.contains("parameters");
    text.starts_with('{') && has_arguments && names_tool(text, is_tool) && Raw::parse_start(text).is_none()
}

/// Finds Mistral's `order[ARGS]`, ReAct's `order\nAction Input:` and Gemini's `default_api.order(`.
fn has_name_before_arguments(text: &str, is_tool: IsTool<'_>) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let follows_name = |mark: &str| {
        let mut texts_before = text.split(mark).take(text.matches(mark).count());
        texts_before.any(|before| before.trim_end().rsplit(|c| !is_in_name(c)).next().is_some_and(is_tool))
    };
    let is_called = |after: &str| {
        let after = after.trim_start_matches(['.', ':']);
        let (name, rest) = after.split_at(after.find(|c| !is_in_name(c)).unwrap_or(after.len()));
        is_tool(name) && rest.starts_with(['(', '{'])
    };
    follows_name("[ARGS]") || follows_name("Action Input:") || text.split("default_api").skip(1).any(is_called)
}

/// Whether the text is like `order(item="tea")`, or its last line is like `[order(item="tea")]`.
fn ends_with_python_call(text: &str, is_tool: IsTool<'_>) -> bool {
    let last_list = text.rfind("\n[").map_or(text, |start| &text[start..]);
    let call = last_list.trim().trim_start_matches('[').trim_end_matches(']');
    let Some((name, arguments)) = call.strip_suffix(')').and_then(|call| call.split_once('(')) else { return false };
    let has_values = arguments.is_empty() || arguments.contains(['=', '"', '\'']);
    is_tool(name) && has_values
}

/// Whether the text stops at something like `<order><item>tea</item></order>`.
fn ends_with_tools_own_tag(text: &str, is_tool: IsTool<'_>) -> bool {
    let closing_tag = text.trim_end().strip_suffix('>').and_then(|text| text.rsplit_once("</"));
    closing_tag.is_some_and(|(_, name)| is_tool(name))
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
            r#"I will {now} order it. {"name": "order", "arguments": {}}<|im_end|>"#,
            r#"{"function_call": {"name": "order", "arguments": "{}"}}"#,
            r#"`{"name": "order", "arguments": {}}`"#,
            "<order><item>tea</item></order>",
            "Action: order\nAction Input: tea",
            "order[ARGS]{}",
            "I will order.\n[order(item='tea')]",
            "{'name': 'order', 'arguments': {}}",
            r#"{"name": "order", "arguments": {"item": "tea"}"#,
            r#"{"tool_uses": [{"recipient_name": "functions.order", "parameters": {}}]}"#,
            "call:default_api:order{item:tea}",
            "```tool_code\norder(item='tea')\n```",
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
            "```\n<tool_call>{\"name\": \"order\"}</tool_call>\n```\nThat is the markup.",
            r#"It is defined as {"name": "order", "description": "Orders.", "parameters": {}}"#,
            "It wraps calls in `<tool_call>` and `</tool_call>`, as for order.",
            "order(item, count) orders an item (the count is optional)",
            "I used default_api.order, and it worked.",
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
