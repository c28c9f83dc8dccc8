"""Holds the definitions and results that `toolwright` prints to the vendors' own SDK checks.

TOOLWRIGHT_BIN names the binary, TOOLWRIGHT_EXAMPLES the folder of built examples, and TOOLWRIGHT_TEST_DATA the
folder that holds `catalogs/`. No server is called, so none of this proves that a server takes a request.
"""

import ast
import copy
import json
import os
import re
import subprocess
from pathlib import Path

import anthropic
import pytest
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam
from google.genai import types as gemini
from jsonschema import Draft202012Validator
from openai.lib._pydantic import _ensure_strict_json_schema
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam
from openai.types.responses import FunctionToolParam
from openai.types.responses.response_input_param import FunctionCallOutput
from pydantic import TypeAdapter
from test_mcp_peers import DATA

CATALOGS = sorted((DATA / "catalogs").glob("*.json"))
PUBLIC_CATALOGS = [pytest.param(path, marks=pytest.mark.public_data) for path in CATALOGS]
ENVELOPES = {
    "openai": ChatCompletionFunctionToolParam,
    "openai-strict": ChatCompletionFunctionToolParam,
    "local": ChatCompletionFunctionToolParam,
    "openai-responses": FunctionToolParam,
    "openai-responses-strict": FunctionToolParam,
    "anthropic": ToolParam,
    "anthropic-strict": ToolParam,
}
STRUCTURE = {"type", "description", "properties", "required", "items", "anyOf", "enum", "additionalProperties"}
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def run(*command, stdin=""):
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=60).stdout


def toolwright(*arguments, stdin=""):
    return run(os.environ["TOOLWRIGHT_BIN"], *arguments, stdin=stdin)


@pytest.fixture(scope="module", params=[*PUBLIC_CATALOGS, None], ids=lambda path: path.stem if path else "derived")
def catalog(request, tmp_path_factory):
    if request.param:
        return request.param
    path = tmp_path_factory.mktemp("derived") / "tools.json"
    path.write_text(run(Path(os.environ["TOOLWRIGHT_EXAMPLES"], "derived_schemas")), encoding="utf-8")
    return path


def export(catalog, dialect):
    return json.loads(toolwright("list", "--format", dialect, "--tools", catalog))


def definitions(catalog, dialect):
    """Each tool's flat definition, with its schema."""
    tools = export(catalog, dialect)
    tools = tools[0]["functionDeclarations"] if dialect == "gemini" else [tool.get("function", tool) for tool in tools]
    empty = {"type": "object", "properties": {}}
    keys = ("parameters", "parametersJsonSchema", "input_schema")
    return [(tool, next((tool[key] for key in keys if key in tool), empty)) for tool in tools]


def strict_schemas(catalog, dialect):
    schemas = [schema for tool, schema in definitions(catalog, dialect) if tool.get("strict")]
    assert schemas
    return schemas


def nodes(schema):
    assert isinstance(schema, dict)
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    children += schema.get("anyOf", []) + schema.get("prefixItems", [])
    children += [schema["items"]] if "items" in schema else []
    children += [others] if isinstance(others := schema.get("additionalProperties"), dict) else []
    for child in children:
        yield from nodes(child)


def validate(kind, value):
    TypeAdapter(kind).validate_python(value, extra="forbid")


@pytest.mark.parametrize("dialect", ENVELOPES)
def test_envelopes(catalog, dialect):
    for tool in export(catalog, dialect):
        validate(ENVELOPES[dialect], tool)
        assert "strict" in tool.get("function", tool) or not dialect.startswith("openai")


@pytest.mark.parametrize("dialect", [*ENVELOPES, "gemini"])
def test_names_and_shapes(catalog, dialect):
    name = r"[A-Za-z_][\w.:-]{0,127}" if dialect == "gemini" else r"[\w-]{1,64}"
    key = {"anthropic": r"[\w.-]{1,64}", "gemini": r"[A-Za-z_]\w{0,63}"}.get(dialect.removesuffix("-strict"), ".*")
    tools, originals = definitions(catalog, dialect), export(catalog, "mcp")
    assert len({tool["name"] for tool, _ in tools}) == len(originals)
    for (tool, schema), original in zip(tools, originals, strict=True):
        assert re.fullmatch(name, tool["name"], re.ASCII)
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object"
        assert not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}
        assert len(schema["properties"]) >= len(original["inputSchema"].get("properties", {}))
        for node in nodes(schema):
            assert all(re.fullmatch(key, each, re.ASCII) for each in node.get("properties", {}))
            assert "items" in node or "array" not in node.get("type", "")
            assert not node.get("format", "").startswith("uint")


