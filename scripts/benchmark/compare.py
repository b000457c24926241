"""One workload's line of the report."""

from benchmark.measure import Options, in_turn, require_agreement
from benchmark.workloads import Workload


def beside_peer(workload: Workload, options: Options) -> str:
    n = options.n or workload.n
    mine, theirs = in_turn(options.runs, workload.our_side(n, options), workload.peer_side(n, options))
    require_agreement(mine.probes, theirs.probes, workload.tolerance)
    return (
        f"whole run {mine.whole:.2f} s against {theirs.whole:.2f} s, {theirs.whole / mine.whole:.1f}x; "
        f"solver {mine.solver:.2f} s against {theirs.solver:.2f} s, {theirs.solver / mine.solver:.1f}x; "
        f"{mine.mib:.0f} MiB against {theirs.mib:.0f}; "
        f"{mine.iterations:.0f} iterations against {theirs.iterations:.0f}; {theirs.unknowns:.0f} unknowns"
    )


def alone(workload: Workload, options: Options) -> str:
    [mine] = in_turn(options.runs, workload.our_side(options.n or workload.n, options))
    return f"{mine}; solver {mine.solver:.2f} s; {mine.unknowns:.0f} unknowns"
