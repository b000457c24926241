"""The outside solver of models/exchange.toml."""

from sciagents import Part

part = Part()
lowest = part.points[part.points[:, 1] == part.points[:, 1].min()]
part.serve(lambda request: (None, 10 * request.values + request.values**3), lowest, per_area=True)
