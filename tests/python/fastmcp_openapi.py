"""Serves an OpenAPI document with FastMCP, for the benchmark.

Usage: TOKEN=… fastmcp_openapi.py DOCUMENT ORIGIN
"""

import json
import os
import sys
from pathlib import Path

import httpx2
from fastmcp import FastMCP

document, origin = sys.argv[1:]
client = httpx2.AsyncClient(base_url=origin, headers={"Authorization": f"Bearer {os.environ['TOKEN']}"})
FastMCP.from_openapi(json.loads(Path(document).read_text()), client).run(show_banner=False)
