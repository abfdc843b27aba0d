"""Interfile, DICOM and NIfTI files."""
