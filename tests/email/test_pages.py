from robotlab import Context

BANNER = "External email: use caution with links and attachments."
FOOTER = "I work Monday to Thursday."


async def test_a_page_is_taken_under_any_footer_but_not_with_a_remark_that_leaves_it(
    office, bot, ana
):
    @bot.command()
    async def alarm(ctx: Context, host: str):
        await ctx.page(f"{host} is down", steps=[("ana", "1h")])

    await office.start()
    for host in ("db1", "db2"):
        await office.platform.start("alarm", host)
    first, second = [await ana.wait_for(f"{host} is down") for host in ("db1", "db2")]
    for remark in ("\nat the dentist", "\nAna\n\nheading to bed"):
        await ana.tap(first, "Acknowledge", below=remark)
    await ana.reply(second, "ack\n\nAna\n\nwill look tomorrow")
    assert len(await office.open_questions()) == 2
    await ana.wait_for("not a clear answer", thread=first, count=2)
    legal = "If you are not the intended recipient, tell the sender."
    await ana.tap(first, "Acknowledge", below=f"\nAna\n{FOOTER}\n\n{legal}")
    await ana.reply(second, f"{BANNER}\n\nack, checking the db\n\nAna\n{FOOTER}\n\n{legal}")
    assert await office.open_questions() == []
