"""Arrays' tables, and the rule that a beta lies from 0 to 1."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulekit import Feature, InputError
from nodulekit.schema.wanted import reading_for
from nodulekit_methylation.betas import share
from tests.plugins.methylation.helpers import features, values

ROWS = "cg00000029\t0.1\t0\t0.2\t1e-30\ncg00000108\t0.9\t0.001\t0.5\t0.6\n"
GENOMESTUDIO = "TargetID\tS1.AVG_Beta\tS1.Detection Pval\tS2.AVG_Beta\tS2.Detection Pval\n"
FINAL_REPORT = (
    "[Header]\nGSGX Version\t1.9.0\nNormalization\tcontrols\n[Sample Methylation Profile]\n"
    "Index\tTargetID\tProbeID_A\tS1.AVG_Beta\tS1.Signal_A\tS1.Detection Pval\tS2.AVG_Beta\tS2.Intensity\t"
    "S2.Detection Pval\tCHR\tMAPINFO\n1\tcg00000029\t14782418\t0.1\t900\t0\t0.2\t1100\t0\t16\t53468112\n"
    "2\tcg00000108\t12709357\t0.9\t100\t0\t0.5\t90\t0.6\t3\t37459206\n"
    "[Control Probe Profile]\nIndex\tTargetID\tProbeID\tS1.Signal_Grn\n1\tNEGATIVE\t5\t300\n"
)


def written(folder, text, name="a.txt"):
    (folder / name).write_text(text)
    return folder / name


def codes(found):
    return [(finding.sample_id, finding.code, finding.severity) for finding in found.findings]


@pytest.mark.parametrize(
    "text",
    [
        GENOMESTUDIO + ROWS,
        (GENOMESTUDIO + ROWS).replace("0.", "0,"),
        FINAL_REPORT,
        "ID_REF\tS1\tDetection Pval\tS2\tDetection Pval\n" + ROWS,
        "\tS1\tDetection Pval\tS2\tDetection Pval\n" + ROWS,
        "S1\tDetection.Pval\tS2\tDetection.Pval.1\n" + ROWS,
        "ID_REF\tS1\tS1 Detection Pval\tS2\tS2 Detection Pval\n" + ROWS,
        "ID_REF\tS1\tP-value\tS2\tP-value\n" + ROWS,
        "ID_REF\tS1\tS1 Detection\tS2\tS2 Detection\n" + ROWS,
        "ID_REF\tS1\tPval_S1\tS2\tPval_S2\n" + ROWS,
        "ID_REF\tS1\tS1_pOOBAH\tS2\tS2_pOOBAH\n" + ROWS,
        "probe\tS1_beta\tS1_pval\tS2_beta\tS2_pval\n" + ROWS,
        "ID_REF\tS1\tDetection_P_S1\tS2\tDetection_P_S2\n" + ROWS,
        "ID_REF,S2.detP,S1.detP,S1,S2\ncg00000029,0,0,0.1,0.2\ncg00000108,0.6,<0.001,0.9,0.5\n",
    ],
)
def test_a_probe_that_failed_detection_is_missing(tmp_path, text):
    found = features(written(tmp_path, text))
    assert (found.sample_ids, found.names) == (["S1", "S2"], ["cg00000029", "cg00000108"])
    np.testing.assert_array_equal(found.matrix, [[0.1, 0.9], [0.2, np.nan]])
    assert codes(found) == [("S2", "many-probes-failed", "flag")]


def test_one_p_value_for_all_samples_is_of_no_detection(tmp_path):
    found = features(written(tmp_path, "ID_REF\tS1\tS2\tP.Value\tadj.P.Val\ncg00000029\t0.1\t0.2\t0.6\t0.9\n"))
    assert (found.sample_ids, found.matrix.tolist()) == (["S1", "S2"], [[0.1], [0.2]])


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_other_containers_give_the_same(tmp_path, ending):
    frame = pd.read_csv(written(tmp_path, GENOMESTUDIO + ROWS), sep="\t")
    {"xlsx": frame.to_excel, "parquet": frame.to_parquet}[ending](tmp_path / f"a.{ending}", index=False)
    np.testing.assert_array_equal(features(tmp_path / f"a.{ending}").matrix, [[0.1, 0.9], [0.2, np.nan]])


def test_the_limit_of_detection_is_an_option_and_a_failed_array_is_refused(tmp_path):
    assert not features(written(tmp_path, GENOMESTUDIO + ROWS), max_detection_p=0.7).findings
    found = features(written(tmp_path, GENOMESTUDIO + ROWS.replace("1e-30", "0.3")))
    assert codes(found) == [("S2", "no-probe-detected", "refusal")]


def test_geos_table_of_one_sample_is_named_by_its_file(tmp_path):
    text = "#ID_REF = \n#VALUE = Average Beta\nID_REF\tVALUE\tDetection Pval\ncg00000029\t0.1\t0\ncg00000108\t0.9\t1\n"
    path = written(tmp_path, text, "GSM1.txt")
    assert (features(path).sample_ids, values(path)) == (["GSM1"], {"cg00000029": 0.1})


def test_signals_become_betas_by_illuminas_formula(tmp_path):
    header = "ID_REF\tS1 Unmethylated Signal\tS1 Methylated Signal\tS1 Detection Pval\n"
    found = features(written(tmp_path, header + "cg00000029\t600\t300\t0\ncg00000108\t-5\t900\t0\n"))
    assert found.matrix.tolist() == [[0.3, 0.9]]
    assert codes(found) == [("S1", "raw-signals", "flag")]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("ID_REF\tS1\tS1 Detection Pval\tS2\tOther Detection Pval\n", "no detection column for 'S2'"),
        ("ID_REF\tS1 Detection Pval\tS2 Detection Pval\tS3 Detection Pval\tS4 Detection Pval\n", "no column"),
    ],
)
def test_p_values_that_fit_no_betas_are_refused(tmp_path, header, message):
    with pytest.raises(InputError, match=message):
        features(written(tmp_path, header + ROWS))


@pytest.mark.parametrize(
    "text",
    [
        "Hugo_Symbol\tEntrez_Gene_Id\tS1-01\tS2-01\nSHOX2\t6474\t0.61\tNA\nRASSF1\t11186\t0.5\t0\n",
        "Hugo_Symbol\tS1-01\tS2-01\nSHOX2\t0.61\tNA\nRASSF1\t0.5\t0\n",
        "ENTITY_STABLE_ID\tNAME\tDESCRIPTION\tS1-01\tS2-01\nSHOX2\tx\tBody\t0.61\t\nRASSF1\ty\t\t0.5\t0\n",
    ],
)
def test_cbioportals_matrix(tmp_path, text):
    found = features(written(tmp_path, text))
    assert (found.sample_ids, found.names) == (["S1-01", "S2-01"], ["SHOX2", "RASSF1"])
    np.testing.assert_array_equal(found.matrix, [[0.61, 0.5], [np.nan, 0]])
    assert {column.maximum for column in found.columns} == {1}


def test_a_percent_sign_is_used(tmp_path):
    assert values(written(tmp_path, "sample_id,cg00000029\nA,0.5%\n")) == {"cg00000029": 0.005}
    with reading_for((Feature(name="SHOX2", minimum=0, maximum=1),)):
        assert values(written(tmp_path, "sample_id,SHOX2 (%)\nA,0.5\n")) == {"SHOX2": 0.005}


@pytest.mark.parametrize(
    ("others", "severity"),
    [
        (["0.2,0.3"], None),
        (["20,30"], None),
        (["20,30", "-2,3"], "refusal"),
        (["20,30", "40,50", "0.1,0.1", "0,0"], "flag"),
        (["high,low", "low,high"], None),
    ],
)
def test_other_rows_add_a_flag_or_a_refusal_and_never_change_a_value(tmp_path, others, severity):
    rows = "".join(f"S{n},{row}\n" for n, row in enumerate(["0.5,0.25", *others]))
    with reading_for(tuple(Feature(name=name, minimum=0, maximum=1) for name in ("SHOX2", "cg00000029"))):
        found = features(written(tmp_path, "sample_id,SHOX2,cg00000029\n" + rows))
    assert found.matrix[0].tolist() == [0.5, 0.25]
    assert [own for sample, _, own in codes(found) if sample == "S0"] == ([severity] if severity else [])


LAYOUTS = [
    "sample_id,chr1:46,chr1:53\nA,{0},{1}\nB,{2},{3}\nC,0,1\nD,1,0\n",
    "ID_REF,A,B,C\nchr1:46,{0},{1},0\nchr1:53,{2},{3},1\n",
    "ID_REF,A Signal_A,A Signal_B\ncg00000029,{0},{1}\ncg00000108,{2},{3}\n",
    "chr1\t46\t46\t{0}\t{1}\t{2}\n",
    "chr1\t45\t46\t{0}\nchr1\t46\t47\t{1}\n",
    "chr\tpos\tN\tX\nchr1\t46\t{0}\t{1}\nchr1\t46\t{2}\t{3}\n",
    "chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT\na\tchr1\t46\tF\t{0}\t{1}\t{2}\n",
    "chr1\t45\t46\tm\t0\t+\t45\t46\t0\t{0} 0 {1} 0 0 0 0 0 0\n"
    "chr1\t45\t46\th\t0\t+\t45\t46\t0\t{2} 0 {3} 0 0 0 0 0 0\n",
]


@given(
    st.sampled_from(LAYOUTS),
    st.lists(st.sampled_from([0, 0.5, 1, 1.01, 2, 50, 100, 101, -1, "inf", "NA"]), min_size=4, max_size=4),
    st.sampled_from([None, "fraction", "percent", "m-value"]),
    st.booleans(),
)
def test_no_file_gives_a_beta_outside_0_to_1(tmp_path_factory, layout, cells, scale, by_region):
    folder = tmp_path_factory.mktemp("case")
    panel = {"regions": written(folder, "chr1\t0\t100\n", "panel.bed")} if by_region else {}
    with suppress(InputError):
        found = features(written(folder, layout.format(*cells)), scale=scale, **panel).matrix
        assert not ((found < 0) | (found > 1)).any()


def test_a_share_forgives_rounding_and_nothing_more():
    assert share(np.array([3 + 1e-12, -1e-12]), np.array([3, 3])).tolist() == [1, 0]
    with pytest.raises(InputError, match="more methylated calls"):
        share(np.array([80]), np.array([50]))
