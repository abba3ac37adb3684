import numpy as np
import pytest

from rulegen import InputError, bench
from rulegen.bench.cases import IntegerCase, SearchCase
from rulegen.testing import cases


def test_corpus_round_trips_without_pickle(tmp_path):
    path = tmp_path / "corpus"
    searches = tuple(
        SearchCase(cases.build_search_problem(seed, guarded=seed % 2)) for seed in range(4)
    )
    saved = bench.Corpus(searches, integers=(IntegerCase(cases.build_covering_program(0), None),))
    saved.save(path)
    loaded = bench.Corpus.load(path)
    assert loaded.compute_digest() == saved.compute_digest()
    for expected, actual in zip(saved.searches, loaded.searches, strict=True):
        assert cases.compute_search_values(expected.problem) == cases.compute_search_values(
            actual.problem
        )
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PK\x03\x04 truncated"])
def test_load_rejects_corrupt_file(tmp_path, content):
    (tmp_path / "corpus").write_bytes(content)
    with pytest.raises(InputError, match="not a rulegen corpus"):
        bench.Corpus.load(tmp_path / "corpus")
