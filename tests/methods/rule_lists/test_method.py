import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulegen import InputError, RuleListClassifier, TimeLimitError, bench, load
from rulegen.bench.worker import Worker
from rulegen.plugin import Limits, SearchResult

PRICERS = ["beam", "bitset", "boundary", "enumeration", "scan", "highs", "scip", "cpsat", "gurobi"]
SOLVER_MODULES = {"scip": "pyscipopt", "cpsat": "ortools", "gurobi": "gurobipy"}


class EmptyPricer:
    def search(self, problem, limits):
        return SearchResult()


def make_data_set(row_count=300):
    X = pd.DataFrame(np.random.default_rng(0).random((row_count, 4)) < 0.5, columns=list("abcd"))
    return X, np.select([X.a & X.b, X.c], ["first", "second"], "third")


def count_conditions(model):
    return sum(len(rule.conditions) for rule in model.rules_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([RuleListClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_default_fit_recovers_list_in_order(tmp_path):
    X, y = make_data_set()
    model = RuleListClassifier().fit(X, y)
    assert [len(rule.conditions) for rule in model.rules_] == [2, 1]
    assert model.rules_[0].label == "first"
    assert model.validation_.accuracy == 1
    model.save(tmp_path / "model.json")
    assert list(load(tmp_path / "model.json").predict(X)) == list(y)


@pytest.mark.parametrize("pricer", [*PRICERS, ["scan", "beam"]], ids=str)
def test_every_pricer_finds_exact_list(pricer):
    pytest.importorskip(SOLVER_MODULES.get(str(pricer), "rulegen"))
    X, _ = make_data_set(24)
    y = np.select([X.a, X.c], ["first", "second"], "third")
    model = RuleListClassifier(penalty=0.5, max_length=2, pricer=pricer).fit(X, y)
    assert (model.score(X, y), count_conditions(model)) == (1, 2)


def test_selection_uses_selection_pricer():
    assert not RuleListClassifier(selection_pricer=EmptyPricer()).fit(*make_data_set()).rules_


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_tiny_list(seed):
    rng = np.random.default_rng(seed)
    model = RuleListClassifier().fit(rng.random((500, 8)), rng.integers(3, size=500))
    assert count_conditions(model) <= 3


@pytest.mark.parametrize("penalty", ["auto", 0.5])
def test_max_conditions_limits_entire_list(penalty):
    model = RuleListClassifier(max_conditions=2, penalty=penalty).fit(*make_data_set())
    assert 1 <= count_conditions(model) <= 2


def test_forbidden_column_is_unused():
    rules = RuleListClassifier(forbidden=["a"]).fit(*make_data_set()).rules_
    columns = {condition.column for rule in rules for condition in rule.conditions}
    assert "c" in columns
    assert "a" not in columns


def test_required_rules_start_list_in_order():
    X, y = make_data_set()
    X = X.assign(size=np.arange(len(X)))
    required = ["if size <= 3 then third", "if size <= 9 then first", "if size > 290 then third"]
    model = RuleListClassifier(required_rules=required).fit(X, y)
    assert list(map(str, model.rules_[:3])) == required
    assert model.score(X[10:290], y[10:290]) == 1
    with pytest.raises(InputError, match="at least the 3 conditions of required_rules, got 2"):
        RuleListClassifier(required_rules=required, max_conditions=2).fit(X, y)


def test_required_rule_longer_than_max_length_is_refused():
    X = pd.DataFrame({"a": [True, False] * 20, "b": [True] * 20 + [False] * 20})
    model = RuleListClassifier(required_rules="if a = True and b = True then yes", max_length=1)
    with pytest.raises(InputError, match="max_length must be at least the 2 conditions"):
        model.fit(X, np.where(X.a & X.b, "yes", "no"))


def test_weights_change_predicted_class():
    X = pd.DataFrame({"a": [True] * 60 + [False] * 60})
    y = np.array(["rare"] * 20 + ["common"] * 100)
    weights = np.where(y == "rare", 4.5, 1.0)
    assert RuleListClassifier().fit(X, y).predict(X)[0] == "common"
    assert RuleListClassifier().fit(X, y, sample_weight=weights).predict(X)[0] == "rare"
    assert RuleListClassifier(class_weight="balanced").fit(X, y).predict(X)[0] == "rare"


def test_text_rules_use_words():
    words = ["runway", "crane", "beacon"] * 30
    texts = [f"notice {index} about the {word} today" for index, word in enumerate(words)]
    model = RuleListClassifier().fit(texts, words)
    assert list(model.predict(["a crane", "a beacon", "a runway"])) == ["crane", "beacon", "runway"]


@pytest.mark.parametrize("settings", [{"monotone": {"a": "first"}}, {"callback": print}])
def test_unsupported_setting_is_refused(settings):
    with pytest.raises(InputError, match=f"does not support {next(iter(settings))}"):
        RuleListClassifier(**settings).fit(*make_data_set())


def test_expired_time_limit_raises_error():
    with pytest.raises(TimeLimitError):
        RuleListClassifier(time_limit=1e-9).fit(*make_data_set())


def test_compare_fits_ranks_pricers_by_objective(monkeypatch):
    def run_in_process(worker, case):
        return case.run_backend(worker.backend, Limits.after(worker.time_limit))

    monkeypatch.setattr(Worker, "run_case", run_in_process)
    X, y = make_data_set()
    report = bench.compare_fits(RuleListClassifier(), X, y, {"pricer": [EmptyPricer(), "bitset"]})
    (empty_row,), (bitset_row,) = report.by_backend.values()
    assert empty_row.value == len(y) - pd.Series(y).value_counts().max()
    assert bitset_row.value == pytest.approx(RuleListClassifier().fit(X, y).objective_)


def test_sample_keeps_class_frequencies():
    # Sampling caps the large class, which would otherwise lose the rows with a = True.
    X = pd.DataFrame({"a": [True] * 900 + [False] * 2000, "row": np.arange(2900) % 7})
    y = np.array(["rare"] * 300 + ["common"] * 2600)
    model = RuleListClassifier(max_rows=600, penalty=20).fit(X, y)
    assert set(model.predict(X)) == {"common"}
    assert model.objective_ == pytest.approx(300)
    assert "sample of 600 rows" in str(model.model_.content.training.notes)
