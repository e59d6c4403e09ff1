import json
from datetime import datetime
from pathlib import Path

import dateutil
from wit_world import exports
from wit_world.exports.handler import Reply, ReplyBody_Json
from wit_world.imports import http

TITLE = (Path(__file__).parent / "plugin.toml").read_text().splitlines()[1]


class Handler(exports.Handler):
    def call_tool(self, name, arguments):
        day = datetime.strptime(json.loads(arguments)["text"], "%Y-%m-%d").day
        status = http.send("api", http.Request("POST", f"/items/{day}", [], None, None)).status
        return Reply(ReplyBody_Json(json.dumps([status, dateutil.__version__, TITLE])), is_error=False)

    def read_resource(self, declared, uri):
        return []

    def get_prompt(self, name, arguments):
        return []

    def check(self):
        return []
