import json

import numpy as np
import pandas as pd
import pytest

import bandits
import optdesign as od

GRID = {"colour": ["red", "blue", "None"], "size": ["S", "M", "L"], "font": ["serif", "sans"]}
ARMS = od.tables.make_arms(od.tables.grid(GRID), "colour + size + font")
MEANS = np.asarray(ARMS, float) @ [0, 1, 0.3, 0.8, -0.5, 1]
BEST = ARMS.labels[np.argmax(MEANS)]


@pytest.fixture
def start(tmp_path):
    def started(arms=ARMS, name="trial.json", **settings):
        settings = {"sigma": 1, "batch_size": 36} | settings
        return bandits.Experiment.start(tmp_path / name, arms, **settings)

    return started


def finish(trial, means=MEANS, deviation=1.0):
    random = np.random.default_rng(0)
    while sheet := trial.next():
        assert len(sheet.arms) <= trial.settings.batch_size
        trial.record(sheet, random.normal(np.take(means, sheet.arms), deviation))
    return trial.status()


def test_an_experiment_finds_the_best_and_its_intervals_hold_the_truth(start):
    status = finish(start())
    assert (status.verdict, status.best, status.active) == ("finished", BEST, (BEST,))
    assert status.samples == 36 * status.batches == sum(row.pulls for row in status.standings)
    assert "not rejected" in status.model
    for row in status.standings:
        assert row.low <= MEANS.max() - MEANS[ARMS.labels.index(row.label)] <= row.high


def test_it_can_minimise(start):
    assert finish(start(minimise=True), -MEANS).best == BEST


def test_items_may_differ_from_the_arms(start):
    trial = start(np.eye(2), items=[[1, 1], [1, -1], [0, 0]], batch_size=10)
    assert finish(trial, [1, -1]).best == "2"


def test_batches_smaller_than_the_design_are_one_block(start):
    trial = start(np.eye(5), batch_size=2)
    sheet = trial.next()
    status = trial.record(sheet, [1e3, -1e3]).status
    assert (status.leader, len(status.active)) == (None, 5)
    assert "after 4 more batches" in status.message
    assert finish(start(np.eye(5), "again.json", batch_size=2), [0, 0, 4, 0, 0]).best == "3"


def test_a_tie_ends_by_budget_or_by_epsilon(start):
    spent = finish(start(np.eye(2), max_samples=100), [0, 0])
    assert (spent.verdict, spent.best, spent.samples) == ("spent", None, 100)
    assert "within 0.5" in finish(start(np.eye(2), "near.json", epsilon=0.5), [0, 0]).message


def test_too_much_noise_voids_the_guarantee(start):
    status = finish(start(), deviation=3)
    assert (status.verdict, status.best, status.leader) == ("void", None, None)
    assert "larger sigma" in status.message
    assert {row.low for row in status.standings} == {None}


def test_only_the_pulls_off_the_design_can_see_a_bend(start):
    line, hill = np.vander([0, 1, 2], 2), [0, 9, 1]
    status = finish(start(line), hill, 0.1)
    assert (status.verdict, status.best) == ("void", None)
    assert "no linear model" in status.message
    assert (status.standings[0].label, round(status.standings[0].mean)) == ("2", 9)
    blind = finish(start(line, "blind.json", check_share=0), hill, 0.1)
    assert blind.best == "3"
    assert "model unchecked" in blind.message


def test_the_stated_share_goes_off_the_design(start):
    trial = start(np.vander([0, 1, 2], 2), batch_size=4, check_share=0.2, max_samples=60)
    assert {row.label: row.pulls for row in finish(trial, [0, 0, 0], 0).standings}["2"] == 12
    assert start(np.eye(3), "saturated.json").check_share == 0


def test_the_same_batch_is_handed_out_until_it_is_recorded(start):
    trial = start()
    assert trial.next().table() == bandits.Experiment(trial.path).next().table()


def test_recording_twice_counts_once_and_a_correction_keeps_the_old(start):
    trial = start()
    sheet = trial.next()
    rewards = MEANS[sheet.arms]
    typo = rewards + 1000 * (np.arange(36) == 0)
    assert trial.record(sheet, typo).status.verdict == "void"
    assert not trial.record(sheet, typo).new
    with pytest.raises(od.InputError, match="already recorded"):
        trial.record(sheet, rewards)
    status = trial.record(sheet, rewards, replace=True).status
    assert (status.verdict, status.samples) == ("running", 36)
    assert json.loads(trial.path.read_text())["batches"][0]["replaced"][0][0][3] == typo[0]


def test_every_way_of_recording_gives_the_same_status(start, tmp_path):
    def single(trial, sheet, rewards):
        trial.record(sheet, rewards)

    def summed(trial, sheet, rewards):
        made = ~np.isnan(rewards)
        sums = (np.bincount(sheet.arms[made], rewards[made] ** k, 18) for k in (0, 1, 2))
        trial.record_totals(sheet, *sums)

    def frame(trial, sheet, rewards):
        trial.record_table(pd.DataFrame(sheet.table()).assign(reward=rewards)[::-1])

    def workbook(trial, sheet, rewards):
        sheet.write(path := tmp_path / "sheet.xlsx")
        pd.read_excel(path).assign(reward=rewards).to_excel(path, index=False)
        trial.record_table(path)

    found = []
    for record in (single, summed, frame, workbook):
        trial = start(name=f"{record.__name__}.json")
        rewards = np.arange(36) % 5 / 4
        rewards[[3, 7]] = np.nan
        record(trial, trial.next(), rewards)
        found.append(trial.status())
    assert all(status == found[0] for status in found)
    assert found[0].missing == 2
    assert "nothing to do with the rewards" in str(found[0])


