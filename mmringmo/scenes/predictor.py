"""`predict`: one thread reads, this one runs the model, and a third writes."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mmringmo.deploy.runtime import Runtime, open_model
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.prepare.parallel import MAX_FAULTS, progress_bar
from mmringmo.prepare.source import RESULTS_MARK
from mmringmo.scenes.gis import writing
from mmringmo.scenes.inputs import Scene, open_scenes
from mmringmo.scenes.options import Options
from mmringmo.scenes.reading import Piece, batches, read_pieces
from mmringmo.scenes.results import GATHERERS, Gatherer, Result
from mmringmo.scenes.table import TABLE, save_table
from mmringmo.scenes.targets import check_targets, holds_only_results

CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 512**2, 2048**2
Item = TypeVar('Item')


class Predictor:
    """A checkpoint or an exported folder, ready for images of any size.

    Args:
        device: 'cpu' or 'cuda'; by default the GPU if there is one.
        precision: 'fp32' or 'bf16', for a checkpoint.
        allow: Further types that a checkpoint may build.
    """

    def __init__(
        self,
        model: StrPath | Runtime,
        device: str | None = None,
        precision: str | None = None,
        allow: Collection[str] = (),
    ) -> None:
        self.runtime = model if callable(model) else open_model(model, device, precision, allow)
        self.card = self.runtime.card

    def predict(self, *inputs: StrPath, out: StrPath, **options: Any) -> list[Result]:
        """Write the results for an image or a folder, or two of them for change, into `out`.

        `options` are those of `scenes.options.Options`. An image that fails while it is read gets
        no result; the others are finished before the `UserError` that names it.
        """
        chosen, out = Options(**options), Path(out)
        with open_scenes(inputs, self.card, chosen) as scenes:
            check_targets(inputs, scenes, self.card, chosen, out)
            with closing(_Writer(self.runtime, chosen, out)) as writer:
                self._run(scenes, chosen, writer)
        if rows := [row for result in writer.results for row in result.rows]:
            with writing(out / TABLE):
                save_table(out / TABLE, rows)
        if writer.faults:
            counts = f'{len(writer.faults)} of {len(scenes)} inputs got no result'
            raise UserError('\n'.join(writer.faults[:MAX_FAULTS] + [counts] * (len(scenes) > 1)))
        return writer.results

    def _run(self, scenes: Sequence[Scene], options: Options, writer: '_Writer') -> None:
        def read() -> Generator[Any, None, None]:
            pixels = GPU_BATCH_PIXELS if self.runtime.on_gpu else CPU_BATCH_PIXELS
            pieces = (p for scene in scenes for p in read_pieces(scene, self.card.bands, options))
            with closing(pieces):
                yield from batches(pieces, options.batch_size, pixels)

        with ExitStack() as stack:
            advance = stack.enter_context(
                progress_bar('Predicting', sum(len(scene.tiles()) for scene in scenes))
            )
            write = stack.enter_context(_behind(writer.write))
            for pieces, pixels in stack.enter_context(closing(_ahead(read()))):
                write(pieces, [] if pixels is None else self.runtime(pixels, options.threshold))
                advance(len(pieces))


class _Writer:
    """Hands each scene's pieces to a gatherer of its own."""

    def __init__(self, runtime: Runtime, options: Options, out: Path) -> None:
        self.card, self.options, self.out = runtime.card, options, out
        self.owns_folder = holds_only_results(out)
        self.gatherer: Gatherer | None = None
        self.results: list[Result] = []
        self.faults: list[str] = []

    def write(self, pieces: Sequence[Piece], outputs: Sequence[Any]) -> None:
        waiting = iter(outputs)
        for piece in pieces:
            if piece.fault:
                self.faults.append(str(piece.fault))
            else:
                with writing(self.out / piece.scene.name):
                    self._add(piece, None if piece.pixels is None else next(waiting))
            if piece.is_last:
                self.close()

    def _add(self, piece: Piece, output: Any) -> None:
        kind = GATHERERS[str(self.card.kind.output)]
        self.gatherer = self.gatherer or kind(piece.scene, self.card, self.options, self.out)
        self.gatherer.add(piece, output)
        if piece.is_last:
            self.results.append(self.gatherer.finish())
            if self.owns_folder:
                (self.out / RESULTS_MARK).touch()

    def close(self) -> None:
        if self.gatherer:
            self.gatherer.close()
        self.gatherer = None


def _ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """`items`, each made by another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        try:
            coming = pool.submit(next, items, None)
            while (item := coming.result()) is not None:
                coming = pool.submit(next, items, None)
                yield item
        finally:
            pool.submit(items.close)  # rasterio's settings belong to the thread that made them


@contextmanager
def _behind(function: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """`function`, run by another thread. A call waits only for the one before it."""
    running: list[Future] = []

    def wait() -> None:
        while running:
            running.pop().result()

    def call(*args: Any) -> None:
        wait()
        running.append(pool.submit(function, *args))

    with ThreadPoolExecutor(1) as pool:
        yield call
        wait()
