# What every check starts with. It is sourced, and leaves the shell at the top of the checkout.
set -euo pipefail
top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

# Tests run in other folders, so no path may be relative.
TOOLWRIGHT_PEERS=$(realpath -m "${TOOLWRIGHT_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/toolwright-peers}")
TOOLWRIGHT_TEST_DATA=$(realpath -m "${TOOLWRIGHT_TEST_DATA:-$top/../shared/data}")
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$top/target}")
export TOOLWRIGHT_PEERS TOOLWRIGHT_TEST_DATA CARGO_TARGET_DIR CARGO_INCREMENTAL=0 RUST_BACKTRACE=0
cd "$top"
python=$TOOLWRIGHT_PEERS/py/bin/python

step() { printf '\n== %s\n' "$1"; }

fail() { echo "$1" >&2 && exit 1; }

needs() { command -v "$1" >/dev/null || fail "$1 is needed, and is not on the PATH. See CONTRIBUTING.md."; }

needs_data() {
  [[ -d $TOOLWRIGHT_TEST_DATA ]] ||
    fail "Set TOOLWRIGHT_TEST_DATA to the folder that CONTRIBUTING.md describes, or use \`.ci/run --without-data\`."
}

# Some released examples leave a database that is named for their process id, which a later run may meet.
with_fresh_tmp() (
  TMPDIR=$(mktemp -d)
  export TMPDIR
  # Under root, a test of permissions runs the command as another user, who must get through.
  chmod 711 "$TMPDIR"
  trap 'rm -rf "$TMPDIR"' EXIT
  "$@"
)

# Runs the tests that the README's command leaves out. The arguments are filters.
ignored_tests() { cargo test --locked --workspace --all-features --test suite -- --ignored "$@"; }

# Builds the command and the examples, and tells `interop/` where they are.
build_for_interop() {
  cargo build --locked --quiet --profile test --workspace --all-features --bins --examples --tests
  export TOOLWRIGHT_BIN=$CARGO_TARGET_DIR/debug/toolwright TOOLWRIGHT_EXAMPLES=$CARGO_TARGET_DIR/debug/examples
}

pytest() { "$python" -B -m pytest -q -p no:cacheprovider "$@"; }
