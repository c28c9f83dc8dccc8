"""Toolwright against other people's MCP software. `.ci/interop` runs these tests.

TOOLWRIGHT_BIN is the binary, TOOLWRIGHT_PEERS is the folder of `.ci/install`, TOOLWRIGHT_EXAMPLES is the folder of
built examples, and TOOLWRIGHT_TEST_DATA has saved `tools/list` results under `catalogs/`.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, nullcontext
from pathlib import Path

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult

BIN, PEERS, EXAMPLES = (Path(os.environ[f"TOOLWRIGHT_{name}"]).absolute() for name in ("BIN", "PEERS", "EXAMPLES"))
DATA = Path(os.environ.get("TOOLWRIGHT_TEST_DATA", "TOOLWRIGHT_TEST_DATA is not set")).absolute()
NODE, NPM = PEERS / "node/bin/node", PEERS / "npm/node_modules/.bin"
CATALOG_SERVER = [sys.executable, Path(__file__).with_name("catalog_server.py")]
REVISIONS = ["2025-11-25", "2026-07-28"]
CALL_SCENARIOS = ["simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress"]
SCENARIOS = ["tools-list", "json-schema-2020-12", *(f"tools-call-{name}" for name in CALL_SCENARIOS)]
PATIENCE = 60  # seconds

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@contextmanager
def listening(*command):
    """Runs an HTTP server on a free loopback port, and gives the URL that it prints."""
    with tempfile.NamedTemporaryFile() as log:
        environment = {**os.environ, "TOOLWRIGHT_TOKEN": ""}
        server = subprocess.Popen([*command, "127.0.0.1:0"], stdout=log, stderr=log, env=environment)
        try:
            deadline = time.monotonic() + PATIENCE
            while not (url := re.search(r"http://127\.0\.0\.1:\d+/mcp", output := Path(log.name).read_text())):
                assert server.poll() is None and time.monotonic() < deadline, output
                time.sleep(0.02)
            yield url[0]
        finally:
            server.terminate()
            try:
                server.wait(PATIENCE)
            finally:
                server.kill()


@asynccontextmanager
async def gateway(transport, revision, *flags, **options):
    """The official client, connected to `toolwright serve`."""
    arguments = ["serve", *map(str, flags)]
    stdio = StdioServerParameters(command=str(BIN), args=arguments, env=dict(os.environ))
    server = listening(BIN, *arguments, "--http") if transport == "http" else nullcontext(stdio)
    with server as address, anyio.fail_after(PATIENCE):
        async with Client(address, mode="legacy" if revision == "2025-11-25" else revision, **options) as client:
            assert client.protocol_version == revision
            yield client


def configure(folder, **commands):
    servers = {name: {"command": str(words[0]), "args": list(map(str, words[1:]))} for name, words in commands.items()}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return folder / "mcp.json"


def text(result, is_error=False):
    assert bool(result.is_error) == is_error, result
    return "\n".join(block.text for block in result.content)


class Notes:
    """A server whose one tool, `notes_add`, is a write, and a user who accepts the notes given."""

    def __init__(self, folder, accepted):
        schema = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}
        catalog = folder / "notes.json"
        catalog.write_text(json.dumps({"tools": [{"name": "add", "description": "Add a note", "inputSchema": schema}]}))
        self.log, self.accepted, self.asked = folder / "calls.jsonl", accepted, []
        self.log.touch()
        self.config = configure(folder, notes=[*CATALOG_SERVER, catalog, self.log])

    def written(self):
        return [json.loads(line)["note"] for line in self.log.read_text().splitlines()]

    async def answer(self, _context, question):
        assert "notes_add" in question.message
        note = re.search(r'"note": "(\w+)"', question.message)[1]
        assert note not in self.written()
        self.asked.append(note)
        if note not in self.accepted:
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={"choice": "once"})


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
class TestOfficialClient:
    async def test_lists_and_calls(self, transport, revision, tmp_path):
        (tmp_path / "a.txt").write_text("héllo", encoding="utf-8")
        async with gateway(transport, revision, "--mode", "direct", "--files", tmp_path) as client:
            tools = (await client.list_tools()).tools
            assert sorted(tool.name for tool in tools) == ["list_files", "read_file", "search_files"]
            assert all(tool.annotations.read_only_hint for tool in tools)
            assert text(await client.call_tool("read_file", {"path": "a.txt"})) == "héllo"
            assert json.loads(text(await client.call_tool("list_files"))) == [{"path": "a.txt", "bytes": 6}]
            assert "path" in text(await client.call_tool("read_file", {}), is_error=True)
            with pytest.raises(MCPError) as refusal:
                await client.call_tool("missing")
            assert refusal.value.code == -32602

    @pytest.mark.parametrize("accepted", [["a"], []], ids=["accept", "decline"])
    async def test_a_write_asks_first(self, transport, revision, accepted, tmp_path):
        notes = Notes(tmp_path, accepted)
        async with gateway(transport, revision, "--config", notes.config, elicitation_callback=notes.answer) as client:
            result = await client.call_tool("call_tool", {"name": "notes_add", "arguments": {"note": "a"}})
        assert ('{"note": "a"}' if accepted else "declined") in text(result, is_error=not accepted)
        assert (notes.asked, notes.written()) == (["a"], accepted)

    @pytest.mark.parametrize("accepted", [["a", "b", "c"], ["a"]], ids=["accept", "decline"])
    async def test_each_write_of_a_script_asks_and_happens_once(self, transport, revision, accepted, tmp_path):
        notes, finishes = Notes(tmp_path, accepted), "b" in accepted
        async with gateway(transport, revision, "--config", notes.config, elicitation_callback=notes.answer) as client:
            result = await client.call_tool("run_python", {"code": "'+'.join([notes_add(n)['note'] for n in 'abc'])"})
        assert ("a+b+c" if finishes else "declined") in text(result, is_error=not finishes)
        assert (notes.asked, notes.written()) == (["a", "b", "c"] if finishes else ["a", "b"], accepted)

    async def test_a_write_is_refused_where_nobody_can_be_asked(self, transport, revision, tmp_path):
        notes = Notes(tmp_path, [])
        async with gateway(transport, revision, "--config", notes.config) as client:
            result = await client.call_tool("run_python", {"code": "notes_add('a')"})
        assert "--allow notes_add" in text(result, is_error=True)
        assert notes.written() == []


@pytest.fixture(scope="module")
def conformance_url():
    with listening(EXAMPLES / "mcp_conformance") as url:
        yield url


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(conformance_url, scenario, revision, tmp_path):
    assert_conforms(conformance_url, scenario, revision, tmp_path)


def assert_conforms(url, scenario, revision, folder):
    # Only server mode: the suite's client mode listens on every interface.
    flags = ["--url", url, "--scenario", scenario, "--spec-version", revision]
    command = [NODE, NPM / "conformance", "server", *flags]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    # The suite also exits with 0 when it skips a scenario.
    assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed", run.stdout), run.stdout + run.stderr


JOIN = """
owner = fs_read_text_file(path=repo + "/OWNER")["content"]
subject = git_git_log(repo_path=repo, max_count=1).split("Message:")[1].strip()
memory_create_entities(entities=[{"name": owner, "entityType": "person", "observations": [subject]}])
memory_read_graph()["entities"]
"""


async def test_one_script_joins_the_filesystem_git_and_memory_servers(tmp_path):
    repo, graph = tmp_path / "repo", tmp_path / "graph.jsonl"
    repo.mkdir()
    (repo / "OWNER").write_text("Ada")
    git = ["git", "-C", repo, "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "commit.gpgsign=false"]
    with anyio.fail_after(PATIENCE):
        for words in (["init"], ["add", "OWNER"], ["commit", "-m", "Name the owner"]):
            await anyio.run_process([*git, *words])
    config = configure(
        tmp_path,
        fs=[NODE, NPM / "mcp-server-filesystem", repo],
        git=[PEERS / "git/bin/mcp-server-git", "--repository", repo],
        memory=["env", f"MEMORY_FILE_PATH={graph}", NODE, NPM / "mcp-server-memory"],
    )
    async with gateway("stdio", "2026-07-28", "--config", config, "--allow", "memory_*") as client:
        result = await client.call_tool("run_python", {"code": f"repo = {str(repo)!r}{JOIN}"})
    assert json.loads(text(result)) == [{"name": "Ada", "entityType": "person", "observations": ["Name the owner"]}]
    assert "Name the owner" in graph.read_text()


@pytest.mark.public_data
async def test_193_tools_are_listed_in_under_4096_bytes(tmp_path):
    catalogs = {path.stem: [*CATALOG_SERVER, path] for path in (DATA / "catalogs").glob("*.json")}
    config = configure(tmp_path, **catalogs)
    async with gateway("stdio", "2026-07-28", "--config", config) as client:
        assert "None of the 193 tools" in text(await client.call_tool("search_tools", {"query": "zzzzzz"}))
        listed = await client.list_tools()
    assert sorted(tool.name for tool in listed.tools) == ["call_tool", "run_python", "search_tools"]
    size = len(listed.model_dump_json(by_alias=True, exclude_unset=True).encode())
    print(f"tools/list: {size} bytes")
    assert size < 4096
