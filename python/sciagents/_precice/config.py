"""What the model says about a participant, and the preCICE configuration that follows from it."""

from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import quoteattr

NAME, MESH, COUNTER = "sciagents", "sciagents-Mesh", "sciagents-Counter"
STEADY_WINDOWS = 2
"""The second window only shows whether the first has ended in a steady state."""


def data_names(by_field: dict[str, dict[str, str]]) -> list[str]:
    return [name for names in by_field.values() for name in names.values()]


@dataclass(frozen=True)
class Setup:
    command: list[str]
    participant: str
    mesh: str
    reads: dict[str, dict[str, str]]
    """For each field, the participant's names for `value`, `influx` and so on. Likewise `writes`."""
    writes: dict[str, dict[str, str]]
    config: str
    """The path at which the participant looks for its configuration."""
    marker: str
    """The text by which sciagents knows a configuration as its own."""
    work: str
    rolls_back: bool
    network: str = "lo"
    timeout: float | None = None

    def xml(self, dimension: int, span: float | None, exchange: Path, scouts: bool) -> str:
        """A serial scheme in which sciagents goes first. `span` is the length of a transient run.

        The only convergence measure is on a counter, so sciagents alone decides when a window is accepted. The mesh of
        sciagents consists of the participant's own points, so the mappings merely copy. A launch that `scouts` can
        see those points, but preCICE then allows no data at the start.
        """
        other, mesh = quoteattr(self.participant), quoteattr(self.mesh)
        read, written = ([*map(quoteattr, data_names(names))] for names in (self.reads, self.writes))
        vectors = [quoteattr(name) for it in (self.reads, self.writes) for name in it.get("displacement", {}).values()]
        sent = [*read, f'"{COUNTER}"'] if self.rolls_back else read
        scheme = "coupling-scheme:serial-" + ("implicit" if self.rolls_back else "explicit")
        if span is None:
            windows = STEADY_WINDOWS if self.rolls_back else 2**31 - 2
            duration = [f'<max-time-windows value="{windows}" />', '<time-window-size value="1" />']
        else:
            duration = [f'<max-time value="{span!r}" />', '<time-window-size method="first-participant" />']
        measure = f'<absolute-convergence-measure data="{COUNTER}" mesh={mesh} limit="0.5" />'
        start = f'initialize="{not scouts:d}"'
        uses = [f"<use-data name={name} />" for name in sent + written]
        ours = [
            f'<provide-mesh name="{MESH}" />',
            f'<receive-mesh name={mesh} from={other} api-access="{scouts:d}" />',
            *(f'<write-data name={name} mesh="{MESH}" />' for name in sent),
            *(f'<read-data name={name} mesh="{MESH}" />' for name in written),
            f'<mapping:nearest-neighbor direction="write" from="{MESH}" to={mesh} constraint="consistent" />',
            f'<mapping:nearest-neighbor direction="read" from={mesh} to="{MESH}" constraint="consistent" />',
        ]
        theirs = [
            f"<provide-mesh name={mesh} />",
            *(f"<read-data name={name} mesh={mesh} />" for name in sent),
            *(f"<write-data name={name} mesh={mesh} />" for name in written),
        ]
        coupling = [
            f'<participants first="{NAME}" second={other} />',
            *duration,
            *(f'<exchange data={name} mesh={mesh} from="{NAME}" to={other} {start} />' for name in sent),
            *(f'<exchange data={name} mesh={mesh} from={other} to="{NAME}" substeps="false" />' for name in written),
            *([measure] if self.rolls_back else []),
        ]
        sockets = f"network={quoteattr(self.network)} exchange-directory={quoteattr(str(exchange))}"
        whole = [
            '<log><sink filter="%Severity% >= warning" format="preCICE: %Message%" output="stderr" /></log>',
            '<profiling mode="off" />',
            *(f"<data:{'vector' if name in vectors else 'scalar'} name={name} />" for name in sent + written),
            *_element("mesh", f' name="{MESH}" dimensions="{dimension}"', uses),
            *_element("mesh", f' name={mesh} dimensions="{dimension}"', uses),
            *_element("participant", f' name="{NAME}"', ours),
            *_element("participant", f" name={other}", theirs),
            f'<m2n:sockets acceptor="{NAME}" connector={other} {sockets} />',
            *_element(scheme, "", coupling),
        ]
        head = ['<?xml version="1.0" encoding="UTF-8" ?>', f"<!-- {self.marker} -->"]
        return "\n".join([*head, *_element("precice-configuration", "", whole), ""])


def _element(tag: str, attributes: str, lines: list[str]) -> list[str]:
    return [f"<{tag}{attributes}>", *(f"  {line}" for line in lines), f"</{tag}>"]
