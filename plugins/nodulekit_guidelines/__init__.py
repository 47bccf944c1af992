"""Lung-RADS v2022, Fleischner 2017 and BTS 2015. No clinician has reviewed these rules."""

from nodulekit import Guideline, hookimpl

_CAVEAT = "No clinician has reviewed these rules, and their test cases are model-labelled."
_NODULE = (
    "diameter_mm",
    "short_diameter_mm",
    "mean_diameter_mm",
    "volume_mm3",
    "nodule_type",
    "solid_diameter_mm",
    "nodule_count",
    "spiculation",
    "suspicious_features",
    "calcification",
    "benign_calcification",
    "fat_in_nodule",
    "perifissural",
    "new",
    "growing",
    "slow_growth",
    "diameter_change_mm",
    "previous_diameter_mm",
    "previous_short_diameter_mm",
    "previous_mean_diameter_mm",
    "previous_solid_diameter_mm",
    "previous_volume_mm3",
    "scan_interval_days",
    "volume_doubling_time_days",
    "prior_lung_cancer",
    "proven_malignant",
)
_PATIENT = (
    "age_years",
    "smoking",
    "family_history_lung_cancer",
    "emphysema",
    "upper_lobe",
    "prior_extrathoracic_cancer",
    "recent_cancer",
    "years_since_cancer",
    "pack_years",
    "years_since_quit",
)


@hookimpl
def nodulekit_guidelines() -> list[Guideline]:
    return [
        Guideline(
            name="lung-rads",
            title="Lung-RADS v2022",
            summary="Lung-RADS v2022, for nodules found by screening",
            source="American College of Radiology, Lung-RADS v2022; Christensen J et al. Chest 2024;165:738",
            caveat=_CAVEAT,
            setting="screening",
            rules="nodulekit_guidelines.lung_rads:rules",
            inputs=(
                *_NODULE,
                "airway_nodule",
                "atypical_cyst",
                "possible_infection",
                "incomplete_exam",
                "significant_finding",
                "proven_benign",
            ),
        ),
        Guideline(
            name="fleischner",
            title="Fleischner 2017",
            summary="Fleischner Society 2017, for incidental nodules from the age of 35",
            source="MacMahon H et al. Radiology 2017;284:228 (Fleischner Society)",
            caveat=_CAVEAT,
            setting="incidental",
            rules="nodulekit_guidelines.fleischner:rules",
            inputs=(
                *_NODULE,
                *_PATIENT,
                "immunosuppressed",
                "pulmonary_fibrosis",
                "carcinogen_exposure",
            ),
        ),
        Guideline(
            name="bts",
            title="BTS 2015",
            summary="British Thoracic Society 2015, for any adult's nodule; it uses Brock, Herder and doubling time",
            source="Callister MEJ et al. Thorax 2015;70(Suppl 2) (British Thoracic Society)",
            caveat=_CAVEAT,
            rules="nodulekit_guidelines.bts:rules",
            inputs=(*_NODULE, *_PATIENT, "sex", "pet_uptake"),
        ),
    ]
