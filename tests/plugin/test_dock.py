"""What each step of the dock does, and what it withstands."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import napari_spect as spect


@pytest.fixture
def brain(viewer, small):
    return spect.show(replace(small, name="brain"), viewer)[0]


@pytest.fixture
def held_up(monkeypatch):
    """Make estimate_lambda wait, and return the event that lets it go on."""
    go, real = threading.Event(), spect.estimate_lambda

    def waiting(*args, **options):
        go.wait(30)
        return real(*args, **options)

    monkeypatch.setattr(spect, "estimate_lambda", waiting)
    yield go
    go.set()


def test_estimate_opens_on_its_own(viewer, brain, small, qtbot):
    frame, widget = viewer.window.add_plugin_dock_widget("napari-spect", "Estimate λ")
    widget.estimate.run.button.native.click()
    qtbot.waitUntil(lambda: not widget.runner.busy)
    assert f"{spect.estimate_lambda(small).value:.6g}" in widget.estimate.run.note.value
    viewer.window.remove_dock_widget(frame)


def test_every_field_explains_itself_and_fits(viewer, dock, brain, qtbot):
    from qtpy.QtWidgets import QAbstractButton, QComboBox, QLineEdit

    for step in dock.steps:
        step.fold.unfold()
        step.options.unfold()
    for fold in dock.scan.orbit, dock.study.paper, dock.estimate.rescaling.widget:
        fold.unfold()
    dock.scan.projections.value = brain
    qtbot.wait(50)
    area = dock.scroll.viewport()
    for kind in QAbstractButton, QComboBox, QLineEdit:
        for child in dock.scroll.widget().findChildren(kind):
            if child.isVisible():
                assert child.toolTip()
                assert child.mapTo(area, child.rect().topRight()).x() <= area.width()
                if kind is QAbstractButton:
                    needed = child.fontMetrics().horizontalAdvance(child.text())
                    assert needed < child.width(), child.text()


def test_bad_input_gives_the_verbs_own_sentence(dock, press, brain, small):
    with pytest.raises(ValueError, match="counts") as error:
        spect.simulate(small, counts=-5)
    dock.simulate.counts.value = -5
    assert press(dock.simulate.run) == str(error.value)
    dock.simulate.counts.value = "0,5"
    assert press(dock.simulate.run).startswith("Counts is '0,5'. Give a number")
    dock.reset_button.native.click()
    assert "counts." in press(dock.simulate.run)


def test_typed_lambda_of_any_size_and_the_baselines(viewer, dock, press, brain, repeat):
    press(dock.simulate.run)
    for text in "1e-12", "1e12":
        dock.reconstruct.lam.value = text
        dock.reconstruct.run.button.native.click()
        assert dock.reconstruct.live.lam == float(text)
        dock.runner.cancel()
    dock.reconstruct.lam.value, dock.reconstruct.prior.value = 1e-4, "thin_plate"
    press(dock.reconstruct.run)
    assert viewer.layers[-1].metadata["spect"].lam.prior == "thin_plate"
    for method in "osem", "fbp":
        dock.reconstruct.method.value = method
        assert "RMSE" in press(dock.reconstruct.run)
        layer = viewer.layers[f"brain {method.upper()}"]
        again = repeat(dock.reconstruct.run)["result"]
        np.testing.assert_array_equal(again.data, layer.data)


def test_the_slider_settles_on_the_map_image(viewer, dock, press, brain, qtbot):
    press(dock.estimate.run, dock.simulate.run, dock.reconstruct.run)
    layer = viewer.layers[-1]
    for position in 5, -20, 32:
        dock.reconstruct.slider.value = position
        qtbot.wait(5)
    qtbot.waitUntil(lambda: not dock.runner.busy, timeout=30_000)
    lam = 4 * dock.estimate.lam.result.value
    expected = spect.reconstruct(viewer.layers["brain sinogram"], lam).data
    assert viewer.layers[-1] is layer and layer.name.endswith(f"λ={lam:.3g}")
    assert np.linalg.norm(layer.data - expected) < 0.02 * np.linalg.norm(expected)

    dock.reconstruct.slider.value = -40
    dock.runner.cancel()
    assert dock.reconstruct.slider.value == 32
    assert layer.metadata["spect"].lam.value == pytest.approx(lam)


def test_lambda_stays_with_the_image_it_suits(viewer, dock, press, brain, measured):
    press(dock.estimate.run)
    assert dock.reconstruct.lam.value
    [scan] = spect.show(measured, viewer)
    viewer.layers.selection.active = scan
    assert not dock.reconstruct.lam.value  # it is in counts, the phantom is not
    press(dock.scan.transfer)
    expected = spect.transfer_lambda(brain, measured).value
    assert float(dock.reconstruct.lam.value) == pytest.approx(expected, rel=1e-5)

    dock.phantom.background.value = 3
    other = viewer.add_image(100 * brain.data, units="mm")
    assert dock.phantom.image.value is other and dock.estimate.lam is None
    assert not dock.phantom.background.value
    viewer.layers.selection.active = brain
    assert dock.phantom.background.value == "3"


def test_training_sets(viewer, dock, press, small, repeat):
    images = [small.data, 2 * small.data]
    layers = [viewer.add_image(image) for image in images]
    viewer.layers.selection = layers
    assert dock.estimate.run.button.text == "Estimate λ from 2 images"
    pooled = spect.estimate_lambda(images)
    assert f"×{pooled.spread:.2f}" in press(dock.estimate.run)
    assert repeat(dock.estimate.run)["lam"].value == pooled.value

    viewer.add_image(np.stack(images))
    assert dock.estimate.lam is not None  # a training set's λ is for other images
    dock.phantom.use.value, dock.phantom.pixel_mm.value = "slices as a training set", 2
    press(dock.estimate.run)
    coarse = spect.estimate_lambda(images, pixel_mm=2)
    np.testing.assert_allclose(
        dock.estimate.table.model.frame["lam"], coarse.table["lam"]
    )


def test_segment_rescale_and_tune(viewer, dock, press, brain, small):
    press(dock.estimate.run)
    dock.estimate.rescaling.intensity.value = 10
    press(dock.estimate.rescaling.run, dock.estimate.rescaling.run)
    expected = spect.estimate_lambda(10 * small.data).value
    assert float(dock.reconstruct.lam.value) == pytest.approx(expected, rel=1e-5)

    dock.estimate.prior.value, dock.simulate.views.value = "rdp", 16
    press(dock.estimate.run)
    tuned = spect.tune_lambda(small, spect.Camera(views=16), prior="rdp", rng=0)
    assert dock.estimate.lam.result.value == tuned.value
    assert dock.reconstruct.prior.value == "rdp"

    dock.reset_button.native.click()
    press(dock.estimate.segment, dock.estimate.run)
    assert dock.estimate.labels.value is viewer.layers[-1]
    assert set(dock.estimate.lam.result.per_label) == {1, 2, 3}


def test_a_thousand_labels_sort_and_edit(viewer, dock, press, qtbot):
    from qtpy.QtCore import Qt

    viewer.add_image(np.random.default_rng(0).uniform(1, 2, (100, 160)))
    tiles = np.kron(np.arange(1, 1001).reshape(25, 40), np.ones((4, 4), int))
    dock.estimate.labels.value = labels = viewer.add_labels(tiles)
    press(dock.estimate.run)
    view, model = dock.estimate.table.view, dock.estimate.table.model
    view.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    assert [model.index(row, 0).data() for row in (0, 1)] == ["1000", "999"]
    colour = model.index(0, 0).data(Qt.ItemDataRole.DecorationRole)
    np.testing.assert_allclose(colour.getRgbF(), labels.get_color(1000), atol=0.01)

    view.setCurrentIndex(model.index(1, 3))
    view.edit(model.index(1, 3))
    editor = view.indexWidget(model.index(1, 3))
    qtbot.keyClicks(editor, "inf")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: model.index(1, 3).data() == "∞")
    assert dock.estimate.lam.result.per_label[999] == np.inf
    model.setData(model.index(1, 3), "-1")
    assert dock.estimate.run.note.value.startswith("λ is -1")


def test_simulated_physics_and_scatter_correction(viewer, dock, press, brain, small):
    dock.simulate.camera.collimator.value = "LEHR"
    dock.simulate.attenuation.value = viewer.layers["brain attenuation"]
    dock.simulate.scatter.value, dock.simulate.seed.value = 0.3, 7
    press(dock.simulate.run)
    camera = spect.Camera(collimator="LEHR")
    scan = spect.simulate(small, camera, attenuation=True, scatter_fraction=0.3, rng=7)
    np.testing.assert_array_equal(viewer.layers[-1].data, scan.counts)

    dock.scan.physics.scatter.value = "tew"
    dock.scan.physics.attenuation.value = "uniform in the body"
    corrected = dock.scan.call().run()
    np.testing.assert_allclose(
        corrected.background, spect.with_scatter(scan).background
    )
    assert len(np.unique(corrected.attenuation)) == 2


def test_assumed_geometry_is_marked_until_corrected(
    viewer, dock, press, measured, save_as
):
    guesses = ("collimator", "Took it as ideal."), ("spacing", "Took 7 mm.")
    spect.show(replace(measured, assumed=guesses), viewer)
    geometry = dock.scan.geometry
    assert "Took it as ideal." in geometry.assumed.value
    assert geometry.camera.collimator.label.endswith("⚠")

    geometry.camera.collimator.value = "LEHR"
    geometry.camera.fields["clockwise"].value = True
    assert geometry.camera.collimator.label == "Collimator"
    assert geometry.assumed.value == "⚠ Took 7 mm."
    path = save_as("corrected.hs")
    press(dock.scan.save)
    camera = spect.read(path).camera
    assert camera.clockwise and camera.blur == spect.Camera(collimator="LEHR").blur


def test_the_bin_size_can_be_corrected(viewer, dock, measured):
    spect.show(measured, viewer)
    dock.scan.geometry.bin_mm.value, dock.scan.geometry.row_mm.value = 4, 5
    assert dock.scan.call().run().grid.spacing == (5, 4, 4)


def test_plain_projections_get_a_camera(viewer, dock, press, measured):
    dock.scan.projections.value = viewer.add_image(measured.counts[:, 0], units="mm")
    dock.scan.geometry.bin_mm.value, dock.reconstruct.method.value = 7, "fbp"
    press(dock.reconstruct.run)
    expected = spect.fbp(measured).data[1]
    np.testing.assert_allclose(
        viewer.layers[-1].data, expected, atol=0.01 * expected.max()
    )


def test_the_papers_tables(viewer, dock, press, brain):
    dock.study.samples.value = dock.study.draws.value = 2
    press(dock.study.loop)
    assert abs(dock.study.table.model.frame["bias_percent"]).max() < 20
    dock.study.images.value, dock.simulate.views.value = "the selected images", 16
    assert "within a factor of 3" in press(dock.study.generalise)
    assert list(dock.study.table.model.frame["image"]) == ["brain"]


def test_names_stay_text_and_follow_renaming(dock, press, brain, repeat):
    from qtpy.QtCore import Qt

    press(dock.estimate.run)
    brain.name = '<b>it\'s</b> \\ "x"]); raise SystemExit #'
    assert dock.phantom.image.value is brain and dock.estimate.lam is not None
    assert repeat(dock.estimate.run)["lam"].value == dock.estimate.lam.result.value
    dock.phantom.background.value = 1e9
    assert "<b>" in press(dock.estimate.run)
    assert dock.estimate.run.note.native.textFormat() == Qt.TextFormat.PlainText


def test_removing_the_layer_during_a_run(viewer, dock, press, brain, held_up, qtbot):
    press(dock.estimate.run, wait=False)
    viewer.layers.clear()
    held_up.set()
    qtbot.waitUntil(lambda: not dock.runner.busy)
    assert dock.estimate.run.button.text == "Estimate λ (needs an image)"
    assert not dock.reconstruct.lam.value


def test_closing_the_dock_cancels_its_run(viewer, dock, press, brain, held_up, qtbot):
    press(dock.estimate.run, wait=False)
    viewer.window.remove_dock_widget(dock.native)
    assert not dock.runner.busy
    held_up.set()
    qtbot.wait(50)
    assert dock.estimate.lam is None


def test_a_result_that_is_half_shown_is_shown_whole(viewer, dock, press, small, qtbot):
    spect.show(small, viewer)
    dock.study.draws.value, dock.simulate.views.value = 2, 16
    before = len(viewer.layers)
    press(dock.study.run, wait=False)
    qtbot.waitUntil(lambda: len(viewer.layers) > before, timeout=120_000)
    dock.runner.cancel()
    assert len(viewer.layers) == before + 3 and not dock.runner.busy
    assert "times the best" in dock.study.run.note.value
