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
    value_mesh: str | None = None
    """The mesh of the participant's values, if that is another one than `mesh`."""
    network: str = "lo"
    timeout: float | None = None

    def _meshes(self, by_field: dict[str, dict[str, str]]) -> dict[str, str]:
        """The participant's mesh for each of these data. All names are quoted."""
        return {
            quoteattr(name): quoteattr((key == "value" and self.value_mesh) or self.mesh)
            for names in by_field.values()
            for key, name in names.items()
        }

    def xml(self, dimension: int, span: float | None, exchange: Path, scouts: bool) -> str:
        """A serial scheme in which sciagents goes first. `span` is the length of a transient run.

        The only convergence measure is on a counter, so sciagents alone decides when a window is accepted. The mesh of
        sciagents consists of the points of `mesh`, so only the mapping of a `value_mesh` does more than copy. A launch
        that `scouts` can see those points, but preCICE then allows no data at the start.
        """
        other, mesh, ours = quoteattr(self.participant), quoteattr(self.mesh), quoteattr(MESH)
        sent, written = self._meshes(self.reads), self._meshes(self.writes)
        sent |= {f'"{COUNTER}"': mesh} if self.rolls_back else {}
        data = sent | written
        meshes = dict.fromkeys([mesh, *data.values()])
        vectors = [quoteattr(name) for it in (self.reads, self.writes) for name in it.get("displacement", {}).values()]
        scheme = "coupling-scheme:serial-" + ("implicit" if self.rolls_back else "explicit")
        if span is None:
            windows = STEADY_WINDOWS if self.rolls_back else 2**31 - 2
            duration = [f'<max-time-windows value="{windows}" />', '<time-window-size value="1" />']
        else:
            duration = [f'<max-time value="{span!r}" />', '<time-window-size method="first-participant" />']
        measure = f'<absolute-convergence-measure data="{COUNTER}" mesh={mesh} limit="0.5" />'
        start = f'initialize="{not scouts:d}"'

        def uses(on: str) -> list[str]:
            return [f"<use-data name={name} />" for name, home in data.items() if on in (home, ours)]

        def mapping(direction: str, source: str, target: str) -> list[str]:
            ends = f' direction="{direction}" from={source} to={target} constraint="consistent"'
            if scouts or mesh in (source, target):
                return [f"<mapping:nearest-neighbor{ends} />"]
            # These splines need no length scale, and pass a linear field exactly.
            return _element("mapping:rbf-pum-direct", ends, ["<basis-function:thin-plate-splines />"])

        our_side = [
            f"<provide-mesh name={ours} />",
            *(f'<receive-mesh name={it} from={other} api-access="{scouts and it == mesh:d}" />' for it in meshes),
            *(f"<write-data name={name} mesh={ours} />" for name in sent),
            *(f"<read-data name={name} mesh={ours} />" for name in written),
            *(line for it in meshes if it in sent.values() for line in mapping("write", ours, it)),
            *(line for it in meshes if it in written.values() for line in mapping("read", it, ours)),
        ]
        their_side = [
            *(f"<provide-mesh name={it} />" for it in meshes),
            *(f"<read-data name={name} mesh={it} />" for name, it in sent.items()),
            *(f"<write-data name={name} mesh={it} />" for name, it in written.items()),
        ]
        there, back = f'from="{NAME}" to={other} {start}', f'from={other} to="{NAME}" substeps="false"'
        coupling = [
            f'<participants first="{NAME}" second={other} />',
            *duration,
            *(f"<exchange data={name} mesh={it} {there if name in sent else back} />" for name, it in data.items()),
            *([measure] if self.rolls_back else []),
        ]
        sockets = f"network={quoteattr(self.network)} exchange-directory={quoteattr(str(exchange))}"
        whole = [
            '<log><sink filter="%Severity% >= warning" format="preCICE: %Message%" output="stderr" /></log>',
            '<profiling mode="off" />',
            *(f"<data:{'vector' if name in vectors else 'scalar'} name={name} />" for name in data),
            *(
                line
                for it in [ours, *meshes]
                for line in _element("mesh", f' name={it} dimensions="{dimension}"', uses(it))
            ),
            *_element("participant", f' name="{NAME}"', our_side),
            *_element("participant", f" name={other}", their_side),
            f'<m2n:sockets acceptor="{NAME}" connector={other} {sockets} />',
            *_element(scheme, "", coupling),
        ]
        head = ['<?xml version="1.0" encoding="UTF-8" ?>', f"<!-- {self.marker} -->"]
        return "\n".join([*head, *_element("precice-configuration", "", whole), ""])


def _element(tag: str, attributes: str, lines: list[str]) -> list[str]:
    return [f"<{tag}{attributes}>", *(f"  {line}" for line in lines), f"</{tag}>"]
