import errno

import numpy as np
import pytest

from gcfagg._store.atomic import atomic_path


def write_then_raise(path, error):
    with atomic_path(path) as temporary:
        temporary.write_text("half of the n")
        raise error


def test_the_file_changes_only_when_the_block_ends(tmp_path):
    target = tmp_path / "result.txt"
    target.write_text("old")
    with atomic_path(target) as temporary:
        temporary.write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ValueError("bad"), OSError(errno.ENOSPC, "No space")])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, error):
    target = tmp_path / "result.txt"
    target.write_text("old")
    with pytest.raises(type(error)):
        write_then_raise(target, error)
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_errors_name_the_target_not_the_temporary_file(tmp_path):
    with pytest.raises(OSError, match="No space") as full:
        write_then_raise(tmp_path / "result.txt", OSError(errno.ENOSPC, "No space"))
    assert (full.value.errno, full.value.filename) == (errno.ENOSPC, str(tmp_path / "result.txt"))
    with pytest.raises(FileNotFoundError) as absent:
        write_then_raise(tmp_path / "absent" / "result.txt", ValueError())
    assert absent.value.filename == str(tmp_path / "absent" / "result.txt")


def test_suffix_and_permissions_are_those_of_a_plain_write(tmp_path):
    with atomic_path(tmp_path / "atomic.npy") as temporary:
        np.save(temporary, [1, 2])
    np.save(tmp_path / "plain.npy", [1, 2])
    assert np.load(tmp_path / "atomic.npy").tolist() == [1, 2]
    assert (tmp_path / "atomic.npy").stat().st_mode == (tmp_path / "plain.npy").stat().st_mode
