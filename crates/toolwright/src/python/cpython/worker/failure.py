"""An exception that nothing caught, as the host is told of it. Only the script's own frames are shown."""

import linecache
import traceback
from typing import Any

from . import imports
from .source import FILE_PREFIX

FIRST_FRAMES = 3
LAST_FRAMES = 5
LINE_CHARACTERS = 200
MESSAGE_CHARACTERS = 8_000
SHOWN_OF_A_GROUP = 5


def install() -> None:
    """Keeps the worker's own frames out of the tracebacks that a script formats for itself."""
    format_all = traceback.StackSummary.format

    def format_own(frames: traceback.StackSummary, **options: Any) -> list[str]:
        kept = traceback.StackSummary(frame for frame in frames if not frame.filename.startswith(f"<{__package__}."))
        return format_all(kept, **options)

    setattr(traceback.StackSummary, "format", format_own)


def describe(error: BaseException) -> object:
    # A task group wraps its errors, and most often there is just one.
    while len(members(error)) == 1:
        error = members(error)[0]
    if isinstance(error, MemoryError):
        return "Memory"
    raised = {"class": type(error).__name__[:LINE_CHARACTERS], "message": whole(message(error)[:MESSAGE_CHARACTERS])}
    return {"Exception": [whole("".join(shown_frames(error))), raised]}


def members(error: BaseException) -> tuple[BaseException, ...]:
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    return getattr(error, "exceptions") if is_group else ()


def is_in_script(error: BaseException) -> bool:
    return isinstance(error, SyntaxError) and str(error.filename).startswith(FILE_PREFIX)


def message(error: BaseException) -> str:
    try:
        text = str(getattr(error, "msg") if is_in_script(error) else error)
    except Exception:
        text = "its text cannot be shown"
    if type(error) is ImportError and imports.refusals and imports.refusals[-1] not in text:
        text += f"\nThe likely cause: {imports.refusals[-1]}"
    for member in members(error)[:SHOWN_OF_A_GROUP]:
        text += f"\n  {type(member).__name__}: {message(member)}"
    return text


def shown_frames(error: BaseException) -> list[str]:
    frames = [
        frame_text(frame.f_code.co_filename, number, frame.f_code.co_name)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename.startswith(FILE_PREFIX)
    ]
    if isinstance(error, SyntaxError) and is_in_script(error):
        frames.append(frame_text(str(error.filename), error.lineno, "<module>"))
    left_out = len(frames) - FIRST_FRAMES - LAST_FRAMES
    if left_out > 0:
        frames[FIRST_FRAMES:-LAST_FRAMES] = [f"  ... {left_out} more frames\n"]
    return frames


def frame_text(file: str, number: int | None, place: str) -> str:
    text = f'  File "<script>", line {number or 1}, in {place[:LINE_CHARACTERS]}\n'
    source = linecache.getline(file, number or 1).strip()[:LINE_CHARACTERS]
    return f"{text}    {source}\n" if source else text


def whole(text: str) -> str:
    """The text without halves of surrogate pairs, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()
