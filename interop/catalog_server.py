"""An MCP server on stdio that offers the tools in a saved `tools/list` result and echoes each call's arguments.

Usage: catalog_server.py CATALOG [LOG]. Each call's arguments are appended to LOG as a line of JSON.
"""

import json
import sys
from pathlib import Path
from typing import Any


def answer(request: dict[str, Any], catalog: Path, log: Path | None) -> dict[str, Any]:
    match request["method"]:
        case "initialize":
            info = {"name": catalog.stem, "version": "1"}
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
        case "tools/list":
            return {"result": json.loads(catalog.read_bytes())}
        case "tools/call":
            arguments = json.dumps(request["params"].get("arguments", {}))
            if log:
                with log.open("a") as file:
                    print(arguments, file=file)
            return {"result": {"content": [{"type": "text", "text": arguments}]}}
        case _:
            return {"error": {"code": -32601, "message": "Method not found"}}


def main(catalog: Path, log: Path | None = None) -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request, catalog, log)}), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
