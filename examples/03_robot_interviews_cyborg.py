"""A robot interviews you at the terminal, after a few questions with typed answers."""

import asyncio

from model import model

from robotlab import Cyborg, Robot, Unanswered

CANNED = {
    "interview": "Which alert wakes you most often?",
    "profile": "Experience: seasoned. Pain: noisy alerts.",
}


def plausible(years: int) -> int:
    if not 0 <= years <= 60:
        raise ValueError("give a number from 0 to 60")
    return years


async def main() -> None:
    you = Cyborg("you", ask_timeout="5m")
    if not await you.ask_confirm("May a robot ask you about being on call?", default=False):
        await you.tell("Another time, then.")
        return
    years = await you.ask_int("For how many years have you been on call?", validate=plausible)
    notes = [f"Years on call: {years}"]

    async with model(CANNED) as config:
        prompt = "You interview an engineer about being on call. Ask one short, new question."
        host = Robot("host", system_prompt=prompt, config=config)
        for _ in range(2):
            question = await host.run(notes[-1])
            try:
                answer = await host.delegate(you, question.reply)
            except Unanswered:
                break
            notes.append(f"{question} {answer}")

        prompt = "Write a two-line profile from these notes, under Experience and Pain."
        profile = await Robot("scribe", system_prompt=prompt, config=config).run("\n".join(notes))
    await you.tell("\n".join(notes), sender="host")
    await you.tell(profile.reply, sender="scribe")


if __name__ == "__main__":
    asyncio.run(main())
