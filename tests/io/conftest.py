"""Builders of small Interfile and DICOM files, as other programs write them."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    ExplicitVRLittleEndian,
    NuclearMedicineImageStorage,
    generate_uid,
)

PROJECTIONS = """\
!INTERFILE :=
!name of data file := scan.dat
!type of data := Tomographic
imagedata byte order := LITTLEENDIAN
!number format := float
!number of bytes per pixel := 4
!process status := acquired
!matrix size [1] := 6
!matrix size [2] := 3
scaling factor (mm/pixel) [1] := 3.32
scaling factor (mm/pixel) [2] := 6.64
!number of projections := 4
!extent of rotation := 360
!direction of rotation := CCW
start angle := 210
radius := 150.5
!END OF INTERFILE :=
"""


@pytest.fixture(scope="session")
def counts():
    return np.arange(4 * 3 * 6, dtype="<f4").reshape(4, 3, 6)


@pytest.fixture(scope="session")
def header_text():
    return PROJECTIONS


@pytest.fixture
def interfile(tmp_path, counts):
    """Save a header, after replacing some of its text, beside its data."""

    def save(*edits, text=PROJECTIONS, data=counts, name="scan.hdr"):
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        data.tofile(tmp_path / "scan.dat")
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def dataset(fields):
    item = Dataset()
    for keyword, value in fields.items():
        nested = keyword.endswith("Sequence")
        setattr(item, keyword, [dataset(each) for each in value] if nested else value)
    return item


@pytest.fixture
def dicom(tmp_path):
    """Save pixels with these fields. A sequence is a list of dictionaries."""

    def save(pixels, name="file.dcm", **fields):
        file = dataset(
            {
                "SOPClassUID": NuclearMedicineImageStorage,
                "SOPInstanceUID": generate_uid(),
                "SeriesInstanceUID": "1.2.3",
                "Modality": "NM",
                "PatientName": "IDENTIFIER",
                "PatientID": "IDENTIFIER",
                "SeriesDescription": "IDENTIFIER",
                "PixelSpacing": [4.0, 4.0],
            }
            | fields
        )
        file.file_meta = FileMetaDataset()
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        file.set_pixel_data(np.asarray(pixels, "<u2"), "MONOCHROME2", 16)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        file.save_as(path, enforce_file_format=True)
        return path

    return save


@pytest.fixture
def tomo(dicom):
    """Save (window, head, view, row, bin) counts as NM TOMO, in any frame order."""

    def save(counts, detectors, rotation=(), limits=((126, 154),), order=..., **fields):
        windows, heads, views = counts.shape[:3]
        vectors = np.indices(counts.shape[:3]).reshape(3, -1)[:, order] + 1
        orbit = {
            "StartAngle": 0,
            "AngularStep": 180 / views,
            "ScanArc": 180,
            "RotationDirection": "CC",
            "NumberOfFramesInRotation": views,
        }
        ranges = [
            {"EnergyWindowLowerLimit": lower, "EnergyWindowUpperLimit": upper}
            for lower, upper in limits
        ]
        standard = {
            "ImageType": ["ORIGINAL", "PRIMARY", "TOMO", "EMISSION"],
            "FrameIncrementPointer": [0x540010, 0x540020, 0x540050, 0x540090],
            "NumberOfEnergyWindows": windows,
            "NumberOfDetectors": heads,
            "NumberOfRotations": 1,
            "EnergyWindowVector": vectors[0].tolist(),
            "DetectorVector": vectors[1].tolist(),
            "RotationVector": [1] * vectors.shape[1],
            "AngularViewVector": vectors[2].tolist(),
            "EnergyWindowInformationSequence": [
                {"EnergyWindowRangeSequence": [each]} for each in ranges
            ],
            "DetectorInformationSequence": detectors,
            "RotationInformationSequence": [orbit | dict(rotation)],
        }
        frames = counts.reshape(-1, *counts.shape[3:])[order]
        return dicom(frames, **standard | fields)

    return save


@pytest.fixture(scope="session")
def stir():
    """The stir_peer module, if STIR is there to run."""
    path = Path(__file__).with_name("stir_peer.py")
    spec = importlib.util.spec_from_file_location("stir_peer", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not module.programs():
        pytest.skip("NAPARI_SPECT_STIR does not name STIR's bin folder")
    return module
