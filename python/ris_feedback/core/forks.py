"""Lets several readers go through one stream of large items."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def forked(items: Iterable[Item], count: int) -> list[Iterator[Item]]:
    """As `itertools.tee`, which keeps dozens of items that all its readers have passed."""
    source, queues = iter(items), [deque[Item]() for _ in range(count)]

    def read(own: deque[Item]) -> Iterator[Item]:
        while True:
            for item in itertools.islice(source, 0 if own else 1):
                for queue in queues:
                    queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [read(queue) for queue in queues]
