#!/usr/bin/env bash
# Installs, into DIR, the programs that the tests in this folder talk to. Safe to run again.
#
#   DIR/py    the MCP and provider SDKs, pytest, ruff and mypy
#   DIR/git   mcp-server-git, apart so that it may choose its own version of the MCP SDK
#   DIR/python3.10, DIR/python3.13  the oldest CPython that scripts run on and a new one, each with pandas
#   DIR/node  Node.js, as Debian's is too old for the conformance suite
#   DIR/npm   the conformance suite, and the filesystem, memory and everything servers
set -euo pipefail

if [[ $# -ne 1 ]]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
for program in python3 git micromamba; do
    if ! command -v "$program" >/dev/null; then
        echo "$0: $program is needed and is not on PATH; install it and run this again" >&2
        exit 1
    fi
done
mkdir -p "$1"
dir=$(cd "$1" && pwd)

python_packages() {
    python3 -m venv "$1"
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}"
}

conda_packages() {
    rm -rf "$1"
    micromamba create --quiet -y -p "$1" -c conda-forge "${@:2}" >/dev/null
}

cpython() {
    conda_packages "$1" "$2" pip
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore "${@:3}"
}

npm_packages() {
    PATH="$dir/node/bin:$PATH" npm install --prefix "$1" --save-exact --ignore-scripts \
        --no-audit --no-fund --no-update-notifier --loglevel=error "${@:2}" >/dev/null
}

# once NAME INSTALLER PACKAGE...: fills DIR/NAME, unless it was last filled with these very packages.
once() {
    local target="$dir/$1" installer=$2
    shift 2
    if [[ -f "$target/.installed" && $(<"$target/.installed") == "$*" ]]; then
        return
    fi
    "$installer" "$target" "$@"
    echo "$*" >"$target/.installed"
}

once py python_packages mcp==2.4.1 openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0 \
    pytest==9.2.0 ruff==0.17.8 mypy==2.5.0
once git python_packages mcp-server-git==2026.10.19
once python3.10 cpython python=3.10 pandas==2.2.3
once python3.13 cpython python=3.13 pandas==2.2.3
once node conda_packages nodejs=24.16.0
once npm npm_packages @modelcontextprotocol/conformance@0.2.0-alpha.12 \
    @modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/server-memory@2026.8.31 \
    @modelcontextprotocol/server-everything@2026.8.31
