"""What changes in Python 3.14 and 3.15, imitated so that any Python checks it.

`.ci/release` runs the real ones.
"""

import sqlite3

import brazo as bz
from brazo.compiler import pipeline


def test_a_store_opens_where_sqlites_options_are_keyword_only(tmp_path, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda database, **named: connect(database, **named))
    with bz.open(tmp_path / "shop.db") as store:
        assert store.create("x", ["a"]).decide().arm == "a"


def test_the_hooks_fit_where_python_adds_a_function_to_each_annotated_class(monkeypatch):
    library = pipeline.LinkOnlyLibrary
    monkeypatch.setattr(library, "__annotate_func__", lambda format: {}, raising=False)
    pipeline.try_hooks()
