"""Splits a message into clauses, and each clause into the phrases of a vocabulary.

`vocabulary/` has a file for each language, which lists patterns under each `Kind`. In a pattern
`|` or a new line parts alternatives, `(a | b)` groups them, `[a]` is optional and `<rule>` is one
of the file's `[rules]`. `^` is the start of the message and `$` the end of a clause. `<action>`
is the question's own verb. Case, accents and apostrophes are ignored, a space may be left out,
and no phrase runs across punctuation.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import lru_cache
from pathlib import Path


class Kind(StrEnum):
    """What a phrase does. One phrase may be of several kinds."""

    YES = auto()
    #: "no", which may also begin an agreement.
    NO = auto()
    #: A refusal whatever follows it: "rejected", "I do not approve".
    REJECT = auto()
    #: A yes or a no that begins ordinary talk as often as an answer: "ok".
    CASUAL = auto()
    #: "got it", which acknowledges only where it ends a clause, unlike "got it wrong".
    ACK = auto()
    #: "looking into", which takes a page even with more words after it.
    CLAIM = auto()
    #: Says that a page is for someone else: "I am driving".
    UNAVAILABLE = auto()
    #: A greeting, thanks or a sign-off, which a name may follow.
    GREETING = auto()
    #: Ends a talk with a robot: "thanks", "stop".
    DISMISSAL = auto()
    #: Changes nothing about an answer: "please".
    COURTESY = auto()
    #: May go before a yes that is not casual: "I have checked it".
    PREFACE = auto()
    NAME = auto()
    #: A sign of agreement that is no yes: "no problem".
    AGREEABLE = auto()
    #: Begins harmless talk, in which a condition is none on a yes: "let me know if".
    TALK = auto()
    #: Asks, even with no question mark: "please confirm".
    REQUEST = auto()
    #: Makes a question of the clause that it begins: "is", "did you".
    INTERROGATIVE = auto()
    #: Hesitates, restricts or takes back: "wait", "only".
    DOUBT = auto()
    #: Names trouble: "too risky".
    OBJECTION = auto()
    #: After "no", shows that a reason against it follows: "because".
    REASON = auto()
    CONDITION = auto()
    #: Straight after a yes, narrows it: "for".
    SCOPE = auto()
    NEGATION = auto()
    #: A verb that a yes may repeat from the question: "deploy".
    ACTION = auto()


@dataclass(frozen=True)
class Phrase:
    text: str
    #: Empty for a word that the vocabulary does not have.
    kinds: frozenset[Kind]

    def is_a(self, *kinds: Kind) -> bool:
        return not self.kinds.isdisjoint(kinds)


Clause = list[Phrase]


@dataclass(frozen=True)
class Setting:
    """What a message is read against. Its words are folded."""

    #: Further words of the kind `NAME`.
    names: frozenset[str] = frozenset()
    #: The question's own verb.
    action: str = ""
    #: Kinds that do not matter here, and whose phrases must not hide shorter ones that do.
    ignored: frozenset[Kind] = frozenset()


# Invisible characters, skin tones and genders, which change nothing about what was meant.
NOISE = re.compile("[\u200b-\u200f\u2060\ufe0f\ufeff\U0001f3fb-\U0001f3ff♀♂]|:skin-tone-\\d:")
# Accents, and the marks that Arabic, Hindi and Bengali may be typed with or without.
_OPTIONAL = re.compile("[\u0300-\u0333\u0640\u064b-\u0655\u093c\u09bc'’‘ʼ]")
_SAME_LETTERS = str.maketrans("ıى؟¿", "iي??")
# "yesss" is "yes", but "kkk" is laughter and no "k".
_STRETCHED = re.compile(r"(?<=([a-zа-я]))(?!\1)([a-zа-я])\2{2,}")
_SMILEY = re.compile(r"(?<![\w:])[:;=]-?d\b|[:;=]-?\)+|\^_?\^")
_TOKEN = re.compile(
    r"""(?P<word>:[a-z0-9_+-]{1,40}:|(?<!\w)[+-]\d+|(?:[^\W_]|[\u0900-\u0963\u0966-\u0dff])+)
    |(?P<skip>[^\S\n]|[*_`"“”„«»「」]|(?<=\w)-(?=\w))
    |(?P<open>\.{2,}|:\s*\Z|\?+)
    |(?P<stop>[\n,.;:!¡()—–、。،؛।۔-])
    |\S""",
    re.VERBOSE,
)
# Chinese, Japanese and Korean, in which a word may end at any character.
_UNSPACED = re.compile("[\u1100-\u11ff\u3040-\u9fff\uac00-\ud7af]")
_LONGEST_WORD = 42
_PATTERN_TOKEN = re.compile(r"<[^<>]+>|[()\[\]|\n]|[^\s()\[\]|]+")


def fold(text: str) -> str:
    text = unicodedata.normalize("NFKD", NOISE.sub("", text)).casefold()
    text = unicodedata.normalize("NFC", _OPTIONAL.sub("", text)).translate(_SAME_LETTERS)
    return _STRETCHED.sub(r"\2", text)


def split(text: str) -> list[str]:
    """The clauses, each as its words and symbols with one space between them."""
    clauses: list[list[str]] = [[]]
    for token in _TOKEN.finditer(_SMILEY.sub(" 🙂 ", fold(text))):
        if token.lastgroup not in ("skip", "stop"):
            clauses[-1].append("?" if token[0][0] == "?" else token[0].strip())
        if token.lastgroup in ("stop", "open"):
            clauses.append([])
    return [" ".join(words) for words in clauses if words]


@dataclass(eq=False)
class _State:
    """A state of the automaton that the patterns are compiled to. Its edges are words."""

    edges: dict[str, list["_State"]] = field(default_factory=dict)
    kinds: set[Kind] = field(default_factory=set)

    def add(self, other: "_State") -> None:
        self.kinds |= other.kinds
        for word, targets in other.edges.items():
            self.edges[word] = [*dict.fromkeys([*self.edges.get(word, ()), *targets])]


def _compile(pattern: str, rules: Mapping[str, str], end: _State) -> _State:
    return _alternatives(reversed(_PATTERN_TOKEN.findall(pattern.strip())), rules, end)


def _alternatives(backwards: Iterator[str], rules: Mapping[str, str], end: _State) -> _State:
    """Built from the end, so that each word can point at what follows it."""
    start, state = _State(), end
    for token in backwards:
        if token in ("(", "["):
            break
        if token in ("|", "\n"):
            start.add(state)
            state = end
        elif token in (")", "]"):
            group = _alternatives(backwards, rules, state)
            if token == "]":
                group.add(state)
            state = group
        elif token[0] == "<" and token != "<action>":
            state = _compile(rules[token[1:-1]], rules, state)
        else:
            state = _State({token: [state]})
    start.add(state)
    return start


def _built_in() -> _State:
    start = _State()
    for file in sorted(Path(__file__).with_name("vocabulary").glob("*.toml")):
        lists = tomllib.loads(file.read_text(encoding="utf-8"))
        rules = {fold(name): fold(rule) for name, rule in lists.pop("rules", {}).items()}
        for kind, patterns in lists.items():
            start.add(_compile(fold(patterns), rules, _State(kinds={Kind(kind)})))
    return start


_BUILT_IN = _built_in()


class Vocabulary:
    """The built-in phrases, and a team's own. Those are plain words, and not patterns."""

    def __init__(self, own: Mapping[Kind, Iterable[str]] | None = None) -> None:
        # One message is read for each of the questions that it could answer.
        self.parse = lru_cache(maxsize=256)(self._parse)
        self._own = _State()
        for kind, phrases in (own or {}).items():
            for phrase in phrases:
                state = _State(kinds={kind})
                for word in reversed(" ".join(split(phrase)).split()):
                    state = _State({word: [state]})
                self._own.add(state)

    def _parse(self, text: str, setting: Setting) -> list[Clause]:
        return [
            self._phrases(clause, setting, first=number == 0)
            for number, clause in enumerate(split(text))
        ]

    def _phrases(self, text: str, setting: Setting, first: bool) -> Clause:
        """The reading with the least that is unknown, and then with the fewest phrases."""
        starts = [at for at in range(len(text)) if text[at] != " " and _is_boundary(text, at)]
        # For each start: the cost of the rest, and where its first phrase ends, with its kinds.
        best: dict[int, tuple[tuple[int, int], int, set[Kind]]] = {len(text): ((0, 0), 0, set())}
        following = len(text)
        for start in reversed(starts):
            found = self._match(text, start, setting, first and start == 0)
            word = found.setdefault(following, set())
            if text[start:following].strip() in setting.names:
                word.add(Kind.NAME)
            best[start] = min(
                ((best[end][0][0] + (not kinds), best[end][0][1] + 1), -end, kinds)
                for end, kinds in found.items()
                if end in best
            )
            following = start
        phrases, start = [], 0
        while start < len(text):
            _, end, kinds = best[start]
            phrases.append(Phrase(text[start:-end].strip(), frozenset(kinds)))
            start = -end
        return phrases

    def _match(self, text: str, start: int, setting: Setting, first: bool) -> dict[int, set[Kind]]:
        """The kinds of each phrase that begins at `start`, by where the next one would."""
        found: dict[int, set[Kind]] = {}
        todo = {(_BUILT_IN, start), (self._own, start)}
        while todo:
            state, at = todo.pop()
            if at > start and (kinds := state.kinds - setting.ignored):
                found.setdefault(at, set()).update(kinds)
            if not state.edges:
                continue
            steps = [("^", at)] if first and at == start else []
            if at == len(text):
                steps.append(("$", at))
            word = text[at : at + _LONGEST_WORD].partition(" ")[0]
            for end in range(at + 1, at + len(word) + 1) if word not in ("^", "$") else ():
                after = end + (text[end : end + 1] == " ")
                steps.append((text[at:end], after))
                if text[at:end] == setting.action:
                    steps.append(("<action>", after))
            todo.update((to, end) for edge, end in steps for to in state.edges.get(edge, ()))
        return found


def _is_boundary(text: str, at: int) -> bool:
    return at == 0 or text[at - 1] == " " or bool(_UNSPACED.search(text, at - 1, at + 1))


BUILT_IN = Vocabulary()
