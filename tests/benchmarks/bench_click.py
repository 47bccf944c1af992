"""One click against LIDC's radiologists, and growth on simulated pairs of scans.

    python -m tests.benchmarks.bench_click [tuning] [held_out] [types] [growth] [fit]

Tune on `tuning`, and leave `held_out` for the end. `fit` prints the constants of `edges` and `type_doubts`.
The Dice is flat near its best, so the edge's weights can come out otherwise and do as well.
"""

import sys
import time
from functools import partial

import numpy as np
from scipy.stats import binomtest

from nodulekit.imaging import edges
from tests.benchmarks.harness import reference_data
from tests.plugins.radiomics import lidc, simulated_pairs

IMAGING = reference_data() / "data/imaging"


def mean(values, digits=2):
    """With its 95% interval."""
    centre, error = np.mean(values), 1.96 * np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{centre:.{digits}f} ({centre - error:.{digits}f} to {centre + error:.{digits}f}), n = {len(values)}"


def share(outcomes):
    low, high = binomtest(int(np.sum(outcomes)), len(outcomes)).proportion_ci(method="wilson")
    return f"{np.sum(outcomes)} of {len(outcomes)}, {np.mean(outcomes):.1%} ({low:.1%} to {high:.1%})"


def outlines(held_out):
    crops = [crop for crop in lidc.tight_crops(IMAGING) if crop.is_held_out == held_out]
    wide = [crop for crop in lidc.wide_crops(IMAGING) if crop.is_held_out == held_out]
    large = [crop for crop in crops if crop.readers_long_mm > 20]
    faint = [crop for crop in crops + wide if crop.is_large_ground_glass]
    for version, refine in (("Version 0.1.0", False), ("Now", True)):
        masks = {crop: crop.click(crop.centre, refine) for crop in crops + wide}
        errors = {crop: crop.long_mm(mask) - crop.readers_long_mm for crop, mask in masks.items()}
        print(f"{version}: {sum(not mask.any() for mask in masks.values())} refused")
        print(f"  Dice: {mean([crop.dice(masks[crop]) for crop in crops], 3)}")
        print(f"  Dice on wide crops: {mean([crop.dice(masks[crop]) for crop in wide], 3)}")
        print(f"  Long diameter less the readers', over 20 mm: {mean([errors[crop] for crop in large])}")
        print(f"    without its sign: {mean([abs(errors[crop]) for crop in large])}")
        print(f"    up to 20 mm: {mean([errors[crop] for crop in crops if crop not in large])}")
        volumes = {crop.case: round(float(masks[crop].sum() / crop.consensus.sum()), 2) for crop in faint}
        print(f"  Volume over the consensus's, for ground glass over 15 mm: {volumes}")
    rng = np.random.default_rng(0)
    points = [crop.scan.grid.points(rng.choice(np.argwhere(crop.consensus))) for crop in crops]
    anywhere = [crop.dice(crop.click(point)) for crop, point in zip(crops, points, strict=True)]
    print(f"  Dice from a random voxel: {mean(anywhere, 3)}")
    found = [crop for crop in crops if masks[crop].any()]
    covered = [crop.measure(masks[crop]).long_diameter_interval.spans(crop.readers_long_mm) for crop in found]
    print(f"  The long diameter's interval holds the readers' mean: {share(covered)}")
    print(f"One reader from the others' mean, over 20 mm: {mean([crop.reader_spread_mm for crop in large])}")
    start = time.process_time()
    for crop in wide:
        crop.click(crop.centre)
    print(f"{(time.process_time() - start) / len(wide):.3f} s a click on a wide crop")


def types():
    readings = lidc.type_readings(IMAGING)
    for title, called in (
        ("Typed part-solid", np.array([reading.measured == "part-solid" for reading in readings])),
        ("Typed so or possibly so, out of fold", lidc.part_solid_out_of_fold(readings)),
    ):
        print(title)
        for outline in ("click", "drawn"):
            for rated in ("part-solid", "solid", "ground-glass"):
                chosen = [(reading.outline, reading.crop.rated_type) == (outline, rated) for reading in readings]
                print(f"  {outline}, rated {rated}: {share(called[chosen])}")


def growth():
    crops = lidc.wide_crops(IMAGING)
    for title, chosen, factor in (
        ("Unchanged", crops, 1),
        ("Doubled, 8 mm or more by the click", [crop for crop in crops if crop.long_mm(crop.clicked) >= 8], 2),
        ("Doubled, 8 mm or more by the readers", [crop for crop in crops if crop.readers_long_mm >= 8], 2),
    ):
        pairs = {crop.case: simulated_pairs.compared(crop, factor, repeats=20) for crop in chosen}
        verdicts = np.array([pair.growing for own in pairs.values() for pair in own])
        print(f"{title} (simulated): growing {share(verdicts == 'yes')}; uncertain {share(verdicts == 'uncertain')}")
        for case, own in pairs.items():
            changes = np.percentile([pair.volume_change_percent for pair in own], [0, 50, 100]).round()
            print(f"  {case}: {sum(pair.growing == 'yes' for pair in own)} growing; least, median and most % {changes}")


def fit():
    crops = [crop for crop in lidc.tight_crops(IMAGING) + lidc.wide_crops(IMAGING) if not crop.is_held_out]
    print("edges:", dict(zip(edges.WEIGHTS, lidc.fit_edge_weights(crops).round(2).tolist(), strict=True)))
    weights, limits = lidc.fit_type_rule(lidc.type_readings(IMAGING))
    print("type_doubts:", weights.round(2).tolist(), limits)


if __name__ == "__main__":
    parts = {"tuning": partial(outlines, False), "held_out": partial(outlines, True)}
    parts |= {"types": types, "growth": growth, "fit": fit}
    for part in sys.argv[1:] or ["held_out", "types", "growth"]:
        parts[part]()
