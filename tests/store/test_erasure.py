"""Forgetting a unit, and deleting or archiving an experiment."""

import sqlite3
from contextlib import closing

import pytest
from visitors import HOUR, Shop

import brazo as bz

SECRETS = (b"ana@example.org", b"order-of-ana", b"Zaragoza")


def file_bytes(path):
    return b"".join(file.read_bytes() for file in path.parent.glob(path.name + "*"))


def fill(shop):
    """Ana comes first, so that her row is moved about as the tables grow."""
    plain = shop.create(name="plain", reward="real")
    personal = shop.create(name="personal", context=True)
    shop.create(name="reserved").decide_many(["ana@example.org"], prefetch=True)
    for experiment in (plain, personal):
        experiment.decide("ana@example.org", context={"city": "Zaragoza", "device": "phone"})
        experiment.reward(unit="ana@example.org", value=1, event="order-of-ana")
        for batch in range(6):
            units = [f"a{k}-{batch}" for k in range(250)]
            experiment.decide_many(units, contexts=[{"city": "Lugo", "device": "phone"}] * 250)
            experiment.reward_many([(None, unit, 1) for unit in units[::5]])
    shop.now += HOUR
    return [experiment.status() for experiment in (plain, personal)]


def test_a_forgotten_unit_is_in_no_table_and_no_export(shop):
    before = fill(shop)
    assert shop.store.forget("ana@example.org", "nobody") == 2
    with shop.store.transaction() as sql:
        tables = ("decisions", "reservations", "lessons", "models", "history", "findings")
        stored = repr([sql.execute(f"SELECT * FROM {table}").fetchall() for table in tables])
    assert [secret for secret in SECRETS if secret.decode() in stored] == []
    assert "Lugo" in stored
    for name, was in zip(("plain", "personal"), before, strict=True):
        experiment = shop.store[name]
        assert experiment.export()["unit"].str.starts_with("a").sum() == len(experiment.export())
        assert len(experiment.export()) == 1500
        for status, total in ((was, 301), (experiment.status(), 300)):
            assert sum(arm["n"] * arm["mean"] for arm in status["arms"]) == pytest.approx(total)
        assert experiment.reward(unit="ana@example.org") == "unknown"
        assert experiment.decide("new", context={"city": "Lugo"}).reason == "drawn"


def test_nothing_is_left_in_the_bytes_while_another_store_is_open(tmp_path):
    shop = Shop(tmp_path / "shop.db", timeout=5)
    with shop.store, bz.open(shop.path, clock=lambda: shop.now) as other:
        fill(shop)
        other["personal"].status()
        assert all(secret in file_bytes(shop.path) for secret in SECRETS)
        shop.store.forget("ana@example.org")
        assert [secret for secret in SECRETS if secret in file_bytes(shop.path)] == []
        # The other process's model is saved again, and must not bring the category back.
        other["personal"].decide_many([None] * 1200, contexts=[{"city": "Lugo"}] * 1200)
        shop.now += HOUR
        other["personal"].status()
        assert b"Zaragoza" not in file_bytes(shop.path)
        shop.store.delete("personal")
        shop.store.delete("plain")
        assert b"Lugo" not in file_bytes(shop.path)


def test_a_reader_that_keeps_the_bytes_is_reported(tmp_path):
    with bz.open(path := tmp_path / "shop.db", timeout=0.05) as store:
        store.create("x", ["a", "b"]).decide("ana@example.org")
        with closing(sqlite3.connect(path, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM decisions").fetchall()
            with pytest.raises(bz.StoreError, match="keeps old bytes"):
                store.forget("ana@example.org")
        store.forget("ana@example.org")
        assert b"ana@" not in file_bytes(path)
        with store.transaction(), pytest.raises(bz.InputError, match="outside any transaction"):
            store.forget("ana@example.org")


@pytest.mark.parametrize("silence", [0, "missing"])
def test_a_unit_forgotten_in_its_window_counts_as_nothing(shop, silence):
    experiment = shop.create("a", silence=silence)
    for unit in "xyz":
        experiment.decide(unit)
    experiment.reward_many([(None, "y", 1), (None, "z", 1)])
    shop.store.forget("x")
    shop.now += HOUR
    (arm,) = experiment.status()["arms"]
    assert [arm[key] for key in ("decisions", "forgotten", "n", "missing", "mean")] == [
        3,
        1,
        2,
        0,
        1,
    ]


def test_a_deleted_name_is_free_and_old_handles_fail(shop):
    old = shop.create()
    old.decide("u")
    with bz.open(shop.path) as other:
        other.delete("x")
        assert (list(shop.store), len(shop.store), "x" in shop.store) == ([], 0, False)
        other.create("x", ["c", "d"])
    assert shop.store["x"].status()["decisions"] == 0
    assert shop.store["x"].decide("u").arm in "cd"
    with pytest.raises(KeyError, match="deleted"):
        old.decide("u")


def test_an_archived_experiment_still_answers(shop):
    experiment = shop.create()
    with pytest.raises(bz.InputError, match="Pause or conclude"):
        experiment.archive()
    experiment.conclude("b")
    experiment.archive()
    assert (shop.store.listed(), shop.store.listed(True)) == ([], ["x"])
    assert experiment.decide("u").arm == "b"
    experiment.resume()
    assert shop.store.listed() == ["x"]


def test_the_command_line(cli, tmp_path):
    def run(*words):
        status, out, errors = cli("experiment", *words, "--db", tmp_path / "shop.db")
        assert status == 0, errors
        return out

    assert "90%" in run("create", "otoño", "--arms", "a,b", "--split", "90/10", "--exposure", "5%")
    assert "25%" in run("set-split", "otoño", "3,1")
    run("set-exposure", "otoño", "1")
    with bz.open(tmp_path / "shop.db") as store:
        store["otoño"].decide_many(["u", "v", "w"])
    assert run("forget", "u", "v") == "Erased: 2.\n"
    assert 'serves "b" to everyone' in run("pause", "otoño", "b", "--everyone")
    run("archive", "otoño")
    assert run("delete", "otoño").strip() == ""
