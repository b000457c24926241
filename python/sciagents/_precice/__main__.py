"""Answers the requests of docs/protocol.md. The only argument is a `Setup` in JSON."""

import json
import os
import signal
import sys
from pathlib import Path

from .. import _wire
from .config import Setup
from .launch import CouplingError
from .processes import adopt_orphans, end_descendants
from .session import Session


def main() -> int:
    session = Session(Setup(**json.loads(sys.argv[1])))
    if session.setup.network == "lo":
        # preCICE starts MPI, whose transports would listen on every network.
        for name in "UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_SOCKETS_IFACE":
            os.environ.setdefault(name, "lo")
    # The participant must not take the pipes for its own.
    requests, replies = (Path(os.environ.pop(f"SCIAGENTS_{name}")) for name in ("REQUESTS", "REPLIES"))
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with requests.open("rb") as asked, replies.open("wb") as answers:
        try:
            while request := _wire.receive(asked):
                verb, content = request
                _wire.reply(answers, verb, getattr(session, verb)(content) or {})
            session.finish()
        except CouplingError as error:
            end_descendants()  # so that the log is whole
            if request:
                _wire.reply(answers, "error", str(error))
            else:
                print(error, file=sys.stderr)
            return 1
        finally:
            end_descendants()
    return 0


if __name__ == "__main__":
    sys.exit(main())
