//! Files of definitions, given with `--tools`.

use serde_json::{Value, json};

use crate::support::{Place, Ran};

/// Lists a file that has one definition on each line.
fn list(definitions: &[Value]) -> Ran {
    let lines: String = definitions.iter().map(|definition| format!("{definition}\n")).collect();
    Place::with(&[("tools", &lines)]).run(&["list", "--format", "mcp", "--tools", "tools"])
}

fn broken(name: &str) -> Value {
    json!({ "name": name, "parameters": { "properties": { "order": { "type": "Order" } } } })
}

#[test]
fn a_bad_definition_is_named_by_its_place_and_costs_only_itself() {
    let ran = list(&[broken("refund"), json!({ "name": "hours" }), json!({ "type": "web_search" }), json!(7)]);
    assert_eq!((ran.status, ran.json().as_array().unwrap().len(), &ran.json()[0]["name"]), (0, 1, &json!("hours")));
    let warnings: Vec<&str> = ran.stderr.lines().collect();
    assert_eq!(warnings.len(), 3, "{}", ran.stderr);
    for part in ["tools, line 1", "refund", "/properties/order/type"] {
        assert!(warnings[0].contains(part), "{}", warnings[0]);
    }
    assert!(warnings[1].contains("tools, line 3") && warnings[2].contains("tools, line 4"), "{}", ran.stderr);
}

#[test]
fn a_file_of_only_bad_definitions_is_an_error_and_an_empty_list_is_none() {
    let ran = list(&[broken("refund"), broken("cancel")]);
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""));
    assert!(ran.stderr.contains("refund") && ran.stderr.contains("cancel"), "{}", ran.stderr);
    assert_eq!(list(&[json!([])]).status, 0);
}

#[test]
fn the_first_of_two_definitions_keeps_the_name() {
    let ran =
        list(&[json!({ "name": "a", "description": "First." }), json!({ "name": "a", "description": "Second." })]);
    assert_eq!((ran.status, &ran.json()[0]["description"]), (0, &json!("First.")));
    assert!(ran.stderr.contains("tools, line 2") && ran.stderr.contains("taken"), "{}", ran.stderr);
}

#[test]
fn a_broken_output_schema_is_left_out_with_a_warning() {
    let ran = list(&[json!({ "name": "receipt", "outputSchema": { "type": "Receipt" } })]);
    assert_eq!((ran.status, &ran.json()[0]["name"], ran.json()[0].get("outputSchema")), (0, &json!("receipt"), None));
    assert!(ran.stderr.contains("the output schema of \"receipt\" is left out"), "{}", ran.stderr);
}
