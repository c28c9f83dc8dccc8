//! Runs one test on each engine.

use toolwright::python::Engine;

/// The CPython under test. `.ci/cpython` names several in turn.
pub(crate) fn python_program() -> String {
    std::env::var("TOOLWRIGHT_TEST_PYTHON").unwrap_or("python3".into())
}

pub(crate) fn cpython() -> Engine {
    Engine::cpython_at(python_program())
}

/// Each test is an async function of an engine.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn monty() {
                super::$test(toolwright::python::Engine::monty()).await;
            }

            #[tokio::test]
            #[ignore = "needs CPython"]
            async fn cpython() {
                super::$test(crate::engines::cpython()).await;
            }
        }
    )*};
}
pub(crate) use on_both_engines;
