"""FHIR R4: a Bundle of Patients and Observations in, and a Bundle of RiskAssessments out."""

from nodulekit import Writer, hookimpl


@hookimpl
def nodulekit_writers() -> list[Writer]:
    return [
        Writer(
            name="fhir",
            summary="A FHIR R4 Bundle: each RiskAssessment, with its Device and Observations",
            write="nodulekit_fhir.writing:write_bundle",
            read="nodulekit_fhir.reading:read_bundle",
            write_assessment="nodulekit_fhir.writing:write_assessment",
            suffix=".json",
        )
    ]
