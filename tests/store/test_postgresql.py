"""What is particular to PostgreSQL. The ledger's own tests run on it too, through `place`."""

import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import psycopg
import pytest
from postgresql import PGBOUNCER, pgbouncer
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
            # The question has the time of the export.
            exports = [each[name].export().drop("brazo_question").rows() for each in (there, here)]
            assert exports[0] == exports[1] != []
            assert there[name].status()["arms"] == here[name].status()["arms"]


def test_an_experiment_waits_only_for_its_own_writer(postgres):
    url = postgres.new_database()
    with bz.open(url) as busy:
        for name in "ab":
            busy.create(name, ["x", "y"])
        with busy.transaction("a"), bz.open(url, timeout=0.3) as other:
            first = busy["a"].decide("u")
            other["b"].decide("u"), other.create("c", ["x"])
            with pytest.warns(RuntimeWarning, match="keeps old copies"):
                other.delete("c")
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


def flags(address, unit):
    body = {"context": {"targetingKey": unit}}
    place = f"{address}/ofrep/v1/evaluate/flags"
    reply = httpx.post(place, json=body, headers=ADMIN, trust_env=False, timeout=30)
    return {flag["key"]: "value" in flag for flag in reply.json().get("flags", ())}


def test_the_bulk_route_holds_up_nothing_while_one_experiment_is_held(postgres):
    """There are more experiments than the service has connections."""
    url, names = postgres.new_database(), [f"e{k}" for k in range(12)]
    others = [name for name in names if name != "e5"]
    with (
        bz.open(url) as store,
        served("--db", url) as (_, address, _),
        ThreadPoolExecutor(16) as pool,
    ):
        for name in names:
            store.create(name, ["x", "y"])
        assert flags(address, "first") == dict.fromkeys(names, True)
        with store.transaction("e5"):
            held = pool.submit(ask, address, "e5/decisions")
            pages = [pool.submit(flags, address, f"u{k}") for k in range(3)]
            time.sleep(0.2)
            answers = pool.map(lambda name: ask(address, f"{name}/decisions"), others)
            assert {answer.status_code for answer in answers} == {200}
            for page in pages:
                assert page.result() == {**dict.fromkeys(others, True), "e5": False}
            assert not held.done()
        assert held.result().status_code == 200
        assert flags(address, "last") == dict.fromkeys(names, True)


ERASED = [f"gone{k}@example.org" for k in range(20)]


def fill_and_analyze(store, url):
    """There are few units, since PostgreSQL would compress a long sample out of recognition."""
    experiment = store.create("x", ["a", "b"])
    experiment.decide_many(ERASED + [f"kept{k}@example.org" for k in range(20)])
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ANALYZE")
    assert "gone" in samples(url)
    return experiment


def samples(url):
    with psycopg.connect(url) as connection:
        query = "SELECT pg_stats::text FROM pg_stats WHERE schemaname = 'brazo'"
        return str(connection.execute(query).fetchall())


