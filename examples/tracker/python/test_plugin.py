import unittest

from bulkhead.testing import FakeHost, Refusal
from plugin import plugin

ISSUE = {"id": 7, "title": "Slow search", "state": "closed"}


class TrackerTest(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(FakeHost(plugin))

    def test_a_search_stays_text(self):
        self.host.reply("GET", "/v1/issues", json=[ISSUE])
        self.assertEqual(self.host.call("list_issues", search="a&b"), [ISSUE])
        self.assertEqual(self.host.requests[0].target, "/v1/issues?state=open&search=a%26b")

    def test_closing_needs_approval(self):
        self.host.reply("PATCH", "/v1/issues/7", json=ISSUE)
        with self.assertRaisesRegex(Refusal, "needs approval"):
            self.host.call("close_issue", id=7)
        self.assertEqual(self.host.requests, [])
        self.assertEqual(self.host.call_approved("close_issue", id=7), ISSUE)
