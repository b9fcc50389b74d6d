import copy
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robotlab import UsageError
from robotlab.questions import answers, rules
from robotlab.questions.model import Ask, Outcome, QuestionState
from robotlab.questions.presence import Presence
from robotlab.questions.validation import check_ask
from robotlab.questions.wording import status_line

MINUTE = 60


def steps(*pairs):
    return [{"to": to.split(), "wait": wait} for to, wait in pairs]


class Case:
    """One question, with a directory and a record of who was told when."""

    def __init__(self, *pairs, presences=(), groups=(), now=0, **fields):
        self.now, self.presences, self.groups = now, dict(presences), dict(groups)
        self.told, self.log, self.late = [], [], []
        fields = {"text": "Ship?", "form": "approval", **fields}
        self.question = QuestionState(id="q1", created_at=now, steps=steps(*pairs), **fields)
        self.record(rules.begin(self.question, now, self))

    def missing_from(self, audience, now):
        return []

    def resolve(self, audience, now, voting_on=None):
        members = (self.groups.get(name, [name]) for name in audience if name != "anyone")
        return list(dict.fromkeys(p for m in members for p in (m(now) if callable(m) else m)))

    def presence(self, person, now):
        return self.presences.get(person, Presence())

    def is_barred(self, person, question):
        return question.quorum > 1 and person == "guest"

    @property
    def status(self):
        return self.question.status

    def record(self, effects):
        for note in effects.notifications:
            self.told += [(self.now, person) for person in note.people]
            self.late += note.people if note.late else []
        self.log += effects.log
        return effects

    def say(self, by, text, at=None):
        reading, at = answers.read(self.question, text), self.now if at is None else at
        return self.record(
            rules.answer(self.question, by, reading, via="t", at=at, now=self.now, directory=self)
        )

    def apply(self, rule, *arguments):
        return self.record(rule(self.question, *arguments, self.now, self))

    def becomes(self, person, presence):
        self.presences[person] = presence
        self.apply(rules.presence_changed, person)

    def wait(self, seconds):
        end = self.now + seconds
        while (due := self.question.due) is not None and due <= end:
            self.now = max(self.now, due)
            self.apply(rules.tick)
            assert self.question.due != due, "the rules would be woken for ever"
        self.now = end


def test_a_quorum_counts_each_eligible_person_once():
    case = Case(("priya omar lin guest", None), quorum=2, requester="priya", excluded=["priya"])
    assert "someone else" in case.say("priya", "yes").refusal
    assert "not for you" in case.say("mallory", "yes").refusal
    assert "not for you" in case.say("guest", "yes").refusal
    assert case.say("omar", "yes").refusal is None
    assert "already counted" in case.say("omar", "lgtm").refusal
    assert status_line(case.question).startswith("1 of 2 approvals (omar). Waiting for lin")
    case.say("lin", "ok")
    assert case.question.outcome == Outcome("approved", True, ["omar", "lin"])
    refused = [who for action, who, _ in case.log if action == "refused"]
    assert refused == ["priya", "mallory", "guest", "omar"]


def test_an_approver_can_still_veto_and_the_outcome_is_final():
    case = Case(("ana ben", None), quorum=2)
    case.say("ana", "yes")
    case.say("ana", "reject: wrong commit")
    assert case.say("ben", "yes").refusal.endswith("Rejected by ana: wrong commit")
    assert case.question.outcome == Outcome("rejected", False, ["ana"], "wrong commit")


def test_leaving_the_group_ends_the_right_to_approve():
    case = Case(("release", None), groups={"release": ["ana", "ben"]})
    case.groups["release"] = ["ben"]
    assert "not for you" in case.say("ana", "yes").refusal


@pytest.mark.parametrize(("received", "status"), [(60, "approved"), (61, "open")])
def test_the_time_that_the_provider_received_an_answer_decides(received, status):
    case = Case(("ana", None), timeout=60)
    case.now = 90
    case.say("ana", "yes", at=received)
    assert case.status == status


def test_retries_run_out_only_for_a_lone_person():
    lone, pair = (Case((to, None), form="confirm", retries=1) for to in ("ana", "ana ben"))
    assert [lone.say("ana", "hm").unclear for _ in range(2)] == [True, False]
    assert all(pair.say("ana", "hm").unclear for _ in range(5))
    assert (lone.status, pair.status) == ("expired", "open")


def test_escalation_adds_people_and_reminders_go_to_the_missing():
    case = Case(("ana ben", 600), ("chi", None), quorum=2, remind_every=400, timeout=1000)
    case.say("ana", "yes")
    assert case.say("chi", "yes").refusal
    case.wait(2000)
    assert case.told[2:] == [(400, "ben"), (600, "chi"), (800, "ben"), (800, "chi")]
    assert status_line(case.question) == "Expired with only ana approving."


