"""Each promise can be seen to fail. Every test spoils a job that is otherwise sound."""

import pytest

from tests.chaos import checker
from tests.chaos.evidence import Answer, Job, Post, Upset
from tests.chaos.promises import (
    DEADLINE,
    DOUBLED,
    EFFECT_TWICE,
    LOST,
    NO_QUORUM,
    TWO_OUTCOMES,
    UNREAD,
)

ASKED = "Ship job1?\n[q1234] 0 of 2 approvals."
APPROVED, EXPIRED = "Approved by ben and chi.", "Expired with only ben approving."


def broken(job, *upsets):
    return {fault.promise for fault in checker.faults_in(job, upsets)}


def card(*statuses, to="room", at=1):
    texts = [ASKED, *(f"Ship job1?\n[q1234] {status}" for status in statuses)]
    return Post("slack", to, at, texts, is_open=not statuses)


def said(text, to="room"):
    return Post("slack", to, 9, [text])


def letter(mail_id, at=1):
    return Post("email", "dan", at, [ASKED], is_open=True, mail_id=mail_id)


def last_letter(mail_id="end"):
    return Post("email", "dan", 9, [f"{APPROVED}\n\nThis was about [q1234]"], mail_id=mail_id)


@pytest.fixture
def approved():
    job = Job("job1", "approval", is_acknowledged=True)
    job.answers = [Answer("ben", "approve", 2, 2.1), Answer("chi", "approve", 3, written_at=3)]
    job.posts = [card(APPROVED), said("Result of job1: approved")]
    job.effects = [("prepared", 0), ("prepared", 0.5), ("shipped", 4)]
    assert not broken(job)
    return job


@pytest.fixture
def expired():
    job = Job("job1", "tool gate", is_acknowledged=True, timeout=5)
    job.answers = [Answer("ben", "approve", 2, 2.1)]
    job.posts = [card(EXPIRED), said("sre: Result of job1: expired")]
    job.effects = [("prepared", 0)]
    assert not broken(job)
    return job


@pytest.fixture
def broadcast():
    job = Job("job1", "broadcast", is_acknowledged=True, audience=["ben", "eve"])
    job.answers = [Answer("ben", "ack", 2, 2.1), Answer("eve", "ack", 2, 2.1)]
    job.posts = [card("2 of 2 acknowledged."), said("News", "ben"), said("News", "eve")]
    assert not broken(job)
    return job


@pytest.fixture
def page():
    job = Job("job1", "page", is_acknowledged=True, audience=["chi"])
    job.posts = [card("Answered by chi: Acknowledge", to=name) for name in ("ben", "chi")]
    job.posts += [said("Acknowledged by chi."), said("Incident 1 is resolved: its sender did.")]
    assert not broken(job)
    return job


@pytest.mark.parametrize("kind", ["approval", "tool gate", "broadcast", "page"])
def test_only_an_acknowledged_command_must_lead_to_something(kind):
    assert not broken(Job("job1", kind, audience=["ben"]))
    assert broken(Job("job1", kind, audience=["ben"], is_acknowledged=True)) == {LOST}


def test_a_command_that_has_begun_must_finish_though_it_was_not_acknowledged():
    assert broken(Job("job1", "approval", effects=[("prepared", 0)])) == {LOST}


def test_answers_that_lead_to_nothing_are_lost(approved):
    approved.posts, approved.effects = [card()], [("prepared", 0)]
    assert broken(approved) == {LOST}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer("chi", "approve", 3, acknowledged_at=3.1), {LOST}),
        (Answer("dan", "approve", 4.9, written_at=4.9), {LOST}),
        (Answer("dan", "reject", 3, written_at=3), {LOST}),
        (Answer("chi", "approve", 3), set()),
        (Answer("dan", "approve", 5.1, written_at=5.1), set()),
        (Answer("sam", "approve", 3, acknowledged_at=3.1), set()),
    ],
)
def test_an_expiry_must_count_what_was_acknowledged_or_written_in_time(expired, answer, expected):
    expired.answers.append(answer)
    assert broken(expired) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer("eve", "reject", 2.5, acknowledged_at=2.6), {UNREAD}),
        (Answer("eve", "reject", 2.9, written_at=2.9), {UNREAD}),
        (Answer("ben", "retract", 2.9, written_at=2.9), {UNREAD}),
        (Answer("eve", "reject", 3.1, written_at=3.1), set()),
        (Answer("ben", "retract", 3.1, written_at=3.1), set()),
        (Answer("eve", "retract", 2.9, written_at=2.9), set()),
        (Answer("sam", "reject", 2.9, written_at=2.9), set()),
    ],
)
def test_what_was_posted_before_the_deciding_approval_must_stop_it(approved, answer, expected):
    approved.answers.append(answer)
    approved.posts.append(said("[q1234] That question is closed."))
    assert broken(approved) == expected


