//! The flags that programs rely on. Add to these lists, and never take from them.

use std::collections::BTreeSet;

use clap::{CommandFactory, Parser};

use super::Cli;

const TOOLS: &str = "--files=. --config=a --config=b --tools=a --tools=b --allow=a --allow=b --ask=a --ask=b --deny=a \
    --deny=b --tool-timeout=0.5 --startup-timeout=0.5 --journal=sqlite://a";
const SCRIPTS: &str = "--timeout=0.5 --max-memory=64 --mount=/a=. --mount=/b=.:rw --env=A --env=B --clock";
const PROVIDERS: &str =
    "openai|openai-strict|openai-responses|openai-responses-strict|anthropic|anthropic-strict|gemini|local";

/// Each line is a command with flags that it takes together. `a|b` stands for a line with each.
fn first_release() -> Vec<String> {
    let mut lines = [
        "call NAME {} --json".to_owned(),
        format!("answer FILE --provider {PROVIDERS}"),
        "check FILE --no-mend".into(),
        format!("list --format {PROVIDERS}|mcp|python"),
        "search two words --limit=3".into(),
        format!("run SCRIPT --json {SCRIPTS}"),
        "run -c 1".into(),
        format!("repl {SCRIPTS}"),
        format!("serve --mode code|direct --http=127.0.0.1:0 --token-env=A --allow-host=a --allow-origin=a {SCRIPTS}"),
        format!("ask PROMPT --model=m --provider {PROVIDERS} --base-url=u --api-key-env=A --system=s {SCRIPTS}"),
        "ask PROMPT --model=m --mode code|direct --max-turns=3 --no-stream".into(),
        "doctor --verbose".into(),
        "pending --json --state pending|approved|denied|expired|running|done|outcome_unknown".into(),
        "approve ID --by=me".into(),
        "deny ID --by=me --reason=no".into(),
        format!("resume ID --json {SCRIPTS}"),
        "settle ID --by=me --done=1|--failed=no|--run-again".into(),
        "prune --older-than=1".into(),
    ]
    .map(|line| format!("{line} {TOOLS}"))
    .to_vec();
    lines.push("completions bash|elvish|fish|powershell|zsh".into());
    lines
}

fn second_release() -> Vec<String> {
    const ENGINE: &str = "--engine auto|cpython|monty --python=p --preload=a --preload=b";
    let mut lines = vec![
        "run --dry-run --continue=ID --journal=a".to_owned(),
        "search --embeddings=m".into(),
        "serve --embeddings=m --no-history".into(),
        format!("doctor {ENGINE}"),
        "approve ID --plan|--arguments={}".into(),
        "setup FILE --dry-run --undo".into(),
        format!("login SERVER --no-browser {TOOLS} --trusted-only"),
        format!("logout SERVER {TOOLS} --trusted-only"),
        format!("trust SERVER {TOOLS} --trusted-only"),
        "allowed --forget=a --json --config=a --journal=b".into(),
        "history --last=1 --json --config=a --journal=b".into(),
    ];
    let run_scripts = ["run", "repl", "serve", "ask PROMPT --model=m", "resume ID"];
    lines.extend(run_scripts.map(|command| format!("{command} {ENGINE} --no-clock")));
    lines.extend(
        first_release().iter().filter(|line| line.ends_with(TOOLS)).map(|line| format!("{line} --trusted-only")),
    );
    lines
}

fn parse(line: &str) -> Result<(), clap::Error> {
    let mut words: Vec<&str> = ["toolwright"].into_iter().chain(line.split_whitespace()).collect();
    let Some(position) = words.iter().position(|word| word.contains('|')) else {
        return Cli::try_parse_from(words).map(drop);
    };
    for choice in words[position].split('|') {
        words[position] = choice;
        Cli::try_parse_from(&words)?;
    }
    Ok(())
}

#[test]
fn every_released_line_is_understood() {
    for line in [first_release(), second_release()].concat() {
        parse(&line).unwrap_or_else(|error| panic!("{line}\n{error}"));
    }
    for mistake in ["list --format mcp|unheard-of", "run SCRIPT -c 1", "resume"] {
        assert!(parse(mistake).is_err(), "{mistake}");
    }
}

#[test]
fn no_flag_is_missing_from_the_lists() {
    let mut pinned = BTreeSet::new();
    for line in [first_release(), second_release()].concat() {
        let words: Vec<&str> = line.split([' ', '|', '=']).collect();
        pinned.extend(words.iter().map(|word| format!("{} {word}", words[0])));
    }
    for command in Cli::command().get_subcommands() {
        for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(|flag| flag.get_long()) {
            let usage = format!("{} --{flag}", command.get_name());
            assert!(pinned.contains(&usage), "{usage}");
        }
    }
}
