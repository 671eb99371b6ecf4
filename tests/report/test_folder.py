import errno
import json
import os
import subprocess
import sys
from hashlib import sha256

import pytest

from survsel.errors import InputError
from survsel.report import folder

OLD = {"report.html": b"old page", "figures/roc.svg": b"old roc", "tables/a.csv": b"old table"}
NEW = {"report.html": b"new page", "figures/path.svg": b"new path", "tables/a.csv": b"new table"}
RENAMES = len(NEW) + 2  # the manifest goes first and last


def contents(root):
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def report_in(root):
    return {name: content for name, content in contents(root).items() if name[0] != "."}


def fail_once(monkeypatch, call, error):
    real, calls = os.replace, iter(range(1000))

    def replace(source, target):
        if next(calls) == call:
            raise error
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)


def test_a_new_report_replaces_ours_and_leaves_the_users_files(tmp_path):
    folder.write(tmp_path, OLD)
    (tmp_path / "figures/mine.svg").write_bytes(b"mine")
    folder.write(tmp_path, NEW)
    assert report_in(tmp_path) == NEW | {"figures/mine.svg": b"mine"}
    assert [path.name for path in tmp_path.glob(".*")] == [folder.MANIFEST]


@pytest.mark.parametrize("ours_before", [False, True])
def test_a_foreign_or_edited_file_is_never_replaced(tmp_path, ours_before):
    if ours_before:
        folder.write(tmp_path, OLD)
    (tmp_path / "report.html").write_bytes(b"a week of edits")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"report\.html.*Rename or move it"):
        folder.write(tmp_path, NEW)
    assert contents(tmp_path) == before


def test_an_edited_file_that_the_new_report_lacks_is_kept(tmp_path):
    folder.write(tmp_path, OLD)
    (tmp_path / "figures/roc.svg").write_bytes(b"retouched")
    folder.write(tmp_path, NEW)
    assert report_in(tmp_path) == NEW | {"figures/roc.svg": b"retouched"}


def test_the_input_is_neither_replaced_nor_removed_even_if_we_wrote_it(tmp_path):
    folder.write(tmp_path, OLD)
    with pytest.raises(InputError, match="its own input"):
        folder.write(tmp_path, NEW, [tmp_path / "tables/../tables/a.csv"])
    folder.write(tmp_path, NEW, [tmp_path / "figures/roc.svg"])
    assert (tmp_path / "figures/roc.svg").read_bytes() == b"old roc"


@pytest.mark.parametrize("call", range(RENAMES))
@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (PermissionError(errno.EACCES, "Open"), InputError)],
)
def test_a_failure_at_any_step_leaves_the_last_report_whole(
    tmp_path, monkeypatch, call, error, raised
):
    folder.write(tmp_path, OLD)
    before = contents(tmp_path)
    fail_once(monkeypatch, call, error)
    with pytest.raises(raised):
        folder.write(tmp_path, NEW)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("call", range(RENAMES))
def test_a_failed_first_report_leaves_nothing(tmp_path, monkeypatch, call):
    fail_once(monkeypatch, call, OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(InputError, match="No space left"):
        folder.write(tmp_path / "deep/out", NEW)
    assert list(tmp_path.iterdir()) == []


def test_after_a_kill_between_renames_the_next_run_succeeds(tmp_path):
    folder.write(tmp_path, OLD)
    script = f"""
import os, pathlib
from survsel.report import folder
real, calls = os.replace, iter(range(9))
os.replace = lambda *paths: os._exit(9) if next(calls) == 2 else real(*paths)
folder.write(pathlib.Path({str(tmp_path)!r}), {NEW!r})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert report_in(tmp_path) == OLD | {"report.html": b"new page"}
    folder.write(tmp_path, NEW)
    assert report_in(tmp_path) == NEW


def test_a_manifest_cannot_claim_files_outside_its_folder(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"mine")
    (tmp_path / "out").mkdir()
    claim = {"files": {"../notes.txt": [sha256(b"mine").hexdigest()]}}
    (tmp_path / "out" / folder.MANIFEST).write_text(json.dumps(claim))
    folder.write(tmp_path / "out", NEW)
    assert (tmp_path / "notes.txt").read_bytes() == b"mine"


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "out").write_bytes(b"mine")
    with pytest.raises(InputError, match="is a file, not a folder"):
        folder.write(tmp_path / "out", NEW)
