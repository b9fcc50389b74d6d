"""Breaks one of the engine's guards, to show that the campaign notices. It is loaded as a bot."""

import asyncio
from pathlib import Path

from robotlab import Bot, File
from robotlab.bot.triggers import schedules
from robotlab.inbound import attachments, inbox, phones
from robotlab.people import forms
from robotlab.questions import routing, rules
from robotlab.questions.kinds.approval import Approval
from robotlab.reloading import reloader
from robotlab.replay import steps
from robotlab.services import questions, starting
from robotlab.services.ladders import climbs, ringing
from robotlab.store.records import Document
from robotlab.workers import outbox

bot = Bot("saboteur")


def commit_first():
    """Acknowledge, and commit later."""
    accept = inbox.Inbox.accept

    async def accept_later(self, *arguments, **options):
        async def later():
            await asyncio.sleep(0.3)
            await accept(self, *arguments, **options)

        self._database.start_job(later())

    inbox.Inbox.accept = accept_later


def closed_is_final():
    """A question that has closed takes another answer."""
    answer = questions.answer

    def reopen(commit, question, *arguments):
        question.status = "open"
        return answer(commit, question, *arguments)

    questions.answer = reopen


def quorum():
    """One vote too few is enough."""
    still_needed = Approval.still_needed
    Approval.still_needed = lambda kind, question: still_needed(kind, question) - 1


def read_before_opening():
    """A gate opens as soon as it has its votes, whatever is unread in its threads."""
    questions._unread_until = lambda *arguments: None


def interruption():
    """Code that was running at a crash is simply run again."""
    step = steps.Steps.step

    def as_idempotent(self, *arguments, **options):
        return step(self, *arguments, **options | {"idempotent": True})

    steps.Steps.step = as_idempotent


def search_before_resending():
    """A message in doubt is sent again without a look."""

    async def find_nothing(*arguments):
        return None

    outbox._find = find_nothing


def timers():
    """A question's timer that came due during a restart is dropped."""
    tick = rules.tick

    def tick_unless_late(question, now, *arguments):
        if question.due is None or now - question.due < 0.2:
            return tick(question, now, *arguments)
        question.deadline = question.next_step_at = None
        return routing.Effects()

    rules.tick = tick_unless_late


def missed_times():
    """A schedule's time that came during a restart is forgotten."""
    schedules.Schedule.first_due = lambda schedule, now, stored: schedule.cron.after(now)


def repeated_deliveries():
    """A webhook's delivery is not known when it comes again."""
    starting.started_with = lambda *arguments: None


def form_values():
    """A form's texts lose what is not ASCII."""
    ask_form = forms.ask_form

    async def ask_and_spoil(*arguments, **options):
        filled = await ask_form(*arguments, **options)
        return filled.model_copy(
            update={"reason": filled.reason.encode("ascii", "ignore").decode()}
        )

    forms.ask_form = ask_and_spoil


def whole_files():
    """A download ends after its first kilobyte."""
    download = attachments._download

    async def download_the_start(file):
        file = await download(file)
        return file if file.problem else File(file.name, (await file.read())[:1024])

    attachments._download = download_the_start


def rungs():
    """A rung that came due during a restart is dropped."""
    take_due = ringing._take_due

    def take_unless_late(uow, climb, question):
        is_late = uow.now - climb.due > 0.2
        due = take_due(uow, climb, question)
        return [] if is_late else due

    ringing._take_due = take_unless_late


def own_page():
    """An answer by phone counts for all that its person is being woken for."""
    answer = phones._answer

    def answer_all(uow, ring, *arguments):
        ids = [question.id for _, question in climbs.under_way(uow, ring.person)]
        uow.tx.put(Document(owner=climbs.RING_QUESTIONS, key=ring.id, value=ids))
        return answer(uow, ring, *arguments)

    phones._answer = answer_all


def hanging_up():
    """What is ringing goes on when its page is answered."""
    climbs.can_be_stopped = lambda ring: False


def reloads():
    """A reload says that it has worked, and changes nothing."""

    async def keep_everything(self, config):
        return reloader.Reloaded()

    reloader.Reloader._replace = keep_everything


for name in Path("broken.txt").read_text().split(","):
    globals()[name]()
