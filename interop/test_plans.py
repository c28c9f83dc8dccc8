"""A plan is approved once: by the official MCP client's user, at a terminal, and over real servers."""

import os
import pty
import select
import subprocess

import pytest
from everyday_tasks import TASKS, measure
from mcp.types import ElicitResult
from test_mcp_peers import BIN, PATIENCE, PEERS, REVISIONS, Notes, gateway, text

THIRTY = [f"n{number}" for number in range(30)]
SCRIPT = "len([notes_add(f'n{number}') for number in range(30)])"

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_official_client_is_asked_once(transport, revision, tmp_path):
    notes, questions = Notes(tmp_path, []), []

    async def approve_plan(_context, question):
        questions.append(question.message)
        return ElicitResult(action="accept", content={"choice": "plan"})

    async with gateway(transport, revision, "--config", notes.config, elicitation_callback=approve_plan) as client:
        assert text(await client.call_tool("run_python", {"code": SCRIPT})) == "30"
    assert len(questions) == 1 and "notes_add, 30 calls" in questions[0]
    assert notes.written() == THIRTY


@pytest.mark.parametrize("engine", ["cpython", "monty"])
def test_a_person_at_the_terminal_approves_one_call_and_then_the_rest(engine, tmp_path):
    notes, (keyboard, terminal) = Notes(tmp_path, []), pty.openpty()
    command = [BIN, "run", "--engine", engine, "--config", notes.config, "-c", SCRIPT]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, stderr=terminal) as run:
        try:
            for answer, heading in [(b"y\n", b"notes_add, 30 calls"), (b"p\n", b"notes_add, 29 calls")]:
                screen = b""
                while not screen.endswith(b"[y/p/N] "):
                    assert select.select([keyboard], [], [], PATIENCE)[0], screen
                    screen += os.read(keyboard, 1 << 16)
                assert heading in screen
                os.write(keyboard, answer)
            assert run.communicate(timeout=PATIENCE)[0] == b"30\n"
        finally:
            run.kill()
            os.close(keyboard)
            os.close(terminal)
    assert notes.written() == THIRTY


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.title)
async def test_an_everyday_task_has_the_same_answer_through_the_gateway(task):
    measured = await measure(task, BIN, PEERS)
    assert len(measured.questions) == (1 if "commit(" in task.script else 0)
    assert measured.gateway.definition_bytes < measured.direct.definition_bytes
