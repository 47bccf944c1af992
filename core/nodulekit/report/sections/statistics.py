"""The statistics that this report used, in words, with their references."""

from collections.abc import Iterator

from nodulekit.evaluation.importance import MOST_FEATURES
from nodulekit.report.cells import percent
from nodulekit.report.data import ReportData
from nodulekit.report.document import Contents

TRIPOD = "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI. BMJ 2024;385:e078378."
STARD = "Bossuyt PM, Reitsma JB, Bruns DE, et al. STARD 2015. BMJ 2015;351:h5527."
_DELONG = "DeLong ER, DeLong DM, Clarke-Pearson DL. Biometrics 1988;44:837-845."
_OBUCHOWSKI = "Obuchowski NA. Biometrics 1997;53:567-578."
_WILSON = "Wilson EB. J Am Stat Assoc 1927;22:209-212."
_RAO = "Rao JNK, Scott AJ. Biometrics 1992;48:577-585."
_VAN_CALSTER = "Van Calster B, McLernon DJ, van Smeden M, et al. BMC Med 2019;17:230."
_VICKERS = "Vickers AJ, Elkin EB. Med Decis Making 2006;26:565-574."
_PENCINA = "Pencina MJ, D'Agostino RB Sr, D'Agostino RB Jr, Vasan RS. Stat Med 2008;27:157-172."
_BENJAMINI = "Benjamini Y, Hochberg Y. J R Stat Soc B 1995;57:289-300."
_DERSIMONIAN = "DerSimonian R, Kacker R. Contemp Clin Trials 2007;28:105-114."
_BREIMAN = "Breiman L. Mach Learn 2001;45:5-32."
_RILEY = "Riley RD, Snell KIE, Ensor J, et al. Stat Med 2019;38:1276-1296."


class References:
    """Numbered in the order in which they are cited."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def cite(self, text: str) -> str:
        return f"[{self._numbers.setdefault(text, len(self._numbers) + 1)}]"

    def numbered(self) -> list[str]:
        return [f"[{number}] {text}" for text, number in self._numbers.items()]


def statistics_used(data: ReportData, contents: Contents, references: References) -> Iterator[str]:
    cite = references.cite
    if contents.has_table("discrimination"):
        yield from _of_performance(data, contents, references)
    if results := data.metrics.added_value:
        baseline = "".join(f"for the baseline ({' + '.join(own.to)}), and " for own in results if own.is_baseline)
        yield (
            f"For added value, the study was refitted in each fold {baseline}without each modality in turn: models "
            "over several modalities, the fusion and the calibration were fitted afresh. Combinations that were not "
            "refitted were not tested."
        )
    if contents.has_table("importance-modalities"):
        yield (
            "Importance is the fall in each fold's held-out AUC when a modality or a feature was permuted among the "
            f"held-out nodules that had it {cite(_BREIMAN)}. Each fold permuted at most {MOST_FEATURES} features, "
            "chosen from its training rows alone."
        )
    if data.metrics.leave_site_out_auc:
        yield (
            "The whole procedure was refitted without each site. The AUCs within sites were averaged, weighted by "
            f"their numbers of patients in both classes, with a random-effects interval {cite(_DERSIMONIAN)}."
        )
    if data.metrics.repeats:
        yield f"The validation was run on {len(data.splits)} splits; the first is reported, with the spread over all."
    if contents.has_table("markers"):
        yield (
            "Features were compared by the Wilcoxon rank-sum test, with control of the false discovery rate "
            f"{cite(_BENJAMINI)}."
        )
    if data.metrics.sample_size:
        yield f"After the fit, the cohort's size was compared with that which Riley's criteria take {cite(_RILEY)}."


def _of_performance(data: ReportData, contents: Contents, references: References) -> Iterator[str]:
    cite = references.cite
    yield (
        f"The unit of analysis is the nodule, and tests are two-sided. AUCs have DeLong's intervals and tests "
        f"{cite(_DELONG)}; the bootstrap draws 2,000 samples of patients within classes. Proportions have Wilson's "
        f"intervals {cite(_WILSON)}."
    )
    if any(figures.patients < figures.samples for figures in data.performance.values()):
        yield (
            f"Patients with several nodules were treated as clusters, in AUCs {cite(_OBUCHOWSKI)} and in proportions "
            f"{cite(_RAO)}."
        )
    if contents.has_numbers("Slope"):
        yield f"Calibration was assessed by its curve, slope and intercept {cite(_VAN_CALSTER)}."
    yield f"Clinical use was assessed by net benefit {cite(_VICKERS)}, with Wald intervals at each threshold."
    if prevalence := data.everyone.study.prevalence:
        yield f"For these and for predictive values, classes were weighted to a prevalence of {percent(prevalence)}."
    if contents.has_numbers("NRI") or contents.has_numbers("IDI"):
        yield f"Reclassification was assessed by NRI and IDI {cite(_PENCINA)}."
    if contents.has_figure("curves-recalibrated-comparators"):
        yield "Comparators that give risks were analysed as they are, and after logistic recalibration out of fold."
    if subsets := data.everyone.study.subsets:
        yield f"Results are also given for these subsets, with no new fit: {'; '.join(subsets)}."
