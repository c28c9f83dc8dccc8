//! Splits text into what is searched for.

use rust_stemmers::{Algorithm, Stemmer};

/// English words that only hold a sentence together: articles, pronouns, auxiliaries, prepositions, conjunctions.
const FUNCTION_WORDS: &str = "a about after also am an and any are as at be because been before being both but by can \
    could d did do does doing each for from had has have having he her here him his how i if in into is it its just ll m \
    may me might mine more most much must my myself of on onto or other our ours please re s shall she should so some \
    such t than that the their them then there these they this those through to too us ve very was we were what when \
    where whether which while who whom whose why will with would you your yours";

const PIECE_LENGTH: usize = 4;
const MAX_WORD_LENGTH: usize = 64;

pub(super) struct Analyser {
    stemmer: Stemmer,
    function_words: Vec<&'static str>,
}

impl Analyser {
    pub(super) fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), function_words: FUNCTION_WORDS.split(' ').collect() }
    }

    pub(super) fn stems(&self, text: &str) -> Vec<String> {
        self.words(text).iter().map(|word| self.stemmer.stem(word).into_owned()).collect()
    }

    /// Each run of four characters in each word, its two ends counted.
    pub(super) fn pieces(&self, text: &str) -> Vec<String> {
        let pieces = |word: &String| {
            let letters: Vec<char> = format!(" {word} ").chars().collect();
            letters.windows(PIECE_LENGTH).map(String::from_iter).collect::<Vec<_>>()
        };
        self.words(text).iter().flat_map(pieces).collect()
    }

    fn words(&self, text: &str) -> Vec<String> {
        let mut words = split_words(text);
        words.retain(|word| self.function_words.binary_search(&word.as_str()).is_err());
        words
    }
}

/// Lower-case words, split also where the case changes and between ideographs.
pub(super) fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric()) {
        let letters: Vec<char> = run.chars().collect();
        let mut start = 0;
        for end in (1..=letters.len()).filter(|&end| ends_word(&letters, end)) {
            words.push(letters[start..end].iter().take(MAX_WORD_LENGTH).flat_map(|c| c.to_lowercase()).collect());
            start = end;
        }
    }
    words
}

fn ends_word(letters: &[char], end: usize) -> bool {
    let is_ideograph = |c: char| matches!(c, '\u{3040}'..='\u{9fff}');
    let (last, Some(&next)) = (letters[end - 1], letters.get(end)) else { return true };
    // `PDFReader` has two words, and `URLs` one.
    let starts_capitalised = letters.get(end + 1..end + 3).is_some_and(|rest| rest.iter().all(|c| c.is_lowercase()));
    is_ideograph(last) || is_ideograph(next) || (next.is_uppercase() && (last.is_lowercase() || starts_capitalised))
}
