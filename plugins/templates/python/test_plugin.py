import unittest

from bulkhead.testing import FakeHost, Refusal
from plugin import plugin


class PluginTest(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(FakeHost(plugin))

    def test_greets_by_name(self):
        self.assertEqual(self.host.call("myplugin_greet", name=" Ann "), {"greeting": "Hello, Ann!"})
        with self.assertRaisesRegex(Refusal, "the name is empty"):
            self.host.call("myplugin_greet", name=" ")

    def test_counts_words_only_in_its_folder(self):
        (self.host.folder("notes") / "one.txt").write_text("one two\nthree")
        self.assertEqual(self.host.call("myplugin_count_words", path="one.txt"), {"words": 3})
        with self.assertRaisesRegex(Refusal, "not_granted"):
            self.host.call("myplugin_count_words", path="../other.txt")

    def test_fetches_a_page(self):
        self.host.reply("GET", "/news", content="Nothing new.")
        self.assertEqual(self.host.call("myplugin_fetch", path="/news"), {"status": 200, "text": "Nothing new."})
