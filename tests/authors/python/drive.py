"""Makes the calls that its argument lists on the fake host, and prints what each gave."""

import json
import sys

from bulkhead.testing import FakeHost, Refusal
from plugin import plugin


def answer(method, name, arguments):
    try:
        return getattr(host, method)(name, **arguments)
    except Refusal as refusal:
        return {"code": refusal.code, "preview": refusal.preview and vars(refusal.preview)}


orders = json.loads(sys.argv[1])
with FakeHost(plugin, settings={"size": 5}, grants=orders["grants"]) as host:
    answers = [answer("call_approved" if approved else "call", *call) for *call, approved in orders["calls"]]
    rest = [host.read("sampler://bytes/a%20b").decode(), host.prompt("chat", tone="dry"), vars(host.check()[0])]
    print(json.dumps([answers, rest, host.progress[0][2]]))
