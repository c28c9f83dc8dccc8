//! A file's lines, in bounded memory, from its start or from a position that an earlier reading passed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytes;

pub(super) const MAX_LINE_BYTES: usize = 16 << 20;
const LONGEST_MARK_BYTES: u64 = 3;

/// The start of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    /// How many lines come before it.
    pub(super) lines: usize,
    /// How many bytes of the file do, before any decoding.
    pub(super) bytes: u64,
}

pub(super) struct Line<'a> {
    /// Counted from 1.
    pub(super) number: usize,
    /// It is over [`MAX_LINE_BYTES`], and only its start is here.
    pub(super) is_cut: bool,
    bytes: &'a [u8],
}

impl Line<'_> {
    /// With its ending, and with U+FFFD for what is not UTF-8.
    pub(super) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes)
    }

    pub(super) fn is_utf8(&self) -> bool {
        std::str::from_utf8(self.bytes).is_ok()
    }
}

pub(super) struct TextFile {
    file: File,
    /// The byte-order mark, if the file is UTF-16.
    utf16_mark: Option<Vec<u8>>,
    reader: Box<dyn BufRead>,
    position: Position,
    is_binary: bool,
    line: Vec<u8>,
}

impl TextFile {
    pub(super) fn new(file: File) -> io::Result<Self> {
        let mut mark = Vec::new();
        (&file).take(LONGEST_MARK_BYTES).read_to_end(&mut mark)?;
        let (encoding, mark_bytes) = Encoding::for_bom(&mark).unwrap_or((UTF_8, 0));
        mark.truncate(mark_bytes);
        let utf16_mark = (encoding != UTF_8).then_some(mark);

        let position = Position { lines: 0, bytes: mark_bytes as u64 };
        let mut reader = reader_at(&file, utf16_mark.clone(), position)?;
        // As git does, go by whether the first few kilobytes hold a zero.
        let is_binary = reader.fill_buf()?.contains(&0);
        Ok(Self { file, utf16_mark, reader, position, is_binary, line: Vec::new() })
    }

    pub(super) fn is_binary(&self) -> bool {
        self.is_binary
    }

    /// Where the next line starts.
    pub(super) fn position(&self) -> Position {
        self.position
    }

    pub(super) fn seek(self, position: Position) -> io::Result<Self> {
        Ok(Self { reader: reader_at(&self.file, self.utf16_mark.clone(), position)?, position, ..self })
    }

    pub(super) fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        let mut line = std::mem::take(&mut self.line);
        let mut has_ended = self.read_piece(&mut line)?;
        let is_cut = line.len() > MAX_LINE_BYTES;
        let mut skipped = Vec::new();
        while !has_ended {
            has_ended = self.read_piece(&mut skipped)?;
        }
        self.line = line;
        if self.line.is_empty() {
            return Ok(None);
        }
        self.position.lines += 1;
        Ok(Some(Line { number: self.position.lines, is_cut, bytes: &self.line }))
    }

    /// Replaces `piece` with the rest of the line, up to one byte over the limit. Says whether the line has ended.
    fn read_piece(&mut self, piece: &mut Vec<u8>) -> io::Result<bool> {
        piece.clear();
        self.reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', piece)?;
        self.position.bytes += if self.utf16_mark.is_some() { size_in_utf16(piece) } else { piece.len() as u64 };
        Ok(piece.len() <= MAX_LINE_BYTES || piece.ends_with(b"\n"))
    }
}

fn reader_at(file: &File, utf16_mark: Option<Vec<u8>>, position: Position) -> io::Result<Box<dyn BufRead>> {
    let mut file = file.try_clone()?;
    file.seek(SeekFrom::Start(position.bytes))?;
    Ok(match utf16_mark {
        Some(mark) => Box::new(BufReader::new(DecodeReaderBytes::new(Cursor::new(mark).chain(file)))),
        None => Box::new(BufReader::new(file)),
    })
}

/// How many bytes of UTF-16 this UTF-8 was decoded from. It may start or end inside a character.
fn size_in_utf16(utf8: &[u8]) -> u64 {
    let size_of_character = |byte: &u8| match byte {
        0x80..0xc0 => 0,
        0xf0.. => 4,
        _ => 2,
    };
    utf8.iter().map(size_of_character).sum()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn open(bytes: &[u8]) -> TextFile {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        file.rewind().unwrap();
        TextFile::new(file).unwrap()
    }

    #[test]
    fn each_position_leads_back_to_its_line_in_every_encoding() {
        let lines = ["é😀\r\n", "\u{feff}€\n", "\n", "last"];
        let marked = format!("\u{feff}{}", lines.concat());
        for bytes in [
            lines.concat().into_bytes(),
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            let mut file = open(&bytes);
            for expected in lines {
                let mut again = open(&bytes).seek(file.position()).unwrap();
                assert_eq!(again.next_line().unwrap().unwrap().text(), expected);
                assert_eq!(file.next_line().unwrap().unwrap().text(), expected);
            }
            assert!(file.next_line().unwrap().is_none());
            assert_eq!(file.position(), Position { lines: 4, bytes: bytes.len() as u64 });
        }
    }
}
