import json

from tests.support.paths import LOANS, NOTICES


def test_backend_grid_reaches_equal_objectives(cli):
    data = (NOTICES, "--target", "Qcode", "--text", "message")
    grid = ("--pricer", "bitset", "--pricer", "enumeration+bitset", "--master", "glop", "--prove")
    rows = json.loads(cli("bench", "fits", *data, *grid, "--json"))["rows"]
    assert [row["backend"] for row in rows] == ["glop / bitset", "glop / enumeration+bitset"]
    assert rows[0]["value"] == rows[1]["value"] == rows[0]["bound"]


def test_instances_are_the_product_of_files_and_seeds(cli):
    arguments = ["bench", "fits", LOANS, NOTICES, "--target", "outcome", "--target", "Qcode"]
    arguments += ["--max-complexity", 4, "--seeds", 1, 2, "--pricer", "beam", "--pricer", "bitset"]
    rows = json.loads(cli(*arguments, "--json"))["rows"]
    instances = [(name, seed) for name in ("loans.csv", "notices.csv") for seed in (1, 2)]
    assert [(row["data_set"], row["seed"]) for row in rows] == 2 * instances
    assert all(row["status"] in ("optimal", "unproved") for row in rows)
    assert "once for each" in cli(*arguments, "--target", "third", fails=True)
