import pytest
from pydantic import SecretStr

from robotlab.store.records import Document
from tests.rows import stored

FOOTER = "I work Monday to Thursday."


@pytest.mark.parametrize("email", [{}, {"verify": None, "authserv_id": None}])
async def test_a_commands_secret_is_neither_stored_nor_repeated(office, post, bot, ana, email):
    given = []

    @bot.command("db login")
    def login(ctx, password: SecretStr):
        given.append(password.get_secret_value())
        return "Logged in"

    await office.start(email=email)
    await ana.write("Re: robotlab db login hunter22")
    await ana.write("db login", f"hunter22\n\nAna\n{FOOTER}")
    command = await ana.write("DB login hunter22")
    if email:
        asked = await ana.wait_for("/db login <password>", thread=command)
        await ana.reply(asked, "/db login hunter22")
    done = await ana.wait_for("Logged in", thread=command)
    await ana.reply(done, f"/db login hunter22\n\nAna\n{FOOTER}")
    await office.settle()
    assert given == ["hunter22"]
    kept = await stored(office, Document)
    assert "hunter22" not in repr([kept, [(one.subject, one.text) for one in post.sent]])
