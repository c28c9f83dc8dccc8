//! The Python in this folder, and the loading of just those definitions that a script needs.
//!
//! The files are ordinary Python that import from each other. Monty has one namespace, which the script shares, so
//! [`link`] renames `mean` of `statistics.py` to `_tw_statistics__mean`. A file in `modules/` holds members of the
//! standard module of its name. The library itself is not rewritten, so it must keep clear of Monty's faults.
//!
//! It is not meant to grow into a standard library. It holds what corrects a wrong answer, and the few small members
//! that scripts use most. Anything else gets a hint in `hints.rs`.

mod link;

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use self::link::{BUILTINS, Definition};

const PREFIX: &str = "_tw_";

/// Stands for a file, in the names by which the library holds on to Monty's builtins. A script may rebind those.
const NATIVE: &str = "native";

struct File {
    name: &'static str,
    source: &'static str,
    definitions: OnceLock<HashMap<String, Definition>>,
}

macro_rules! files {
    ($folder:literal: $($name:literal)*) => {
        [$(File { name: $name, source: include_str!(concat!($folder, $name, ".py")), definitions: OnceLock::new() }),*]
    };
}

static HELPERS: [File; 17] = files!("":
    "adapters" "attributes" "containers" "date_parsing" "dates" "errors" "formatting" "gaps" "iterators" "json_errors"
    "leaving" "numbers" "regex_syntax" "sets" "special_methods" "stand_ins" "text"
);

static MODULES: [File; 14] = files!("modules/":
    "copy" "csv" "dataclasses" "datetime" "functools" "heapq" "io" "itertools" "json" "math" "operator" "re"
    "statistics" "string"
);

/// The modules that Monty has no part of.
const OWN_MODULES: [&str; 7] = ["copy", "csv", "heapq", "io", "operator", "statistics", "string"];

impl File {
    fn definition(&self, name: &str) -> Option<&Definition> {
        self.definitions.get_or_init(|| link::definitions(self.name, self.source)).get(name)
    }
}

fn global(file: &str, name: &str) -> String {
    format!("{PREFIX}{file}__{name}")
}

/// The global for a path such as `numbers.power`.
pub(super) fn helper(path: &str) -> String {
    let (file, name) = path.split_once('.').unwrap_or((NATIVE, path));
    global(file, name)
}

/// The global that stands for a path such as `re.sub` or `datetime.date.min`, if the library has one.
///
/// The second is `date_min` in `modules/datetime.py`. A member such as `call_timedelta` stands only for calls of
/// `timedelta`, so that the name itself is still Monty's class.
pub(super) fn member(path: &str) -> Option<String> {
    let (module, name) = path.split_once('.')?;
    let name = name.replace('.', "_");
    let definition = MODULES.iter().find(|file| file.name == module)?.definition(&name)?;
    (!definition.is_import && !name.starts_with('_')).then(|| global(module, &name))
}

pub(super) fn is_own_module(name: &str) -> bool {
    OWN_MODULES.contains(&name)
}

/// Gives the library's functions their plain names in a message.
pub(super) fn without_prefixes(message: &str) -> String {
    let mut plain = message.to_owned();
    if message.contains(PREFIX) {
        for file in HELPERS.iter().chain(&MODULES) {
            plain = plain.replace(&global(file.name, ""), "");
        }
    }
    plain
}

/// The globals that one interpreter has been given.
#[derive(Default)]
pub(super) struct Library {
    loaded: HashSet<String>,
}

impl Library {
    /// Gives the source that defines each global of the library's that `code` names, and that is still missing.
    pub(super) fn load_for(&mut self, code: &str) -> String {
        let mut source = String::new();
        for word in code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            self.load(word, &mut source);
        }
        source
    }

    pub(super) fn load_builtins(&mut self) -> String {
        let mut source = String::new();
        for name in BUILTINS {
            self.load(&global(NATIVE, name), &mut source);
        }
        source
    }

    fn load(&mut self, global: &str, source: &mut String) {
        let Some((file, name)) = global.strip_prefix(PREFIX).and_then(|path| path.split_once("__")) else { return };
        if !self.loaded.insert(global.to_owned()) {
            return;
        }
        if file == NATIVE && BUILTINS.contains(&name) {
            source.push_str(&format!("{global} = {name}\n"));
        }
        let file = HELPERS.iter().chain(&MODULES).find(|candidate| candidate.name == file);
        if let Some(definition) = file.and_then(|file| file.definition(name)) {
            for needed in &definition.needs {
                self.load(needed, source);
            }
            source.push_str(&definition.code);
        }
    }
}

#[cfg(test)]
mod tests {
    use monty::MontyRepl;
    use monty_types::{CompileOptions, PrintWriter, ResourceTracker};

    use super::*;

    #[test]
    fn every_function_and_class_loads_by_itself() {
        for file in HELPERS.iter().chain(&MODULES) {
            let heads =
                file.source.lines().filter_map(|line| line.strip_prefix("def ").or(line.strip_prefix("class ")));
            for name in heads.filter_map(|head| head.split(['(', ':']).next()) {
                let global = global(file.name, name);
                let code = Library::default().load_for(&global) + &format!("{global} is None");
                let mut repl = MontyRepl::new("test", ResourceTracker::default(), CompileOptions::default());
                repl.feed_run(&code, Vec::new(), PrintWriter::Disabled)
                    .unwrap_or_else(|error| panic!("{global}: {error}"));
            }
        }
    }

    #[test]
    fn every_helper_that_the_rules_name_exists() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/python/monty/interpreter/rewrite");
        for entry in std::fs::read_dir(folder).unwrap() {
            let rules = std::fs::read_to_string(entry.unwrap().path()).unwrap();
            for (stem, name) in rules.split('"').filter_map(|text| text.split_once('.')) {
                let file = HELPERS.iter().find(|file| file.name == stem && !name.contains('{'));
                assert!(file.is_none_or(|file| file.definition(name).is_some()), "{stem}.{name}");
            }
        }
    }

    #[test]
    fn a_definition_is_loaded_once_and_only_if_named() {
        let mut library = Library::default();
        assert_eq!(library.load_for("1 + 1"), "");
        let source = library.load_for("_tw_numbers__number(x)");
        assert!(source.contains("def _tw_numbers__number") && !source.contains("power"), "{source}");
        assert_eq!(library.load_for("_tw_numbers__number(y)"), "");
    }

    #[test]
    fn a_module_shows_only_its_own_public_names() {
        assert_eq!(member("datetime.date.min").as_deref(), Some("_tw_datetime__date_min"));
        assert_eq!(
            [member("statistics.math"), member("statistics._variance"), member("numbers.power")],
            [None, None, None]
        );
    }
}
