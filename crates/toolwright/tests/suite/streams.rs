//! Each provider's stream of a few calls, built event by event, and then cut, repeated and split at random.

use proptest::prelude::*;
use proptest::sample::Index;
use toolwright::prelude::*;
use toolwright::provider::Provider;

use crate::generate::seeded;
use crate::replies::events;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Vendor {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Vertex,
}

pub(crate) const VENDORS: [Vendor; 5] =
    [Vendor::Chat, Vendor::Responses, Vendor::Anthropic, Vendor::Gemini, Vendor::Vertex];

/// A call to `echo`, with the arguments `{"n": number, "note": pieces joined}`.
#[derive(Clone, Debug)]
pub(crate) struct Meant {
    pub(crate) number: usize,
    pub(crate) pieces: Vec<String>,
}

impl Meant {
    fn id(&self) -> String {
        format!("call_{}", self.number)
    }

    fn arguments(&self) -> Value {
        json!({ "n": self.number, "note": self.pieces.concat() })
    }

    /// The text of the arguments, split where the note's pieces meet.
    fn fragments(&self) -> Vec<String> {
        let mut fragments = vec![format!(r#"{{"n":{}"#, self.number), r#","note":""#.to_owned()];
        for piece in &self.pieces {
            let quoted = json!(piece).to_string();
            fragments.push(quoted[1..quoted.len() - 1].to_owned());
        }
        fragments.push(r#""}"#.to_owned());
        fragments
    }

    fn item(&self, status: &str, arguments: &str) -> Value {
        let id = format!("fc_{}", self.number);
        json!({ "type": "function_call", "id": id, "call_id": self.id(), "name": "echo", "status": status, "arguments": arguments })
    }
}

#[derive(Clone)]
struct Event {
    json: Value,
    /// It holds a piece of a string. If only that piece comes twice, no reader can tell that from what was meant.
    is_fragment: bool,
}

fn event(json: Value) -> Event {
    Event { json, is_fragment: false }
}

fn fragment(json: Value) -> Event {
    Event { json, is_fragment: true }
}

fn chat_piece(piece: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": { "tool_calls": [piece] } }] })
}

fn gemini_part(function: Value) -> Value {
    json!({ "candidates": [{ "content": { "parts": [{ "functionCall": function }] } }] })
}

impl Vendor {
    pub(crate) fn provider(self) -> Provider {
        match self {
            Self::Chat => Provider::openai_chat(),
            Self::Responses => Provider::openai_responses(),
            Self::Anthropic => Provider::anthropic(),
            Self::Gemini | Self::Vertex => Provider::gemini(),
        }
    }

    /// A sound stream of the calls that ends for this reason.
    pub(crate) fn stream(self, calls: &[Meant], reason: &str) -> String {
        let mut all: Vec<Event> = calls.iter().flat_map(|call| self.events_of(call)).collect();
        all.push(event(self.ending(calls, reason)));
        encode(&all)
    }

    fn ordinary_reason(self) -> &'static str {
        match self {
            Self::Chat => "tool_calls",
            Self::Responses => "completed",
            Self::Anthropic => "tool_use",
            Self::Gemini | Self::Vertex => "STOP",
        }
    }

    fn ending(self, calls: &[Meant], reason: &str) -> Value {
        match self {
            Self::Chat => json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }),
            Self::Anthropic => json!({ "type": "message_delta", "delta": { "stop_reason": reason } }),
            Self::Gemini | Self::Vertex => json!({ "candidates": [{ "finishReason": reason }] }),
            Self::Responses => {
                let output: Value =
                    calls.iter().map(|call| call.item("completed", &call.fragments().concat())).collect();
                let status = if reason == "completed" { reason } else { "incomplete" };
                let response =
                    json!({ "status": status, "incomplete_details": { "reason": reason }, "output": output });
                json!({ "type": format!("response.{status}"), "response": response })
            }
        }
    }

    fn events_of(self, call: &Meant) -> Vec<Event> {
        match self {
            Self::Chat => chat_events(call),
            Self::Responses => responses_events(call),
            Self::Anthropic => anthropic_events(call),
            Self::Gemini => vec![event(gemini_part(json!({ "name": "echo", "args": call.arguments() })))],
            Self::Vertex => vertex_events(call),
        }
    }
}

fn chat_events(call: &Meant) -> Vec<Event> {
    let index = call.number;
    let head = json!({ "index": index, "id": call.id(), "function": { "name": "echo", "arguments": "" } });
    let mut all = vec![event(chat_piece(head))];
    for text in call.fragments() {
        all.push(fragment(chat_piece(json!({ "index": index, "function": { "arguments": text } }))));
    }
    all
}

/// The closing events hold all the arguments, so here any event may come twice.
fn responses_events(call: &Meant) -> Vec<Event> {
    let (index, arguments) = (call.number, call.fragments().concat());
    let item_event = |kind: &str, item: Value| event(json!({ "type": kind, "output_index": index, "item": item }));
    let call_event = |kind: &str, key: &str, text: &str| {
        event(json!({ "type": kind, "output_index": index, "item_id": format!("fc_{index}"), key: text }))
    };
    let mut all = vec![item_event("response.output_item.added", call.item("in_progress", ""))];
    for text in call.fragments() {
        all.push(call_event("response.function_call_arguments.delta", "delta", &text));
    }
    all.push(call_event("response.function_call_arguments.done", "arguments", &arguments));
    all.push(item_event("response.output_item.done", call.item("completed", &arguments)));
    all
}

