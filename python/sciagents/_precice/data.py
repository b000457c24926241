"""Between a participant's data and one field's lists in the protocol, whose fluxes are for each unit of area."""

from typing import Any

import numpy as np

from ..wrapping import Floats
from .worker import Data

Content = dict[str, Any]


def kind(reads: dict[str, str]) -> str:
    return "values" if "value" in reads else "robin" if "ambient" in reads else "fluxes"


def to_read(request: Content, reads: dict[str, str], areas: Floats) -> Data:
    if "values" in request:
        data = {"value": request["values"]}
    elif "force" in reads:
        data = {"force": request["fluxes"] * areas[:, None]}
    elif "fluxes" in request:
        data = {"influx": request["fluxes"], "outflux": -request["fluxes"]}
    else:
        data = {"ambient": request["loads"] / request["conductances"], "conductance": request["conductances"]}
    return {name: data[key] for key, name in reads.items()}


def answer(request: Content, written: Data, areas: Floats) -> Content:
    """What is left out follows from the request. Written Robin data mean `influx = conductance * (value - ambient)`."""
    values = written.get("value")
    fluxes = -written["outflux"] if "outflux" in written else written.get("influx")
    if "force" in written:
        fluxes = -written["force"] / areas[:, None]
    if "ambient" in written:
        ambient, conductance = written["ambient"], written["conductance"]
        with np.errstate(all="ignore"):  # sciagents tells where an answer is not finite
            if values is None and "values" in request:
                values = request["values"]
            elif values is None and "fluxes" in request:
                values = ambient + request["fluxes"] / conductance
            elif values is None:
                values = (request["loads"] + conductance * ambient) / (request["conductances"] + conductance)
            if fluxes is None and "values" in request:
                fluxes = conductance * (values - ambient)
    return {"values": values, "fluxes": fluxes}
