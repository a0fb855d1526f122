"""When an Ultra job keeps the rest of the fleet waiting."""

from bee.model.stream_state import StreamState

_SOON = 2.0
_BETWEEN_ITEMS = 1.0
"""For the leader to turn a result into the next items, or for a lane to be given up."""


def holds_the_fleet(state: StreamState) -> bool:
    """Only while it has a request in flight or can soon start one, whatever it waits for."""
    if state.is_requesting:
        return True
    return state.idle_for < _BETWEEN_ITEMS if state.starts_in is None else state.starts_in <= _SOON
