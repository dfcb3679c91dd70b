"""A running server outlasts damage to its index."""

from pathlib import Path

import pytest
from serving import colours

from mstan_plugin import cache


@pytest.mark.filterwarnings("ignore:.*index is damaged")
def test_a_search_mends_it(folder, start, monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    client = start().settle()
    expected, made = client.spans("red"), colours.Colours.rows_made
    for index in client.service.library._indexes.values():
        index.database._all("PRAGMA wal_checkpoint(TRUNCATE)")
        index.database._all("PRAGMA shrink_memory")  # as a large index outgrows SQLite's own cache
    (file,) = Path("cache/indexes").glob("*.sqlite")
    file.write_bytes(bytes(file.stat().st_size))
    assert client.spans("red") == expected == [("a.mp4", 10, 18)] and client.spans("green")
    assert client.read("status")["indexed"] == 2 and colours.Colours.rows_made == made
    assert file.read_bytes().startswith(b"SQLite")
