//! Tells the names of a record's fields from the keys of a map, which are data: users, paths, dates or ids.

const MAX_NAME_BYTES: usize = 40;
/// As in `sha256` and `line2`.
const MAX_DIGITS: usize = 3;

/// Words that name a field far more often than they are data.
const USUAL_NAMES: &str = "action active address amount author balance body cents city code content count country created \
    currency data date description email end entities entries error errors files from height id items key kind label length \
    level limit line link message method name next number offset ok owner page path price quantity query reason result \
    results role rows score size source start state status subject success summary tags text time timestamp title to total \
    type unit updated uri url user value version width";

/// Whether a programmer might have named a field so.
pub(super) fn may_be_a_name(key: &str) -> bool {
    let word = key.trim_start_matches(['_', '$', '@']);
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_numbered = word.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with('-');
    let is_hexadecimal = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    key.len() <= MAX_NAME_BYTES
        && word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
        && digits <= MAX_DIGITS
        && !is_numbered
        && !is_hexadecimal
}

/// Whether it is, or ends in, a word that fields are often called: `id`, `user_id` or `createdDate`.
pub(super) fn is_a_usual_name(key: &str) -> bool {
    let after_separator = key.rsplit(['_', '-']).next().unwrap_or(key);
    let last_word =
        after_separator.rfind(|c: char| c.is_ascii_uppercase()).map_or(after_separator, |at| &after_separator[at..]);
    USUAL_NAMES.split(' ').any(|name| name.eq_ignore_ascii_case(last_word) || name.eq_ignore_ascii_case(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_paths_dates_and_ids_are_no_names() {
        for name in ["id", "entityType", "created_at", "content-type", "$schema", "@odata", "sha256", "_meta"] {
            assert!(may_be_a_name(name), "{name}");
        }
        for data in [
            "a@example.com",
            "src/lib.rs",
            "2020-01-31",
            "U024BE7LH",
            "BUG-7",
            "deadbeefcafe",
            "Ann Lee",
            "",
            "x\ny",
            "køb",
        ] {
            assert!(!may_be_a_name(data), "{data}");
        }
    }

    #[test]
    fn a_usual_name_is_known_by_its_last_word() {
        assert_eq!(
            ["id", "ID", "user_id", "createdDate", "paid", "oslo"].map(is_a_usual_name),
            [true, true, true, true, false, false]
        );
    }
}
