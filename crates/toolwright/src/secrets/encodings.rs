//! How a secret looks inside a longer text that was encoded as a whole.

use data_encoding::{BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER, HEXUPPER};

/// The secret in hexadecimal, and in both alphabets of base64 wherever it may start.
pub(super) fn encodings_of(secret: &[u8]) -> Vec<Vec<u8>> {
    let mut encodings = vec![HEXLOWER.encode(secret).into_bytes(), HEXUPPER.encode(secret).into_bytes()];
    // Base64 takes three bytes at a time, so a secret has three encodings. The characters at either end, which also
    // depend on the neighbouring bytes, are left off.
    for bytes_before in 0..3 {
        let shifted = [&vec![0; bytes_before], secret].concat();
        for alphabet in [&BASE64_NOPAD, &BASE64URL_NOPAD] {
            let own_characters = (bytes_before * 8).div_ceil(6)..shifted.len() * 8 / 6;
            encodings.push(alphabet.encode(&shifted)[own_characters].into());
        }
    }
    encodings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_alphabets_and_both_cases_are_covered() {
        let encodings = encodings_of(b"???>>>");
        for expected in ["Pz8/Pj4+", "Pz8_Pj4-", "3f3f3f3e3e3e", "3F3F3F3E3E3E"] {
            assert!(encodings.contains(&expected.into()), "{expected}");
        }
    }
}
