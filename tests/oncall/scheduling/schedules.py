"""Short ways to make a schedule, and to ask who has it."""

from datetime import UTC, datetime

from robotlab_oncall.scheduling.schedules import Schedule


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def schedule(**keys):
    base = {"timezone": "Europe/Berlin", "rotation": ["ana", "ben"], "start": "2027-01-04T09:00"}
    return Schedule.model_validate(base | keys)


def on(schedule, at):
    return " ".join(schedule.duty(utc(at)).people)
