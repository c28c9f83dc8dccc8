"""Search by meaning, with a real model and on public data. The model is downloaded into the peers' folder, once."""

import json
import os
import subprocess

import anyio
import pytest
from test_mcp_peers import BIN, CATALOG_SERVER, DATA, PEERS, configure, gateway, text

MODEL = "Xenova/all-MiniLM-L6-v2"
HOME = PEERS / "toolwright"

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def bfcl():
    names = ["simple_python.jsonl", "multiple.jsonl"]
    questions = [line for name in names for line in lines_of(DATA / "bfcl" / name)]
    answers = [line for name in names for line in lines_of(DATA / "bfcl/possible_answer" / name)]
    tools = {}
    for question in questions:
        for tool in question["function"]:
            tools.setdefault(tool["name"], tool)
    pairs = zip(questions, answers, strict=True)
    return list(tools.values()), [(q["question"][-1][-1]["content"], *a["ground_truth"][0]) for q, a in pairs]


def metatool():
    queries = lines_of(DATA / "metatool/queries.jsonl")
    return json.loads((DATA / "metatool/tools.json").read_text()), [(line["query"], line["tool"]) for line in queries]


def search(tools, queries, folder):
    (folder / "tools.json").write_text(json.dumps(tools))
    command = [BIN, "search", "--tools", folder / "tools.json", "--embeddings", MODEL]
    lines = "".join(" ".join(query.split()) + "\n" for query in queries)
    environment = {**os.environ, "TOOLWRIGHT_HOME": str(HOME)}
    done = subprocess.run(command, input=lines, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.public_data
@pytest.mark.parametrize(("data", "target"), [(bfcl, 0.955), (metatool, 0.78)])
def test_recall_at_5(data, target, tmp_path):
    tools, queries = data()
    found = search(tools, [query for query, _ in queries], tmp_path)
    recall = sum(tool in names for (_, tool), names in zip(queries, found, strict=True)) / len(queries)
    print(f"{data.__name__}: {recall:.3f}")
    assert recall >= target


def test_an_exact_name_comes_first(tmp_path):
    tools = [{"name": "rain", "description": "Deletes a file"}, {"name": "rain_rain", "description": "Rain, rain"}]
    assert search(tools, ["rain", ""], tmp_path) == [["rain", "rain_rain"], []]


@pytest.mark.public_data
async def test_a_gateway_answers_at_once_and_then_finds_a_paraphrase(tmp_path):
    search([{"name": "fetch_the_model"}], [], tmp_path)
    config = configure(tmp_path, time=[*CATALOG_SERVER, DATA / "catalogs/time.json"])
    flags = ["--config", config, "--embeddings", HOME / "models" / MODEL]
    async with gateway("stdio", "2026-07-28", *flags) as client:
        assert "def time_" in text(await client.call_tool("search_tools", {"query": "timezone"}))
        while "def time_" not in text(await client.call_tool("search_tools", {"query": "clock"})):
            await anyio.sleep(0.1)
