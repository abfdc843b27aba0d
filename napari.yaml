name: napari-spect
display_name: SPECT
