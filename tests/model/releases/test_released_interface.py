"""A program that follows a release's manual keeps working."""

import inspect
import json
import re
from pathlib import Path

import interface
import numpy as np
import pytest

import gcfagg


@pytest.fixture(
    scope="module", params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem
)
def released(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def test_every_name_takes_the_arguments_that_it_took(released):
    objects = interface.public_objects()
    assert set(released["names"]) - set(objects) == set()
    for name, old in released["names"].items():
        if old is None:
            continue
        new = interface.parameters(objects[name])
        positional = [each for each in old if each[1].startswith("POSITIONAL")]
        assert new[: len(positional)] == positional, name
        assert [each for each in old if each not in new] == [], name
        assert [each for each in new if each not in old and each[2] is None and "VAR" not in each[1]] == [], (
            name
        )


def test_every_flag_takes_the_choices_that_it_took(released):
    commands = interface.flags()
    for command, old in released["flags"].items():
        new = commands[command]
        assert set(old) - set(new) == set(), command
        for flag, (choices, required) in new.items():
            old_choices, was_required = old.get(flag, ([], False))
            assert was_required or not required, (command, flag)
            assert choices is None or (old_choices is not None and set(old_choices) <= set(choices)), (
                command,
                flag,
            )


def test_settings_keys_and_fitted_attributes_remain(released):
    found = interface.fitted()
    for name, old in released["fitted"].items():
        assert set(old) - set(found[name]) == set(), name


def test_loaded_data_keeps_its_attributes(tmp_path):
    np.savez(tmp_path / "data.npz", view0=np.eye(9, 2), view1=np.eye(9, 3))
    data = gcfagg.load(tmp_path / "data.npz")
    assert (data.n_samples, data.n_views, data.widths, data.is_complete) == (9, 2, [2, 3], True)
    assert (data.view_names, data.column_names, data.labels) == (["view0", "view1"], [None, None], None)
    assert (data.sample_ids.tolist(), data.present.shape) == (list(range(9)), (9, 2))
    assert isinstance(data.views, list)
    assert isinstance(data.notes, list)


def documentation(name, objects):
    """With its class's, and that of the public names that those refer to."""
    owner = objects.get(name.rpartition(".")[0])
    text = " ".join(inspect.getdoc(each) or "" for each in (objects[name], owner) if callable(each))
    cited = {word.rpartition(".")[2] for word in re.findall(r"`([\w.]+)`", text)}
    others = [each for key, each in objects.items() if key.count(".") == 1 and key.split(".")[1] in cited]
    return " ".join([text, *(inspect.getdoc(each) or "" for each in others)])


def test_public_functions_document_their_parameters_and_results():
    objects, faults = interface.public_objects(), []
    for name, value in objects.items():
        if not callable(value) or re.search(r"\.(set_\w+_request|extra_repr|StreamedStructure)$", name):
            continue  # the first two are other libraries' hooks, and the last has no public constructor
        text, signature = documentation(name, objects), inspect.signature(value)
        for parameter in signature.parameters.keys() - {"self", "args", "kwargs"}:
            if not re.search(rf"\b{parameter}\b", text):
                faults.append(f"{name}: {parameter}")
        has_result = not inspect.isclass(value) and signature.return_annotation not in (None, "None")
        if has_result and not re.search("Returns:|Yields:", text):
            faults.append(f"{name}: its result")
    assert not faults, "\n".join(faults)
