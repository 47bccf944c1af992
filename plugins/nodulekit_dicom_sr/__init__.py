"""DICOM: a TID 1500 measurement report and a segmentation for each nodule, in the study of its CT."""

from nodulekit import Writer, hookimpl


@hookimpl
def nodulekit_writers() -> list[Writer]:
    return [
        Writer(
            name="dicom-sr",
            summary="A folder with a DICOM measurement report and a SEG for each nodule",
            write="nodulekit_dicom_sr.writing:write_reports",
            write_assessment="nodulekit_dicom_sr.writing:write_assessment",
            suffix=".dcm",
            several_files=True,
        )
    ]
