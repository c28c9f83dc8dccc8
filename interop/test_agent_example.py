"""The `agent` example, run against a scripted server."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        call = {"id": "a", "type": "function", "function": {"name": "letters", "arguments": '{"word": "wheelwright"}'}}
        message = {"content": f"{last['content']} letters."} if last["role"] == "tool" else {"tool_calls": [call]}
        self.server.keys.append(self.headers["authorization"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())


def test_it_answers_from_the_tool_and_sends_the_vendors_key_nowhere_else():
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        server.keys = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [f"{os.environ['TOOLWRIGHT_EXAMPLES']}/agent", f"http://127.0.0.1:{server.server_port}/v1", "m"]
        output = subprocess.check_output(command, env={"OPENAI_API_KEY": "sk-vendor"}, text=True, timeout=60)
        server.shutdown()
    assert (output, server.keys) == ("11 letters.\n", [None, None])
