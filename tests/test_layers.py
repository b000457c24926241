"""The source keeps to the order of folders that docs/architecture.md gives."""

import graphlib
import re

from cases import ROOT

SOURCE = ROOT / "src"


def uses(module):
    """The other modules at the top of the crate, and the crates, that its code names outside its tests."""
    files = [*SOURCE.glob(f"{module}.rs"), *SOURCE.glob(f"{module}/**/*.rs")]
    texts = [file.read_text(encoding="utf-8") for file in files if "tests" not in str(file.relative_to(SOURCE))]
    code = "".join(text.split("#[cfg(test)]\nmod tests {")[0] for text in texts)
    return set(re.findall(r"\bcrate::(\w+)", code) + re.findall(r"^use (\w+)::", code, re.MULTILINE)) - {module}


def test_a_folder_uses_only_those_after_it():
    section = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("## The source")[1].split("\n## ")[0]
    order = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE)))
    assert set(order) == {path.stem for path in SOURCE.iterdir()} - {"lib", "main"}
    upward = {module: uses(module) & set(order[:place]) for place, module in enumerate(order)}
    assert {module: used for module, used in upward.items() if used} == {}
    assert [[module for module in order if crate in uses(module)] for crate in ("mpi", "hdf5")] == [["bus"], ["store"]]


def test_the_agents_folders_form_no_cycle():
    folder = SOURCE / "agent"
    modules = {path.stem for path in folder.iterdir()} - {"mod"}
    graph = {module: set() for module in modules}
    for file in set(folder.rglob("*.rs")) - {folder / "mod.rs"}:
        parts = file.relative_to(folder).with_suffix("").parts
        to_agent = "super::" * (len(parts) - (parts[-1] == "mod"))
        paths = re.findall(rf"(?<!:)(?:crate::agent::|{to_agent})([^;]*?)[;(<]", file.read_text(encoding="utf-8"))
        names = {name.lower() for path in paths for name in re.findall(r"(?:^|[{,]\s*)(\w+)", path.split("::{")[0])}
        graph[parts[0]] |= names & modules - {parts[0]}
    assert "executive" in graph["keeper"] & graph["supervisor"]
    graphlib.TopologicalSorter(graph).prepare()