@pytest.mark.parametrize("dialect", ["openai-strict", "openai-responses-strict"])
def test_openai_strict_is_a_fixed_point(catalog, dialect):
    for schema in strict_schemas(catalog, dialect):
        theirs = copy.deepcopy(schema)
        assert _ensure_strict_json_schema(theirs, path=(), root=theirs) == schema
        # The SDK passes maps, and any keyword or format.
        for node in nodes(schema):
            assert node.keys() <= STRUCTURE | BOUNDS | {"$defs", "$ref", "pattern", "format"}
            assert node.keys() & {"type", "anyOf", "$ref"}
            assert node.get("additionalProperties", False) is False
            assert node.get("format", "date") in FORMATS


def test_anthropic_strict_needs_no_transform(catalog):
    for schema in strict_schemas(catalog, "anthropic-strict"):
        # The API takes these, but the SDK demotes `pattern` and `default`, and drops `type` beside `enum`.
        for node in nodes(schema):
            node.pop("pattern", None)
            node.pop("default", None)
            if "enum" in node:
                node.pop("type", None)
        assert anthropic.transform_schema(schema) == schema


def test_anthropic_strict_keeps_to_the_budgets(catalog):
    schemas = strict_schemas(catalog, "anthropic-strict")
    every = [node for schema in schemas for node in nodes(schema)]
    assert len(schemas) <= 20
    assert sum(len(node.get("properties", {}).keys() - node.get("required", [])) for node in every) <= 24
    assert sum("anyOf" in node or isinstance(node.get("type"), list) for node in every) <= 16
    assert not any("$ref" in node for node in every)


# The SDK only warns of a type that it does not know.
@pytest.mark.filterwarnings("error::UserWarning")
def test_gemini(catalog):
    (tool,) = export(catalog, "gemini")
    gemini.Tool.model_validate(tool)
    for declaration in tool["functionDeclarations"]:
        if "parameters" in declaration:
            assert "parametersJsonSchema" not in declaration
            gemini.Schema.model_validate(declaration["parameters"])
            # The SDK passes these, and the API does not.
            for node in nodes(declaration["parameters"]):
                assert node.keys() & {"type", "anyOf"}
                assert "additionalProperties" not in node


def test_local_keeps_to_what_ollama_reads(catalog):
    for _, schema in definitions(catalog, "local"):
        assert all(node.keys() <= STRUCTURE for node in nodes(schema))


@pytest.fixture
def answer(tmp_path):
    (tmp_path / "note.txt").write_text("hello")
    return lambda provider, reply: json.loads(
        toolwright("answer", "--files", tmp_path, "--provider", provider, stdin=json.dumps(reply))
    )


CALLS = {"found": {"path": "note.txt"}, "missing": {"path": "none.txt"}}


@pytest.mark.parametrize("provider", ["openai", "openai-strict", "local"])
def test_chat_results(answer, provider):
    calls = [
        {"id": key, "type": "function", "function": {"name": "read_file", "arguments": json.dumps(arguments)}}
        for key, arguments in CALLS.items()
    ]
    messages = answer(provider, {"choices": [{"message": {"tool_calls": calls}, "finish_reason": "tool_calls"}]})
    for message in messages:
        validate(ChatCompletionToolMessageParam, message)
    assert [message["tool_call_id"] for message in messages] == list(CALLS)
    assert [message["content"].startswith("Error") for message in messages] == [False, True]


def test_responses_results(answer):
    calls = [
        {"type": "function_call", "call_id": key, "name": "read_file", "arguments": json.dumps(arguments)}
        for key, arguments in CALLS.items()
    ]
    items = answer("openai-responses", {"output": calls, "status": "completed"})
    for item in items:
        validate(FunctionCallOutput, item)
    assert [item["call_id"] for item in items] == list(CALLS)
    assert [item["output"].startswith("Error") for item in items] == [False, True]


def test_anthropic_results(answer):
    calls = [{"type": "tool_use", "id": key, "name": "read_file", "input": value} for key, value in CALLS.items()]
    (message,) = answer("anthropic", {"content": calls, "stop_reason": "tool_use"})
    validate(MessageParam, message)
    # A message's list is checked only as it is read.
    validate(list[ToolResultBlockParam], message["content"])
    assert [block["tool_use_id"] for block in message["content"]] == list(CALLS)
    assert [block.get("is_error", False) for block in message["content"]] == [False, True]


def test_gemini_results(answer):
    calls = [{"functionCall": {"id": key, "name": "read_file", "args": value}} for key, value in CALLS.items()]
    (content,) = answer("gemini", {"candidates": [{"content": {"parts": calls}, "finishReason": "STOP"}]})
    results = [part.function_response for part in gemini.Content.model_validate(content).parts]
    assert [result.id for result in results] == list(CALLS)
    assert [list(result.response) for result in results] == [["output"], ["error"]]


@pytest.mark.public_data
def test_cpython_parses_a_stub_for_each_tool():
    total = 0
    for catalog in CATALOGS:
        module = ast.parse(toolwright("list", "--format", "python", "--tools", catalog))
        compile(module, catalog.name, "exec")
        names = [node.name for node in module.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        assert len(set(names)) == len(names) == len(export(catalog, "mcp"))
        total += len(names)
    assert total == 193
