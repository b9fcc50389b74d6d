"""Sign-in links and sessions for the web console. Only the hashes of their tokens are stored."""

import hashlib
import secrets
from typing import Literal

from robotlab.errors import Refused
from robotlab.store.records import ConsoleToken
from robotlab.store.unit_of_work import UnitOfWork

LINK_MINUTES = 10
SESSION_SECONDS = 12 * 3600
_DOUBLE_CLICK = 10.0


def new_link(uow: UnitOfWork, person: str) -> str:
    if not uow.directory.is_listed(person):
        raise Refused(
            "Only people who are listed in [people] or a synced group can use the console."
        )
    token = _issue(uow, "link", person, LINK_MINUTES * 60)
    uow.audit("sign-in link", by=person)
    return f"{uow.config.http.url}/console/sign-in?token={token}"


def link_holder(uow: UnitOfWork, token: str) -> str | None:
    return _holder(uow, uow.tx.get(ConsoleToken, "link", _hash(token)))


def spend_link(uow: UnitOfWork, token: str, session: str = "") -> str | None:
    """Returns the token of a new session, or None if the link is no good."""
    if (person := link_holder(uow, token)) is None:
        return None
    uow.tx.delete(ConsoleToken, "link", _hash(token))
    uow.audit("signed in", by=person)
    return _issue(uow, "session", person, SESSION_SECONDS, session)


def session_holder(uow: UnitOfWork, token: str) -> str | None:
    return _holder(uow, uow.tx.get(ConsoleToken, "session", _hash(token)))


def has_just_begun(uow: UnitOfWork, session: str) -> bool:
    stored = uow.tx.get(ConsoleToken, "session", _hash(session))
    return bool(stored and uow.now < stored.expires_at - SESSION_SECONDS + _DOUBLE_CLICK)


def end_session(uow: UnitOfWork, token: str) -> None:
    if person := session_holder(uow, token):
        uow.tx.delete(ConsoleToken, "session", _hash(token))
        uow.audit("signed out", by=person)


def forget_dead(uow: UnitOfWork) -> None:
    """So that what a removed person held stays dead if their name is listed again."""
    _clear_away(uow, uow.tx.console_tokens())


def new_token() -> str:
    # Hexadecimal, because chat services take "_" and "-" in a link for markup or for its end.
    return secrets.token_hex(32)


def _issue(
    uow: UnitOfWork, kind: Literal["link", "session"], person: str, seconds: float, token: str = ""
) -> str:
    # Each new one clears away up to 20 dead ones, so they never pile up.
    _clear_away(uow, uow.tx.console_tokens(expired_by=uow.now, limit=20))
    token = token or new_token()
    uow.tx.put(
        ConsoleToken(kind=kind, hash=_hash(token), person=person, expires_at=uow.now + seconds)
    )
    return token


def _clear_away(uow: UnitOfWork, tokens: list[ConsoleToken]) -> None:
    for stored in tokens:
        if _holder(uow, stored) is None:
            uow.tx.delete(ConsoleToken, stored.kind, stored.hash)


def _holder(uow: UnitOfWork, stored: ConsoleToken | None) -> str | None:
    if stored is None or stored.expires_at <= uow.now:
        return None
    return stored.person if uow.directory.is_listed(stored.person) else None


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
