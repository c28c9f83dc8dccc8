//! Files as people save them: with a byte-order mark, in UTF-16, with comments and trailing commas.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::value::RawValue;

const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct Input {
    pub(crate) name: String,
    /// UTF-8, unless the file was damaged.
    pub(crate) bytes: Vec<u8>,
}

/// Gives UTF-8 without a byte-order mark. Bytes that are not UTF-8 pass through.
pub(crate) fn decoding<R: Read>(source: R) -> impl BufRead + use<R> {
    BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source))
}

impl Input {
    /// Reads a file, or standard input for `-` or none.
    pub(crate) async fn read(path: Option<&Path>) -> anyhow::Result<Self> {
        let path: Option<PathBuf> = path.filter(|path| *path != Path::new("-")).map(Into::into);
        let name = path.as_ref().map_or("standard input".into(), |path| path.display().to_string());
        let read = move || {
            let source: Box<dyn Read> = match path {
                Some(path) => Box::new(std::fs::File::open(path)?),
                None => Box::new(std::io::stdin()),
            };
            let mut bytes = Vec::new();
            decoding(source).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over the limit of {MAX_BYTES} bytes");
            Ok(bytes)
        };
        let bytes = tokio::task::spawn_blocking(read).await?.with_context(|| format!("{name} cannot be read"))?;
        Ok(Self { name, bytes })
    }

    pub(crate) fn text(&self) -> anyhow::Result<&str> {
        std::str::from_utf8(&self.bytes).map_err(|error| {
            let line = line_at(&self.bytes, error.valid_up_to());
            anyhow::anyhow!(
                "{}, line {line}: it is not UTF-8; save it as that, or as UTF-16 with a byte-order mark",
                self.name
            )
        })
    }

    /// Blanks out comments and trailing commas, leaving every other byte where it was.
    pub(crate) fn into_strict_json(mut self) -> Self {
        let (bytes, mut at, mut comma, mut depth) = (&mut self.bytes, 0, None, 0_usize);
        // Without this, each comment that is left open would be searched to the end of the file.
        let last_closing = bytes.windows(2).rposition(|pair| pair == b"*/").unwrap_or(0);
        while let Some(&byte) = bytes.get(at) {
            let rest = &bytes[at..];
            let line_end = || rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
            let comment = match rest {
                [b'/', b'/', ..] | [b'#', ..] => Some(line_end()),
                [b'/', b'*', body @ ..] if at < last_closing => {
                    body.windows(2).position(|pair| pair == b"*/").map(|length| length + 4)
                }
                _ => None,
            };
            if let Some(length) = comment {
                bytes[at..at + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            } else if byte == b'"' {
                at += string_length(rest) - 1;
                comma = None;
            } else if byte == b'\r' && rest.get(1) != Some(&b'\n') {
                bytes[at] = b'\n';
            } else if byte == b',' && depth == 0 {
                bytes[at] = b' ';
            } else if !byte.is_ascii_whitespace() {
                let closes = matches!(byte, b'}' | b']');
                comma.filter(|_| closes).into_iter().for_each(|comma: usize| bytes[comma] = b' ');
                depth = (depth + usize::from(matches!(byte, b'{' | b'['))).saturating_sub(closes.into());
                comma = (byte == b',').then_some(at);
            }
            at += 1;
        }
        self
    }

    /// The values of a file that is one JSON value after another.
    pub(crate) fn values(&self) -> anyhow::Result<Vec<&RawValue>> {
        let values = serde_json::Deserializer::from_str(self.text()?).into_iter().collect::<Result<_, _>>();
        values.with_context(|| format!("{} is not JSON", self.name))
    }

    pub(crate) fn places(&self) -> Places<'_> {
        Places { input: self, offset: 0, line: 1 }
    }
}

/// Says where pieces of an input are. Asked in their order, it counts each line only once.
pub(crate) struct Places<'a> {
    input: &'a Input,
    offset: usize,
    /// The line that `offset` is in.
    line: usize,
}

impl Places<'_> {
    /// Such as `tools.json, line 12`, for a slice of the input's bytes.
    pub(crate) fn of(&mut self, piece: &[u8]) -> String {
        let bytes = &self.input.bytes;
        let offset = piece.as_ptr().addr().saturating_sub(bytes.as_ptr().addr()).min(bytes.len());
        self.line = match bytes.get(self.offset..offset) {
            Some(passed) => self.line + line_breaks(passed),
            None => line_at(bytes, offset),
        };
        self.offset = offset;
        format!("{}, line {}", self.input.name, self.line)
    }
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    line_breaks(bytes.get(..offset).unwrap_or(bytes)) + 1
}

fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// A string that is left open ends with its line, so that it spoils no other.
fn string_length(text: &[u8]) -> usize {
    let mut is_escaped = true;
    let mut ends = |byte: &u8| {
        let ends = *byte == b'\n' || (*byte == b'"' && !is_escaped);
        is_escaped = *byte == b'\\' && !is_escaped;
        ends
    };
    text.iter().position(&mut ends).map_or(text.len(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(text: &str) -> Input {
        Input { name: "calls".into(), bytes: text.into() }
    }

    #[test]
    fn places_are_right_in_any_order() {
        let input = input("a\n\nb\nc");
        let mut places = input.places();
        for (offset, line) in [(0, 1), (3, 3), (3, 3), (5, 4), (2, 2), (5, 4)] {
            assert_eq!(places.of(&input.bytes[offset..]), format!("calls, line {line}"));
        }
    }

    #[test]
    fn only_a_closed_comment_is_blanked() {
        assert_eq!(input("/**/1 /* 2 */ /* 3").into_strict_json().bytes, b"    1         /* 3");
    }
}
