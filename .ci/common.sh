# What every check starts with. It is sourced, and leaves the shell at the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export TOOLWRIGHT_PEERS=${TOOLWRIGHT_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/toolwright-peers}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
export CARGO_INCREMENTAL=0 RUST_BACKTRACE=0
python=$TOOLWRIGHT_PEERS/py/bin/python

step() { printf '\n== %s\n' "$1"; }

# Runs the tests that the README's command leaves out. The arguments are filters.
ignored_tests() { cargo test --locked --workspace --all-features --test suite -- --ignored "$@"; }

# Builds the command and the examples, and tells `interop/` where they are.
build_for_interop() {
  cargo build --locked --quiet --profile test --workspace --all-features --bins --examples --tests
  export TOOLWRIGHT_BIN=$CARGO_TARGET_DIR/debug/toolwright TOOLWRIGHT_EXAMPLES=$CARGO_TARGET_DIR/debug/examples
}

pytest() { "$python" -B -m pytest -q -p no:cacheprovider "$@"; }
