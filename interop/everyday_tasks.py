"""Measures five everyday tasks over the real filesystem, git and memory servers, directly and through the gateway.

Usage: PEERS/py/bin/python everyday_tasks.py BINARY PEERS, where PEERS is the folder that `.ci/install py git npm` fills.
It prints the table of docs/performance.md.

No model runs. Each task is written twice, as the fewest calls and as one script, and both must give the same answer.
What is counted is the tools' definitions and the text of their results, once each.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult, TextContent

MODULES = 40
COMMITS = 120
TEAMS = ["billing", "search", "storage", "accounts"]


@dataclass
class Connection:
    """What a model is connected to, and what it has read there."""

    tools: dict[str, tuple[Client, str]] = field(default_factory=dict)
    definition_bytes: int = 0
    result_bytes: int = 0
    requests: int = 0

    async def add(self, client: Client, prefix: str) -> None:
        for tool in (await client.list_tools()).tools:
            self.tools[prefix + tool.name] = (client, tool.name)
            definition = {"name": prefix + tool.name, "description": tool.description, "parameters": tool.input_schema}
            self.definition_bytes += len(json.dumps(definition, separators=(",", ":")).encode())

    async def call(self, name: str, **arguments: object) -> str:
        client, own_name = self.tools[name]
        result = await client.call_tool(own_name, arguments)
        text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
        if result.is_error:
            raise RuntimeError(f"{name} failed: {text}")
        self.requests += 1
        self.result_bytes += len(text.encode())
        return text


@dataclass
class Task:
    title: str
    directly: Callable[[Connection, str], Awaitable[object]]
    # A model that has the gateway must first find the tools.
    searches: list[str]
    script: str


async def modules(tools: Connection, repo: str) -> dict[str, str]:
    """The text of each module, by its path."""
    paths = sorted((await tools.call("fs_search_files", path=repo, pattern="src/*.py")).splitlines())
    texts = (await tools.call("fs_read_multiple_files", paths=paths)).split("\n---\n")
    return dict(zip(paths, texts, strict=True))


async def count_todos(tools: Connection, repo: str) -> object:
    return sum(text.count("TODO") for text in (await modules(tools, repo)).values())


async def count_commits(tools: Connection, repo: str) -> object:
    log = await tools.call("git_git_log", repo_path=repo, max_count=1000)
    return {team: len(re.findall(f"Author: .*{team}", log)) for team in TEAMS}


async def find_dependants(tools: Connection, repo: str) -> object:
    graph = json.loads(await tools.call("memory_read_graph"))
    return sorted(relation["from"] for relation in graph["relations"] if relation["to"] == "module_3")


async def rename_function(tools: Connection, repo: str) -> object:
    changed = [path for path, text in (await modules(tools, repo)).items() if "old_total(" in text]
    for path in changed:
        await tools.call("fs_edit_file", path=path, edits=[{"oldText": "old_total(", "newText": "new_total("}])
    await tools.call("git_git_add", repo_path=repo, files=changed)
    await tools.call("git_git_commit", repo_path=repo, message="Rename old_total")
    return len(changed)


async def read_version(tools: Connection, repo: str) -> object:
    return json.loads(await tools.call("fs_read_text_file", path=repo + "/package.json"))["version"]


READ_MODULES = """
paths = sorted(fs_search_files(repo, "src/*.py")["content"].splitlines())
texts = {path: fs_read_text_file(path)["content"] for path in paths}
"""
RENAME = """
changed = [path for path in paths if "old_total(" in texts[path]]
for path in changed:
    fs_edit_file(path, [{"oldText": "old_total(", "newText": "new_total("}])
