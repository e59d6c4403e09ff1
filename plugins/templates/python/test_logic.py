import unittest

from logic import count_words, greeting


class LogicTest(unittest.TestCase):
    def test_greets_by_name(self):
        self.assertEqual(greeting(" Ann "), "Hello, Ann!")
        self.assertRaises(ValueError, greeting, " ")

    def test_counts_words(self):
        self.assertEqual(count_words("one two\nthree"), 3)
