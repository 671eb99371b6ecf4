import json

from survsel.data.inspection import inspect
from survsel.settings import Settings
from tests.data.samples import clinic, settings, with_cells

FRAME = with_cells(clinic(), "lactate", [None, None]).assign(id=range(7001, 7121))


def test_it_shows_roles_gaps_findings_and_likely_outcomes_but_no_identifier():
    found = inspect(FRAME, Settings())
    columns = {column.name: column for column in found.columns}
    assert [columns[n].role for n in ("age", "sex", "smoker", "id")] == [
        "number",
        "category",
        "yes/no",
        "identifier",
    ]
    assert columns["lactate"].missing == 2
    assert columns["age"].detail == f"{FRAME.age.min()} to {FRAME.age.max()}"
    assert [finding.kind for finding in found.findings] == ["identifier", "missing"]
    assert found.outcomes == {"time": ("time",), "event": ("status",)}
    assert "7001" not in json.dumps(found.to_dict())
    assert inspect(FRAME.drop(columns="time"), Settings()).outcomes == {"outcome": ("status",)}


def test_it_lists_what_select_would_refuse_without_stopping():
    frame = with_cells(FRAME, "age", ["old"]).assign(weeks=FRAME.time / 7)
    assert len(inspect(frame, Settings()).refusals) == 1
    stray, leak = inspect(frame, settings()).refusals
    assert "'old'" in stray
    assert "'weeks' is nearly a copy" in leak
    assert "--event-value" in inspect(frame, settings(event="ward")).refusals[0]