git_git_add(repo, changed)
git_git_commit(repo, "Rename old_total")
len(changed)
"""
FIND_AND_READ = ["search for files by a pattern and read a text file"]
TASKS = [
    Task(
        f"count the TODOs in {MODULES} files",
        count_todos,
        FIND_AND_READ,
        READ_MODULES + 'sum(text.count("TODO") for text in texts.values())',
    ),
    Task(
        f"count {COMMITS} commits by team",
        count_commits,
        ["git commit log"],
        f"import re\nlog = git_git_log(repo, max_count=1000)\n"
        f"{{team: len(re.findall('Author: .*' + team, log)) for team in {TEAMS}}}",
    ),
    Task(
        "find what depends on a module, in the memory graph",
        find_dependants,
        ["read the knowledge graph"],
        'sorted(each["from"] for each in memory_read_graph()["relations"] if each["to"] == "module_3")',
    ),
    Task(
        "rename a function in 10 files, and commit",
        rename_function,
        [*FIND_AND_READ, "edit a file", "git add and commit"],
        READ_MODULES + RENAME,
    ),
    Task(
        "read the version from one small file",
        read_version,
        ["read a text file"],
        'import json\njson.dumps(json.loads(fs_read_text_file(repo + "/package.json")["content"])["version"])',
    ),
]


def make_project(folder: Path) -> Path:
    """A made-up repository whose modules have about 4 KB each, and a memory graph of them."""
    repo = folder / "repo"
    (repo / "src").mkdir(parents=True)
    (repo / "package.json").write_text(json.dumps({"name": "shop", "version": "2.4.1"}))
    graph: list[dict[str, object]] = []
    for number in range(MODULES):
        lines = [f"def step_{n}(order):\n    return order.total * {n} + order.tax\n" for n in range(70)]
        lines += ["# TODO: handle refunds\n"] * (number % 3) + ["due = old_total(cart)\n"] * (number % 4 == 0)
        (repo / f"src/module_{number}.py").write_text("\n".join(lines))
        notes = [f"It belongs to the {TEAMS[number % 4]} team.", "It computes totals for orders, with tax."]
        graph.append({"type": "entity", "name": f"module_{number}", "entityType": "module", "observations": notes})
        for used in (number // 2, number // 5):
            graph.append(
                {"type": "relation", "from": f"module_{number}", "to": f"module_{used}", "relationType": "uses"}
            )
    (folder / "graph.jsonl").write_text("\n".join(map(json.dumps, graph)))

    def git(*words: str) -> None:
        subprocess.run(["git", "-C", repo, "-c", "commit.gpgsign=false", *words], check=True, capture_output=True)

    git("init")
    git("config", "user.email", "team@example.com")
    git("add", ".")
    for number in range(COMMITS):
        git("config", "user.name", TEAMS[number * number % 7 % 4])
        git("commit", "--allow-empty", "-m", f"Adjust the totals of module {number % MODULES}")
    return repo


def servers(peers: Path, repo: Path) -> dict[str, dict[str, Any]]:
    node, programs = str(peers / "node/bin/node"), peers / "npm/node_modules/.bin"
    memory_file = {"MEMORY_FILE_PATH": str(repo.parent / "graph.jsonl")}
    return {
        "fs": {"command": node, "args": [str(programs / "mcp-server-filesystem"), str(repo)]},
        "git": {"command": str(peers / "git/bin/mcp-server-git"), "args": ["--repository", str(repo)]},
        "memory": {"command": node, "args": [str(programs / "mcp-server-memory")], "env": memory_file},
    }


@asynccontextmanager
async def connected(entries: dict[str, dict[str, Any]], questions: list[str]) -> AsyncIterator[Connection]:
    """Each server's tools get its key as their prefix. The user approves every plan."""

    async def approve_plan(context: object, params: Any) -> ElicitResult:
        questions.append(params.message)
        return ElicitResult(action="accept", content={"choice": "plan"})

    connection = Connection()
    async with AsyncExitStack() as stack:
        for prefix, entry in entries.items():
            client = Client(StdioServerParameters(**entry), mode="legacy", elicitation_callback=approve_plan)
            await connection.add(await stack.enter_async_context(client), prefix)
        yield connection


@dataclass
class Measurement:
    direct: Connection
    gateway: Connection
    questions: list[str]


async def measure(task: Task, binary: Path, peers: Path) -> Measurement:
    questions: list[str] = []
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        repo = make_project(Path(first).resolve())
        async with connected({f"{name}_": entry for name, entry in servers(peers, repo).items()}, []) as direct:
            expected = await task.directly(direct, str(repo))

        repo = make_project(Path(second).resolve())
        config = repo.parent / "servers.json"
        config.write_text(json.dumps({"mcpServers": servers(peers, repo)}))
        serve = {"command": str(binary), "args": ["serve", "--no-history", "--config", str(config)]}
        async with connected({"": serve}, questions) as gateway:
            found = "".join([await gateway.call("search_tools", query=query) for query in task.searches])
            unfound = [
                name for name in re.findall(r"\b(?:fs|git|memory)_\w+", task.script) if f"def {name}(" not in found
            ]
            answer = json.loads(await gateway.call("run_python", code=f"repo = {str(repo)!r}\n{task.script}"))
    if unfound or answer != expected:
        raise RuntimeError(f"{task.title}: the searches missed {unfound}, or {answer!r} is not {expected!r}")
    return Measurement(direct, gateway, questions)


def row(title: str, direct: list[Connection], gateway: list[Connection]) -> str:
    before, after = (sum(each.definition_bytes + each.result_bytes for each in side) for side in (direct, gateway))
    requests = " and ".join(str(sum(each.requests for each in side)) for side in (direct, gateway))
    return f"| {title} | {before:,} | {after:,} | {1 - after / before:.0%} | {requests} |"


async def main(binary: Path, peers: Path) -> None:
    results = [await measure(task, binary, peers) for task in TASKS]
    print("| Task | Bytes, directly | Through the gateway | Fewer | Requests |\n| --- | --- | --- | --- | --- |")
    for task, result in zip(TASKS, results, strict=True):
        print(row(task.title, [result.direct], [result.gateway]))
    print(row("all five", [result.direct for result in results], [result.gateway for result in results]))
    print(f"Definitions: {results[0].direct.definition_bytes:,} and {results[0].gateway.definition_bytes:,} bytes")
    print(f"Tools: {len(results[0].direct.tools)}. Questions: {sum(len(result.questions) for result in results)}")


if __name__ == "__main__":
    anyio.run(main, Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute())
