//! Tests on public data sets, which are in the folder that `TOOLWRIGHT_TEST_DATA` names.

use std::collections::BTreeSet;
use std::path::PathBuf;

use toolwright::prelude::*;
use toolwright::search::ToolIndex;

use crate::dialects::{assert_acceptable, providers};
use crate::fast_path::assert_paths_agree;
use crate::support::verdict;

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("TOOLWRIGHT_TEST_DATA").expect("TOOLWRIGHT_TEST_DATA names the data folder"))
        .join(path)
}

fn values(path: PathBuf) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&std::fs::read(path).unwrap()).into_iter().map(Result::unwrap).collect()
}

fn files(folder: &str) -> impl Iterator<Item = (String, Value)> {
    let paths = std::fs::read_dir(data(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.file_stem().unwrap().to_string_lossy().into_owned(), values(path).remove(0)))
}

fn specs(definitions: &Value) -> Vec<ToolSpec> {
    serde_json::from_value(definitions.clone()).unwrap()
}

#[test]
#[ignore = "needs TOOLWRIGHT_TEST_DATA"]
fn real_definitions_register_and_suit_every_provider() {
    let catalogs: Vec<_> = files("catalogs").flat_map(|(_, catalog)| specs(&catalog["tools"])).collect();
    let questions = ["simple_python", "multiple", "parallel"]
        .into_iter()
        .flat_map(|name| values(data(&format!("bfcl/{name}.jsonl"))));
    let bfcl: Vec<_> = questions.flat_map(|question| specs(&question["function"])).collect();
    assert_eq!((catalogs.len(), bfcl.len()), (193, 1157));
    for spec in catalogs.into_iter().chain(bfcl) {
        let registry = ToolRegistry::<()>::new();
        registry.register_fn(spec.name().to_owned(), spec, Ok).unwrap();
        for provider in providers() {
            assert_acceptable(provider, &provider.offer(&registry).unwrap());
        }
    }
}

/// Makes a case the one property of an object. A case that refers to itself needs an id of its own for that.
fn wrapped(mut case: Value, draft: &str) -> Value {
    let refers = ["$ref", "$dynamicRef"].iter().any(|keyword| case.to_string().contains(keyword));
    let mut root = json!({ "$schema": draft, "type": "object" });
    if let Value::Object(case) = &mut case {
        root["$schema"] = case.remove("$schema").unwrap_or(draft.into());
        // In draft 7, an id beside a reference is ignored.
        if draft.contains("07")
            && let Some(reference) = case.remove("$ref")
        {
            case.insert("allOf".into(), json!([{ "$ref": reference }]));
        }
        if refers {
            case.entry("$id").or_insert("https://example.com/case".into());
        }
    }
    root["properties"] = json!({ "value": case });
    root
}

/// What goes out to MCP clients is 2020-12, and gives each test of a case the same verdict as what came in.
fn assert_export_agrees(original: &ToolRegistry, tests: &[Value], file: &str) {
    let exported = json!(original.specs()[0])["inputSchema"].take();
    assert!(jsonschema::draft202012::meta::is_valid(&exported), "{file}: {exported}");
    let reloaded = ToolRegistry::new().with_mending(false);
    let registered = reloaded.register_fn("echo", ToolSpec::new("echo", "", exported.clone()), Ok);
    assert!(registered.is_ok(), "{file}: {registered:?} for {exported}");
    for test in tests {
        let text = json!({ "value": test["data"] }).to_string();
        assert_eq!(
            verdict(&reloaded, &text).is_ok(),
            verdict(original, &text).is_ok(),
            "{file}: {text} for {exported}"
        );
    }
}

#[test]
#[ignore = "needs TOOLWRIGHT_TEST_DATA"]
fn the_json_schema_suite_gets_its_verdicts_on_both_paths() {
    let (mut agreed, mut fast, mut remote, mut annotations) = (0, 0, 0, 0);
    for (folder, draft) in [
        ("draft2020-12", "https://json-schema.org/draft/2020-12/schema"),
        ("draft7", "http://json-schema.org/draft-07/schema#"),
    ] {
        for (file, groups) in files(&format!("json-schema-test-suite/{folder}")) {
            for group in groups.as_array().unwrap() {
                let (schema, tests) = (wrapped(group["schema"].clone(), draft), group["tests"].as_array().unwrap());
                let registry = ToolRegistry::new().with_mending(false);
                if let Err(error) = registry.register_fn("echo", ToolSpec::new("echo", "", schema.clone()), Ok) {
                    assert!(schema.to_string().contains("localhost:1234"), "{folder}/{file}: {error}");
                    remote += tests.len();
                    continue;
                }
                // A meta-schema is never fetched, so one that turns keywords off goes unheeded.
                if schema["$schema"].as_str().unwrap().ends_with("metaschema-no-validation.json") {
                    remote += tests.len();
                    continue;
                }
                assert_export_agrees(&registry, tests, &format!("{folder}/{file}"));
                for test in tests {
                    let text = json!({ "value": test["data"] }).to_string();
                    fast += usize::from(assert_paths_agree::<Value>(&schema, &text, false));
                    if verdict(&registry, &text).is_ok() == test["valid"] {
                        agreed += 1;
                    } else {
                        assert!(
                            file == "format" && test["valid"] == true,
                            "{folder}/{file}: {} / {}",
                            group["description"],
                            test["description"]
                        );
                        annotations += 1;
                    }
                }
            }
        }
    }
    println!(
        "{agreed} agree, {fast} on the fast path; {remote} need another document; {annotations} take a format as an annotation"
    );
    assert!(agreed > 2_000 && fast > 200);
}

fn recall(tools: Vec<ToolSpec>, queries: &[(&str, &str)]) -> f64 {
    let index = ToolIndex::new(tools);
    let found = queries.iter().filter(|(query, tool)| index.search(query, 5).iter().any(|spec| spec.name() == *tool));
    found.count() as f64 / queries.len() as f64
}

#[test]
#[ignore = "needs TOOLWRIGHT_TEST_DATA"]
fn search_finds_the_right_tool_among_five() {
    let read = |folder: &str| {
        ["simple_python", "multiple"].map(|name| values(data(&format!("bfcl/{folder}{name}.jsonl")))).concat()
    };
    let (questions, answers, mut names) = (read(""), read("possible_answer/"), BTreeSet::new());
    let tools = questions
        .iter()
        .flat_map(|question| specs(&question["function"]))
        .filter(|spec| names.insert(spec.name().to_owned()));
    let queries: Vec<(&str, &str)> = (questions.iter().zip(&answers))
        .map(|(question, answer)| {
            let last = question["question"].as_array().unwrap().last().unwrap().as_array().unwrap().last().unwrap();
            (
                last["content"].as_str().unwrap(),
                answer["ground_truth"][0].as_object().unwrap().keys().next().unwrap().as_str(),
            )
        })
        .collect();
    let bfcl = recall(tools.collect(), &queries);

    let queries = values(data("metatool/queries.jsonl"));
    let queries: Vec<_> =
        queries.iter().map(|query| (query["query"].as_str().unwrap(), query["tool"].as_str().unwrap())).collect();
    let metatool = recall(specs(&values(data("metatool/tools.json"))[0]), &queries);
    println!("recall at 5: BFCL {bfcl:.3}, MetaTool {metatool:.3}");
    assert!(bfcl >= 0.945 && metatool >= 0.635);
}
