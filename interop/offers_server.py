"""An MCP server on stdio with the resources and prompts that the conformance suite asks for.

Usage: offers_server.py REVISION. It speaks that revision alone. Its tool `change` announces a change to everything,
`ask` puts a question to the user, and `hang` never answers.
"""

import json
import sys
from typing import Any

Json = dict[str, Any]

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
CAPABILITIES = {
    "tools": {},
    "resources": {"subscribe": True, "listChanged": True},
    "prompts": {"listChanged": True},
    "completions": {},
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Some text."},
    "test://static-binary": {"mimeType": "image/png", "blob": PIXEL},
    "test://watched-resource": {"mimeType": "text/plain", "text": "It may change."},
}
TEMPLATE = {"uriTemplate": "test://template/{id}/data", "name": "data"}
PROMPTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
}
FORM = {"message": "Which colour?", "requestedSchema": {"type": "object", "properties": {"colour": {"type": "string"}}}}
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"


class RefusalError(Exception):
    """A JSON-RPC error's code."""


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def read(uri: str) -> Json:
    if uri.startswith("test://template/"):
        return {"uri": uri, "mimeType": "application/json", "text": json.dumps({"id": uri.split("/")[3]})}
    if uri not in RESOURCES:
        raise RefusalError(-32002)
    return {"uri": uri, **RESOURCES[uri]}


def prompt(name: str, arguments: Json) -> list[Json]:
    blocks = [text(f"Think about {json.dumps(arguments)}.")]
    if name == "test_prompt_with_image":
        blocks.append({"type": "image", "mimeType": "image/png", "data": PIXEL})
    if name == "test_prompt_with_embedded_resource":
        resource = {"uri": arguments["resourceUri"], "mimeType": "text/plain", "text": "Embedded."}
        blocks.append({"type": "resource", "resource": resource})
    return [{"role": "user", "content": block} for block in blocks]


class Server:
    def __init__(self, revision: str) -> None:
        self.revision = revision
        self.is_stateless = revision >= "2026"
        self.subscribed: set[str] = set()
        # On 2026-07-28, what each open `subscriptions/listen` asks for, by its id.
        self.listeners: dict[int, Json] = {}

    def take(self, message: Json) -> None:
        params = message.get("params") or {}
        if message.get("method") == "notifications/cancelled":
            self.listeners.pop(params["requestId"], None)
        elif message.get("method") == "subscriptions/listen":
            self.listeners[message["id"]] = params["notifications"]
            accepted = {"notifications": params["notifications"], "_meta": {SUBSCRIPTION_ID: message["id"]}}
            send(method="notifications/subscriptions/acknowledged", params=accepted)
        elif "id" in message and "method" in message and params.get("name") != "hang":
            try:
                result = self.answer(message["method"], params)
                send(id=message["id"], result={"resultType": "complete", **result} if self.is_stateless else result)
            except RefusalError as refusal:
                send(id=message["id"], error={"code": refusal.args[0], "message": "There is no such thing."})

    def answer(self, method: str, params: Json) -> Json:
        match method:
            case "initialize" if not self.is_stateless:
                about = {"name": "offers", "version": "1"}
                return {"protocolVersion": self.revision, "capabilities": CAPABILITIES, "serverInfo": about}
            case "server/discover" if self.is_stateless:
                caching = {"ttlMs": 0, "cacheScope": "private"}
                return {"supportedVersions": [self.revision], "capabilities": CAPABILITIES, **caching}
            case "tools/list":
                shape = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
                return {"tools": [{"name": name, **shape} for name in ("ask", "change", "hang")]}
            case "tools/call":
                return self.ask(params) if params["name"] == "ask" else self.change()
            case "resources/list":
                return {"resources": [{"uri": uri, "name": uri, "description": "A resource"} for uri in RESOURCES]}
            case "resources/templates/list":
                return {"resourceTemplates": [TEMPLATE]}
            case "resources/read":
                return {"contents": [read(params["uri"])]}
            case "resources/subscribe" | "resources/unsubscribe":
                self.subscribed ^= {params["uri"]}
                return {}
            case "prompts/list":
                listed = {name: [{"name": each, "required": True} for each in PROMPTS[name]] for name in PROMPTS}
                return {"prompts": [{"name": name, "description": name, "arguments": listed[name]} for name in listed]}
            case "prompts/get":
                return {"messages": prompt(params["name"], params.get("arguments") or {})}
            case "completion/complete":
                return {"completion": {"values": [params["argument"]["value"] + "is"]}}
        raise RefusalError(-32601)

    def ask(self, params: Json) -> Json:
        if not self.is_stateless:
            send(id="question", method="elicitation/create", params=FORM)
            answer = next(message for message in map(json.loads, sys.stdin) if message.get("id") == "question")
            return {"content": [text(json.dumps(answer.get("result", answer.get("error"))))]}
        if "inputResponses" not in params:
            question = {"method": "elicitation/create", "params": FORM}
            return {"resultType": "input_required", "inputRequests": {"colour": question}}
        return {"content": [text(json.dumps(params["inputResponses"]["colour"]))]}

    def change(self) -> Json:
        """Answers with the resources that are subscribed to."""
        audiences = [({SUBSCRIPTION_ID: listener}, wanted) for listener, wanted in self.listeners.items()]
        if not self.is_stateless:
            audiences = [({}, {"resourceSubscriptions": self.subscribed})]
        uris = []
        for meta, wanted in audiences:
            for kind in ("resources", "prompts"):
                send(method=f"notifications/{kind}/list_changed", params={"_meta": meta})
            for uri in wanted.get("resourceSubscriptions", []):
                send(method="notifications/resources/updated", params={"uri": uri, "_meta": meta})
                uris.append(uri)
        return {"content": [text(json.dumps(uris))]}


if __name__ == "__main__":
    server = Server(sys.argv[1])
    for line in sys.stdin:
        server.take(json.loads(line))
