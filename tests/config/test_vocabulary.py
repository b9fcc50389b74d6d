import pytest

from robotlab import Bot, ConfigError, Context
from robotlab.config import parse_config
from robotlab.testing import Lab

bot = Bot("gates")
WORDS = {"yes": ["go for launch", "kyllä"], "doubt": ["yellow card"], "greeting": ["kiitos"]}


@bot.command()
async def gate(ctx: Context) -> str:
    return (await ctx.approve("Ship?", to=["ben", "chi"], quorum=2)).status


async def test_a_team_s_words_and_names_combine_with_the_built_in_ones():
    async with Lab(bot, config={"vocabulary": WORDS}) as lab:
        thread = await lab.command("ana", "/gate")
        await thread.say("ben", "Kyllä, kiitos Chi 🙂")
        await thread.say("ben", "yellow card")
        assert "is withdrawn" in thread.last
        await thread.say("chi", "OK, go for launch!")
        await thread.say("ben", "go for launch tomorrow")
        assert "1 of 2 approvals (chi)" in thread
        await thread.say("ben", "kylla")
        assert thread.last == "approved"


@pytest.mark.parametrize(
    ("words", "mistake"),
    [
        ({"yes": ["nope"]}, r"vocabulary.yes\[0\]: 'nope' refuses"),
        ({"yes": ["jep jep"], "no": ["jep jep"]}, "is a yes already"),
        ({"yes": ["well, yes"]}, "no punctuation"),
        ({"yes": [""]}, "no punctuation"),
        ({"yes": "aye"}, "a list of phrases"),
        ({"greetings": []}, "greeting"),
    ],
)
def test_words_that_cannot_work_are_refused(words, mistake, tmp_path):
    with pytest.raises(ConfigError, match=mistake):
        parse_config({"vocabulary": words}, tmp_path)
