"""How a run relates to the thread's unfinished turn. Nothing here does I/O."""

from dataclasses import dataclass

from ._stored import Record


@dataclass(frozen=True)
class Succession:
    ours: Record
    last: Record
    # The checkpoint that our run starts from is not the thread's latest.
    is_fork: bool
    # It is the latest, and a run of the last turn has stored it.
    is_stamped: bool
    has_unknown_outcome: bool

    @property
    def _is_at_base(self) -> bool:
        """We start where the last run did: its checkpoints were never stored, or it was a fork."""
        return self.ours.base == self.last.base

    @property
    def _is_deleted(self) -> bool:
        return self.ours.base is None and not self._is_at_base

    @property
    def holds_results(self) -> bool:
        """Whether our checkpoint, or the output stored beside it, can hold any of the turn's."""
        return self.is_stamped or (self._is_at_base and self.last.resumed and not self.is_fork)

    @property
    def is_same_turn(self) -> bool:
        # Its caller has had an answer, so asking for the same again is asking for another.
        is_answered = self.last.state == "paused" and not self.has_unknown_outcome
        if self.ours.resumed:
            repeats = self._is_at_base and self.last.resumed and not (self.is_fork and is_answered)
            return self.is_stamped or repeats
        is_elsewhere = self._is_deleted or (self.is_fork and not self._is_at_base)
        return self.ours.input == self.last.input and not (is_answered or is_elsewhere)

    @property
    def has_other_input(self) -> bool:
        """Whether we might forget the turn's effects, other than by a fork or a deletion."""
        if self._is_deleted or (self.is_fork and not self._is_at_base):
            return False
        commands = {self.ours.command, self.last.command} - {None}
        return not self.is_same_turn or (self._is_at_base and len(commands) > 1)
