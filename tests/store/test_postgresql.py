"""What is particular to PostgreSQL. The ledger's own tests run on it too, through `place`."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psycopg
import pytest
from serving import ADMIN, fail_under_load, served
from test_context_store import probabilities, traffic
from visitors import Shop

import brazo as bz
from brazo.store.backends.postgres import PostgresSql
from brazo.store.backends.schema import MIGRATIONS, TABLES


def test_two_services_outlive_a_kill_and_a_crash_of_the_database(postgres):
    assert fail_under_load(postgres, 1) >= 30


def test_a_store_says_when_the_server_is_down_and_then_reconnects(postgres):
    with bz.open(postgres.new_database()) as store:
        first = (experiment := store.create("x", ["a", "b"])).decide("u")
        postgres.crash()
        try:
            for _ in range(2):
                with pytest.raises(bz.StoreError):
                    experiment.decide("v")
        finally:
            postgres.start()
        assert (experiment.decide("u"), experiment.status()["decisions"]) == (first, 1)


def test_a_file_moves_there_and_back_whole(postgres, inputs, tmp_path, cli):
    shop, url = Shop(shutil.copy(inputs / "format-1.db", tmp_path)), postgres.new_database()
    traffic(shop, shop.create(context=True, policy="linear-thompson"))
    shop.store["x"].settle()
    assert cli("experiment", "move", url, "--db", shop.path)[:2] == (0, "banner\nx\n")
    assert "experiments already" in cli("experiment", "move", url, "--db", shop.path)[2]
    assert cli("experiment", "backup", tmp_path / "back.db", "--db", url)[0] == 0
    found = []
    for each in (shop, Shop(url), Shop(tmp_path / "back.db")):
        each.now, store = shop.now, each.store
        with store:
            exports = [store[name].export().rows() for name in store]
            new = store.create("new", ["a"]).decide().arm
            found.append(
                (exports, store["banner"].decide("user-0"), probabilities(store["x"]), new)
            )
    assert found == [found[0]] * 3


def test_a_database_of_format_2_opens_whole(postgres, inputs, tmp_path):
    url, file = postgres.new_database(), shutil.copy(inputs / "format-2.db", tmp_path)
    with psycopg.connect(url) as new, closing(sqlite3.connect(file)) as old:
        new.execute("CREATE SCHEMA brazo; SET search_path = brazo")
        new.execute("CREATE TABLE format AS SELECT 2 AS version")
        sql = PostgresSql(new, "")
        for step in MIGRATIONS[:2]:
            sql.execute(step)
        for table in TABLES[:6]:
            sql.load(table, old.execute(f"SELECT * FROM {table}"))
    with bz.open(url) as there, bz.open(file) as here:
        assert list(there) == list(here) != []
        for name in here:
            assert there[name].export().rows() == here[name].export().rows() != []
            assert there[name].status()["arms"] == here[name].status()["arms"]


def test_an_experiment_waits_only_for_its_own_writer(postgres):
    url = postgres.new_database()
    with bz.open(url) as busy:
        for name in "ab":
            busy.create(name, ["x", "y"])
        with busy.transaction("a"), bz.open(url, timeout=0.3) as other:
            first = busy["a"].decide("u")
            other["b"].decide("u"), other.create("c", ["x"]), other.delete("c")
            with pytest.raises(bz.StoreError, match="lock timeout"):
                other["a"].decide("u")
            with pytest.raises(bz.InputError, match="covers only"):
                busy["b"].decide("v")
        with bz.open(url, timeout=0.3) as other:
            assert other["a"].decide("u") == first
            with busy.transaction(), pytest.raises(bz.StoreError, match="lock timeout"):
                other["b"].decide("w")


def ask(address, route, method="POST"):
    place, body = f"{address}/v1/experiments/{route}", {"unit": "u"} if method == "POST" else None
    return httpx.request(method, place, json=body, headers=ADMIN, trust_env=False, timeout=30)


def test_a_service_answers_for_one_experiment_while_another_is_held(postgres):
    url = postgres.new_database()
    with (
        bz.open(url) as store,
        served("--db", url) as (_, address, _),
        ThreadPoolExecutor() as pool,
    ):
        for name in "ab":
            store.create(name, ["x", "y"])
        for request in (["a/decisions"], ["a", "DELETE"]):
            with store.transaction("a"):
                own, held = store["a"].decide("u"), pool.submit(ask, address, *request)
                while not store.database.read("SELECT 1 FROM pg_locks WHERE NOT granted"):
                    assert not held.done()
                assert (ask(address, "b/decisions").status_code, held.done()) == (200, False)
            assert held.result().json().get("id", own.id) == own.id
        assert list(store) == ["b"]


def test_a_service_makes_do_with_one_connection(postgres):
    url, names = postgres.new_database(), list("abcdef")
    with psycopg.connect(url, autocommit=True) as owner:
        database = owner.info.dbname
        owner.execute(f"CREATE ROLE few LOGIN; GRANT ALL ON DATABASE {database} TO few")
        with bz.open(limited := f"{url}{'&' if '?' in url else '?'}user=few") as store:
            for name in names:
                store.create(name, ["x", "y"])
        with served("--db", limited) as (_, address, _), ThreadPoolExecutor(6) as pool:
            owner.execute("ALTER ROLE few CONNECTION LIMIT 1")
            answers = pool.map(lambda name: ask(address, f"{name}/decisions"), names * 5)
            assert {answer.status_code for answer in answers} == {200}
