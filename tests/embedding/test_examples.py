"""C++, Node and the browser, each with its runtime's default settings, against Python."""

import json
import shutil
from pathlib import Path

import pytest

import nodulekit
from tests.embedding.patients import RISK, sample
from tests.embedding.tools import EXAMPLES, HERE, ROOT, need, node_with, program, run
from tests.studies import quick, simulated_frames


@pytest.fixture(scope="module")
def cpp(tmp_path_factory):
    prefixes = (ROOT / ".peers/onnxruntime-cpp", Path("/usr/local"), Path("/usr"))
    runtime = need(next((p for p in prefixes if (p / "include/onnxruntime").is_dir()), None), "onnxruntime for C++")
    build = tmp_path_factory.mktemp("cpp")
    strict = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"
    run(program("cmake"), "-S", EXAMPLES / "cpp", "-B", build, f"-DCMAKE_PREFIX_PATH={runtime}", strict)
    run("cmake", "--build", build)
    return [build / "score"]


@pytest.fixture
def node():
    return [node_with(EXAMPLES / "node", "onnxruntime-node"), EXAMPLES / "node/main.mjs"]


@pytest.fixture(params=["cpp", "node"])
def example(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def calculator(tmp_path):
    node = node_with(EXAMPLES / "browser", "onnxruntime-web") and node_with(HERE, "playwright-core")

    def drive(kit, steps):
        page = tmp_path / "calculator.html"
        run(node, EXAMPLES / "browser/build.mjs", kit, page)
        done = run(node, HERE / "drive_calculator.mjs", program("chromium"), page, write(tmp_path, steps))
        seen = json.loads(done.stdout)
        assert seen["requests"] == []
        return seen["shown"]

    return drive


@pytest.fixture
def spoilt_kit(kit_of, tmp_path):
    kit = shutil.copytree(kit_of("brock"), tmp_path / "kit")
    vectors = read(kit / "test-vectors.json")
    vectors["outputs"]["risk"][-1] += 1e-8
    (kit / "test-vectors.json").write_text(json.dumps(vectors))
    return kit


def read(path):
    return json.loads(path.read_bytes())


def write(folder, document):
    (folder / "input.json").write_text(json.dumps(document))
    return folder / "input.json"


def close(value):
    return pytest.approx(value, abs=1e-9)


def test_programs_give_pythons_results(example, kit):
    done = run(*example, kit, kit / "test-samples.json")
    assert "ok: the test vectors match" in done.stderr
    expected = [
        r
        | {
            "risk": close(r["risk"]),
            "risks": close(r["risks"]),
            "likelihood_ratio": pytest.approx(r["likelihood_ratio"]),
        }
        for r in read(kit / "test-results.json")
    ]
    assert json.loads(done.stdout) == expected


def test_programs_give_the_published_formulas_risk(example, kit_of, tmp_path):
    [result] = json.loads(run(*example, kit_of("brock"), write(tmp_path, sample(emphysema=True))).stdout)
    assert (result["risk"], result["band"]) == (close(RISK), "intermediate")


@pytest.mark.parametrize(
    "change", [{"diamter_mm": 9}, {"nodule_type": "mixed"}, {"diameter_mm": "9"}, {"diameter_mm": True}]
)
def test_programs_name_what_the_card_does_not_list(example, kit_of, tmp_path, change):
    done = run(*example, kit_of("brock"), write(tmp_path, sample(**change)), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"error: {next(iter(change))}" in done.stderr


def test_programs_do_not_take_a_feature_that_is_left_out_as_missing(example, kit_of, tmp_path):
    given = sample()
    del given["modalities"]["clinical"]["upper_lobe"]
    assert "upper_lobe is left out" in run(*example, kit_of("brock"), write(tmp_path, given), check=False).stderr


def test_programs_score_nothing_on_a_runtime_that_misses_a_vector(example, spoilt_kit):
    done = run(*example, spoilt_kit, spoilt_kit / "test-samples.json", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "should be" in done.stderr


def test_all_three_flag_a_never_smoker_under_brock_and_name_every_fault(cpp, node, calculator, kit_of, tmp_path):
    small = {"diameter_mm": 5}
    samples = [sample("a", **small, smoking="never"), sample("b", **small, smoking="former")]
    samples += [sample("c", age_years=80, diameter_mm=40)]
    expected = [(r.band, r.status, r.reason) for r in nodulekit.Scorer("brock").score(samples)]
    assert [found[:2] for found in expected[:2]] == [("intermediate", "flagged"), ("low", "ok")]
    assert "never smoked" in expected[0][2] and "each of age_years and diameter_mm" in expected[2][2]
    for example in (cpp, node):
        results = json.loads(run(*example, kit_of("brock"), write(tmp_path, samples)).stdout)
        assert [(r["band"], r["status"], r["reason"]) for r in results] == expected
    _, *shown = calculator(kit_of("brock"), samples)
    assert [(page["band"], page["reason"]) for page in shown] == [(f"Band: {b}", why) for b, _, why in expected]


def test_all_three_use_a_site(cpp, node, calculator, plug, tmp_path):
    from tests.core import toys

    plug(nodulekit_steps=toys.STEPS)
    frames = simulated_frames(60)
    frames["samples"]["site"] = ["north", "south"] * 30
    study = nodulekit.Study(
        modalities={"lab": nodulekit.ModalityConfig(model=("by_site", *quick().modalities["lab"].model))}
    )
    del frames["scan"]
    scorer = nodulekit.train(frames, config=study, validate=False, jobs=1).scorer
    nodulekit.export_kit(scorer, tmp_path)
    given = read(tmp_path / "test-samples.json")[-1]
    at_site = given | {"site": "south"}
    assert scorer.score_one(at_site).risk != close(scorer.score_one(given).risk)
    samples = [at_site, given, given | {"site": "north"}]
    expected = close([scorer.score_one(one).risk for one in samples])
    for example in (cpp, node):
        assert [r["risk"] for r in json.loads(run(*example, tmp_path, write(tmp_path, samples)).stdout)] == expected
    _, *shown = calculator(tmp_path, [*samples[:2], {"type": {"spelt as": "north"}}])
    assert [float(page["value"]) for page in shown] == expected


def test_the_calculator_gives_pythons_results(calculator, kit):
    opening, *shown = calculator(kit, read(kit / "test-samples.json"))
    assert "matches the test vectors" in opening["check"], opening["reason"]
    assert opening["value"] == ""
    for page, result in zip(shown, read(kit / "test-results.json"), strict=True):
        if result["risk"] is None:
            assert (page["risk"], page["band"], page["parts"]) == ("No risk given", "", [])
            assert page["reason"]
        else:
            assert float(page["value"]) == close(result["risk"])
            assert page["band"].startswith(f"Band: {result['band']}")
            assert page["reason"] == result["reason"]
            assert dict(page["parts"]) == close({name: risk or 0 for name, risk in result["risks"].items()})


def test_the_calculator_as_a_person_uses_it(calculator, kit_of, tmp_path):
    kit = shutil.copytree(kit_of("brock"), tmp_path / "kit")
    name = "</script><img src=x onerror=document.body.remove()> $&"
    (kit / "scorer.json").write_text(json.dumps(read(kit / "scorer.json") | {"name": name}))
    typed = {"age years": "67", "female": "female", "family history": "no", "emphysema": "yes", "diameter": "12,5"}
    typed |= {"nodule type": "part solid", "upper lobe": "yes", "nodule count": "2"}
    steps = [typed, {"spiculation": "no"}, {"diameter": "12 mm"}, {"diameter": "-12"}]
    opening, partial, whole, text, negative = calculator(kit, [{"type": step} for step in steps])
    assert opening["name"] == name
    assert (float(whole["value"]), whole["risk"]) == (close(RISK), f"{RISK:.1%}")
    for page, cause in ((partial, "spiculation is missing"), (text, "needs a number"), (negative, "impossible")):
        assert (page["risk"], page["band"]) == ("No risk given", "")
        assert cause in page["reason"]


def test_the_calculator_has_no_form_in_a_browser_that_misses_a_vector(calculator, spoilt_kit):
    [opening] = calculator(spoilt_kit, [])
    assert "should be" in opening["reason"]


def test_lock_files_name_no_registry():
    locks = [EXAMPLES / "node", EXAMPLES / "browser", HERE]
    assert not [folder for folder in locks if '"resolved"' in (folder / "package-lock.json").read_text()]
