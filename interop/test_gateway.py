"""All that passes the gateway, with the official client, the conformance suite and real servers."""

import json
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult, Implementation
from test_mcp_peers import (
    BIN,
    NODE,
    NPM,
    PATIENCE,
    PEERS,
    REVISIONS,
    assert_conforms,
    configure,
    gateway,
    listening,
    text,
)

OFFERS_SERVER = [sys.executable, Path(__file__).with_name("offers_server.py")]
RESOURCE_SCENARIOS = [f"resources-{name}" for name in ("list", "read-text", "read-binary", "templates-read")]
PROMPT_SCENARIOS = [f"prompts-get-{name}" for name in ("simple", "with-args", "embedded-resource", "with-image")]
OF_ONE_REVISION = {
    "2025-11-25": ["resources-subscribe", "resources-unsubscribe"],
    "2026-07-28": ["sep-2164-resource-not-found", "caching"],
}
SCENARIOS = [
    (revision, scenario)
    for revision, own in OF_ONE_REVISION.items()
    for scenario in [*RESOURCE_SCENARIOS, "prompts-list", *PROMPT_SCENARIOS, "completion-complete", *own]
]
WATCHED = "test://watched-resource"

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module", params=REVISIONS, ids=lambda revision: f"server of {revision}")
def config(request, tmp_path_factory):
    return configure(tmp_path_factory.mktemp("offers"), s=[*OFFERS_SERVER, request.param])


@pytest.fixture(scope="module")
def url(config):
    with listening(BIN, "serve", "--no-history", "--config", config, "--http") as url:
        yield url


@pytest.mark.parametrize(("revision", "scenario"), SCENARIOS)
def test_conformance_through_the_gateway(url, revision, scenario, tmp_path):
    assert_conforms(url, scenario, revision, tmp_path)


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
class TestOfficialClient:
    async def test_a_servers_question_is_asked_in_its_name(self, config, transport, revision):
        asked = []

        async def answer(_context, question):
            asked.append(question.message)
            return ElicitResult(action="accept", content={"colour": "red"})

        async with gateway(transport, revision, "--config", config, elicitation_callback=answer) as client:
            result = await client.call_tool("run_python", {"code": "s_ask()['content']['colour']"})
        assert (text(result), asked) == ("red", ["The server s asks: Which colour?"])

    async def test_a_question_that_nobody_can_be_asked_says_so(self, config, transport, revision):
        async with gateway(transport, revision, "--config", config) as client:
            said = (await client.call_tool("call_tool", {"name": "s_ask"})).content[0].text
        assert "cannot ask its user" in said

    @pytest.mark.filterwarnings("ignore:.*subscribe")
    async def test_notices_of_change_arrive_until_the_client_unsubscribes(self, config, transport, revision):
        heard = set()

        async def hear(message):
            heard.add(getattr(message, "method", None))

        async def change():
            await anyio.sleep(0.05)
            return json.loads(text(await client.call_tool("s_change")))

        flags = ["--mode", "direct", "--config", config]
        async with gateway(transport, revision, *flags, message_handler=hear) as client:
            async with AsyncExitStack() as subscription:
                if revision == REVISIONS[0]:
                    await client.subscribe_resource(WATCHED)
                    subscription.push_async_callback(client.unsubscribe_resource, WATCHED)
                else:
                    lists = {"prompts_list_changed": True, "resources_list_changed": True}
                    await subscription.enter_async_context(client.listen(**lists, resource_subscriptions=[WATCHED]))
                kinds = ("prompts/list_changed", "resources/list_changed", "resources/updated")
                while not heard >= {f"notifications/{kind}" for kind in kinds}:
                    await change()
            while await change():
                pass


