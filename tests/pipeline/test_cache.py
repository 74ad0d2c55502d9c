from dataclasses import dataclass

import numpy as np
import pytest

from fmtct.core.volume import Volume
from fmtct.pipeline.stages import store
from fmtct.pipeline.stages.cache import Cache, digest

VOLUME = Volume(np.arange(6000.0).reshape(10, 20, 30).T, np.ones(3), np.zeros(3))
VALUE = {
    "volume": VOLUME,
    3: [(1, 2.5, None), "text"],
    "labels": np.ones(10**6, np.uint8),
}


@dataclass
class Foreign:
    number: int = 1


@pytest.fixture
def folder(tmp_path):
    cache = Cache([], "v1")
    cache.get("stage", VOLUME, lambda: VALUE)
    cache.save(tmp_path)
    return tmp_path


def test_a_stage_comes_back_as_it_was(folder):
    heard = []
    loaded = Cache([folder / "absent", folder], "v1", lambda *news: heard.append(news)).get(
        "stage", VOLUME, list
    )
    assert heard == [("stage", True)]
    assert loaded[3] == VALUE[3]
    np.testing.assert_array_equal(loaded["volume"].values, VOLUME.values)


@pytest.mark.parametrize(
    ("version", "given"), [("v2", VOLUME), ("v1", VOLUME.holding(VOLUME.values + 1))]
)
def test_other_code_or_other_input_is_computed_anew(folder, version, given):
    assert Cache([folder], version).get("stage", given, lambda: "new") == "new"


def test_a_damaged_stage_is_never_trusted(folder):
    file, rng = folder / "stage.npz", np.random.default_rng(0)
    whole = file.read_bytes()
    places = [
        *rng.integers(1000, size=60),
        *rng.integers(len(whole), size=20),
        *-rng.integers(1, 600, size=60),
    ]
    damaged = [whole[:place] + bytes([whole[place] ^ 1]) + whole[place:][1:] for place in places]
    for content in [b"", whole[:-100], whole.replace(b"(30, 20, 10)", b"(10, 20, 10)"), *damaged]:
        file.write_bytes(content)
        assert digest(Cache([folder], "v1").get("stage", VOLUME, lambda: VALUE)) == digest(VALUE)


def test_labels_take_little_room(folder):
    assert (folder / "stage.npz").stat().st_size < VOLUME.values.nbytes + 10**4


def test_only_our_own_dataclasses_are_built(tmp_path):
    store.save(tmp_path / "foreign.npz", Foreign(), "label")
    with pytest.raises(ValueError, match="cannot load"):
        store.load(tmp_path / "foreign.npz", "label")
