from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import betabinom, norm
from typer.testing import CliRunner

from nodulekit import InputError
from nodulekit_methylation.commands import app
from nodulekit_methylation.design.differential import _shrunk_dispersion, call_regions
from nodulekit_methylation.design.panel_design import Criteria, design_panel
from nodulekit_methylation.genome.regions import read_bed

# Contig, CpGs, and beta in malignant tissue (one per sample), benign tissue and white cells.
REGIONS = [
    ("chr1", 8, [0.6] * 4, 0.01, 0.02),
    ("chr2", 4, [0.6] * 4, 0.01, 0.02),
    ("chr3", 8, [0.9] * 4, 0.30, 0.02),
    ("chr4", 8, [0.9, 0.9, 0.9, 0], 0.02, 0.02),
    ("chr5", 8, [0.6] * 4, 0.01, 0.70),
    ("chrX", 8, [0.6] * 4, 0.01, 0.02),
    ("chr6", 8, [0.02] * 4, 0.02, 0.02),
    ("chr7", 8, [0.5] * 4, 0.5, 0.5),
]


@pytest.mark.parametrize("name", ["nosmooth", "smooth"])
def test_sites_and_regions_equal_those_of_dss(data, name):
    groups = (sorted(data.glob(f"dss/cond{group}_*")) for group in (1, 2))
    design = design_panel(*groups, criteria=Criteria(smoothing=name == "smooth"))
    tests, sites, regions = (
        pd.read_csv(data / f"expected/dss.{name}.{part}.tsv.gz", sep="\t") for part in ("dmltest", "dml", "dmr")
    )
    assert design.sites["position"].tolist() == tests["pos"].tolist()
    np.testing.assert_allclose(design.sites["statistic"], tests["stat"], rtol=1e-3)
    np.testing.assert_allclose(design.sites["fdr"], tests["fdr"], atol=1e-5)
    assert set(design.sites.query("differential")["position"]) == set(sites["pos"])
    expected = regions.sort_values("start")[["start", "end", "nCG", "areaStat"]] + [-1, 1, 0, 0]
    np.testing.assert_allclose(design.regions[["start", "end", "cpgs", "area"]], expected, atol=1e-4, rtol=0)


def test_dispersion_is_the_posterior_mode():
    rng = np.random.default_rng(0)
    depth, mean = rng.integers(5, 60, (20, 6)) * 1.0, rng.uniform(0.1, 0.9, 20)
    methylated = rng.binomial(depth.astype(int), rng.beta(3, 3, depth.shape)) * 1.0
    for x, n, mu, found in zip(
        methylated, depth, mean, _shrunk_dispersion(methylated, depth, mean, -3.0, 1.0), strict=True
    ):

        def cost(log_phi, x=x, n=n, mu=mu):
            size = np.exp(-log_phi) - 1
            return -betabinom.logpmf(x, n, mu * size, (1 - mu) * size).sum() - norm.logpdf(log_phi, -3, 1)

        assert np.log(found) == pytest.approx(minimize_scalar(cost, bounds=(-5, np.log(0.99))).x, abs=2e-3)


def test_a_region_needs_four_cpgs_and_bridges_only_short_gaps():
    loci = np.array([0, 10, 20, 1000, 1010, 1014, 1018, 1030, 1040, 1050, 1060])
    significant = np.array([1, 1, 1, 0, 1, 0, 1, 1, 1, 0, 1], bool)
    assert [bounds.tolist() for bounds in call_regions(loci, significant)] == [[4], [9]]


@pytest.fixture
def tissue(tmp_path):
    for group, column in (("tumour", 2), ("benign", 3), ("blood", 4)):
        (tmp_path / group).mkdir()
        for sample in range(4):
            rows = [
                f"{region[0]}\t{1001 + 10 * cpg}\t100\t{100 * np.broadcast_to(region[column], 4)[sample]:.0f}\n"
                for region in REGIONS
                for cpg in range(region[1])
            ]
            (tmp_path / group / f"{group}{sample}.txt").write_text("chr\tpos\tN\tX\n" + "".join(rows))
    (tmp_path / "genes.bed").write_text(
        "".join(f"{region[0]}\t2500\t9000\tG{region[0][3:]}\n" for region in REGIONS) + "chr1\t90000\t99000\tFAR\n"
    )
    (tmp_path / "sets.gmt").write_text("hit\turl\tg1\tG2\tFAR\nmiss\t\tG3\tG4\tG5\tG6\n")
    return tmp_path


def test_the_command_writes_a_panel_with_the_count_after_each_filter(tissue):
    options = {"malignant": "tumour", "benign": "benign/*.txt", "white-cells": "blood", "output": "out"}
    options |= {"genes": "genes.bed", "pathways": "sets.gmt"}
    result = CliRunner().invoke(app, ["design-panel", *(f"--{key}={tissue / name}" for key, name in options.items())])
    assert result.exit_code == 0, result.exception
    assert pd.read_csv(tissue / "out/filters.csv")["regions_left"].tolist() == [6, 5, 4, 4, 3, 2, 1]
    assert [(r.contig, r.start, r.end) for r in read_bed(tissue / "out/panel.bed")] == [("chr1", 1000, 1072)]
    assert (tissue / "out/heatmap.png").read_bytes().startswith(b"\x89PNG")
    pathways = pd.read_csv(tissue / "out/pathways.csv").set_index("pathway")
    assert pathways["p_value"].to_dict() == pytest.approx({"hit": comb(2, 1) / comb(6, 1), "miss": 1})


def test_no_differential_region_is_a_result(tissue):
    arguments = [
        f"--malignant={tissue}/benign/*[01].txt",
        f"--benign={tissue}/benign/*[23].txt",
        f"-o{tissue}/out",
    ]
    assert CliRunner().invoke(app, ["design-panel", *arguments]).exit_code == 0
    assert (tissue / "out/panel.bed").read_text() == ""


def test_too_few_or_repeated_samples_are_refused(tissue):
    tumour, benign = (sorted((tissue / group).iterdir()) for group in ("tumour", "benign"))
    with pytest.raises(InputError, match="two samples"):
        design_panel(tumour[:1], benign)
    with pytest.raises(InputError, match="more than once"):
        design_panel(tumour, benign + tumour[:1])
    assert "chr1" in set(design_panel(tumour[:1], benign[:1], criteria=Criteria(smoothing=True)).panel["contig"])
