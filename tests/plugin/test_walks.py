"""Five walks through the real widgets, as a new user would take them."""

import threading

import numpy as np
import pandas as pd
import pytest

import napari_spect as spect


def result_of(layer):
    return layer.metadata["spect"]


def test_a_sample_to_its_reconstruction_in_three_clicks(viewer, dock, press, repeat):
    viewer.open_sample("napari-spect", "hoffman")
    source, phantom = viewer.layers["hoffman"], spect.load_sample("hoffman")
    assert dock.reconstruct.run.button.text == "Reconstruct (needs a scan)"

    note = press(dock.estimate.run, dock.simulate.run, dock.reconstruct.run)

    lam = spect.estimate_lambda(phantom)
    expected = spect.reconstruct(spect.simulate(phantom, rng=0), lam)
    layer = viewer.layers[-1]
    np.testing.assert_array_equal(layer.data, expected.data)
    assert f"RMSE = {spect.rmse(expected, phantom):.4g}" in note
    assert "converged" in note and "NOT" not in note
    assert float(dock.reconstruct.lam.value) == pytest.approx(lam.value, rel=1e-5)
    assert dock.phantom.image.value is viewer.layers.selection.active is source
    assert layer.contrast_limits == source.contrast_limits
    np.testing.assert_array_equal(layer.extent.world, source.extent.world)
    assert "rng=0" in layer.metadata["spect_python"]
    np.testing.assert_array_equal(
        repeat(dock.reconstruct.run)["result"].data, layer.data
    )


def test_a_large_film_is_masked_resampled_and_swept(viewer, dock, press, save_as):
    section = np.kron(spect.load_sample("autoradiograph_b").data, np.ones((6, 6)))
    film = np.hstack([section, section]) / section.max() * 180
    film += np.random.default_rng(0).normal(30, 1.5, film.shape)
    source = viewer.add_image(
        film.astype("u1"), name="film", scale=(50, 50), units="um"
    )
    left = np.array([[0, 0], [767, 767]])
    outline = viewer.add_shapes([left], scale=(50, 50), units="um")
    assert dock.phantom.image.value is source

    dock.phantom.mask.value = outline
    press(dock.phantom.show_mask)
    mask = viewer.layers["film object"].data
    assert mask.shape == (64, 128)  # brought to SPECT's size unasked
    assert mask[:, :64].any() and not mask[:, 65:].any()
    assert "background of 29." in dock.phantom.note.value

    dock.phantom.pixel_mm.value, dock.study.draws.value = 1.2, 3
    dock.simulate.views.value = 32
    dock.study.fold.unfold()
    verdict = press(dock.study.run)

    mean = viewer.layers["film mean"]
    study = result_of(mean)
    assert verdict == study.verdict
    assert mean.data.shape == (len(study.table), 32, 64)
    centres = (layer.extent.world.mean(axis=0)[-2:] for layer in (mean, source))
    np.testing.assert_allclose(*centres)
    assert not dock.study.plot.widget.native.pixmap().isNull()
    viewer.dims.set_current_step(0, 0)
    assert f"{study.table['lam'][0]:.3g}" in dock.study.on_view.value

    table = save_as("table.csv")
    press(dock.study.save_table)
    np.testing.assert_allclose(pd.read_csv(table)["rmse"], study.table["rmse"])
    figure = save_as("plot.pdf")
    press(dock.study.save_plot)
    assert figure.read_bytes().startswith(b"%PDF")


def test_painted_labels_beat_the_global_prior(viewer, dock, press, repeat):
    image = np.zeros((48, 48))
    image[8:40, 8:40], image[16:28, 16:28] = 1, 4
    viewer.add_image(image, name="blocks")
    labels = viewer.add_labels(np.zeros(image.shape, "u2"), name="paint")
    labels.data_setitem(np.nonzero(image == 1), 1)
    labels.data_setitem(np.nonzero(image == 4), 700)
    dock.estimate.labels.value, dock.simulate.counts.value = labels, 100_000

    press(dock.estimate.run)
    model = dock.estimate.table.model
    cells = [[model.index(r, c).data() for c in (0, 1, 3)] for r in range(2)]
    assert cells == [["1", "880", "∞"], ["700", "144", "∞"]]
    assert labels.features.set_index("index")["lambda"][700] == np.inf

    press(dock.simulate.run, dock.reconstruct.run)
    regional = viewer.layers["blocks MAP per label"]
    dock.reconstruct.per_label.value = False
    press(dock.reconstruct.run)
    assert regional in viewer.layers and regional is not viewer.layers[-1]
    assert spect.rmse(regional, image) < 0.5 * spect.rmse(viewer.layers[-1], image)

    model.setData(model.index(1, 3), "0.01")
    press(dock.estimate.show_map, dock.reconstruct.run)
    assert viewer.layers["blocks λ map"].data[20, 20] == 0.01
    edited = viewer.layers[-1].data
    assert edited[16:28, 16:28].std() > 10 * edited[8:14, 8:40].std()
    np.testing.assert_array_equal(repeat(dock.reconstruct.run)["result"].data, edited)