@pytest.mark.parametrize(("state", "when"), [("online", 600), ("away", 120), ("offline", 0)])
def test_absence_brings_the_next_step_sooner(state, when):
    case = Case(("ana", 600), ("ben", None), presences={"ana": Presence(state)})
    case.wait(600)
    assert case.told[-1] == (when, "ben")


def test_with_nobody_to_ask_it_is_undeliverable():
    offline = Case(("ana", None), presences={"ana": Presence("offline")})
    assert offline.question.outcome == Outcome("undeliverable", reason="ana is offline")
    bounced = Case(("ana ben", None), quorum=2)
    bounced.apply(rules.unreachable, "ana")
    bounced.say("ben", "yes")
    assert bounced.status == "undeliverable"


def test_coming_back_restores_the_deadline():
    away = {"ana": Presence("away")}
    case = Case(("ana", None), form="text", timeout=900, away_timeout=60, presences=away)
    assert case.question.deadline == 60
    case.becomes("ana", Presence())
    assert (case.question.deadline, case.told) == (900, [(0, "ana")])


@pytest.mark.parametrize(("form", "told"), [("text", ["ana", "zed"]), ("approval", ["ana"])])
def test_a_stand_in_never_widens_an_approval(form, told):
    case = Case(("ana", None), form=form, presences={"ana": Presence("away", stand_in="zed")})
    assert [person for _, person in case.told] == told


def test_a_handover_moves_a_question_but_never_widens_an_approval():
    approval, question = Case(("ana", None)), Case(("ana", None), form="text")
    assert "stays with you" in approval.apply(rules.hand_over, "ana", "zed").refusal
    question.apply(rules.hand_over, "ana", "zed")
    assert question.say("ana", "mine").refusal
    question.say("zed", "his")
    assert question.question.outcome == Outcome("answered", "his", ["zed"])


@pytest.mark.parametrize(("priority", "when"), [("routine", 500), ("urgent", 0), ("page", 0)])
def test_quiet_hours_defer_only_routine_traffic(priority, when):
    quiet = {"ana": Presence(quiet_until=500)}
    case = Case(("ana", None), form="notice", priority=priority, presences=quiet)
    case.wait(500)
    assert (case.told, case.status) == ([(when, "ana")], "answered")


@pytest.mark.parametrize("bounces_first", [True, False])
def test_an_acknowledgement_waits_for_everyone_who_can_be_reached(bounces_first):
    case = Case(("ana ben chi", None), form="acknowledgement")
    case.say("ana", "ack")
    events = [lambda: case.say("ben", "ack"), lambda: case.apply(rules.unreachable, "chi")]
    for event in reversed(events) if bounces_first else events:
        assert case.status == "open"
        event()
    assert status_line(case.question) == "2 of 3 acknowledged. Missing: chi (unreachable)."


@pytest.mark.parametrize(
    ("fields", "possible", "message"),
    [
        ({"quorum": 2, "excluded": ["ana"]}, ["ana", "ben"], "ana asked for it"),
        ({"quorum": 2, "steps": steps(("anyone", None))}, [], "needs names or groups"),
        ({"quorum": 0}, ["ana"], "1 or more"),
        ({"remind_every": 0}, ["ana"], "longer than zero"),
        ({"steps": []}, ["ana"], "no audience"),
        ({"choices": ["x"] * 101}, ["ana"], "limit is 100"),
        ({}, [str(n) for n in range(1001)], "limit is 1,000"),
    ],
)
def test_impossible_questions_are_refused(fields, possible, message):
    ask = Ask(**{"text": "?", "form": "approval", "steps": steps(("ana", None)), **fields})
    with pytest.raises(UsageError, match=message):
        check_ask(ask, possible)


def utc(hour, minute):
    return datetime(2027, 10, 31, hour, minute, tzinfo=UTC).timestamp()


def page(groups=(), **options):
    """Ben covers for Ana until 01:15, on the night the clocks go back."""
    on_call = {"oncall": lambda now: ["ben" if now < utc(1, 15) else "ana"], **dict(groups)}
    policy = [("oncall", 5 * MINUTE), ("chi", 10 * MINUTE), ("dee", 15 * MINUTE)]
    options = {"form": "confirm", "priority": "page", "repeats": 1, **options}
    return Case(*policy, groups=on_call, now=utc(0, 57), **options)


def timeline(case):
    return [f"{datetime.fromtimestamp(at, UTC):%H:%M} {person}" for at, person in case.told]


