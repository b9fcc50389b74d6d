"""Which question a typed message answers, if any. It never guesses between two."""

import re
from dataclasses import dataclass

from robotlab.connector import MessageEvent
from robotlab.people import routing
from robotlab.people.answers import looks_like_an_attempt, read
from robotlab.people.questions import QuestionState
from robotlab.runtime import copies, questions
from robotlab.runtime.commit import Commit
from robotlab.runtime.records import AuditEvent, Delivery, Document, Thread
from robotlab.runtime.store import Between

_LABEL = r"[#\[(`*]*(q[0-9a-z]{4,12})[\])`*]*"
_LABEL_FIRST = re.compile(rf"{_LABEL}(?:[\s:,.—–]+(?:-\s+)?(.*))?", re.IGNORECASE | re.DOTALL)
_LABEL_LAST = re.compile(_LABEL + r"\.?", re.IGNORECASE)
_MOST_LISTED = 10
_ANY = Between("q", "r")


@dataclass(frozen=True)
class Handled:
    #: What to tell the writer.
    reply: str | None = None


class TypedAnswer:
    """One message, beside the questions that its writer could see when they wrote it."""

    def __init__(
        self, commit: Commit, connector: str, message: MessageEvent, by: str, thread: Thread | None
    ) -> None:
        self._commit, self._message, self._by = commit, message, by
        self._at = commit.now if message.at is None else message.at
        place = message.place
        self._unplaced_key = f"{connector} {place.channel} {place.direct or place.thread} {by}"
        self._posts = commit.tx.find(Delivery, thread=thread.id, question=_ANY) if thread else []
        in_main_box = place.direct and not any(post.is_copy for post in self._posts)
        if in_main_box:
            self._posts = self._copies_in_main_box(connector)
        shown = [post.question for post in self._posts if post.is_copy and self._was_shown(post)]
        self._shown = [commit.require(QuestionState, str(one)) for one in dict.fromkeys(shown)]
        # One that has closed since still counts, or its answer would land on its neighbour.
        self._live = [q for q in self._shown if q.closed_at is None or q.closed_at > self._at]
        # From another thread of a direct conversation, only a label reaches a question.
        self._elsewhere = in_main_box and place.thread is not None
        self._mine = [q for q in self._live if self._may_answer(q) and not self._elsewhere]
        self._owed = [
            question
            for question in self._mine
            if not any(vote["by"] == by and vote["at"] <= self._at for vote in question.votes)
        ]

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
                return self._give(self._commit.require(QuestionState, post.question), text)
        return None

    def take_if_clear(self) -> Handled | None:
        """A message that reads as an answer to something that its writer was asked."""
        text = self._message.text
        owed = self._owed or self._mine
        if self._message.for_someone_else or not any(read(q, text) for q in owed):
            return None
        possible = [q for q in owed if read(q, text) or looks_like_an_attempt(q, text)]
        return self._give_or_ask(possible, text)

    def take_if_attempted(self, *, to_the_bot: bool) -> Handled | None:
        """An answer that is unclear, late, or from the wrong person. Mere talk is left alone."""
        text = self._message.text
        if self._message.for_someone_else or self._elsewhere:
            return None
        owed = self._owed
        tried = [q for q in owed if looks_like_an_attempt(q, text)] or (owed if to_the_bot else [])
        if tried:
            return self._give_or_ask(tried, text)
        if not_theirs := [q for q in self._live if q.form != "text" and read(q, text)]:
            return self._give(not_theirs[-1], text)
        missed = [q for q in self._shown if self._by in q.people and self._by not in q.voters]
        if missed and missed[-1].status != "open" and read(missed[-1], text):
            told = self._commit.tx.find(
                AuditEvent, question=missed[-1].id, by=self._by, action="refused"
            )
            return None if told else self._give(missed[-1], text)
        return None

    @property
    def expects_free_text(self) -> bool:
        return any(question.form == "text" for question in self._mine)

    def _give_or_ask(self, possible: list[QuestionState], text: str) -> Handled | None:
        if len(possible) > 1:
            return self._ask_which(possible, text)
        seen = any(post.question == possible[0].id and post.ref for post in self._posts)
        return self._give(possible[0], text) if seen else None

    def _give(self, question: QuestionState, text: str) -> Handled:
        if self._message.sender.outsider:
            return Handled(refuse_outsider(self._commit, question, self._by))
        effects = questions.answer(self._commit, question, self._by, read(question, text), self._at)
        return Handled(effects.refusal and f"[{question.label}] {effects.refusal}")

    def _ask_which(
        self, possible: list[QuestionState], text: str, whole_ids: bool = False
    ) -> Handled:
        unplaced = {"text": text, "for": [question.id for question in possible]}
        self._commit.tx.put(
            Document(owner="unplaced answer", key=self._unplaced_key, value=unplaced)
        )
        names = [question.id if whole_ids else question.label for question in possible]
        lines = [f"[{name}] {q.text[:100]}" for name, q in zip(names, possible, strict=True)]
        if len(lines) > _MOST_LISTED:
            lines[_MOST_LISTED:] = [f"…and {len(lines) - _MOST_LISTED} more."]
        return Handled(
            f"Which question is that for? Reply with its label, such as {names[0]}, "
            "or use its buttons.\n" + "\n".join(lines)
        )

    def _take_unplaced(self, question: QuestionState) -> str:
        unplaced = self._commit.tx.get(Document, "unplaced answer", self._unplaced_key)
        self._commit.tx.delete(Document, "unplaced answer", self._unplaced_key)
        return (
            str(unplaced.value["text"]) if unplaced and question.id in unplaced.value["for"] else ""
        )

    def _may_answer(self, question: QuestionState) -> bool:
        commit = self._commit
        if self._message.sender.outsider or question.form == "notice":
            return False
        return routing.may_answer(question, self._by, commit.now, commit.directory)

    def _was_shown(self, copy: Delivery) -> bool:
        if copy.status == "sending":  # it may have been
            return True
        return copy.sent_at is not None and (self._message.at is None or copy.sent_at <= self._at)

    def _copies_in_main_box(self, connector: str) -> list[Delivery]:
        """In a direct conversation, people answer without opening a thread."""
        commit = self._commit
        asked = questions.asked_of(commit, self._by)
        return [
            copy
            for question_id in asked
            for copy in copies.of(commit, question_id)
            if copy.connector == connector
            and commit.require(Thread, copy.thread).channel == self._message.place.channel
        ]


def starts_with_label(text: str, question_id: str) -> bool:
    match = _LABEL_FIRST.fullmatch(text.strip())
    return bool(match and question_id.startswith(match[1].lower()))


def refuse_outsider(commit: Commit, question: QuestionState, by: str) -> str:
    refusal = "Guests and people from other organisations cannot answer here."
    commit.audit("refused", refusal, by=by, run=question.run, question=question.id)
    return refusal