def files_with_erased(postgres, url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        query = "SELECT oid FROM pg_database WHERE datname = current_database()"
        folder = Path(postgres.folder, "data", "base", str(connection.execute(query).fetchone()[0]))
    return [
        file.name
        for file in folder.iterdir()
        if any(unit.encode() in file.read_bytes() for unit in ERASED[:3])
    ]


@pytest.fixture
def owned(postgres):
    """A database, and its URL for an owner who is no superuser."""
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute(f"CREATE ROLE {name} LOGIN; ALTER DATABASE {name} OWNER TO {name}")
    return url, f"{url}&user={name}"


@pytest.mark.parametrize("erasure", ["forget", "delete"])
def test_an_erasure_leaves_no_sample_and_no_old_row(postgres, owned, erasure):
    url, as_owner = owned
    with bz.open(as_owner) as store:
        experiment = fill_and_analyze(store, url)
        assert len(files_with_erased(postgres, url)) == 3  # the table, an index and the samples
        if erasure == "forget":
            assert store.forget(*ERASED) == 20
            assert experiment.reward(unit="kept3@example.org") == "accepted"
        else:
            store.delete("x")
    assert "gone" not in samples(url)
    assert files_with_erased(postgres, url) == []


def test_an_older_transaction_that_keeps_old_rows_is_reported(postgres):
    url = postgres.new_database()
    with bz.open(url, timeout=0.3) as store:
        fill_and_analyze(store, url)
        with psycopg.connect(url) as other:
            other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            with pytest.warns(RuntimeWarning, match="an older transaction"):
                assert store.forget(*ERASED) == 20
        assert files_with_erased(postgres, url) != []
    with bz.open(url) as store:
        store.forget("anyone")
    assert files_with_erased(postgres, url) == []


@pytest.mark.parametrize("lacking", ["tables", "database"])
def test_a_role_that_cannot_remove_old_copies_says_so(postgres, lacking):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as owner:
        name = owner.info.dbname
        owner.execute(f"CREATE ROLE {name} LOGIN; GRANT ALL ON DATABASE {name} TO {name}")
        limited = f"{url}&user={name}"
        with bz.open(url if lacking == "tables" else limited) as store:
            fill_and_analyze(store, url)
        owner.execute(f"GRANT ALL ON SCHEMA brazo TO {name}")
        owner.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA brazo TO {name}")
    with (
        served("--db", limited) as (_, address, _),
        bz.connect(address, "admin-token", timeout=20) as service,
        pytest.warns(RuntimeWarning, match=f"does not own the {lacking}"),
    ):
        assert service.forget(*ERASED) == 20


@pytest.mark.parametrize("size", [1, 3])
def test_a_store_works_through_pgbouncer_and_leaves_nothing_in_its_sessions(postgres, size):
    if not PGBOUNCER:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")
    url = postgres.new_database()

    def sessions(pooled):
        """What another program finds in each of the pool's sessions."""
        query = (
            "SELECT name, setting FROM pg_settings "
            "UNION ALL SELECT name, statement FROM pg_prepared_statements"
        )
        others = [psycopg.connect(pooled) for _ in range(size)]
        found = {row for other in others for row in other.execute(query)}
        for other in others:
            other.commit()
            other.close()
        return found

    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(f"ALTER DATABASE {owner.info.dbname} SET synchronous_commit = off")
    with pgbouncer(postgres, size) as through:
        before, shop = sessions(pooled := through(url)), Shop(pooled)
        with shop.store as store, bz.open(pooled, clock=lambda: shop.now) as second:
            experiment = fill_and_analyze(store, url)
            for k in range(12):
                made = experiment.decide(k)
                assert second["x"].reward_many([(made.id, 1)] * 2) == ["accepted", "duplicate"]
            assert sessions(pooled) == before
            assert store.database.read("SHOW synchronous_commit") == [("on",)]
            assert store.forget(*ERASED) == 20
            shop.now += 10**6
            assert len(experiment.export()) == 32
            assert sessions(pooled) == before
    assert files_with_erased(postgres, url) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("local all s3cr3t reject\nlocal all all trust", "pg_hba.conf rejects connection for host"),
        ("local all brazo trust", r'no pg_hba.conf entry for host "\[local\]"'),
        ("local all all trust", r"role \(name hidden\) is not permitted to log in"),
    ],
)
def test_a_refusal_gives_the_servers_cause_and_no_password(postgres, change, cause):
    """The password is also given as the user, as a mistyped URL would give it."""
    rules, url = Path(postgres.folder, "data", "pg_hba.conf"), postgres.url("postgres")
    usual = rules.read_text()

    def load(text):
        rules.write_text(text)
        with psycopg.connect(url, autocommit=True) as owner:
            loaded = owner.execute("SELECT pg_conf_load_time()").fetchone()
            owner.execute("SELECT pg_reload_conf()")
            while owner.execute("SELECT pg_conf_load_time()").fetchone() == loaded:
                time.sleep(0.01)

    with psycopg.connect(url) as owner:
        owner.execute("DROP ROLE IF EXISTS s3cr3t; CREATE ROLE s3cr3t NOLOGIN")
    load(change)
    try:
        with pytest.raises(bz.StoreError, match=cause) as caught:
            bz.open(url.replace("brazo@", "s3cr3t:s3cr3t@"))
    finally:
        load(usual)
    assert ("s3cr3t" in str(caught.value), caught.value.__context__) == (False, None)
