"""Which question a typed message answers, if any. It never guesses between two."""

import re
from dataclasses import dataclass, replace
from math import inf

from robotlab.connector import MessageEvent
from robotlab.inbound import deleted_votes
from robotlab.questions import cards, routing, rules
from robotlab.questions.answers import casts_doubt, is_small_talk, looks_like_an_attempt
from robotlab.questions.kinds import kind_of
from robotlab.questions.meaning import Utterance
from robotlab.questions.model import WITHDRAWAL, ParsedAnswer, QuestionState
from robotlab.questions.reply import tidy
from robotlab.services import files, question_messages, questions
from robotlab.store.records import Delivery, Document, Thread
from robotlab.store.unit_of_work import UnitOfWork

_LABEL = r"[#\[(`*]*(q[0-9a-z]{4,12})[\])`*]*"
_LABEL_FIRST = re.compile(rf"{_LABEL}(?:[\s:,.—–]+(?:-\s+)?(.*))?", re.IGNORECASE | re.DOTALL)
_LABEL_LAST = re.compile(_LABEL + r"\.?", re.IGNORECASE)
#: A yes with these words is no reply to a colleague's "did the tests pass?" or "may I log in?".
_DECISIVE = re.compile(
    r"\b(lgtm|sign\w* off|ship it|ap+r(o|ou|ue)[bv]|genehmig|freige|goedgekeurd|zatwierdz|onayl"
    r"|disetujui|одобр|утвержд|अनुमोदित|অনুমোদ|معتمد)|批准|承認|승인",
    re.IGNORECASE,
)
_MOST_LISTED = 10
#: For this many seconds after an approval, a doubt is taken to be about it.
_JUST_TOO_LATE = 300.0


@dataclass(frozen=True)
class Handled:
    #: What to tell the writer.
    reply: str | None = None


