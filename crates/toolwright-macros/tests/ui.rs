//! Each misuse of a macro must point at the mistake and say what to write.

#[test]
fn misuse_gives_a_helpful_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
