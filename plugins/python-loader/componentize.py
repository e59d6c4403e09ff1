"""Starts componentize-py. Its own script stops working when the plugin's folder is moved."""

import componentize_py

componentize_py.script()
