//! Reads a finished response, and squares its output with the items that were streamed before it.
//!
//! The output should list all those items. Proxies leave some out, and some give them new ids.

use std::collections::{HashMap, VecDeque};

use super::items;
use crate::provider::ending::Finish;
use crate::provider::error::ProviderError;
use crate::provider::partial::{Block, PartialReply};
use crate::provider::raw::Raw;
use crate::provider::usage::UsageKeys;

const USAGE: UsageKeys = UsageKeys { input: &["input_tokens"], output: &["output_tokens"] };

/// The ways to know an item again, from the surest down. Each gives a key, or nothing if the item lacks it.
const KEYS: [fn(&Block) -> Option<String>; 4] = [by_call_id, by_item_id, by_arguments, by_kind];

fn by_call_id(item: &Block) -> Option<String> {
    key_of(item, "call_id")
}

fn by_item_id(item: &Block) -> Option<String> {
    key_of(item, "id")
}

fn by_arguments(item: &Block) -> Option<String> {
    Some(format!("{} {}", item.field("name"), item.call.as_ref()?.arguments.text()))
}

fn by_kind(item: &Block) -> Option<String> {
    Some(format!("{} {}", item.field("type"), item.field("name")))
}

fn key_of(item: &Block, id: &str) -> Option<String> {
    let id = item.field(id);
    (!id.is_empty()).then(|| format!("{} {} {id}", item.field("type"), item.field("name")))
}

pub(super) fn read(response: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
    if let Some(error) = ProviderError::held_by(response) {
        return Err(error);
    }
    let output = response.get("output");
    reply.is_recognised |= output.is_array();
    reply.id = response.get("id").text();
    reply.usage.update(response.get("usage"), &USAGE);

    let listed = output.items().into_iter().map(|item| items::block_of(item, String::new(), reply.event)).collect();
    reply.blocks = merge(std::mem::take(&mut reply.blocks), listed);

    let status = response.get("status").text();
    if status == "incomplete" {
        reply.end_because(&response.get("incomplete_details").get("reason").text());
    }
    reply.end_because(&status);
    reply.end_as(Finish::Stop);
    Ok(())
}

/// Gives the listed items in their order, and each streamed item that they omit after the one that it followed.
fn merge(streamed: Vec<Block>, listed: Vec<Block>) -> Vec<Block> {
    let partners = find_partners(&streamed, &listed);
    let mut merged = Vec::new();
    // For each listed item: that item, and then the omitted ones that follow it.
    let mut runs: Vec<Vec<Block>> = listed.into_iter().map(|item| vec![item]).collect();
    let mut latest_partner = None;
    for (mut item, partner) in streamed.into_iter().zip(partners) {
        match (partner, latest_partner) {
            (Some(position), _) => {
                let listed_item = &mut runs[position][0];
                items::update(&mut item, std::mem::take(listed_item));
                *listed_item = item;
                latest_partner = partner;
            }
            (None, Some(position)) => runs[position].push(item),
            (None, None) => merged.push(item),
        }
    }
    merged.extend(runs.into_iter().flatten());
    merged
}

/// For each streamed item, the position of the listed item that is the same one.
fn find_partners(streamed: &[Block], listed: &[Block]) -> Vec<Option<usize>> {
    let mut partners = vec![None; streamed.len()];
    let mut is_taken = vec![false; listed.len()];
    for key in KEYS {
        let mut free: HashMap<String, VecDeque<usize>> = HashMap::new();
        for (position, item) in listed.iter().enumerate().filter(|(position, _)| !is_taken[*position]) {
            if let Some(key) = key(item) {
                free.entry(key).or_default().push_back(position);
            }
        }
        for (item, partner) in streamed.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            *partner = key(item).and_then(|key| free.get_mut(&key)?.pop_front());
            if let Some(position) = *partner {
                is_taken[position] = true;
            }
        }
    }
    partners
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn call(id: &str, arguments: &str) -> Value {
        json!({ "type": "function_call", "call_id": id, "name": "order", "arguments": arguments })
    }

    /// Each item as its arguments, or else its type.
    fn merged(streamed: &[Value], listed: &[Value]) -> Vec<String> {
        let block = |item: &Value| items::block_of(Raw::parse(&item.to_string()).unwrap(), String::new(), 0);
        let merged = merge(streamed.iter().map(block).collect(), listed.iter().map(block).collect());
        let describe =
            |item: &Block| item.call.as_ref().map_or(item.field("type"), |call| call.arguments.text()).into();
        merged.iter().map(describe).collect()
    }

    #[test]
    fn omitted_items_keep_their_places() {
        let (reasoning, message) = (json!({ "type": "reasoning" }), json!({ "type": "message" }));
        let streamed = [reasoning, message.clone(), call("a", "1"), call("b", "2")];
        assert_eq!(merged(&streamed, &[message, call("b", "2")]), ["reasoning", "message", "1", "2"]);
    }

    #[test]
    fn a_call_under_a_new_id_is_the_same_call() {
        assert_eq!(merged(&[call("a", "1"), call("b", "2")], &[call("y", "2")]), ["1", "2"]);
        assert_eq!(merged(&[call("a", r#"{"n":"#)], &[call("x", r#"{"n":1}"#)]), [r#"{"n":1}"#]);
    }

    #[test]
    fn listed_arguments_win_unless_they_are_missing() {
        assert_eq!(merged(&[call("a", "1"), call("b", "2")], &[call("a", "12"), call("b", "")]), ["12", "2"]);
    }
}
