//! Finds the images and audio in a script's value, so that a model is not given them as base64.

use serde_json::{Map, Value};

use crate::tool::{Media, Part};

/// Providers refuse a request with very many images, and each costs a model about as much as a page of text.
const MAX_ATTACHMENTS: usize = 20;

/// The keys under which a dictionary holds its media.
struct Spelling {
    mime_type: &'static str,
    base64: &'static str,
}

/// As a script gets media from a tool, and as MCP writes it.
const SPELLINGS: [Spelling; 2] =
    [Spelling { mime_type: "mime_type", base64: "base64" }, Spelling { mime_type: "mimeType", base64: "data" }];

/// Takes the media out of a value, at any depth, and leaves a note in place of the bytes of each.
pub(super) fn take_media(value: &mut Value) -> Vec<Part> {
    let mut attachments = Vec::new();
    collect(value, &mut attachments);
    attachments
}

fn collect(value: &mut Value, attachments: &mut Vec<Part>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect(item, attachments);
            }
        }
        Value::Object(members) => {
            for spelling in &SPELLINGS {
                if let Some(part) = media_in(members, spelling) {
                    members.insert(spelling.base64.to_owned(), attach(part, attachments).into());
                }
            }
            for member in members.values_mut() {
                collect(member, attachments);
            }
        }
        _ => {}
    }
}

/// Gives the note that stands for the part.
fn attach(part: Part, attachments: &mut Vec<Part>) -> String {
    if attachments.len() == MAX_ATTACHMENTS {
        return format!("[left out: a result has at most {MAX_ATTACHMENTS} attachments]");
    }
    attachments.push(part);
    format!("[attachment {}]", attachments.len())
}

fn media_in(members: &Map<String, Value>, spelling: &Spelling) -> Option<Part> {
    let kind = members.get("type")?.as_str()?;
    let into_part = match kind {
        "image" => Part::Image,
        "audio" => Part::Audio,
        _ => return None,
    };
    let mime_type = members.get(spelling.mime_type)?.as_str()?;
    let (family, _) = mime_type.split_once('/')?;
    if !family.eq_ignore_ascii_case(kind) {
        return None;
    }
    // A client refuses a whole result over bytes that it cannot decode, and some encoders break their lines.
    let base64 = members.get(spelling.base64)?.as_str()?.replace(['\r', '\n'], "");
    let is_valid = !base64.is_empty() && data_encoding::BASE64.decode(base64.as_bytes()).is_ok();
    is_valid.then(|| into_part(Media::from_base64(mime_type, base64)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn image(base64: &str) -> Value {
        json!({ "type": "image", "mime_type": "image/png", "base64": base64 })
    }

    #[test]
    fn media_is_found_at_any_depth_and_in_either_spelling() {
        let sound = |data| json!({ "type": "audio", "mimeType": "audio/wav", "data": data, "seconds": 2 });
        let mut value = json!([{ "page": image("cG5n\n") }, sound("d2F2")]);
        let expected = [Part::Image(Media::new("image/png", "png")), Part::Audio(Media::new("audio/wav", "wav"))];
        assert_eq!(take_media(&mut value), expected);
        assert_eq!(value, json!([{ "page": image("[attachment 1]") }, sound("[attachment 2]")]));
    }

    #[test]
    fn data_that_only_resembles_media_stays() {
        let mislabelled = json!({ "type": "image", "mime_type": "text/html", "base64": "cG5n" });
        let original = json!([image("cG5n..."), image(""), mislabelled, { "type": "image", "url": "a.png" }]);
        let mut value = original.clone();
        assert_eq!(take_media(&mut value), []);
        assert_eq!(value, original);
    }

    #[test]
    fn what_is_over_the_limit_is_said_to_be_left_out() {
        let mut value = Value::from(vec![image("cG5n"); MAX_ATTACHMENTS + 1]);
        assert_eq!(take_media(&mut value).len(), MAX_ATTACHMENTS);
        assert_eq!(value[MAX_ATTACHMENTS], image("[left out: a result has at most 20 attachments]"));
    }
}
