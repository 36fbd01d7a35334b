"""OFREP, through OpenFeature's own client."""

import pytest
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

import regretless as rl
from tests.live.servers import CLIENT

BULK = "/ofrep/v1/evaluate/flags"


@pytest.fixture
def flags(server):
    provider = OFREPProvider(
        server.url, headers_factory=lambda: {"Authorization": f"Bearer {CLIENT}"}
    )
    provider.session.trust_env = False
    api.set_provider_and_wait(provider)
    yield api.get_client()
    api.shutdown()
    provider.session.close()


def test_a_flag_is_a_decision_that_can_be_rewarded(server, flags):
    path = server.create("banner", arms=["red", "green"])
    visitor = EvaluationContext("visitor-17", {"country": "DE", "cart": {"items": 2}})
    first, again = (flags.get_string_details("banner", "none", visitor) for _ in range(2))
    assert (first.error_code, first.variant, first.reason) == (None, first.value, "SPLIT")
    assert (again, first.flag_metadata["probability"]) == (first, 0.5)
    reward = {"id": first.flag_metadata["decision_id"], "reward": 1}
    assert server.client.post(f"{path}/rewards", json=reward).is_success
    with rl.Experiment("banner", store=server.store) as shop:
        logged = shop.log().select("unit", "arm", "reward", "^context.*$").rows()
    assert logged == [("visitor-17", first.value, 1, "DE", 2)]


@pytest.mark.parametrize(
    ("kind", "arms"), [("boolean", [True, False]), ("integer", [5, 10]), ("float", [0.5, 1.0])]
)
def test_flags_of_other_types(server, flags, kind, arms):
    server.create(kind, arms=arms)
    evaluate = getattr(flags, f"get_{kind}_details")
    details = [evaluate(kind, arms[0], EvaluationContext(str(unit))) for unit in range(20)]
    assert {(each.value, each.variant) for each in details} == {(x, str(x).lower()) for x in arms}


@pytest.mark.parametrize(
    ("flag", "context", "code", "message"),
    [
        ("unknown", EvaluationContext("v"), "FLAG_NOT_FOUND", "no experiment 'unknown'"),
        ("known", None, "TARGETING_KEY_MISSING", "targetingKey"),
        ("known", EvaluationContext(None, {"x": 1}), "TARGETING_KEY_MISSING", "targetingKey"),
        ("known", EvaluationContext("v", {"x": 1e99}), "INVALID_CONTEXT", "'x'"),
    ],
)
def test_errors_reach_the_client_with_their_details(server, flags, flag, context, code, message):
    server.create("known")
    details = flags.get_string_details(flag, "fallback", context)
    assert (details.value, details.error_code.value) == ("fallback", code)
    assert message in details.error_message


def test_bulk_evaluation_is_no_exposure(server, flags):
    paths = [server.create(name, arms=[*map(str, range(100))]) for name in ("one", "two")]
    body = {"context": {"targetingKey": "w", "plan": "pro"}}
    answer = server.client.post(BULK, json=body)
    fetched = {flag["key"]: flag for flag in answer.json()["flags"]}
    assert fetched["one"]["metadata"] == {"probability": pytest.approx(0.01)}
    unchanged = {"If-None-Match": answer.headers["ETag"]}
    assert server.client.post(BULK, json=body, headers=unchanged).status_code == 304
    assert [server.admin.get(path).json()["decisions"] for path in paths] == [0, 0]

    assert flags.get_string_value("one", "", EvaluationContext("w")) == fetched["one"]["value"]
    assert [server.admin.get(path).json()["decisions"] for path in paths] == [1, 0]
    assert server.client.post(BULK, json=body, headers=unchanged).status_code == 200
    assert server.client.post(f"{paths[1]}/decisions", json={"context": [1, 2]}).is_success
    broken = server.client.post(BULK, content=b"{")
    assert (broken.status_code, broken.json()["errorCode"]) == (400, "PARSE_ERROR")
