from robotlab.services.pruning import Pruning
from robotlab.store.protocol import BACKUP_MARK
from robotlab.store.records import Climb, Document, StoredRing
from tests.databases import on_both_databases
from tests.rows import stored
from tests.services.ladders.pager import codes, lab_with

pytestmark = on_both_databases


async def paged_and_answered(lab):
    await lab.command("chi", "/page")
    await lab.advance("3m")
    text = lab.phone("ana").rings[-2]
    assert "Acknowledged" in await lab.phone("ana").text(codes(text)[0])
    return codes(text)


async def test_pruning_takes_old_rings_and_their_codes_are_still_never_used_again():
    async with lab_with() as lab:
        old = await paged_and_answered(lab)
        await lab.advance("40d")
        await Pruning(lab.platform.database, 30 * 86_400, {}, lambda *progress: None).run()
        assert (await stored(lab, Climb), await stored(lab, StoredRing)) == ([], [])
        assert "ring" not in {one.owner for one in await stored(lab, Document)}
        assert not {*old} & {*await paged_and_answered(lab)}
        assert "did not count" in await lab.phone("ana").text(old[0])


async def test_a_restored_backup_skips_the_codes_that_may_have_been_given_since():
    async with lab_with() as lab:
        await paged_and_answered(lab)
        mark = Document(owner=BACKUP_MARK[0], key=BACKUP_MARK[1], value=lab.clock.now())
        await lab.platform.database.commit(lambda uow: uow.tx.put(mark))
        await lab.restart()
        assert int((await paged_and_answered(lab))[0]) > 100_000
