"""What a message says, from its phrases: yes, no, "I have it", or second thoughts."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise

from robotlab.questions.grammar import BUILT_IN, Clause, Kind, Phrase, Setting, Vocabulary, split

_LONGEST_WHOLE_ANSWER = 200
#: No more than this is read of a message, to bound the time that it takes.
_LONGEST_READ = 2_000
_POLITE = (Kind.GREETING, Kind.COURTESY)
_AGAINST = (Kind.DOUBT, Kind.OBJECTION)
_NEGATIVE = (Kind.NEGATION, Kind.NO, Kind.REJECT)
_HEDGES = (*_AGAINST, Kind.CONDITION, Kind.NEGATION)
#: Looked for only where they matter, or "let me check it" would hide the doubt in it.
_ON_DEMAND = frozenset(
    {Kind.ACK, Kind.CLAIM, Kind.UNAVAILABLE, Kind.REASON, Kind.DISMISSAL, Kind.INTERROGATIVE}
)
# Not the mark in a link.
_QUESTION_MARK = re.compile(r"\?(?!\w)|[？؟]")
_BEFORE_A_REASON = re.compile(
    r"\s*[:,.!—–，。、：！،\n][\s:,.!—–-]*|\s+-+\s+|\s+(?=because\b)|(?<=[👎❌])\s+", re.IGNORECASE
)
# "rejected requests are up" is talk, but these are orders, and need no mark before the reason.
_ORDER_TO_REJECT = re.compile(
    r"[*_]*(?:reject|deny|veto)[*_]*[\s:,.!—–][\s:,.!—–-]*(.+)", re.IGNORECASE | re.DOTALL
)


def name_words(names: Iterable[str]) -> frozenset[str]:
    """The words by which these people may be called: "ana" and "silva" for "ana.silva"."""
    words = {word for name in names for clause in split(name) for word in clause.split()}
    return frozenset(word for word in words if word.isalpha() and len(word) > 1)


class Utterance:
    """One message. `parties` are its writer and whoever it is to, who may be named anywhere."""

    def __init__(
        self,
        text: str,
        vocabulary: Vocabulary = BUILT_IN,
        *,
        parties: Iterable[str] = (),
        question: str = "",
    ) -> None:
        self._text, self._vocabulary = text, vocabulary
        self._setting = Setting(name_words(parties), _verb(question), _ON_DEMAND)
        self._clauses = self._parse(text)
        self._phrases = _flat(self._clauses)

    @property
    def is_courtesy(self) -> bool:
        return not self._phrases and len(self._text) <= _LONGEST_READ

    @property
    def is_small_talk(self) -> bool:
        """It is known to be harmless, which is more than that no doubt was found in it."""
        phrases = self._phrases
        harmless = all(phrase.is_a(Kind.YES, Kind.AGREEABLE, Kind.NAME) for phrase in phrases)
        chats = len(self._clauses) == 1 and phrases[0].is_a(Kind.TALK)
        return (harmless or chats) and not self.doubts

    @property
    def is_a_question(self) -> bool:
        """In chat, people often leave the mark out."""
        clauses = self._parse(self._text, Kind.INTERROGATIVE)
        unnamed = [[one for one in clause if one.kinds != {Kind.NAME}] for clause in clauses]
        begins_so = any(_has(clause[:1], Kind.INTERROGATIVE) for clause in unnamed)
        return begins_so or bool(_QUESTION_MARK.search(self._text))

    @property
    def is_casual(self) -> bool:
        return all(phrase.is_a(Kind.CASUAL) for phrase in self._phrases)

    @property
    def says_yes(self) -> bool:
        # "yes, I checked" may answer a colleague, so a preface has to come first.
        prefaced = _has_plain_yes(self._phrases) and self._phrases[-1].is_a(Kind.YES)
        return self._says_only(Kind.YES, *[Kind.PREFACE] * prefaced)

    @property
    def says_no(self) -> bool:
        return self._says_only(Kind.NO, Kind.REJECT) and not self._sounds_agreeable(self._text)

    @property
    def says_ack(self) -> bool:
        return self._says_only(Kind.ACK, Kind.CLAIM) and not self.says_yes

    @property
    def acknowledges(self) -> bool:
        return self._says_only(Kind.YES, Kind.ACK, Kind.CLAIM)

    @property
    def takes_a_page(self) -> bool:
        """It says "I have it", and nothing before or after takes that away."""
        if self.leaves_a_page or not self.claims_a_page:
            return False
        return not any(map(_takes_away, self._parse(self._text, Kind.ACK, Kind.CLAIM)))

    @property
    def leaves_a_page(self) -> bool:
        """It puts the work off, hands it on, or says that its writer is away."""
        return _has(_flat(self._parse(self._text, Kind.UNAVAILABLE)), Kind.UNAVAILABLE)

    @property
    def claims_a_page(self) -> bool:
        """It says "I have it", whatever follows."""
        clauses = self._parse(self._text, Kind.ACK, Kind.CLAIM)
        for number, clause in enumerate(clauses):
            if _claims(clause, opens=all(_has(c, Kind.YES) for c in clauses[:number])):
                return True
            if _asks(clause) or _has(clause, Kind.CONDITION, Kind.NEGATION):
                break
        return False

    def reason_to_reject(self) -> str | None:
        """What follows a refusal. After a mere "no" it has to read as an objection."""
        if order := _ORDER_TO_REJECT.fullmatch(self._text):
            return None if _only(_flat(self._parse(order[1])), Kind.YES) else order[1]
        for mark in islice(_BEFORE_A_REASON.finditer(self._text, 0, _LONGEST_WHOLE_ANSWER), 5):
            head, reason = _flat(self._parse(self._text[: mark.start()])), self._text[mark.end() :]
            if not head:
                continue
            if not reason or not _only(head, Kind.NO, Kind.REJECT):
                return None
            clauses = self._parse(reason, Kind.REASON)
            if _has(head, Kind.REJECT):
                return None if _only(_flat(clauses), Kind.YES) else reason
            objects = _has(_flat(clauses), Kind.OBJECTION, Kind.REASON, Kind.REJECT)
            unclear = any(_asks(clause) or _negates_trouble(clause) for clause in clauses)
            return (
                reason if objects and not unclear and not self._sounds_agreeable(reason) else None
            )
        return None

    @property
    def hesitates(self) -> bool:
        """As "no, wait" does, and "reject: wait for the fix" does not."""
        return _has(self._phrases, Kind.DOUBT) and not _has(self._phrases[:1], Kind.REJECT)

    @property
    def doubts(self) -> bool:
        """Whether, after a yes, this puts it in doubt. It errs towards saying so."""
        phrases = self._phrases
        if len(self._text) > _LONGEST_READ or _has(phrases, *_AGAINST, *_NEGATIVE):
            return True
        if any(one.is_a(Kind.YES) and two.is_a(Kind.SCOPE) for one, two in pairwise(phrases)):
            return True
        if _has(phrases, Kind.CONDITION):
            return not phrases[0].is_a(Kind.TALK) or _has(phrases, Kind.YES, Kind.ACTION)
        # "yes?", or "~yes~".
        return (
            _has(phrases, Kind.YES)
            and all(phrase.is_a(Kind.YES) or phrase.text in ("?", "~") for phrase in phrases)
            and not self.says_yes
        )

    @property
    def tries_to_decide(self) -> bool:
        """As "ok but not prod" does. "no idea" and "ok, let me look" are talk."""
        phrases = [phrase for phrase in self._phrases if phrase.text != "~"]
        if not phrases:
            return False
        first, deciding = phrases[0], (Kind.YES, Kind.NO, Kind.REJECT)
        if first.is_a(*deciding):
            return (
                not first.is_a(Kind.CASUAL)
                or all(phrase.text == "?" for phrase in phrases[1:])
                or _has(phrases[1:4], *_HEDGES, *deciding)
                or phrases[1].is_a(Kind.SCOPE)
                or (not first.is_a(Kind.YES) and len(self._clauses[0]) == 1)
            )
        return first.is_a(*_HEDGES) and (_has_plain_yes(phrases) or _has(phrases[1:2], *deciding))

    def _parse(self, text: str, *wanted: Kind) -> list[Clause]:
        """The clauses without their courtesies, and the names that belong to those."""
        clauses, greeted = [], False
        setting = replace(self._setting, ignored=_ON_DEMAND.difference(wanted))
        for clause in self._vocabulary.parse(text[:_LONGEST_READ], setting):
            clause = [phrase for phrase in clause if phrase.text != "@"]
            kept = []
            for at, phrase in enumerate(clause):
                # "Ana approved" reports, and "Chi, go ahead" is not said to the asker.
                is_name = (
                    phrase.is_a(Kind.NAME)
                    and not phrase.is_a(*_HEDGES, *_NEGATIVE, Kind.YES)
                    and (greeted or phrase.text in self._setting.names)
                    and all(one.is_a(Kind.NAME, *_POLITE) for one in clause[at + 1 : at + 2])
                )
                greeted = phrase.is_a(Kind.GREETING) or (greeted and is_name)
                if not is_name and (phrase.is_a(Kind.YES, *_HEDGES) or not phrase.is_a(*_POLITE)):
                    kept.append(phrase)
            if kept:
                clauses.append(kept)
        return clauses

    def _says_only(self, *kinds: Kind) -> bool:
        if len(self._text) > _LONGEST_WHOLE_ANSWER:
            return False
        needs_more = _ON_DEMAND.intersection(kinds)
        return _only(
            _flat(self._parse(self._text, *kinds)) if needs_more else self._phrases, *kinds
        )

    def _sounds_agreeable(self, text: str) -> bool:
        clauses = self._vocabulary.parse(text[:_LONGEST_READ], self._setting)
        return _has(_flat(clauses), Kind.YES, Kind.AGREEABLE)


def _verb(question: str) -> str:
    """The first word of "Deploy api?", if it is one that a yes may repeat."""
    first = " ".join(split(question[:40])).partition(" ")[0]
    return first if _has(_flat(BUILT_IN.parse(first, Setting())), Kind.ACTION) else ""


def _flat(clauses: list[Clause]) -> list[Phrase]:
    return [phrase for clause in clauses for phrase in clause]


def _has(phrases: list[Phrase], *kinds: Kind) -> bool:
    return any(phrase.is_a(*kinds) for phrase in phrases)


def _only(phrases: list[Phrase], *kinds: Kind) -> bool:
    return bool(phrases) and all(phrase.is_a(*kinds) for phrase in phrases)


def _has_plain_yes(phrases: list[Phrase]) -> bool:
    return any(phrase.is_a(Kind.YES) and not phrase.is_a(Kind.CASUAL) for phrase in phrases)


def _asks(clause: Clause) -> bool:
    return clause[-1].text == "?" or _has(clause, Kind.REQUEST)


def _negates_trouble(clause: Clause) -> bool:
    """Such a clause agrees: "don't wait", "it is not risky"."""
    negation = next((at for at, phrase in enumerate(clause) if phrase.is_a(*_NEGATIVE)), None)
    return negation is not None and _has(clause[negation + 1 :], *_AGAINST, Kind.REASON)


def _claims(clause: Clause, opens: bool) -> bool:
    """After other talk, only a `CLAIM` is clear enough."""
    words = [
        phrase
        for phrase in clause
        if phrase.is_a(Kind.CLAIM, Kind.ACK) or not phrase.is_a(Kind.YES)
    ]
    if not words or _asks(clause) or _has(words[1:], Kind.CONDITION, *_NEGATIVE):
        return False
    if words[0].is_a(Kind.CLAIM):
        return True
    return (
        opens
        and words[0].is_a(Kind.ACK)
        and (len(words) == 1 or words[1].is_a(Kind.ACK, Kind.CLAIM))
    )


def _takes_away(clause: Clause) -> bool:
    """This undoes an "I have it": "not", "but I can't", "infra will look"."""
    if all(phrase.is_a(Kind.CONDITION, *_NEGATIVE) or phrase.text == "?" for phrase in clause):
        return True
    if any(not one.kinds - {Kind.NAME} and two.is_a(Kind.CLAIM) for one, two in pairwise(clause)):
        return True
    return clause[0].is_a(Kind.DOUBT) and _has(clause[1:], *_NEGATIVE, Kind.CONDITION)
