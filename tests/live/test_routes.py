"""The HTTP service, against one real server."""

import io
import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import regretless as rl
from regretless.limits import LARGEST_BODY
from tests.live.servers import ADMIN, CLIENT, eventually


def test_from_creation_to_a_winner(server):
    path = server.create(arms=["old", "new"], policy="thompson", min_share=0.2, holdout=0.1)
    for _ in range(10):
        made = server.client.post(f"{path}/decisions/batch", json=[{}] * 100).json()
        rewards = [
            {"id": each["id"], "reward": at % 10 < (7 if each["arm"] == "new" else 1)}
            for at, each in enumerate(made)
        ]
        receipts = server.client.post(f"{path}/rewards/batch", json=rewards).json()
        assert receipts == [{"status": "counted", "repeated": False}] * 100
    one = server.client.post(f"{path}/decisions", json={"unit": 17, "among": ["old"]}).json()
    assert one == {"id": one["id"], "arm": "old", "probability": 1}
    for repeated in (False, True):
        receipt = server.client.post(f"{path}/rewards", json={"id": one["id"], "reward": 0})
        assert receipt.json() == {"status": "counted", "repeated": repeated}

    shown = server.admin.get(path).json()
    assert [shown[key] for key in ("decisions", "rewards", "pending")] == [1_001, 1_001, 0]
    with rl.Experiment(shown["name"], store=server.store) as shop:
        assert shown["arms"] == shop.summary().to_dicts()
        parquet = server.admin.get(f"{path}/log", params={"format": "parquet"}).content
        assert pl.read_parquet(io.BytesIO(parquet)).equals(shop.log())
    rewards = server.admin.get(f"{path}/log", params={"rewards": True}).content
    assert pl.read_csv(io.BytesIO(rewards)).height == 1_001
    assert server.admin.get(f"{path}/analysis").json()["winner"] == "new"
    assert server.admin.get(f"{path}/gain").json()["comparisons"][0]["arm"] == "policy"
    assert server.admin.post(f"{path}/stop").json()["winner"] == "new"
    assert server.client.post(f"{path}/decisions").json()["arm"] == "new"


def test_managing(server):
    path = server.create()
    assert server.admin.put(path, json={"arms": ["a", "b"], "reward_mode": "outcomes"}).is_success
    for unit in "uvw":
        made = server.client.post(f"{path}/decisions", json={"unit": unit}).json()
        server.client.post(f"{path}/rewards", json={"id": made["id"], "reward": 1})
    changed = server.admin.patch(path, json={"add": ["c"], "pause": ["a"], "policy": "ucb"}).json()
    assert [arm["status"] for arm in changed["arms"]] == ["paused", "active", "active"]
    assert server.admin.post(f"{path}/rebuild").json() == changed
    assert server.admin.post(f"{path}/erase", json={"units": ["u"]}).json() == {"erased": 1}
    pruned = server.admin.post(f"{path}/prune", json={"before": "2999-01-01T00:00Z"})
    assert pruned.json() == {"pruned": 2}
    assert changed["name"] in server.admin.get("/experiments").json()["experiments"]
    assert server.admin.delete(path).is_success
    assert server.admin.get(path).status_code == 404
    assert server.client.post(f"{path}/decisions").status_code == 404


def test_conversions_close_by_the_real_clock(server):
    path = server.create(reward_mode="conversions", wait_seconds=0.2)
    key = server.client.post(f"{path}/decisions").json()["id"]
    eventually(lambda: server.admin.get(path).json()["pending"] == 0)
    late = server.client.post(f"{path}/rewards", json={"id": key, "reward": 1})
    assert late.json()["status"] == "late"
    shown = server.admin.get(path).json()
    assert (shown["late"], {arm["mean"] for arm in shown["arms"]}) == (1, {0, None})


