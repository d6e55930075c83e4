"""A progress bar over batches."""

from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

Batch = TypeVar("Batch", bound=Sized)


def with_progress(batches: Iterable[Batch], total: int | None) -> Iterator[Batch]:
    """The bar shows only on a terminal, and only once the work has taken a second."""
    with tqdm(total=total, unit=" draws", delay=1, leave=False, disable=None) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))