class TypedAnswer:
    """One message, beside the questions that its writer could see when they wrote it."""

    def __init__(
        self, uow: UnitOfWork, connector: str, message: MessageEvent, by: str, thread: Thread | None
    ) -> None:
        self._uow, self._message, self._by = uow, message, by
        self._connector, self._vocabulary = connector, uow.config.vocabulary
        self._at = uow.now if message.at is None else message.at
        self._was_an_answer = False
        place = message.place
        self._unplaced_key = f"{connector} {place.channel} {place.direct or place.thread} {by}"
        self._posts = uow.tx.messages_about_questions_in(thread.id) if thread else []
        self._in_main_box = in_main_box = place.direct and not any(
            post.is_question_message for post in self._posts
        )
        if in_main_box:
            self._posts = self._messages_in_main_box(connector)
        shown = [
            post.question
            for post in self._posts
            if post.is_question_message and self._was_shown(post)
        ]
        self._shown = [
            uow.require(QuestionState, str(one)) for one in dict.fromkeys(message.in_view or shown)
        ]
        # One that has closed since still counts, or its answer would land on its neighbour.
        self._live = [q for q in self._shown if q.closed_at is None or q.closed_at > self._at]
        # From another thread of a direct conversation, only a label reaches a question.
        self._elsewhere = in_main_box and place.thread is not None
        self._mine = [q for q in self._live if self._may_answer(q) and not self._elsewhere]
        self._owed = [question for question in self._mine if not self._had_voted(question)]

    def take_if_pointed(self) -> Handled | None:
        """An answer that names its question, by its label or by replying to it."""
        text = self._message.text.strip()
        first = _LABEL_FIRST.fullmatch(text)
        *rest, last_word = text.rsplit(None, 1) or [""]
        last = _LABEL_LAST.fullmatch(last_word)
        for label, remainder in ((first, first and first[2]), (last, "".join(rest))):
            named = [q for q in self._shown if label and q.id.startswith(label[1].lower())]
            named = [q for q in named if q in self._live] or named[-1:]
            if len(named) > 1:
                return self._ask_which(named, remainder or "", whole_ids=True)
            if named:
                return self._give(named[0], remainder or self._take_unplaced(named[0]))
        reply_to = self._message.reply_to
        for post in self._posts if reply_to else ():
            if post.ref == reply_to and post.question:
                return self._give(self._uow.require(QuestionState, post.question), text)
        return None

    def take_files(self) -> Handled | None:
        """Files end an approval that accepts them. A yes beside them was not given for them."""
        uow, text = self._uow, self._message.text.strip()
        able = [
            question
            for question in self._shown
            if question.received_files is not None and question.status == "open"
            if self._may_answer(question) and question.run
        ]
        named = [question for question in able if starts_with_label(text, question.id)]
        if len(able := named or ([] if self._elsewhere else able)) != 1:
            return None
        question, uow.took_files = able[0], True
        question.received_files = files.keep(uow, str(question.run), self._message.files)
        parsed = self._read(question, _without_label(text, question.id))
        told = None
        if parsed and parsed != WITHDRAWAL and kind_of(question).vetoes(parsed):
            told = self._count(question, parsed).reply
        questions.cancel(uow, question, f"{self._by} added files")
        return Handled(told)

    def take_edit(self) -> Handled:
        """An edit can take a yes back but never give one, as it may be to an older answer."""
        text = self._message.text.strip()
        for question in self._live:
            vote = question.vote_of(self._by) if kind_of(question).is_gate else None
            if vote and "message" in vote and vote["message"]["id"] == self._message.edit_of:
                edited = self._read(question, _without_label(text, question.id)) or WITHDRAWAL
                return Handled() if edited.value is True else self._count(question, edited)
        if self.withdraw_if_doubting(chatting=False) or self._message.for_someone_else:
            return Handled()
        for question in self._mine:
            parsed = None if kind_of(question).takes_any_text else self._read(question, text)
            rejects = parsed and kind_of(question).vetoes(parsed)
            if rejects and len(self._shown) == 1:
                return self._count(question, parsed)
            if rejects:
                self._await_clarification(self._mine, text)
            if parsed and (rejects or question in self._owed):
                return Handled(f"[{question.label}] An edit is no answer. Send a new message.")
        return self._say_if_too_late() or Handled()

    def withdraw_if_doubting(self, *, chatting: bool) -> bool:
        """Take back each yes that this may doubt, unless it answers something or vetoes."""
        uow, text = self._uow, self._message.text
        answers_one = any(self._read(q, text) for q in self._owed if not kind_of(q).takes_any_text)
        if (answers_one and not self._message.for_someone_else) or (chatting and self._elsewhere):
            return False
        # What is written to the bot alone may be about any of its writer's questions.
        others = uow.tx.open_questions_for(self._by) if self._in_main_box else []
        in_view = {q.id: q for q in [*others, *self._live] if q.status == "open"}
        doubted = [q for q in in_view.values() if self._doubts(q, text)]
        voted = [question for question in doubted if self._had_voted(question)]
        for question in doubted:
            if question not in voted:
                self._note_doubt(question)
        only_one = len(voted) == 1 and voted == self._mine and not self._message.for_someone_else
        if only_one and self._read(voted[0], text) != WITHDRAWAL:
            return False
        for question in voted:
            told = self._count(question, WITHDRAWAL).reply
            place = self._message.place
            place = replace(place, thread=place.thread or self._message.ref)
            uow.post(uow.thread_at(self._connector, place), str(told), people=[self._by])
        return bool(voted)

    def note_aside(self) -> None:
        """Once someone has asked something here, a mere yes may be for them."""
        first = [
            question
            for question in self._live
            if question.status == "open" and kind_of(question).acts_on_a_yes
            if self._at < question.asides.get(self._by, inf)
        ]
        if first and Utterance(self._message.text, self._vocabulary).is_a_question:
            for question in first:
                question.asides[self._by] = self._at
                self._uow.tx.put(question)

    def hint(self) -> None:
        """Tell someone who was asked, in private and once, that this changed nothing."""
        asked = [
            question
            for question in self._mine
            if question.status == "open" and question.people.get(self._by) == "asked"
            if not question.optional and not self._message.for_someone_else
        ]
        if any(self._by in q.hinted or self._was_refused(q) for q in asked):
            return
        owed = [question for question in asked if self._by not in question.votes]
        # It may be a retraction in words that we do not know.
        approved = [q for q in asked if kind_of(q).is_gate and self._had_voted(q)]
        unsure = [q for q in approved if not self._is_small_talk(q, self._message.text)]
        for question in (owed or unsure)[-1:]:
            question_messages.send_hint(self._uow, question, self._by, self._connector)

    def take_if_clear(self, *, robot: str = "", since: float = 0) -> Handled | None:
        """A message that reads as an answer to something that its writer was asked.

        While they talk to a `robot`, a mere "yes" or free text may be for that, unless the
        question has come `since` the two last spoke, and is from their own run or wants free text.
        """
        if self._message.for_someone_else or not self.reads_as_an_answer:
            return None
        text, owed = self._message.text, self._owed or self._mine
        possible = [q for q in owed if self._answers(q, text) or self._is_attempt(q, text)]
        gates = [q for q in self._shown if kind_of(q).is_gate and self._answers(q, text)]
        named = [q for q in (*gates, *possible) if _is_named(q, text)]
        if named:  # "approve" is a yes, but takes no page, even if it is too late or not theirs.
            possible = [q for q in possible if q in named or q.priority != "page"] or named[-1:]
        elif robot and not any(
            q.created_at >= since and (kind_of(q).takes_any_text or q.requester == self._by)
            for q in possible
        ):
            told = self._ask_which(possible, text).reply
            return Handled(f"{told}\nIf it is for {robot[1:]}, begin it with {robot}.")
        return self._give_or_ask(possible, text)

    def take_if_attempted(self, *, to_the_bot: bool) -> Handled | None:
        """An answer that is unclear, late, or from the wrong person. Mere talk is left alone."""
        text = self._message.text
        if self._message.for_someone_else or self._elsewhere:
            return None
        owed = self._owed
        tried = [q for q in owed if self._is_attempt(q, text)] or (owed if to_the_bot else [])
        if tried:
            return self._give_or_ask(tried, text)
        if not_theirs := [
            q for q in self._live if not kind_of(q).takes_any_text and self._answers(q, text)
        ]:
            return self._give(not_theirs[-1], text)
        missed = [q for q in self._shown if self._by in q.people and self._by not in q.votes]
        if missed and missed[-1].status != "open" and self._answers(missed[-1], text):
            return None if self._was_refused(missed[-1]) else self._give(missed[-1], text)
        return self._say_if_too_late()

    @property
    def reads_as_an_answer(self) -> bool:
        return any(self._answers(q, self._message.text) for q in self._owed or self._mine)

    @property
    def expects_free_text(self) -> bool:
        return any(kind_of(question).takes_any_text for question in self._mine)

    @property
    def is_an_onlookers_talk(self) -> bool:
        """Its writer has nothing to answer here, and uses no question's own words."""
        text = self._message.text
        theirs = any(self._by in question.people for question in self._shown)
        return not (self._mine or theirs or any(_is_named(q, text) for q in self._shown))

    @property
    def may_object(self) -> bool:
        """Whether it may be against an approval that its writer has a say in."""
        return any(self._doubts(question, self._message.text) for question in self._mine)

    @property
    def may_mean_files_for_us(self) -> bool:
        asked_for = any(question.received_files is not None for question in self._shown)
        return self._was_an_answer or (asked_for and not self._message.for_someone_else)

    def _give_or_ask(self, possible: list[QuestionState], text: str) -> Handled | None:
        if len(possible) > 1:
            return self._ask_which(possible, text)
        seen = any(post.question == possible[0].id and post.ref for post in self._posts)
        if not (seen or self._message.in_view):
            return None
        return self._ask_whom(possible[0], text) or self._give(possible[0], text)

    def _ask_whom(self, question: QuestionState, text: str) -> Handled | None:
        askers = [by for by, at in question.asides.items() if by != self._by and at <= self._at]
        if not askers or self._message.addressed or self._message.place.direct:
            return None
        parsed = self._read(question, text)
        if not parsed or parsed.value is not True or _DECISIVE.search(text):
            return None
        if question.status != "open" or (
            self._had_voted(question) and not routing.needs_confirming(question)
        ):
            return None
        remedy = (
            'has not approved anything. To approve, write "approve".'
            if kind_of(question).is_gate
            else f'did not count. To answer, write "{question.label} yes".'
        )
        return Handled(f"[{question.label}] That may be a reply to {askers[-1]}, so it {remedy}")

    def _give(self, question: QuestionState, text: str) -> Handled:
        if self._message.sender.outsider:
            return Handled(refuse_outsider(self._uow, question, self._by))
        parsed = self._read(question, text)
        if parsed is None and self._doubts(question, text):
            self._note_doubt(question)
        elif parsed is None and self._had_voted(question) and self._is_small_talk(question, text):
            return Handled()
        return self._count(question, parsed)

    def _count(self, question: QuestionState, parsed: ParsedAnswer | None) -> Handled:
        effects = questions.answer(self._uow, question, self._by, parsed, self._at)
        self._was_an_answer = True
        told = effects.refusal or effects.withdrawn
        if told is None and question.status == "open" and kind_of(question).is_gate:
            deleted_votes.watch(self._uow, question, self._by, self._message)
        return Handled(told and f"[{question.label}] {told}")

    def _say_if_too_late(self) -> Handled | None:
        """Someone who doubts their yes must not think that they have stopped anything."""
        for question in self._shown[-1:]:
            just_now = self._at - (question.closed_at or 0) < _JUST_TOO_LATE
            approved = question.status == "approved" and self._by in question.votes and just_now
            doubts = approved and self._doubts(question, self._message.text)
            if doubts and not self._was_refused(question):
                return self._count(question, WITHDRAWAL)
        return None

    def _read(self, question: QuestionState, text: str) -> ParsedAnswer | None:
        has_buttons = self._uow.connectors.capabilities[self._connector].buttons
        is_numbered = self._message.place.direct and not has_buttons
        by_number = cards.read_number(question, text) if is_numbered else None
        return by_number or questions.read(self._uow, question, self._by, text)

    def _answers(self, question: QuestionState, text: str) -> bool:
        return self._read(question, text) not in (None, WITHDRAWAL)

    def _is_attempt(self, question: QuestionState, text: str) -> bool:
        return looks_like_an_attempt(question, text, self._by, self._vocabulary)

    def _doubts(self, question: QuestionState, text: str) -> bool:
        return casts_doubt(question, text, self._by, self._vocabulary)

    def _is_small_talk(self, question: QuestionState, text: str) -> bool:
        return is_small_talk(question, text, self._by, self._vocabulary)

    def _note_doubt(self, question: QuestionState) -> None:
        if question.status == "open" and self._may_answer(question):
            rules.note_doubt(question, self._by, self._at)
            self._uow.tx.put(question)

    def _had_voted(self, question: QuestionState) -> bool:
        vote = question.vote_of(self._by)
        return vote is not None and vote["at"] <= self._at

    def _was_refused(self, question: QuestionState) -> bool:
        return self._uow.tx.last_refusal(question.id, self._by) is not None

    def _ask_which(
        self, possible: list[QuestionState], text: str, whole_ids: bool = False
    ) -> Handled:
        self._await_clarification(possible, text)
        unplaced = {"text": text, "for": [question.id for question in possible]}
        self._uow.tx.put(Document(owner="unplaced answer", key=self._unplaced_key, value=unplaced))
        names = [question.id if whole_ids else question.label for question in possible]
        lines = [f"[{name}] {q.text[:100]}" for name, q in zip(names, possible, strict=True)]
        if len(lines) > _MOST_LISTED:
            lines[_MOST_LISTED:] = [f"…and {len(lines) - _MOST_LISTED} more."]
        return Handled(
            f"Which question is that for? Reply with its label, such as {names[0]}, "
            "or use its buttons.\n" + "\n".join(lines)
        )

    def _await_clarification(self, possible: list[QuestionState], text: str) -> None:
        theirs = [question for question in possible if self._may_answer(question)]
        questions.await_clarification(self._uow, theirs, self._by, text, self._at)

    def _take_unplaced(self, question: QuestionState) -> str:
        unplaced = self._uow.tx.get(Document, "unplaced answer", self._unplaced_key)
        self._uow.tx.delete(Document, "unplaced answer", self._unplaced_key)
        return (
            str(unplaced.value["text"]) if unplaced and question.id in unplaced.value["for"] else ""
        )

    def _may_answer(self, question: QuestionState) -> bool:
        uow = self._uow
        if self._message.sender.outsider or not kind_of(question).takes_answers:
            return False
        return routing.may_answer(question, self._by, uow.now, uow.directory)

    def _was_shown(self, delivery: Delivery) -> bool:
        if delivery.status == "sending":  # it may have been
            return True
        return delivery.sent_at is not None and (
            self._message.at is None or delivery.sent_at <= self._at
        )

    def _messages_in_main_box(self, connector: str) -> list[Delivery]:
        """In a direct conversation, people answer without opening a thread."""
        uow = self._uow
        asked = questions.asked_of(uow, self._by)
        return [
            delivery
            for question_id in asked
            for delivery in question_messages.seen_by(
                uow, uow.require(QuestionState, question_id), self._by
            )
            if delivery.connector == connector
            and uow.require(Thread, delivery.thread).channel == self._message.place.channel
        ]


def _is_named(question: QuestionState, text: str) -> bool:
    """Whether the text begins with one of the question's own words, such as "ack" or "approve"."""
    kind = kind_of(question)
    own = [*question.choices, *question.words, *kind.quick_replies(question)]
    said = tidy(text[:200])
    return any(
        re.match(rf"{re.escape(word)}(e?d)?(?!\w)", said)
        for word in set(map(tidy, own)) - {"", "yes", "no"}
    )


def starts_with_label(text: str, question_id: str) -> bool:
    match = _LABEL_FIRST.fullmatch(text.strip())
    return bool(match and question_id.startswith(match[1].lower()))


def _without_label(text: str, question_id: str) -> str:
    match = _LABEL_FIRST.fullmatch(text)
    return match[2] or "" if match and starts_with_label(text, question_id) else text


def refuse_outsider(uow: UnitOfWork, question: QuestionState, by: str) -> str:
    refusal = "Guests and people from other organisations cannot answer here."
    uow.audit("refused", refusal, by=by, run=question.run, question=question.id)
    return refusal