def test_an_unanswered_page_goes_through_its_policy_twice():
    case = page()
    case.wait(120 * MINUTE)
    assert timeline(case) == [
        *["00:57 ben", "01:02 chi", "01:12 dee"],
        *["01:27 ana", "01:32 chi", "01:42 dee"],
    ]
    assert (case.status, case.question.closed_at) == ("expired", utc(1, 57))


def test_an_answer_from_an_earlier_step_stops_the_page():
    case = page()
    case.wait(31 * MINUTE)
    case.say("ben", "ok")
    assert (case.status, case.question.due) == ("answered", None)


def test_an_empty_step_is_skipped_at_once_even_the_last():
    case = page(groups={"dee": []})
    case.wait(120 * MINUTE)
    assert timeline(case) == ["00:57 ben", "01:02 chi", "01:12 ben", "01:17 chi"]
    assert case.question.closed_at == utc(1, 27)
    assert Case(("g", 60), groups={"g": []}, repeats=2000).status == "undeliverable"


@pytest.mark.parametrize("state", ["away", "offline"])
def test_absence_excuses_nobody_from_a_page_at_any_step(state):
    case = page(presences={"chi": Presence(state)})
    case.wait(8 * MINUTE)
    assert timeline(case) == ["00:57 ben", "01:02 chi", "01:04 dee"]


def test_after_downtime_one_step_fires_marked_late():
    case = page()
    case.now += 20 * MINUTE
    case.wait(10 * MINUTE)
    assert (timeline(case), case.late) == (["00:57 ben", "01:17 chi", "01:27 dee"], ["chi"])


PEOPLE = st.sampled_from(["ana", "ben", "chi", "dee", "guest"])
PRESENCES = st.builds(
    Presence,
    st.sampled_from(["online", "away", "offline"]),
    stand_in=st.none() | PEOPLE,
    quiet_until=st.sampled_from([None, None, 500]),
)
AUDIENCES = st.lists(PEOPLE, min_size=1, max_size=4, unique=True).map(" ".join)
SAYINGS = st.sampled_from(["yes"] * 6 + ["no", "yes but not prod"])
EVENTS = st.one_of(
    st.tuples(st.just("say"), PEOPLE, SAYINGS),
    st.tuples(st.just("say twice"), PEOPLE, SAYINGS),
    st.tuples(st.just("becomes"), PEOPLE, PRESENCES),
    st.tuples(st.just("hand over"), PEOPLE, PEOPLE),
    st.tuples(st.sampled_from(["wait", "downtime"]), st.integers(0, 400)),
    st.tuples(st.just("unreachable"), PEOPLE),
)
OUTCOMES = {"approved", "rejected", "expired", "cancelled", "undeliverable"}


@settings(max_examples=400)
@given(
    audiences=st.lists(AUDIENCES, min_size=1, max_size=3),
    quorum=st.integers(1, 3),
    presences=st.dictionaries(PEOPLE, PRESENCES, max_size=2),
    events=st.lists(EVENTS, min_size=5, max_size=30),
)
def test_one_outcome_and_never_an_approval_without_its_quorum(audiences, quorum, presences, events):
    case = Case(
        *((audience, 300) for audience in audiences),
        quorum=quorum,
        requester="dee",
        excluded=["dee"],
        presences=presences,
        timeout=800,
        remind_every=250,
    )
    said_yes, first_outcome = set(), None
    for kind, *arguments in [*events, ("wait", 800)]:
        eligible = set(" ".join(audiences[: case.question.steps_begun]).split()) - {"dee"}
        eligible -= {"guest"} if quorum > 1 else set()
        if kind.startswith("say"):
            counts = case.status == "open" and arguments[0] in eligible and case.now <= 800
            said_yes |= {arguments[0]} if counts and arguments[1] == "yes" else set()
            case.say(*arguments)
            assert not (counts and arguments[1] == "no") or case.status == "rejected"
            if kind == "say twice" and arguments[0] in case.question.voters:
                before = copy.deepcopy(case.question)
                assert case.say(*arguments).refusal
                assert case.question == before
        elif kind == "downtime":
            case.now += arguments[0]
        elif kind in ("wait", "becomes"):
            getattr(case, kind)(*arguments)
        else:
            case.apply(rules.hand_over if kind == "hand over" else rules.unreachable, *arguments)
        assert (case.status == "approved") == (len(said_yes) >= quorum)
        if case.status != "open":
            first_outcome = first_outcome or (case.question.outcome, list(case.told))
            assert (case.question.outcome, case.told) == first_outcome

    assert [action for action, _, _ in case.log if action in OUTCOMES] == [case.status]
    assert "dee" not in {person for _, person in case.told}
    if case.status == "approved":
        assert sorted(case.question.outcome.by) == sorted(said_yes)
