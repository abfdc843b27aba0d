"""All that imports napari or Qt: layers from results, widgets and hooks."""