fn anthropic_events(call: &Meant) -> Vec<Event> {
    let index = call.number;
    let block = json!({ "type": "tool_use", "id": call.id(), "name": "echo", "input": {} });
    let mut all = vec![event(json!({ "type": "content_block_start", "index": index, "content_block": block }))];
    for text in call.fragments() {
        let delta = json!({ "type": "input_json_delta", "partial_json": text });
        all.push(fragment(json!({ "type": "content_block_delta", "index": index, "delta": delta })));
    }
    all.push(event(json!({ "type": "content_block_stop", "index": index })));
    all
}

fn vertex_events(call: &Meant) -> Vec<Event> {
    let argument = |argument: Value| gemini_part(json!({ "partialArgs": [argument], "willContinue": true }));
    let mut all = vec![event(gemini_part(json!({ "name": "echo", "willContinue": true })))];
    all.push(event(argument(json!({ "jsonPath": "$.n", "numberValue": call.number }))));
    for text in &call.pieces {
        all.push(fragment(argument(json!({ "jsonPath": "$.note", "stringValue": text, "willContinue": true }))));
    }
    all.push(event(argument(json!({ "jsonPath": "$.note", "stringValue": "" }))));
    all.push(event(gemini_part(json!({}))));
    all
}

fn encode(all: &[Event]) -> String {
    events(&all.iter().map(|event| event.json.clone()).collect::<Vec<_>>())
}

/// Something that a proxy sends twice.
#[derive(Clone, Debug)]
enum Repeat {
    /// One event, at once.
    Event(Index),
    /// All the events of a call, after those of another call or itself.
    Call { call: Index, after: Index },
    /// The first events of a call, which then starts again.
    FalseStart { call: Index, length: Index },
}

fn repeat() -> impl Strategy<Value = Repeat> {
    prop_oneof![
        any::<Index>().prop_map(Repeat::Event),
        any::<(Index, Index)>().prop_map(|(call, after)| Repeat::Call { call, after }),
        any::<(Index, Index)>().prop_map(|(call, length)| Repeat::FalseStart { call, length }),
    ]
}

fn with_repeats(vendor: Vendor, calls: &[Meant], repeats: &[Repeat]) -> Vec<Event> {
    let sound: Vec<Vec<Event>> = calls.iter().map(|call| vendor.events_of(call)).collect();
    let mut groups = sound.clone();
    for repeat in repeats {
        match repeat {
            Repeat::Call { call, after } => {
                let call = call.index(calls.len());
                groups[call + after.index(calls.len() - call)].extend(sound[call].clone());
            }
            Repeat::FalseStart { call, length } => {
                let call = call.index(calls.len());
                groups[call].splice(..0, sound[call][..length.index(sound[call].len())].to_vec());
            }
            Repeat::Event(_) => {}
        }
    }
    let mut all = groups.concat();
    all.push(event(vendor.ending(calls, vendor.ordinary_reason())));
    for repeat in repeats {
        let Repeat::Event(position) = repeat else { continue };
        let position = position.index(all.len());
        if !all[position].is_fragment {
            all.insert(position, all[position].clone());
        }
    }
    all
}

fn calls() -> impl Strategy<Value = Vec<Meant>> {
    let piece = prop::sample::select(vec!["a", "é€😀", "\"", "\\", "}", "{", "{}", "\n", " "]).prop_map(String::from);
    let notes = prop::collection::vec(prop::collection::vec(piece, 0..4), 1..4);
    notes.prop_map(|notes| notes.into_iter().enumerate().map(|(number, pieces)| Meant { number, pieces }).collect())
}

/// The arguments with which the tool ran, when the body came in chunks of these sizes. The tool takes any object, so
/// that no schema covers for the reader.
fn ran(vendor: Vendor, body: &[u8], chunk_sizes: &[usize]) -> Vec<Value> {
    let registry = echo(json!({ "type": "object" }));
    let mut stream = vendor.provider().offer(&registry).unwrap().read_stream();
    let mut rest = body;
    for &size in chunk_sizes.iter().cycle() {
        let (chunk, after) = rest.split_at(size.min(rest.len()));
        if chunk.is_empty() || stream.feed(chunk).is_err() {
            break;
        }
        rest = after;
    }
    let Ok(reply) = stream.finish() else { return Vec::new() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let results = runtime.block_on(registry.call_all(&ctx(), reply.calls()));
    let successes = results.iter().filter(|result| !result.is_error());
    successes.map(|result| serde_json::from_str(&result.text()).unwrap()).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_call_runs_twice_or_in_part_however_its_stream_is_cut_repeated_and_split(
        calls in calls(),
        repeats in prop::collection::vec(repeat(), 0..4),
        cut in any::<Index>(),
        chunk_sizes in prop::collection::vec(1..300_usize, 1..5),
    ) {
        let meant: Vec<Value> = calls.iter().map(Meant::arguments).collect();
        for vendor in VENDORS {
            let body = encode(&with_repeats(vendor, &calls, &repeats));
            let uncut = ran(vendor, body.as_bytes(), &chunk_sizes);
            prop_assert_eq!(&uncut, &ran(vendor, body.as_bytes(), &[body.len()]));

            let has_false_start = repeats.iter().any(|repeat| matches!(repeat, Repeat::FalseStart { .. }));
            if !has_false_start {
                prop_assert_eq!(&uncut, &meant, "{:?}\n{}", vendor, body);
            }
            let cut = ran(vendor, &body.as_bytes()[..cut.index(body.len())], &chunk_sizes);
            for ran in [uncut, cut] {
                let mut left = meant.clone();
                for arguments in ran {
                    let position = left.iter().position(|meant| *meant == arguments);
                    prop_assert!(position.is_some(), "{:?} ran {} of\n{}", vendor, arguments, body);
                    left.remove(position.unwrap());
                }
            }
        }
    }
}