@pytest.mark.parametrize("revision", REVISIONS)
async def test_an_older_servers_question_is_not_shown_to_another_client(revision, tmp_path):
    config = configure(tmp_path, s=[*OFFERS_SERVER, REVISIONS[0]])
    asked = set()

    def client(url, name):
        async def answer(_context, _question):
            asked.add(name)
            return ElicitResult(action="decline")

        mode = "legacy" if revision == REVISIONS[0] else revision
        return Client(url, mode=mode, client_info=Implementation(name=name, version="1"), elicitation_callback=answer)

    with listening(BIN, "serve", "--mode", "direct", "--config", config, "--http") as url, anyio.fail_after(PATIENCE):
        async with client(url, "asker") as asker, client(url, "other") as other, anyio.create_task_group() as tasks:
            tasks.start_soon(other.call_tool, "s_hang")
            # Until the other's call has reached the server, the question can only be the asker's.
            while "several clients" not in (await asker.call_tool("s_ask")).content[0].text:
                await anyio.sleep(0.05)
            tasks.cancel_scope.cancel()
    assert "other" not in asked


PLAN = """
notes = [name for name in fs_search_files(path=repo, pattern="*.txt")["content"].splitlines()]
for path in notes:
    fs_write_file(path=path, content=fs_read_text_file(path=path)["content"].upper())
git_git_add(repo_path=repo, files=notes)
git_git_commit(repo_path=repo, message="Shout")
memory_create_entities(entities=[{"name": "notes", "entityType": "folder", "observations": ["in capitals"]}])
everything_echo(message="done")
"""


@pytest.mark.parametrize("revision", REVISIONS)
async def test_the_way_from_a_clients_file_to_a_first_approved_plan(revision, tmp_path):
    """The opening of docs/mcp.md."""
    repo = tmp_path / "repo"
    repo.mkdir()
    for name in "ab":
        (repo / f"{name}.txt").write_text(name)

    def run(*command):
        done = subprocess.run(command, cwd=repo, capture_output=True, text=True, timeout=PATIENCE, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for words in (["init"], ["config", "user.name", "test"], ["config", "user.email", "test@example.com"]):
        run("git", *words)
    file = configure(
        tmp_path,
        fs=[NODE, NPM / "mcp-server-filesystem", repo],
        git=[PEERS / "git/bin/mcp-server-git", "--repository", repo],
        memory=["env", f"MEMORY_FILE_PATH={tmp_path / 'graph.jsonl'}", NODE, NPM / "mcp-server-memory"],
        everything=[NODE, NPM / "mcp-server-everything"],
    )
    original, servers = file.read_bytes(), tmp_path / "mcp.toolwright.json"
    run(BIN, "setup", file)
    assert run(BIN, "doctor", "--config", servers).count(": ok, ") == 4
    run(BIN, "trust", "--config", servers)

    asked = []

    async def answer(_context, question):
        asked.append(question.message)
        return (
            ElicitResult(action="accept", content={"choice": "plan"})
            if len(asked) == 1
            else ElicitResult(action="decline")
        )

    [entry] = json.loads(file.read_text())["mcpServers"].values()
    entry["args"] += ["--trusted-only", "--allow", "everything_*"]
    mode = "legacy" if revision == REVISIONS[0] else revision
    with anyio.fail_after(PATIENCE):
        async with Client(StdioServerParameters(**entry), mode=mode, elicitation_callback=answer) as client:
            assert "done" in text(await client.call_tool("run_python", {"code": f"repo = {str(repo)!r}{PLAN}"}))
            assert len(asked) == 1 and "5 calls with effects" in asked[0], asked

            found = text(await client.call_tool("search_tools", {"query": "everything_echo"}))
            assert "# The server everything says" in found and "toolwright trust" not in found
            assert "simple-prompt" in [prompt.name for prompt in (await client.list_prompts()).prompts]
            assert (await client.get_prompt("simple-prompt")).messages
            for resource in (await client.list_resources()).resources:
                assert (await client.read_resource(resource.uri)).contents
            await client.call_tool("call_tool", {"name": "everything_trigger-elicitation-request"})
            assert asked[1].startswith("The server everything asks: ")

    assert run("git", "show", "HEAD:b.txt") == "B"
    history = json.loads(run(BIN, "history", "--json"))
    assert [call["outcome"] for call in history if call["tool"] == "git_git_commit"] == ["ok"]
    run(BIN, "setup", "--undo", file)
    assert file.read_bytes() == original
