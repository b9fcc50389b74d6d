from robotlab.testing import Lab
from robotlab_oncall import bot
from robotlab_oncall.scheduling.ical.naming import Names

PEOPLE = {
    "ana": {"email": ["ana@example.com", "a.silva@example.com"]},
    "ben.okoro": {"email": "ben@example.com"},
    "chi": {"ids": {"calendar": "Chi Nguyễn"}},
    "dee-lee": {},
    "dee_lee": {},
    "jo": {"email": "jose.obrien@example.com"},
    "boss": {"email": "lead@example.com"},
}
ANA, BEN, BOSS = "a.silva@example.com", "ben@example.com", "lead@example.com"


async def meanings(cases, organizer=""):
    """By title and guests. "ana + chi" are on call together, and "ana or chi" is in doubt."""
    async with Lab(bot, people=PEOPLE):
        names = Names()
        found = {case: names.match(case[0], case[1:], organizer) for case in cases}
    return {case: " + ".join(map(" or ".join, match)) for case, match in found.items()}


async def test_whom_a_title_means():
    cases = {
        ("@ANA",): "ana",
        ("Ana@Example.com",): "ana",
        ("[L3] ana",): "ana",
        ("On-call: Ana",): "ana",
        ("Ana (on call)",): "ana",
        ("On Call - Ben Okoro - Payments - Primary",): "ben.okoro",
        ("chi nguyễn (user) is on call for schedule: Web.",): "chi",
        ("José O'Brien (user) is on call for schedule: Web.",): "jo",
        ("O'Brien, Jose",): "jo",
        ("@ben",): "ben.okoro",
        ("Ana Silva <ana@example.com>",): "ana",
        ("ana, chi",): "ana + chi",
        ("On call: Ana & Ben Okoro / @chi",): "ana + ben.okoro + chi",
        ("dee-lee",): "dee-lee",
        ("Dee Lee",): "dee-lee or dee_lee",
        ("ana and zoe",): "",
        ("Ana Maria",): "",
        ("ana@elsewhere.example",): "",
        ("ana on holiday",): "",
        ("ana (team) is on call for schedule: Web.",): "",
        ("anyone",): "",
        ("local:zoe",): "",
        ("",): "",
    }
    assert await meanings(cases) == cases


async def test_guests_count_where_the_title_names_nobody():
    cases = {
        ("On Call - Ana Maria Silva", ANA): "ana",
        ("On Call - Ana Maria Silva - Sick bay", ANA): "ana",
        ("Primary", BEN): "ben.okoro",
        ("Primary", BEN, BOSS): "ben.okoro",
        ("On call", BOSS): "boss",
        ("ana", ANA, BEN): "ana",
        ("ana", "zoe@example.com"): "ana",
        ("ana", BOSS): "ana",
        ("ana", BEN): "ana or ben.okoro",
        ("Primary", ANA, BEN): "ana or ben.okoro",
        ("Primary", BEN, "zoe@example.com"): "",
        ("zoe", BOSS): "",
        ("Ana on holiday", ANA): "",
        ("Canceled: Primary", ANA): "",
    }
    assert await meanings(cases, organizer=BOSS) == cases
