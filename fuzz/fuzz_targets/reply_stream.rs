//! Any bytes as each provider's reply: how they are split must not matter, and a reply that is read can be answered.
#![no_main]

use std::sync::LazyLock;

use toolwright::prelude::*;
use toolwright::provider::{Offer, Provider, ProviderError, Reply};

static OFFERS: LazyLock<Vec<Offer>> = LazyLock::new(|| {
    let registry: ToolRegistry = ToolRegistry::new();
    // Some providers cannot spell the second name or its key, so theirs are mapped back.
    for (name, key) in [("get_weather", "city"), ("files.read", "file path")] {
        let schema = json!({ "type": "object", "properties": { key: { "type": "string" } } });
        registry.register_fn(name, ToolSpec::new(name, "", schema), Ok).unwrap();
    }
    let providers = [
        Provider::openai_chat().with_strict(true),
        Provider::openai_responses(),
        Provider::anthropic(),
        Provider::gemini(),
        Provider::local(),
    ];
    providers.iter().map(|provider| provider.offer(&registry).unwrap()).collect()
});

fn read_in_pieces(offer: &Offer, body: &[u8]) -> Result<Reply, ProviderError> {
    let piece_bytes = 1 + body.len() % 7;
    let mut stream = offer.read_stream();
    for piece in body.chunks(piece_bytes) {
        stream.feed(piece)?;
    }
    stream.finish()
}

/// All but the ids, which may be made up afresh.
fn meaning(reply: &Reply) -> Value {
    let mut calls = serde_json::to_value(reply.calls()).unwrap();
    for call in calls.as_array_mut().unwrap() {
        call["id"].take();
    }
    json!([reply.text(), reply.finish(), reply.usage(), calls])
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for offer in OFFERS.iter() {
        let (whole, in_pieces) = (offer.read_reply(body).ok(), read_in_pieces(offer, body).ok());
        assert_eq!(whole.as_ref().map(meaning), in_pieces.as_ref().map(meaning));

        let Some(reply) = whole else { continue };
        let results = vec![ToolResult::success("done"); reply.calls().len()];
        reply.answer(&results).unwrap();
        reply.append_to(&mut Vec::new());
    }
});
