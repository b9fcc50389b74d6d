"""The files of a run or a question, for those who may see it."""

from robotlab.errors import FileUnavailable
from robotlab.files import Attachment, File
from robotlab.questions.model import QuestionState
from robotlab.services import files, policy
from robotlab.services.policy import Actor
from robotlab.store.records import Delivery, Run
from robotlab.store.unit_of_work import UnitOfWork


def visible(uow: UnitOfWork, actor: Actor, owner: str) -> list[Attachment]:
    """`owner` is the whole id of a run or a question. They come oldest first, each once."""
    found: list[Attachment] = []
    asked = [question] if (question := uow.tx.get(QuestionState, owner)) else []
    if (run := uow.tx.get(Run, owner)) and policy.may_see_run(uow, actor, run):
        found += run.files
        found += (one for sent in uow.tx.rows_of_run(Delivery, owner) for one in sent.files)
        found += (kept.sent_as for kept in uow.tx.files_of(owner) if kept.sent_as)
        asked = uow.tx.questions_of(owner)
    for question in asked:
        shown = [*question.files, *(question.received_files or ())]
        found += shown if shown and policy.may_see_question(uow, actor, question) else []
    return list({(one["name"], one["digest"]): one for one in found}.values())


def download(uow: UnitOfWork, actor: Actor, owner: str, digest: str, name: str) -> File | None:
    """What is hidden cannot be told from what does not exist."""
    for one in visible(uow, actor, owner):
        if (one["digest"], one["name"]) == (digest, name):
            try:
                return File(name, files.content(uow, one), one["content_type"])
            except FileUnavailable:
                return None
    return None
