"""Deaths and full disks, for tests of what outlasts them."""

import errno
import multiprocessing
import os
import pkgutil
import sqlite3

from sgr3_ros.core.errors import UnavailableError

KILLED = 9


def in_a_child(work):
    """Its exit code. It is forked, so it has what the test has set up."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    return child.exitcode


class Faults:
    """Strikes at the `when`-th step that writes or that is a stage, in this process only.

    "kill" dies there, before or after the real call as `when` is even or odd. "full" fails that
    write and all later ones. "broken" makes that stage raise from then on, for every third frame,
    and "away" makes its server unavailable.
    """

    WRITES = (
        "sgr3_ros.mapping.store.database:Store.write",
        "sgr3_ros.mapping.store.database:Store.rewind",
        "sgr3_ros.mapping.store.database:Store._put_all",
        "sgr3_ros.core.files:os.fsync",
    )
    STAGES = (
        "sgr3_ros.perception.stage:Perception.encode",
        "sgr3_ros.pipeline:Method._observe",
        "sgr3_ros.mapping.fuser:EvidenceFuser.end_window",
    )

    def __init__(self, kind, when):
        self.kind, self.left, self.struck, self._third = kind, when, None, when % 3
        for name in {"kill": self.WRITES + self.STAGES, "full": self.WRITES[2:]}.get(
            kind, self.STAGES
        ):
            owner, _, attribute = name.rpartition(".")
            owner = pkgutil.resolve_name(owner)
            setattr(owner, attribute, self._striking(name, getattr(owner, attribute), when % 2))

    def _striking(self, name, real, after):
        def call(*arguments, **options):
            self.left -= 1
            if self.left < 0 and self.kind == "kill":
                if after:
                    real(*arguments, **options)
                os._exit(KILLED)
            if self.left < 0:
                self.struck = self.struck or name
                self._fail(name, arguments)
            return real(*arguments, **options)

        return call

    def _fail(self, name, arguments):
        if self.kind == "full":
            if name.endswith("fsync"):
                raise OSError(errno.ENOSPC, "No space left on device")
            raise sqlite3.OperationalError("database or disk is full")
        window = next(argument for argument in arguments if hasattr(argument, "references"))
        if name == self.struck and self.kind == "away":
            raise UnavailableError("The server is away.")
        if name == self.struck and window.keyframes[0].index % 3 == self._third:
            raise RuntimeError("out of memory")
