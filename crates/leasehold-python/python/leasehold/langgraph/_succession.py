"""How a run relates to the thread's unfinished turn. Nothing here does I/O."""

from dataclasses import dataclass, replace

from ._stored import Record


@dataclass(frozen=True)
class Succession:
    ours: Record
    last: Record
    # The checkpoint that our run starts from is not the thread's latest.
    is_fork: bool
    # It is the latest, and a run of the last turn has stored it.
    is_stamped: bool
    # It has work pending on the last turn's input.
    is_amid_input: bool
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
            # The last run was itself a redo, of a run that took no step.
            is_unrecorded = self._is_at_base and self.is_amid_input and not self.is_fork
            return self.is_stamped or repeats or is_unrecorded
        is_elsewhere = self._is_deleted or (self.is_fork and not self._is_at_base)
        return self.ours.input == self.last.input and not (is_answered or is_elsewhere)

    @property
    def has_other_input(self) -> bool:
        """Whether we might forget the turn's effects, other than by a fork or a deletion."""
        if self._is_deleted or (self.is_fork and not self._is_at_base):
            return False
        said = self.last.commands if self._is_at_base else {}
        contradicts = any(said.get(key, ours) != ours for key, ours in self.ours.commands.items())
        return contradicts or not self.is_same_turn

    @property
    def is_redo(self) -> bool:
        """Whether the graph begins the turn's work again, on top of what the state holds."""
        goto = self.ours.commands.get("goto")
        repeats_goto = goto is not None and goto == self.last.commands.get("goto")
        return not self.ours.resumed or (repeats_goto and self.last.state != "paused")

    @property
    def adopted(self) -> Record:
        """The record of our run, as part of the last turn."""
        last = self.last
        said = {key: it for key, it in last.commands.items() if self._is_at_base or key == "goto"}
        commands = said | self.ours.commands
        return replace(self.ours, turn=last.turn, input=last.input, commands=commands)
