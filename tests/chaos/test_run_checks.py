"""The promises about schedules, webhooks, forms, files, phones and reloads can be seen to fail."""

import pytest

from tests.chaos.evidence import LADDER, Answer, Job, Post, Ring, Sighting, Upset, digests
from tests.chaos.promises import (
    ALTERED,
    DEADLINE,
    DOUBLED,
    LOST,
    ONE_RUN,
    OWN_PAGE,
    RELOAD,
    RINGING,
    RUNG,
)
from tests.chaos.test_checker import broken, said


def ended(kind, got, **more):
    job = Job("job1", kind, is_acknowledged=True, **more)
    job.sightings = [Sighting("first", got, 0, at) for at in (8, 9)]
    job.posts.append(said("Result of job1: done"))
    assert not broken(job)
    return job


def sent(data, at=1):
    return Post("slack", "room", at, [""], files=digests({"a": data}))


@pytest.fixture
def files():
    return ended("file", digests({"a": b"123"}), files={"a": b"123"}, posts=[sent(b"321")])


@pytest.fixture
def ladder():
    rings = [Ring(rung, "kim", at, ended_at=7) for at, rung in enumerate(LADDER)]
    more = {"audience": ["kim"], "rungs": LADDER, "answers": [Answer("kim", "Resolve", 6, 6.1)]}
    return ended("ladder", ["Resolve", "kim"], rings=rings, **more)


@pytest.mark.parametrize(
    ("kind", "promise"),
    [("schedule", DEADLINE), ("webhook", LOST), ("form", LOST), ("reload", RELOAD)],
)
def test_a_run_must_start_and_end(kind, promise):
    assert broken(Job("job1", kind, is_acknowledged=True)) == {promise}


def test_a_second_run_is_noticed_though_it_says_nothing():
    job = ended("schedule", None)
    job.sightings[1].run = "second"
    assert broken(job) == {ONE_RUN}


def test_every_reply_to_a_delivery_must_name_the_same_run():
    job = ended("webhook", {}, given={}, receipts=["r1", "r1"])
    job.receipts.append("r2")
    assert broken(job) == {ONE_RUN}


def test_a_replay_must_get_the_values_that_were_entered():
    job = ended("form", {"hours": 2}, given={"hours": 2})
    job.sightings[1].given = {"hours": "2"}
    assert broken(job) == {ALTERED}


def test_a_run_that_starts_after_a_reload_must_have_the_edit():
    job = ended("webhook", None)
    job.edition = 1
    assert broken(job) == {RELOAD}


def test_a_file_must_reach_the_code_whole_unless_its_sender_is_told(files):
    files.sightings, files.posts[0].files = [Sighting("first", {}, 0, 8)], {}
    assert broken(files) == {ALTERED, LOST}
    files.posts.append(said("I could not take a (3 bytes)."))
    assert not broken(files)


@pytest.mark.parametrize(
    ("posts", "promise"),
    [([], LOST), ([sent(b"32")], ALTERED), ([sent(b"321"), sent(b"321", 2)], DOUBLED)],
)
def test_a_file_must_go_out_whole_and_once(files, posts, promise):
    files.posts[:1] = posts
    assert broken(files, Upset("kill", 1.1, 1.1)) == {promise}


def test_no_rung_may_be_lost(ladder):
    del ladder.rings[1]
    assert broken(ladder) == {RUNG}


@pytest.mark.parametrize(
    ("rung", "at", "upset", "expected"),
    [
        ("sms", 7.5, Upset("kill", 1.1, 1.1), {RUNG}),
        ("call", 7.5, Upset("kill", 2.1, 2.1), {RUNG}),
        ("call", 7.5, Upset("pause", 1.9, 7), set()),
        ("pushover", 7.5, Upset("kill", 0.1, 0.1), set()),
        ("pushover", 7.5, Upset("kill", 6, 6), {RUNG}),
        ("pushover", 6.5, Upset("kill", 0.1, 0.1), {RUNG}),  # The first is still ringing.
    ],
)
def test_a_rung_rings_twice_only_in_a_documented_window(ladder, rung, at, upset, expected):
    ladder.rings.append(Ring(rung, "kim", at, ended_at=8))
    assert broken(ladder, upset) == expected


@pytest.mark.parametrize(
    "answers", [[], [Answer("kim", "Acknowledge", 6)], [Answer("lee", "Resolve", 6)]]
)
def test_a_page_must_end_with_an_answer_that_was_given_to_it(ladder, answers):
    ladder.answers = answers
    assert broken(ladder) == {OWN_PAGE}


@pytest.mark.parametrize("call", [Ring("call", "kim", 2), Ring("call", "kim", 20, ended_at=21)])
def test_nothing_may_ring_once_the_page_is_answered(ladder, call):
    ladder.rings[2] = call
    assert broken(ladder) == {RINGING}