@pytest.fixture
def pair(start, tmp_path):
    arms = od.tables.make_arms(
        {"name": ["=A", "NA"], "run": [1, 0], "x": [0, 1]}, columns=["run", "x"]
    )
    trial = start(arms, batch_size=4)
    sheet, path = trial.next(), tmp_path / "sheet.csv"

    def record(text, **options):
        first = sheet.labels[0]
        names = {"code": sheet.code, "first": first, "other": "NA" if first == "=A" else "=A"}
        path.write_text(text.format(**names))
        return trial.record_table(path, **options)

    return trial, record


RUNS, TOTALS = "sheet,run,name,reward\n", "sheet,name,count,total,squares\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RUNS + "{code},1,{first},1\n{code},,Na,2", "row 3, column 'name' is 'Na'"),
        (RUNS + "{code},1,{first},1\n{code},,,2", "row 3, column 'name'"),
        (RUNS + "{code},,NA,1\n{code},1,{first},high", "row 3, column 'reward'"),
        (RUNS + "{code},1,{first},inf", "row 2, column 'reward'"),
        (RUNS + "{code},1,{other},1", "row 2 has .* but run 1 was of"),
        (RUNS + "{code},1,{first},1\n{code},1,{first},1", "row 3 repeats run 1"),
        (RUNS + "{code},5,{first},1", "from 1 to 4"),
        (RUNS + "{code},1,{first},", "no rewards"),
        (RUNS + "batch-1-other,1,{first},1", "not a sheet of this experiment"),
        ("name,reward\nNA,1", "--batch"),
        ("sheet,name,yield\n{code},NA,1", "needs either a column 'reward'"),
        (TOTALS + "{code},NA,2,1,\n{code},NA,2,1,", "row 3 repeats 'NA'"),
        (TOTALS + "{code},NA,,1,", "row 2, column 'count'"),
        (TOTALS + "{code},NA,0,1,", "row 2, column 'count'"),
        (TOTALS + "{code},NA,1.5,1,", "row 2, column 'count'"),
        (TOTALS + "{code},NA,2,4,1", "row 2, column 'squares'"),
    ],
)
def test_a_bad_sheet_is_refused_whole(pair, text, cause):
    trial, record = pair
    before = trial.path.read_bytes()
    with pytest.raises(od.InputError, match=cause):
        record(text)
    assert trial.path.read_bytes() == before


def test_a_sheet_of_the_users_own_needs_its_batch_and_counts_once(pair):
    trial, record = pair
    text = "Name;Count;Total\nNA;3;1,5\n=A;2;NA\n"
    assert record(text, batch=1)[:5] == (1, True, 3, 2, 1)
    trial.next()
    with pytest.raises(od.InputError, match="exactly the results of batch 1"):
        record(text, batch=2)
    with pytest.raises(od.InputError, match="not been handed out"):
        record(text, batch=3)


def test_a_sheet_is_never_written_over_what_is_not_recorded(pair, tmp_path):
    trial, _ = pair
    sheet, path = trial.next(), tmp_path / "daily.csv"
    sheet.write(path)
    sheet.write(path)
    assert ",'=A," in path.read_text()
    filled = path.read_text().replace(",\n", ",1\n")
    path.write_text(filled)
    with pytest.raises(od.InputError, match="left alone"):
        sheet.write(path)
    assert trial.record_table(path).samples == 4
    path.write_text(filled.replace("\n", ",note\n"))
    with pytest.raises(od.InputError, match="left alone"):
        trial.next().write(path)
    path.write_text(filled)
    trial.next().write(path)
    assert "batch-2" in path.read_text()


def test_a_sheet_belongs_to_its_own_experiment(start):
    mine, other = start(), start(name="other.json")
    mine.next()
    with pytest.raises(od.InputError, match="returned for"):
        mine.record(other.next(), np.zeros(36))


def test_an_experiment_is_never_started_over_another(start):
    path = start().path
    before = path.read_bytes()
    with pytest.raises(od.InputError, match="exists already"):
        start(sigma=2)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ("bandits-experiment", "other", "not an experiment's state"),
        ("\n]}", "", "damaged"),
        ('"sigma": 1.0', '"sigma": -1', "damaged: sigma"),
        ('"block": 1', '"block": 3', "out of order"),
        (", 1, 0.25, null]", ", 1, NaN, null]", "not a result"),
        ('"owed": {}', '"owed": {"x": 1}', "'x' is missing or unknown"),
    ],
)
def test_a_damaged_state_is_named(start, old, new, cause):
    trial = start(np.eye(2), batch_size=4)
    trial.record(trial.next(), [0.25] * 4)
    trial.path.write_text(trial.path.read_text().replace(old, new))
    with pytest.raises(od.InputError, match=cause):
        trial.status()


def test_any_space_in_a_label_is_a_space(start):
    trial = start({"name": ["low dose", "high dose"], "a": [1, 0], "b": [0, 1]})
    typed = {"sheet": [trial.next().code], "name": ["low\xa0 dose"], "reward": [2]}
    assert [row.label for row in trial.record_table(typed).status.standings if row.pulls] == [
        "low dose"
    ]
