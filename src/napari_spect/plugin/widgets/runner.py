"""One task at a time, off the GUI thread, with its progress bar and Cancel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from magicgui.widgets import ProgressBar, PushButton, Widget
from psygnal import Signal
from qtpy.QtCore import QTimer

from napari_spect.plugin.call import Call, script
from napari_spect.plugin.job import Job
from napari_spect.plugin.layer_data import PYTHON
from napari_spect.plugin.show import adding
from napari_spect.plugin.widgets.fields import Note, reveal, row

_POLL_MS = 15


@dataclass
class Task:
    """What one click does.

    Attributes
    ----------
    calls : sequence of Call
        They run in the worker, or `work` does in their place.
    done : function of the new layers
        Shows the rest of the result.
    shown : Call, optional
        Its result becomes layers.
    preview : function of what `work` publishes on its way
    abandon : function
        Tidies up after an error or a cancellation.
    focus : widget, optional
        What to scroll into view afterwards, if not the note.
    """

    calls: Sequence[Call]
    done: Callable[[list[Any]], None] = lambda layers: None
    shown: Call | None = None
    work: Callable[[Job], None] | None = None
    preview: Callable[[Any], None] = lambda value: None
    abandon: Callable[[], None] = lambda: None
    focus: Widget | None = None

    @classmethod
    def of_image(cls, image: Call, truth: Call | None) -> "Task":
        """Return the task that shows a reconstruction, and finds its RMSE."""
        rmse = [Call("rmse", image, truth).named("rmse")] if truth else []
        return cls([image, *rmse], shown=image)

    def run(self, job: Job) -> None:
        """Run the calls, in the worker."""
        for call in self.calls:
            call.run(job.progress)

    def python(self) -> str:
        """Return the script that repeats the task."""
        return script(*self.calls, *([Call("show", self.shown)] if self.shown else []))


class Runner:
    """Starts tasks, and brings their progress, results and errors to the window."""

    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.bar = ProgressBar(max=100, tooltip="How far the running step is.")
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop the running step.")
        self.cancel_button.clicked.connect(self.cancel)
        self.widget = row(self.bar, self.cancel_button)
        self.widget.visible = False
        self._job: Job | None = None
        self._running: tuple[Task, Note, str] | None = None
        self._yields = False
        self._ending: Iterator[None] | None = None
        self._timer = QTimer(self.widget.native)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        """Whether a task is running."""
        return self._running is not None

    @property
    def blocked(self) -> bool:
        """Whether a task is running that does not give way to the next."""
        return self.busy and not self._yields

    def start(
        self, task: Task, note: Note, doing: str, *, yields: bool = False
    ) -> None:
        """Run a task, and tell its error in `note`."""
        self.cancel()
        self._job = Job(task.work or task.run, after=self._job)
        self._running, self._yields = (task, note, doing), yields
        self._job.start()
        self._timer.start(_POLL_MS)
        self._draw(0, doing)
        self.widget.visible = True
        self.changed.emit()

    def cancel(self) -> None:
        """Drop the running task at once. Its thread stops at its next report."""
        list(self._ending or [])  # a result that is half shown is shown whole
        if self._running is not None:
            task, note, _ = self._running
            self.stop_thread()
            note.say("Cancelled.")
            self._end()
            task.abandon()
            self.changed.emit()

    def stop_thread(self) -> None:
        """Stop the work without touching a widget, as they may be gone."""
        if self._job is not None:
            self._job.cancelled = True

    def _poll(self) -> None:
        assert self._job is not None and self._running is not None
        job, (task, _, doing) = self._job, self._running
        finished = not job.is_alive()  # read first, so that no preview is missed
        if job.previews:
            task.preview(job.previews.pop())
        if not finished:
            self._draw(job.fraction, doing)
            return
        self._ending = self._ending or self._finish(job, *self._running)
        next(self._ending, None)

    def _finish(self, job: Job, task: Task, note: Note, doing: str) -> Iterator[None]:
        """Show the result, and let the window breathe after each new layer."""
        layers = []
        try:
            try:
                shown = task.shown if job.error is None else None
                for layer in adding(shown.result, self.viewer) if shown else []:
                    layer.metadata[PYTHON] = task.python()
                    layers.append(layer)
                    yield
            finally:
                self._end()
            if job.error is not None:
                task.abandon()
                raise job.error
            task.done(layers)
        except ValueError as error:
            note.say(str(error), error=True)
        except MemoryError:
            note.say("This does not fit in memory. Use larger pixels.", error=True)
        except Exception as error:
            note.say(f"{doing} failed unexpectedly: {error!r}", error=True)
            raise  # napari shows the traceback
        finally:
            self.changed.emit()
            focus = note if task.focus is None or job.error else task.focus
            if focus.visible and not self._yields:  # a slider stays under the mouse
                reveal(focus)

    def _draw(self, fraction: float, doing: str) -> None:
        # magicgui's own setter runs the event loop, which would re-enter `_poll`.
        self.bar.native.setValue(round(100 * min(max(fraction, 0), 1)))
        self.bar.native.setFormat(f"{doing}… %p%" if fraction else f"{doing}…")

    def _end(self) -> None:
        self._running = self._ending = None
        self._timer.stop()
        self.widget.visible = False