def test_every_route_but_health_needs_a_key_and_the_clients_opens_few(server):
    name, allowed = server.create().rpartition("/")[2], set()
    paths = server.admin.get("/openapi.json").json()["paths"] | {"/openapi.json": ["get"]}
    with server.caller() as nobody, server.caller(ADMIN + "x") as stranger:
        for route, method in ((key, each) for key in paths for each in paths[key]):
            path = route.format(name=name)
            for caller in (nobody, stranger):
                assert caller.request(method, path).status_code == (
                    200 if path == "/health" else 401
                )
            if server.client.request(method, path).status_code != 403:
                allowed.add(route.removeprefix("/experiments/{name}"))
        assert nobody.get("/", auth=("anyone", ADMIN)).status_code == 200
        assert nobody.post(f"/experiments/{name}/stop", auth=("", ADMIN)).status_code == 401
        assert nobody.post(
            f"/experiments/{name}/decisions", headers={"X-API-Key": CLIENT}
        ).is_success
    own = {"/decisions", "/decisions/batch", "/rewards", "/rewards/batch", "/health"}
    assert allowed == own | {"/ofrep/v1/evaluate/flags", "/ofrep/v1/evaluate/flags/{name}"}


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "message"),
    [
        ("PUT", "", {"arms": ["a", "b"]}, 422, "Say how rewards are reported"),
        ("PUT", "", {"arms": ["a", "b"], "reward_mode": "conversions"}, 422, "wait_seconds"),
        ("PUT", "", {"arms": ["a", "c"], "reward_mode": "outcomes"}, 409, "exists, with arms"),
        ("PUT", "2", {"arms": [*range(10_001)], "reward_mode": "outcomes"}, 422, "10000"),
        ("PUT", "2", {"arms": ["a"], "reward_mode": "outcomes", "history": "x"}, 422, "no setting"),
        ("PUT", "2", {"arms": ["a"], "reward_mode": "outcomes", "self": 1}, 422, "no setting"),
        ("PUT", "2", ["a", "b"], 422, "JSON object"),
        ("PATCH", "", {"goal": "minimize"}, 422, "no setting 'goal'"),
        ("PATCH", "", {"retire": ["a", "b"]}, 409, "no arm on offer"),
        ("POST", "/decisions", b"{unit: 1}", 422, "Invalid JSON"),
        ("POST", "/decisions", b"\xff", 422, "Invalid JSON"),
        ("POST", "/decisions", b'{"context": ' + b"[" * 9_999, 422, "recursion"),
        ("POST", "/decisions", b'{"context": {"x": 1e999}}', 422, "finite"),
        ("POST", "/decisions", {"among": [["a"]]}, 422, "list of 1 to"),
        ("POST", "/decisions", {"context": [0] * 2_049}, 422, "2,048"),
        ("POST", "/decisions", [{}], 422, "an object"),
        ("POST", "/decisions/batch", [{}] * 10_001, 422, "10000"),
        ("POST", "/rewards", b'{"id": "x", "reward": NaN}', 422, "finite"),
        ("POST", "/rewards", {"id": "y", "reward": 1}, 404, "no decision 'y'"),
        ("POST", "/rewards", {"id": "x", "reward": 0}, 409, "its own event"),
        ("POST", "2/decisions", {}, 404, "no experiment"),
        ("POST", "%00/decisions", {}, 422, "printable"),
        ("POST", "/prune", {"before": "2027-01-01"}, 422, "timezone"),
        ("GET", "/log?format=xlsx", b"", 422, "'csv' or 'parquet'"),
        ("GET", "/decisions", b"", 405, "/docs lists the routes"),
        ("GET", "/nothing", b"", 404, "/docs lists the routes"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_errors_are_json_that_names_the_cause(server, method, route, body, status, message):
    path = server.create()
    server.client.post(f"{path}/decisions", json={"id": "x"})
    server.client.post(f"{path}/rewards", json={"id": "x", "reward": 1})
    before = server.admin.get(path).json()
    content = body if isinstance(body, bytes) else json.dumps(body)
    answer = server.admin.request(method, path + route, content=content)
    assert (answer.status_code, message in answer.json()["error"]) == (status, True), answer.text
    assert server.admin.get(path).json() == before


def test_a_client_does_not_learn_the_other_experiments_names(server):
    name = server.create("a-secret-launch").rpartition("/")[2]
    assert name not in server.client.post("/experiments/none/decisions").text


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused_before_it_is_all_sent(server, chunked):
    size, url = LARGEST_BODY + 1, server.client.base_url
    head = f"POST /experiments/x/decisions HTTP/1.1\r\nHost: x\r\nX-API-Key: {CLIENT}\r\n"
    start = f"Transfer-Encoding: chunked\r\n\r\n{2 * size:x}\r\n" + " " * size
    with socket.create_connection((url.host, url.port), timeout=20) as line:
        line.sendall((head + (start if chunked else f"Content-Length: {size}\r\n\r\n")).encode())
        assert line.recv(100).startswith(b"HTTP/1.1 413")
    assert server.client.post("/experiments/x/decisions", content=b" " * size).status_code == 413


def test_concurrent_requests_share_commits_but_not_their_faults(server):
    def samples():
        families = text_string_to_metric_families(server.admin.get("/metrics").text)
        return {
            (each.name, *each.labels.values()): each.value
            for family in families
            for each in family.samples
        }

    path, before = server.create('we"ird {name}'), samples()
    bodies = [{"id": at // 2, "among": ["a", "b" if at % 5 else "z"]} for at in range(0, 600, 2)]
    with ThreadPoolExecutor(30) as pool:
        answers = [
            *pool.map(lambda body: server.client.post(f"{path}/decisions", json=body), bodies)
        ]
    assert [each.json().get("id") for each in answers] == [
        None if "z" in body["among"] else str(body["id"]) for body in bodies
    ]
    added = {key: value - before.get(key, 0) for key, value in samples().items()}
    assert added["regretless_decisions_total", 'we"ird {name}'] == 240
    assert added["regretless_request_seconds_count", "/experiments/{name}/decisions", "422"] == 60
    assert added["regretless_commit_size_count",] < added["regretless_commit_size_sum",] == 300


def test_only_the_allowed_origin_gets_through_from_a_browser(server):
    with server.caller() as browser:
        for origin, status in [("https://shop.example", 200), ("https://other.example", 400)]:
            asked = {"Origin": origin, "Access-Control-Request-Method": "POST"}
            asked["Access-Control-Request-Headers"] = "authorization"
            assert browser.options("/ofrep/v1/evaluate/flags", headers=asked).status_code == status


def test_bodies_of_unstated_length_count_toward_overload(server):
    url, size = server.client.base_url, LARGEST_BODY - 100
    head = f"POST /experiments/x/decisions HTTP/1.1\r\nHost: x\r\nX-API-Key: {CLIENT}\r\n"
    unfinished = f"{head}Transfer-Encoding: chunked\r\n\r\n{2 * size:x}\r\n" + " " * size
    with ExitStack() as held:
        lines = [
            held.enter_context(socket.create_connection((url.host, url.port))) for _ in range(17)
        ]
        for line in lines:
            line.sendall(unfinished.encode())
        assert select.select(lines, [], [], 60)[0][0].recv(100).startswith(b"HTTP/1.1 503")
    eventually(lambda: "in_flight 0.0" in server.admin.get("/metrics").text)
    assert (
        server.client.post("/experiments/x/decisions", content=b"{}".ljust(size)).status_code == 404
    )
