"""Drives an unchanged preCICE participant as an outside solver. sciagents runs this for a part with `solver.precice`.

`__main__` speaks the solver protocol, `session` turns its requests into time windows, `launch` watches the processes,
and `worker` alone loads the library.
"""