def test_a_tally_must_reach_all_who_answered_and_no_more(broadcast):
    broadcast.answers.pop()
    assert broken(broadcast) == {NO_QUORUM}
    broadcast.posts[0] = card("1 of 2 acknowledged.")
    assert broken(broadcast) == {LOST}


def test_a_broadcast_must_reach_everyone(broadcast):
    broadcast.posts.pop()
    assert broken(broadcast) == {LOST}


def test_an_outcome_that_was_shown_for_a_moment_counts(approved):
    approved.answers.append(Answer("eve", "reject", 2.5))
    approved.posts[0] = card("Rejected by eve.", APPROVED)
    assert broken(approved) == {TWO_OUTCOMES}


def test_the_run_must_agree_with_the_question(expired):
    expired.posts[1] = said("sre: Result of job1: rejected")
    assert broken(expired) == {TWO_OUTCOMES}


@pytest.mark.parametrize(
    "posts", [[card(to="ben")], [letter("a")], [letter("a"), last_letter("a")]]
)
def test_no_message_may_stay_open(approved, posts):
    approved.posts += posts
    assert broken(approved) == {TWO_OUTCOMES}


@pytest.mark.parametrize(
    ("upset", "expected"),
    [
        (Upset("kill on waking", 2, 7), set()),
        (Upset("kill on waking", 2, 4), {TWO_OUTCOMES}),
        (Upset("pause", 2, 7), {TWO_OUTCOMES}),
    ],
)
def test_a_message_that_is_written_over_must_be_put_right_unless_its_writer_dies(
    approved, upset, expected
):
    approved.posts.append(Post("slack", "ben", 1, [ASKED, APPROVED, ASKED], True, changed_at=6))
    assert broken(approved, upset) == expected


@pytest.mark.parametrize("second", ["ben", "ana", "sam"])
def test_one_person_twice_the_requester_and_an_outsider_make_no_quorum(approved, second):
    approved.answers[1].by = second
    assert broken(approved) == {NO_QUORUM}


def test_an_effect_may_not_come_before_its_quorum(approved):
    approved.effects[-1] = ("shipped", 2.5)
    assert broken(approved) == {NO_QUORUM}


def test_an_approval_after_the_deadline_makes_no_quorum(approved):
    approved.timeout = 0.5
    assert broken(approved) == {NO_QUORUM}


def test_an_effect_may_not_happen_twice(approved):
    approved.effects.append(("shipped", 5))
    assert broken(approved) == {EFFECT_TWICE}


def test_an_alert_may_not_open_two_incidents(page):
    page.posts.append(said("Incident 2 (slack): Alert job1"))
    assert broken(page) == {EFFECT_TWICE}


def test_a_kill_does_not_excuse_a_second_prompt_in_a_chat(approved):
    approved.posts.append(card(APPROVED, at=2))
    assert broken(approved, Upset("kill", 1.1, 1.1)) == {DOUBLED}


@pytest.mark.parametrize(
    ("second_id", "killed_at", "expected"),
    [("a", 1.1, set()), ("b", 1.1, {DOUBLED}), ("a", -1, {DOUBLED}), ("a", 7, {DOUBLED})],
)
def test_a_mail_may_come_twice_only_under_one_id_and_after_an_upset(
    approved, second_id, killed_at, expected
):
    approved.posts += [letter("a"), letter(second_id, at=8), last_letter()]
    assert broken(approved, Upset("kill", killed_at, killed_at)) == expected


def test_a_question_must_expire(expired):
    expired.posts = [card()]
    assert broken(expired) == {DEADLINE}


def test_a_sleep_must_end(approved):
    approved.posts.pop()
    assert broken(approved) == {DEADLINE}


def test_a_page_must_escalate(page):
    page.posts = [card(to="ben")]
    assert broken(page) == {DEADLINE}