def test_a_dropped_scan_to_a_saved_result(
    viewer, dock, press, measured, save_as, tmp_path, qapp
):
    spect.write(tmp_path / "tête 1.hs", measured)
    viewer.open(tmp_path / "tête 1.hs", plugin="napari-spect")
    assert dock.scan.fold.is_open and not dock.simulate.fold.is_open
    assert dock.scan.geometry.camera.fields["radius_mm"].value == "150"
    assert dock.reconstruct.run.button.text == "Reconstruct (needs λ)"

    note = press(dock.scan.find, dock.reconstruct.run)

    layer = viewer.layers[-1]
    assert result_of(layer).converged and "RMSE" not in note
    assert result_of(layer).lam.value == spect.lambda_from_scan(measured).value
    assert viewer.dims.ndim == 3 and viewer.dims.nsteps[0] == 3
    path = save_as("result é.nii.gz")
    assert press(dock.reconstruct.export.save) == "Saved result é.nii.gz."
    [reopened] = viewer.open(path, plugin="napari-spect")
    np.testing.assert_allclose(reopened.data, layer.data)
    np.testing.assert_allclose(reopened.scale, 7)

    press(dock.reconstruct.export.beta)
    settings = spect.peer_settings(result_of(layer).lam, measured, "STIR")
    assert qapp.clipboard().text() == settings


def test_a_volume_is_cancelled_and_started_again(
    viewer, dock, press, qtbot, monkeypatch
):
    go_on, at = threading.Event(), spect.Explorer.at

    def pausing(explorer, factor):
        """However fast the machine, Cancel comes half-way."""
        for image in at(explorer, factor):
            yield image
            go_on.wait(120)

    monkeypatch.setattr(spect.Explorer, "at", pausing)
    viewer.open_sample("napari-spect", "hoffman_3d")
    dock.phantom.pixel_mm.value, dock.simulate.counts.value = 4, 5e6
    press(dock.estimate.run, dock.simulate.run)
    before = list(viewer.layers)

    press(dock.reconstruct.run, wait=False)
    assert not dock.simulate.run.button.enabled
    qtbot.waitUntil(lambda: len(viewer.layers) > len(before), timeout=120_000)
    assert "converging" in dock.reconstruct.run.note.value
    dock.runner.cancel_button.native.click()
    go_on.set()
    assert dock.reconstruct.run.note.value == "Cancelled."
    assert list(viewer.layers) == before

    assert "RMSE" in press(dock.reconstruct.run)
    result = result_of(viewer.layers[-1])
    assert result.converged and result.data.shape == (32, 64, 64)


def test_the_real_hoffman_slice_gives_its_known_lambda(viewer, dock, press, real_data):
    viewer.open(real_data / "hoffman/Hoffman3DBrainPhantom.nii", plugin="napari-spect")
    dock.phantom.use.value = "the slice on view"
    viewer.dims.set_current_step(0, 7)
    assert "0.198097" in press(dock.estimate.run)
    press(dock.simulate.run, dock.reconstruct.run)
    source, result = viewer.layers[0], viewer.layers[-1]
    assert result.data_to_world((0, 0, 0))[0] == source.data_to_world((7, 0, 0))[0]


def test_a_real_autoradiograph_loses_its_fog(viewer, dock, press, real_data):
    viewer.open(real_data / "autoradiographs/352_T.png")
    assert "RMSE" in press(dock.estimate.run, dock.simulate.run, dock.reconstruct.run)
    assert 0.3 < dock.estimate.lam.result.n_pixels / 256**2 < 0.7
    assert "Subtracted a background of" in dock.phantom.note.value
